"""How one file of the source is described: a letter for its kind, and the hash that git would give it."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files, host

# A description starts with one of these. A link that leaves the source ends with `>` and the hash of its target.
FILE, EXECUTABLE, LINK = "f", "x", "l"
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
_LARGEST_TEXT = 16 << 20
# A file this young could change again without its times changing.
_SETTLED_NS = 2_000_000_000


@dataclass(frozen=True)
class IndexEntry:
    """What git's index says of a file. Both fields are empty if git does not track it."""

    mode: str = ""
    blob: str = ""


@dataclass(frozen=True)
class Description:
    """Two hashes of one file."""

    exact: str
    """The file as it is here."""
    portable: str
    """The file as git stores it, which is the same in every checkout."""


def walk(root: Path) -> Iterator[str]:
    """Every file and link under a folder, but for virtual environments, CMake build trees and tools' caches."""
    for folder, folders, names in os.walk(root):
        prefix = "" if folder == str(root) else f"{Path(folder).relative_to(root).as_posix()}/"
        if prefix and ("pyvenv.cfg" in names or "CMakeCache.txt" in names):
            folders.clear()
            continue
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [name for name in folders if name not in NEVER_SOURCE]
        yield from (prefix + name for name in names + links)


class Hasher:
    """Remembers hashes in a file, by the files' times. The change time catches a file that is put back."""

    def __init__(self, root: Path, memory: Path | None) -> None:
        self._root = str(root)
        self._memory = memory
        self._known = files.read_state(memory) if memory else {}
        self._kept: dict[str, str] = {}
        self._settled_before = time.time_ns() - _SETTLED_NS

    def describe(self, name: str, entry: IndexEntry) -> Description | None:
        """None if it is gone, or is neither a file nor a link."""
        path = f"{self._root}/{name}"
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_link = stat.S_ISLNK(status.st_mode)
        if not is_link and not stat.S_ISREG(status.st_mode):
            return None
        blob, blob_with_line_feeds = self._hashes(name, status, entry)
        kind = _kind(status, entry)
        target = self._outside_target(Path(path)) if is_link else ""
        # Windows checks a link out as a file that holds its target.
        stored_kind = LINK if entry.mode == "120000" and blob == entry.blob else kind
        only_line_endings_differ = entry.blob and blob_with_line_feeds == entry.blob
        stored_blob = entry.blob if only_line_endings_differ else blob
        return Description(kind + blob + target, stored_kind + stored_blob + target)

    def save(self) -> None:
        if self._memory and self._kept != self._known:
            files.write_json(self._memory, self._kept)

    def _hashes(self, name: str, status: os.stat_result, entry: IndexEntry) -> list[str]:
        is_link = stat.S_ISLNK(status.st_mode)
        signature = (
            f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}:{len(entry.blob)}"
        )
        known_signature, *hashes = str(self._known.get(name)).split(" ")
        if is_link or known_signature != signature or len(hashes) != 2:
            algorithm = "sha256" if len(entry.blob) == 64 else "sha1"
            hashes = list(_blob_hashes(Path(self._root, name), algorithm, is_link=is_link))
        if max(status.st_mtime_ns, status.st_ctime_ns) < self._settled_before:
            self._kept[name] = " ".join([signature, *hashes])
        return hashes

    def _outside_target(self, link: Path) -> str:
        """A link that leaves the source is copied as what it points at, so that counts too."""
        target = Path(os.path.realpath(link))
        if target.is_relative_to(self._root) or not target.exists():
            return ""
        names = sorted(walk(target)) if target.is_dir() else [""]
        contents = {name: files.sha256(target / name) for name in names if (target / name).is_file()}
        return f">{files.digest(contents)}"


def _kind(status: os.stat_result, entry: IndexEntry) -> str:
    if stat.S_ISLNK(status.st_mode):
        return LINK
    executable = entry.mode == "100755" if host.WINDOWS else status.st_mode & stat.S_IXUSR
    return EXECUTABLE if executable else FILE


def _blob_hashes(path: Path, algorithm: str, *, is_link: bool) -> tuple[str, str]:
    """The hash of a file, and the hash that it would have with LF line endings, if it has others."""

    def blob(data: bytes) -> str:
        return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()

    if not is_link and path.stat().st_size > _LARGEST_TEXT:
        return files.sha256(path), ""
    data = os.fsencode(path.readlink().as_posix()) if is_link else path.read_bytes()
    if b"\r\n" in data:
        return blob(data), blob(data.replace(b"\r\n", b"\n"))
    return blob(data), ""


def is_inner_link(description: str) -> bool:
    """Whether it is a link that stays within the source, and so is copied as a link."""
    return description.startswith(LINK) and ">" not in description


def matches(path: Path, description: str) -> bool:
    """Whether a regular file has the bytes that an exact description stands for."""
    blob = description[1:]
    algorithm = "sha1" if len(blob) == 40 else "sha256"
    return _blob_hashes(path, algorithm, is_link=False)[0] == blob


def describe_folder(folder: Path) -> dict[str, str]:
    """The exact description of every file in a folder."""
    hasher = Hasher(folder, None)
    descriptions = {name: hasher.describe(name, IndexEntry()) for name in sorted(files.sizes(folder))}
    return {name: description.exact for name, description in descriptions.items() if description}
