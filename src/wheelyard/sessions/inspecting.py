"""The sessions that show the matrix and the host."""

from __future__ import annotations

import functools
import platform
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass

import wheelyard
from wheelyard.base import cache, host, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, explain
from wheelyard.ci.providers import registry as ci_service
from wheelyard.plan.cells import Backend, Cell
from wheelyard.sessions import automation
from wheelyard.sessions.results import Call, SessionResult
from wheelyard.sessions.services import Services
from wheelyard.toolchains import cuda
from wheelyard.toolchains.pinned import conda, uv
from wheelyard.verify.executors import host as host_executor
from wheelyard.wheels.builders import engine


@dataclass(frozen=True)
class _RouteHere:
    """How this host would build a backend, or why it would not."""

    route: str = ""
    reason: str = ""
    remedy: str = ""


def plan(call: Call) -> SessionResult:
    inputs = call.services.inputs
    cells = inputs.selection.cells
    by_backend: dict[Backend, list[Cell]] = {}
    for cell in cells:
        by_backend.setdefault(cell.backend, []).append(cell)
    routes = {backend: _route_here(call.services, siblings[-1]) for backend, siblings in by_backend.items()}
    rows = [
        [
            backend.id,
            str(backend.platform),
            inputs.release_name(backend.distribution),
            " ".join(str(cell.python) for cell in siblings),
            "skipped" if routes[backend].reason else routes[backend].route,
        ]
        for backend, siblings in by_backend.items()
    ]
    if rows:
        terminal.table(("backend", "platform", "distribution", "Pythons", "route here"), rows)
    scenarios = [scenario.name for scenario in inputs.plan.scenarios]
    presets = [native.preset for native in inputs.selection.natives]
    terminal.say(
        f"Cells: {len(cells)}. Scenarios: {', '.join(scenarios)}. Presets: {', '.join(presets) or 'none'}."
    )
    for here in dict.fromkeys(routes.values()):
        if here.reason:
            terminal.say(f"{here.reason}. {here.remedy}", "yellow")
    if inputs.event.service:
        ci_service.announce_jobs(automation.pipeline_of(call))
    listed = [
        {
            "cell": cell.id,
            "python": str(cell.python),
            "backend": cell.backend.id,
            "platform": str(cell.backend.platform),
            "distribution": inputs.release_name(cell.backend.distribution),
            **asdict(routes[cell.backend]),
        }
        for cell in cells
    ]
    return SessionResult({"cells": listed, "scenarios": scenarios, "presets": presets})


def _route_here(services: Services, cell: Cell) -> _RouteHere:
    if services.inputs.event.service:  # the cells are for other machines
        return _RouteHere()
    try:
        # A look at the plan should not cost a gigabyte.
        return _RouteHere(services.routes.builders(cell, pull=False)[0].route)
    except EXPECTED as caught:
        error = explain(caught)
        return _RouteHere(reason=error.message, remedy=error.remedy)


@dataclass(frozen=True)
class _Diagnosis:
    name: str
    found: bool
    detail: str
    remedy: str = ""


def doctor(call: Call) -> SessionResult:
    diagnoses = [_diagnose(name, describe) for name, describe in _things_to_check(call.services).items()]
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


def _things_to_check(services: Services) -> dict[str, Callable[[], str]]:
    """For each, a function that describes it, or raises if it is missing."""
    selection = services.inputs.selection
    things: dict[str, Callable[[], str]] = {
        "system": lambda: f"{platform.platform()}, {host.cpus()} processors",
        "wheelyard": lambda: f"{wheelyard.__version__} on Python {platform.python_version()}",
        "cache": _describe_cache,
        "git": lambda: _program_version("git", "Without it, nothing is ignored and there are no nightlies."),
        "uv": lambda: _program_version(uv.executable(), "Install wheelyard again."),
        "container engine": lambda: engine.find().name,
        "pinned tools": lambda: _describe_pinned_tools(services),
    }
    for backend in selection.backends:
        if backend.settings.cuda:
            things[backend.id] = functools.partial(_describe_cuda, services, backend)
            things["GPU"] = _describe_gpu
        if backend.platform.system == "windows" and host.glibc():
            things["Wine"] = lambda: _program_version("wine", "Install it to test win_amd64 wheels here.")
    if any(test.dotnet for native in selection.natives for test in native.settings.tests.values()):
        things[".NET"] = lambda: _program_version("dotnet", "Install the .NET SDK.")
    return things


def _program_version(program: str, remedy: str) -> str:
    answer = process.probe([program, "--version"])
    if not answer:
        raise Unavailable(f"{program} is not on PATH", remedy)
    return answer.splitlines()[0]


def _describe_cache() -> str:
    root = cache.root()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    return f"{root} ({terminal.size(shutil.disk_usage(existing).free)} free)"


def _describe_pinned_tools(services: Services) -> str:
    versions = services.toolbox.versions("cmake", "cibuildwheel", "auditwheel")
    if host.glibc():
        versions["gcc"] = services.toolbox.pins.get("gcc", conda.GCC)
    return _versions_text(versions)


def _describe_cuda(services: Services, backend: Backend) -> str:
    return _versions_text(
        cuda.locate(backend, services.inputs.project.root, services.toolbox.conda).versions()
    )


def _describe_gpu() -> str:
    name = host_executor.gpu_name()
    if not name:
        raise Unavailable(
            "nvidia-smi shows no GPU", "Verify GPU wheels on a machine with one, or use --waive."
        )
    return name


def _versions_text(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())
