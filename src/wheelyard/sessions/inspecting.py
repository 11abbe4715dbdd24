"""The sessions that show the matrix, the host and the caches."""

from __future__ import annotations

import platform
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import wheelyard
from wheelyard.base import cache, files, host, process, terminal
from wheelyard.base.errors import EXPECTED, ConfigError, Unavailable, explain, suggest
from wheelyard.ci import pipeline
from wheelyard.plan.cells import Backend, Cell
from wheelyard.run.context import Context
from wheelyard.sessions.outcome import Outcome, Request
from wheelyard.toolchains import cuda
from wheelyard.toolchains.pinned import conda, pypi, uv
from wheelyard.verify import executors
from wheelyard.wheels.builders import engine, routes


def _route(context: Context, cell: Cell) -> dict[str, str]:
    try:
        return {"route": routes.choose(context, cell)[0].route, "reason": "", "remedy": ""}
    except EXPECTED as error:
        return {"route": "", "reason": explain(error).message, "remedy": explain(error).remedy}


def plan(request: Request) -> Outcome:
    context = request.context
    context.pulls = False
    cells: dict[Backend, list[Cell]] = {}
    for cell in context.selection.cells:
        cells.setdefault(cell.backend, []).append(cell)
    # In CI the cells are for other machines, so what this one could do is beside the point.
    elsewhere = {"route": "", "reason": "", "remedy": ""} if context.event.service else None
    here = {backend: elsewhere or _route(context, own[-1]) for backend, own in cells.items()}
    rows = [
        [
            backend.id,
            str(backend.platform),
            context.name(backend.distribution),
            " ".join(str(cell.python) for cell in own),
            here[backend]["route"] or "skipped" * bool(here[backend]["reason"]),
        ]
        for backend, own in cells.items()
    ]
    if rows:
        terminal.table(("backend", "platform", "distribution", "Pythons", "route here"), rows)
    scenarios, presets = (
        [s.name for s in context.plan.scenarios],
        [native.preset for native in context.selection.natives],
    )
    terminal.say(
        f"Cells: {len(context.selection.cells)}. Scenarios: {', '.join(scenarios)}. Presets: {', '.join(presets) or 'none'}."
    )
    for remedy in dict.fromkeys(
        f"{found['reason']}. {found['remedy']}" for found in here.values() if found["reason"]
    ):
        terminal.say(remedy, "yellow")
    listed = [
        {"cell": c.id, "python": str(c.python), "backend": c.backend.id, "platform": str(c.backend.platform)}
        | {"distribution": context.name(c.backend.distribution), **here[c.backend]}
        for c in context.selection.cells
    ]
    if context.event.service:
        pipeline.set_outputs(context, request.prefix)
    return Outcome({"cells": listed, "scenarios": scenarios, "presets": presets})


def _version(*command: str, remedy: str) -> Callable[[], str]:
    def find() -> str:
        if not (answer := process.probe(command)):
            raise Unavailable(f"{command[0]} is not on PATH", remedy)
        return answer.splitlines()[0]

    return find


def doctor(request: Request) -> Outcome:
    context, root = request.context, cache.root()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    glibc = host.glibc()
    checks: dict[str, Callable[[], str]] = {
        "system": lambda: f"{platform.platform()}, {host.cpus()} processors",
        "wheelyard": lambda: f"{wheelyard.__version__} on Python {sys.version.split()[0]}",
        "cache": lambda: f"{root} ({terminal.size(shutil.disk_usage(existing).free)} free)",
        "git": _version(
            "git", "--version", remedy="Without it, nothing is ignored and there are no nightlies."
        ),
        "uv": _version(uv.executable(), "--version", remedy="Install wheelyard again."),
        "container engine": lambda: engine.find().name,
        "pinned tools": lambda: (
            ", ".join(
                f"{n} {v}"
                for tool in ("cmake", "cibuildwheel", "auditwheel")
                for n, v in pypi.versions(tool, context.config.pins).items()
            )
            + (f", gcc {context.config.pins.get('gcc', conda.GCC)}" if glibc else "")
        ),
    }
    for backend in context.selection.backends:
        if backend.settings.cuda:
            checks[backend.id] = lambda b=backend: ", ".join(
                map(" ".join, cuda.locate(context, b).versions.items())
            )  # type: ignore[misc]
            checks["GPU"] = executors.require_gpu
        if backend.platform.system == "windows" and glibc:
            checks["Wine"] = _version("wine", "--version", remedy="Install it to test win_amd64 wheels here.")
    if any(test.dotnet for native in context.selection.natives for test in native.settings.tests.values()):
        checks[".NET"] = _version("dotnet", "--version", remedy="Install the .NET SDK.")
    found = []
    for name, check in checks.items():
        try:
            found.append({"name": name, "found": True, "detail": check(), "remedy": ""})
        except EXPECTED as error:
            found.append(
                {
                    "name": name,
                    "found": False,
                    "detail": explain(error).message,
                    "remedy": explain(error).remedy,
                }
            )
    rows = [
        [str(i["name"]), "" if i["found"] else "missing", f"{i['detail']}. {i['remedy']}".rstrip(". ")]
        for i in found
    ]
    terminal.table(("check", "", "detail"), rows)
    return Outcome({"checks": found})


def clean(request: Request) -> Outcome:
    context, root = request.context, cache.root()
    work = context.workspace.work
    others = [
        path for path in root.glob("*") if path.name not in ("ccache", "sccache", "zig", "locks", "work")
    ]
    groups: dict[str, list[Path]] = {
        "work": [path for path in work.iterdir() if path.name not in ("lock", ".gitignore")],
        "objects": [root / "ccache", root / "sccache", root / "zig"],
        "tools": others,
    }
    for unknown in set(context.options.free) - {*groups, "all"}:
        raise ConfigError(f'--free: unknown value "{unknown}"', suggest(unknown, [*groups, "all"]))
    sizes = {name: sum(sum(files.sizes(path).values()) for path in paths) for name, paths in groups.items()}
    freed = [name for name in groups if {name, "all"} & set(context.options.free)]
    for entry in cache.entries() if "tools" in freed else ():
        cache.evict(entry.folder)
    for path in (path for name in freed for path in groups[name]):
        files.remove(path)
    rows = [
        [name, terminal.size(size), "freed" * (name in freed), str(work if name == "work" else root)]
        for name, size in sizes.items()
    ]
    terminal.table(("what", "size", "", "where"), rows)
    if not freed:
        terminal.say("`nox -s clean -- --free work` deletes one; so do objects, tools and all.")
    return Outcome({"sizes": sizes, "freed": freed})
