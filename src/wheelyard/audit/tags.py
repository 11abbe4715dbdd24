"""The machines and Pythons that a wheel's tags promise, including platforms that wheelyard cannot build for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.tags import Tag

from wheelyard.project import targets
from wheelyard.project.targets import NO_VERSION, SystemVersion, with_modern_name

_FIRST_ARM_MACOS = (11, 0)
_SYSTEMS = {"manylinux": "linux", "musllinux": "linux", "macosx": "macos", "win": "windows"}

ALL_MINORS = range(100)


@dataclass(frozen=True)
class PlatformTag:
    """A parsed platform tag. A tag that names no machine, such as `any`, has no system and no architectures."""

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
        """The C library that the tag promises: `glibc`, `musl`, or "" for neither."""
        return {"manylinux": "glibc", "musllinux": "musl"}.get(self.text[:9], "")

    def oldest_system(self, arch: str) -> SystemVersion:
        """Return the oldest system version that the tag promises for an architecture.

        For arm64 that is at least macOS 11, even if a universal2 tag names an older version.
        """
        is_arm_mac = (self.system, arch) == ("macos", "aarch64")
        return max(self.version, _FIRST_ARM_MACOS) if is_arm_mac else self.version

    def __str__(self) -> str:
        return self.text


def python_minors(tag: Tag) -> range:
    """Return the minor versions of Python 3 that a tag serves."""
    match = re.fullmatch(r"[a-z]+3(\d*)", tag.interpreter)
    if not match:
        return range(0)
    first = int(match[1] or 0)
    return ALL_MINORS[first:] if _is_open_ended(tag) or not match[1] else range(first, first + 1)


def _is_open_ended(tag: Tag) -> bool:
    """Return whether a tag serves Pythons that are not released yet."""
    return tag.abi.startswith("abi3") or (tag.interpreter.startswith("py3") and tag.abi == "none")
