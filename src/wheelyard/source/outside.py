"""Files and folders that settings name by their full paths. A build reads them, though they are not its source."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from wheelyard.base import cache, files
from wheelyard.base.memo import Memo
from wheelyard.records.keys import Key
from wheelyard.records.workspace import Workspace
from wheelyard.source import hashes

KIND = "outside"

# A path starts a word or an entry of a list, or follows a flag such as `-I`.
_START = re.compile(r"""(?:^|[\s=;:,"'(@<])(?:-[A-Za-z]+|/I|file://)?(?=/(?!/)|[A-Za-z]:[/\\])""")
# Where one can end. It may also run on, past spaces, to a later one of these.
_END = re.compile(r"""[\s;:,"')>]|$""")
_LIST = re.compile(r"[;:]| [-/]")
_LONGEST_PATH = 1024
_HOME = re.compile(r"""\$HOME\b|\$\{HOME\}|(?<![^\s=;:"'])~(?=/)""")
# Settings that say where things go, or that hold patterns, and caches whose contents never show in a result.
_NO_INPUT = re.compile(
    r"(\w*INSTALL_(PREFIX|RPATH|NAME_DIR)|\w*OUTPUT_DIRECTORY)(:\w+)?|(S?CCACHE|UV_CACHE|PIP_CACHE)_DIR"
    r"|binary_dir|build-dir|install-dir|sdist|include|exclude|packages|if"
)
_NOT_FILES = ("/dev", "/proc", "/sys")


def texts_in(value: object) -> Iterator[str]:
    """Every string in some tables and lists of settings."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if not _NO_INPUT.fullmatch(name):
                yield from texts_in(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def named_in(texts: Iterable[str]) -> list[str]:
    """The files and folders that some texts name by their full paths."""
    found: list[str] = []
    for text in texts:
        expanded = _HOME.sub(lambda match: os.path.expanduser("~"), text)  # noqa: PTH111 (pathlib's can raise)
        for start in _START.finditer(expanded):
            rest = expanded[start.end() : start.end() + _LONGEST_PATH]
            ends = _END.finditer(rest, len("C:"))
            candidates = [rest[: end.start()] for end in ends]
            existing = list(filter(os.path.exists, candidates))
            likeliest = [expanded] if start.end() == 0 and not _LIST.search(expanded, 2) else candidates[:1]
            found += existing or filter(_could_appear, likeliest)
    return found


def _could_appear(path: str) -> bool:
    """Whether it starts in a folder that exists. Much else that starts with a slash is a flag, or a secret."""
    return os.path.isdir(Path(*Path(path).parts[:2])) and "\n" not in path  # noqa: PTH112 (pathlib's can raise)


def _is_too_general(path: Path) -> bool:
    """To name one of these is not to say that a build reads all of it."""
    general = (path.anchor, os.path.expanduser("~"), tempfile.gettempdir())  # noqa: PTH111
    return path in map(Path, general) or any(map(path.is_relative_to, _NOT_FILES))


class OutsideFiles:
    """Fingerprints by the names, sizes and times of files, since an SDK can be too large to hash on every run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.fingerprint = Memo(self._fingerprint)

    def key(self, paths: Iterable[str]) -> Key:
        """As they were when this run first looked."""
        normal = {Path(os.path.normpath(path)) for path in paths if path}
        counted = sorted(str(path) for path in normal if not _is_too_general(path))
        return Key.of_versions({path: self.fingerprint(path) for path in counted}, KIND)

    def unchanged(self, key: Key) -> dict[str, str]:
        """The fingerprints in a key that still hold."""
        return {
            path: before for path, before in key.of_kind(KIND).items() if self._fingerprint(path) == before
        }

    def _fingerprint(self, top: str) -> str:
        """Links are followed. What wheelyard itself writes is passed over."""
        ours = (self._workspace.wheelhouse, self._workspace.work, cache.root())
        visited = {identity for folder in ours if (identity := _identity(str(folder)))}
        signatures: dict[str, tuple[int, ...]] = {}
        pending = [top]
        while pending:
            path = pending.pop()
            with contextlib.suppress(OSError, ValueError):
                status = os.stat(path)  # noqa: PTH116 (pathlib would take twice as long)
                if not stat.S_ISDIR(status.st_mode):
                    signatures[path] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                elif (status.st_dev, status.st_ino) not in visited:
                    visited.add((status.st_dev, status.st_ino))
                    signatures[path] = ()
                    names = sorted(set(os.listdir(path)) - hashes.NEVER_SOURCE)  # noqa: PTH208
                    pending += [f"{path}/{name}" for name in names]
        return files.digest(signatures)[:32]


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        status = Path(folder).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
