"""Choosing how a cell is built on this host."""

from __future__ import annotations

from wheelyard.base import host, terminal
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import Memo
from wheelyard.jobs.builder import Builder
from wheelyard.plan.cells import Backend, Cell
from wheelyard.records.workspace import Workspace
from wheelyard.targets.platforms import Platform
from wheelyard.wheels.builders.container import ContainerBuilder
from wheelyard.wheels.builders.desktop import DesktopBuilder
from wheelyard.wheels.builders.images import Images
from wheelyard.wheels.builders.local import LocalBuilder
from wheelyard.wheels.builders.parts import BuilderParts


class Routes:
    """Makes the builders for `route`, which is `auto`, `cibuildwheel` or `local`."""

    def __init__(self, route: str, parts: BuilderParts, workspace: Workspace, images: Images) -> None:
        self._route = route
        self._parts = parts
        self._workspace = workspace
        self._images = images
        self._local = Memo(self._local_builders)
        self._desktop = Memo(self._desktop_builder)
        self._container = Memo(self._container_builder)

    def builders(self, cell: Cell, *, pull: bool = True) -> list[Builder]:
        """One builder, or one for each half of a cross-built universal2 wheel. Without `pull`, no image is pulled.

        If this host cannot build the cell, it raises `Unavailable`. `auto` takes no other route for a project's own image.
        """
        if self._route == "local":
            return self._local(cell.backend, self._note_of_unused_image(cell))
        try:
            if cell.backend.platform.system == "linux":
                return [self._container(cell, pull)]
            return [self._desktop(cell.backend)]
        except Unavailable as error:
            if self._route != "auto" or host.system() != "linux" or self._images.own_image(cell):
                raise
            reason = error.message
        builders = self._local(cell.backend, f"it took the local route, since {reason}")
        terminal.say_once(f"taking the local route: {reason}")
        return builders

    def local(self, platform: Platform) -> Builder:
        """For work that belongs to no backend, whatever the route."""
        return LocalBuilder(self._parts, self._workspace, platform, None)

    def _note_of_unused_image(self, cell: Cell) -> str:
        image = self._images.own_image(cell)
        return f"it was built by the local route, and not in {image}" if image else ""

    def _local_builders(self, backend: Backend, note: str) -> list[Builder]:
        return [
            LocalBuilder(self._parts, self._workspace, part, backend, note)
            for part in backend.platform.slices
        ]

    def _desktop_builder(self, backend: Backend) -> Builder:
        return DesktopBuilder(self._parts, backend.platform, backend)

    def _container_builder(self, cell: Cell, pull: bool) -> Builder:
        image = self._images.for_cell(cell, pull=pull, retry_failed_pull=self._route != "auto")
        return ContainerBuilder(self._parts, self._workspace, cell, image)
