"""The local route: pinned compilers and Pythons from the user cache, on a Linux host."""

from __future__ import annotations

import sys
import zipfile
from collections.abc import Collection
from pathlib import Path

from wheelyard.audit import binaries
from wheelyard.base import cache, child_env, errors, files, host, shell, terminal
from wheelyard.base.errors import CommandError
from wheelyard.building import repair
from wheelyard.building.routes import running
from wheelyard.project.cells import Backend
from wheelyard.project.pythons import Python
from wheelyard.project.reader import Route
from wheelyard.project.targets import LOCAL_GLIBCS, Platform
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import cross_python
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Build, Builder, Contribution, JobResult, Layer
from wheelyard.toolchains.pinned import conda, package_sources, uv
from wheelyard.toolchains.pinned.toolbox import Toolbox, toolbox_of
from wheelyard.toolchains.toolchain import NotLocalError
from wheelyard.toolchains.worktree import WorkTree


def host_tools(toolbox: Toolbox) -> Contribution:
    """Return the contribution that gives a job on this host its CMake, Ninja and uv."""
    return Contribution(
        layer=Layer.BUILDER,
        path=[str(folder) for folder in toolbox.cmake_folders()],
        uv=uv.executable(),
        installer_variables=uv.variables(),
        installer_files=uv.config_texts(package_sources.user_sources()),
    )


def _require_a_binary(tree: WorkTree, output: str) -> None:
    """Raise if a build left its extension out, as many do when it fails to compile. The error shows that failure."""
    for wheel in tree.built.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            if any(
                binaries.parser_for(archive.open(name).read(binaries.HEAD_SIZE))
                for name in archive.namelist()
            ):
                return
        error = CommandError(
            f"{wheel.name} has nothing compiled", excerpt=errors.relevant_lines(output.split("\n"))
        )
        error.output = output
        raise error


class LocalBuilder(Builder):
    """The builder of the local route, for one platform. All Pythons of a backend share it."""

    route: Route = "local"

    def __init__(self, run: Run, platform: Platform, backend: Backend | None, note: str = "") -> None:
        if not host.glibc():
            raise NotLocalError("the local route needs Linux with glibc", platform)
        self._run = run
        self._toolbox = toolbox_of(run)
        self._toolchains = running.toolchains_for(run, self.route, platform, backend)
        self.notes = [note] if note else []
        self.platform = platform
        self.build_platform = Platform.of_host()
        self.tools = self._toolchains.versions() | self._toolbox.versions(
            "cmake", repair.TOOLS[platform.system]
        )
        self.key = Key.of_versions(self.tools, "tool") | self._toolchains.key()

    def require_python(self, python: Python) -> None:
        """Raise unless conda-forge has a Python both for the host, to run the build, and for the target, for headers."""
        if not python.is_cpython:
            raise NotLocalError(f"the local route has no {python}", self.platform)
        for platform in (self.build_platform, cross_python.source_of_headers(self.platform)):
            if not self._toolbox.conda_has(python, platform):
                message = f"conda-forge has no Python {python} for {platform.target.conda_subdir}"
                if platform.target != self.platform.target:
                    message += ", which a cross build needs"
                raise NotLocalError(message, self.platform)

    def job_path(self, path: Path, tree: WorkTree) -> str:
        return str(path)

    def python_key(self, python: Python) -> str:
        return files.digest(self._toolbox.conda.contents(conda.python(python)))

    def interpreter(self, python: Python) -> str:
        return str(self._toolbox.interpreter(python))

    def prefetch(self, python: Python) -> None:
        self._toolbox.interpreter(python)
        self._toolchains.prefetch(python)
        self._toolbox.install(repair.TOOLS[self.platform.system])

    def prefetch_compilers(self, file_names: Collection[str]) -> None:
        for compiler in self._toolchains.on_demand.compilers:
            if compiler.is_suggested_by(file_names):
                compiler.install()

    def for_build_platform(self) -> Builder:
        if self.platform.is_host:
            return self
        runs_anywhere = Platform.of("linux", host.arch(), min(LOCAL_GLIBCS))
        return LocalBuilder(self._run, runs_anywhere, None)

    def run(self, build: Build) -> JobResult:
        contributions = [
            self._isolation(build),
            host_tools(self._toolbox),
            *self._toolchains.contributions(build),
            self._toolchains.on_demand.contribution(build.tree),
        ]
        job = running.assemble(build, contributions)
        python = self.interpreter(build.python) if build.python else sys.executable
        on_demand = self._toolchains.on_demand
        with on_demand.serving(build.tree) as notes:
            result = running.run_here(job, python, child_env.local_build())
        result.report.warnings += notes
        for compiler in on_demand.used(build.tree):
            result.report.tools |= compiler.versions()
        return result

    def build_wheel(self, build: Build) -> JobResult:
        result = self.run(build)
        _require_a_binary(build.tree, result.output)
        terminal.step("repairing")
        excluded = repair.all_exclusions(build.backend, build.cibuildwheel)
        folders = [*repair.library_folders(build), *self._toolchains.library_folders()]
        for compiler in self._toolchains.on_demand.used(build.tree):
            folders += compiler.library_folders()
        repair.on_this_host(self._toolbox, self.platform, build.tree, excluded, folders)
        return result

    def components(self, tree: WorkTree) -> list[Component]:
        used = self._toolchains.on_demand.used(tree)
        return [
            *self._toolchains.components(),
            *(item for compiler in used for item in compiler.components()),
        ]

    def _isolation(self, build: Build) -> Contribution:
        """Return the settings that hide the host's libraries from CMake and pkg-config, and supply a pinned Make and pkgconf."""
        programs = self._toolbox.conda.install(conda.programs("make"))
        pkgconf = shell.script(
            f'exec {shell.words(self._toolbox.install("pkgconf").site / "pkgconf/.bin/pkgconf")} "$@"'
        )
        pkg_config = [
            f"{prefix}/{folder}/pkgconfig" for prefix in build.prefixes for folder in ("lib", "share")
        ]
        return Contribution(
            layer=Layer.BUILDER,
            path=[str(programs / "bin"), str(cache.scripts("pkg-config", {"pkg-config": pkgconf}))],
            find_roots=[str(build.tree.folder), str(cache.root()), str(self._run.workspace.work)],
            default_variables={"PKG_CONFIG_LIBDIR": ":".join(pkg_config) or "/."},
        )
