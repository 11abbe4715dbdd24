"""The manifest, which describes a build's files, source and result."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wheelyard.base import files, yaml_text
from wheelyard.base.errors import WheelyardError
from wheelyard.building import symbols
from wheelyard.project import git
from wheelyard.records.record import BuildRecord, Record, SdistRecord
from wheelyard.records.run import Run
from wheelyard.release import gate
from wheelyard.release.contents import name_and_version
from wheelyard.release.status import Status

FORMAT = 1
FILE = "manifest.yml"


def write(run: Run) -> dict[str, Any]:
    """Write the manifest, and return it. It lists only current files, and its `passed` says whether the gate passed."""
    status = gate.evaluate(run)
    _, sdist = gate.check_sdist(run)
    records: list[Record] = [*status.wheels.values(), *status.natives]
    if sdist:
        records.append(sdist)
    if not records:
        raise WheelyardError(
            "the wheelhouse has nothing from this source and these options",
            "Build first; `nox -s status` says what is missing.",
        )
    name = gate.release_name(run, status) or (name_and_version(sdist.artifacts[0].name)[0] if sdist else "")
    version = _version(run, status, sdist)
    backends = [cell.backend for cell in status.wheels]
    backends += [native.backend for native in run.selection.natives]
    manifest = {
        "format": FORMAT,
        "name": name,
        "version": version,
        "product_type": run.config.manifest.product_type,
        "target_arch": sorted({backend.platform.arch for backend in backends}),
        "build_type": run.options.build_type or _build_type(status),
        "build_event": "pre_commit" if run.event.pre_commit else "commit",
        "trigger": run.event.name,
        "variables": run.build_variables(version),
        "source_identity": run.source().identity,
        "repositories": _repositories(run, run.project.name or name),
        "passed": status.passed,
        "complete": _is_complete(run),
        "waivers": sorted(status.waivers),
        "artifacts": _artifacts(records),
    }
    files.write_text(run.workspace.wheelhouse / FILE, yaml_text.dump(manifest))
    return manifest


def _is_complete(run: Run) -> bool:
    """Return whether the options select the whole release."""
    selection, plan = run.selection, run.plan
    has_every_preset = all(native in selection.natives for native in plan.natives if native.declared)
    leaves_tests_out = selection.named_pythons or selection.untested_backends
    return selection.cells == plan.cells and has_every_preset and not leaves_tests_out


def _build_type(status: Status) -> str:
    """Return the build type of the wheels, or else the presets. If they differ: Debug if any is, or else Release."""
    records = [*status.wheels.values()] or status.natives
    kinds = {record.build_type for record in records if record.build_type}
    if "debug" in map(str.lower, kinds):
        return "Debug"
    return kinds.pop() if len(kinds) == 1 else "Release"


def _version(run: Run, status: Status, sdist: SdistRecord | None) -> str:
    if status.wheels:
        first = next(iter(status.wheels.values()))
        return first.wheel.name.split("-")[1]
    return sdist.version if sdist else run.declared_version()


def _artifacts(records: Sequence[Record]) -> list[dict[str, Any]]:
    """List each file once, with all the cells or presets that it is for."""
    by_name: dict[str, dict[str, Any]] = {}
    for record in records:
        for artifact in record.artifacts:
            entry = {
                **dataclasses.asdict(artifact),
                "kind": "symbols" if symbols.is_one(artifact.name) else record.step,
                "route": record.route if isinstance(record, BuildRecord) else "",
                "toolchain": record.tools,
                "native_dependencies": record.dependencies if isinstance(record, BuildRecord) else {},
                "for": [],
            }
            by_name.setdefault(artifact.name, entry)["for"].append(record.subject)
    return list(by_name.values())


def _repositories(run: Run, name: str) -> list[dict[str, str]]:
    tree = run.source()
    if not tree.checkout:
        return []
    submodules = [_repository(tree.root / path, path, "") for path in tree.submodules]
    return [_repository(tree.checkout, name, run.event.ref), *submodules]


def _repository(folder: Path, name: str, ref: str) -> dict[str, str]:
    entry = {"name": name, "url": git.remote_url(folder)}
    if commit := git.read_revision(folder, ref):
        entry |= {"branch": commit.branch, "revision": commit.sha, "commit_time": commit.time.isoformat()}
    return entry
