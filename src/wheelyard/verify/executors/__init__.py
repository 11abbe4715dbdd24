"""Choosing the executor that runs a wheel's tests: this host, an emulator on it, or a container."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import once
from wheelyard.project.cells import Cell
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.verify.executors import container, emulated, this_host
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, NoHardwareError

SELECTORS: list[Callable[[ExecutorRequest], Executor | None]] = [
    this_host.select_host,
    emulated.select_qemu,
    emulated.select_wine,
]
"""A function for each executor that needs no container, best first. It returns None if it cannot run the wheel."""


@once
def choose(run: Run, cell: Cell, platform: Platform, *, pull: bool = True) -> Executor:
    """Return the best executor for a cell's wheel on one slice of its platform, or raise `Unavailable`."""
    request = ExecutorRequest(run=run, cell=cell, platform=platform, pull=pull)
    may_use_container = platform.system == "linux" and run.options.test_in != "host"
    if may_use_container and run.options.test_in == "container":
        return container.select(request)
    if may_use_container and container.has_wheels_libraries(run, cell):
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
