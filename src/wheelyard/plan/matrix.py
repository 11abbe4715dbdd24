"""Backends, cells, presets and scenarios, as the config declares them."""

from __future__ import annotations

import dataclasses
import functools
import re
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.base import host, terminal
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.config import builds, checks
from wheelyard.config.presets import Presets
from wheelyard.config.project import Project
from wheelyard.targets import architectures
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import DEFAULT_PYTHONS, PYTHONS, Python


@dataclass(frozen=True, eq=False)
class Backend:
    name: str
    platform: Platform
    distribution: str
    settings: builds.Backend
    """Its table, with the top level's keys merged in."""
    dependencies: dict[str, builds.Dependency]

    @property
    def id(self) -> str:
        return f"{self.platform.system}.{self.name}"

    @property
    def release_routes(self) -> tuple[str, ...]:
        default = ("cibuildwheel", "local") if self.platform.system == "linux" else ("cibuildwheel",)
        return self.settings.release_routes or default

    def matches(self, name: str) -> bool:
        return name in (self.id, self.name)


@dataclass(frozen=True)
class Cell:
    python: Python
    backend: Backend

    @property
    def id(self) -> str:
        return f"{self.python.abi}-{self.backend.platform.system}-{self.backend.name}"

    @property
    def label(self) -> str:
        """Its name within its system's session."""
        return f"{self.python.abi}-{self.backend.name}"

    @property
    def identifier(self) -> str:
        """Its name for cibuildwheel."""
        platform = self.backend.platform
        return f"{self.python.abi}-{platform.target.tag_family}_{platform.machine}"


@dataclass(frozen=True, eq=False)
class NativeBuild:
    preset: str
    backend: Backend
    settings: builds.Native
    declared: bool
    """Whether it has a table, which puts it in the gate."""


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    settings: checks.Scenario
    lowest: bool
    newest: str = ""
    """The one dependency that is newest while the rest are at their minimum."""

    def applies(self, backend: Backend, python: Python) -> bool:
        backends, pythons = self.settings.backends, self.settings.pythons
        return (not pythons or str(python) in pythons) and (
            not backends or any(map(backend.matches, backends))
        )


def _platform_from_name(system: host.System, name: str, where: str) -> Platform:
    """A backend with no `platform` is for the architecture that it is named after, and otherwise for x86_64."""
    if architecture := architectures.named(name):
        try:
            return Platform.of(system, architecture.name)
        except ConfigError as error:
            raise ConfigError(f"{where}: {error.message}", error.remedy) from None
    default = Platform.of(system, "x86_64")
    for word in re.split(r"[-_]", name.lower()):
        architecture = architectures.named(word)
        if word.startswith("musl") or (architecture and architecture.name != default.arch):
            raise ConfigError(
                f"{where}: its name says {word}, but with no `platform` it would build {default}",
                "Set its `platform`.",
            )
    return default


class Plan:
    def __init__(self, project: Project) -> None:
        self.project = project
        config = project.config
        tables = [(os, name, table) for os in host.SYSTEMS for name, table in getattr(config, os).items()]
        if not tables:
            platform = Platform.of(host.system(), host.arch())
            tables = [(platform.system, "cpu", builds.Backend(platform=str(platform)))]
        self.backends = [self._backend(*table) for table in tables]
        self.cells = [Cell(python, backend) for backend in self.backends for python in self._pythons(backend)]
        self.scenarios = self._scenarios()
        self._refuse_collisions()
        self._check_components()
        self.natives = self._natives()

    def find_backends(self, name: str, where: str) -> list[Backend]:
        found = [backend for backend in self.backends if backend.matches(name)]
        if not found:
            whole = "." in name or name in host.SYSTEMS
            names = [backend.id if whole else backend.name for backend in self.backends]
            raise ConfigError(f'{where}: unknown backend "{name}"', suggest(name, names))
        return found

    def usual_scenario(self, cell: Cell) -> Scenario | None:
        """The one to run where a single test must do: `latest`, or else another that can block."""
        blocking = [
            s for s in self.scenarios if s.applies(cell.backend, cell.python) and not s.settings.advisory
        ]
        return min(blocking, key=lambda scenario: scenario.name != "latest", default=None)

    def admits(self, python: Python) -> bool:
        return any(self._requires_python.contains(f"{python.version}.{micro}") for micro in (0, 99))

    @functools.cached_property
    def presets(self) -> Presets:
        return Presets.load(self.project.root)

    @functools.cached_property
    def _requires_python(self) -> SpecifierSet:
        try:
            return SpecifierSet(self.project.requires_python)
        except InvalidSpecifier:
            shown = terminal.short(self.project.root / "pyproject.toml")
            message = f'{shown}: requires-python: "{self.project.requires_python}" is not valid'
            raise ConfigError(message, 'Write it like ">=3.10".') from None

    def _backend(self, system: host.System, name: str, table: builds.Backend) -> Backend:
        config, where = self.project.config, self.project.where(f"{system}.{name}")
        platform = (
            Platform.parse(table.platform) if table.platform else _platform_from_name(system, name, where)
        )
        if platform.system != system:
            remedy = f"Move the table to [tool.wheelyard.{platform.system}.{name}]."
            raise ConfigError(f"{where}.platform: {platform} is not a {system} platform", remedy)
        for key in ("image", "dockerfile", "cuda"):
            if getattr(table, key) and system != "linux":
                raise ConfigError(f"{where}.{key}: only Linux backends take this key", "Remove it.")
        merged: dict[str, Any] = {}
        for item in dataclasses.fields(builds.Shared):
            top, own = getattr(config, item.name), getattr(table, item.name)
            replaced = item.name in ("pythons", "after_repair")
            merged[item.name] = (
                (own or top) if replaced else top | own if isinstance(top, dict) else top + own
            )
        used = config.dependencies if table.dependencies is None else table.dependencies
        for unknown in set(used) - set(config.dependencies):
            raise ConfigError(
                f'{where}.dependencies: unknown "{unknown}"', suggest(unknown, config.dependencies)
            )
        for preset in filter(
            None, (table.preset, table.cmake_wheel.core_preset if table.cmake_wheel else "")
        ):
            self._check_preset(preset, where)
        dependencies = {key: value for key, value in config.dependencies.items() if key in used}
        settings = dataclasses.replace(table, **merged)
        return Backend(name, platform, table.distribution or self.project.name, settings, dependencies)

    def _check_preset(self, name: str, where: str) -> None:
        if name not in self.presets.names():
            raise ConfigError(
                f'{where}: there is no configure preset "{name}"', suggest(name, self.presets.names())
            )

    def _pythons(self, backend: Backend) -> list[Python]:
        admitted = [name for name in PYTHONS if self.admits(Python.parse(name))]
        names = backend.settings.pythons or [name for name in DEFAULT_PYTHONS if name in admitted]
        required = f'requires-python is "{self.project.requires_python}"'
        where = self.project.where("pythons")
        for name in set(names) - set(admitted):
            raise ConfigError(f"{where}: it lists {name}, but {required}", suggest("", admitted))
        if not names:
            raise ConfigError(f"{where}: {required}, which admits no default Python", suggest("", PYTHONS))
        return sorted({Python.parse(name) for name in names})

    def _scenarios(self) -> list[Scenario]:
        verify = self.project.config.verify
        built_in = {"min": (True, ""), "latest": (False, "")}
        built_in |= {f"latest-{canonicalize_name(name)}": (True, name) for name in verify.latest_each}
        found = []
        for name in {**built_in, **verify.scenarios}:
            settings = verify.scenarios.get(name, checks.Scenario())
            where = self.project.where(f"verify.scenarios.{name}")
            if name in built_in and settings.base:
                raise ConfigError(f"{where}.base: a built-in scenario has its own", "Remove it.")
            for backend in settings.backends:
                self.find_backends(backend, f"{where}.backends")
            found.append(Scenario(name, settings, *built_in.get(name, (settings.base == "min", ""))))
        return found

    def _natives(self) -> list[NativeBuild]:
        declared = self.project.config.native
        for name in declared:
            self._check_preset(name, self.project.where("native"))
        try:
            names = [*declared, *(name for name in self.presets.names() if name not in declared)]
            tables = {name: declared.get(name, builds.Native()) for name in names}
            return [
                NativeBuild(n, self._native_backend(n, table), table, n in declared)
                for n, table in tables.items()
            ]
        except ConfigError:
            if declared:
                raise
            return []  # presets that the config never names must not stop the wheels; `native` reports them

    def _native_backend(self, preset: str, table: builds.Native) -> Backend:
        candidates = self.backends
        if table.backend:
            candidates = self.find_backends(table.backend, self.project.where(f"native.{preset}.backend"))
        for backend in candidates:
            wheel = backend.settings.cmake_wheel
            if preset in (backend.settings.preset, wheel and wheel.core_preset):
                return backend
        systems = [os for os in host.SYSTEMS if self.presets.resolve(preset, os).enabled]
        return next((backend for backend in candidates if backend.platform.system in systems), candidates[0])

    def _refuse_collisions(self) -> None:
        owners: dict[tuple[str, Python, Platform], Backend] = {}
        for cell in self.cells:
            backend = cell.backend
            other = owners.setdefault(
                (canonicalize_name(backend.distribution), cell.python, backend.platform), backend
            )
            if other is not backend:
                name = (
                    f"{re.sub(r'[-.]', '_', backend.distribution)}-*-{cell.python.abi}-{backend.platform}.whl"
                )
                raise ConfigError(
                    f"{self.project.where(backend.id)}: it and {other.id} would both make {name}",
                    f'Give one another name, as in distribution = "{backend.distribution}-{backend.name}".',
                )

    def _check_components(self) -> None:
        config = self.project.config
        users = {f"{backend.id}.components": backend.settings.components for backend in self.backends}
        users |= {f"native.{name}.components": table.components for name, table in config.native.items()}
        users["docs.components"] = config.docs.components
        for name, component in config.components.items():
            lists = {"revalidate": component.revalidate, "build": component.build}
            users |= {f"components.{name}.{key}": value for key, value in lists.items() if value != "all"}
        for key, names in users.items():
            for name in (
                set(names) - set(config.components) - ({"all"} if key.startswith("components.") else set())
            ):
                raise ConfigError(
                    f'{self.project.where(key)}: unknown component "{name}"', suggest(name, config.components)
                )
