"""What must be tested: `verify` runs this list, and the gate checks the same one."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.plan.cells import Backend, Cell, Scenario
from wheelyard.records.record import Artifact
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import PYTHONS, Python


@dataclass(frozen=True)
class Target:
    """One wheel, on one Python and one architecture."""

    wheel: Artifact
    backend: Backend
    python: Python
    platform: Platform

    @property
    def cell(self) -> Cell:
        return Cell(self.python, self.backend)

    @property
    def label(self) -> str:
        return self.cell.id + (
            f" ({self.platform.machine})" if self.platform != self.backend.platform else ""
        )

    def subject(self, scenario: Scenario, executor: str) -> str:
        return f"{self.wheel.sha256[:16]}-{scenario.name}-{self.python.abi}-{self.platform.arch}-{executor}"


def of(context: Context, cell: Cell, wheel: Artifact) -> list[Target]:
    """An abi3 wheel claims every later Python, declared or not. The cell for the nearest one answers for those."""
    pythons = [cell.python]
    if "-abi3-" in wheel.name and not context.selection.named_pythons:
        declared = [other.python for other in context.plan.cells if other.backend is cell.backend]
        served = [python for python in declared if python.can_install(wheel.name)]
        for python in map(Python.parse, PYTHONS):
            if python not in declared and python.can_install(wheel.name) and context.plan.admits(python):
                nearest = max((other for other in served if other < python), default=min(served))
                pythons += [python] * (nearest == cell.python)
    return [
        Target(wheel, cell.backend, python, part)
        for python in sorted(pythons)
        for part in cell.backend.platform.slices
    ]
