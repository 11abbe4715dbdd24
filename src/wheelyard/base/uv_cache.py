"""Finding the packages in uv's cache that have lost files, since uv itself never looks."""

from __future__ import annotations

import csv
from pathlib import Path

from wheelyard.base import cache, files


def discard_damaged() -> list[str]:
    """Drop them, so that uv fetches them again. Too slow to do before a failure."""
    folders = [cache.root() / "uv", *cache.root().glob("uv-containers/*linux*")]
    return [folder.relative_to(cache.root()).as_posix() for folder in folders if _mend(folder)]


def _mend(folder: Path) -> bool:
    damaged = [
        unpacked for unpacked in folder.glob("archive-v*/*") if unpacked.is_dir() and not _is_whole(unpacked)
    ]
    for unpacked in damaged:
        files.remove(unpacked)
    # uv trusts its notes on a local or built wheel even when the files are gone.
    noted = [path for bucket in ("wheels-v*", "sdists-v*") for path in folder.glob(f"{bucket}/**/*")]
    dangling = [
        path
        for path in noted
        if path.is_symlink() and not path.exists() and "archive-v" in str(path.readlink())
    ]
    for link in dangling:
        files.remove(link.parent)
    return bool(damaged or dangling)


def _is_whole(unpacked: Path) -> bool:
    if (unpacked / "pyvenv.cfg").exists():  # an environment, and no wheel
        return True
    record = next(unpacked.glob("*.dist-info/RECORD"), None)
    if not record:
        return False
    rows = csv.reader(record.read_text("utf-8", "replace").splitlines())
    # Some wheels list folders, and compiled files that they never had.
    listed = {row[0] for row in rows if row and not row[0].endswith(("/", ".pyc"))}
    return listed <= files.sizes(unpacked).keys()
