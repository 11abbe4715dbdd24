"""Find the files that make up the source, and compute an identity for them that is the same on every system."""

from __future__ import annotations

import functools
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, files, terminal
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.project import git, source_files
from wheelyard.project.git import Repository
from wheelyard.project.pyproject import Project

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
_REGULAR_KINDS = {source_files.FILE, source_files.EXECUTABLE}
# A folder with one of these files is a virtual environment, a conda environment, a CMake build tree or a clone.
_MARKS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", ".git/HEAD")


@dataclass(frozen=True, kw_only=True)
class SourceTree:
    """A snapshot of the source's file names and hashes. Paths start from `root` unless a field says otherwise."""

    root: Path
    files: dict[str, str]
    """The description (see `source_files`) of each file's exact bytes."""
    files_as_stored: dict[str, str]
    """The description of each file as git stores it, which is the same in every checkout."""
    checkout: Path | None
    """The top of the git checkout."""
    repositories: dict[str, Repository]
    """The checkout's repository and its submodules, by their paths from `checkout`."""
    uncommitted: list[str]
    """The files that differ from the commit's, by their paths from `checkout`."""
    converted: list[str]
    """The committed files whose bytes git changes as it stores them, by their paths from `checkout`."""
    absent_submodules: list[str]
    absent_files: list[str]
    """The files that git tracks and a sparse checkout leaves out."""

    @functools.cached_property
    def identity(self) -> str:
        """A hash of the files as git stores them."""
        return files.digest(self.files_as_stored)

    @functools.cached_property
    def content(self) -> str:
        """A hash of the files' exact bytes. Unlike `identity`, it tells line endings apart."""
        return files.digest(self.files)

    @property
    def commit(self) -> str:
        return self.repositories[""].commit if self.checkout else ""

    @property
    def submodules(self) -> list[str]:
        folders = (repository.folder for repository in self.repositories.values())
        return sorted(path.relative_to(self.root).as_posix() for path in folders if self.root in path.parents)

    @property
    def links_that_leave(self) -> list[str]:
        """The links whose targets are outside the checkout."""
        links = {name: text[1:] for name, text in self.files.items() if text.startswith(source_files.LINK)}
        return [name for name, target in links.items() if Path(target).is_absolute()]

    def path_in_checkout(self, folder: Path) -> str:
        return folder.relative_to(self.checkout).as_posix() if self.checkout else "."

    def changed_behind_a_filter(self) -> list[str]:
        """List the files that git calls unchanged, though a new checkout would have other bytes.

        A clean filter can keep part of a file out of every commit.
        """
        found = []
        for prefix, repository in self.repositories.items():
            start = f"{prefix}/" if prefix else ""
            names = [path.removeprefix(start) for path in self.converted if path.startswith(start)]
            tracked = [name for name in names if name in repository.index]
            found += [start + name for name in repository.unlike_a_checkout(tracked)]
        return found

    def require_whole(self) -> None:
        """Raise if a sparse checkout or a missing submodule leaves out part of the source."""
        if self.absent_files:
            raise WheelyardError(
                f"this sparse checkout lacks {terminal.join_truncated(self.absent_files)}",
                "Run `git sparse-checkout disable`, or list what no build needs in `source.exclude`.",
            )
        if self.absent_submodules:
            raise WheelyardError(
                f"the git submodule {', '.join(self.absent_submodules)} is not checked out",
                f'Run `git submodule update --init --recursive`, or add "/{self.absent_submodules[0]}" to `source.exclude`.',
            )


def scan(project: Project, wheelhouse: Path) -> SourceTree:
    """List and hash a project's source files."""
    root = project.source_root
    is_excluded = matcher(project.config.source.exclude)
    outputs = [wheelhouse, project.root / "wheelhouse"]
    outputs += [cache.root(), cache.root() / cache.STORE, *cache.own_subfolders()]
    found = _Scan(root, _checkout(root), is_excluded, outputs)
    found.add_folder(root, "")
    if patterns := project.config.source.include:
        included = filter(matcher(patterns), walk(root, marks=("pyvenv.cfg", "CMakeCache.txt")))
        found.add_ignored(included)
    return found.as_tree()


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a function that tells whether a path matches some gitignore patterns."""
    if not patterns:
        return lambda name: False
    import pathspec

    try:
        return pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error) as error:
        remedy = "Write paths as .gitignore does, with forward slashes."
        raise ConfigError(f"pyproject.toml: {error}, in the patterns {list(patterns)}", remedy) from None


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


def _checkout(root: Path) -> Path | None:
    """Return the top of the git checkout that tracks a folder. An ignored folder or an unpacked sdist has none."""
    top = git.top(root)
    if not top or not shutil.which("git"):
        return None
    is_unpacked_sdist = (root / "PKG-INFO").is_file() and not git.ask(root, "ls-files", "PKG-INFO")
    if top != root and (is_unpacked_sdist or git.ask(root, "check-ignore", ".")):
        return None
    return top


class _Scan:
    """The collector of a `SourceTree`. A *name* is relative to the source's root, and a *path* to the checkout's top.

    A link that leaves the root for another part of the checkout is replaced by the source files that are there. Each
    such part is taken once, and any other link to it stays a link. So no link can make the scan loop.
    """

    def __init__(
        self, root: Path, checkout: Path | None, is_excluded: Callable[[str], bool], outputs: Sequence[Path]
    ) -> None:
        self._root = root
        self._top = checkout or root
        self._git = _GitListing(checkout) if checkout else None
        self._is_excluded = is_excluded
        self._outputs = [
            self._path(folder)
            for folder in outputs
            if self._top in folder.parents and not root.is_relative_to(folder)
        ]
        self._resolved = functools.cache(lambda folder: Path(os.path.realpath(folder)))
        self._taken: dict[Path, str] = {}
        """Each file or folder that has been added whole, and its name."""
        self._exact: dict[str, str] = {}
        self._listed: list[tuple[str, str]] = []
        """Each name that git listed, whether or not it is on disk, and its path."""
        self._on_disk: dict[str, str] = {}
        """The description of each path, before any link is resolved."""
        self._stored: dict[str, str] = {}

    def add_folder(self, folder: Path, name: str) -> None:
        self._taken[folder] = name
        start = self._path(folder)
        for path in sorted(set(self._git.under(start) if self._git else walk(folder))):
            inner = posixpath.join(name, path.removeprefix(start).lstrip("/")).rstrip("/")
            if self._is_wanted(inner, path):
                self._listed.append((inner, path))
                self._add_file(inner, path)

    def add_ignored(self, names: Iterable[str]) -> None:
        for name in names:
            path = self._path(self._root / name)
            if path not in self._on_disk and self._is_wanted(name, path):
                self._add_file(name, path)

    def as_tree(self) -> SourceTree:
        stored = dict(self._stored)
        exact = dict(sorted(self._exact.items()))
        uncommitted, converted, absent_submodules, absent_files = set(), set(), [], []
        if self._git:
            by_git = self._as_git_would_store(self._git)
            for name, path in self._listed:
                repository, inner = self._git.locate(path)
                now = by_git.get(path, "")
                if now:
                    stored[name] = now
                # Where git ignores the executable bit, as on Windows, the bit is taken from git's index.
                if name in exact and {now[:1], exact[name][0]} == _REGULAR_KINDS:
                    exact[name] = now[0] + exact[name][1:]
                if submodule := self._git.repositories.get(path):
                    now = source_files.SUBMODULE + submodule.commit
                elif repository.tracked(inner).startswith(source_files.SUBMODULE):
                    absent_submodules.append(name)
                elif not now and inner in repository.outside_sparse_checkout:
                    absent_files.append(name)
                if now != repository.committed.get(inner, ""):
                    uncommitted.add(path)
                elif now[:1] in _REGULAR_KINDS and now[1:] != self._on_disk[path][1:]:
                    converted.add(path)
        return SourceTree(
            root=self._root,
            files=exact,
            files_as_stored=stored,
            checkout=self._top if self._git else None,
            repositories=self._git.repositories if self._git else {},
            uncommitted=sorted(uncommitted),
            converted=sorted(converted),
            absent_submodules=absent_submodules,
            absent_files=absent_files,
        )

    def _as_git_would_store(self, checkout: _GitListing) -> dict[str, str]:
        """Describe each listed path as git would store it. git is asked only about files that differ from the index."""
        described = {}
        to_ask: dict[Path, list[str]] = {
            repository.folder: [] for repository in checkout.repositories.values()
        }
        for path in dict.fromkeys(path for _, path in self._listed):
            repository, inner = checkout.locate(path)
            if not self._on_disk[path]:
                continue
            if self._on_disk[path] == repository.tracked(inner):
                described[path] = self._on_disk[path]
            else:
                to_ask[repository.folder].append(inner)
        for prefix, repository in checkout.repositories.items():
            answers = repository.as_git_would_store(to_ask[repository.folder])
            described |= {posixpath.join(prefix, inner): answer for inner, answer in answers.items()}
        return described

    def _path(self, file: Path) -> str:
        return "" if file == self._top else file.relative_to(self._top).as_posix()

    def _is_wanted(self, name: str, path: str) -> bool:
        if any(_is_under(path, output) for output in self._outputs):
            return False
        if self._is_excluded(name):
            return False
        return not (self._is_submodule(path) and self._is_excluded(f"{name}/"))

    def _is_submodule(self, path: str) -> bool:
        if not self._git:
            return False
        repository, inner = self._git.locate(path)
        return repository.tracked(inner).startswith(source_files.SUBMODULE)

    def _add_file(self, name: str, path: str) -> None:
        file = self._top / path
        # A tracked folder that has become a link no longer has the files that git knows in it.
        description = source_files.describe(file) if self._resolved(file.parent) == file.parent else ""
        self._on_disk[path] = description
        if description:
            self._stored[name] = description
        if description.startswith(source_files.LINK):
            self._add_link(name, file, description[1:])
        elif description:
            self._exact[name] = description

    def _add_link(self, name: str, link: Path, text: str) -> None:
        target = Path(os.path.realpath(link))
        folder = posixpath.dirname(name)
        is_in_root = self._root / name == link
        climbs_out = posixpath.normpath(f"./{folder}/{text}").startswith("..")
        stays_in_root = not Path(text).is_absolute() and not climbs_out
        if is_in_root and stays_in_root and target.is_relative_to(self._root):
            self._exact[name] = source_files.LINK + text
        elif taken := next((other for other in self._taken if target.is_relative_to(other)), None):
            target_name = posixpath.join(self._taken[taken], target.relative_to(taken).as_posix())
            from_link = posixpath.relpath(f"/{target_name}", f"/{folder}")
            leads_upwards = set(from_link.split("/")) <= {".", ".."}
            if is_in_root or not leads_upwards:  # a build backend would follow it without end
                self._exact[name] = source_files.LINK + from_link
        elif target.is_relative_to(self._top):
            self.add_folder(target, name)
        else:
            self._exact[name] = source_files.LINK + target.as_posix()


def _is_under(name: str, folder: str) -> bool:
    """Return whether `name` is `folder` or is within it. An empty `folder` means the top."""
    return not folder or name == folder or name.startswith(f"{folder}/")


class _GitListing:
    """A lister of a checkout's files, which reads each submodule that it reaches. Paths are relative to the top."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self.repositories = {"": Repository.read(top, git.late_tags(top))}
        """The repositories that have been read so far, by their paths, each before its own submodules."""
        self._is_marked = functools.cache(self._has_mark)

    def under(self, folder: str, submodule: str = "") -> Iterator[str]:
        """List what git tracks, has in HEAD or does not ignore in a folder, including deleted files and submodules."""
        repository = self.repositories[submodule]
        prefix = f"{submodule}/" if submodule else ""
        within = folder.removeprefix(prefix) if folder.startswith(prefix) else ""
        for name in repository.index.keys() | repository.committed.keys():
            path = prefix + name
            if _is_under(name, within):
                yield path
            is_submodule = repository.tracked(name).startswith(source_files.SUBMODULE)
            if not is_submodule or not (_is_under(name, within) or _is_under(within, name)):
                continue
            if (self._top / path / ".git").exists():
                if path not in self.repositories:
                    self.repositories[path] = Repository.read(self._top / path)
                yield from self.under(folder, path)
        yield from filter(self._can_be_source, (prefix + name for name in repository.untracked(within)))

    def locate(self, path: str) -> tuple[Repository, str]:
        """Return the repository that has a path, and the path within that repository."""
        folder = path
        while (folder := folder.rpartition("/")[0]) not in self.repositories:
            pass
        return self.repositories[folder], path.removeprefix(f"{folder}/") if folder else path

    def _can_be_source(self, untracked: str) -> bool:
        is_cache = not TOOL_CACHES.isdisjoint(untracked.split("/"))
        return not is_cache and not self._is_marked(untracked.rpartition("/")[0])

    def _has_mark(self, folder: str) -> bool:
        """Return whether a folder is in an environment or a build tree. A folder with tracked files is neither."""
        if not folder:
            return False
        if any((self._top / folder / mark).exists() for mark in _MARKS) and folder not in self.repositories:
            repository, name = self.locate(folder)
            if not any(_is_under(tracked, name) for tracked in repository.index):
                return True
        return self._is_marked(folder.rpartition("/")[0])
