"""The interface of an executor, which runs a wheel's tests, and of the sandbox that it makes."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from wheelyard.base import child_env, host, process
from wheelyard.base.errors import Unavailable
from wheelyard.project.cells import Cell
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.records.record import ExecutorKind
from wheelyard.records.run import Run
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.toolchains.pinned.toolbox import Toolbox, toolbox_of

Shell = Literal["bash", "sh", "cmd"]


class NoHardwareError(Unavailable):
    """Nothing on this host can run the wheel. It is the only error that a waiver excuses."""


@dataclass(frozen=True, kw_only=True)
class ExecutorRequest:
    """A request for an executor that can run a cell's wheel on one architecture."""

    run: Run
    cell: Cell
    platform: Platform
    """The backend's platform or, for a universal2 wheel, one of its two architectures."""
    pull: bool = True
    """Whether an image may be pulled. If not, an image that this host lacks is assumed to work."""

    @property
    def python(self) -> Python:
        return self.cell.python

    @property
    def toolbox(self) -> Toolbox:
        return toolbox_of(self.run)


@dataclass(frozen=True)
class Sandbox:
    """A clean Python environment to install into and to test in. An executor may use a subclass.

    Every `Path` that its methods take or return is a path on the host, even if the sandbox is in a container.
    """

    folder: Path
    site_packages: Path
    install_options: Sequence[str | Path]
    """The options that make `uv pip install` put packages in the sandbox."""
    variables: Mapping[str, str] = field(default_factory=dict)
    shares_services: bool = False
    """Whether the sandbox's programs start servers that other sandboxes use, so its leftover processes must stay."""

    @property
    def programs(self) -> Path:
        return self.folder / host.SCRIPTS

    @property
    def python(self) -> Path:
        return uv.python_of(self.folder)

    @property
    def shell(self) -> Shell:
        """The shell that runs the user's commands."""
        if host.WINDOWS:
            return "cmd"
        return "bash" if shutil.which("bash") else "sh"

    def path(self, path: Path) -> str:
        """Return a path as the sandbox's programs see it."""
        return str(path)

    def address(self, file: Path) -> str:
        """Return a file's URL as an installer in the sandbox sees it."""
        return file.resolve().as_uri()

    def scratch(self) -> AbstractContextManager[Path]:
        """Make a temporary folder that the sandbox's programs can write in."""
        return process.scratch()

    def install(self, pins: Sequence[str], sources: PackageSources) -> None:
        """Install the pinned packages, without their dependencies."""
        arguments = [*self.install_options, "--no-deps", "-r", "-"]
        uv.run("pip", "install", *arguments, what="installing", requirements=pins, sources=sources)

    def uninstall(self, names: Sequence[str]) -> None:
        place = [f"--python={uv.base_python()}", f"--target={self.site_packages}"]
        uv.run("pip", "uninstall", *place, *names, what="uninstalling the test requirements")

    def activated(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the sandbox's `python` and programs first on PATH."""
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
        """Run cibuildwheel's `before-test`, which may install packages and leave servers running."""
        with uv.configured(sources) as installer:
            process.run(command, what="before-test", cwd=cwd, env={**env, **installer})


class Executor(Protocol):
    """A way to run one platform's wheels on one Python. Creating an executor installs nothing, but may pull an image."""

    kind: ExecutorKind
    """Whether the tests run natively, under emulation or on a GPU. The gate requires `gpu` for a CUDA backend."""
    name: str
    """The name of the emulator, the GPU or the container, if there is one."""
    is_disposable: bool = False
    """Whether the executor's whole system is thrown away after a run, so that a hook may install system packages."""

    def key(self) -> Key:
        """Return the cache key of anything in the executor, besides its name, that could change a test's result."""
        return Key()

    def inherited_variables(self) -> dict[str, str]:
        """Return the environment variables that the tests inherit from wheelyard's process."""
        return child_env.tests()

    def oldest(self) -> Executor | None:
        """Return an executor like this one on the oldest glibc that the wheel's tag names, if this one's is newer."""
        return None

    def resolver_target(self) -> uv.ResolverTarget:
        """Return the options that make uv choose packages that this executor can run."""

    def sandbox(self, folder: Path, sources: PackageSources) -> AbstractContextManager[Sandbox]:
        """Make a sandbox in the empty `folder`. The tests also use the folders beside it."""
