"""Every executor, and the choice among them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import once
from wheelyard.project.cells import Cell
from wheelyard.project.platforms import Platform
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.verify.executors import container, emulated, host
from wheelyard.verify.executors.container import TestImages
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, NoHardwareError

# Those that need no container, best first. Each gives its executor if that can run the request on this host.
SELECTORS: list[Callable[[ExecutorRequest], Executor | None]] = [
    host.select,
    emulated.select_qemu,
    emulated.select_wine,
]


class Executors:
    """`choose` gives the best executor for a cell's wheel, on one slice of its platform, or raises `Unavailable`.

    `test_in` is `host` or `container`, or nothing for whichever can run a Linux wheel.
    """

    def __init__(self, toolbox: Toolbox, images: TestImages, test_in: str = "") -> None:
        self._toolbox = toolbox
        self._images = images
        self._test_in = test_in
        self.choose = once(self._choose)

    def _choose(self, cell: Cell, platform: Platform, *, pull: bool = True) -> Executor:
        request = ExecutorRequest(
            cell=cell, platform=platform, toolbox=self._toolbox, images=self._images, pull=pull
        )
        may_use_container = platform.system == "linux" and self._test_in != "host"
        if may_use_container and self._test_in == "container":
            return container.select(request)
        if may_use_container and self._images.has_wheels_libraries(cell):
            with contextlib.suppress(Unavailable):
                return container.select(request)
        for select in SELECTORS:
            if executor := select(request):
                return executor
        message = f"this host cannot run Python {cell.python} on {platform}"
        elsewhere = f"on a host that can and merge the wheelhouses, or pass --waive {cell.backend.id}."
        if not may_use_container:
            raise NoHardwareError(message, f"Verify it {elsewhere}")
        try:
            return container.select(request)
        except Unavailable as error:
            remedy = f"{error.remedy} Or verify it {elsewhere}"
            raise NoHardwareError(f"{message}, and {error.message}", remedy) from None
