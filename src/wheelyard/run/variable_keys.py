"""The caller's variables as inputs of a key.

Any variable may be a secret, so its hash is salted, and a record tells nothing of its value.
"""

from __future__ import annotations

import hmac
import os
import re
from collections.abc import Iterable, Mapping

from wheelyard.base import cache, child_env, files
from wheelyard.config.model import Config
from wheelyard.records.keys import Key

PASSED = "passed"
CIBUILDWHEEL = "cibuildwheel-variable"
UNSET = "unset"

_FOR_TESTS = re.compile(r"CIBW_(TEST_|BEFORE_TEST).*")
_WITHOUT_EFFECT = re.compile(r"CIBW_(BUILD|SKIP|PLATFORM|OUTPUT_DIR|ARCHS.*|BUILD_VERBOSITY.*|CACHE_PATH)")


def of(variables: Mapping[str, str], kind: str) -> Key:
    """Each hash starts with a mark of its salt, which is this machine's."""
    if not variables:
        return Key()
    folder = cache.entry("salt", 1, lambda folder: (folder / "salt").write_bytes(os.urandom(32)))
    salt = (folder / "salt").read_bytes()
    mark = files.digest(salt.hex())[:6]
    hashes = {
        name: f"{mark}-{hmac.digest(salt, os.fsencode(value), 'sha256').hex()[:24]}"
        for name, value in variables.items()
    }
    return Key.of_versions(hashes, kind)


def differ(first: str, second: str) -> bool:
    """Whether two of these hashes are surely of different values. With different salts, nothing can be told."""
    if UNSET in (first, second):
        return first != second
    return first.partition("-")[0] == second.partition("-")[0] and first != second


def passed(names: Iterable[str], config: Config) -> Key:
    """The variables that a project asks for, whether or not they are set. A credential for access is left out."""
    counted = [name for name in names if name not in config.access_secrets]
    given = child_env.passed(counted)
    return of(given, PASSED) | Key.of_versions({name: UNSET for name in counted if name not in given}, PASSED)


def cibuildwheel(*, for_tests: bool) -> Key:
    """The `CIBW_*` variables that change a build, or those that change its tests."""
    variables = {
        name: value
        for name, value in child_env.cibuildwheel_settings().items()
        if bool(_FOR_TESTS.fullmatch(name)) == for_tests and not _WITHOUT_EFFECT.fullmatch(name)
    }
    return of(variables, CIBUILDWHEEL)
