"""What of the caller's environment a build may see."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from wheelyard.base import secrets
from wheelyard.toolchains.pinned import uv

_HARMLESS = re.compile(
    r"HOME|USER|LOGNAME|TMPDIR|TZ|CI|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO",
    re.IGNORECASE,
)
_STEERS_A_BUILD = re.compile(
    r"(C|CXX|CPP|LD)FLAGS|CC|CXX|CL|LINK|C(PLUS)?_INCLUDE_PATH|CPATH|(DY)?(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH|ARCHFLAGS"
    r"|(CMAKE|SKBUILD|CONDA|CCACHE)_.*|VIRTUAL_ENV|PYTHON(PATH|HOME)|MACOSX_DEPLOYMENT_TARGET"
)
_SCCACHE = re.compile(r"(SCCACHE|AWS|AZURE)_.*|ACTIONS_(CACHE_\w+|RESULTS_URL|RUNTIME_TOKEN)")


def minimal() -> dict[str, str]:
    """For the local route: nothing that could name a compiler, a header or a library."""
    kept = {name: value for name, value in os.environ.items() if _HARMLESS.fullmatch(name)}
    return kept | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}


def filtered() -> dict[str, str]:
    """For macOS and Windows, whose compilers need much of the environment."""
    kept = {
        name: value
        for name, value in secrets.public_environment().items()
        if not _STEERS_A_BUILD.fullmatch(name)
    }
    return kept | {"PYTHONUTF8": "1"}


def installer() -> dict[str, str]:
    """Index settings, for uv and for pip."""
    pip = passed(("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"))
    return pip | uv.defaults()


def sccache() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _SCCACHE.fullmatch(name)}


def passed(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def inputs(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that results depend on. A token only gives access to things, and may be new on every run."""
    return {name: value for name, value in variables.items() if not secrets.is_secret(name)}
