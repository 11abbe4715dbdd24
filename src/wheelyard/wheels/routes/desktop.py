"""The cibuildwheel route on a Mac or on Windows, with the host's own compilers."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import child_env, host
from wheelyard.base.errors import Unavailable
from wheelyard.project.cells import Cell
from wheelyard.project.platforms import Platform
from wheelyard.project.pythons import Python
from wheelyard.project.values import Route
from wheelyard.records.keys import Key
from wheelyard.toolchains.jobs import Build, Builder, JobResult
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.registry import Toolchains
from wheelyard.toolchains.worktree import BuildSource, WorkTree
from wheelyard.wheels.routes import frontend, local, running
from wheelyard.wheels.routes.running import BuilderParts


def require_host(cell: Cell) -> None:
    platform = cell.backend.platform
    if platform.system != host.system():
        machine = "a Mac" if platform.system == "macos" else "Windows"
        raise Unavailable(f"cibuildwheel builds {platform} only on {machine}", f"Run it on {machine}.")
    if not cell.python.is_cpython and (platform.arch, host.arch()) == ("aarch64", "x86_64"):
        raise Unavailable(f"cibuildwheel does not cross-compile for {cell.python}", "Run it on arm64.")


class DesktopBuilder(Builder):
    """It is made for one cell. `platform` is that of the cell's wheel, or of programs that its build runs."""

    route: Route = "cibuildwheel"

    def __init__(self, parts: BuilderParts, cell: Cell, platform: Platform, toolchains: Toolchains) -> None:
        self._parts = parts
        self._cell = cell
        self._toolbox = parts.toolbox
        self._toolchains = toolchains
        self._settings = parts.cibuildwheel.settings(cell)
        self._entry = self._toolbox.catalogue.require(cell.python, cell.backend.platform)
        self.platform = platform
        is_32_bit_on_64 = platform.target.wider_arch == host.arch()  # its Python then runs the build
        self.build_platform = platform if is_32_bit_on_64 else Platform.of_host()
        repair_tools = ["delvewheel"] if platform.system == "windows" else []
        self.tools = toolchains.versions() | self._toolbox.versions(self._entry.tool, "cmake", *repair_tools)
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
        return self, self._parts.before_all.on_host(self._settings, source, env)

    def prefetch(self, python: Python) -> None:
        self._toolbox.cmake_folders()

    def for_build_platform(self) -> Builder:
        if any(part.target == self.build_platform.target for part in self.platform.slices):
            return self
        toolchains = self._parts.toolchains(self.route, self.build_platform, None)
        return DesktopBuilder(self._parts, self._cell, self.build_platform, toolchains)

    def run(self, request: Build) -> JobResult:
        python = self.interpreter(request.python) if request.python else sys.executable
        return running.run_here(self._job(request), python, self._environment())

    def build_wheel(self, request: Build, cell: Cell, libraries: Sequence[Path]) -> JobResult:
        tree = request.tree
        job = self._job(request)
        env = self.cibuildwheel_environment(tree, libraries)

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
        if self.platform.system == "windows":  # the older cibuildwheel brings none
            env["PATH"] = os.pathsep.join([env.get("PATH", ""), str(self._toolbox.install("delvewheel").bin)])
        return env

    def _job(self, request: Build) -> Job:
        contributions = [local.host_tools(self._toolbox), *self._toolchains.contributions(request)]
        return self._parts.assembler.assemble(request, self, contributions)

    def _environment(self) -> dict[str, str]:
        passed = child_env.passed(self._settings.environment_pass)
        return child_env.desktop_build() | self._toolchains.host_variables() | passed
