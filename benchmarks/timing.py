"""What every benchmark gives, and how often a case is timed."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from wheelyard.base import process

Row = tuple[str, str, float]
"""The way, the case and the figure."""
_LONGEST_REPEATED_SECONDS = 8


def median(measure: Callable[[int], float]) -> float:
    """Of three tries, unless the first takes 8 s or more. `measure` gets the try's number, and gives seconds."""
    first = measure(1)
    if first >= _LONGEST_REPEATED_SECONDS:
        return first
    return statistics.median([first, measure(2), measure(3)])


def seconds(command: process.Argv, cwd: Path, env: Mapping[str, str] | None = None) -> float:
    started = time.monotonic()
    process.run(command, cwd=cwd, env=env)
    return time.monotonic() - started
