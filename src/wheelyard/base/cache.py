"""The user cache. Its *entries* are folders that are filled once, whole or not at all, and are safe to delete.

This module also keeps the cache within its size limit, and mends it after a failure. ccache and sccache limit
their own folders.
"""

from __future__ import annotations

import contextlib
import csv
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files, locks, process, terminal
from wheelyard.base.errors import ConfigError

STORE = "store"
_MARKER = ".complete.json"
_CONTENTS = ".contents.json"
_TIMES = ".times.json"
_OURS = ".made-by-wheelyard"
_used: set[Path] = set()
_checking = threading.Lock()

# An entry that was used this recently may be in use by another run.
_IN_USE_SECONDS = 6 * 3600
# These tools' caches have no limit of their own. Each is deleted whole, as its parts depend on each other.
_UNBOUNDED = ("fetch-content", "lookups", "uv", "uv-containers", "zig")
_MEASURE_EVERY_SECONDS = 3600
# The placeholder for a damaged package in uv's cache whose name cannot be read.
_UNKNOWN_PACKAGE = "?"


def root() -> Path:
    """Return the cache's folder, which WHEELYARD_CACHE can name."""
    override = os.environ.get("WHEELYARD_CACHE")
    if not override:
        return _default_root()
    try:
        return Path(override).expanduser().resolve()
    except RuntimeError as error:
        raise ConfigError(f"WHEELYARD_CACHE: {override}: {error}", "Give the folder's full path.") from None


def subfolder(name: str) -> Path:
    """Return a folder at the top of the cache. If the folder is new, mark it as wheelyard's."""
    folder = root() / name
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / _OURS).touch()
    return folder


def own_subfolders() -> list[Path]:
    """Return the cache's folders that wheelyard may delete.

    WHEELYARD_CACHE can name a folder that other programs use too.
    """
    if root() == _default_root():
        return sorted(path for path in root().glob("*") if path.is_dir())
    return sorted(marker.parent for marker in root().glob(f"*/{_OURS}"))


def entry_folder(name: str, key: object) -> Path:
    """Return an entry's folder, whether or not the entry exists."""
    return root() / STORE / f"{name}-{files.digest(key)[:12]}"


def is_complete(folder: Path) -> bool:
    return "size" in files.read_state(folder / _MARKER)


def entry(name: str, key: object, fill: Callable[[Path], object]) -> Path:
    """Return the cache entry for `name` and `key`, first calling `fill` with its empty folder if it is not complete.

    The folder is filled in place, since an installed prefix cannot move.
    """
    folder = entry_folder(name, key)
    if not is_complete(folder):
        with locks.locked(_lock_file(folder)):
            if not is_complete(folder):
                _fill(folder, fill)
    with contextlib.suppress(OSError):
        (folder / _MARKER).touch()
    _used.add(folder)
    return folder


def pristine_entry(name: str, key: object, fill: Callable[[Path], object]) -> Path:
    """Return a cache entry as `entry` does, but fill it again if an earlier run's build changed its files."""

    def fill_and_note(folder: Path) -> None:
        fill(folder)
        files.write_json(folder / _TIMES, {"times": _times(folder)})

    folder = entry_folder(name, key)
    with _checking:
        if folder not in _used and was_edited(folder):
            evict(folder)
    return entry(name, key, fill_and_note)


def was_edited(path: Path) -> bool:
    """Return whether the cache entry that holds a path has changed since `pristine_entry` filled it."""
    folder = next((parent for parent in (path, *path.parents) if parent.parent == root() / STORE), None)
    if not folder or not is_complete(folder):
        return False
    return files.read_state(folder / _TIMES).get("times") != _times(folder)


def discard_damaged() -> list[str]:
    """Mark for refilling each entry that this run used and that has a lost or resized file. Return their names.

    The check is slow, so it is done only after a failure.
    """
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
    """Return every complete entry, least recently used first."""
    found = []
    for marker in root().glob(f"{STORE}/*/{_MARKER}"):
        with contextlib.suppress(OSError, KeyError):
            found.append(Entry(marker.parent, files.read_state(marker)["size"], marker.stat().st_mtime))
    return sorted(found, key=lambda item: item.last_used)


def evict(folder: Path) -> None:
    """Delete an entry, once no other run is filling it."""
    with locks.locked(_lock_file(folder)):
        files.remove(folder / _MARKER)
        files.remove(folder)


def scripts(name: str, texts: Mapping[str, str]) -> Path:
    """Return an entry that holds executable scripts. `texts` maps each file name to its text."""

    def fill(folder: Path) -> None:
        for file, text in texts.items():
            files.write_text(folder / file, text, executable=True)

    return entry(name, texts, fill)


@contextlib.contextmanager
def kept_within(limit: int) -> Iterator[None]:
    """Show other runs that the cache is in use during the block, and trim it to `limit` bytes afterwards."""
    own_lock = root() / "locks" / f"run-{uuid.uuid4().hex}.lock"
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # a step that needs the cache says what is wrong with it
            subfolder("locks")
            held.enter_context(locks.locked(own_lock))
            held.callback(_forget, own_lock)
        yield
        with contextlib.suppress(OSError):
            _trim_entries(limit)
            _trim_unbounded(limit, own_lock)


def discard_damaged_uv_packages() -> list[str]:
    """Have uv drop the cached packages that have lost files, and return the names of the caches that it mended.

    uv itself never looks for lost files. The search is slow, so it is done only after a failure.
    """
    folders = [root() / "uv", *root().glob("uv-containers/*linux*")]
    return [folder.relative_to(root()).as_posix() for folder in folders if _mend_uv_cache(folder)]


def _default_root() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("wheelyard", appauthor=False).resolve()


def _times(folder: Path) -> str:
    """Return a digest of a folder's file sizes and times.

    Times are in whole seconds, which is all that a CI service's cache keeps.
    """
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


def _forget(lock: Path) -> None:
    with contextlib.suppress(OSError):
        lock.unlink()


def _trim_entries(limit: int) -> None:
    """Drop the least recently used entries until the rest fit, but spare any that another run may be using."""
    stored = entries()
    total = sum(item.size for item in stored)
    for item in stored:
        if total <= limit or time.time() - item.last_used < _IN_USE_SECONDS:
            return
        terminal.say(f"the cache is over its limit: removing {item.folder.name}")
        evict(item.folder)
        total -= item.size


def _trim_unbounded(limit: int, own_lock: Path) -> None:
    """Delete each cache in `_UNBOUNDED` that is over the limit, unless another run is in progress."""
    note = subfolder("notes") / "measured.json"
    last = files.read_state(note)
    if last.get("limit") == limit and time.time() - note.stat().st_mtime < _MEASURE_EVERY_SECONDS:
        return
    unbounded = [folder for folder in own_subfolders() if folder.name in _UNBOUNDED]
    too_large = [folder for folder in unbounded if sum(files.sizes(folder).values()) > limit]
    for other in set(own_lock.parent.glob("run-*.lock")) - {own_lock}:
        if not locks.is_held(other):
            _forget(other)
        elif too_large:
            return
    for folder in too_large:
        terminal.say(f"the cache is over its limit: removing {folder.name}")
        doomed = folder.with_name(f"removed-{uuid.uuid4().hex}")
        folder.rename(doomed)  # at once, so that no tool finds half of it
        files.remove(doomed)
    files.write_json(note, {"limit": limit})
    note.touch()


def _mend_uv_cache(folder: Path) -> bool:
    damaged = _damaged_uv_packages(folder)
    if not damaged:
        return False
    clean: process.Argv = [
        sys.executable,
        "-P",
        "-m",
        "uv",
        "--no-config",
        "--cache-dir",
        folder,
        "cache",
        "clean",
    ]
    if _UNKNOWN_PACKAGE not in damaged:
        process.run([*clean, *sorted(damaged)], check=False)
    if _damaged_uv_packages(folder):
        is_ours = (folder / _OURS).exists()
        process.run(clean, check=False)
        if is_ours:  # uv has deleted the marker too
            files.write_text(folder / _OURS, "")
    if _damaged_uv_packages(folder):
        terminal.warn_once(f"uv's cache has lost files, and uv could not clean it. Delete {folder}.")
        return False
    return True


def _damaged_uv_packages(folder: Path) -> set[str]:
    """Return the names of the damaged packages in a uv cache. If uv changes its layout, none is found."""
    names = set()
    for unpacked in folder.glob("archive-v*/*"):
        if unpacked.is_dir() and not _is_whole(unpacked):
            info_folder = next(unpacked.glob("*.dist-info"), None)
            names.add(info_folder.name.partition("-")[0] if info_folder else _UNKNOWN_PACKAGE)
    # uv trusts its link to a local or built wheel even when the wheel is gone.
    for path in [*folder.glob("wheels-v*/**/*"), *folder.glob("sdists-v*/**/*")]:
        if path.is_symlink() and not path.exists() and "archive-v" in str(path.readlink()):
            names.add(_UNKNOWN_PACKAGE)
    return names


def _is_whole(unpacked: Path) -> bool:
    """Return whether an unpacked wheel has every file that its RECORD lists."""
    if (unpacked / "pyvenv.cfg").exists():  # an environment, not a wheel
        return True
    record = next(unpacked.glob("*.dist-info/RECORD"), None)
    if not record:
        return False
    rows = csv.reader(record.read_text("utf-8", "replace").splitlines())
    # Some wheels list folders, and compiled files that they never had.
    listed = {row[0] for row in rows if row and not row[0].endswith(("/", ".pyc"))}
    return listed <= files.sizes(unpacked).keys()
