"""Which image a cell is built in, and getting it."""

from __future__ import annotations

import configparser
import re
from dataclasses import dataclass

from wheelyard.base import terminal
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import Memo
from wheelyard.plan.cells import Cell
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.wheels.builders import cibuildwheel, dockerfile, engine
from wheelyard.wheels.builders.engine import Engine
from wheelyard.wheels.cibuildwheel_settings import CibuildwheelReader

_OF_PYPA = re.compile(r"manylinux\w+|[^/]+/pypa/manylinux[^/]+")


@dataclass(frozen=True)
class Image:
    """An image that an engine has. One that is still to be pulled has no id."""

    engine: Engine
    name: str
    id: str


class Images:
    """Finds each engine, and gets each image, once in a run."""

    def __init__(
        self, inputs: RunInputs, checkout: Checkout, toolbox: Toolbox, cibuildwheel: CibuildwheelReader
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._toolbox = toolbox
        self._cibuildwheel = cibuildwheel
        self._engine = Memo(engine.find)
        self._image_id = Memo(_obtain)

    def for_cell(self, cell: Cell, *, pull: bool, retry_failed_pull: bool) -> Image:
        """Without `pull`, an image that would be pulled is taken on trust."""
        preferred = "podman" if "podman" in self._cibuildwheel.settings(cell).engine else "docker"
        found = self._engine(preferred)
        name = self._name(cell)
        is_the_projects = bool(cell.backend.settings.dockerfile) and not self._inputs.options.image
        try:
            image_id = self._image_id(
                found,
                name,
                cell.backend.platform,
                pull=pull,
                retry_failed_pull=retry_failed_pull,
                log_in=bool(cell.backend.settings.dockerfile),
            )
        except Unavailable as error:
            if is_the_projects:
                raise Unavailable(error.message, "Run `nox -s images` first.") from None
            raise
        return Image(found, name, image_id)

    def own_image(self, cell: Cell) -> str:
        """How the project or the user names an image that may hold more than PyPA's do, if either does."""
        settings = cell.backend.settings
        if cell.backend.platform.system != "linux":
            return ""
        if self._inputs.options.image or settings.image:
            return self._inputs.options.image or settings.image
        if settings.dockerfile:
            return f"the image of {settings.dockerfile.file}"
        from_cibuildwheel = self._named_image(cell)
        return "" if _OF_PYPA.fullmatch(from_cibuildwheel) else from_cibuildwheel

    def _name(self, cell: Cell) -> str:
        name = self._named_image(cell)
        if name:
            return self._expand_short_name(cell, name)
        if cell.backend.settings.cuda:
            raise Unavailable(
                "the manylinux images have no CUDA", "Give the backend an `image` or a `dockerfile`."
            )
        platform = cell.backend.platform
        return self._expand_short_name(cell, str(platform).removesuffix(f"_{platform.machine}"))

    def _named_image(self, cell: Cell) -> str:
        backend = cell.backend
        if self._inputs.options.image:
            return self._inputs.options.image
        if backend.settings.dockerfile:
            return dockerfile.image_name(self._inputs.project, self._checkout.tree(), backend)
        if backend.settings.image:
            return backend.settings.image
        from_cibuildwheel = self._cibuildwheel.settings(cell).image
        return from_cibuildwheel if _glibc_in_name(from_cibuildwheel) <= backend.platform.version else ""

    def _expand_short_name(self, cell: Cell, name: str) -> str:
        """Names such as `manylinux2014` stand for images that cibuildwheel pins."""
        if not re.fullmatch(r"manylinux\w+", name):
            return name
        site = self._toolbox.install(cibuildwheel.tool_name(cell)).site
        pinned = configparser.ConfigParser()
        pinned.read(site / "cibuildwheel/resources/pinned_docker_images.cfg")
        return pinned.get(cell.backend.platform.arch, name, fallback=name).split()[0]


def _glibc_in_name(image: str) -> tuple[int, int]:
    if "manylinux2014" in image:
        return 2, 17
    match = re.search(r"manylinux_2_(\d+)", image)
    return (2, int(match[1])) if match else (0, 0)


def _obtain(
    found: Engine, image: str, platform: Platform, *, pull: bool, retry_failed_pull: bool, log_in: bool
) -> str:
    """Gives the image's id."""
    image_id = found.image_id(image, platform)
    may_pull = not engine.is_local_only(image) and (
        retry_failed_pull or not found.pull_failed_lately(image, platform)
    )
    if not image_id and may_pull:
        if not pull:
            terminal.say(f"{image} is not here yet: the first build will try to pull it")
            return ""
        if log_in:
            found.log_in(image)
        found.pull(image, platform)
        image_id = found.image_id(image, platform)
    if not image_id:
        raise Unavailable(
            f"{found.name} cannot get {image} for {platform.arch}", "Check its name, or use --route local."
        )
    if not found.can_run(image, platform):
        raise Unavailable(
            f"{found.name} cannot emulate {platform.arch}", "Register qemu with binfmt, or use --route local."
        )
    return image_id
