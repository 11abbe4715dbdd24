"""`nox -s bench`. Run it on an idle machine that has the test image: see docs/benchmarks.md."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterator

from benchmarks import overheads, scale, sources
from benchmarks.builds import COLD, FLOOR, LOCAL, NINJA, SUBJECTS, Comparison
from benchmarks.timing import Row
from wheelyard.base import process, terminal
from wheelyard.base.errors import WheelyardError

_OVERHEADS = {
    "first-run": overheads.first_run,
    "listing": overheads.listing,
    "reuse": overheads.reuse,
    "verify": overheads.verify,
    "cells": scale.cells,
    "status": scale.status,
    "modules": scale.modules,
    "large": scale.large,
}
_WAYS: dict[str, Callable[[Comparison], Iterator[Row]]] = {
    "plain": lambda comparison: comparison.cibuildwheel(ccache=False),
    "local": lambda comparison: comparison.wheelyard("local", with_floors=sys.executable == sources.PYTHON),
    "cibuildwheel": lambda comparison: comparison.wheelyard("cibuildwheel"),
    "ccache": lambda comparison: comparison.cibuildwheel(ccache=True),
}


def _measure(name: str, ways: list[str]) -> bool:
    """Print one benchmark's table. A way that fails does not cost the others their figures."""
    parts = (
        [_OVERHEADS[name]()] if name in _OVERHEADS else [_WAYS[w](Comparison(SUBJECTS[name])) for w in ways]
    )
    rows, whole = [], True
    for part in parts:
        try:
            for way, case, figure in part:
                terminal.say(f"{name}: {way}: {case}: {figure:.2f}")
                rows.append((way, case, figure))
        except WheelyardError as error:
            terminal.error(f"{name}: {error}")
            whole = False
    figures = {(way, case): figure for way, case, figure in rows}
    shown = []
    for way, case, figure in rows:
        floor = figures.get((NINJA, COLD) if case == COLD else (FLOOR, "nothing changed"))
        ratios = [f"{figure / other:.2f}" if other else "" for other in (floor, figures.get((LOCAL, case)))]
        shown.append([way, case, f"{figure:.2f}", *ratios])
    terminal.table(
        (name, "case", "seconds, unless it says", "times Ninja or the floor", "times the local route"), shown
    )
    return whole


def main() -> None:
    names = [*_OVERHEADS, *SUBJECTS]
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(names)}; by default, all")
    parser.add_argument("--way", action="append", choices=_WAYS, help="only this way of building; repeatable")
    arguments = parser.parse_args()
    for unknown in set(arguments.names) - set(names):
        parser.error(f"unknown benchmark {unknown}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed wheelyard has its bytecode
    sources.WORK.mkdir(parents=True, exist_ok=True)
    failed = [name for name in arguments.names or names if not _measure(name, arguments.way or list(_WAYS))]
    if failed:
        raise WheelyardError(f"figures are missing for {', '.join(failed)}")


if __name__ == "__main__":
    try:
        with process.supervised():
            main()
    except WheelyardError as error:
        sys.exit(f"error: {error}")
