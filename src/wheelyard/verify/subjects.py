"""The Pythons and architectures to test each wheel on. `verify` and the gate use the same list."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.utils import parse_wheel_filename

from wheelyard.project.cells import Cell, Scenario
from wheelyard.project.matrix import Plan
from wheelyard.project.pythons import DEFAULT_PYTHONS, Python
from wheelyard.project.targets import Platform
from wheelyard.records.record import Artifact, ExecutorKind
from wheelyard.records.run import Run

# A newer Python is tested only once the project declares it, so upgrading wheelyard blocks no release that had passed.
_CLAIMED_BY_ABI3 = ("3.8", "3.9", *DEFAULT_PYTHONS)


@dataclass(frozen=True)
class WheelUnderTest:
    """One wheel, on one Python and one architecture."""

    wheel: Artifact
    cell: Cell
    """The cell that is tested. For an abi3 wheel, the plan need not list its Python."""
    platform: Platform
    """The backend's platform or, for a universal2 wheel, one of its two architectures."""

    @property
    def label(self) -> str:
        if self.platform == self.cell.backend.platform:
            return self.cell.id
        return f"{self.cell.id} ({self.platform.machine})"

    def record_subject(self, scenario: Scenario, kind: ExecutorKind) -> str:
        return f"{self.wheel.sha256[:16]}-{scenario.name}-{self.cell.python.short_name}-{self.platform.arch}-{kind}"


def of_cell(run: Run, cell: Cell, wheel: Artifact) -> list[WheelUnderTest]:
    pythons = [cell.python]
    is_abi3 = any(tag.abi == "abi3" for tag in parse_wheel_filename(wheel.name)[3])
    if is_abi3 and not run.selection.named_pythons:
        pythons += _undeclared_pythons(run.plan, cell, wheel)
    return [
        WheelUnderTest(wheel, Cell(python, cell.backend), platform)
        for python in sorted(pythons)
        for platform in cell.backend.platform.slices
    ]


def _undeclared_pythons(plan: Plan, cell: Cell, wheel: Artifact) -> list[Python]:
    """Return the undeclared Pythons that an abi3 wheel claims, and whose nearest declared Python is this cell's."""
    declared = [sibling.python for sibling in plan.cells_of(cell.backend)]
    served = [python for python in declared if python.can_install(wheel.name)]
    pythons = []
    for python in map(Python.parse, _CLAIMED_BY_ABI3):
        if python in declared or not python.can_install(wheel.name) or not plan.admits(python):
            continue
        nearest = max((other for other in served if other < python), default=min(served, default=cell.python))
        if nearest == cell.python:
            pythons.append(python)
    return pythons
