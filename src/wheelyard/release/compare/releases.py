"""Comparing the current wheels, and the rest of the plan, with a release on the index."""

from __future__ import annotations

import configparser
import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.utils import InvalidSdistFilename, InvalidWheelFilename, canonicalize_name
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from wheelyard.audit.metadata import requires_python
from wheelyard.base import archives, index, terminal
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.project.cells import Cell
from wheelyard.records.record import WheelRecord
from wheelyard.records.run import Run
from wheelyard.release.compare import changes, reach, wheel_contents
from wheelyard.release.compare.changes import Change, Comparison, Pair
from wheelyard.release.compare.wheel_contents import Listing
from wheelyard.release.contents import name_and_version
from wheelyard.release.repository import Repository

_REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class Released:
    """One version of a distribution on an index."""

    repository: Repository
    version: Version
    packages: list[DistributionPackage]

    @property
    def wheels(self) -> dict[str, DistributionPackage]:
        return {package.filename: package for package in self.packages if package.filename.endswith(".whl")}

    @property
    def has_sdist(self) -> bool:
        return len(self.packages) > len(self.wheels)

    def listing(self, wheel_name: str) -> Listing:
        try:
            with self.repository.opened_wheel(self.wheels[wheel_name]) as archive:
                return Listing.of(wheel_name, archive)
        except (*archives.DAMAGED, configparser.Error) as error:
            message = f"{wheel_name} on {self.repository.name} is damaged ({error})"
            raise WheelyardError(message, "Choose another release with --against.") from None


def compare(
    run: Run, repository: Repository, wheels: Mapping[Cell, WheelRecord], *, is_for_an_upload: bool = False
) -> list[Comparison]:
    """Return a comparison with an earlier release, for each distribution that has a wheel.

    With `is_for_an_upload`, a release of the same version is not chosen, since it is an unfinished earlier upload.
    """
    by_distribution: dict[str, dict[Cell, str]] = {}
    for cell, record in wheels.items():
        by_distribution.setdefault(name_and_version(record.wheel.name)[0], {})[cell] = record.wheel.name
    comparisons = []
    for distribution, built in by_distribution.items():
        _, version = name_and_version(next(iter(built.values())))
        comparison = Comparison(distribution=distribution, version=str(version), repository=repository.name)
        if run.options.against:
            old: Released | None = named_release(repository, distribution, run.options.against)
        else:
            old = last_release(repository, distribution, version, may_be_ours=not is_for_an_upload)
        comparisons.append(_with_changes(run, comparison, old, built) if old else comparison)
    return comparisons


def _with_changes(run: Run, comparison: Comparison, old: Released, built: Mapping[Cell, str]) -> Comparison:
    pairs = _pairs(run, old, built)
    unbuilt = _unbuilt_cells(run, built)
    found = [*_reach(run, old, built, unbuilt, pairs), *_sdist(run, old, built), *_contents(pairs)]
    return replace(
        comparison,
        against=str(old.version),
        unbuilt_cells=len(unbuilt),
        pairs=[Pair(new.name, new.size, before.name, before.size) for before, new in pairs],
        changes=changes.judge(found, run.config.compare),
    )


def _pairs(run: Run, old: Released, built: Mapping[Cell, str]) -> list[tuple[Listing, Listing]]:
    """Pair each new wheel with the released wheel that it replaces, if any, as (released, new)."""
    predecessors: dict[str, str] = {}
    for cell, name in built.items():
        if predecessor := _predecessor(old, cell, name):
            predecessors.setdefault(name, predecessor)
    wanted = list(dict.fromkeys(predecessors.values()))
    with terminal.activity(old.repository.name), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        terminal.step(f"reading release {old.version}")
        listings = dict(zip(wanted, pool.map(old.listing, wanted), strict=True))
    return [(listings[predecessor], _listing(run, name)) for name, predecessor in predecessors.items()]


def _listing(run: Run, wheel_name: str) -> Listing:
    with zipfile.ZipFile(run.workspace.wheelhouse / wheel_name) as archive:
        return Listing.of(wheel_name, archive)


def _unbuilt_cells(run: Run, built: Mapping[Cell, str]) -> list[Cell]:
    distributions = {canonicalize_name(cell.backend.distribution) for cell in built}
    return [
        cell
        for cell in run.plan.cells
        if cell not in built and canonicalize_name(cell.backend.distribution) in distributions
    ]


def _reach(
    run: Run,
    old: Released,
    built: Mapping[Cell, str],
    unbuilt: list[Cell],
    pairs: list[tuple[Listing, Listing]],
) -> Iterator[Change]:
    names = [*built.values(), *(_planned_name(cell, built) for cell in unbuilt)]
    own_names = [_name_for_one_python(cell) for cell in [*built, *unbuilt]]
    pythons = reach.pythons_to_ask_about([*old.wheels, *names, *own_names])
    new_metadata = _listing(run, names[0]).metadata
    old_metadata = pairs[0][0].metadata if pairs else new_metadata
    yield from reach.differences(
        reach.of(old.wheels, requires_python(old_metadata), pythons),
        reach.of(names, requires_python(new_metadata), pythons),
    )


def _sdist(run: Run, old: Released, built: Mapping[Cell, str]) -> Iterator[Change]:
    if old.has_sdist and not any(run.plan.releases_sdist(cell.backend) for cell in built):
        yield Change("sdist", "the sdist", "no longer released")


def _predecessor(old: Released, cell: Cell, wheel_name: str) -> str:
    """Return the released wheel most like a new wheel, or "". For a newly added Python, it is another Python's wheel."""
    machines = reach.machines_of(wheel_name)

    def likeness(name: str) -> tuple[object, ...]:
        theirs = reach.machines_of(name)
        is_pure = reach.ANY in theirs
        return (
            not is_pure,
            cell.python.can_install(name),
            theirs.keys() == machines.keys(),
            theirs == machines,
            name,
        )

    candidates = [name for name in old.wheels if reach.machines_of(name).keys() & {*machines, reach.ANY}]
    return max(candidates, key=likeness, default="")


def _contents(pairs: list[tuple[Listing, Listing]]) -> Iterator[Change]:
    yield from changes.merge(
        {_short(new.name): list(wheel_contents.differences(old, new)) for old, new in pairs}
    )
    for old, new in sorted(pairs, key=lambda pair: pair[0].size / pair[1].size):
        if reach.machines_of(old.name).keys() == reach.machines_of(new.name).keys():
            yield from wheel_contents.size_change(old, new, _short(new.name))


def _short(wheel_name: str) -> str:
    """Shorten a wheel's name to its Python and its first platform."""
    python, abi, platforms = wheel_name.removesuffix(".whl").split("-")[-3:]
    return f"{abi if abi.startswith('cp') else python}-{platforms.partition('.')[0]}"


def _planned_name(cell: Cell, built: Mapping[Cell, str]) -> str:
    """Predict an unbuilt cell's wheel name, reusing the Python and ABI tags of a built wheel that fits its Python."""
    model = next(filter(cell.python.can_install, built.values()), None)
    return f"{model.rpartition('-')[0]}-{cell.backend.platform}.whl" if model else _name_for_one_python(cell)


def _name_for_one_python(cell: Cell) -> str:
    python = cell.python
    if python.is_cpython:
        tags = f"cp3{python.minor}-{python.short_name}"
    else:
        tags = f"{'pp' if python.implementation == 'pypy' else 'graalpy'}3{python.minor}-none"
    return f"planned-0-{tags}-{cell.backend.platform}.whl"


def named_release(repository: Repository, distribution: str, version: str) -> Released:
    """Return the release that `--against` names, even if it is yanked."""
    try:
        wanted = Version(version)
    except InvalidVersion:
        raise ConfigError(f'--against: "{version}" is no version', "Give one such as 1.2.0.") from None
    releases = _by_version(repository, distribution)
    if wanted not in releases:
        newest = terminal.join_truncated([str(other) for other in sorted(releases, reverse=True)], 5)
        raise ConfigError(
            f"--against: {repository.name} has no {distribution} {version}",
            f"It has {newest or 'no release'}.",
        )
    as_listed = next(other for other in releases if other == wanted)
    return Released(repository, as_listed, releases[wanted])


def last_release(
    repository: Repository, distribution: str, ours: Version, *, may_be_ours: bool
) -> Released | None:
    """Return the unyanked release that `ours` follows. The version `ours` itself counts only with `may_be_ours`."""
    releases = {
        version: usable
        for version, packages in _by_version(repository, distribution).items()
        if (usable := [package for package in packages if not package.is_yanked])
        and (may_be_ours or version != ours)
    }
    version = index.last_version(releases, ours)
    return Released(repository, version, releases[version]) if version else None


def _by_version(repository: Repository, distribution: str) -> dict[Version, list[DistributionPackage]]:
    releases: dict[Version, list[DistributionPackage]] = {}
    for name, package in repository.listing({distribution}).items():
        with contextlib.suppress(InvalidWheelFilename, InvalidSdistFilename):  # such as an egg
            owner, version = name_and_version(name)
            if owner == distribution:
                releases.setdefault(version, []).append(package)
    return releases
