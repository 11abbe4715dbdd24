"""The machine that wheelyard runs on."""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from pathlib import Path
from typing import Literal, NamedTuple

System = Literal["linux", "macos", "windows"]
SYSTEMS: tuple[System, ...] = ("linux", "macos", "windows")
# What CMake calls each system.
CMAKE_SYSTEM: dict[System, str] = {"linux": "Linux", "macos": "Darwin", "windows": "Windows"}
# The variable in which each system looks for shared libraries.
LIBRARY_PATH: dict[System, str] = {
    "linux": "LD_LIBRARY_PATH",
    "macos": "DYLD_LIBRARY_PATH",
    "windows": "PATH",
}
WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""
SCRIPTS = "Scripts" if WINDOWS else "bin"
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def system() -> System:
    names: dict[str, System] = {"darwin": "macos", "win32": "windows"}
    return names.get(sys.platform, "linux")


def arch() -> str:
    """Return the processor's Linux name, such as `x86_64` or `aarch64`, on every system."""
    # platform.machine() starts a process on Windows.
    if sys.platform == "win32":
        name = sysconfig.get_platform().removeprefix("win-")
    else:
        name = os.uname().machine
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)


def glibc() -> tuple[int, int] | None:
    """Return the version of glibc, or None on a system without glibc."""
    if sys.platform != "linux":
        return None
    else:  # noqa: RET505 (lets mypy skip the branch on other systems)
        try:
            _, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()
            major, minor = version.split(".")[:2]
            return int(major), int(minor)
        except (ValueError, OSError):
            return None


class Size(NamedTuple):
    """A machine's number of processors, and its bytes of memory."""

    cpus: int
    memory: int


def size() -> Size:
    return Size(cpus(), memory())


def cpus() -> int:
    """Return how many processors this process may use."""
    if affinity := getattr(os, "sched_getaffinity", None):
        return len(affinity(0))
    return os.cpu_count() or 1


def owner() -> tuple[int, int] | None:
    """Return this process's user and group ids, or None on Windows."""
    if sys.platform == "win32":
        return None
    else:  # noqa: RET505
        return os.getuid(), os.getgid()


def memory() -> int:
    """Return how many bytes of memory this machine has, or this container may use."""
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_ulonglong * 8)(64)  # a MEMORYSTATUSEX: its own size, and then the total
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    else:  # noqa: RET505
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
        for file in _CGROUP_LIMITS:
            with contextlib.suppress(OSError, ValueError):  # with no limit, it says "max"
                limits.append(int(file.read_text()))
        return min(limits)
