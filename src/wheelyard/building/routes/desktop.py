"""The cibuildwheel route on a Mac or on Windows, with the host's own compilers."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import child_env, host
from wheelyard.base.errors import Unavailable
from wheelyard.building import repair
from wheelyard.building.routes import before_all, frontend, local, running
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.pythons import Python
from wheelyard.project.reader import Route
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.jobs import Build, Builder, JobResult
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.worktree import BuildSource, WorkTree

_OLDEST_MINOR_FOR_REPAIR_TOOLS = 9


def require_host(cell: Cell) -> None:
    platform = cell.backend.platform
    if platform.system != host.system():
        machine = "a Mac" if platform.system == "macos" else "Windows"
        raise Unavailable(f"cibuildwheel builds {platform} only on {machine}", f"Run it on {machine}.")
    if not cell.python.is_cpython and (platform.arch, host.arch()) == ("aarch64", "x86_64"):
        raise Unavailable(f"cibuildwheel does not cross-compile for {cell.python}", "Run it on arm64.")


def _pinning(repair_tool: str, version: str, python: Python) -> str:
    """Return the `dependency-versions` that has cibuildwheel repair with the version that the record names.

    It installs the tool for the cell's own Python, so one that is too old for that version keeps cibuildwheel's pins.
    """
    if python.minor < _OLDEST_MINOR_FOR_REPAIR_TOOLS:
        return "pinned"
    return f"packages: {repair_tool}=={version}"


class DesktopBuilder(Builder):
    """The builder for one macOS or Windows cell. With no backend, it builds programs that the cell's build runs."""

    route: Route = "cibuildwheel"

    def __init__(self, run: Run, cell: Cell, platform: Platform, backend: Backend | None) -> None:
        self._run = run
        self._cell = cell
        self._toolbox = toolbox_of(run)
        self._toolchains = toolchains = running.toolchains_for(run, self.route, platform, backend)
        self._settings = cibuildwheel.settings(run, cell)
        self._entry = self._toolbox.catalogue.require(cell.python, cell.backend.platform)
        self.platform = platform
        is_32_bit_on_64 = platform.target.wider_arch == host.arch()  # its Python then runs the build
        self.build_platform = platform if is_32_bit_on_64 else Platform.of_host()
        self._repair_tool = repair.TOOLS[platform.system]
        self.tools = toolchains.versions() | self._toolbox.versions(self._entry.tool, "cmake")
        # For an older Python on a Mac, cibuildwheel's own version decides delocate's.
        if platform.system == "windows" or cell.python.minor >= _OLDEST_MINOR_FOR_REPAIR_TOOLS:
            self.tools |= self._toolbox.versions(self._repair_tool)
        self.key = Key.of_versions(self.tools, "tool") | toolchains.key()

    def job_path(self, path: Path, tree: WorkTree) -> str:
        return path.as_posix()

    def python_key(self, python: Python) -> str:
        return python.short_name  # cibuildwheel's version pins the rest

    def interpreter(self, python: Python) -> str:
        return str(self._toolbox.interpreter(python, self.build_platform))

    def after_before_all(self, source: BuildSource) -> tuple[Builder, BuildSource]:
        env = self._environment()
        if self.platform.system == "macos":
            env["MACOSX_DEPLOYMENT_TARGET"] = self.platform.dotted_version
        return self, before_all.on_host(self._run, self._settings, source, env)

    def prefetch(self, python: Python) -> None:
        self._toolbox.cmake_folders()

    def for_build_platform(self) -> Builder:
        if any(part.target == self.build_platform.target for part in self.platform.slices):
            return self
        return DesktopBuilder(self._run, self._cell, self.build_platform, None)

    def run(self, build: Build) -> JobResult:
        python = self.interpreter(build.python) if build.python else sys.executable
        return running.run_here(self._job(build), python, self._environment())

    def build_wheel(self, build: Build) -> JobResult:
        tree = build.tree
        job = self._job(build)
        env = self.cibuildwheel_environment(tree, repair.library_folders(build))

        def start_agent(job_file: Path) -> str:
            frontend.write_frontend(tree.source, str(running.agent_folder()), str(job_file))
            # cibuildwheel installs its own tools.
            with uv.configured() as installer, running.shell_when_offered(job, job_file):
                return frontend.run(self._toolbox, self._entry, tree, cwd=tree.source, env=env | installer)

        return running.hand_over(job, start_agent)

    def cibuildwheel_environment(self, tree: WorkTree, libraries: Sequence[Path]) -> dict[str, str]:
        folders = [str(folder) for folder in (*libraries, *self._toolchains.library_folders())]
        env = child_env.cibuildwheel(self._environment())
        env |= frontend.variables(self._cell, self.platform, self._settings, tree.project_folder, folders)
        if self._settings.dependency_versions == "pinned":
            version = self._toolbox.versions(self._repair_tool)[self._repair_tool]
            env["CIBW_DEPENDENCY_VERSIONS"] = _pinning(self._repair_tool, version, self._cell.python)
        programs = [Path(uv.executable()).parent]
        if self.platform.system == "windows":  # the older cibuildwheel brings none
            programs.append(self._toolbox.install("delvewheel").bin)
        env["PATH"] = os.pathsep.join([env.get("PATH", ""), *map(str, programs)])
        return env

    def _job(self, build: Build) -> Job:
        contributions = [local.host_tools(self._toolbox), *self._toolchains.contributions(build)]
        return running.assemble(build, contributions)

    def _environment(self) -> dict[str, str]:
        passed = child_env.passed(self._settings.environment_pass)
        return child_env.desktop_build() | self._toolchains.host_variables() | passed
