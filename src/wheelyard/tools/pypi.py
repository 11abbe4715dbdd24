"""Command-line tools from the Python package index, each set in a locked environment of its own."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, files, host, terminal
from wheelyard.tools import uv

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
    folder: Path

    @property
    def python(self) -> Path:
        return uv.python_of(self.folder)

    @property
    def bin(self) -> Path:
        return self.folder / host.SCRIPTS

    @property
    def site(self) -> Path:
        return next(self.folder.glob("Lib/site-packages" if host.WINDOWS else "lib/python*/site-packages"))

    def module(self, name: str) -> list[str | Path]:
        return [self.python, "-I", "-m", name]


def requirement_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


@functools.cache
def _lock(name: str) -> str:
    return (LOCKS / f"{name}.txt").read_text()


def _overrides(name: str, pins: Mapping[str, str]) -> dict[str, str]:
    direct = [] if name.endswith("-py38") else map(requirement_name, TOOLS[name])
    return {package: pins[package] for package in direct if package in pins}


def versions(name: str, pins: Mapping[str, str]) -> dict[str, str]:
    """The versions of a set's own tools, without installing them."""
    locked = uv.versions(_lock(name).splitlines())
    return {package: locked[package] for package in map(requirement_name, TOOLS[name])} | _overrides(name, pins)


def install(name: str, pins: Mapping[str, str]) -> Tool:
    overridden = _overrides(name, pins)

    def fill(folder: Path) -> None:
        wanted = [f"{package}=={version}" for package, version in versions(name, pins).items()]
        with terminal.activity(name) as activity:
            activity.step("installing " + " ".join(wanted))
            what = f"installing {name}"
            uv.run("venv", "--allow-existing", "--python", uv.base_python(), folder, what=what)
            uv.run(
                *("pip", "install", "--python", folder, "--compile-bytecode", "--link-mode=copy", "-r", "-"),
                what=what,
                remedy="Check `pins` in [tool.wheelyard]." if overridden else "Check the network and the index.",
                requirements=wanted if overridden else [_lock(name)],
                env={"UV_CONSTRAINT": "", "UV_EXCLUDE_NEWER": "false"},
            )

    return Tool(cache.entry(name, [files.digest(_lock(name)), overridden, uv.base_python()], fill))
