"""Building many cells: which are up to date, which share a wheel, and in what order the rest run."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
import threading
from collections.abc import Sequence

from wheelyard.audit import findings
from wheelyard.base import files, process, terminal
from wheelyard.base.errors import EXPECTED
from wheelyard.plan.cells import Cell
from wheelyard.records.record import Record
from wheelyard.run import steps
from wheelyard.run.context import Context
from wheelyard.wheels import requirements, sdist
from wheelyard.wheels.pipeline import CellBuild

_MAY_SERVE_SEVERAL = re.compile(r"abi3|py[-_]api|limited[-_]api", re.IGNORECASE)
_LONG_BUILD, _LAST_STEPS = 20, 2


def build(context: Context, cells: Sequence[Cell]) -> dict[Cell, Record]:
    findings.require_known_ids(context.config.audit.accept, context.project.where("audit.accept"))
    batch = _Batch(context, cells)
    # Each backend's first cell goes ahead, so a cell only ever waits for one that has started.
    order = sorted(cells, key=lambda cell: cell in batch.waits_for)
    before = _delivered(context)
    tasks = [functools.partial(batch.look_at_source, cell) for cell in order[:1]]
    tasks += [functools.partial(batch.cell, cell) for cell in order]
    try:
        process.map_in_threads(lambda task: task(), tasks, batch.threads)
    finally:
        if batch.changed:
            for name in before - _delivered(context):
                files.remove(context.workspace.wheelhouse / name)
    return {cell: batch.results[cell] for cell in cells}


def _delivered(context: Context) -> set[str]:
    records = (context.records.usable("wheel", cell.id) for cell in context.plan.cells)
    return {
        artifact.name
        for record in records
        if record
        for artifact in record.artifacts
        if "/" not in artifact.name
    }


class _Batch:
    def __init__(self, context: Context, cells: Sequence[Cell]) -> None:
        self._context, self.changed = context, False
        self._done = {cell: threading.Event() for cell in cells}
        self.results: dict[Cell, Record] = {}
        # Configuring, linking and repairing use one processor, so a few builds at once keep the rest busy.
        self._at_once = min(4, context.jobs)
        self._slots, self.threads = threading.Semaphore(self._at_once), self._at_once + 4
        self._leaders = threading.Semaphore(min(2, context.jobs))
        self._siblings = {backend: list[Cell]() for backend in context.plan.backends}
        for cell in context.plan.cells:
            self._siblings[cell.backend].append(cell)
        self.waits_for: dict[Cell, Cell] = {}
        """The first cell fills the compiler cache. Where one wheel may serve the next Python, each waits its turn."""
        latest: dict[object, Cell] = {}
        for cell in cells:
            if cell.backend in latest:
                self.waits_for[cell] = latest[cell.backend]
            if cell.backend not in latest or self._may_share(cell):
                latest[cell.backend] = cell

    def _may_share(self, cell: Cell) -> bool:
        return bool(
            _MAY_SERVE_SEVERAL.search(self._context.project.packaging_text + repr(cell.backend.settings))
        )

    def _processors(self) -> int:
        """Later cells together run at most twice as many compilers as there are processors."""
        jobs, left = self._context.jobs, sum(cell not in self.results for cell in self.waits_for)
        return max(1, min(jobs, 2 * jobs // min(left, self._at_once)))

    def _release_early(self, cell: Cell, *, again: bool) -> None:
        """Let the next cells start once this one has only its last steps left, which leave processors idle."""

        def watch(done: int, total: int) -> None:
            # A short first build may be only the first of several. A short rebuild is the usual kind.
            if (total >= _LONG_BUILD and total - done <= _LAST_STEPS) or (again and done == total):
                self._done[cell].set()

        if not self._may_share(cell) and not cell.backend.settings.cmake_wheel:
            terminal.current().on_advance = watch

    def look_at_source(self, cell: Cell) -> None:
        """Read the source while the cells wait for the package index, which is most of a run with no change."""
        context = self._context
        with contextlib.suppress(*EXPECTED):  # each cell meets the error again, and reports it
            if (record := context.records.usable("wheel", cell.id)) and record.passed:
                sdist.source_for(context, cell.backend)

    def cell(self, cell: Cell) -> None:
        try:
            self.results[cell] = steps.attempt(
                self._context, "wheel", cell.id, lambda draft: self._work(cell, draft)
            )
        finally:
            self._done[cell].set()

    def _up_to_date(self, build: CellBuild) -> Record | None:
        record = self._context.records.usable("wheel", build.cell.id)
        if not record or not record.passed or record.details["built_by"] != build.cell.id:
            return None
        return steps.still_holds(self._context, record, build.cache_key(record.details["asked"]))

    def _work(self, cell: Cell, draft: steps.Draft) -> Record | None:
        context = self._context
        build = CellBuild(context, cell)
        record = self._up_to_date(build)
        draft.inputs = context.inputs(cell.backend)
        if record:
            return record
        old = context.records.usable("wheel", cell.id)
        if not old or not old.passed or old.details["built_by"] == cell.id:
            with self._slots:
                build.sites[0].prefetch(cell.python)
        if cell in self.waits_for:
            self._done[self.waits_for[cell]].wait()
        if shared := self._shared(cell):
            if old and old.passed and (old.artifacts, old.details) == (shared.artifacts, shared.details):
                return old
            self.changed = True
            return context.made(dataclasses.replace(shared, subject=cell.id, inputs=draft.inputs, duration=0))

        def attempt(asked: list[str]) -> None:
            draft.cache_key = build.cache_key(asked)
            build.build(asked, draft)

        alone = cell not in self.waits_for or self._may_share(cell)
        with self._leaders if alone else self._slots:
            build.jobs = context.jobs if alone else self._processors()
            self.changed = True
            draft.restart_clock()
            self._release_early(cell, again=bool(old and old.passed))
            build.name_what_is_not_honoured()
            context.records.delete("wheel", cell.id)
            requirements.with_asked(context, cell.backend.id, attempt)
        return None

    def _shared(self, cell: Cell) -> Record | None:
        """Another cell's current wheel that this Python can install."""
        for other in self._siblings[cell.backend]:
            settled = other in self.results or other not in self._done or other.python > cell.python
            record = self.results.get(other) or self._context.records.usable("wheel", other.id)
            if (
                other == cell
                or not settled
                or not record
                or not record.passed
                or record.details["built_by"] != other.id
            ):
                continue
            if cell.python.can_install(record.artifacts[0].name):
                try:
                    if other in self.results or self._up_to_date(CellBuild(self._context, other)):
                        return record
                except EXPECTED:
                    continue
        return None
