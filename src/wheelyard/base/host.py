"""The machine that wheelyard runs on."""

from __future__ import annotations

import os
import sys
import sysconfig
from typing import Literal

System = Literal["linux", "macos", "windows"]
SYSTEMS: tuple[System, ...] = ("linux", "macos", "windows")
# What CMake calls each system.
CMAKE_SYSTEM: dict[System, str] = {"linux": "Linux", "macos": "Darwin", "windows": "Windows"}
# The variable in which each looks for shared libraries.
LIBRARY_PATH: dict[System, str] = {
    "linux": "LD_LIBRARY_PATH",
    "macos": "DYLD_LIBRARY_PATH",
    "windows": "PATH",
}
WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""
SCRIPTS = "Scripts" if WINDOWS else "bin"


def system() -> System:
    names: dict[str, System] = {"darwin": "macos", "win32": "windows"}
    return names.get(sys.platform, "linux")


def arch() -> str:
    """The processor by its Linux name, such as `x86_64` or `aarch64`, on every system."""
    # platform.machine() starts a process on Windows.
    if sys.platform == "win32":
        name = sysconfig.get_platform().removeprefix("win-")
    else:
        name = os.uname().machine
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)


def glibc() -> tuple[int, int] | None:
    """The version of glibc, or None on a system without it."""
    if sys.platform != "linux":
        return None
    else:  # noqa: RET505 (lets mypy skip the branch on other systems)
        try:
            _, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()
            major, minor = version.split(".")[:2]
            return int(major), int(minor)
        except (ValueError, OSError):
            return None


def cpus() -> int:
    """How many processors this process may use."""
    if affinity := getattr(os, "sched_getaffinity", None):
        return len(affinity(0))
    return os.cpu_count() or 1


def owner() -> tuple[int, int] | None:
    """The user and group ids, where the system has them."""
    if sys.platform == "win32":
        return None
    else:  # noqa: RET505
        return os.getuid(), os.getgid()
