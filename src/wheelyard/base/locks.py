"""Locks between processes, and work that threads do once."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from wheelyard.base import process, terminal
from wheelyard.base.errors import EXPECTED

T = TypeVar("T")


@contextlib.contextmanager
def locked(path: Path, waiting_for: str = "") -> Iterator[None]:
    """Hold a lock that the system frees when its process dies."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path, blocking=False)
    while True:
        with contextlib.suppress(filelock.Timeout):
            lock.acquire()
            break
        if waiting_for:
            terminal.say(f"waiting for {waiting_for}")
            waiting_for = ""
        process.pause(0.05)
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    import filelock

    try:
        with filelock.FileLock(path, blocking=False):
            return False
    except filelock.Timeout:
        return True


class Once:
    """Remembers results, and failures, so that cells which share a step run it once."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        results = self._results
        with self._locks.setdefault(key, threading.Lock()):
            if key not in results:
                try:
                    results[key] = make()
                except EXPECTED as error:
                    results[key] = error
        if isinstance(results[key], Exception):
            raise results[key]
        return cast(T, results[key])

    def forget(self) -> None:
        self._results = {}
