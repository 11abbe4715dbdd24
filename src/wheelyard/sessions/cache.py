"""TODO."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Task
from wheelyard.base import cache, files, memo, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain, require_known
from wheelyard.project.cells import Cell
from wheelyard.sessions import results
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.sessions.services import Services
from wheelyard.toolchains.cuda import SdkMissingError
from wheelyard.toolchains.engine import remove_derived
from wheelyard.toolchains.jobs import Build, Builder
from wheelyard.toolchains.pinned import nvidia, package_sources
from wheelyard.toolchains.worktree import WorkTree
from wheelyard.wheels.routes import before_all, images

# WAS The session that installs ahead all that the selected cells need.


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
            builder.run(Build(tree=tree, task=task, python=cell.python, prefixes=list(prefixes.values())))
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
            terminal.say(f"skipped {terminal.join_truncated(names, 1)}: {text}", "yellow")
        else:
            results.report_error(f"{terminal.join_truncated(names, 1)}: {text}")


# WAS The session that shows and frees the space that wheelyard uses.


_OBJECT_CACHES = ("ccache", "sccache", "zig")
_IN_USE_BY_OTHER_RUNS = ("jobs", "locks", "notes", "trials", "work")


def clean(call: Call) -> SessionResult:
    work, to_free = call.services.workspace.work, call.services.inputs.options.free
    groups = _groups(work)
    require_known(to_free, [*groups, "all"], "--free: unknown value")
    sizes = {name: sum(sum(files.sizes(path).values()) for path in paths) for name, paths in groups.items()}
    freed = [name for name in groups if name in to_free or "all" in to_free]
    if "work" in freed:
        remove_derived(work / before_all.FOLDER)
    if "tools" in freed:
        remove_derived(cache.root() / images.WITH_MORE_PYTHONS)
        for entry in cache.entries():  # each under its lock, so that another run never finds half of one
            cache.evict(entry.folder)
    for name in freed:
        for path in groups[name]:
            files.remove(path)
    rows = [
        [
            name,
            terminal.size(size),
            "freed" if name in freed else "",
            str(work if name == "work" else cache.root()),
        ]
        for name, size in sizes.items()
    ]
    terminal.table(("what", "size", "", "where"), rows)
    if not freed:
        terminal.say("`nox -s clean -- --free work` deletes one; so do objects, tools and all.")
    return SessionResult({"sizes": sizes, "freed": freed})


def _groups(work: Path) -> dict[str, list[Path]]:
    ours = cache.own_subfolders()
    tools = [folder for folder in ours if folder.name not in (*_OBJECT_CACHES, *_IN_USE_BY_OTHER_RUNS)]
    tools += [entry.folder for entry in cache.entries() if entry.folder.parent not in ours]
    return {
        "work": [path for path in work.iterdir() if path.name not in ("lock", ".gitignore")],
        "objects": [folder for folder in ours if folder.name in _OBJECT_CACHES],
        "tools": tools,
    }
