"""Hashes of wheelyard's own files, so that no result outlives a correction to the code that made it."""

from __future__ import annotations

import functools
from pathlib import Path

from wheelyard.base import files

_PACKAGE = Path(__file__).parent.parent
_CODE_AND_LOCKS = (".py", ".txt", ".json")


@functools.cache
def digest(*packages: str) -> str:
    """Of some of wheelyard's packages, or by default of them all."""
    folders = [_PACKAGE / name for name in packages] or [_PACKAGE]
    paths = [
        path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in _CODE_AND_LOCKS
    ]
    return files.digest([files.sha256(path) for path in paths])
