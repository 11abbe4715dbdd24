"""The sessions that only look: `plan` shows the matrix, and `doctor` shows the host and tries its routes."""

from __future__ import annotations

import functools
import platform
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass

import wheelyard
from wheelyard.base import cache, host, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, explain
from wheelyard.building import routes
from wheelyard.ci import service
from wheelyard.project.cells import Backend, Cell, nearest_to_host_first
from wheelyard.project.pythons import DEFAULT_PYTHONS, Python
from wheelyard.records.run import Run
from wheelyard.sessions import automation, preflight
from wheelyard.sessions.results import Call, SessionResult
from wheelyard.toolchains import cibuildwheel, containers, cuda, engine
from wheelyard.toolchains.pinned import conda, uv
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.verify.executors import this_host


@dataclass(frozen=True)
class _RouteHere:
    """How this host would build a cell, or why it would not."""

    route: str = ""
    reason: str = ""
    remedy: str = ""


def plan(call: Call) -> SessionResult:
    run = call.run
    cells = run.selection.cells
    preflight.require_honoured(run, cells)
    by_backend: dict[Backend, list[Cell]] = {}
    for cell in cells:
        by_backend.setdefault(cell.backend, []).append(cell)
    routes = {cell: _route_here(call.run, cell) for cell in cells}
    rows = [
        [
            backend.id,
            str(backend.platform),
            run.release_name(backend.distribution) or "(from the wheel)",
            " ".join(str(cell.python) for cell in siblings),
            _routes_text({cell: routes[cell] for cell in siblings}),
        ]
        for backend, siblings in by_backend.items()
    ]
    if rows:
        terminal.table(
            ("backend", "platform", "distribution", "Pythons", "route here"),
            rows,
            ("distribution", "platform"),
        )
    scenarios = [scenario.name for scenario in run.plan.scenarios]
    presets = [native.preset for native in run.selection.natives]
    terminal.say(
        f"Cells: {len(cells)}. Scenarios: {', '.join(scenarios)}. Presets: {', '.join(presets) or 'none'}."
    )
    for here in dict.fromkeys(routes.values()):
        if here.reason:
            backends = dict.fromkeys(cell.backend.id for cell in cells if routes[cell] == here)
            terminal.say(f"{terminal.join_truncated(list(backends))}: {here.reason}. {here.remedy}", "yellow")
    for line in run.selection.why_elsewhere:
        terminal.say(line, "yellow")
    if newer := _newer_pythons(call.run):
        terminal.say(
            f"requires-python also admits {', '.join(newer)}. To build for that too, list `pythons`."
        )
    if run.event.service:
        service.announce_jobs(automation.pipeline_of(run, call.prefix))
    listed = [
        {
            "cell": cell.id,
            "identifier": cibuildwheel.identifier(toolbox_of(call.run), cell),
            "python": str(cell.python),
            "backend": cell.backend.id,
            "platform": str(cell.backend.platform),
            "distribution": run.release_name(cell.backend.distribution),
            **asdict(routes[cell]),
        }
        for cell in cells
    ]
    return SessionResult({"cells": listed, "scenarios": scenarios, "presets": presets})


def _route_here(run: Run, cell: Cell) -> _RouteHere:
    if run.event.service:  # the cells are for other machines
        return _RouteHere()
    try:
        # Pull no image just to show the plan, since one can be a gigabyte.
        return _RouteHere(routes.for_wheel(run, cell, pull=False)[0].route)
    except EXPECTED as caught:
        error = explain(caught)
        return _RouteHere(reason=error.message, remedy=error.remedy)


def _routes_text(routes: dict[Cell, _RouteHere]) -> str:
    """Name the commonest route, and then the Pythons that take any other."""
    pythons: dict[str, list[str]] = {}
    for cell, here in routes.items():
        pythons.setdefault("skipped" if here.reason else here.route, []).append(str(cell.python))
    commonest, *others = sorted(pythons, key=lambda route: -len(pythons[route]))
    return "; ".join([commonest, *(f"{' '.join(pythons[route])} {route}" for route in others)])


def _newer_pythons(run: Run) -> list[str]:
    """Return the CPythons that are newer than the default `pythons`, and that `requires-python` admits."""
    if all(backend.settings.pythons for backend in run.selection.backends):
        return []
    newest_default = Python.parse(DEFAULT_PYTHONS[-1])
    return [
        str(python)
        for python in toolbox_of(run).catalogue.pythons()
        if python == Python(python.minor) and python > newest_default and run.plan.admits(python)
    ]


@dataclass(frozen=True)
class _Diagnosis:
    name: str
    found: bool
    detail: str
    remedy: str = ""


def doctor(call: Call) -> SessionResult:
    diagnoses = [_diagnose(name, describe) for name, describe in _things_to_check(call.run).items()]
    rows = [
        [item.name, "" if item.found else "missing", f"{item.detail}. {item.remedy}".rstrip(". ")]
        for item in diagnoses
    ]
    terminal.table(("check", "", "detail"), rows)
    return SessionResult({"checks": [asdict(item) for item in diagnoses]})


def _diagnose(name: str, describe: Callable[[], str]) -> _Diagnosis:
    try:
        return _Diagnosis(name, True, describe())
    except EXPECTED as caught:
        error = explain(caught)
        return _Diagnosis(name, False, error.message, error.remedy)


def _things_to_check(run: Run) -> dict[str, Callable[[], str]]:
    """Return a function for each thing that `doctor` checks, which describes it or raises if it is missing."""
    selection = run.selection
    things: dict[str, Callable[[], str]] = {
        "system": lambda: f"{platform.platform()}, {host.cpus()} processors",
        "wheelyard": lambda: f"{wheelyard.__version__} on Python {platform.python_version()}",
        "cache": _describe_cache,
        "git": lambda: _program_version("git", "Without it, nothing is ignored and there are no nightlies."),
        "uv": lambda: _program_version(uv.executable(), "Install wheelyard again."),
        "container engine": lambda: engine.find().name,
        "pinned tools": lambda: _describe_pinned_tools(run),
    }
    cells = nearest_to_host_first(map(run.plan.typical_cell, selection.backends))
    for cell in cells:
        # One image is enough to try the engine with, and others would cost a gigabyte each.
        things[f"{cell.backend.id} route"] = functools.partial(_try_route, run, cell, pull=cell == cells[0])
    for backend in selection.backends:
        if backend.settings.cuda:
            things[backend.id] = functools.partial(_describe_cuda, run, backend)
            things["GPU"] = _describe_gpu
        if backend.platform.system == "windows" and host.glibc():
            things["Wine"] = lambda: _program_version("wine", "Install it to test win_amd64 wheels here.")
    if any(test.dotnet for native in selection.natives for test in native.settings.tests.values()):
        things[".NET"] = lambda: _program_version("dotnet", "Install the .NET SDK.")
    return things


def _try_route(run: Run, cell: Cell, *, pull: bool) -> str:
    builder = routes.for_wheel(run, cell, pull=pull)[0]
    if builder.route == "local" or cell.backend.platform.system != "linux":
        return "; ".join([builder.route, *builder.notes])
    if not builder.tools["image-id"]:
        return f"cibuildwheel; not tried, since {builder.tools['image']} is not here yet"
    image = builder.image()
    assert image
    owner = containers.probe_mounts(image, [run.workspace.work])
    tried = (
        f"cibuildwheel; {image.engine.name} ran {image.name}, which wrote in the cache and the work folder"
    )
    return f"{tried} as root, so its files will be given back" if owner else tried


def _program_version(program: str, remedy: str) -> str:
    answer = process.probe([program, "--version"])
    if not answer:
        raise Unavailable(f"{program} is not on PATH", remedy)
    return answer.splitlines()[0]


def _describe_cache() -> str:
    root = cache.root()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    return f"{root} ({terminal.size(shutil.disk_usage(existing).free)} free)"


def _describe_pinned_tools(run: Run) -> str:
    versions = toolbox_of(run).versions("cmake", "cibuildwheel", "auditwheel")
    if host.glibc():
        versions["gcc"] = toolbox_of(run).pins.get("gcc", conda.default_gcc())
    return _versions_text(versions)


def _describe_cuda(run: Run, backend: Backend) -> str:
    return _versions_text(cuda.locate(backend, run.project, toolbox_of(run).conda).versions())


def _describe_gpu() -> str:
    name = this_host.gpu_name()
    if not name:
        raise Unavailable(
            "nvidia-smi shows no GPU", "Verify GPU wheels on a machine with one, or use --waive."
        )
    return name


def _versions_text(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())
