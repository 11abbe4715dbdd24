"""The session that installs ahead all that the selected cells need."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from wheelyard.agent.job import Task
from wheelyard.base import memo, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain
from wheelyard.jobs.builder import Builder, JobRequest
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.sessions import results
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.sessions.services import Services
from wheelyard.toolchains.cuda import SdkMissingError
from wheelyard.toolchains.pinned import nvidia, package_sources

_FOR_THE_AUDIT = ("twine", "abi3audit")


def toolchains(call: Call) -> SessionResult:
    services = call.services
    selection = services.inputs.selection
    problems: dict[Cell, WheelyardError | None] = {}
    refused: dict[nvidia.Sdk, WheelyardError] = {}
    for cell in selection.cells:
        try:
            with terminal.activity(cell.id, services.workspace.log(f"toolchains-{cell.id}")):
                _install_for(services, cell, refused)
            problems[cell] = None
        except EXPECTED as error:
            problems[cell] = explain(error)
    _show(problems)

    listed = [
        {
            "cell": cell.id,
            "outcome": _outcome(problem),
            "message": problem and problem.message,
            "remedy": problem and problem.remedy,
        }
        for cell, problem in problems.items()
    ]
    nothing_was_done = all(problems.values())
    for cell, problem in problems.items():
        if problem and (
            _outcome(problem) == "failed" or nothing_was_done or cell.backend in selection.named_backends
        ):
            return SessionResult({"cells": listed}, Verdict("failed", problem.message))
    return SessionResult({"cells": listed})


def _install_for(services: Services, cell: Cell, refused: dict[nvidia.Sdk, WheelyardError]) -> None:
    for builder in _builders(services, cell, refused):
        builder.prefetch(cell.python)
        builder.prefetch_compilers(services.checkout.tree().files)
        prefixes = services.dependencies.prepare(cell.backend, builder)
        # A job with nothing to do is given all that a real one would be.
        with process.scratch(services.workspace.work) as folder:
            tree = WorkTree(folder)
            task = Task(build_system=services.inputs.project.build_system)
            builder.run(
                JobRequest(tree=tree, task=task, python=cell.python, prefixes=list(prefixes.values()))
            )
    for name in _FOR_THE_AUDIT:
        services.toolbox.install(name)
    for part in cell.backend.platform.slices:
        with contextlib.suppress(Unavailable), process.scratch() as folder:  # another host may test it
            executor = services.verifier.executors.choose(cell, part)
            with executor.sandbox(folder / "environment", package_sources.of_the_user()):
                pass


def _builders(services: Services, cell: Cell, refused: dict[nvidia.Sdk, WheelyardError]) -> Sequence[Builder]:
    """It installs each of NVIDIA's SDKs that the cell's route turns out to lack. `refused` has those that failed."""
    installed = []
    while True:
        try:
            return services.routes.for_wheel(cell)
        except SdkMissingError as error:
            sdk = error.sdk
            if sdk in installed:
                raise WheelyardError(
                    f"{sdk.title} is installed, but does not work here", "See `nox -s doctor`."
                ) from None
        if sdk in refused:
            raise refused[sdk]
        terminal.say(f"{sdk.title} is NVIDIA's. By using it you accept {sdk.license}.")
        try:
            nvidia.Nvidia(services.inputs.project).install(sdk)
        except WheelyardError as error:
            refused[sdk] = error
            raise
        installed.append(sdk)
        memo.forget_all()


def _outcome(problem: WheelyardError | None) -> str:
    if not problem:
        return "passed"
    return "skipped" if isinstance(problem, Unavailable) else "failed"


def _show(problems: dict[Cell, WheelyardError | None]) -> None:
    """A row for each backend's Pythons that fared alike, and each problem once."""
    pythons: dict[tuple[str, str], list[str]] = {}
    cells: dict[tuple[str, str], list[str]] = {}
    for cell, problem in problems.items():
        pythons.setdefault((cell.backend.id, _outcome(problem) if problem else "ready"), []).append(
            str(cell.python)
        )
        if problem:
            cells.setdefault((_outcome(problem), str(problem)), []).append(cell.id)
    rows = [[backend, " ".join(names), result] for (backend, result), names in pythons.items()]
    terminal.table(("backend", "Pythons", "result"), rows)
    for (outcome, text), names in cells.items():
        if outcome == "skipped":
            terminal.say(f"skipped {terminal.some(names, 1)}: {text}", "yellow")
        else:
            results.report_error(f"{terminal.some(names, 1)}: {text}")
