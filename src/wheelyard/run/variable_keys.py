"""The caller's variables as inputs of a key."""

from __future__ import annotations

import hmac
import os
from collections.abc import Mapping

from wheelyard.base import cache
from wheelyard.config.model import Config
from wheelyard.records.keys import Key


def passed(variables: Mapping[str, str], config: Config) -> Key:
    """A declared secret is left out: it only gives access to things, and may be new on every run.

    Any other variable may be a secret too, so its hash is salted, and a record tells nothing of its value.
    """
    counted = {name: value for name, value in variables.items() if name not in config.declared_secrets}
    if not counted:
        return Key()
    salt = _this_machines_salt()
    hashes = {
        name: hmac.digest(salt, os.fsencode(value), "sha256").hex()[:32] for name, value in counted.items()
    }
    return Key.of_versions(hashes, "passed")


def _this_machines_salt() -> bytes:
    folder = cache.entry("salt", 1, lambda folder: (folder / "salt").write_bytes(os.urandom(32)))
    return (folder / "salt").read_bytes()
