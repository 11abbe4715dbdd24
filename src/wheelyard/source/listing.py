"""The files under a folder that can be source: those that git lists or, without git, all of them."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from wheelyard.source import hashes, late_tags
from wheelyard.source.repository import Repository

TOOL_CACHES = {
    ".git",
    ".hg",
    ".wheelyard",
    ".nox",
    ".tox",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
}
# A folder with one of these is a virtual environment, a conda environment, a CMake build tree or a clone.
_MARKS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", ".git/HEAD")


def is_under(name: str, folder: str) -> bool:
    """Whether a path is a folder or is within it. The empty path is the top."""
    return not folder or name == folder or name.startswith(f"{folder}/")


def walk(root: Path, marks: tuple[str, ...] = _MARKS) -> Iterator[str]:
    """List every file and link under a folder, except in tools' caches and in folders that have one of `marks`."""
    for folder, folders, names in os.walk(root):
        prefix = "" if folder == str(root) else f"{Path(folder).relative_to(root).as_posix()}/"
        if prefix and any(Path(folder, mark).exists() for mark in marks):
            folders.clear()
            continue
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [name for name in folders if name not in TOOL_CACHES]
        yield from (prefix + name for name in names + links if name not in TOOL_CACHES)


class GitListing:
    """Lists parts of a checkout, and reads each submodule that they reach. Paths start from the checkout's top."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self.repositories = {"": Repository.read(top, late_tags.names(top))}
        """Those read so far, by their paths, each before its own submodules."""
        self._is_marked = functools.cache(self._has_mark)

    def under(self, folder: str, submodule: str = "") -> Iterator[str]:
        """List what git tracks, has in HEAD or does not ignore. That includes deleted files, and submodules themselves."""
        repository = self.repositories[submodule]
        prefix = f"{submodule}/" if submodule else ""
        within = folder.removeprefix(prefix) if folder.startswith(prefix) else ""
        for name in repository.index.keys() | repository.committed.keys():
            path = prefix + name
            if is_under(name, within):
                yield path
            is_submodule = repository.tracked(name).startswith(hashes.SUBMODULE)
            if not is_submodule or not (is_under(name, within) or is_under(within, name)):
                continue
            if (self._top / path / ".git").exists():
                if path not in self.repositories:
                    self.repositories[path] = Repository.read(self._top / path)
                yield from self.under(folder, path)
        yield from filter(self._can_be_source, (prefix + name for name in repository.untracked(within)))

    def locate(self, path: str) -> tuple[Repository, str]:
        """Give the repository that has a path, and the path within it."""
        folder = path
        while (folder := folder.rpartition("/")[0]) not in self.repositories:
            pass
        return self.repositories[folder], path.removeprefix(f"{folder}/") if folder else path

    def _can_be_source(self, untracked: str) -> bool:
        is_cache = not TOOL_CACHES.isdisjoint(untracked.split("/"))
        return not is_cache and not self._is_marked(untracked.rpartition("/")[0])

    def _has_mark(self, folder: str) -> bool:
        """Whether a folder is, or is within, an environment or a build tree. A folder with tracked files is neither."""
        if not folder:
            return False
        if any((self._top / folder / mark).exists() for mark in _MARKS) and folder not in self.repositories:
            repository, name = self.locate(folder)
            if not any(is_under(tracked, name) for tracked in repository.index):
                return True
        return self._is_marked(folder.rpartition("/")[0])
