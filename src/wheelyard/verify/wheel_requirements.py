"""What a wheel depends on, for one Python and platform."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelyard.audit import contents, metadata
from wheelyard.base import host
from wheelyard.base.errors import ConfigError
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python

_FOR_DEVELOPERS = re.compile(
    r"(test(s|ing)?|dev(el(op(ment)?)?)?|docs?|lint|typing|ci|cov(erage)?|bench\w*)(-.+)?"
)
_IMPLEMENTATIONS = {"cpython": "CPython", "pypy": "PyPy", "graalpy": "GraalVM"}


def marker_environment(python: Python, platform: Platform) -> dict[str, str]:
    """The values of PEP 508's markers on the target."""
    is_windows = platform.system == "windows"
    return {
        "python_version": python.version,
        "python_full_version": f"{python.version}.99",
        "implementation_version": f"{python.version}.99",
        "implementation_name": python.implementation,
        "platform_python_implementation": _IMPLEMENTATIONS[python.implementation],
        "os_name": "nt" if is_windows else "posix",
        "sys_platform": {"linux": "linux", "macos": "darwin", "windows": "win32"}[platform.system],
        "platform_system": host.CMAKE_SYSTEM[platform.system],
        "platform_machine": _windows_machine(platform) if is_windows else platform.machine,
    }


def _windows_machine(platform: Platform) -> str:
    """A 32-bit Python reports the processor, which is a 64-bit one."""
    return Platform.of("windows", platform.target.wider_arch or platform.arch).machine.upper()


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


@dataclass(frozen=True)
class WheelRequirements:
    """A wheel's `Requires-Dist` and extras, as seen from one target."""

    declared: list[Requirement]
    extras: list[str]
    own_names: frozenset[str]
    """The wheel's name and the project's, which differ for a nightly or a backend's `distribution`."""
    markers: Mapping[str, str]

    @classmethod
    def read(cls, wheel: Path, project_name: str, python: Python, platform: Platform) -> WheelRequirements:
        opened = contents.read_metadata(wheel)
        headers = opened.headers("METADATA")
        return cls(
            declared=metadata.requirements(opened),
            extras=[canonicalize_name(extra) for extra in headers.get_all("Provides-Extra", [])],
            own_names=frozenset(map(canonicalize_name, (headers["Name"], project_name))),
            markers=marker_environment(python, platform),
        )

    def with_extras(self, extras: Iterable[str]) -> list[Requirement]:
        """What an install with these extras brings. A requirement on the project itself stands for more extras."""
        chosen = set(extras)
        for extra in chosen:
            if canonicalize_name(extra) not in self.extras:
                remedy = (
                    f"Check `verify.extras` and `test-extras`. It has: {', '.join(self.extras) or 'none'}."
                )
                raise ConfigError(f'the wheel has no extra "{extra}"', remedy)
        while True:
            applying = self.applying(self.declared, chosen)
            implied = self.extras_named_in(applying)
            if implied <= chosen:
                return self.on_others(applying)
            chosen |= implied

    def for_users(self) -> list[Requirement]:
        """What an install brings with every extra that is not named for the project's developers."""
        extras = [extra for extra in self.extras if not _FOR_DEVELOPERS.fullmatch(extra)]
        return self.on_others(self.applying(self.declared, extras))

    def applying(self, requirements: Iterable[Requirement], extras: Iterable[str] = ()) -> list[Requirement]:
        """Those whose markers hold on the target, without the markers."""
        environments = [{**self.markers, "extra": extra} for extra in ("", *extras)]
        found = []
        for requirement in requirements:
            if not requirement.marker or any(map(requirement.marker.evaluate, environments)):
                unconditional = copy.copy(requirement)
                unconditional.marker = None
                found.append(unconditional)
        return found

    def extras_named_in(self, requirements: Iterable[Requirement]) -> set[str]:
        """The wheel's own extras that some requirements ask for."""
        return {extra for item in requirements if name_of(item) in self.own_names for extra in item.extras}

    def on_others(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        """Those that are not on the project itself."""
        return [item for item in requirements if name_of(item) not in self.own_names]
