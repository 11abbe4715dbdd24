"""Parse and write the platform tags of wheels."""

from __future__ import annotations

import re
from dataclasses import dataclass

from wheelyard.base import host
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.project import targets
from wheelyard.project.targets import NO_VERSION, SystemVersion, Target

_TAG = re.compile(r"(?P<family>[a-z]+)(?:_(?P<major>\d+)_(?P<minor>\d+))?_(?P<machine>\w+)")
# Older installers know these versions of glibc only by their legacy names.
_LEGACY_NAMES: dict[SystemVersion, str] = {
    (2, 5): "manylinux1",
    (2, 12): "manylinux2010",
    (2, 17): "manylinux2014",
}
_FIRST_MACOS_WITHOUT_MINORS = 11


@dataclass(frozen=True, repr=False)
class Platform:
    """A target, and the oldest system that its wheels run on. Its string form is its platform tag."""

    target: Target
    version: SystemVersion = NO_VERSION
    """The oldest glibc, musl or macOS that the wheel runs on."""

    @classmethod
    def of(cls, system: host.System, arch: str, version: SystemVersion | None = None) -> Platform:
        """Return a platform, by default at its target's default version. Raise if there is no such target."""
        target = targets.find(system, arch)
        return cls(target, max(version or target.default_version, target.oldest_version))

    @classmethod
    def of_host(cls) -> Platform:
        """Return this machine's platform, with its own version of glibc on Linux."""
        if host.system() == "linux" and not host.glibc():
            target = targets.find("linux", host.arch(), "musl")
            return cls(target, target.default_version)
        return cls.of(host.system(), host.arch(), host.glibc())

    @classmethod
    def parse(cls, tag: str) -> Platform:
        for target in targets.TARGETS:
            if tag and tag == target.whole_tag:
                return cls(target)
        match = _TAG.fullmatch(with_modern_name(tag))
        if match:
            version = (int(match["major"]), int(match["minor"])) if match["major"] else NO_VERSION
            for target in targets.TARGETS:
                named = (target.tag_family, target.machine) == (match["family"], match["machine"])
                if named and not target.whole_tag and _has_version(target, version):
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
        """The architecture as the system's wheel tags spell it."""
        return self.target.machine

    @property
    def is_host(self) -> bool:
        """Whether this machine has the platform's system, libc and architecture."""
        if self.system == "linux" and (self.target.libc == "glibc") != bool(host.glibc()):
            return False
        return (self.system, self.arch) == (host.system(), host.arch())

    @property
    def tags(self) -> tuple[str, ...]:
        """The platform tags that a wheel for this platform has."""
        if self.version == NO_VERSION:
            return (self.target.cibuildwheel_name,)
        major, minor = self.version
        if self.system == "macos" and major >= _FIRST_MACOS_WITHOUT_MINORS:
            minor = 0
        tag = f"{self.target.tag_family}_{major}_{minor}_{self.machine}"
        if self.target.libc == "glibc" and self.version in _LEGACY_NAMES:
            return f"{_LEGACY_NAMES[self.version]}_{self.machine}", tag
        return (tag,)

    @property
    def policy(self) -> str:
        """A Linux tag without its architecture, which is also the short name of PyPA's image for it."""
        return str(self).removesuffix(f"_{self.machine}")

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


def with_modern_name(text: str) -> str:
    """Replace each legacy name in a text, such as `manylinux2014` by `manylinux_2_17`."""
    for (major, minor), name in _LEGACY_NAMES.items():
        text = re.sub(rf"{name}(?!\d)", f"manylinux_{major}_{minor}", text)
    return text


def version_in_image_name(image: str) -> SystemVersion | None:
    """Return the version of glibc or musl that an image's name states, if it states one."""
    match = re.search(r"(?:many|musl)linux_(\d)_(\d+)", with_modern_name(image))
    return (int(match[1]), int(match[2])) if match else None


def _has_version(target: Target, version: SystemVersion) -> bool:
    if target.versions:
        newest = target.versions[-1]
        return version in target.versions or (version > newest and version[0] == newest[0])
    if target.default_version == NO_VERSION:
        return version == NO_VERSION
    return version >= (10, 0)


def _refuse_macos_minor_version(target: Target, version: SystemVersion, tag: str) -> None:
    major, minor = version
    if target.system == "macos" and major >= _FIRST_MACOS_WITHOUT_MINORS and minor:
        raise ConfigError(
            f'installers ignore "{tag}": from macOS 11 on, the minor part is 0',
            f'Use "macosx_{major}_0_{target.machine}".',
        )


def _common_tags() -> list[str]:
    return [
        str(Platform(target, version))
        for target in targets.TARGETS
        for version in [target.default_version, *sorted({*target.versions} & {*targets.LOCAL_GLIBCS})]
    ]
