"""Every executor, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable

from wheelyard.base.memo import Memo
from wheelyard.plan.cells import Backend
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.verify.executors import host, qemu, wine
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, NoHardwareError

# Best first. Each gives its executor if that can run the request on this host.
SELECTORS: list[Callable[[ExecutorRequest], Executor | None]] = [
    host.select,
    qemu.select,
    wine.select,
]


class Executors:
    """`choose(backend, platform)` gives the best executor for one slice of a backend, or raises NoHardwareError."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.choose = Memo(self._choose)

    def _choose(self, backend: Backend, platform: Platform) -> Executor:
        request = ExecutorRequest(backend, platform, self._toolbox)
        for select in SELECTORS:
            if executor := select(request):
                return executor
        raise NoHardwareError(
            f"this host cannot run {platform.system} on {platform.machine}",
            f"Verify it on such a host and merge the wheelhouses, or pass --waive {backend.id}.",
        )
