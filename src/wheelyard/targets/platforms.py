"""A target together with the oldest system that its wheels run on: what a platform tag says."""

from __future__ import annotations

import re
from dataclasses import dataclass

from wheelyard.base import host
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.targets import table
from wheelyard.targets.table import NO_VERSION, SystemVersion, Target

_TAG = re.compile(r"(?P<family>[a-z]+)(?:_(?P<major>\d+)_(?P<minor>\d+))?_(?P<machine>\w+)")
_MANYLINUX_2014: SystemVersion = (2, 17)


@dataclass(frozen=True, repr=False)
class Platform:
    """As a string, it is its tag."""

    target: Target
    version: SystemVersion = NO_VERSION
    """The oldest glibc or macOS that the wheel runs on."""

    @classmethod
    def of(cls, system: host.System, arch: str, version: SystemVersion | None = None) -> Platform:
        """With no version, the target's default. A target that is not in the table raises."""
        target = table.find(system, arch)
        return cls(target, max(version or target.default_version, target.oldest_version))

    @classmethod
    def of_host(cls) -> Platform:
        """This machine, with its own glibc on Linux."""
        return cls.of(host.system(), host.arch(), host.glibc())

    @classmethod
    def parse(cls, tag: str) -> Platform:
        match = _TAG.fullmatch(tag.replace("manylinux2014_", "manylinux_2_17_"))
        if match:
            version = (int(match["major"]), int(match["minor"])) if match["major"] else NO_VERSION
            for target in table.TARGETS:
                named = (target.tag_family, target.machine) == (match["family"], match["machine"])
                if named and _has_version(target, version):
                    _refuse_macos_minor_version(target, version, tag)
                    return cls(target, max(version, target.oldest_version))
        raise ConfigError(f'unknown platform "{tag}"', suggest(tag, _common_tags()))

    @property
    def system(self) -> host.System:
        return self.target.system

    @property
    def arch(self) -> str:
        return self.target.arch

    @property
    def machine(self) -> str:
        """The architecture as this system's wheel tags spell it."""
        return self.target.machine

    @property
    def is_host(self) -> bool:
        """Whether this machine has the same system and architecture."""
        return (self.system, self.arch) == (host.system(), host.arch())

    @property
    def tags(self) -> tuple[str, ...]:
        """The platform tags of its wheels."""
        family = self.target.tag_family
        if self.version == NO_VERSION:
            return (f"{family}_{self.machine}",)
        major, minor = self.version
        tag = f"{family}_{major}_{minor}_{self.machine}"
        if (family, self.version) == ("manylinux", _MANYLINUX_2014):
            return f"manylinux2014_{self.machine}", tag
        return (tag,)

    @property
    def slices(self) -> tuple[Platform, ...]:
        """One platform for each architecture in the wheel."""
        if not self.target.slices:
            return (self,)
        return tuple(Platform.of(self.system, arch, self.version) for arch in self.target.slices)

    @property
    def dotted_version(self) -> str:
        major, minor = self.version
        return f"{major}.{minor}"

    def __repr__(self) -> str:
        return self.tags[0]


def _has_version(target: Target, version: SystemVersion) -> bool:
    if target.versions:
        return version in target.versions
    if target.default_version == NO_VERSION:
        return version == NO_VERSION
    return version >= (10, 0)


def _refuse_macos_minor_version(target: Target, version: SystemVersion, tag: str) -> None:
    major, minor = version
    if target.system == "macos" and major > 10 and minor:
        raise ConfigError(
            f'installers ignore "{tag}": from macOS 11 on, the minor part is 0',
            f'Use "macosx_{major}_0_{target.machine}".',
        )


def _common_tags() -> list[str]:
    return [
        str(Platform(target, version))
        for target in table.TARGETS
        for version in target.versions or [target.default_version]
    ]
