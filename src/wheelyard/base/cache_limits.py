"""Keeping the user cache within its limit. ccache and sccache keep their own folders within it."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import cache, files, locks, terminal

# An entry that was used this lately may be in use by another run.
_IN_USE_SECONDS = 6 * 3600
# Caches of tools that have no limit of their own. Parts of one depend on each other, so it goes whole.
_UNBOUNDED = ("uv", "uv-containers", "zig")
_MEASURE_EVERY_SECONDS = 3600


@contextlib.contextmanager
def kept_within(limit: int) -> Iterator[None]:
    """Show other runs that this one uses the cache, and trim it afterwards."""
    own_lock = cache.root() / "locks" / f"run-{uuid.uuid4().hex}.lock"
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # a step that needs the cache says what is wrong with it
            cache.subfolder("locks")
            held.enter_context(locks.locked(own_lock))
            held.callback(_forget, own_lock)
        yield
        with contextlib.suppress(OSError):
            _trim_entries(limit)
            _trim_unbounded(limit, own_lock)


def _forget(lock: Path) -> None:
    with contextlib.suppress(OSError):
        lock.unlink()


def _trim_entries(limit: int) -> None:
    """Drop the least lately used until the rest fit."""
    stored = cache.entries()
    total = sum(item.size for item in stored)
    for item in stored:
        if total <= limit or time.time() - item.last_used < _IN_USE_SECONDS:
            return
        terminal.say(f"the cache is over its limit: removing {item.folder.name}")
        cache.evict(item.folder)
        total -= item.size


def _trim_unbounded(limit: int, own_lock: Path) -> None:
    note = cache.subfolder("notes") / "measured.json"
    last = files.read_state(note)
    if last.get("limit") == limit and time.time() - note.stat().st_mtime < _MEASURE_EVERY_SECONDS:
        return
    unbounded = [folder for folder in cache.own_subfolders() if folder.name in _UNBOUNDED]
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
