"""The wheels of one release must agree, since installers read one wheel's metadata and trust it for the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.audit import contents, metadata
from wheelyard.gate.checks import BUILD, Check
from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import WheelRecord


def disagreements(wheelhouse: Path, wheels: Mapping[Cell, WheelRecord]) -> Iterator[Check]:
    """A failed check for each thing that two wheels disagree on."""
    first_cell_with: dict[tuple[str, str], dict[Hashable, str]] = {}
    for cell, record in wheels.items():
        for subject, aspect, value in _claims(wheelhouse, record):
            first_cell_with.setdefault((subject, aspect), {}).setdefault(value, cell.id)
    for (subject, aspect), cells in first_cell_with.items():
        if len(cells) > 1:
            first, second, *_ = cells.values()
            reason = f"{first} and {second} disagree on the {aspect}"
            remedy = "Build them all from one source, and put what differs by platform in markers."
            yield Check(f"{subject} ({aspect})", BUILD, "failed", reason, remedy)


def _claims(wheelhouse: Path, record: WheelRecord) -> Iterator[tuple[str, str, Hashable]]:
    """What a wheel says, each as the thing that it speaks of, which aspect of it, and the value."""
    wheel = contents.read_metadata(wheelhouse / record.wheel.name)
    headers = wheel.headers("METADATA")
    distribution = canonicalize_name(record.wheel.name.partition("-")[0])
    requirements = frozenset(map(str, metadata.requirements(wheel)))
    yield distribution, "version", headers["Version"]
    yield distribution, "dependencies", (requirements, headers.get("Requires-Python"))
    for name, pinned in record.dependencies.items():
        if pinned["kind"] == "nuget":
            yield name, "NuGet package", pinned["sha256"]
