"""Choosing the builder for a cell, and starting a build on it.

The local route is `local.py`. The cibuildwheel route is `container.py` on Linux, and `desktop.py` on macOS and Windows.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from wheelyard.base import host, terminal
from wheelyard.base.errors import EXPECTED, Unavailable
from wheelyard.base.memo import once
from wheelyard.building.routes import desktop, images
from wheelyard.building.routes.container import ContainerBuilder
from wheelyard.building.routes.desktop import DesktopBuilder
from wheelyard.building.routes.local import LocalBuilder
from wheelyard.project import matrix
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel, dependencies
from wheelyard.toolchains.jobs import Build, Builder
from wheelyard.toolchains.pinned import interpreters
from wheelyard.toolchains.toolchain import NotLocalError
from wheelyard.toolchains.worktree import BuildSource, WorkTree


def builders(run: Run, cell: Cell, *, pull: bool = True) -> Sequence[Builder]:
    """Return a cell's builder, or one for each half of a cross-built universal2 wheel.

    Raise `Unavailable` if this host cannot build the cell. Without `pull`, no image is pulled.
    """
    if run.route == "local":
        image = images.own_image(run, cell)
        return _by_local_route(
            run, cell, f"it was built by the local route, and not in {image}" if image else ""
        )
    if run.route == "auto" and run.options.sanitize and _needs_no_image(run, cell):
        return _by_local_route(run, cell, "")  # its GCC has the sanitizers' runtimes, which an image may lack
    try:
        return [_by_cibuildwheel(run, cell, pull)]
    except Unavailable as error:
        if run.route != "auto" or not host.glibc():
            raise
        if images.own_image(run, cell):
            remedy = f"{error.remedy} Or build it without that image, by --route local."
            raise Unavailable(error.message, remedy, excerpt=error.excerpt) from None
        refusal = error
    try:
        found = _by_local_route(run, cell, f"it took the local route, since {refusal.message}")
    except NotLocalError as error:
        raise Unavailable(f"{error.message}, and {refusal.message}", refusal.remedy) from None
    terminal.say_once(f"taking the local route: {refusal.message}")
    return found


def for_wheel(run: Run, cell: Cell, *, pull: bool = True) -> Sequence[Builder]:
    """Return a cell's builders as `builders` does, but also raise if cibuildwheel on a Mac lacks python.org's Python."""
    found = builders(run, cell, pull=pull)
    if (found[0].route, cell.backend.platform.system) == ("cibuildwheel", "macos"):
        interpreters.require_python_org(cell.python)
    return found


def smallest_machine(run: Run, cells: Sequence[Cell]) -> host.Size:
    """Return the size to plan some cells' builds for: the host's, or the engine's if that is smaller and may build any."""
    sizes = [host.size()]
    in_containers = [
        cell for cell in cells if cell.backend.platform.system == "linux" and run.route != "local"
    ]
    if in_containers:
        with contextlib.suppress(*EXPECTED):  # the cell's own build reports it
            sizes.append(images.engine_for(run, in_containers[0]).size)
    return host.Size(min(size.cpus for size in sizes), min(size.memory for size in sizes))


def new_build(run: Run, cell: Cell, builder: Builder, source: BuildSource, tree: WorkTree) -> Build:
    """Prepare a cell's native dependencies, and return a build that has no task yet."""
    return Build(
        run=run,
        cell=cell,
        builder=builder,
        source=builder.with_git_objects(source),
        tree=tree,
        dependencies=dependencies.prepare(run, cell, builder),
    )


def after_before_all(build: Build) -> Build:
    """Run cibuildwheel's `before-all` if the route does, and return the build with the image and source it leaves."""
    builder, source = build.builder.after_before_all(build.source)
    return replace(build, builder=builder, source=source)


def _needs_no_image(run: Run, cell: Cell) -> bool:
    is_customised = images.own_image(run, cell) or cibuildwheel.settings(run, cell).before_all
    return bool(host.glibc()) and cell.python.is_cpython and not is_customised


def _platform(run: Run, cell: Cell) -> Platform:
    return matrix.platform_to_build(
        run.project, cell.backend, cibuildwheel.settings(run, cell).deployment_target
    )


def _by_local_route(run: Run, cell: Cell, note: str) -> Sequence[Builder]:
    found = _local_builders(run, cell.backend, _platform(run, cell), note)
    for builder in found:
        builder.require_python(cell.python)
    return found


@once
def _local_builders(run: Run, backend: Backend, platform: Platform, note: str) -> list[LocalBuilder]:
    return [LocalBuilder(run, part, backend, note) for part in platform.slices]


@once
def _by_cibuildwheel(run: Run, cell: Cell, pull: bool) -> Builder:
    platform = _platform(run, cell)
    if platform.system == "linux":
        image = images.for_cell(run, cell, pull=pull, retry_failed_pull=pull and run.route != "auto")
        return ContainerBuilder(run, cell, image)
    desktop.require_host(cell)
    return DesktopBuilder(run, cell, platform, cell.backend)
