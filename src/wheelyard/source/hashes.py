"""Descriptions of files. A description is a letter for the kind of file, and then its hash or a link's target."""

from __future__ import annotations

import hashlib
import os
import stat
from pathlib import Path

from wheelyard.base import files

FILE, EXECUTABLE, LINK, SUBMODULE = "f", "x", "l", "g"
_KINDS = {"100755": EXECUTABLE, "120000": LINK, "160000": SUBMODULE}


def of_git_entry(mode: str, object_id: str) -> str:
    """Describe an entry of git's index or of a commit."""
    return _KINDS.get(mode, FILE) + object_id


def blob(path: Path) -> str:
    """Hash a file's exact bytes in git's format, so that a file which git stores unchanged has git's own hash."""
    with path.open("rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()


def describe(path: Path) -> str:
    """Describe a file or link as it is on disk. Anything else, or nothing at all, gives an empty string."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if stat.S_ISLNK(mode):
        return LINK + path.readlink().as_posix()
    if not stat.S_ISREG(mode):
        return ""
    return (EXECUTABLE if mode & stat.S_IXUSR else FILE) + blob(path)


def describe_folder(folder: Path) -> dict[str, str]:
    return {name: describe(folder / name) for name in sorted(files.sizes(folder))}
