"""Running Linux wheels in the image that they are built in, as `before-all` leaves it, with Docker or Podman."""

from __future__ import annotations

import contextlib
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import child_env, process, terminal
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.base.memo import once
from wheelyard.building import repair, sdist
from wheelyard.building.routes import before_all, images
from wheelyard.project.cells import Cell
from wheelyard.project.targets import Platform, SystemVersion, version_in_image_name
from wheelyard.records.keys import Key
from wheelyard.records.record import ExecutorKind
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel, containers
from wheelyard.toolchains.containers import Container, Mounts
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.toolchains.pinned.uv import InContainer, InImage, Installer
from wheelyard.verify.executors import this_host
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, Sandbox, Shell

_TEST_DIRECTORY = "/wheelyard/trial"
_OLDEST_STOCK_IMAGE = (2, 17)


def select(request: ExecutorRequest) -> Executor:
    """Return the executor for a Linux wheel, or raise `Unavailable` if there is no engine or no suitable image.

    Today's wheels, such as numpy's, need a newer glibc than manylinux2014's. So the tests start from PyPA's default
    image if they can, and `oldest` gives the older one.
    """
    own = images.for_cell(request.run, request.cell, pull=request.pull)
    default = request.platform.target.default_version
    is_old = (version_in_image_name(own.name) or default) < default
    newer = _stock_image(request, default) if is_old else None
    return ContainerExecutor(request, newer or own, own)


def _stock_image(request: ExecutorRequest, glibc: SystemVersion) -> Image | None:
    """Return PyPA's image for a glibc, unless it cannot be had, or the tests may need the project's own image."""
    run, cell, target = request.run, request.cell, request.platform.target
    if target.libc != "glibc" or images.own_image(run, cell) or cibuildwheel.settings(run, cell).before_all:
        return None
    try:
        return images.for_cell(run, cell, pull=request.pull, stock=Platform(target, glibc).policy)
    except Unavailable:
        return None


def has_wheels_libraries(run: Run, cell: Cell) -> bool:
    """Return whether a cell's wheel leaves out libraries that may exist only in the project's customised image."""
    if run.route == "local":  # the wheel was built against the host's libraries
        return False
    settings = cibuildwheel.settings(run, cell)
    is_customised = images.own_image(run, cell) or settings.before_all
    return bool(is_customised and repair.all_exclusions(cell.backend, settings))


@once
def _gets_the_gpu(image: Image) -> bool:
    try:
        image.run(["true"], [image.engine.gpu_option], what="a container with the GPU")
    except CommandError:
        terminal.warn_once(f"{image.engine.name} cannot pass the GPU in. Install NVIDIA's Container Toolkit.")
        return False
    return True


class ContainerExecutor(Executor):
    kind: ExecutorKind
    is_disposable = True

    def __init__(self, request: ExecutorRequest, image: Image, built_in: Image) -> None:
        self._request = request
        self._built_in = built_in
        self._image = image
        self._settings = cibuildwheel.settings(request.run, request.cell)
        self._entry = request.toolbox.catalogue.require(request.python, request.platform)
        self._python = f"{self._entry.python_folder}/bin/python"
        gpu = this_host.gpu_name() if request.cell.backend.settings.cuda else ""
        if image.engine.emulates(request.platform):
            self.kind, self.name = "emulated", "emulated container"
        elif gpu and (not image.id or _gets_the_gpu(image)):
            self.kind, self.name = "gpu", f"{gpu}, container"
        else:
            self.kind, self.name = "native", "container"

    def key(self) -> Key:
        return Key.of_versions(
            before_all.key(self._request.run, self._image, self._settings).inputs, "container"
        )

    def oldest(self) -> Executor | None:
        """Return the executor in the build's image or, if that has another glibc than the tag's, in PyPA's for the tag."""
        request, built_in = self._request, self._built_in
        floor = max(request.platform.version, _OLDEST_STOCK_IMAGE)
        has_another_glibc = (version_in_image_name(built_in.name) or floor) != floor
        image = (_stock_image(request, floor) if has_another_glibc else None) or built_in
        return ContainerExecutor(request, image, image) if image != self._image else None

    def inherited_variables(self) -> dict[str, str]:
        return child_env.container_tests() | self._image.proxies

    def resolver_target(self) -> uv.ResolverTarget:
        return uv.ResolverTarget(
            (f"--python={self._python}",), InImage(images.with_python(self._image, self._entry))
        )

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        run, image = self._request.run, self._image
        if self._settings.before_all:
            source = sdist.source_for(run, self._request.cell)
            image = before_all.for_tests(run, image, self._settings, source)
        image = images.with_python(image, self._entry)
        mounts = Mounts({folder.parent: _TEST_DIRECTORY}) | Installer(image, sources).mounts
        options = [image.engine.gpu_option] if self.kind == "gpu" else []
        with containers.started(image, mounts, options) as container:
            environment = container.path(folder)
            arguments = ["--no-project", f"--python={self._python}", environment]
            uv.run(
                "venv",
                *arguments,
                what="making an environment",
                sources=sources,
                runner=InContainer(container),
            )
            site = next(folder.glob("lib/*/site-packages"))
            yield _ContainerSandbox(
                folder, site, [f"--python={environment}"], container=container, sources=sources
            )


@dataclass(frozen=True, kw_only=True)
class _ContainerSandbox(Sandbox):
    container: Container
    sources: PackageSources
    """The package sources whose folders are mounted."""

    @property
    def programs(self) -> Path:
        return self.folder / "bin"

    @property
    def python(self) -> Path:
        return self.programs / "python"

    @property
    def shell(self) -> Shell:
        return "bash"  # cibuildwheel requires it of an image

    def path(self, path: Path) -> str:
        return self.container.path(path) if self.container.mounts.has(path) else self.container.copy_in(path)

    def address(self, file: Path) -> str:
        return f"file://{urllib.parse.quote(self.path(file))}"

    def scratch(self) -> contextlib.AbstractContextManager[Path]:
        return process.scratch(self.container.private)

    def install(self, pins: Sequence[str], sources: PackageSources) -> None:
        self._pip("install", "--no-deps", "-r", "-", what="installing", requirements=pins)

    def uninstall(self, names: Sequence[str]) -> None:
        self._pip("uninstall", *names, what="uninstalling the test requirements")

    def _pip(self, command: str, *arguments: str, what: str, requirements: Sequence[str] = ()) -> None:
        uv.run(
            *("pip", command, *self.install_options, *arguments),
            what=what,
            requirements=requirements,
            sources=self.sources,
            runner=InContainer(self.container),
        )

    def activated(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, "VIRTUAL_ENV": self.path(self.folder)}

    def run(
        self, command: process.Argv | str, *, what: str, cwd: Path, env: Mapping[str, str], timeout: int
    ) -> None:
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        first_on_path = {"PATH": [self.programs]}
        self.container.run(argv, what=what, cwd=cwd, env=env, first_on_path=first_on_path, timeout=timeout)

    def interact(self, command: process.Argv, greeting: str, *, cwd: Path, env: Mapping[str, str]) -> None:
        self.container.interact(command, greeting, cwd=cwd, env=env, first_on_path={"PATH": [self.programs]})

    def run_before_test(
        self, command: process.Argv | str, cwd: Path, env: Mapping[str, str], sources: PackageSources
    ) -> None:
        with self.scratch() as private:
            installer = Installer(self.container.image, sources).configure(self.container, private)
            self.container.run(
                ["sh", "-c", command] if isinstance(command, str) else command,
                what="before-test",
                cwd=cwd,
                env={**env, **installer},
                first_on_path={"PATH": [self.programs]},
                as_root=True,
            )
