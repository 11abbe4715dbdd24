"""Every kind of machine that wheels are built for, and what each tool calls it. One row is one target."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.base.errors import ConfigError
from wheelyard.base.host import System

SystemVersion = tuple[int, int]
"""A version of glibc or of macOS."""
NO_VERSION: SystemVersion = (0, 0)
GLIBCS: tuple[SystemVersion, ...] = ((2, 17), (2, 28), (2, 34))


@dataclass(frozen=True, kw_only=True)
class Target:
    """A system, a libc and an architecture. A tool's name for it is empty where that tool cannot serve it."""

    system: System
    arch: str
    """One of `ARCHITECTURES`, spelt the same on every system."""
    libc: str = ""

    tag_family: str
    """What its platform tags start with."""
    machine: str
    """What they end with."""
    default_version: SystemVersion = NO_VERSION
    oldest_version: SystemVersion = NO_VERSION
    """A tag that names an older version means this one."""
    versions: tuple[SystemVersion, ...] = ()
    """The only versions that a tag may name. If none is listed, any."""
    slices: tuple[str, ...] = ()
    """The architectures in a fat binary."""

    conda_subdir: str = ""
    uv_triple: str = ""
    """For `--python-platform`. `{glibc}` is the minor version."""
    oci_platform: str = ""
    nuget_runtime: str = ""
    gcc_triple: str = ""
    gcc_hosts: tuple[str, ...] = ()
    """The architectures on which conda-forge has that compiler."""
    zig_triple: str = ""
    dlltool_machine: str = ""
    msvc_tools: str = ""
    """How the name of Visual Studio's component with its compilers ends."""
    emulator: str = ""
    """The conda-forge package, and program, that runs it on x86_64 Linux."""
    github_runner: str = ""
    azure_image: str = ""


TARGETS = [
    Target(
        system="linux",
        arch="x86_64",
        libc="glibc",
        tag_family="manylinux",
        machine="x86_64",
        default_version=(2, 28),
        versions=GLIBCS,
        conda_subdir="linux-64",
        uv_triple="x86_64-manylinux_2_{glibc}",
        oci_platform="linux/amd64",
        nuget_runtime="linux-x64",
        gcc_triple="x86_64-conda-linux-gnu",
        gcc_hosts=("x86_64",),
        github_runner="ubuntu-24.04",
        azure_image="ubuntu-24.04",
    ),
    Target(
        system="linux",
        arch="aarch64",
        libc="glibc",
        tag_family="manylinux",
        machine="aarch64",
        default_version=(2, 28),
        versions=GLIBCS,
        conda_subdir="linux-aarch64",
        uv_triple="aarch64-manylinux_2_{glibc}",
        oci_platform="linux/arm64",
        nuget_runtime="linux-arm64",
        gcc_triple="aarch64-conda-linux-gnu",
        gcc_hosts=("x86_64", "aarch64"),
        emulator="qemu-execve-aarch64",
        github_runner="ubuntu-24.04-arm",
        azure_image="ubuntu-24.04",
    ),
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
]


def architectures(system: System | None = None) -> list[str]:
    """Those that have a row, on one system or on any."""
    return list(dict.fromkeys(target.arch for target in TARGETS if system in (None, target.system)))


def find(system: System, arch: str) -> Target:
    """The first row for a system and an architecture."""
    for target in TARGETS:
        if (target.system, target.arch) == (system, arch):
            return target
    known = ", ".join(architectures(system))
    raise ConfigError(f"wheelyard has no {system} target for {arch}", f"It builds for {known}.")
