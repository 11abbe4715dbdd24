"""The interface of an executor."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from wheelyard.base import child_env, host, process
from wheelyard.base.errors import Unavailable
from wheelyard.project.cells import Cell
from wheelyard.project.platforms import Platform
from wheelyard.project.pythons import Python
from wheelyard.records.keys import Key
from wheelyard.records.record import ExecutorKind
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.toolchains.pinned.toolbox import Toolbox

if TYPE_CHECKING:
    from wheelyard.verify.executors.container import TestImages

Shell = Literal["bash", "sh", "cmd"]


class NoHardwareError(Unavailable):
    """Nothing here can run the wheel. It is the one thing that a waiver excuses."""


@dataclass(frozen=True, kw_only=True)
class ExecutorRequest:
    """What must be run."""

    cell: Cell
    platform: Platform
    """One slice of the backend's."""
    toolbox: Toolbox
    images: TestImages
    pull: bool = True
    """Without it, an image that would be pulled is taken on trust."""

    @property
    def python(self) -> Python:
        return self.cell.python


@dataclass(frozen=True)
class Sandbox:
    """A clean Python environment to install into and to test in. An executor may give a subclass.

    Every `Path` that it takes or gives is one of this machine's.
    """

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

    @property
    def shell(self) -> Shell:
        """The one that runs the user's commands."""
        if host.WINDOWS:
            return "cmd"
        return "bash" if shutil.which("bash") else "sh"

    def path(self, path: Path) -> str:
        """A file or folder as its programs see it."""
        return str(path)

    def address(self, file: Path) -> str:
        """The same, as an installer takes it."""
        return file.resolve().as_uri()

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary folder that its programs can write in."""
        return process.scratch()

    def install(self, pins: Sequence[str], sources: PackageSources) -> None:
        """Install exactly these packages."""
        arguments = [*self.install_options, "--no-deps", "-r", "-"]
        uv.run("pip", "install", *arguments, what="installing", requirements=pins, sources=sources)

    def uninstall(self, names: Sequence[str]) -> None:
        place = [f"--python={uv.base_python()}", f"--target={self.site_packages}"]
        uv.run("pip", "uninstall", *place, *names, what="uninstalling the test requirements")

    def activated(self, env: Mapping[str, str]) -> dict[str, str]:
        """Variables under which `python` and the installed programs are this environment's."""
        path = f"{self.programs}{os.pathsep}{env.get('PATH', '')}"
        return {**env, "VIRTUAL_ENV": str(self.folder), "PATH": path, **self.variables}

    def run(
        self, command: process.Argv | str, *, what: str, cwd: Path, env: Mapping[str, str], timeout: int
    ) -> None:
        ends_children = not self.shares_services
        process.run(command, what=what, cwd=cwd, env=env, timeout=timeout, ends_children=ends_children)

    def interact(self, command: process.Argv, greeting: str, *, cwd: Path, env: Mapping[str, str]) -> None:
        process.interact(command, greeting, cwd=cwd, env=env)

    def run_before_test(
        self, command: process.Argv | str, cwd: Path, env: Mapping[str, str], sources: PackageSources
    ) -> None:
        """It may install packages, and leave servers running for the tests."""
        with uv.configured(sources) as installer:
            process.run(command, what="before-test", cwd=cwd, env={**env, **installer})


class Executor(Protocol):
    """One way to run one platform's wheels on one Python. Making one installs nothing, but may pull an image."""

    kind: ExecutorKind
    """What the gate takes its results for."""
    name: str
    """The emulator, the GPU or the container, if there is one."""
    is_disposable: bool = False
    """Whether its whole system is thrown away after a run, so that a hook may install system packages."""

    def key(self) -> Key:
        """Whatever about it could change a result, beside its name."""
        return Key()

    def inherited_variables(self) -> dict[str, str]:
        """The caller's that the tests get."""
        return child_env.tests()

    def resolver_target(self) -> uv.ResolverTarget:
        """What makes uv choose the packages that this executor can run."""

    def sandbox(self, folder: Path, sources: PackageSources) -> AbstractContextManager[Sandbox]:
        """`folder` is empty. The tests also use the folders beside it."""
