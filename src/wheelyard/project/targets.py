"""The machines that wheels are built for, each tool's names for them, and their platform tags.

A new target is a new row of `TARGETS`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from wheelyard.base import host
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.base.host import System

SystemVersion = tuple[int, int]
"""A version of glibc, of musl or of macOS."""
NO_VERSION: SystemVersion = (0, 0)
# The versions of glibc that the local route has a sysroot for.
LOCAL_GLIBCS: tuple[SystemVersion, ...] = ((2, 17), (2, 28), (2, 34))


@dataclass(frozen=True)
class Architecture:
    """A processor that wheel tags can name, even one that wheelyard cannot build for, and its id in each binary format."""

    name: str
    aliases: tuple[str, ...] = ()
    elf_machine: int = 0
    macho_cpu: int = 0
    pe_machine: int = 0


ARCHITECTURES = (
    Architecture("x86_64", ("amd64", "x64"), elf_machine=62, macho_cpu=0x1000007, pe_machine=0x8664),
    Architecture("aarch64", ("arm64",), elf_machine=183, macho_cpu=0x100000C, pe_machine=0xAA64),
    Architecture("i686", ("i386", "win32"), elf_machine=3, macho_cpu=7, pe_machine=0x14C),
    Architecture("armv7l", ("armv7", "armhf"), elf_machine=40),
    Architecture("ppc64le", ("ppc64", "ppc64el"), elf_machine=21),
    Architecture("s390x", elf_machine=22),
    Architecture("riscv64", elf_machine=243),
    Architecture("loongarch64", elf_machine=258),
    Architecture("universal2"),
)


@dataclass(frozen=True, kw_only=True)
class Target:
    """A system, a libc and an architecture. A field that names the target for a tool is empty if the tool lacks it.

    A Linux target needs CMake and Ninja wheels on the index, since they are mounted into its container. With no
    `gcc_hosts`, the local route skips its cells. With no `emulator`, they are tested in their image. With no
    `uv_triple`, uv runs in that image too. With no `conda_subdir`, they are built without wheelyard's ccache.
    """

    system: System
    arch: str
    """The name of one of `ARCHITECTURES`, which is the same on every system."""
    libc: str = ""

    tag_family: str
    """The start of the platform tag, such as `manylinux`."""
    machine: str
    """The end of the platform tag, such as `arm64`."""
    whole_tag: str = ""
    """The platform tag if, like `win32`, it is not made of `tag_family` and `machine`."""
    default_version: SystemVersion = NO_VERSION
    oldest_version: SystemVersion = NO_VERSION
    """The oldest system that exists for the target. An older version in a tag is raised to it."""
    first_tag: SystemVersion = NO_VERSION
    """The oldest version of glibc or musl that a tag may name."""
    slices: tuple[str, ...] = ()
    """The architectures in a fat binary."""
    wider_arch: str = ""
    """For a 32-bit target, the 64-bit architecture that can run its programs."""

    conda_subdir: str = ""
    uv_triple: str = ""
    """The value of uv's `--python-platform`. `{glibc}` stands for the minor version of glibc."""
    oci_platform: str = ""
    nuget_runtime: str = ""
    gcc_triple: str = ""
    gcc_hosts: tuple[str, ...] = ()
    """The host architectures for which conda-forge has a GCC for `gcc_triple`."""
    zig_triple: str = ""
    dlltool_machine: str = ""
    msvc_tools: str = ""
    """The end of the name of the Visual Studio component that has the target's compilers."""
    emulator: str = ""
    """The conda-forge package, and program, that runs the target's programs on x86_64 Linux."""
    emulated_cpu: str = "max"
    """The processor that qemu imitates, as `-cpu` names it."""
    github_runner: str = ""
    azure_image: str = ""

    @property
    def cibuildwheel_name(self) -> str:
        """The end of cibuildwheel's build identifiers for the target."""
        return self.whole_tag or f"{self.tag_family}_{self.machine}"


def _manylinux(arch: str, oci_platform: str, *, oldest: int, default: int = 28, **names: Any) -> Target:
    """Return a manylinux target. `oldest` and `default` are minor versions of glibc."""
    return _linux(arch, oci_platform, "glibc", "manylinux", (2, default), (2, oldest), names)


def _musllinux(arch: str, oci_platform: str, **names: Any) -> Target:
    return _linux(arch, oci_platform, "musl", "musllinux", (1, 2), (1, 1), names)


def _linux(
    arch: str,
    oci_platform: str,
    libc: str,
    tag_family: str,
    default_version: SystemVersion,
    first_tag: SystemVersion,
    names: dict[str, Any],
) -> Target:
    is_arm = arch in ("aarch64", "armv7l")
    return Target(
        system="linux",
        arch=arch,
        libc=libc,
        tag_family=tag_family,
        machine=arch,
        default_version=default_version,
        first_tag=first_tag,
        oci_platform=oci_platform,
        github_runner="ubuntu-24.04-arm" if is_arm else "ubuntu-24.04",
        azure_image="ubuntu-24.04",
        **names,
    )


TARGETS = [
    _manylinux(
        "x86_64",
        "linux/amd64",
        oldest=5,
        conda_subdir="linux-64",
        uv_triple="x86_64-manylinux_2_{glibc}",
        nuget_runtime="linux-x64",
        gcc_triple="x86_64-conda-linux-gnu",
        gcc_hosts=("x86_64",),
    ),
    _manylinux(
        "aarch64",
        "linux/arm64",
        oldest=17,
        conda_subdir="linux-aarch64",
        uv_triple="aarch64-manylinux_2_{glibc}",
        nuget_runtime="linux-arm64",
        gcc_triple="aarch64-conda-linux-gnu",
        gcc_hosts=("x86_64", "aarch64"),
        emulator="qemu-execve-aarch64",
        # `max` has SME, and there the OpenBLAS in numpy's wheels multiplies matrices wrongly.
        emulated_cpu="neoverse-n1",
    ),
    _manylinux("i686", "linux/386", oldest=5, wider_arch="x86_64", nuget_runtime="linux-x86"),
    _manylinux(
        "armv7l", "linux/arm/v7", oldest=17, default=31, wider_arch="aarch64", nuget_runtime="linux-arm"
    ),
    _manylinux("ppc64le", "linux/ppc64le", oldest=17, nuget_runtime="linux-ppc64le"),
    _manylinux("s390x", "linux/s390x", oldest=17, nuget_runtime="linux-s390x"),
    _manylinux("riscv64", "linux/riscv64", oldest=31, default=39, nuget_runtime="linux-riscv64"),
    _musllinux(
        "x86_64", "linux/amd64", uv_triple="x86_64-unknown-linux-musl", nuget_runtime="linux-musl-x64"
    ),
    _musllinux(
        "aarch64", "linux/arm64", uv_triple="aarch64-unknown-linux-musl", nuget_runtime="linux-musl-arm64"
    ),
    _musllinux("i686", "linux/386", wider_arch="x86_64", nuget_runtime="linux-musl-x86"),
    _musllinux("armv7l", "linux/arm/v7", wider_arch="aarch64", nuget_runtime="linux-musl-arm"),
    _musllinux("ppc64le", "linux/ppc64le", nuget_runtime="linux-musl-ppc64le"),
    _musllinux("s390x", "linux/s390x", nuget_runtime="linux-musl-s390x"),
    _musllinux("riscv64", "linux/riscv64", nuget_runtime="linux-musl-riscv64"),
    Target(
        system="macos",
        arch="x86_64",
        tag_family="macosx",
        machine="x86_64",
        default_version=(10, 15),
        conda_subdir="osx-64",
        uv_triple="x86_64-apple-darwin",
        nuget_runtime="osx-x64",
        zig_triple="x86_64-macos",
        github_runner="macos-15-intel",
        azure_image="macOS-15",
    ),
    Target(
        system="macos",
        arch="aarch64",
        tag_family="macosx",
        machine="arm64",
        default_version=(11, 0),
        oldest_version=(11, 0),
        conda_subdir="osx-arm64",
        uv_triple="aarch64-apple-darwin",
        nuget_runtime="osx-arm64",
        zig_triple="aarch64-macos",
        github_runner="macos-15",
        azure_image="macOS-15",
    ),
    Target(
        system="macos",
        arch="universal2",
        tag_family="macosx",
        machine="universal2",
        default_version=(10, 15),
        slices=("x86_64", "aarch64"),
        nuget_runtime="osx",
        github_runner="macos-15",
        azure_image="macOS-15",
    ),
    Target(
        system="windows",
        arch="x86_64",
        tag_family="win",
        machine="amd64",
        conda_subdir="win-64",
        uv_triple="x86_64-pc-windows-msvc",
        nuget_runtime="win-x64",
        zig_triple="x86_64-windows-gnu",
        dlltool_machine="i386:x86-64",
        msvc_tools="x86.x64",
        github_runner="windows-2025",
        azure_image="windows-2025",
    ),
    Target(
        system="windows",
        arch="aarch64",
        tag_family="win",
        machine="arm64",
        conda_subdir="win-arm64",
        uv_triple="aarch64-pc-windows-msvc",
        nuget_runtime="win-arm64",
        zig_triple="aarch64-windows-gnu",
        dlltool_machine="arm64",
        msvc_tools="ARM64",
        github_runner="windows-11-arm",
        azure_image="windows-2025",
    ),
    Target(
        system="windows",
        arch="i686",
        tag_family="win",
        machine="x86",
        whole_tag="win32",
        wider_arch="x86_64",
        uv_triple="i686-pc-windows-msvc",
        nuget_runtime="win-x86",
        msvc_tools="x86.x64",
        github_runner="windows-2025",
        azure_image="windows-2025",
    ),
]


def architecture_named(spelling: str) -> Architecture | None:
    """Return the architecture whose name or alias is `spelling`, if there is one."""
    return next((item for item in ARCHITECTURES if spelling in (item.name, *item.aliases)), None)


def canonical_architecture(spelling: str) -> str:
    """Return an architecture's Linux name, such as `aarch64` for `arm64`. An unknown spelling is returned as it is."""
    architecture = architecture_named(spelling)
    return architecture.name if architecture else spelling


def architectures(system: System | None = None) -> list[str]:
    """Return the architectures that have a target, on one system or on any."""
    return list(dict.fromkeys(target.arch for target in TARGETS if system in (None, target.system)))


def find(system: System, arch: str, libc: str = "") -> Target:
    """Return the target for a system and an architecture. On Linux, `libc` defaults to glibc."""
    for target in TARGETS:
        if (target.system, target.arch) == (system, arch) and libc in ("", target.libc):
            return target
    known = ", ".join(architectures(system))
    raise ConfigError(f"wheelyard has no {system} target for {arch}", f"It builds for {known}.")


def of_identifier(identifier: str) -> Target | None:
    """Return the target of a cibuildwheel identifier, if wheelyard has that target."""
    name = identifier.partition("-")[2]
    return next((target for target in TARGETS if target.cibuildwheel_name == name), None)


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
        target = find(system, arch)
        return cls(target, max(version or target.default_version, target.oldest_version))

    @classmethod
    def of_host(cls) -> Platform:
        """Return this machine's platform, with its own version of glibc on Linux."""
        if host.system() == "linux" and not host.glibc():
            target = find("linux", host.arch(), "musl")
            return cls(target, target.default_version)
        return cls.of(host.system(), host.arch(), host.glibc())

    @classmethod
    def parse(cls, tag: str) -> Platform:
        for target in TARGETS:
            if tag and tag == target.whole_tag:
                return cls(target)
        match = _TAG.fullmatch(with_modern_name(tag))
        if match:
            version = (int(match["major"]), int(match["minor"])) if match["major"] else NO_VERSION
            for target in TARGETS:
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
    def sysroot(self) -> Platform:
        """The platform of the local route's sysroot: the newest that is no newer than this, or else the oldest."""
        old_enough = [version for version in LOCAL_GLIBCS if version <= self.version]
        return Platform(self.target, max(old_enough, default=min(LOCAL_GLIBCS)))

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
    if target.libc:
        return version >= target.first_tag and version[0] == target.first_tag[0]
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
        for target in TARGETS
        for version in [target.default_version, *(LOCAL_GLIBCS if target.libc == "glibc" else ())]
        if version >= target.first_tag
    ]
