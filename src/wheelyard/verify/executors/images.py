"""The image that a cell's wheel is tested in: the one that it is built in, as `before-all` leaves it."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.building import repair
from wheelyard.building.builders.before_all import BeforeAll
from wheelyard.building.builders.images import Images
from wheelyard.building.cibuildwheel_settings import CibuildwheelReader
from wheelyard.building.sources import BuildSources
from wheelyard.containers.image import Image
from wheelyard.plan.cells import Cell
from wheelyard.records.keys import Key


@dataclass(frozen=True)
class TestImages:
    images: Images
    before_all: BeforeAll
    cibuildwheel: CibuildwheelReader
    sources: BuildSources
    route: str

    def has_wheels_libraries(self, cell: Cell) -> bool:
        """Whether the wheel leaves libraries out that the project may have put only in its image."""
        if self.route == "local":  # then it was built against the host's
            return False
        settings = self.cibuildwheel.settings(cell)
        is_customised = self.images.own_image(cell) or settings.before_all
        return bool(is_customised and repair.all_exclusions(cell.backend, settings))

    def prepared(self, cell: Cell, image: Image) -> Image:
        settings = self.cibuildwheel.settings(cell)
        if not settings.before_all:
            return image
        return self.before_all.for_tests(image, settings, self.sources.for_backend(cell.backend))

    def key(self, cell: Cell, image: Image) -> Key:
        return Key.of_versions(
            self.before_all.key(image, self.cibuildwheel.settings(cell)).inputs, "container"
        )
