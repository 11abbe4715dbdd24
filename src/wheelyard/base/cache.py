"""The user cache: folders that are filled once, whole or not at all, and are safe to delete."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files, locks
from wheelyard.base.errors import ConfigError

STORE = "store"
_MARKER = ".complete.json"
_CONTENTS = ".contents.json"
_TIMES = ".times.json"
_OURS = ".made-by-wheelyard"
_used: set[Path] = set()
_checking = threading.Lock()


def root() -> Path:
    override = os.environ.get("WHEELYARD_CACHE")
    if not override:
        return _default_root()
    try:
        return Path(override).expanduser().resolve()
    except RuntimeError as error:
        raise ConfigError(f"WHEELYARD_CACHE: {override}: {error}", "Give the folder's full path.") from None


def _default_root() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("wheelyard", appauthor=False).resolve()


def subfolder(name: str) -> Path:
    """A folder at the top of the cache. One that is made here is marked as ours."""
    folder = root() / name
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / _OURS).touch()
    return folder


def own_subfolders() -> list[Path]:
    """Those that wheelyard may delete. WHEELYARD_CACHE can name a folder where other programs keep things too."""
    if root() == _default_root():
        return sorted(path for path in root().glob("*") if path.is_dir())
    return sorted(marker.parent for marker in root().glob(f"*/{_OURS}"))


def place(name: str, key: object) -> Path:
    """Where an entry is, or would be."""
    return root() / STORE / f"{name}-{files.digest(key)[:12]}"


def is_complete(folder: Path) -> bool:
    return "size" in files.read_state(folder / _MARKER)


def entry(name: str, key: object, fill: Callable[[Path], object]) -> Path:
    """The folder for `key`, filled first if need be. It is filled in place, as prefixes cannot move."""
    folder = place(name, key)
    if not is_complete(folder):
        with locks.locked(_lock_file(folder)):
            if not is_complete(folder):
                _fill(folder, fill)
    with contextlib.suppress(OSError):
        (folder / _MARKER).touch()
    _used.add(folder)
    return folder


def pristine_entry(name: str, key: object, fill: Callable[[Path], object]) -> Path:
    """As `entry`, for a folder that builds could write in. If an earlier run's did, it is filled again."""

    def fill_and_note(folder: Path) -> None:
        fill(folder)
        files.write_json(folder / _TIMES, {"times": _times(folder)})

    folder = place(name, key)
    with _checking:
        if folder not in _used and was_edited(folder):
            evict(folder)
    return entry(name, key, fill_and_note)


def was_edited(path: Path) -> bool:
    """Whether the pristine entry that holds a path has changed since it was filled."""
    folder = next((parent for parent in (path, *path.parents) if parent.parent == root() / STORE), None)
    if not folder or not is_complete(folder):
        return False
    return files.read_state(folder / _TIMES).get("times") != _times(folder)


def _times(folder: Path) -> str:
    """In whole seconds, which is all that a CI service's cache keeps."""
    sizes = files.sizes(folder)
    names = [name for name in sizes if name not in (_MARKER, _CONTENTS, _TIMES) and not name.endswith(".pyc")]
    return files.digest({name: (sizes[name], int((folder / name).lstat().st_mtime)) for name in names})


def _lock_file(folder: Path) -> Path:
    return subfolder("locks") / f"{folder.name}.lock"


def _fill(folder: Path, fill: Callable[[Path], object]) -> None:
    try:
        fill(files.empty_folder(folder))
        contents = files.sizes(folder)
        lasting = {name: size for name, size in contents.items() if not name.endswith(".pyc")}
        files.write_json(folder / _CONTENTS, lasting)
        files.write_json(folder / _MARKER, {"size": sum(contents.values())})
    except BaseException:
        files.remove(folder)
        raise


def discard_damaged() -> list[str]:
    """Drop the entries of this run that lost a file or changed size. Too slow to do before a failure."""
    damaged = []
    for folder in sorted(_used):
        expected = files.read_state(folder / _CONTENTS)
        intact = (folder / _CONTENTS).exists() and expected.items() <= files.sizes(folder).items()
        if not intact:
            files.remove(folder / _MARKER)
            _used.discard(folder)
            damaged.append(folder.name)
    return damaged


@dataclass(frozen=True)
class Entry:
    """A complete folder of the cache."""

    folder: Path
    size: int
    last_used: float


def entries() -> list[Entry]:
    """Every complete entry, least lately used first."""
    found = []
    for marker in root().glob(f"{STORE}/*/{_MARKER}"):
        with contextlib.suppress(OSError, KeyError):
            found.append(Entry(marker.parent, files.read_state(marker)["size"], marker.stat().st_mtime))
    return sorted(found, key=lambda item: item.last_used)


def evict(folder: Path) -> None:
    with locks.locked(_lock_file(folder)):
        files.remove(folder / _MARKER)
        files.remove(folder)


def scripts(name: str, texts: Mapping[str, str]) -> Path:
    """A folder of small programs."""

    def fill(folder: Path) -> None:
        for file, text in texts.items():
            files.write_text(folder / file, text, executable=True)

    return entry(name, texts, fill)
