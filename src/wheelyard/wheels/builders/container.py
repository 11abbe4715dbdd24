"""The cibuildwheel route on Linux. Work trees and caches are mounted, so they outlive the container."""

from __future__ import annotations

import contextlib
import re
import shlex
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from wheelyard.agent.job import Job
from wheelyard.base import cache, certificates, child_env, process
from wheelyard.config.values import Route
from wheelyard.jobs import agent_process
from wheelyard.jobs.builder import Builder, JobRequest, JobResult
from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.records.keys import Key
from wheelyard.records.workspace import Workspace
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import package_sources, uv
from wheelyard.wheels.builders import cibuildwheel
from wheelyard.wheels.builders.images import Image
from wheelyard.wheels.builders.parts import BuilderParts

_CACHE = "/wheelyard/cache"
_JOB_FOLDER = "/wheelyard/job"
_JOB_FILE = f"{_JOB_FOLDER}/job.json"
_WRITTEN_IN_CACHE = ("ccache", "sccache", "uv-containers")
_PATHS_OF_THE_HOST = ("UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "SSL_CLIENT_CERT")
_ALWAYS_IN_THE_IMAGE = Python(9)  # cibuildwheel requires it


class ContainerBuilder(Builder):
    """It is made for one cell, since cibuildwheel's overrides can give each its own image."""

    route: Route = "cibuildwheel"

    def __init__(self, parts: BuilderParts, workspace: Workspace, cell: Cell, image: Image) -> None:
        self._parts = parts
        self._workspace = workspace
        self._image = image
        self._settings = parts.cibuildwheel.settings(cell)
        self.platform = self.build_platform = cell.backend.platform
        self._toolchains = parts.toolchains(self.route, self.platform, cell.backend)
        self.tools = {"image": image.name, "image-id": image.id}
        self.tools |= (
            parts.toolbox.versions(cibuildwheel.tool_name(cell), "cmake") | self._toolchains.versions()
        )
        self.key = Key.of_versions(self.tools, "tool") | self._toolchains.key()

    def job_path(self, path: Path, tree: WorkTree) -> str:
        for outside, inside in self._mounts(tree).items():
            if path.is_relative_to(outside):
                return str(PurePosixPath(inside, path.relative_to(outside).as_posix()))
        raise ValueError(f"{path} is not mounted")

    def python_key(self, python: Python) -> str:
        return python.abi  # the image's id pins the rest

    def prefetch(self, python: Python) -> None:
        self._parts.toolbox.cmake_folders(self.platform)

    def for_build_platform(self) -> Builder:
        return self

    def run(self, request: JobRequest) -> JobResult:
        python = request.python or _ALWAYS_IN_THE_IMAGE
        programs = f"/opt/python/cp3{python.minor}-{python.abi}/bin"
        job = self._job(request, [programs])
        agent = self.job_path(agent_process.agent_folder(), request.tree)

        def start_agent(job_file: Path) -> str:
            with self._container(job, job_file, request.tree) as arguments:
                command = [self._image.engine.name, "run", "--rm", *arguments, self._image.name]
                return process.run(
                    [*command, f"{programs}/python", "-I", agent, _JOB_FILE], what="the build"
                ).output

        return agent_process.hand_over(job, start_agent)

    def build_wheel(self, request: JobRequest, cell: Cell, libraries: Sequence[Path]) -> JobResult:
        tree = request.tree
        job = self._job(request, [])
        # cibuildwheel copies this folder over /project, where the work tree is mounted already.
        launcher = tree.folder / "launcher"
        cibuildwheel.write_frontend(launcher, self.job_path(agent_process.agent_folder(), tree), _JOB_FILE)
        library_folders = [self.job_path(folder, tree) for folder in libraries]
        env = child_env.cibuildwheel() | child_env.passed(self._settings.environment_pass)
        env |= cibuildwheel.variables(cell, self._settings, tree.project_folder, library_folders)
        env[f"CIBW_{self.platform.target.tag_family}_{self.platform.machine}_IMAGE".upper()] = (
            self._image.name
        )
        env["CIBW_DEPENDENCY_VERSIONS"] = "latest"  # its pins serve only tools that we do not have it install

        def start_agent(job_file: Path) -> str:
            with self._container(job, job_file, tree) as arguments:
                env["CIBW_CONTAINER_ENGINE_LINUX"] = self._engine_setting(arguments)
                return cibuildwheel.run(
                    self._parts.toolbox, self._parts.project, cell, tree, cwd=launcher, env=env
                )

        return agent_process.hand_over(job, start_agent)

    def _job(self, request: JobRequest, path: Sequence[str]) -> Job:
        cmake = [
            self.job_path(folder, request.tree) for folder in self._parts.toolbox.cmake_folders(self.platform)
        ]
        installer = {name: value for name, value in uv.variables().items() if name not in _PATHS_OF_THE_HOST}
        installer |= self._certificate_variables(request.tree)
        installer["UV_CACHE_DIR"] = self.job_path(cache.subfolder("uv-containers"), request.tree)
        tools = Contribution(
            layer=Layer.BUILDER,
            path=[*path, *cmake],
            installer_variables=installer,
            installer_files=uv.config_texts(package_sources.of_the_user().moved(_package_path)),
        )
        return self._parts.assembler.assemble(
            request, self, [tools, *self._toolchains.contributions(request)]
        )

    def _certificate_variables(self, tree: WorkTree) -> dict[str, str]:
        bundle = certificates.bundle()
        return certificates.variables(self.job_path(bundle, tree)) if bundle else {}

    def _mounts(self, tree: WorkTree) -> dict[Path, str]:
        """Each folder, and where the container has it. An inner one comes before the one that holds it."""
        mounts = {tree.source: "/project", tree.folder: "/wheelyard/cell"} if tree.interchangeable else {}
        return mounts | {self._workspace.work: "/wheelyard/work", cache.root(): _CACHE}

    @contextlib.contextmanager
    def _container(self, job: Job, job_file: Path, tree: WorkTree) -> Iterator[list[str]]:
        """Yield the engine's arguments for a container that can run the job, and see that it ends."""
        engine = self._image.engine
        mounts = self._mounts(tree) | {job_file.parent: _JOB_FOLDER}
        arguments = [f"--volume={outside}:{inside}" for outside, inside in mounts.items()]
        arguments += [f"--volume={outside}:{inside}:ro" for outside, inside in _package_mounts().items()]
        arguments.append("--security-opt=label=disable")
        arguments += [f"--env={name}={value}" for name, value in self._certificate_variables(tree).items()]
        label = f"wheelyard={uuid.uuid4()}"
        with contextlib.ExitStack() as cleanup:
            if engine.files_owner:
                give_back = [
                    engine.name,
                    "run",
                    "--rm",
                    *arguments,
                    self._image.name,
                    *_chown(job, engine.files_owner),
                ]
                cleanup.enter_context(process.afterwards(command=give_back))
            cleanup.enter_context(process.afterwards(label=label, engine=engine.name))
            yield [*self._projects_create_arguments(), *arguments, f"--label={label}"]

    def _projects_create_arguments(self) -> list[str]:
        match = re.search(r"create[-_]args:([^;]*)", self._settings.engine)
        return shlex.split(match[1]) if match else []

    def _engine_setting(self, arguments: Sequence[str]) -> str:
        """The value of cibuildwheel's `container-engine`. It splits words at `:` too, so each is quoted."""
        quoted = " ".join("'" + word.replace("'", "'\"'\"'") + "'" for word in arguments)
        setting = f"{self._image.engine.name}; create_args: {quoted}"
        if re.search(r"(?i)host[-_]mount: ?true", self._settings.engine):
            setting += "; disable_host_mount: True"
        return setting


def _package_mounts() -> dict[Path, str]:
    """The folders of Python packages that pip's settings name, and where the container has them."""
    folders = package_sources.of_the_user().local_folders
    return {folder: f"/wheelyard/packages/{number}" for number, folder in enumerate(folders)}


def _package_path(path: Path) -> str:
    mounts = _package_mounts()
    outside = min(
        (folder for folder in mounts if path.is_relative_to(folder)), key=lambda folder: folder.parts
    )
    return str(PurePosixPath(mounts[outside], path.relative_to(outside).as_posix()))


def _chown(job: Job, owner: str) -> list[str]:
    """The command that gives the caller the files which a container's root wrote."""
    written = [
        job.folder,
        *job.settings.prefixes,
        _JOB_FOLDER,
        *(f"{_CACHE}/{name}" for name in _WRITTEN_IN_CACHE),
    ]
    return ["find", *written, "-user", "0", "-exec", "chown", "-h", owner, "{}", "+"]
