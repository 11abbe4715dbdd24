"""Bisecting a dependency's releases, and turning what is found into requirements."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wheelyard.targets.pythons import Python


@dataclass(frozen=True)
class WorkingRange:
    """The releases of one dependency with which the tests pass on one Python."""

    name: str
    python: Python
    oldest: str | None
    """None if no release that was tried passes."""
    breaks: str | None
    """The first later release that fails."""
    runs: int


def search(count: int, passes: Callable[[int], bool], hint: int) -> tuple[int | None, int | None]:
    """The first of `count` releases that passes, and the first after it that fails, if those that pass are one run."""
    known_good = next(filter(passes, _candidates(count, hint)), None)
    if known_good is None:
        return None, None
    oldest = bisect.bisect_left(range(count), True, hi=known_good, key=passes)
    breaks = bisect.bisect_left(range(count), True, lo=known_good + 1, key=lambda number: not passes(number))
    return oldest, breaks if breaks < count else None


def _candidates(count: int, hint: int) -> Iterator[int]:
    """Where to look for a release that passes: the newest, the hint, then halves, quarters and eighths."""
    if not count:
        return
    yield count - 1
    yield hint
    for parts in (2, 4, 8):
        for step in range(parts - 1, 0, -2):
            yield count * step // parts


def requirement_lines(ranges: Sequence[WorkingRange]) -> list[str]:
    """What to declare, with one line for each run of Pythons that agree."""
    lines: list[str] = []
    for name in dict.fromkeys(item.name for item in ranges):
        lines += _lines_for_one([item for item in ranges if item.name == name and item.oldest])
    return lines


def _lines_for_one(ranges: Sequence[WorkingRange]) -> Iterator[str]:
    # A marker cannot tell a free-threaded Python from the usual one, which sorts first and so speaks for both.
    by_version: dict[str, WorkingRange] = {}
    for item in sorted(ranges, key=lambda item: item.python):
        by_version.setdefault(item.python.version, item)
    runs = itertools.groupby(by_version.values(), lambda item: (item.oldest, item.breaks))
    starts = [next(run) for _, run in runs]
    for start, following in itertools.zip_longest(starts, starts[1:]):
        line = f"{start.name}>={start.oldest}"
        if start.breaks:
            line += f",<{start.breaks}"
        markers = []
        if start is not starts[0]:
            markers.append(f"python_version >= '{start.python.version}'")
        if following:
            markers.append(f"python_version < '{following.python.version}'")
        yield f"{line}; {' and '.join(markers)}" if markers else line
