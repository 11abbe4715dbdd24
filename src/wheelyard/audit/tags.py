"""TODO."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from wheelyard.project import targets
from wheelyard.project.platforms import with_modern_name
from wheelyard.project.targets import NO_VERSION, SystemVersion

# WAS What any platform tag promises, including those that wheelyard cannot build for.


_FIRST_ARM_MACOS = (11, 0)
_SYSTEMS = {"manylinux": "linux", "musllinux": "linux", "macosx": "macos", "win": "windows"}


@dataclass(frozen=True)
class PlatformTag:
    """A tag, taken apart. One that names no machine, such as `any`, has no system and no architectures."""

    text: str
    system: str = ""
    arches: tuple[str, ...] = ()
    version: SystemVersion = NO_VERSION

    @classmethod
    def parse(cls, text: str) -> PlatformTag:
        modern = with_modern_name(text).replace("win32", "win_i686")
        match = re.fullmatch(r"([a-z]+)(?:_(\d+)_(\d+))?_(.+)", modern)
        if not match:
            return cls(text)
        family, major, minor, machine = match.groups()
        arches = (
            ("x86_64", "aarch64") if machine == "universal2" else (targets.canonical_architecture(machine),)
        )
        version = (int(major), int(minor)) if major else NO_VERSION
        return cls(text, _SYSTEMS.get(family, family), arches, version)

    @property
    def is_manylinux(self) -> bool:
        return self.text.startswith("manylinux")

    @property
    def libc(self) -> str:
        """`glibc` or `musl`, if the tag promises either."""
        return {"manylinux": "glibc", "musllinux": "musl"}.get(self.text[:9], "")

    def oldest_system(self, arch: str) -> SystemVersion:
        """A universal2 tag may name a macOS from before there was any for arm64."""
        is_arm_mac = (self.system, arch) == ("macos", "aarch64")
        return max(self.version, _FIRST_ARM_MACOS) if is_arm_mac else self.version

    def __str__(self) -> str:
        return self.text


# WAS Which versions of Python 3 a tag, or a `Requires-Python`, lets in.


ALL_MINORS = range(100)
_PATCHES = range(40)


def is_open_ended(tag: Tag) -> bool:
    """Whether it serves Pythons that are not out yet."""
    return tag.abi.startswith("abi3") or (tag.interpreter.startswith("py3") and tag.abi == "none")


def python_minors(tag: Tag) -> range:
    match = re.fullmatch(r"[a-z]+3(\d*)", tag.interpreter)
    if not match:
        return range(0)
    first = int(match[1] or 0)
    return ALL_MINORS[first:] if is_open_ended(tag) or not match[1] else range(first, first + 1)


def admits_minor(required: SpecifierSet, minor: int) -> bool:
    """Some release of Python 3.`minor`."""
    return any(f"3.{minor}.{patch}" in required for patch in _PATCHES)
