"""Choosing how a cell is built on this host."""

from __future__ import annotations

from collections.abc import Sequence

from wheelyard.base import host, terminal
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import once
from wheelyard.project import matrix
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.platforms import Platform
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.jobs import Builder
from wheelyard.toolchains.pinned import interpreters
from wheelyard.toolchains.toolchain import NotLocalError
from wheelyard.wheels.routes import desktop
from wheelyard.wheels.routes.container import ContainerBuilder
from wheelyard.wheels.routes.desktop import DesktopBuilder
from wheelyard.wheels.routes.images import Images
from wheelyard.wheels.routes.local import LocalBuilder
from wheelyard.wheels.routes.running import BuilderParts


class Routes:
    """Makes the builders for `route`, which is `auto`, `cibuildwheel` or `local`."""

    def __init__(self, route: str, parts: BuilderParts, workspace: Workspace, images: Images) -> None:
        self._route = route
        self._parts = parts
        self._workspace = workspace
        self._images = images
        self._local = once(self._local_builders)
        self._toolchains = once(parts.toolchains)
        self._by_cibuildwheel = once(self._cibuildwheel_builder)

    def builders(self, cell: Cell, *, pull: bool = True) -> Sequence[Builder]:
        """One builder, or one for each half of a cross-built universal2 wheel. Without `pull`, no image is pulled.

        If this host cannot build the cell, it raises `Unavailable`. `auto` takes no other route for a project's own image.
        """
        if self._route == "local":
            return self._by_local_route(cell, self._note_of_unused_image(cell))
        try:
            return [self._by_cibuildwheel(cell, pull)]
        except Unavailable as error:
            if self._route != "auto" or not host.glibc():
                raise
            if self._images.own_image(cell):
                remedy = f"{error.remedy} Or build it without that image, by --route local."
                raise Unavailable(error.message, remedy, excerpt=error.excerpt) from None
            refusal = error
        try:
            builders = self._by_local_route(cell, f"it took the local route, since {refusal.message}")
        except NotLocalError as error:
            raise Unavailable(f"{error.message}, and {refusal.message}", refusal.remedy) from None
        terminal.say_once(f"taking the local route: {refusal.message}")
        return builders

    def for_wheel(self, cell: Cell, *, pull: bool = True) -> Sequence[Builder]:
        """As `builders`, where the cell's own Python is needed too."""
        builders = self.builders(cell, pull=pull)
        if (builders[0].route, cell.backend.platform.system) == ("cibuildwheel", "macos"):
            interpreters.require_python_org(cell.python)
        return builders

    def _note_of_unused_image(self, cell: Cell) -> str:
        image = self._images.own_image(cell)
        return f"it was built by the local route, and not in {image}" if image else ""

    def _platform(self, cell: Cell) -> Platform:
        from_cibuildwheel = self._parts.cibuildwheel.settings(cell).deployment_target
        return matrix.platform_to_build(self._parts.project, cell.backend, from_cibuildwheel)

    def _by_local_route(self, cell: Cell, note: str) -> Sequence[Builder]:
        builders = self._local(cell.backend, self._platform(cell), note)
        for builder in builders:
            builder.require_python(cell.python)
        return builders

    def _local_builders(self, backend: Backend, platform: Platform, note: str) -> list[LocalBuilder]:
        return [LocalBuilder(self._parts, self._workspace, part, backend, note) for part in platform.slices]

    def _cibuildwheel_builder(self, cell: Cell, pull: bool) -> Builder:
        platform = self._platform(cell)
        if platform.system == "linux":
            image = self._images.for_cell(cell, pull=pull, retry_failed_pull=pull and self._route != "auto")
            return ContainerBuilder(self._parts, self._workspace, cell, image)
        desktop.require_host(cell)
        return DesktopBuilder(
            self._parts, cell, platform, self._toolchains("cibuildwheel", platform, cell.backend)
        )
