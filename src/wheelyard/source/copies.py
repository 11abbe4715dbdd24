"""Copies of the source, with the times of the user's own files."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.source import hashes


def copy(origin: Path, wanted: Mapping[str, str], target: Path) -> Path:
    """Make `target` hold the `wanted` files of `origin`, and nothing else. Gives `target`."""
    files.empty_folder(target)
    for name, description in wanted.items():
        _copy_file(origin / name, target / name, description)
        copy_time(origin / name, target / name)
    return target


def update(origin: Path, wanted: Mapping[str, str], target: Path) -> None:
    """Bring a copy up to date for an incremental build. CMake's build trees stay, and a changed file becomes the newest."""
    present = files.sizes(target)
    build_trees = tuple(
        name.removesuffix("CMakeCache.txt")
        for name in present
        if name.endswith("/CMakeCache.txt") and name not in wanted
    )
    unchanged = set()
    for name in present:
        if name in wanted and _has_content(target / name, wanted[name]):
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
    """A build may regenerate a file only if its input is newer."""
    if not target.is_symlink():
        status = source.stat()
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _has_content(path: Path, description: str) -> bool:
    return hashes.describe(path)[1:] == description[1:]


def _copy_file(source: Path, target: Path, description: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if description.startswith(hashes.LINK):
        target.symlink_to(description[1:], target_is_directory=source.is_dir())
        return
    shutil.copyfile(source, target)
    if not _has_content(target, description):
        raise WheelyardError(f"{source} changed during the run", "Run again.")
    target.chmod(0o755 if description.startswith(hashes.EXECUTABLE) else 0o644)
