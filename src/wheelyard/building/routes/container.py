"""The cibuildwheel route on Linux. Work trees and caches are mounted, so they outlive the container."""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import cache, child_env
from wheelyard.building import repair
from wheelyard.building.routes import before_all, frontend, images, running
from wheelyard.project.cells import Cell
from wheelyard.project.pythons import Python
from wheelyard.project.reader import Route
from wheelyard.project.targets import Platform, version_in_image_name
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel, containers
from wheelyard.toolchains.containers import Mounts
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.jobs import Build, Builder, Contribution, JobResult, Layer
from wheelyard.toolchains.pinned import package_sources
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.pinned.uv import Installer
from wheelyard.toolchains.worktree import BuildSource, WorkTree

_CACHE = "/wheelyard/cache"
_IN_THE_CACHE = re.compile(rf"{_CACHE}/({cache.STORE}/[\w.+-]+|[\w-]+)")
_JOB_FOLDER = "/wheelyard/job"
_JOB_FILE = f"{_JOB_FOLDER}/job.json"
_ALWAYS_IN_THE_IMAGE = "/opt/python/cp39-cp39/bin/python"  # cibuildwheel requires it
_OLDEST_GLIBC_FOR_CMAKE = (2, 17)


class ContainerBuilder(Builder):
    """The builder for one Linux cell. Each cell has its own, since cibuildwheel's overrides can give it an image."""

    route: Route = "cibuildwheel"

    def __init__(self, run: Run, cell: Cell, image: Image) -> None:
        self._run = run
        self._toolbox = toolbox_of(run)
        self._image = image
        self._after_hook: Path | None = None
        self._settings = cibuildwheel.settings(run, cell)
        self.platform = cell.backend.platform
        in_the_image = version_in_image_name(image.name) or self.platform.version
        self.build_platform = Platform(self.platform.target, in_the_image)
        self._entry = self._toolbox.catalogue.require(cell.python, self.platform)
        self._toolchains = running.toolchains_for(run, self.route, self.platform, cell.backend)
        self.tools = {"image": image.name, "image-id": image.id}
        self.tools |= self._toolbox.versions(self._entry.tool, "cmake") | self._toolchains.versions()
        self.key = Key.of_versions(self.tools, "tool") | self._toolchains.key()

    def job_path(self, path: Path, tree: WorkTree) -> str:
        mounts = self._project_mounts(tree) | Mounts({cache.root(): _CACHE})
        if tree.interchangeable and tree.source != tree.checkout:  # git finds no repository above /project
            mounts = Mounts({tree.folder: frontend.CELL}) if path.is_relative_to(tree.folder) else mounts
        return mounts.path(path)

    def python_key(self, python: Python) -> str:
        return python.short_name  # the image's id pins the rest

    def interpreter(self, python: Python) -> str:
        return f"{self._toolbox.catalogue.require(python, self.platform).python_folder}/bin/python"

    def image(self) -> Image:
        return images.with_python(self._image, self._entry)

    def after_before_all(self, source: BuildSource) -> tuple[Builder, BuildSource]:
        prepared = copy.copy(self)
        prepared._image, source = before_all.in_image(self._run, self._image, self._settings, source)
        prepared._after_hook = source.after_hook / source.path_in_checkout if source.after_hook else None
        return prepared, source

    def with_git_objects(self, source: BuildSource) -> BuildSource:
        return before_all.with_git_objects(source, self._run.workspace)

    def prefetch(self, python: Python) -> None:
        self._cmake_folders()

    def for_build_platform(self) -> Builder:
        return self

    def run(self, build: Build) -> JobResult:
        python = self.interpreter(build.python) if build.python else _ALWAYS_IN_THE_IMAGE
        job = self._job(build, [python.removesuffix("/python")])
        agent = self.job_path(running.agent_folder(), build.tree)

        def start_agent(job_file: Path) -> str:
            with self._container(job, job_file, build.tree) as options:
                image = self.image()
                command = image.as_its_architecture([python, "-I", agent, _JOB_FILE])
                return image.run(command, options, what="the build", capture=False).output

        return running.hand_over(job, start_agent, containers.shared_scratch())

    def build_wheel(self, build: Build) -> JobResult:
        tree = build.tree
        job = self._job(build, [])
        # cibuildwheel copies this folder over /project, where the work tree is mounted already.
        start_folder = tree.folder / "frontend"
        frontend.write_frontend(start_folder, self.job_path(running.agent_folder(), tree), _JOB_FILE)
        library_folders = [self.job_path(folder, tree) for folder in repair.library_folders(build)]
        env = child_env.cibuildwheel() | child_env.passed(self._settings.environment_pass)
        env |= frontend.variables(
            build.cell, self.platform, self._settings, tree.project_folder, library_folders
        )

        def start_agent(job_file: Path) -> str:
            image = self.image()
            with self._container(job, job_file, tree) as options, image.labelled() as label:
                container = frontend.container_variables(image, [*options, label], self._settings)
                with running.shell_when_offered(job, job_file, lambda: image.entering(label)):
                    return frontend.run(
                        self._toolbox, self._entry, tree, cwd=start_folder, env=env | container
                    )

        return running.hand_over(job, start_agent, containers.shared_scratch())

    @property
    def _installer(self) -> Installer:
        return Installer(self._image, package_sources.user_sources())

    def _cmake_folders(self) -> list[Path]:
        """Return the folders of wheelyard's CMake and Ninja, or none if the image's glibc is too old to run them."""
        if self.platform.target.libc == "glibc" and self.build_platform.version < _OLDEST_GLIBC_FOR_CMAKE:
            return []
        return self._toolbox.cmake_folders(self.build_platform)

    def _job(self, build: Build, path: Sequence[str]) -> Job:
        cmake = [self.job_path(folder, build.tree) for folder in self._cmake_folders()]
        installer = self._installer
        if not build.processors:
            build = replace(build, processors=self._run.processors_on(self._image.engine.size))
        tools = Contribution(
            layer=Layer.BUILDER,
            path=[*path, *cmake],
            uv=installer.program,
            installer_variables=installer.variables,
            installer_files=installer.config_texts,
        )
        return running.assemble(build, [tools, *self._toolchains.contributions(build)])

    def _project_mounts(self, tree: WorkTree) -> Mounts:
        work = {self._run.workspace.work: before_all.WORK}
        if tree.interchangeable:
            return Mounts({tree.source: before_all.PROJECT, tree.folder: frontend.CELL, **work})
        # What `before-all` installed may point into its own copy of the source.
        return Mounts(work, {self._after_hook: before_all.PROJECT} if self._after_hook else {})

    def _cache_mounts(self, job: Job) -> Mounts:
        """Mount only the parts of the user cache that a job names. Installed tools are read-only."""
        agent = running.agent_folder().relative_to(cache.root()).as_posix()
        writable, read_only = {}, {}
        for name in sorted({agent, *_IN_THE_CACHE.findall(repr(job))}):
            outside, inside = cache.root() / name, f"{_CACHE}/{name}"
            if outside.is_dir() and cache.is_complete(outside):
                read_only[outside] = inside
            elif outside.is_dir():  # a compiler cache, or a dependency that this job builds
                writable[outside] = inside
        return Mounts(writable, read_only)

    @contextlib.contextmanager
    def _container(self, job: Job, job_file: Path, tree: WorkTree) -> Iterator[list[str]]:
        """Yield the engine's options for a container that can run the job."""
        installer = self._installer
        shared = self._cache_mounts(job) | installer.mounts | Mounts({job_file.parent: _JOB_FOLDER})
        mounts = self._project_mounts(tree) | shared
        written = [job.folder, *shared.writable.values()]
        variables = installer.certificate_variables | before_all.TRUST_THE_COPY
        with containers.restoring_ownership(self._image, mounts, written, [self._run.workspace.work]):
            # With no value, the engine takes it from its own environment, and no password is on a command line.
            proxies = [f"--env={name}" for name in self._image.proxies]
            yield [*mounts.options, *proxies, *(f"--env={name}={value}" for name, value in variables.items())]
