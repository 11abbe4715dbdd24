"""Comparing the Pythons, machines and oldest system versions that two releases support, by their wheels' names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from wheelyard.audit import tags
from wheelyard.audit.tags import PlatformTag
from wheelyard.project.config import ChangeKind
from wheelyard.project.pythons import Implementation, Python, admits_minor
from wheelyard.project.targets import SystemVersion
from wheelyard.release.compare.changes import Change

_OLDEST_MINOR = 6
_FUTURE = Python(tags.ALL_MINORS[-1])
"""A stand-in for every Python that is newer than any that either release names."""
_IMPLEMENTATIONS: dict[str, Implementation] = {"cp": "cpython", "pp": "pypy", "graalpy": "graalpy"}
_FAMILIES = {"glibc": "manylinux", "musl": "musllinux", "macos": "macOS", "windows": "Windows"}
_WHAT_HAS_THE_VERSION = {"manylinux": "glibc", "musllinux": "musl"}


@dataclass(frozen=True, order=True)
class Machine:
    """A kind of machine that a wheel can serve."""

    system: str
    libc: str
    arch: str

    @property
    def family(self) -> str:
        return _FAMILIES.get(self.libc or self.system, self.system)

    def __str__(self) -> str:
        return f"{self.family} {self.arch}" if self.system else "any"


ANY = Machine("", "", "")
Reach = dict[Machine, dict[Python, SystemVersion]]
"""For each machine and Python, the oldest version of the system that a wheel serves."""


def machines_of(wheel_name: str) -> dict[Machine, SystemVersion]:
    """Return each machine that a wheel runs on, with the oldest system version that it needs there."""
    found: dict[Machine, SystemVersion] = {}
    for tag in (PlatformTag.parse(tag.platform) for tag in parse_wheel_filename(wheel_name)[3]):
        for arch in tag.arches or [""]:
            machine, oldest = Machine(tag.system, tag.libc, arch), tag.oldest_system(arch)
            found[machine] = min(found.get(machine, oldest), oldest)
    return found


def pythons_to_ask_about(wheel_names: Iterable[str]) -> list[Python]:
    """Return the Pythons that the wheels name, each CPython from 3.6 to the newest named, and a future Python."""
    named = {python for name in wheel_names for python in _named_by(name)}
    newest = max((python.minor for python in named), default=_OLDEST_MINOR)
    return sorted({*named, *map(Python, range(_OLDEST_MINOR, newest + 1)), _FUTURE})


def _named_by(wheel_name: str) -> Iterator[Python]:
    for tag in parse_wheel_filename(wheel_name)[3]:
        if match := re.fullmatch(r"(cp|pp|graalpy)3(\d+)", tag.interpreter):
            is_free_threaded = bool(re.fullmatch(r"cp\d+td?", tag.abi))
            yield Python(int(match[2]), is_free_threaded, implementation=_IMPLEMENTATIONS[match[1]])


def of(wheel_names: Iterable[str], required: SpecifierSet, pythons: Sequence[Python]) -> Reach:
    """Return which of `pythons` the named wheels serve on each machine. `required` is their Requires-Python."""
    admitted = [python for python in pythons if admits_minor(required, python.minor)]
    reach: Reach = {}
    for name in wheel_names:
        named = set(_named_by(name))  # before 3.8, ABI tags had a suffix, as in cp37m
        served = [python for python in admitted if python in named or python.can_install(name)]
        for machine, oldest in machines_of(name).items():
            floors = reach.setdefault(machine, {})
            for python in served:
                floors[python] = min(floors.get(python, oldest), oldest)
    return reach


def differences(old: Reach, new: Reach) -> Iterator[Change]:
    kept = sorted(old.keys() & new.keys())
    yield from _machines(old.keys(), new.keys())
    yield from _pythons(old, new, kept)
    for machine in kept:
        yield from _system_floors(machine, old[machine], new[machine])


def _machines(old: Collection[Machine], new: Collection[Machine]) -> Iterator[Change]:
    for machine in sorted({*old} - {*new}):
        has_another_libc = any((other.system, other.arch) == (machine.system, machine.arch) for other in new)
        kind: ChangeKind = "libc" if has_another_libc else "platform"
        description = "no pure wheel serves the other platforms" if machine == ANY else "no longer served"
        yield Change(kind, str(machine), description)
    for machine in sorted({*new} - {*old}):
        yield Change("platform", str(machine), "now served", "note")


def _pythons(old: Reach, new: Reach, machines: Sequence[Machine]) -> Iterator[Change]:
    def everywhere(reach: Reach) -> set[Python]:
        return {python for machine in machines for python in reach[machine]}

    for python in sorted(everywhere(old) | everywhere(new)):
        name = "newer Pythons" if python == _FUTURE else str(python)
        lost = tuple(
            str(machine) for machine in machines if python in old[machine].keys() - new[machine].keys()
        )
        gained = tuple(
            str(machine) for machine in machines if python in new[machine].keys() - old[machine].keys()
        )
        if lost:
            yield Change("python", name, "no longer served", where=lost if python in everywhere(new) else ())
        if gained:
            yield Change("python", name, "now served", "note", gained if python in everywhere(old) else ())


def _system_floors(
    machine: Machine, old: dict[Python, SystemVersion], new: dict[Python, SystemVersion]
) -> Iterator[Change]:
    both = sorted(old.keys() & new.keys())
    pythons_by_move: dict[tuple[SystemVersion, SystemVersion], list[Python]] = {}
    for python in both:
        if old[python] != new[python]:
            pythons_by_move.setdefault((old[python], new[python]), []).append(python)
    what = _WHAT_HAS_THE_VERSION.get(machine.family, machine.family)
    for (was, now), pythons in pythons_by_move.items():
        description = f"needs {what} {now[0]}.{now[1]}, was {was[0]}.{was[1]}"
        where = () if pythons == both else tuple(str(python) for python in pythons if python != _FUTURE)
        yield Change("system-floor", str(machine), description, "warning" if now > was else "note", where)
