"""TODO."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.audit import findings
from wheelyard.base import files, process
from wheelyard.base.errors import EXPECTED
from wheelyard.project.cells import Backend, Cell
from wheelyard.records.record import WheelRecord
from wheelyard.records.run import Run
from wheelyard.records.step_keys import GateKeys
from wheelyard.records.steps import Draft, Steps
from wheelyard.records.workspace import Workspace
from wheelyard.wheels.pipeline import WheelPipeline

# WAS Building many cells: which are built, and which share another's wheel.


class WheelBatch:
    """One call for some cells' wheels. `kept` gives the record of a cell that need not be built, as with `--reuse`.

    A wheel whose tags admit another cell's Python, as abi3's do, serves that cell too. Tags are known only once a
    wheel is built, so cells settle in order: one that built beside the wheel that serves it drops its own.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        inputs: Run,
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


# WAS The order in which cells are built, how many at once, and with how many processors each.
# WAS A backend's first cell is its leader. It builds before the others, to fill the compiler cache, and its followers then
# WAS build side by side. Each build takes a share of the compilers that the machine has room for, and keeps it to its end.


# A leader compiles everything, and may outlast the builds that it shares with. A follower mostly configures and packs.
_LEAST_LEADERS_SHARE = 8
_LEAST_FOLLOWERS_SHARE = 2
_MOST_INSTALLING = 4


class Schedule:
    """Runs a function for each cell in threads. That function calls back to wait for its turn.

    No build gets more than `processors`, and all together get no more than `compilers`.
    """

    def __init__(self, cells: Sequence[Cell], processors: int, compilers: int) -> None:
        self._processors = processors
        self._by_backend: dict[Backend, list[Cell]] = {}
        for cell in cells:
            self._by_backend.setdefault(cell.backend, []).append(cell)
        self._leaders = [siblings[0] for siblings in self._by_backend.values()]
        self._followers = [cell for cell in cells if self._leader_of(cell) != cell]
        self._finished = {cell: threading.Event() for cell in cells}
        self._installers = threading.Semaphore(min(_MOST_INSTALLING, processors))
        # Most threads only wait: for the index, for a leader or for room.
        self._threads = 4 * compilers
        self._changed = threading.Condition()
        self._free = compilers
        self._wanting = set(self._leaders)

    def run(self, work: Callable[[Cell], None]) -> None:
        """Cells start in order, leaders first, so one only ever waits for another that has started."""

        def run_cell(cell: Cell) -> None:
            try:
                work(cell)
            finally:
                with self._changed:
                    self._wanting.discard(cell)
                    self._finished[cell].set()

        process.map_in_threads(run_cell, [*self._leaders, *self._followers], self._threads)

    def earlier(self, cell: Cell) -> list[Cell]:
        """The cells of its backend that come before it, the leader first."""
        siblings = self._by_backend[cell.backend]
        return siblings[: siblings.index(cell)]

    def wait_for(self, cells: Sequence[Cell]) -> None:
        """Only `earlier` cells may be waited for."""
        for cell in cells:
            self._finished[cell].wait()

    @contextlib.contextmanager
    def installing(self) -> Iterator[None]:
        """Room to install a cell's tools, which followers do while their leader builds."""
        with self._installers:
            yield

    def expect(self, cell: Cell) -> None:
        """Leave a share for a cell that will be built."""
        with self._changed:
            self._wanting.add(cell)

    @contextlib.contextmanager
    def building(self, cell: Cell) -> Iterator[int]:
        """Wait for the cell's leader and for room, and yield the number of processors that the build may use."""
        self.expect(cell)
        self.wait_for(self.earlier(cell)[:1])
        least = min(self._processors, _LEAST_FOLLOWERS_SHARE if self.earlier(cell) else _LEAST_LEADERS_SHARE)
        with self._changed:
            self._changed.wait_for(lambda: self._free >= least)
            ready = sum(map(self._can_start, self._wanting))
            share = min(self._processors, max(least, self._free // ready))
            self._wanting.remove(cell)
            self._free -= share
        try:
            yield share
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()

    def _leader_of(self, cell: Cell) -> Cell:
        return self._by_backend[cell.backend][0]

    def _can_start(self, cell: Cell) -> bool:
        leader = self._leader_of(cell)
        return cell == leader or self._finished[leader].is_set()
