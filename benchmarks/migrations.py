"""`nox -s migrations`: after `init`, does `plan` serve the last release's users, and hold what the settings select?

Nothing is built.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from benchmarks import sources
from wheelyard.base import files, host, process, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.project import pyproject
from wheelyard.release.compare import reach
from wheelyard.toolchains.pinned import catalogue, pypi

PROJECTS = """
    awkward-cpp bitarray blosc2 boost-histogram cffi contourpy frozenlist gdstk hiredis iminuit kiwisolver levenshtein lz4
    markupsafe matplotlib ml-dtypes msgpack multidict nanoarrow numpy pandas pillow psutil pybase64 pyodbc
    python-rapidjson pyyaml pyzmq rapidfuzz regex scikit-image sentencepiece simplejson soxr spglib ujson wrapt xxhash
    yarl zstandard
"""
_LEAST_SHARE = 0.98
# An abi3 wheel is judged on each CPython from wheelyard's oldest to its newest default.
_NEWEST = "a-0-cp314-cp314-win32.whl"
_FUTURE_MINOR = 50


@dataclass(frozen=True, kw_only=True)
class Result:
    name: str
    planned: int
    selected: int
    """The number of wheels that cibuildwheel lists for the project's settings."""
    unplanned: list[str]
    released: int
    unserved: dict[str, str]


def _printed_identifiers(folder: Path, tool: str) -> set[str]:
    command = [*pypi.install(tool, {}).module("cibuildwheel"), "--print-build-identifiers"]
    return {
        identifier
        for system in host.SYSTEMS
        for identifier in process.run(
            [*command, f"--platform={system}"], cwd=folder, capture=True
        ).text.split()
    }


def _cibuildwheels_list(folder: Path) -> set[str]:
    """By the pinned release, or by the older one if that refuses the project's settings."""
    for tool in catalogue.TOOLS:
        try:
            return _printed_identifiers(folder, tool)
        except CommandError:
            continue
    raise WheelyardError(f"both releases of cibuildwheel refuse the settings in {folder}")


def _unserved(wheel_name: str, required: SpecifierSet, cells: Sequence[Mapping[str, str]]) -> str:
    """Return whom a released wheel serves and the plan does not, or "". It uses `compare`'s reading of tags, not `init`'s."""
    pythons = [
        python
        for python in reach.pythons_to_ask_about([wheel_name, _NEWEST])
        if 8 <= python.minor < _FUTURE_MINOR
    ]
    for machine, floors in reach.of([wheel_name], required, pythons).items():
        if not floors:
            return "a Python that wheelyard lacks"
        for python, floor in floors.items():
            planned = [
                reach.machines_of(f"a-0-py3-none-{cell['platform']}.whl").get(machine)
                for cell in cells
                if cell["python"] == str(python)
            ]
            if not any(version is not None and version <= floor for version in planned):
                return f"{python} on {machine}"
    return ""


def run(name: str) -> Result:
    folder = sources.checkout(name, "", sources.WORK / f"migration-{name}")
    has_settings = bool(pyproject.cibuildwheel_table(pyproject.load(folder)))
    wanted = _cibuildwheels_list(folder) if has_settings else set()
    files.write_text(folder.with_name(f"{folder.name}.init.log"), sources.init(folder))
    _, (plan,) = sources.nox(folder, "-s", "plan", "--", "--route=local")
    cells = plan.get("cells", [])
    released = [
        item
        for item in sources.release(name)
        if re.search(r"-(\w*linux|macosx|win)[^-]*\.whl$", item.filename)
    ]
    reasons = {
        item.filename: _unserved(item.filename, SpecifierSet(item.requires_python or ""), cells)
        for item in released
    }
    return Result(
        name=name,
        planned=len(cells),
        selected=len(wanted),
        unplanned=sorted(wanted - {cell["identifier"] for cell in cells}),
        released=len(released),
        unserved={wheel: reason for wheel, reason in reasons.items() if reason},
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s migrations --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=PROJECTS.split())
    results = list(process.map_in_threads(run, parser.parse_args().names, host.cpus()))
    rows = [
        [
            item.name,
            *map(str, (item.planned, item.selected, len(item.unplanned), item.released, len(item.unserved))),
        ]
        for item in results
    ]
    terminal.table(("project", "cells", "settings select", "not planned", "released", "not served"), rows)
    for item in results:
        for line in [*item.unplanned, *(f"{wheel}: {reason}" for wheel, reason in item.unserved.items())]:
            terminal.say(f"{item.name}: {line}")
    released = sum(item.released for item in results)
    served = released - sum(len(item.unserved) for item in results)
    terminal.say(f"Served {served} of {released} released wheels ({served / released:.1%}).")
    if served < _LEAST_SHARE * released or any(item.unplanned for item in results):
        sys.exit(f"error: the plans lack too many wheels: see {sources.WORK}")


if __name__ == "__main__":
    with process.supervised():
        main()
