"""MACOSX_DEPLOYMENT_TARGET, where a project sets it. It decides the platform, or must agree with it."""

from __future__ import annotations

import re

from wheelyard.base.errors import ConfigError
from wheelyard.config import cibuildwheel_table
from wheelyard.config.builds import BackendSettings
from wheelyard.config.project import Project
from wheelyard.plan.cells import Backend
from wheelyard.targets.platforms import Platform

VARIABLE = "MACOSX_DEPLOYMENT_TARGET"
_VERSION = re.compile(r"(1\d|[2-9]\d)(?:\.(\d+))?(?:\.\d+)?")
_ASSIGNMENT = re.compile(rf"""(?:^|\s){VARIABLE}=["']?([\d.]+)""")


def platform_for(platform: Platform, value: str) -> Platform | None:
    """The same target with that version, minor part and all. None if the value is no version of macOS."""
    match = _VERSION.fullmatch(value)
    if not match:
        return None
    return Platform.of("macos", platform.arch, (int(match[1]), int(match[2] or 0)))


def written(project: Project, settings: BackendSettings) -> str:
    """Its value for all of a backend's Pythons, as far as the project's files show it."""
    if VARIABLE in settings.environment:
        return str(settings.environment[VARIABLE])
    table = cibuildwheel_table.read(project)
    for_macos = table.get("macos")
    environment = for_macos.get("environment") if isinstance(for_macos, dict) else None
    environment = table.get("environment") if environment is None else environment
    if isinstance(environment, dict):
        return str(environment.get(VARIABLE, ""))
    match = _ASSIGNMENT.search(str(environment))
    return match[1] if match else ""


def platform_to_build(project: Project, backend: Backend, from_cibuildwheel: str) -> Platform:
    """The backend's, with the minor version that its tag cannot say. A value that needs another tag raises."""
    value = str(backend.settings.environment.get(VARIABLE, from_cibuildwheel))
    if backend.platform.system != "macos" or not value:
        return backend.platform
    platform = platform_for(backend.platform, value)
    where = project.where(backend.id)
    if not platform:
        raise ConfigError(f'{where}: {VARIABLE} is "{value}", which is no version', 'Write it like "11.0".')
    if platform.tags != backend.platform.tags:
        raise ConfigError(
            f"{where}: the project sets {VARIABLE} to {value}, but the platform is {backend.platform}",
            f'Set platform = "{platform}", or remove the variable.',
        )
    return platform
