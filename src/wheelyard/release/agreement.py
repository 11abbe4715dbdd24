"""Checks across the wheels of one release.

The wheels must agree, since installers read one wheel's metadata and trust it for the rest. Two distributions should
not install the same files, as a CPU and a GPU distribution often do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name, parse_wheel_filename

from wheelyard.audit import contents, metadata
from wheelyard.project.cells import Cell
from wheelyard.records.record import WheelRecord
from wheelyard.release.status import BUILD, Check

# A statement in a wheel: a subject, an aspect of the subject, and a value, such as ("dial", "version", "1.0").
_Claim = tuple[str, str, Hashable]


def disagreements(wheelhouse: Path, wheels: Mapping[Cell, WheelRecord]) -> Iterator[Check]:
    """Yield a failed check for each version, dependency list or NuGet package that two wheels disagree on."""
    first_cell_with: dict[tuple[str, str], dict[Hashable, str]] = {}
    to_read = _cells_with_differing_metadata(wheels)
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


def notes_on_shared_files(wheelhouse: Path, wheels: Iterable[WheelRecord]) -> Iterator[str]:
    """Yield one note if distributions install the same files, judging by one wheel of each distribution."""
    samples = {parse_wheel_filename(record.wheel.name)[0]: record for record in wheels}
    if len(samples) < 2:
        return
    first_owner: dict[str, str] = {}
    owners: set[str] = set()
    shared: set[str] = set()
    for distribution, paths in _files_to_compare(wheelhouse, samples):
        for path in paths:
            if first_owner.setdefault(path, distribution) != distribution:
                owners |= {first_owner[path], distribution}
                shared.add(path)
    if shared:
        yield (
            f"{' and '.join(sorted(owners))} install the same files, such as {min(shared)}. "
            "pip lets each overwrite the other, and uninstalling one breaks both. "
            "Tell users to install only one, or make one a plugin with files of its own that depends on the other."
        )


def _cells_with_differing_metadata(wheels: Mapping[Cell, WheelRecord]) -> set[Cell]:
    """Return one cell for each distinct METADATA file, but only of distributions whose wheels have several."""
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


def _files_to_compare(
    wheelhouse: Path, samples: Mapping[NormalizedName, WheelRecord]
) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield each distribution with enough of its files to show which other distributions share any.

    The first file under each top-level name is enough, unless another distribution has that name with another first
    file, as in a namespace package. Only then is the wheel opened.
    """
    first_files = {
        distribution: record.first_files
        or contents.read_metadata(wheelhouse / record.wheel.name).first_files()
        for distribution, record in samples.items()
    }
    variants = Counter(map(_top, {path for paths in first_files.values() for path in paths}))
    for distribution, paths in first_files.items():
        if all(variants[_top(path)] == 1 for path in paths):
            yield distribution, paths
        else:
            wheel = contents.read_metadata(wheelhouse / samples[distribution].wheel.name)
            yield distribution, map(contents.installed_path, wheel.members)


def _top(path: str) -> str:
    return path.partition("/")[0]
