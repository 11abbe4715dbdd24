"""Describe and copy the files of the source.

A file's *description* is a letter for its kind, followed by its hash or, for a link, its target.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError

FILE, EXECUTABLE, LINK, SUBMODULE = "f", "x", "l", "g"
_KINDS = {"100755": EXECUTABLE, "120000": LINK, "160000": SUBMODULE}


def describe_git_entry(mode: str, object_id: str) -> str:
    """Describe an entry of git's index or of a commit."""
    return _KINDS.get(mode, FILE) + object_id


def blob(path: Path) -> str:
    """Hash a file's exact bytes in git's format, so that a file which git stores unchanged has git's own hash."""
    with path.open("rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()


def describe(path: Path) -> str:
    """Describe a file or link as it is on disk. Return an empty string for anything else, or for a missing path."""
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


def copy(origin: Path, wanted: Mapping[str, str], target: Path) -> Path:
    """Make `target` hold only the `wanted` files of `origin`, with their times, and return `target`."""
    add(origin, wanted, files.empty_folder(target))
    return target


def add(origin: Path, wanted: Mapping[str, str], target: Path) -> None:
    """Copy the `wanted` files of `origin`, with their times, into a folder that lacks them."""
    for name, description in wanted.items():
        _copy_file(origin / name, target / name, description)
        copy_time(origin / name, target / name)


def update(origin: Path, wanted: Mapping[str, str], target: Path) -> None:
    """Update a copy for an incremental build. CMake's build trees stay, and a changed file gets the current time."""
    present = files.sizes(target)
    build_trees = tuple(
        name.removesuffix("CMakeCache.txt")
        for name in present
        if name.endswith("/CMakeCache.txt") and name not in wanted
    )
    unchanged = set()
    for name in present:
        if name in wanted and describe(target / name) == wanted[name]:
            unchanged.add(name)
        elif name in wanted or not name.startswith(build_trees):
            files.remove(target / name)
    for folder, _, _ in os.walk(target, topdown=False):
        is_in_build_tree = f"{Path(folder).relative_to(target).as_posix()}/".startswith(build_trees)
        if not is_in_build_tree and not any(Path(folder).iterdir()):
            Path(folder).rmdir()
    for name in wanted.keys() - unchanged:
        files.remove(target / name)
        _copy_file(origin / name, target / name, wanted[name])


def copy_time(source: Path, target: Path) -> None:
    """Copy a file's times, since a build may regenerate a file only if its input is newer."""
    if not target.is_symlink():
        status = source.stat()
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _has_content(path: Path, description: str) -> bool:
    return describe(path)[1:] == description[1:]


def _copy_file(source: Path, target: Path, description: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if description.startswith(LINK):
        target.symlink_to(description[1:], target_is_directory=source.is_dir())
        return
    shutil.copyfile(source, target)
    if not _has_content(target, description):
        raise WheelyardError(f"{source} changed during the run", "Run again.")
    target.chmod(0o755 if description.startswith(EXECUTABLE) else 0o644)
