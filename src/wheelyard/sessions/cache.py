"""The sessions that fill the user cache ahead of a build, and that show and free the space that wheelyard uses."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.agent.job import Task
from wheelyard.base import cache, files, memo, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain, require_known
from wheelyard.building import routes
from wheelyard.building.routes import before_all, images
from wheelyard.project.cells import Cell
from wheelyard.records.run import Run
from wheelyard.sessions import results
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.toolchains import cuda
from wheelyard.toolchains.cuda import SdkMissingError
from wheelyard.toolchains.engine import remove_derived
from wheelyard.toolchains.jobs import Builder
from wheelyard.toolchains.pinned import package_sources
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.worktree import BuildSource, WorkTree
from wheelyard.verify import executors

_FOR_THE_AUDIT = ("twine", "abi3audit")
_OBJECT_CACHES = ("ccache", "lookups", "sccache", "zig")
_IN_USE_BY_OTHER_RUNS = ("jobs", "locks", "notes", "trials", "work")


def toolchains(call: Call) -> SessionResult:
    run = call.run
    selection = run.selection
    problems: dict[Cell, WheelyardError | None] = {}
    refused: dict[cuda.Sdk, WheelyardError] = {}
    for cell in selection.cells:
        try:
            with terminal.activity(cell.id, run.workspace.log(f"toolchains-{cell.id}")):
                _install_for(run, cell, refused)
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


def _install_for(run: Run, cell: Cell, refused: dict[cuda.Sdk, WheelyardError]) -> None:
    for builder in _builders(run, cell, refused):
        builder.prefetch(cell.python)
        builder.prefetch_compilers(run.source().files)
        # An empty job installs everything that a real build would need.
        with process.scratch(run.workspace.work) as folder:
            build = routes.new_build(run, cell, builder, BuildSource(folder=folder), WorkTree(folder))
            replace(build, python=cell.python).execute(Task(build_system=run.project.build_system))
    for name in _FOR_THE_AUDIT:
        toolbox_of(run).install(name)
    for part in cell.backend.platform.slices:
        with contextlib.suppress(Unavailable), process.scratch() as folder:  # another host may test it
            executor = executors.choose(run, cell, part)
            with executor.sandbox(folder / "environment", package_sources.user_sources()):
                pass


def _builders(run: Run, cell: Cell, refused: dict[cuda.Sdk, WheelyardError]) -> Sequence[Builder]:
    """Return a cell's builders, after installing any NVIDIA SDK that they lack. `refused` has the SDKs that failed."""
    installed = []
    while True:
        try:
            return routes.for_wheel(run, cell)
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
            cuda.Nvidia(run.project).install(sdk)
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
    """Print a row for each backend and outcome, and then each distinct problem once."""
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


def clean(call: Call) -> SessionResult:
    work, to_free = call.run.workspace.work, call.run.options.free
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
