"""The cibuildwheel route on Linux. Work trees and caches are mounted, so they outlive the container."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from wheelyard.agent.job import Job
from wheelyard.base import cache, child_env, files, host, process
from wheelyard.base.errors import Unavailable
from wheelyard.config.values import Route
from wheelyard.jobs import builder as site
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.run.context import Context
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import pypi, uv
from wheelyard.wheels import project_settings
from wheelyard.wheels.builders import cibuildwheel, engine, images

_JOB = "/wheelyard/job"
_WRITTEN_IN_CACHE = ("ccache", "sccache", "uv-containers")


class ContainerSite:
    route: Route = "cibuildwheel"

    def __init__(self, context: Context, cell: Cell, *, insist: bool) -> None:
        self._context, self._own = context, project_settings.read(context, cell)
        self.platform = self.builder = cell.backend.platform
        preferred = "podman" if "podman" in self._own.engine else "docker"
        self._engine = found = context.once(("engine", preferred), lambda: engine.find(preferred))
        self._image = image = images.choose(context, cell)
        if context.pulls and cell.backend.settings.dockerfile and not image.startswith("localhost/"):
            context.once(("login", image), lambda: found.log_in(image))
        try:
            identity = context.once(
                (image, self.platform.arch),
                lambda: found.obtain(image, self.platform.arch, insist=insist, pull=context.pulls),
            )
        except Unavailable as error:
            own = cell.backend.settings.dockerfile and not context.options.image
            raise Unavailable(error.message, "Run `nox -s images` first." if own else error.remedy) from None
        pins = context.config.pins
        versions = pypi.versions(cibuildwheel.tool_name(cell), pins)
        self.tools = {"image": image, "image-id": identity, **versions, **pypi.versions("cmake", pins)}
        self.key = files.digest(self.tools, site.recipe())

    def _mounts(self, tree: WorkTree) -> dict[Path, str]:
        own = {tree.source: "/project", tree.folder: "/wheelyard/cell"} if tree.interchangeable else {}
        return own | {self._context.workspace.work: "/wheelyard/work", cache.root(): "/wheelyard/cache"}

    def inside(self, path: Path, tree: WorkTree) -> str:
        outer, inner = next(pair for pair in self._mounts(tree).items() if path.is_relative_to(pair[0]))
        return str(PurePosixPath(inner, path.relative_to(outer).as_posix()))

    def python_key(self, python: Python) -> str:
        return python.abi

    def prefetch(self, python: Python) -> None:
        pypi.cmake_folders(self._context.config.pins, self.platform)

    @contextlib.contextmanager
    def _container(self, job: Job, tree: WorkTree, report: site.Report) -> Iterator[list[str]]:
        """Yield the engine's arguments for a container that can run the job, and see that it ends."""
        job.path += [
            self.inside(folder, tree)
            for folder in pypi.cmake_folders(self._context.config.pins, self.platform)
        ]
        settings = {
            name: value for name, value in uv.installer_variables().items() if name != "SSL_CERT_FILE"
        }
        job.installer_settings = settings | {
            "UV_CACHE_DIR": "/wheelyard/cache/uv-containers",
            "UV_LINK_MODE": "copy",
        }
        label, name = f"wheelyard={uuid.uuid4()}", self._engine.name
        with site.handed_over(job, report) as file, contextlib.ExitStack() as cleanup:
            mounts = self._mounts(tree) | {file.parent: _JOB}
            if (bundle := Path(os.environ.get("SSL_CERT_FILE", ""))).is_file():
                files.copy(bundle, file.with_name("certificates.pem"))
            volumes = [f"--volume={outer}:{inner}" for outer, inner in mounts.items()] + [
                "--security-opt=label=disable"
            ]
            volumes += [f"--env=SSL_CERT_FILE={_JOB}/certificates.pem"] * bundle.is_file()
            if self._context.once(("root", name), self._engine.writes_as_root):
                written = [
                    job.folder,
                    *job.prefixes,
                    _JOB,
                    *(f"/wheelyard/cache/{name}" for name in _WRITTEN_IN_CACHE),
                ]
                give_back = [
                    "find",
                    *written,
                    "-user",
                    "0",
                    "-exec",
                    "chown",
                    "-h",
                    "{}:{}".format(*host.owner() or ()),
                    "{}",
                    "+",
                ]
                cleanup.enter_context(
                    process.afterwards(command=[name, "run", "--rm", *volumes, self._image, *give_back])
                )
            cleanup.enter_context(process.afterwards(label=label, engine=name))
            own = re.search(r"create[-_]args:([^;]*)", self._own.engine)
            yield [*shlex.split(own[1] if own else ""), *volumes, f"--label={label}"]

    def run(self, job: Job, tree: WorkTree, python: Python | None = None) -> site.Report:
        report, agent = site.Report(), self.inside(site.agent_folder(), tree)
        folder = (
            f"cp3{python.minor}-{python.abi}" if python else "cp39-cp39"
        )  # cibuildwheel requires that one
        job.path.append(f"/opt/python/{folder}/bin")
        with self._container(job, tree, report) as arguments:
            command = [
                self._engine.name,
                "run",
                "--rm",
                *arguments,
                self._image,
                f"/opt/python/{folder}/bin/python",
            ]
            report.output = process.run([*command, "-I", agent, f"{_JOB}/job.json"], what="the build").output
        return report

    def wheel(self, job: Job, tree: WorkTree, cell: Cell, libraries: Sequence[Path]) -> site.Report:
        report, launcher = site.Report(), tree.folder / "launcher"
        # cibuildwheel copies this folder over /project, where the work tree is mounted already.
        cibuildwheel.write_frontend(launcher, self.inside(site.agent_folder(), tree), f"{_JOB}/job.json")
        folders = [self.inside(folder, tree) for folder in libraries]
        env = child_env.cibuildwheel() | child_env.passed(self._own.environment_pass)
        env |= cibuildwheel.settings(self._context, cell, tree.project_folder, folders)
        # Its pins serve only tools that we do not have it install.
        env |= {
            f"CIBW_MANYLINUX_{self.platform.arch.upper()}_IMAGE": self._image,
            "CIBW_DEPENDENCY_VERSIONS": "latest",
        }
        with self._container(job, tree, report) as arguments:
            unmounted = "; disable_host_mount: True" * bool(
                re.search(r"(?i)host[-_]mount: ?true", self._own.engine)
            )
            quoted = " ".join("'" + word.replace("'", "'\"'\"'") + "'" for word in arguments)
            env["CIBW_CONTAINER_ENGINE_LINUX"] = f"{self._engine.name}; create_args: {quoted}{unmounted}"
            report.output = cibuildwheel.run(self._context, cell, tree, launcher, env)
        return report
