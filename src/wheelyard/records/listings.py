"""The files of the last few sources, kept so that a rebuild can name the ones that changed."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path

from wheelyard.base import files
from wheelyard.records.keys import SOURCE, Key

_KEPT = 8


def remember(folder: Path, key: Key) -> None:
    if not key.source_files or _path(folder, key).exists():
        return
    files.write_json(_path(folder, key), key.source_files)
    with contextlib.suppress(FileNotFoundError):  # another thread is trimming too
        newest_first = sorted(folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
        for path in newest_first[_KEPT:]:
            path.unlink()


def recall(folder: Path, key: Key) -> Key:
    """A record's key with its files, if they are still known."""
    return dataclasses.replace(key, source_files=files.read_state(_path(folder, key)))


def _path(folder: Path, key: Key) -> Path:
    return folder / f"{files.digest(key.inputs.get(SOURCE))[:32]}.json"
