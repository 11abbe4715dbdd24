"""TODO."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

from wheelyard.base import host
from wheelyard.project.config import BackendSettings, Dependency, NativeSettings, ScenarioSettings
from wheelyard.project.platforms import Platform
from wheelyard.project.pythons import Python

# WAS The things that a plan is made of.


# After this, a result with the newest releases is tested again, and `status` warns of it.
LATEST_HOLDS_FOR = datetime.timedelta(days=7)


@dataclass(frozen=True, eq=False)
class Backend:
    """One native configuration on one system, such as `linux.cpu`. PEP 517's is always a "build backend"."""

    name: str
    platform: Platform
    distribution: str
    settings: BackendSettings
    """Its table, with the top level's keys merged in."""
    dependencies: dict[str, Dependency]

    @property
    def id(self) -> str:
        return f"{self.platform.system}.{self.name}"

    @property
    def release_routes(self) -> tuple[str, ...]:
        """The routes whose wheels `publish` takes."""
        if self.settings.release_routes:
            return self.settings.release_routes
        return ("cibuildwheel", "local") if self.platform.system == "linux" else ("cibuildwheel",)

    @property
    def presets(self) -> list[str]:
        """The configure presets that its wheels are built with."""
        cmake_wheel = self.settings.cmake_wheel
        names = [self.settings.preset, cmake_wheel.core_preset if cmake_wheel else ""]
        return [name for name in names if name]

    def matches(self, name: str) -> bool:
        """A name with no system, such as `cpu`, means that backend on every system."""
        return name in (self.id, self.name)


@dataclass(frozen=True)
class Cell:
    """One Python on one backend. It gives one wheel."""

    python: Python
    backend: Backend

    @property
    def id(self) -> str:
        return f"{self.python.short_name}-{self.backend.platform.system}-{self.backend.name}"

    @property
    def label(self) -> str:
        """Its name within its system's session."""
        return f"{self.python.short_name}-{self.backend.name}"

    @property
    def identifier(self) -> str:
        """Its name for cibuildwheel. For GraalPy that also has a release, which the `Catalogue` knows."""
        return f"{self.python.short_name}-{self.backend.platform.target.cibuildwheel_name}"

    @property
    def session(self) -> str:
        """The session that builds it."""
        return f"wheels-{self.backend.platform.system}"


@dataclass(frozen=True, eq=False)
class NativeBuild:
    """A configure preset, and the backend whose toolchain builds it."""

    preset: str
    backend: Backend
    settings: NativeSettings
    declared: bool
    """Whether it has a table, which puts it in the gate."""

    @property
    def id(self) -> str:
        return f"native({self.preset})"


@dataclass(frozen=True, eq=False)
class Scenario:
    """One choice of versions for a wheel's dependencies."""

    name: str
    settings: ScenarioSettings
    lowest: bool
    """Whether the dependencies are at their minimum, and not at their newest."""
    newest_dependency: str = ""
    """The one that is at its newest even so."""

    @property
    def takes_newest(self) -> bool:
        """Whether a new release of some dependency changes what it tests."""
        return not self.lowest or bool(self.newest_dependency)

    def applies_to(self, cell: Cell) -> bool:
        if self.settings.pythons and str(cell.python) not in self.settings.pythons:
            return False
        return not self.settings.backends or any(map(cell.backend.matches, self.settings.backends))


def nearest_to_host_first(cells: Iterable[Cell]) -> list[Cell]:
    """Sort cells by how well this host can build and run them: its own system and processor, no GPU, no container."""

    def distance(cell: Cell) -> tuple[bool, ...]:
        platform = cell.backend.platform
        other_processor = all(part.arch != host.arch() for part in platform.slices)
        needs_more = platform.target.libc == "musl" or not cell.python.is_cpython
        return platform.system != host.system(), other_processor, bool(cell.backend.settings.cuda), needs_more

    return sorted(cells, key=distance)


# WAS A matrix on one screen: a row for each backend and state, which lists its Pythons.


MOST_ROWS = 12
"""A table of cells that would be longer is shown in this way."""


def rows_by_backend(states: Iterable[tuple[Cell, tuple[str, ...]]]) -> list[list[str]]:
    """Each row is a backend, then the words that describe some of its cells, then those cells' Pythons."""
    by_backend: dict[Backend, dict[tuple[str, ...], list[Cell]]] = {}
    for cell, state in states:
        by_backend.setdefault(cell.backend, {}).setdefault(state, []).append(cell)
    return [
        [backend.id, *state, " ".join(dict.fromkeys(str(cell.python) for cell in cells))]
        for backend, by_state in by_backend.items()
        for state, cells in by_state.items()
    ]
