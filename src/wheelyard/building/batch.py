"""Building many cells: which are built, which share another cell's wheel, and the record that each gets."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.audit import contents, findings, packing
from wheelyard.base import files, process, terminal
from wheelyard.base.errors import EXPECTED, WheelyardError, explain
from wheelyard.building import compiler_cache, pipeline, routes, settings, wheel_job
from wheelyard.building.pipeline import BuiltWheel
from wheelyard.building.schedule import Schedule
from wheelyard.project.cells import Cell
from wheelyard.records import failures, step_keys, steps
from wheelyard.records.record import SdistRecord, WheelRecord
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel, dependencies
from wheelyard.toolchains.pinned import uv


def build_wheels(
    run: Run, cells: Sequence[Cell], kept: Mapping[Cell, WheelRecord] | None = None
) -> dict[Cell, WheelRecord]:
    """Build the cells that are not in `kept`, in parallel, and return every cell's record."""
    findings.require_known_ids(run.config.audit.accept, run.project.where("audit.accept"))
    batch = _Batch(run, cells, kept or {})
    try:
        batch.schedule.run(batch.settle)
    finally:
        batch.remove_replaced_wheels()
        wheel_job.put_cores_away(run)
    return {cell: batch.results[cell] for cell in cells}


def require_wheel(run: Run, cell: Cell, kept: Mapping[Cell, WheelRecord] | None = None) -> Path:
    """Build one cell unless it is in `kept`, and return its wheel's path, or raise if the build fails."""
    record = build_wheels(run, [cell], kept)[cell]
    if not record.passed:
        raise record.error
    return run.workspace.wheelhouse / record.wheel.name


def build_from_archive(run: Run, cell: Cell, archive: Path) -> Path:
    """Build a wheel from an sdist's archive alone, as a user would, into a wheelhouse beside the archive."""
    wheelhouse = str(archive.with_name("wheelhouse"))
    options = replace(
        run.options, wheelhouse=wheelhouse, force=False, reuse=False, incremental=False, fail_fast=False
    )
    return require_wheel(replace(run, options=options, released_sdist=archive), cell)


def error_without_git(run: Run, cell: Cell, packed: SdistRecord) -> WheelyardError | None:
    """Build a cell from the wheelhouse's sdist with no git repository, and return the error if that fails."""
    (artifact,) = packed.artifacts
    with process.scratch() as scratch:
        files.copy(run.workspace.wheelhouse / artifact.name, scratch / artifact.name)
        try:
            build_from_archive(run, cell, scratch / artifact.name)
        except EXPECTED as caught:
            cause = explain(caught)
            remedy = "It builds in your checkout. Let it build where there is no git repository too."
            return WheelyardError(f"from the sdist alone, {cause.message}", remedy, excerpt=cause.excerpt)
    return None


class _Batch:
    """Keeps, shares or builds the wheel of each cell in one `build_wheels` call.

    A wheel whose tags admit another cell's Python, as abi3's do, serves that cell too. Tags are known only once a
    wheel is built, so cells finish in order, and a cell discards its own wheel if an earlier cell's serves it.
    """

    def __init__(self, run: Run, cells: Sequence[Cell], kept: Mapping[Cell, WheelRecord]) -> None:
        self._run = run
        self._kept = kept
        self._previous = _stored_records(run)
        self._last_built = {
            cell: record.wheel.name for cell, record in self._previous.items() if _has_own_wheel(record)
        }
        machine = routes.smallest_machine(run, cells)
        self.schedule = Schedule(
            cells, run.processors_on(machine), run.compilers_on(machine), self._may_serve
        )
        self.results: dict[Cell, WheelRecord] = {}

    def settle(self, cell: Cell) -> None:
        """Keep, share or build a cell's wheel, and note its record in `results`."""
        if kept := self._kept.get(cell):
            self.results[cell] = steps.keep(self._run, kept, kept.gate_key)
            return
        work = functools.partial(self._build_or_share, cell)
        gate_key = functools.partial(step_keys.for_wheel, self._run, cell.backend)
        self.results[cell] = steps.record_step(self._run, WheelRecord(subject=cell.id), work, gate_key)

    def remove_replaced_wheels(self) -> None:
        """Delete this project's earlier wheels that no cell's newest record names, as after a change of version."""
        workspace = self._run.workspace
        before = _wheel_names(filter(workspace.owns, self._previous.values()))
        for name in before - _wheel_names(_stored_records(self._run).values()):
            files.remove(workspace.wheelhouse / name)

    def _build_or_share(self, cell: Cell, blank: WheelRecord) -> WheelRecord:
        builder = routes.for_wheel(self._run, cell)[0]
        self.schedule.expect(cell)
        earlier = self.schedule.earlier(cell)
        if not any(self._may_serve(other, cell) for other in earlier):
            with self.schedule.installing():
                builder.prefetch(cell.python)
                with contextlib.suppress(*EXPECTED):  # the build reports it
                    pipeline.requirements_for(self._run, cell, builder)

        with self.schedule.building(cell) as processors:
            if shared := self._shared(cell):
                return shared
            failures.stop_if_failing_fast(self._run)
            started = time.monotonic()
            record, built = _build_and_judge(self._run, cell, blank, processors)
            record = replace(record, duration=time.monotonic() - started)
            if built:
                self._last_built[cell] = built.path.name

        self.schedule.wait_for(earlier)
        if shared := self._shared(cell):
            return shared
        if not built:
            return record
        made = {built.path.name: built.path, **built.symbols}
        return replace(
            record, artifacts=[self._run.workspace.deliver(path, name) for name, path in made.items()]
        )

    def _may_serve(self, other: Cell, cell: Cell) -> bool:
        """Return whether the last wheel that `other` built, in this run or before, installs on a cell's Python."""
        return other in self._last_built and cell.python.can_install(self._last_built[other])

    def _shared(self, cell: Cell) -> WheelRecord | None:
        """Store and return a record that gives a cell another cell's wheel, if this run built or kept a compatible one."""
        earlier = self.schedule.earlier(cell)
        for other in self._run.plan.cells_of(cell.backend):
            record = self.results.get(other) if other in earlier else self._kept.get(other)
            if record and _has_own_wheel(record) and cell.python.can_install(record.wheel.name):
                return steps.save(self._run, replace(record, subject=cell.id, duration=0))
        return None


def _build_and_judge(
    run: Run, cell: Cell, record: WheelRecord, processors: int
) -> tuple[WheelRecord, BuiltWheel | None]:
    """Build a cell, and return its finished record and, if that passed, its wheel."""
    try:
        record = _with_inputs(record, run, cell)
        built = pipeline.build_wheel(run, cell, processors)
        record = _with_results(record, run, cell, built)
        _reject_if_faulty(run, built)
        for part in built.compiled:
            part.build.tree.put_away()
    except EXPECTED as error:
        return record.finish(error), None
    return record.finish(), built


def _with_inputs(record: WheelRecord, run: Run, cell: Cell) -> WheelRecord:
    """Add the facts that are known before the build starts, so that a failed build's record has them too."""
    builder = routes.for_wheel(run, cell)[0]
    hooks = wheel_job.hooks_left_out(cibuildwheel.settings(run, cell)) if builder.route == "local" else {}
    notes = [f"the local route does not run cibuildwheel's {key}: {hook}" for key, hook in hooks.items()]
    for note in notes:
        terminal.warn_once(note)
    pins = pipeline.requirements_for(run, cell, builder).pins
    return replace(
        record.noting(*builder.notes, *notes, pins.note("the build requirements")).with_cache_key(
            settings.cache_key(run, cell)
        ),
        built_by=cell.id,
        route=builder.route,
        tools=builder.tools | uv.versions(pins.lines),
        hooks_left_out=list(hooks),
        incremental=run.options.incremental,
        dependencies=dependencies.describe(run, cell.backend),
    )


def _with_results(record: WheelRecord, run: Run, cell: Cell, built: BuiltWheel) -> WheelRecord:
    last = built.compiled[-1]
    tools = built.compiled[0].build.builder.tools | uv.versions(last.requires.pins.lines)
    notes = [last.requires.pins.note("the build requirements")]
    compilations = hits = shared_hits = 0
    for part in built.compiled:
        tools |= part.result.report.tools
        notes += part.result.report.warnings
        statistics = compiler_cache.statistics(part.build.tree)
        compilations += statistics.compilations
        hits += statistics.hits
        shared_hits += min(part.result.report.shared_cache_hits, statistics.compilations - statistics.hits)
    packed = contents.read_metadata(built.path)
    return replace(
        record.noting(*notes).with_build_variables(run.build_variables(last.build.source.version)),
        tools=tools,
        build_type=last.build_type,
        dynamic_requires=last.requires.dynamic,
        sdist_content=last.build.source.content if run.plan.builds_from_sdist(cell.backend) else "",
        compilations=compilations,
        cache_hits=hits,
        shared_cache_hits=shared_hits,
        findings=[finding.as_json() for finding in built.findings],
        bundled=sorted(map(contents.name_before_repair, contents.bundled_libraries(packed.members))),
        metadata_sha256=hashlib.sha256(packed.info_files["METADATA"]).hexdigest(),
        first_files=packed.first_files(),
    )


def _reject_if_faulty(run: Run, built: BuiltWheel) -> None:
    """Show the audit's warnings, and raise for its errors. The wheel then goes to `rejected/`, unless it holds a secret."""
    findings.warn(built.findings)
    rejected = f"rejected/{built.path.name}"
    errors = [finding for finding in built.findings if finding.severity == "error"]
    if not errors:
        files.remove(run.workspace.wheelhouse / rejected)
        return
    note = ""
    if not any(error.id == packing.SECRET_FINDING for error in errors):  # CI keeps the whole wheelhouse
        run.workspace.deliver(built.path, rejected)
        note = f"The wheel is in {terminal.short(run.workspace.wheelhouse / rejected)}."
    raise findings.as_error("the audit", errors, note)


def _stored_records(run: Run) -> dict[Cell, WheelRecord]:
    stored = {cell: run.workspace.records.read_if_intact(WheelRecord, cell.id) for cell in run.plan.cells}
    return {cell: record for cell, record in stored.items() if record}


def _has_own_wheel(record: WheelRecord) -> bool:
    return record.passed and not record.is_shared


def _wheel_names(records: Iterable[WheelRecord]) -> set[str]:
    names = {artifact.name for record in records for artifact in record.artifacts}
    return {name for name in names if "/" not in name}
