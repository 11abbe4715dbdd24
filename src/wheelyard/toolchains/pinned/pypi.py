"""Install command-line tools from the package index, each of `TOOLS` in a locked environment of its own."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, child_env, files, host, process, terminal
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import uv

LOCKS = Path(__file__).with_name("locks")
# What `scripts/refresh_locks.py` resolves into `locks/NAME.txt`.
TOOLS = {
    "rattler": ["py-rattler"],
    "cmake": ["cmake", "ninja"],
    "pkgconf": ["pkgconf"],
    "auditwheel": ["auditwheel", "patchelf; sys_platform != 'win32'"],
    "abi3audit": ["abi3audit"],
    "twine": ["twine"],
    "pypi-metadata": ["trove-classifiers", "email-validator", "rfc3986", "packaging"],
    "attestations": ["pypi-attestations"],
    "cibuildwheel": ["cibuildwheel"],
    # For the Pythons that later releases have dropped, such as 3.8 and 3.13t.
    "cibuildwheel-3": ["cibuildwheel<4"],
    "delocate": ["delocate"],
    "delvewheel": ["delvewheel"],
    "zig": ["ziglang"],
}


@dataclass(frozen=True)
class Tool:
    """The virtual environment of one of `TOOLS`."""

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
        """Return the command that runs a module in the environment."""
        return [self.python, *process.ISOLATED, "-m", name]


def install(name: str, pins: Mapping[str, str]) -> Tool:
    """Install one of `TOOLS` in the user cache, unless it is already there."""

    def fill(folder: Path) -> None:
        uv.run("venv", "--allow-existing", "--python", uv.base_python(), folder, what=f"installing {name}")
        _install(name, pins, "--python", folder, "--compile-bytecode")

    return Tool(
        cache.entry(name, [files.digest(_lock(name)), _overrides(name, pins), uv.base_python()], fill)
    )


def requirement_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def versions(name: str, pins: Mapping[str, str]) -> dict[str, str]:
    """Return the versions of the packages that an entry of `TOOLS` names, without installing them."""
    locked = uv.versions(_lock(name).splitlines())
    usual = {package: locked[package] for package in map(requirement_name, TOOLS[name])}
    return usual | _overrides(name, pins)


def cmake_folders(pins: Mapping[str, str], platform: Platform | None = None) -> list[Path]:
    """Install CMake and Ninja for this host or for a container's `platform`, and return the folders of their binaries."""
    foreign = platform if platform and not platform.is_host else None

    def fill(folder: Path) -> None:
        if foreign:
            _install_for(foreign, "cmake", pins, folder)
        else:
            _install("cmake", pins, "--target", folder, f"--python={uv.base_python()}")

    key = [files.digest(_lock("cmake")), _overrides("cmake", pins), str(foreign or "")]
    folder = cache.entry("cmake", key, fill)
    ninja = next(path for path in folder.glob("*/ninja*") if path.parent.name in ("bin", "Scripts"))
    return [folder / "cmake/data/bin", ninja.parent]


@functools.cache
def _lock(name: str) -> str:
    return (LOCKS / f"{name}.txt").read_text()


def _overrides(name: str, pins: Mapping[str, str]) -> dict[str, str]:
    """Return the project's `pins` that apply to a tool. The pin of cibuildwheel does not apply to `cibuildwheel-3`."""
    if name == "cibuildwheel-3":
        return {}
    return {package: pins[package] for package in map(requirement_name, TOOLS[name]) if package in pins}


def _requirements(name: str, pins: Mapping[str, str]) -> list[str]:
    """Return a tool's lock, with its hashes, or plain pins if the project asks for other versions."""
    if not _overrides(name, pins):
        return [_lock(name)]
    return [f"{package}=={version}" for package, version in versions(name, pins).items()]


@contextlib.contextmanager
def _installing(name: str, pins: Mapping[str, str]) -> Iterator[str]:
    """Show that a tool is being installed, and yield the remedy for a failure."""
    wanted = [f"{package}=={version}" for package, version in versions(name, pins).items()]
    with terminal.activity(name) as activity:
        activity.step("installing " + " ".join(wanted))
        uv.require_access(wanted[0])
        yield (
            "Check `pins` in [tool.wheelyard]."
            if _overrides(name, pins)
            else "Check the network and the index."
        )


def _install(name: str, pins: Mapping[str, str], *options: str | Path) -> None:
    with _installing(name, pins) as remedy:
        uv.run(
            *("pip", "install", *options, "-r", "-"),
            what=f"installing {name}",
            remedy=remedy,
            requirements=_requirements(name, pins),
            env={"UV_CONSTRAINT": "", "UV_EXCLUDE_NEWER": "false"},
        )


def _install_for(platform: Platform, name: str, pins: Mapping[str, str], folder: Path) -> None:
    """Install a tool for another platform. pip does this, since uv has no name for most Linux platforms."""
    major, newest = platform.version
    usable = [Platform(platform.target, (major, minor)) for minor in range(newest, 0, -1)]
    options = [f"--platform={tag}" for older in usable for tag in older.tags]
    options += ["--only-binary=:all:", "--no-deps", "--no-user", "--no-cache-dir", f"--target={folder}"]
    with _installing(name, pins) as remedy, uv.configured() as installer, process.scratch() as scratch:
        files.write_text(scratch / "requirements.txt", "\n".join(_requirements(name, pins)))
        process.run(
            [sys.executable, "-m", "pip", "install", *options, "-r", scratch / "requirements.txt"],
            what=f"installing {name} for {platform}",
            remedy=remedy,
            env=child_env.pip() | installer,
        )
