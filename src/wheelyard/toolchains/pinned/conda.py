"""Compilers, Pythons and other programs from conda-forge, installed without root."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelyard.base import cache, files, host, process, terminal
from wheelyard.config.model import Config
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import pypi

LOCK = pypi.LOCKS / "conda.json"
GCC = "14.3"
GCC_FOR_OLD_CUDA = "11.4"


@dataclass(frozen=True)
class Packages:
    """A prefix to install. If the lock does not cover it, it is solved once and the solution kept."""

    name: str
    subdir: str
    specs: tuple[str, ...]
    glibc: str = "2.17"

    @property
    def key(self) -> str:
        return f"{self.subdir}: {', '.join(self.specs)}"


def host_subdir() -> str:
    return Platform.of_host().target.conda_subdir


def python(version: Python, on: str = "") -> Packages:
    build = version.abi if version.minor >= 13 else "cpython"
    return Packages(f"python-{version}", on or host_subdir(), (f"python {version.version}.* *_{build}",))


def compilers(platform: Platform, gcc: str = GCC, on: str = "") -> Packages:
    """GCC for a platform, with that platform's glibc."""
    target = platform.target.conda_subdir
    specs = (f"gxx_impl_{target} {gcc}.*", f"sysroot_{target} {platform.dotted_version}.*")
    return Packages(f"gcc-{gcc}-{platform}", on or host_subdir(), specs, platform.dotted_version)


def emulator(platform: Platform, on: str = "") -> Packages:
    """qemu, and a system for it that is new enough for today's wheels."""
    major, minor = max(platform.version, (2, 28))
    specs = (platform.target.emulator, f"sysroot_{platform.target.conda_subdir} {major}.{minor}.*")
    return Packages("qemu", on or host_subdir(), specs, "2.28")


def programs(*names: str, on: str = "") -> Packages:
    return Packages(names[0].split()[0], on or host_subdir(), names)


@functools.cache
def _lock() -> dict[str, list[str]]:
    return dict(json.loads(LOCK.read_text()))


class Conda:
    def __init__(self, config: Config) -> None:
        self._pins = config.pins
        self._channel = os.environ.get("WHEELYARD_CONDA_MIRROR") or config.conda_mirror or "conda-forge"

    def call(self, what: str, **request: Any) -> process.Result:
        return process.run(
            [pypi.install("rattler", self._pins).python, "-I", Path(__file__).with_name("rattler_helper.py")],
            what=what,
            remedy="Check the network and the package names, or set `conda-mirror`.",
            stdin=json.dumps({"channel": self._channel, **request}).encode(),
            capture="specs" in request,
        )

    def solve(self, packages: Packages) -> list[str]:
        request = {"subdir": packages.subdir, "specs": packages.specs, "glibc": packages.glibc}
        with process.scratch() as scratch:
            return list(
                json.loads(self.call(f"resolving {packages.key}", cache=str(scratch), **request).text)
            )

    def contents(self, packages: Packages) -> list[str]:
        """Each package's file, hash and size."""
        if locked := _lock().get(packages.key):
            return locked

        def fill(folder: Path) -> None:
            with terminal.activity(packages.name) as activity:
                activity.step(f"resolving {', '.join(packages.specs)}")
                files.write_json(folder / "solution.json", self.solve(packages))

        folder = cache.entry(f"solution-{packages.name}", [packages.key, packages.glibc], fill)
        return list(json.loads((folder / "solution.json").read_text()))

    def version(self, packages: Packages, name: str) -> str:
        parts = (line.split()[0].partition("/")[2].rsplit("-", 2) for line in self.contents(packages))
        return next((version for package, version, _ in parts if package == name), "")

    def unpack(self, contents: Sequence[str], on: str, folder: Path, final_prefix: str | None = None) -> None:
        if on.startswith("osx") and host.system() != "macos":
            on = host_subdir()  # or py-rattler would call codesign, for programs that never run here
        # Downloads sit beside the prefix and go when it is done: files are linked, so nothing is copied.
        downloads = folder.with_name(f"{folder.name}.downloads")
        with process.afterwards(folder=str(downloads)):
            request = {
                "packages": contents,
                "subdir": on,
                "prefix": str(folder),
                "final-prefix": final_prefix,
            }
            self.call("installing from conda-forge", cache=str(downloads), **request)

    def install(
        self, packages: Packages, adjust: Callable[[Path], object] | None = None, revision: object = ""
    ) -> Path:
        """The installed prefix. `adjust` edits it once, and `revision` must change when `adjust` does."""
        contents = self.contents(packages)

        def fill(folder: Path) -> None:
            pypi.install("rattler", self._pins)
            with terminal.activity(packages.name) as activity:
                download = terminal.size(sum(int(line.split()[2]) for line in contents))
                activity.step(f"installing for {packages.subdir} ({download})")
                self.unpack(contents, packages.subdir, folder)
            if adjust:
                adjust(folder)

        return cache.entry(packages.name, [contents, revision], fill)
