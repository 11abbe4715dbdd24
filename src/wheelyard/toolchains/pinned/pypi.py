"""Command-line tools from the Python package index, each set in a locked environment of its own."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, files, host, terminal
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv

LOCKS = Path(__file__).with_name("locks")
# What `scripts/refresh_locks.py` resolves into `locks/NAME.txt`.
TOOLS = {
    "rattler": ["py-rattler"],
    "cmake": ["cmake", "ninja"],
    "auditwheel": ["auditwheel", "patchelf; sys_platform != 'win32'"],
    "abi3audit": ["abi3audit"],
    "twine": ["twine"],
    "cibuildwheel": ["cibuildwheel"],
    "cibuildwheel-py38": ["cibuildwheel<4"],  # the last line of releases that builds for Python 3.8
    "delocate": ["delocate"],
    "delvewheel": ["delvewheel"],
    "zig": ["ziglang"],
}


@dataclass(frozen=True)
class Tool:
    """An installed environment."""

    folder: Path

    @property
    def python(self) -> Path:
        return uv.python_of(self.folder)

    @property
    def bin(self) -> Path:
        return self.folder / host.SCRIPTS

    @property
    def site(self) -> Path:
        return uv.site_of(self.folder)

    def module(self, name: str) -> list[str | Path]:
        """The command that runs one of its modules."""
        return [self.python, "-I", "-m", name]


def requirement_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


@functools.cache
def _lock(name: str) -> str:
    return (LOCKS / f"{name}.txt").read_text()


def _overrides(name: str, pins: Mapping[str, str]) -> dict[str, str]:
    """The project's `pins` that apply to a set. Python 3.8's cibuildwheel cannot follow the usual one's."""
    if name == "cibuildwheel-py38":
        return {}
    return {package: pins[package] for package in map(requirement_name, TOOLS[name]) if package in pins}


def versions(name: str, pins: Mapping[str, str]) -> dict[str, str]:
    """The versions of a set's own tools, without installing them."""
    locked = uv.versions(_lock(name).splitlines())
    usual = {package: locked[package] for package in map(requirement_name, TOOLS[name])}
    return usual | _overrides(name, pins)


def _install(name: str, pins: Mapping[str, str], *options: str | Path) -> None:
    overridden = _overrides(name, pins)
    wanted = [f"{package}=={version}" for package, version in versions(name, pins).items()]
    with terminal.activity(name) as activity:
        activity.step("installing " + " ".join(wanted))
        uv.require_access(wanted[0])
        uv.run(
            *("pip", "install", *options, "-r", "-"),
            what=f"installing {name}",
            remedy="Check `pins` in [tool.wheelyard]." if overridden else "Check the network and the index.",
            requirements=wanted if overridden else [_lock(name)],
            env={"UV_CONSTRAINT": "", "UV_EXCLUDE_NEWER": "false"},
        )


def install(name: str, pins: Mapping[str, str]) -> Tool:
    """One of TOOLS, from the user cache."""

    def fill(folder: Path) -> None:
        uv.run("venv", "--allow-existing", "--python", uv.base_python(), folder, what=f"installing {name}")
        _install(name, pins, "--python", folder, "--compile-bytecode")

    return Tool(
        cache.entry(name, [files.digest(_lock(name)), _overrides(name, pins), uv.base_python()], fill)
    )


def cmake_folders(pins: Mapping[str, str], platform: Platform | None = None) -> list[Path]:
    """The folders with the real CMake and Ninja, for this host or for a container. They need no Python."""
    target = [f"--python={uv.base_python()}"]
    foreign_platform = ""
    if platform and not platform.is_host:
        target = uv.target(Python(12), platform)
        foreign_platform = uv.platform_option(platform)

    def fill(folder: Path) -> None:
        _install("cmake", pins, "--target", folder, *target)

    key = [files.digest(_lock("cmake")), _overrides("cmake", pins), foreign_platform]
    folder = cache.entry("cmake", key, fill)
    ninja = next(path for path in folder.glob("*/ninja*") if path.parent.name in ("bin", "Scripts"))
    return [folder / "cmake/data/bin", ninja.parent]
