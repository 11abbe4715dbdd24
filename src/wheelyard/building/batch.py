"""Building many cells: which are built, and which share another's wheel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.audit import findings
from wheelyard.base import files
from wheelyard.base.errors import EXPECTED
from wheelyard.building.pipeline import WheelPipeline
from wheelyard.building.schedule import Schedule
from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import WheelRecord
from wheelyard.records.workspace import Workspace
from wheelyard.run.gate_keys import GateKeys
from wheelyard.run.inputs import RunInputs
from wheelyard.run.steps import Draft, Steps


class WheelBatch:
    """One call for some cells' wheels. `kept` gives the record of a cell that need not be built, as with `--reuse`.

    A wheel whose tags admit another cell's Python, as abi3's do, serves that cell too. Tags are known only once a
    wheel is built, so cells settle in order: one that built beside the wheel that serves it drops its own.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        inputs: RunInputs,
        workspace: Workspace,
        gate_keys: GateKeys,
        steps: Steps,
        pipeline: WheelPipeline,
        kept: Callable[[Cell], WheelRecord | None],
    ) -> None:
        self._cells = cells
        self._inputs = inputs
        self._workspace = workspace
        self._gate_keys = gate_keys
        self._steps = steps
        self._pipeline = pipeline
        self._kept = kept
        self._schedule = Schedule(cells, inputs.processors, inputs.compilers)
        self._results: dict[Cell, WheelRecord] = {}
        # Each cell's record before this run.
        self._previous = self._stored_records()

    def build(self) -> dict[Cell, WheelRecord]:
        """One cell's failure stops no other."""
        findings.require_known_ids(
            self._inputs.config.audit.accept, self._inputs.project.where("audit.accept")
        )
        try:
            self._schedule.run(self._run_cell)
        finally:
            self._remove_replaced_wheels()
        return {cell: self._results[cell] for cell in self._cells}

    def _run_cell(self, cell: Cell) -> None:
        self._results[cell] = self._steps.run(WheelRecord, cell.id, lambda draft: self._work(cell, draft))

    def _work(self, cell: Cell, draft: Draft[WheelRecord]) -> WheelRecord | None:
        """Gives the record of a wheel that already serves the cell, or else builds one and gives None.

        It looks for a wheel to share twice: before the build, and again once the cells beside it have finished.
        """
        draft.record = replace(draft.record, gate_key=self._gate_keys.for_wheel(cell.backend))
        if record := self._kept(cell):
            return record
        builders = self._pipeline.builders_for(cell)
        self._schedule.expect(cell)
        earlier = self._schedule.earlier(cell)
        served_it_before = [other for other in earlier if _serves(self._previous.get(other), cell)]
        if not served_it_before:
            with self._schedule.installing():
                builders[0].prefetch(cell.python)
        self._schedule.wait_for(served_it_before)

        with self._schedule.building(cell) as processors:
            if record := self._shared(cell):
                return record
            draft.restart_clock()
            try:
                outcome: Path | Exception = self._pipeline.build(cell, draft, processors)
            except EXPECTED as error:
                outcome = error
            draft.stop_clock()

        self._schedule.wait_for(earlier)
        if record := self._shared(cell):
            return record
        if isinstance(outcome, Exception):
            raise outcome
        draft.record = replace(draft.record, artifacts=[self._workspace.deliver(outcome)])
        return None

    def _shared(self, cell: Cell) -> WheelRecord | None:
        """Store a record that gives this cell another's wheel, if this run has built or kept one that it can install."""
        earlier = self._schedule.earlier(cell)
        for other in self._inputs.plan.cells_of(cell.backend):
            record = self._results.get(other) if other in earlier else None
            if other != cell and other not in earlier and _serves(self._previous.get(other), cell):
                record = self._kept(other)
            if record and _serves(record, cell):
                return self._steps.save(replace(record, subject=cell.id, duration=0))
        return None

    def _stored_records(self) -> dict[Cell, WheelRecord]:
        records = self._workspace.records
        stored = {cell: records.read_if_intact(WheelRecord, cell.id) for cell in self._inputs.plan.cells}
        return {cell: record for cell, record in stored.items() if record}

    def _remove_replaced_wheels(self) -> None:
        """A wheel that no record names any more, as after a new version, must not stay in the wheelhouse."""
        ours = filter(self._workspace.owns, self._previous.values())
        for name in _wheel_names(ours) - _wheel_names(self._stored_records().values()):
            files.remove(self._workspace.wheelhouse / name)


def _serves(record: WheelRecord | None, cell: Cell) -> bool:
    """Whether a record is of a wheel that its own cell built, and that this cell's Python can install."""
    if not record or not record.passed or record.is_shared:
        return False
    return cell.python.can_install(record.wheel.name)


def _wheel_names(records: Iterable[WheelRecord]) -> set[str]:
    names = {artifact.name for record in records for artifact in record.artifacts}
    return {name for name in names if "/" not in name}
