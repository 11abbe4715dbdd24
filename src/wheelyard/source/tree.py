"""The files that make up the source, and an identity for them that is the same on every system."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.base import files, host
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.config.project import Project
from wheelyard.records.workspace import Workspace
from wheelyard.source import git

_VERSION_FROM_GIT = re.compile(
    r"setuptools[-_](scm|git)|hatch[-_]vcs|vcs[-_]versioning|versioneer|versioningit|use_scm_version"
)
NEVER_SOURCE = {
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
_USER_PRESETS = "CMakeUserPresets.json"
_LARGEST_TEXT = 16 << 20
# A file this young could change again without its times changing.
_SETTLED_NS = 2_000_000_000


@dataclass
class Tree:
    root: Path
    files: dict[str, str] = field(default_factory=dict)
    """Each file's kind and the hash of its bytes as they are here."""
    identity: str = ""
    describes: str = ""
    """What git says of the commit, if the version comes from git."""
    checkout: Path | None = None
    tracked: set[str] = field(default_factory=set)
    submodules: list[str] = field(default_factory=list)
    absent_submodules: list[str] = field(default_factory=list)

    @functools.cached_property
    def content(self) -> str:
        """Unlike the identity, this tells line endings apart."""
        return files.digest(self.files, self.describes)

    def require_submodules(self) -> None:
        if self.absent_submodules:
            raise WheelyardError(
                f"the git submodule {', '.join(self.absent_submodules)} is not checked out",
                "Run `git submodule update --init --recursive`, or list it in `source.exclude`.",
            )


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test for gitignore patterns."""
    if not patterns:
        return lambda name: False
    import pathspec

    try:
        return pathspec.GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise ConfigError(
            f"pyproject.toml: {error}", "Write paths as .gitignore does, with forward slashes."
        ) from None


def scan(project: Project, workspace: Workspace, memory: Path | None = None) -> Tree:
    root, settings = project.source_root, project.config.source
    tree = Tree(root, checkout=_checkout(root))
    index = dict(_from_git(tree, "")) if tree.checkout else dict.fromkeys(_walk(root), "")
    if settings.include:
        index = dict.fromkeys(filter(matcher(settings.include), _walk(root)), "") | index
    excluded = matcher(settings.exclude)
    outputs = [workspace.wheelhouse, workspace.root / "wheelhouse"]
    ours = tuple(f"{path.relative_to(root).as_posix()}/" for path in outputs if path.is_relative_to(root))
    tree.absent_submodules = [name for name in tree.absent_submodules if not excluded(f"{name}/")]
    index = {
        name: entry
        for name, entry in index.items()
        if not name.startswith(ours) and not excluded(name) and NEVER_SOURCE.isdisjoint(name.split("/"))
    }
    tree.tracked = {name for name, entry in index.items() if entry}
    # One person's presets reach the build, but they are no part of what others check out.
    personal = {(project.root / _USER_PRESETS).relative_to(root).as_posix()} - index.keys()
    hashes = _Hashes(root, memory or workspace.work / "hashes.json")
    identities = {}
    for name in sorted(index.keys() | personal):
        if described := hashes.describe(name, index.get(name, "")):
            tree.files[name] = described[0]
            if name not in personal:
                identities[name] = described[1]
    hashes.save()
    if tree.checkout and _VERSION_FROM_GIT.search(project.packaging_text):
        tree.describes = git.ask(root, "describe", "--tags", "--long", "--always", "--abbrev=40")
    tree.identity = files.digest(identities, tree.describes)
    return tree


def _checkout(root: Path) -> Path | None:
    """An unpacked sdist, or a folder that git ignores, is not described by the checkout around it."""
    top = git.top(root)
    if not top or not shutil.which("git") or (root / "PKG-INFO").is_file():
        return None
    return None if top != root and git.ask(root, "check-ignore", ".") else top


def _from_git(tree: Tree, prefix: str) -> Iterator[tuple[str, str]]:
    """Tracked files with their mode and hash in git's index, and unignored ones with nothing."""
    folder = tree.root / prefix
    for line in git.listing(folder, "ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"):
        entry, _, name = ("", "", line[2:]) if line[0] == "?" else line[2:].partition("\t")
        if not entry.startswith("160000") and not name.endswith("/"):
            yield prefix + name, entry
        elif (folder / name / ".git").exists():
            tree.submodules.append(prefix + name.rstrip("/"))
            yield from _from_git(tree, f"{tree.submodules[-1]}/")
        else:
            tree.absent_submodules.append(prefix + name)


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        prefix = "" if folder == str(root) else f"{Path(folder).relative_to(root).as_posix()}/"
        if prefix and ("pyvenv.cfg" in names or "CMakeCache.txt" in names):
            folders.clear()
            continue
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [name for name in folders if name not in NEVER_SOURCE]
        yield from (prefix + name for name in names + links)


class _Hashes:
    """git's hashes of files, remembered by their times. The change time catches a file that is put back."""

    def __init__(self, root: Path, memory: Path) -> None:
        self._root, self._memory = str(root), memory
        self._known = files.read_state(memory)
        self._kept: dict[str, str] = {}
        self._settled = time.time_ns() - _SETTLED_NS

    def describe(self, name: str, entry: str) -> tuple[str, str] | None:
        """A file as it is here, and as git would store it. `entry` is its line in git's index."""
        path = f"{self._root}/{name}"
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        link = stat.S_ISLNK(status.st_mode)
        if not link and not stat.S_ISREG(status.st_mode):
            return None
        mode, stored = entry.split()[:2] if entry else ("", "")
        signature = (
            f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}:{len(stored)} "
        )
        line = str(self._known.get(name))
        if not line.startswith(signature) or line.count(" ") != 2 or link:
            line = signature + " ".join(
                self.hash(Path(path), link, "sha256" if len(stored) == 64 else "sha1")
            )
        if max(status.st_mtime_ns, status.st_ctime_ns) < self._settled:
            self._kept[name] = line
        _, raw, with_line_feeds = line.split(" ")
        executable = mode == "100755" if host.WINDOWS else bool(status.st_mode & stat.S_IXUSR)
        kind = "l" if link else "x" if executable else "f"
        # Windows checks a link out as a file that holds its target.
        stored_kind = "l" if mode == "120000" and raw == stored else kind
        outside = self._outside_content(Path(path)) if link else ""
        return kind + raw + outside, stored_kind + (
            stored if stored and with_line_feeds == stored else raw
        ) + outside

    def _outside_content(self, link: Path) -> str:
        """A link that leaves the source is copied as what it points at, so that counts too."""
        target = Path(os.path.realpath(link))
        if target.is_relative_to(self._root) or not target.exists():
            return ""
        names = sorted(_walk(target)) if target.is_dir() else [""]
        return ">" + files.digest(
            {name: files.sha256(target / name) for name in names if (target / name).is_file()}
        )

    @staticmethod
    def hash(path: Path, link: bool, algorithm: str) -> tuple[str, str]:
        def blob(data: bytes) -> str:
            return hashlib.new(
                algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False
            ).hexdigest()

        if not link and path.stat().st_size > _LARGEST_TEXT:
            return files.sha256(path), ""
        data = os.fsencode(path.readlink().as_posix()) if link else path.read_bytes()
        return blob(data), blob(data.replace(b"\r\n", b"\n")) if b"\r\n" in data else ""

    def save(self) -> None:
        if self._kept != self._known:
            files.write_json(self._memory, self._kept)


def holds(path: Path, described: str) -> bool:
    """Whether a file has the bytes that an entry of `Tree.files` stands for."""
    return _Hashes.hash(path, False, "sha1" if len(described) == 41 else "sha256")[0] == described[1:]


def describe_folder(folder: Path) -> dict[str, str]:
    """Every file of a folder that wheelyard made, in the form of `Tree.files`."""
    hashes = _Hashes(folder, folder / "no memory")
    return {name: found[0] for name in sorted(files.sizes(folder)) if (found := hashes.describe(name, ""))}
