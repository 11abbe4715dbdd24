"""Expand the config into the build matrix, and check that its tables agree with each other."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterable
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.base import host, terminal
from wheelyard.base.errors import ConfigError, require_known, suggest
from wheelyard.project import presets, pyproject, targets
from wheelyard.project.cells import Backend, Cell, NativeBuild, Scenario
from wheelyard.project.config import BackendSettings, NativeSettings, ScenarioSettings, SharedSettings
from wheelyard.project.presets import Presets
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import DEFAULT_PYTHONS, LOCKED_PYTHONS, Python, admits_minor
from wheelyard.project.targets import Platform

# A backend's value replaces the top level's for these shared keys. The others are tables and lists, and add to it.
_REPLACE_THE_TOP_LEVEL = ("pythons", "strip", "after_repair")
_LINUX_ONLY = ("image", "dockerfile", "cuda")
_DEPLOYMENT_TARGET = "MACOSX_DEPLOYMENT_TARGET"
_VERSION = re.compile(r"(1\d|[2-9]\d)(?:\.(\d+))?(?:\.\d+)?")
_ASSIGNMENT = re.compile(rf"""(?:^|\s){_DEPLOYMENT_TARGET}=["']?([\d.]+)""")


class Plan:
    """A project's backends, cells, scenarios and native builds. The constructor raises if they do not fit together."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.backends = _declared_backends(project)
        for backend in self.backends:
            self._require_presets(backend.presets, backend.id)
        self.cells = [Cell(python, backend) for backend in self.backends for python in self._pythons(backend)]
        self.scenarios = self._scenarios()
        self._refuse_equal_wheel_names()
        self._require_components()
        self.natives = self._natives()

    @functools.cached_property
    def presets(self) -> Presets:
        return Presets.load(self.project.presets_folder)

    def find_backends(self, name: str, where: str) -> list[Backend]:
        """Return the backends that a name matches. If none does, raise an error that starts with `where`."""
        found = [backend for backend in self.backends if backend.matches(name)]
        if not found:
            names_a_system = "." in name or name in host.SYSTEMS
            names = [backend.id if names_a_system else backend.name for backend in self.backends]
            raise ConfigError(f'{where}: unknown backend "{name}"', suggest(name, names))
        return found

    def cells_of(self, backend: Backend) -> list[Cell]:
        """Return a backend's cells: CPython first, and within each implementation the oldest first."""
        return [cell for cell in self.cells if cell.backend is backend]

    def typical_cell(self, backend: Backend) -> Cell:
        """Return one cell to stand for a backend: that of its newest Python in `DEFAULT_PYTHONS`, or else its first."""
        cells = self.cells_of(backend)
        usual = [cell for cell in cells if str(cell.python) in DEFAULT_PYTHONS]
        return usual[-1] if usual else cells[0]

    def default_scenario(self, cell: Cell) -> Scenario | None:
        """Return the scenario for a single test of a cell: one that applies and is not advisory, preferably `latest`."""
        blocking = [item for item in self.scenarios if item.applies_to(cell) and not item.settings.advisory]
        return min(blocking, key=lambda scenario: scenario.name != "latest", default=None)

    def admits(self, python: Python) -> bool:
        """Return whether `requires-python` admits any release of a Python."""
        return admits_minor(self._requires_python, python.minor)

    def builds_from_sdist(self, backend: Backend) -> bool:
        return self.project.config.source.sdist and not backend.settings.cmake_wheel

    def releases_sdist(self, backend: Backend) -> bool:
        """Return whether a backend's release includes the sdist.

        A backend with its own distribution name has none, since pip would build the main distribution's wheel from
        it.
        """
        has_main_name = canonicalize_name(backend.distribution) == canonicalize_name(self.project.name)
        return has_main_name and self.builds_from_sdist(backend)

    @functools.cached_property
    def _requires_python(self) -> SpecifierSet:
        try:
            return SpecifierSet(self.project.requires_python)
        except InvalidSpecifier:
            shown = terminal.short(self.project.root / "pyproject.toml")
            message = f'{shown}: requires-python: "{self.project.requires_python}" is not valid'
            raise ConfigError(message, 'Write it like ">=3.10".') from None

    def _pythons(self, backend: Backend) -> list[Python]:
        named = sorted(set(map(Python.parse, backend.settings.pythons)))
        required = f'requires-python is "{self.project.requires_python}"'
        where = self.project.where("pythons")
        for python in named:
            if not self.admits(python):
                admitted = [name for name in LOCKED_PYTHONS if self.admits(Python.parse(name))]
                raise ConfigError(f"{where}: it lists {python}, but {required}", suggest("", admitted))
        pythons = named or list(filter(self.admits, map(Python.parse, DEFAULT_PYTHONS)))
        if not pythons:
            raise ConfigError(
                f"{where}: {required}, which admits no default Python", "List those to build for."
            )
        return pythons

    def _scenarios(self) -> list[Scenario]:
        verify = self.project.config.verify

        def settings(name: str) -> ScenarioSettings:
            return verify.scenarios.get(name, ScenarioSettings())

        found = {
            "min": Scenario("min", settings("min"), lowest=True),
            "latest": Scenario("latest", settings("latest"), lowest=False),
        }
        for dependency in verify.latest_each:
            name = f"latest-{canonicalize_name(dependency)}"
            found[name] = Scenario(name, settings(name), lowest=True, newest_dependency=dependency)
        for name, table in verify.scenarios.items():
            where = self.project.where(f"verify.scenarios.{name}")
            if name in found and table.base:
                raise ConfigError(f"{where}.base: a built-in scenario has its own", "Remove it.")
            for backend in table.backends:
                self.find_backends(backend, f"{where}.backends")
            found.setdefault(name, Scenario(name, table, lowest=table.base == "min"))
        return list(found.values())

    def _natives(self) -> list[NativeBuild]:
        declared = self.project.config.native
        self._require_presets(declared, "native")
        try:
            return [self._native(preset) for preset in dict.fromkeys([*declared, *self.presets.names()])]
        except ConfigError:
            if declared:
                raise
            return []  # presets that the config never names must not stop the wheels; `native` reports them

    def _native(self, preset: str) -> NativeBuild:
        declared = self.project.config.native
        table = declared.get(preset, NativeSettings())
        return NativeBuild(preset, self._native_backend(preset, table), table, declared=preset in declared)

    def _native_backend(self, preset: str, table: NativeSettings) -> Backend:
        candidates = self.backends
        if table.backend:
            candidates = self.find_backends(table.backend, self.project.where(f"native.{preset}.backend"))
        for backend in candidates:
            if preset in backend.presets:
                return backend
        systems = [system for system in host.SYSTEMS if self.presets.resolve(preset, system).enabled]
        enabled = [backend for backend in candidates if backend.platform.system in systems]
        fitting = [
            backend for backend in enabled if presets.preset_fits(self.presets, preset, backend.platform)
        ]
        return (fitting or enabled or candidates)[0]

    def _require_presets(self, names: Iterable[str], key: str) -> None:
        for name in names:  # the preset files are read only if the config names a preset
            complaint = f"{self.project.where(key)}: there is no configure preset"
            require_known([name], self.presets.names(), complaint)

    def _refuse_equal_wheel_names(self) -> None:
        owners: dict[tuple[str, Python, Platform], Backend] = {}
        for cell in self.cells:
            backend = cell.backend
            identity = (canonicalize_name(backend.distribution), cell.python, backend.platform)
            other = owners.setdefault(identity, backend)
            if other is not backend:
                name = backend.distribution or "NAME"
                stem = re.sub(r"[-.]", "_", name)
                raise ConfigError(
                    f"{self.project.where(backend.id)}: it and {other.id} would both make "
                    f"{stem}-*-{cell.python.short_name}-{backend.platform}.whl",
                    f'Give one another name, as in distribution = "{name}-{backend.name}".',
                )

    def _require_components(self) -> None:
        config = self.project.config

        def require(key: str, names: Iterable[str]) -> None:
            require_known(names, config.components, f"{self.project.where(key)}: unknown component")

        for backend in self.backends:
            require(f"{backend.id}.components", backend.settings.components)
        for preset, table in config.native.items():
            require(f"native.{preset}.components", table.components)
        require("docs.components", config.docs.components)
        for name, component in config.components.items():
            for key, listed in (("revalidate", component.revalidate), ("build", component.build)):
                if listed != "all":
                    require(f"components.{name}.{key}", [other for other in listed if other != "all"])


def macos_platform(platform: Platform, value: str) -> Platform | None:
    """Return a macOS platform at the deployment target `value`, such as "11.3", or None if that is no macOS version."""
    match = _VERSION.fullmatch(value)
    if not match:
        return None
    return Platform.of("macos", platform.arch, (int(match[1]), int(match[2] or 0)))


def platform_to_build(project: Project, backend: Backend, from_cibuildwheel: str) -> Platform:
    """Return a backend's platform, on macOS at its exact deployment target, such as 11.3 for a `macosx_11_0` tag.

    `from_cibuildwheel` applies if the backend sets no target. Raise if the target is invalid or would need a newer tag.
    """
    value = str(backend.settings.environment.get(_DEPLOYMENT_TARGET, from_cibuildwheel))
    if backend.platform.system != "macos" or not value:
        return backend.platform
    platform = macos_platform(backend.platform, value)
    where = project.where(backend.id)
    if not platform:
        raise ConfigError(
            f'{where}: {_DEPLOYMENT_TARGET} is "{value}", which is no version', 'Write it like "11.0".'
        )
    if (
        platform.version < backend.platform.version
    ):  # cibuildwheel too raises it, for a Python that needs more
        return backend.platform
    if platform.tags != backend.platform.tags:
        raise ConfigError(
            f"{where}: the project sets {_DEPLOYMENT_TARGET} to {value}, but the platform is {backend.platform}",
            f'Set platform = "{platform}", or remove the variable.',
        )
    return platform


def _declared_backends(project: Project) -> list[Backend]:
    """Return the project's backends. A project that declares none gets a `cpu` backend for this host."""
    found = [
        _backend(project, system, name, table)
        for system in host.SYSTEMS
        for name, table in getattr(project.config, system).items()
    ]
    if found:
        return found
    platform = _with_deployment_target(Platform.of(host.system(), host.arch()), project, BackendSettings())
    return [_backend(project, platform.system, "cpu", BackendSettings(platform=str(platform)))]


def _backend(project: Project, system: host.System, name: str, table: BackendSettings) -> Backend:
    config = project.config
    where = project.where(f"{system}.{name}")
    settings = _with_top_level(table, config)
    if table.platform:
        platform = Platform.parse(table.platform)
    else:
        platform = _with_deployment_target(_platform_from_name(system, name, where), project, settings)
    if platform.system != system:
        remedy = f"Move the table to [tool.wheelyard.{platform.system}.{name}]."
        raise ConfigError(f"{where}.platform: {platform} is not a {system} platform", remedy)
    for key in _LINUX_ONLY:
        if getattr(table, key) and system != "linux":
            raise ConfigError(f"{where}.{key}: only Linux backends take this key", "Remove it.")
    used = config.dependencies if table.dependencies is None else table.dependencies
    require_known(used, config.dependencies, f"{where}.dependencies: unknown dependency")
    dependencies = {key: dependency for key, dependency in config.dependencies.items() if key in used}
    return Backend(name, platform, table.distribution or project.name, settings, dependencies)


def _with_top_level(table: BackendSettings, top_level: SharedSettings) -> BackendSettings:
    """Merge the top level's shared keys, such as `defines`, into a backend's table. The backend's entries win."""
    merged: dict[str, Any] = {}
    for field in dataclasses.fields(SharedSettings):
        general = getattr(top_level, field.name)
        specific = getattr(table, field.name)
        if field.name in _REPLACE_THE_TOP_LEVEL:
            merged[field.name] = specific or general
        elif isinstance(general, dict):
            merged[field.name] = general | specific
        else:
            merged[field.name] = general + specific
    return dataclasses.replace(table, **merged)


def _platform_from_name(system: host.System, name: str, where: str) -> Platform:
    """Return the platform of a backend that sets none: the architecture that it is named after, or else x86_64."""
    if architecture := targets.architecture_named(name):
        try:
            return Platform.of(system, architecture.name)
        except ConfigError as error:
            raise ConfigError(f"{where}: {error.message}", error.remedy) from None
    default = Platform.of(system, "x86_64")
    for word in re.split(r"[-_]", name.lower()):
        architecture = targets.architecture_named(word)
        if word.startswith("musl") or (architecture and architecture.name != default.arch):
            raise ConfigError(
                f"{where}: its name says {word}, but with no `platform` it would build {default}",
                "Set its `platform`.",
            )
    return default


def _with_deployment_target(platform: Platform, project: Project, settings: BackendSettings) -> Platform:
    """Return a macOS platform at the version that the project's deployment target needs. Other platforms are unchanged."""
    if platform.system != "macos":
        return platform
    chosen = macos_platform(platform, _declared_deployment_target(project, settings))
    return Platform.parse(str(chosen or platform))  # the tag drops the minor version from macOS 11 on


def _declared_deployment_target(project: Project, settings: BackendSettings) -> str:
    """Return the MACOSX_DEPLOYMENT_TARGET that the project's files set for all of a backend's Pythons."""
    if _DEPLOYMENT_TARGET in settings.environment:
        return str(settings.environment[_DEPLOYMENT_TARGET])
    table = pyproject.cibuildwheel_table(project)
    for_macos = table.get("macos")
    environment = for_macos.get("environment") if isinstance(for_macos, dict) else None
    environment = table.get("environment") if environment is None else environment
    if isinstance(environment, dict):
        return str(environment.get(_DEPLOYMENT_TARGET, ""))
    match = _ASSIGNMENT.search(str(environment))
    return match[1] if match else ""
