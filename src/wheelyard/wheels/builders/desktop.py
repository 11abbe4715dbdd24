"""The cibuildwheel route on a Mac or on Windows, with the host's own compilers."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import child_env, host
from wheelyard.base.errors import Unavailable
from wheelyard.config.values import Route
from wheelyard.jobs import agent_process
from wheelyard.jobs.builder import Builder, JobRequest, JobResult
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Backend, Cell
from wheelyard.records.keys import Key
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.wheels.builders import cibuildwheel, local
from wheelyard.wheels.builders.parts import BuilderParts


class DesktopBuilder(Builder):
    route: Route = "cibuildwheel"

    def __init__(self, parts: BuilderParts, platform: Platform, backend: Backend | None) -> None:
        if platform.system != host.system():
            machine = "a Mac" if platform.system == "macos" else "Windows"
            raise Unavailable(f"cibuildwheel builds {platform} only on {machine}", f"Run it on {machine}.")
        self._parts = parts
        self._toolbox = parts.toolbox
        self._toolchains = parts.toolchains(self.route, platform, backend)
        self.platform = platform
        self.build_platform = Platform.of_host()
        self.tools = self._toolchains.versions() | self._toolbox.versions("cibuildwheel", "cmake")
        self.key = Key.of_versions(self.tools, "tool") | self._toolchains.key()

    def job_path(self, path: Path, tree: WorkTree) -> str:
        return path.as_posix()

    def python_key(self, python: Python) -> str:
        return python.abi  # cibuildwheel's version pins the rest

    def prefetch(self, python: Python) -> None:
        self._toolbox.cmake_folders()

    def for_build_platform(self) -> Builder:
        if any(part.is_host for part in self.platform.slices):
            return self
        return DesktopBuilder(self._parts, self.build_platform, None)

    def run(self, request: JobRequest) -> JobResult:
        python = self._toolbox.interpreter(request.python) if request.python else sys.executable
        return agent_process.run_here(self._job(request), python, self._environment())

    def build_wheel(self, request: JobRequest, cell: Cell, libraries: Sequence[Path]) -> JobResult:
        tree = request.tree
        settings = self._parts.cibuildwheel.settings(cell)
        env = child_env.cibuildwheel(self._environment()) | child_env.passed(settings.environment_pass)
        env |= cibuildwheel.variables(
            cell, settings, tree.project_folder, [str(folder) for folder in libraries]
        )

        def start_agent(job_file: Path) -> str:
            cibuildwheel.write_frontend(tree.source, str(agent_process.agent_folder()), str(job_file))
            with uv.configured() as installer:  # cibuildwheel installs its own tools
                return cibuildwheel.run(
                    self._toolbox, self._parts.project, cell, tree, cwd=tree.source, env=env | installer
                )

        return agent_process.hand_over(self._job(request), start_agent)

    def _job(self, request: JobRequest) -> Job:
        contributions = [local.host_tools(self._toolbox), *self._toolchains.contributions(request)]
        return self._parts.assembler.assemble(request, self, contributions)

    def _environment(self) -> dict[str, str]:
        return child_env.desktop_build() | self._toolchains.host_variables()
