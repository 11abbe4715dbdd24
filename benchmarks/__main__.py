"""`nox -s bench`. Run it on an idle machine that has the test image: see docs/benchmarks.md."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator

from benchmarks import overheads, sources
from benchmarks.builds import SUBJECTS, Comparison, Row
from wheelyard.base import process, terminal
from wheelyard.base.errors import WheelyardError

_OVERHEADS = {"listing": overheads.listing, "scenario": overheads.scenario, "scale": overheads.scale}
_WAYS = ("local", "cibuildwheel", "plain", "ccache")


def _rows(name: str, ways: list[str]) -> Iterator[Row]:
    if name in _OVERHEADS:
        yield from _OVERHEADS[name]()
        return
    for way in ways:
        comparison = Comparison(SUBJECTS[name])
        yield from (
            comparison.wheelyard(way) if way in _WAYS[:2] else comparison.cibuildwheel(ccache=way == "ccache")
        )


def main() -> None:
    names = [*_OVERHEADS, *SUBJECTS]
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(names)}; by default, all")
    parser.add_argument("--way", action="append", choices=_WAYS, help="only this way of building; repeatable")
    arguments = parser.parse_args()
    for unknown in set(arguments.names) - set(names):
        parser.error(f"unknown benchmark {unknown}")
    sources.WORK.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or names:
        rows = []
        for row in _rows(name, arguments.way or list(_WAYS)):
            terminal.say(f"{name}: {row[0]}: {row[1]}: {row[2]:.2f}")
            rows.append(row)
        plain = next((seconds for way, _, seconds in rows if way == "plain cibuildwheel"), 0)
        shown = [
            [
                way,
                case,
                f"{value:.2f}",
                f"{plain / value:.1f}x" * ("Python," not in case and "alone" not in case and plain > 0),
            ]
            for way, case, value in rows
        ]
        terminal.table((name, "case", "seconds", "against plain"), shown)


if __name__ == "__main__":
    try:
        with process.supervised():
            main()
    except WheelyardError as error:
        sys.exit(f"error: {error}")
