"""The Pythons and platforms that wheels can be built for."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from wheelyard.base.errors import ConfigError, suggest
from wheelyard.base.host import OS

PYTHONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t")
DEFAULT_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
GLIBCS = ((2, 17), (2, 28), (2, 34))
_ARM_MACOS = (11, 0)


@dataclass(frozen=True, order=True)
class Python:
    minor: int
    free_threaded: bool = False

    @classmethod
    def parse(cls, name: str) -> Python:
        if name not in PYTHONS:
            raise ConfigError(f'unknown Python "{name}"', suggest(re.sub("^(cp|py)3", "3.", name), PYTHONS))
        return cls(int(name[2:].rstrip("t")), name.endswith("t"))

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def abi(self) -> str:
        return f"cp3{self.minor}{'t' * self.free_threaded}"

    def __str__(self) -> str:
        return self.version + "t" * self.free_threaded


@dataclass(frozen=True)
class Platform:
    os: OS
    arch: str
    """`x86_64`, `aarch64` or `universal2`, on every system."""
    version: tuple[int, int] = (0, 0)
    """The oldest glibc or macOS that the wheel runs on."""

    @classmethod
    def parse(cls, tag: str) -> Platform:
        if match := re.fullmatch(r"manylinux(?:2014|_2_(\d+))_(x86_64|aarch64)", tag):
            if (glibc := (2, int(match[1] or 17))) in GLIBCS:
                return cls("linux", match[2], glibc)
        elif match := re.fullmatch(r"macosx_(1[1-9]|[2-9]\d|10)_(\d+)_(x86_64|arm64|universal2)", tag):
            major, minor = int(match[1]), int(match[2])
            if major > 10 and minor:
                remedy = f'Use "macosx_{major}_0_{match[3]}".'
                raise ConfigError(f'installers ignore "{tag}": from macOS 11 on, the minor part is 0', remedy)
            whole = cls("macos", "universal2", (major, minor))
            return whole if match[3] == "universal2" else whole.slices[match[3] == "arm64"]
        elif tag in ("win_amd64", "win_arm64"):
            return cls("windows", "x86_64" if tag == "win_amd64" else "aarch64")
        raise ConfigError(f'unknown platform "{tag}"', suggest(tag, COMMON_PLATFORMS))

    @classmethod
    def default(cls, system: OS, arch: str) -> Platform:
        versions = {"linux": (2, 28), "macos": _ARM_MACOS if arch == "aarch64" else (10, 15)}
        return cls(system, arch, versions.get(system, (0, 0)))

    @property
    def machine(self) -> str:
        """The architecture as this system's wheel tags spell it."""
        if self.os == "linux":
            return self.arch
        intel = "amd64" if self.os == "windows" else "x86_64"
        return {"aarch64": "arm64", "x86_64": intel}.get(self.arch, self.arch)

    @property
    def family(self) -> str:
        """What its tags start with."""
        return {"linux": "manylinux", "macos": "macosx", "windows": "win"}[self.os]

    @property
    def tags(self) -> tuple[str, ...]:
        """The platform tags of its wheels."""
        major, minor = self.version
        if self.os == "windows":
            return (f"win_{self.machine}",)
        tag = f"{self.family}_{major}_{minor}_{self.machine}"
        return (f"manylinux2014_{self.arch}", tag) if self.version == (2, 17) else (tag,)

    @property
    def slices(self) -> tuple[Platform, ...]:
        """One platform for each architecture in the wheel."""
        if self.arch != "universal2":
            return (self,)
        arm = replace(self, arch="aarch64", version=max(self.version, _ARM_MACOS))
        return replace(self, arch="x86_64"), arm

    @property
    def release(self) -> str:
        return "{}.{}".format(*self.version)

    def __str__(self) -> str:
        return self.tags[0]


COMMON_PLATFORMS = (
    *(str(Platform("linux", arch, glibc)) for glibc in GLIBCS for arch in ("x86_64", "aarch64")),
    "macosx_10_15_x86_64",
    "macosx_11_0_arm64",
    "macosx_10_15_universal2",
    "win_amd64",
    "win_arm64",
)
