"""The wheels of one release must agree, since installers read one wheel's metadata and trust it for the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.audit import contents, metadata
from wheelyard.gate.checks import BUILD, Check
from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import WheelRecord

# What a wheel says: the thing that it speaks of, which aspect of that, and the value.
_Claim = tuple[str, str, Hashable]


def disagreements(wheelhouse: Path, wheels: Mapping[Cell, WheelRecord]) -> Iterator[Check]:
    """A failed check for each thing that two wheels disagree on."""
    first_cell_with: dict[tuple[str, str], dict[Hashable, str]] = {}
    to_read = _with_other_metadata(wheels)
    for cell, record in wheels.items():
        in_metadata = _claims_in_metadata(wheelhouse, record) if cell in to_read else ()
        for subject, aspect, value in (*in_metadata, *_claims_in_record(record)):
            first_cell_with.setdefault((subject, aspect), {}).setdefault(value, cell.id)
    for (subject, aspect), cells in first_cell_with.items():
        if len(cells) > 1:
            first, second, *_ = cells.values()
            reason = f"{first} and {second} disagree on the {aspect}"
            remedy = "Build them all from one source, and put what differs by platform in markers."
            yield Check(f"{subject} ({aspect})", BUILD, "failed", reason, remedy)


def _with_other_metadata(wheels: Mapping[Cell, WheelRecord]) -> set[Cell]:
    """The first cell with each METADATA file, where a distribution has several. Equal files cannot disagree."""
    first_cells: dict[str, dict[str, Cell]] = {}
    for cell, record in wheels.items():
        by_file = first_cells.setdefault(_distribution(record), {})
        by_file.setdefault(record.metadata_sha256 or record.wheel.sha256, cell)
    return {cell for by_file in first_cells.values() if len(by_file) > 1 for cell in by_file.values()}


def _distribution(record: WheelRecord) -> str:
    return canonicalize_name(record.wheel.name.partition("-")[0])


def _claims_in_metadata(wheelhouse: Path, record: WheelRecord) -> Iterator[_Claim]:
    wheel = contents.read_metadata(wheelhouse / record.wheel.name)
    headers = wheel.headers("METADATA")
    distribution = _distribution(record)
    requirements = frozenset(map(str, metadata.requirements(wheel)))
    yield distribution, "version", headers["Version"]
    yield distribution, "dependencies", (requirements, headers.get("Requires-Python"))


def _claims_in_record(record: WheelRecord) -> Iterator[_Claim]:
    for name, pinned in record.dependencies.items():
        if pinned["kind"] == "nuget":
            yield name, "NuGet package", pinned["sha256"]
