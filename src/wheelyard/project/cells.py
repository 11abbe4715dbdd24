"""The parts of the build matrix: backends, cells, native builds and test scenarios."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

from wheelyard.base import host
from wheelyard.project.config import BackendSettings, Dependency, NativeSettings, ScenarioSettings
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform

LATEST_HOLDS_FOR = datetime.timedelta(days=7)
"""The age at which a test against the newest dependency versions is repeated, and `status` warns of it."""
MOST_ROWS = 12
"""A table with more cells than this is shortened by `rows_by_backend`."""


@dataclass(frozen=True, eq=False)
class Backend:
    """One native configuration on one system, such as `linux.cpu`.

    A PEP 517 backend is always called a "build backend".
    """

    name: str
    platform: Platform
    distribution: str
    """The name of the backend's wheels, or an empty string if only a build can tell."""
    settings: BackendSettings
    """The backend's table, with the top level's keys merged in."""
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
        """The configure presets that the backend's wheels are built with."""
        cmake_wheel = self.settings.cmake_wheel
        names = [self.settings.preset, cmake_wheel.core_preset if cmake_wheel else ""]
        return [name for name in names if name]

    def matches(self, name: str) -> bool:
        """Return whether a name means this backend. A name with no system, such as `cpu`, matches on every system."""
        return name in (self.id, self.name)


@dataclass(frozen=True)
class Cell:
    """One Python on one backend, which makes one wheel."""

    python: Python
    backend: Backend

    @property
    def id(self) -> str:
        return f"{self.python.short_name}-{self.backend.platform.system}-{self.backend.name}"

    @property
    def label(self) -> str:
        """The cell's name within its system's session, such as `cp312-cpu`."""
        return f"{self.python.short_name}-{self.backend.name}"

    @property
    def identifier(self) -> str:
        """cibuildwheel's build identifier. For GraalPy it lacks the release number, which `Catalogue` adds."""
        return f"{self.python.short_name}-{self.backend.platform.target.cibuildwheel_name}"

    @property
    def session(self) -> str:
        """The name of the Nox session that builds the cell."""
        return f"wheels-{self.backend.platform.system}"


@dataclass(frozen=True, eq=False)
class NativeBuild:
    """A configure preset, and the backend whose toolchain builds it."""

    preset: str
    backend: Backend
    settings: NativeSettings
    declared: bool
    """Whether the preset has a table under `native`, which makes `status` require it."""

    @property
    def id(self) -> str:
        return f"native({self.preset})"


@dataclass(frozen=True, eq=False)
class Scenario:
    """One choice of versions for a wheel's dependencies."""

    name: str
    settings: ScenarioSettings
    lowest: bool
    """Whether the wheel's dependencies are at their minimum versions, and not at their newest."""
    newest_dependency: str = ""
    """The one dependency that is at its newest version although `lowest` is set."""

    @property
    def takes_newest(self) -> bool:
        """Whether a new release of some dependency changes what the scenario tests."""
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


def rows_by_backend(states: Iterable[tuple[Cell, tuple[str, ...]]]) -> list[list[str]]:
    """Return a table row for each backend and state: the backend's id, the state's columns, and its Pythons."""
    by_backend: dict[Backend, dict[tuple[str, ...], list[Cell]]] = {}
    for cell, state in states:
        by_backend.setdefault(cell.backend, {}).setdefault(state, []).append(cell)
    return [
        [backend.id, *state, " ".join(dict.fromkeys(str(cell.python) for cell in cells))]
        for backend, by_state in by_backend.items()
        for state, cells in by_state.items()
    ]
