"""Describe and copy the files of the source.

A file's *description* is a letter for its kind, followed by its hash or, for a link, its target.
"""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError

FILE, EXECUTABLE, LINK, SUBMODULE = "f", "x", "l", "g"
_BLOCK = 1 << 16
_KINDS = {"100755": EXECUTABLE, "120000": LINK, "160000": SUBMODULE}


def describe_git_entry(mode: str, object_id: str) -> str:
    """Describe an entry of git's index or of a commit."""
    return _KINDS.get(mode, FILE) + object_id


def blob(path: Path) -> str:
    """Hash a file's exact bytes in git's format, so that a file which git stores unchanged has git's own hash."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: _new_blob(os.fstat(file.fileno()).st_size)).hexdigest()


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
    for folder in {name.rpartition("/")[0] for name in wanted}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    for name, description in wanted.items():
        _copy_file(f"{origin}/{name}", f"{target}/{name}", description, with_time=True)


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
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        _copy_file(f"{origin}/{name}", f"{target}/{name}", wanted[name], with_time=False)


def copy_time(source: Path, target: Path) -> None:
    """Copy a file's times, since a build may regenerate a file only if its input is newer."""
    if not target.is_symlink():
        status = source.stat()
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _new_blob(size: int) -> hashlib._Hash:
    return hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)


def _copy_file(source: str, target: str, description: str, *, with_time: bool) -> None:
    """Copy a file, and raise unless the bytes that were copied are those described. Paths are strings, for speed."""
    if description.startswith(LINK):
        Path(target).symlink_to(description[1:], target_is_directory=Path(source).is_dir())
        return
    with open(source, "rb", buffering=0) as reader, open(target, "wb") as writer:  # noqa: PTH123
        status = os.fstat(reader.fileno())
        hashed = _new_blob(status.st_size)
        while block := reader.read(_BLOCK):
            hashed.update(block)
            writer.write(block)
    if hashed.hexdigest() != description[1:]:
        raise WheelyardError(f"{source} changed during the run", "Run again.")
    os.chmod(target, 0o755 if description.startswith(EXECUTABLE) else 0o644)  # noqa: PTH101
    if with_time:
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
