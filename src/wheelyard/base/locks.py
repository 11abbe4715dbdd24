"""Locks between processes."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import process, terminal

logging.getLogger("filelock").setLevel(logging.WARNING)  # an older Nox would show its debug lines


@contextlib.contextmanager
def locked(path: Path, waiting_for: str = "") -> Iterator[None]:
    """Hold a file lock, which the system frees if the process dies. With `waiting_for`, print what a wait is for."""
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
