"""`nox -s migrations`: does `plan`, after `init`, hold every wheel that cibuildwheel would build? Nothing is built."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchmarks import sources
from wheelyard.base import files, host, process, terminal
from wheelyard.base.errors import CommandError
from wheelyard.toolchains.pinned import catalogue, pypi

PROJECTS = """
    awkward-cpp blosc2 boost-histogram contourpy frozenlist gdstk iminuit levenshtein markupsafe matplotlib multidict
    numpy pandas pillow psutil pyzmq rapidfuzz scikit-image soxr spglib yarl zstandard
"""


def _printed_identifiers(folder: Path, tool: str) -> set[str]:
    command = [*pypi.install(tool, {}).module("cibuildwheel"), "--print-build-identifiers"]
    return {
        identifier
        for system in host.SYSTEMS
        for identifier in process.run(
            [*command, f"--platform={system}"], cwd=folder, capture=True
        ).text.split()
    }


def _cibuildwheels_list(folder: Path) -> tuple[str, set[str]]:
    """By the pinned release, or by the older one if that refuses the project's settings."""
    for tool in catalogue.TOOLS:
        try:
            return pypi.versions(tool, {})["cibuildwheel"], _printed_identifiers(folder, tool)
        except CommandError:
            continue
    return "both refuse", set()


def run(name: str) -> list[str]:
    folder = sources.checkout(name, "", sources.WORK / f"migration-{name}")
    version, wanted = _cibuildwheels_list(folder)
    sources.init(folder)
    table = files.read_user_text(folder / "pyproject.toml").partition("[tool.wheelyard]")[2]
    _, (plan,) = sources.nox(folder, "-s", "plan", "--", "--route=cibuildwheel")
    planned = {cell["identifier"] for cell in plan["cells"]}
    missing = terminal.join_truncated(sorted(wanted - planned)) if wanted - planned else ""
    return [name, version, str(len(wanted)), str(len(planned)), str(sources.config_lines(table) + 1), missing]


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s migrations --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=PROJECTS.split())
    rows = [run(name) for name in parser.parse_args().names]
    terminal.table(("project", "cibuildwheel", "it lists", "plan holds", "lines of TOML", "missing"), rows)
    if any(missing or listed == "0" for _, _, listed, _, _, missing in rows):
        sys.exit(f"error: a plan lacks a wheel, or there was no list to compare it with: see {sources.WORK}")


if __name__ == "__main__":
    with process.supervised():
        main()
