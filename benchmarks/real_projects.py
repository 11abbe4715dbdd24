"""`nox -s projects`: sdists from the package index, through `init`, build, audit and `verify`."""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks import sources
from benchmarks.project_list import PROJECTS, Project
from wheelyard.base import files, installation, process, terminal
from wheelyard.project import pyproject
from wheelyard.project.cells import Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.pythons import Python

_PYTHON = Python(12)
_NO_DOWNLOADS = "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"


@dataclass
class Outcome:
    """Of one project."""

    faults: list[str] = field(default_factory=list)
    """What went otherwise than its entry says."""
    build_lines: int = 0
    remedy: str = ""
    """What the error said without those."""
    size: int = 0
    size_on_index: int = 0
    findings: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    seconds: float = 0


def _merge(table: Any, more: dict[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        else:
            table[key] = value


def _add_to_table(folder: Path, lines: str) -> None:
    document: Any = tomlkit.parse(files.read_user_text(folder / "pyproject.toml")).unwrap()
    _merge(document["tool"]["wheelyard"], tomlkit.parse(lines).unwrap())
    files.write_text(folder / "pyproject.toml", tomlkit.dumps(document))


def _choose_cell(folder: Path, arch: str) -> Cell | None:
    """The manylinux one for Python 3.12, or else for the first Python that the project has."""
    cells = [
        cell
        for cell in Plan(pyproject.load(folder.resolve())).cells
        if (cell.backend.platform.target.libc, cell.backend.platform.arch) == ("glibc", arch)
    ]
    return min(cells, key=lambda cell: cell.python != _PYTHON, default=None)


def _run(folder: Path, *sessions: str, arch: str = "x86_64", route: str = "local") -> list[dict[str, Any]]:
    cell = _choose_cell(folder, arch)
    assert cell
    options = [f"--backend={cell.backend.id}", f"--route={route}", f"--python={cell.python}", _NO_DOWNLOADS]
    if route != "local":
        options.append(f"--image={sources.IMAGE}")
    _, reports = sources.nox(folder, "-s", *sessions, "--", *options)
    return reports


def _cell(report: dict[str, Any]) -> dict[str, Any]:
    return dict(
        report["cells"][0] if "cells" in report else {"outcome": "failed", "message": report["error"]}
    )


def run(project: Project) -> Outcome:
    outcome = Outcome()
    folder = sources.checkout(
        project.name, project.version, sources.WORK / f"real-{project.name}-{project.version}"
    )
    sources.init(folder, "--offline")
    needed = project.build
    if project.library:
        needed += "\n" + sources.dependency_table(project.library).replace("tool.wheelyard.", "")
    if needed:
        outcome.build_lines = sources.config_lines(needed)
        outcome.remedy = _cell(_run(folder, "wheels-linux")[0]).get("remedy", "")
        if not re.search(project.remedy, outcome.remedy):
            outcome.faults.append("the error does not say what to add")
    for lines in (needed, project.tests):
        _add_to_table(folder, lines)

    built, tested = _run(folder, "wheels-linux", "verify")
    cell = _cell(built)
    if cell["outcome"] != "passed":
        outcome.faults.append(cell["message"])
        return outcome
    outcome.size = cell["artifacts"][0]["size"]
    outcome.size_on_index = sources.wheel_size(project.name, project.version, _PYTHON)
    outcome.findings = sorted({finding["id"] for finding in cell["details"].get("findings", [])})
    _judge_tests(project, tested.get("results", []), outcome)
    if not outcome.faults:  # or their logs would replace those of the failure
        _build_in_other_ways(project, folder, outcome)
    return outcome


def _judge_tests(project: Project, results: list[dict[str, Any]], outcome: Outcome) -> None:
    if not results:
        outcome.faults.append("nothing was tested")
    for result in results:
        scenario, counts = result["details"]["scenario"], result["details"].get("tests", {})
        listed = ", ".join(
            f"{count} {kind}" for kind, count in counts.items() if kind in ("passed", "failed") and count
        )
        outcome.tests.append(f"{scenario}: {listed or result['outcome']}")
        if result["outcome"] != ("failed" if scenario in project.known_failures else "passed"):
            outcome.faults.append(f"{scenario} {result['outcome']}: {result['message']}")


def _build_in_other_ways(project: Project, folder: Path, outcome: Outcome) -> None:
    if project.arm64:
        if not _choose_cell(folder, "aarch64"):
            _add_to_table(folder, f'linux.arm64.pythons = ["{_PYTHON}"]')
        if _cell(_run(folder, "wheels-linux", arch="aarch64")[0])["outcome"] != "passed":
            outcome.faults.append("it does not build for aarch64")
    if (
        project.container
        and _cell(_run(folder, "wheels-linux", route="cibuildwheel")[0])["outcome"] != "passed"
    ):
        outcome.faults.append("it does not build in a container")


def _run_or_resume(project: Project, *, again: bool) -> Outcome:
    """An outcome with no fault is kept, until wheelyard or the project's entry changes."""
    memory = sources.WORK / f"real-{project.name}-{project.version}.json"
    key = files.digest(asdict(project), installation.code_digest())
    if not again and (kept := files.read_state(memory).get(key)) and not kept["faults"]:
        return Outcome(**kept)
    started = time.monotonic()
    outcome = run(project)
    outcome.seconds = time.monotonic() - started
    files.write_json(memory, {key: asdict(outcome)})
    terminal.say(f"{project.name} {project.version}: {'; '.join(outcome.faults) or 'as expected'}")
    return outcome


def _row(project: Project, outcome: Outcome) -> list[str]:
    ratio = f"{outcome.size / outcome.size_on_index:.2f}" if outcome.size else ""
    sizes = [terminal.size(outcome.size), terminal.size(outcome.size_on_index), ratio]
    rest = [" ".join(outcome.findings), "; ".join(outcome.tests), terminal.duration(outcome.seconds)]
    return [f"{project.name} {project.version}", str(outcome.build_lines), *sizes, *rest]


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s projects --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="NAME or NAME==VERSION; by default, all")
    parser.add_argument("--again", action="store_true", help="repeat those that have passed")
    arguments = parser.parse_args()
    names = set(arguments.names)
    chosen = [item for item in PROJECTS if not names or {item.name, f"{item.name}=={item.version}"} & names]
    outcomes = {project: _run_or_resume(project, again=arguments.again) for project in chosen}

    head = ("project", "lines to build", "size", "on the index", "ratio", "findings", "tests", "time")
    terminal.table(head, [_row(project, outcome) for project, outcome in outcomes.items()])
    for project, outcome in outcomes.items():
        if outcome.remedy:
            terminal.say(f"{project.name} {project.version}, with no line added: {outcome.remedy}")
    if ratios := [outcome.size / outcome.size_on_index for outcome in outcomes.values() if outcome.size]:
        total = terminal.duration(sum(outcome.seconds for outcome in outcomes.values()))
        terminal.say(
            f"The median ratio of {len(ratios)} is {statistics.median(ratios):.2f}. They took {total}."
        )
    if not outcomes or any(outcome.faults for outcome in outcomes.values()):
        sys.exit(f"error: a project did not go as expected, or none was chosen: see {sources.WORK}")


if __name__ == "__main__":
    with process.supervised():
        main()
