"""The interface of an executor."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from wheelyard.base import host, process
from wheelyard.base.errors import Unavailable
from wheelyard.plan.cells import Backend
from wheelyard.records.kinds import ExecutorKind
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.toolchains.pinned.toolbox import Toolbox


class NoHardwareError(Unavailable):
    """Nothing here can run the wheel. It is the one thing that a waiver excuses."""


@dataclass(frozen=True)
class ExecutorRequest:
    """What must be run."""

    backend: Backend
    platform: Platform
    """One slice of the backend's."""
    toolbox: Toolbox


@dataclass(frozen=True)
class Sandbox:
    """A clean Python environment to install into and to test in. An executor may give a subclass."""

    folder: Path
    site_packages: Path
    install_options: Sequence[str | Path]
    """Those that make `uv pip install` put packages there."""
    variables: Mapping[str, str] = field(default_factory=dict)
    shares_services: bool = False
    """Whether its programs may start servers that other sandboxes then use, so that none may be stopped."""

    @property
    def programs(self) -> Path:
        return self.folder / host.SCRIPTS

    @property
    def python(self) -> Path:
        return uv.python_of(self.folder)

    def install(self, pins: Sequence[str], sources: PackageSources) -> None:
        """Install exactly these packages."""
        arguments = [*self.install_options, "--no-deps", "-r", "-"]
        uv.run("pip", "install", *arguments, what="installing", requirements=pins, sources=sources)

    def uninstall(self, names: Sequence[str]) -> None:
        if names:
            place = [f"--python={uv.base_python()}", f"--target={self.site_packages}"]
            uv.run("pip", "uninstall", *place, *names, what="uninstalling the test requirements")

    def activated(self, env: Mapping[str, str]) -> dict[str, str]:
        """Variables under which `python` and the installed programs are this environment's."""
        path = f"{self.programs}{os.pathsep}{env.get('PATH', '')}"
        return {**env, "VIRTUAL_ENV": str(self.folder), "PATH": path, **self.variables}

    def run(
        self,
        command: process.Argv | str,
        *,
        what: str,
        cwd: Path,
        env: Mapping[str, str],
        timeout: int | None = None,
        leaves_children: bool = False,
    ) -> None:
        ends_children = not leaves_children and not self.shares_services
        process.run(command, what=what, cwd=cwd, env=env, timeout=timeout, ends_children=ends_children)


class Executor(Protocol):
    """One way to run one platform's wheels. Making one installs nothing."""

    @property
    def kind(self) -> ExecutorKind:
        """What the gate takes its results for."""

    @property
    def name(self) -> str:
        """The emulator or the GPU, if there is one."""

    def resolver_options(self, python: Python) -> list[str | Path]:
        """Those that make uv choose the packages that this executor can run."""

    def create_sandbox(self, python: Python, folder: Path) -> Sandbox:
        """`folder` is empty."""
