"""The build's description."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from wheelyard.base import files, yaml_text
from wheelyard.base.errors import WheelyardError
from wheelyard.gate import status as gate
from wheelyard.records.record import Record
from wheelyard.run.context import Context
from wheelyard.source import revision
from wheelyard.wheels import sdist

FORMAT = 1
FILE = "manifest.yml"


def _repository(context: Context, folder: Path, name: str, ref: str) -> dict[str, Any]:
    found = revision.read(folder, ref)
    commit = (
        {"branch": found.branch, "revision": found.sha, "commit_time": found.time.isoformat()}
        if found
        else {}
    )
    return {"name": name, "url": revision.remote(folder), **commit}


def describe(context: Context, status: gate.Status) -> dict[str, Any]:
    """Only what is current is listed. `passed` is the gate's answer."""
    source = gate.check_step(context, "sdist", "source", context.source_inputs(), "sdist", "sdist")
    records: list[Record] = [
        *status.wheels.values(),
        *status.natives,
        *([source.record] if source.record and not source.blocks else []),
    ]
    artifacts: dict[str, dict[str, Any]] = {}
    for record in records:
        for artifact in record.artifacts:
            made = {"kind": record.step, "route": record.details.get("route", ""), "toolchain": record.tools}
            made["native_dependencies"] = record.details.get("dependencies", {})
            artifacts.setdefault(artifact.name, {**dataclasses.asdict(artifact), **made, "for": []})[
                "for"
            ].append(record.subject)
    if not artifacts:
        raise WheelyardError(
            "the wheelhouse has nothing from this source and these options",
            "Build first; `nox -s status` says what is missing.",
        )
    wheels = [name.split("-")[1] for name in artifacts if name.endswith(".whl")]
    version = (
        wheels[0]
        if wheels
        else source.record.details["version"]
        if source.record and not source.blocks
        else sdist.plain_source(context).version
    )
    tree = context.tree
    folders = [
        (tree.checkout, context.project.name, context.event.ref),
        *((tree.root / name, name, "") for name in tree.submodules),
    ]
    return {
        "format": FORMAT,
        "name": context.name(context.project.name),
        "version": version,
        "product_type": context.config.manifest.product_type,
        "target_arch": sorted(
            {cell.backend.platform.arch for cell in status.wheels}
            | {n.backend.platform.arch for n in context.selection.natives}
        ),
        "build_type": context.options.build_type or "Release",
        "build_event": "pre_commit" if context.event.pre_commit else "commit",
        "trigger": context.event.name,
        "variables": context.build_variables(version),
        "source_identity": tree.identity,
        "repositories": [_repository(context, folder, name, ref) for folder, name, ref in folders if folder],
        "passed": status.passed,
        "complete": context.selection.cells == context.plan.cells and not context.selection.named_pythons,
        "waivers": sorted(status.waivers),
        "artifacts": list(artifacts.values()),
    }


def write(context: Context) -> dict[str, Any]:
    described = describe(context, gate.evaluate(context))
    files.write_text(context.workspace.wheelhouse / FILE, yaml_text.dump(described))
    return described
