"""The whole site. It replaces the last one only when every project that it needs has built."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files, host, process
from wheelyard.base.errors import ConfigError, Unavailable
from wheelyard.docs import merge
from wheelyard.docs.project import ProjectBuild, pages
from wheelyard.records.record import Record
from wheelyard.run.context import Context
from wheelyard.toolchains.pinned import pythons
from wheelyard.wheels import batch as wheels

MAIN = "main"


@dataclass(frozen=True)
class Site:
    version: str
    records: dict[str, Record]
    left_out: list[str]
    folder: Path | None
    """None if a failure kept it from being made."""


def _version(context: Context) -> str:
    event = context.event
    name = context.options.docs_version or (f"pr_{event.pull_request}" if event.pull_request else "")
    name = name or (context.revision.branch if context.revision else "main")
    return re.sub(r"[^\w.+-]", "-", name, flags=re.ASCII).lstrip(".-") or "main"


def _wheel(context: Context) -> tuple[Path, Path]:
    here = (host.system(), host.arch())
    cells = context.selection.cells or context.plan.cells
    fitting = [
        cell for cell in cells if here in ((part.system, part.arch) for part in cell.backend.platform.slices)
    ]
    if not fitting:
        raise Unavailable(
            "the docs need the wheel, and no backend is for this host", "Add one, or build them elsewhere."
        )
    cell = max(
        (cell for cell in fitting if cell.backend is fitting[0].backend),
        key=lambda cell: (not cell.python.free_threaded, cell.python),
    )
    record = wheels.build(context, [cell])[cell]
    if not record.passed:
        raise record.error
    return context.workspace.wheelhouse / record.artifacts[0].name, pythons.executable(
        pythons.install(context.conda, cell.python)
    )


def build(context: Context) -> Site:
    docs, version = context.config.docs, _version(context)
    if not docs.main or MAIN in docs.subprojects:
        problem = f'a subproject is named "{MAIN}"' if docs.main else "no documentation is declared"
        raise ConfigError(
            f"{context.project.where('docs')}: {problem}", "[tool.wheelyard.docs.main] is the main project."
        )
    built = {name: item for name, item in {MAIN: docs.main, **docs.subprojects}.items() if not item.link}
    wheel = _wheel(context) if any(item.wheel for item in built.values()) else None
    builds = [ProjectBuild(context, name, item, version, wheel) for name, item in built.items()]
    records = dict(
        zip(built, process.map_in_threads(ProjectBuild.build, builds, max(context.jobs, 2)), strict=True)
    )
    unbuilt = [name for name, record in records.items() if not record.passed]
    left_out = [
        name
        for name in unbuilt
        if name != MAIN and (built[name].optional or records[name].outcome == "skipped")
    ]
    if unbuilt != left_out:
        return Site(version, records, left_out, None)
    target = context.workspace.wheelhouse / "docs"
    new, old = target.with_name(".docs-new"), target.with_name(".docs-old")
    others = {
        name: (item, None if item.link else pages(context, name))
        for name, item in docs.subprojects.items()
        if name not in left_out
    }
    with process.afterwards(folder=str(new)):
        merge.merge(
            files.empty_folder(new),
            f"{version}/{docs.language}",
            (docs.main.title or context.project.name, pages(context, MAIN)),
            others,
        )
        files.write_text(new / "commit_sha", (context.event.head or records[MAIN].inputs["revision"]) + "\n")
        files.write_text(new / "pr_number", context.event.pull_request + "\n")
        revisions = {
            name: {"origin": r.details["origin"], "revision": r.inputs["revision"]}
            for name, r in records.items()
            if r.passed
        }
        files.write_json(new / "revisions.json", {"format": 1, "projects": revisions}, indent=1)
        files.remove(old)
        if target.exists():
            target.rename(old)
        new.rename(target)
    files.remove(old)
    return Site(version, records, left_out, target)
