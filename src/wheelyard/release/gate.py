"""The gate: is everything that the options select built from this source, untouched, and tested?

It reads only records, hashes and wheel metadata, and builds, tests and writes nothing, so any host can answer.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

from packaging.utils import canonicalize_name, parse_wheel_filename

from wheelyard.base.errors import EXPECTED, ConfigError
from wheelyard.base.memo import once
from wheelyard.project.cells import Cell, NativeBuild, Scenario
from wheelyard.records import staleness, step_keys
from wheelyard.records.folder import Attempts, UnreadableRecordError
from wheelyard.records.keys import Key
from wheelyard.records.record import (
    SDIST_SUBJECT,
    Artifact,
    ExecutorKind,
    NativeRecord,
    Record,
    SdistRecord,
    VerifyRecord,
    WheelRecord,
)
from wheelyard.records.run import Run
from wheelyard.records.step_keys import CIBUILDWHEEL, PASSED, UNSET
from wheelyard.release import agreement
from wheelyard.release.status import BUILD, Check, State, Status
from wheelyard.verify import subjects
from wheelyard.verify.subjects import WheelUnderTest

R = TypeVar("R", bound=Record)

_VERIFY_AGAIN = "Run `nox -s verify`."
_TESTS_THAT_PROVE_LESS = ("files skipped", "skipped", "deselected", "rerun")


def evaluate(run: Run) -> Status:
    selection = run.selection
    checks: list[Check] = []
    wheels: dict[Cell, WheelRecord] = {}
    natives: list[NativeRecord] = []
    waivers: set[str] = set()
    for cell in selection.cells:
        built = check_wheel(run, cell)
        if built.blocks or not isinstance(built.record, WheelRecord):
            checks.append(built)
            continue
        wheels[cell] = built.record
        cell_checks = _check_built_cell(run, cell, built, built.record)
        if any(check.state == "waived" for check in cell_checks):
            waivers.add(cell.backend.id)
        checks += cell_checks
    for native in selection.natives:
        built = check_native(run, native)
        checks.append(built)
        if not built.blocks and isinstance(built.record, NativeRecord):
            natives.append(built.record)
    checks += [
        Check(item.id, BUILD, "not affected", cell=item if isinstance(item, Cell) else None)
        for item in selection.unaffected
    ]
    if not checks:
        raise ConfigError(
            "the options select no cell and no preset, so there is nothing to judge",
            "`nox -s plan` with the same options shows what they select.",
            excerpt="\n".join(selection.why_elsewhere),
        )
    checks += agreement.disagreements(run.workspace.wheelhouse, wheels)
    remarks = list(agreement.notes_on_shared_files(run.workspace.wheelhouse, wheels.values()))
    return Status(checks, wheels, natives, waivers, selection, remarks)


def release_name(run: Run, status: Status) -> str:
    """Return the name of what is released: that of the main distribution's wheels, or else the one that is declared."""
    declared = run.release_name(run.project.name)
    names = {cell: parse_wheel_filename(record.wheel.name)[0] for cell, record in status.wheels.items()}
    main = [name for cell, name in names.items() if not cell.backend.settings.distribution]
    if main and main[0] != canonicalize_name(declared):
        return main[0]
    return declared or next(iter(names.values()), "")


def check_wheel(run: Run, cell: Cell) -> Check:
    """Check that a cell's wheel is built and current, whether or not it is tested."""
    key, settings = step_keys.for_wheel(run, cell.backend), step_keys.build_settings(run, cell.backend, None)
    return replace(_check_build(run, WheelRecord, cell.id, key, settings, cell.id, cell.session), cell=cell)


def current_wheels(run: Run, cells: Iterable[Cell]) -> dict[Cell, WheelRecord]:
    """Return the record of each current wheel on the backends of `cells`, tested or not. `--reuse` keeps these wheels."""
    backends = {cell.backend for cell in cells}
    current = {}
    for cell in run.plan.cells:
        with contextlib.suppress(*EXPECTED):  # the cell's own build then reports it
            if cell.backend in backends and (record := check_wheel(run, cell).passed_record(WheelRecord)):
                current[cell] = record
    return current


def check_native(run: Run, native: NativeBuild) -> Check:
    settings = step_keys.build_settings(run, native.backend, native)
    key = step_keys.for_native(run, native)
    return _check_build(run, NativeRecord, native.preset, key, settings, native.id, "native")


def check_sdist(run: Run) -> tuple[Check, SdistRecord | None]:
    """Return the sdist's check, and its record if it passes. Only a release needs it, so `evaluate` leaves it out."""
    check = _check_build(run, SdistRecord, SDIST_SUBJECT, step_keys.for_sdist(run), Key(), "sdist", "sdist")
    if not check.blocks and isinstance(check.record, SdistRecord):
        return check, check.record
    return check, None


def _check_build(
    run: Run, kind: type[Record], subject: str, key: Key, settings: Key, row: str, session: str
) -> Check:
    """Judge the build of a wheel, preset or sdist. `settings` serves only to name what has changed."""
    remedy = f"Run `nox -s {session}`."
    skips = run.workspace.records.skips(kind, subject)
    try:
        attempts = Attempts(_current(run.workspace.records.of_source(kind, subject, key), key))
        newest = attempts.counting[0] if attempts.counting else run.workspace.records.read(kind, subject)
    except UnreadableRecordError as error:
        return Check(row, BUILD, "unreadable", error.message, error.remedy)
    if not newest:
        if skips:
            return Check(row, BUILD, "skipped", skips[0].message, skips[0].remedy, skips[0])
        return Check(row, BUILD, "missing", "it has not been built", remedy)
    if attempts.failures:
        failure = attempts.failures[0]
        return Check(row, BUILD, "failed", failure.message, _remedy_for(run, failure), failure)
    if not attempts.passes:
        return Check(
            row, BUILD, "stale", staleness.why_key_differs(run, newest, key, settings), remedy, newest
        )

    # Places may have built different bytes under one name. The wheelhouse has only one of them.
    record = next((item for item in attempts.passes if not _problem_with_files(run, item)), newest)
    reason = staleness.why_build_type_differs(run, record) or _problem_with_files(run, record)
    if reason := reason or staleness.why_stale_here(run, record):
        return Check(row, BUILD, "stale", reason, remedy, record)
    if record.incremental:
        reason = "it was built with --incremental, in a tree that may have held stale files"
        return Check(row, BUILD, "incremental", reason, f"Run `nox -s {session}` without it.", record)
    return _passed(Check(row, BUILD, "passed", record=record), attempts.earlier_failures, skips)


def _problem_with_files(run: Run, record: Record) -> str:
    return next(filter(None, (_problem_with(run, artifact) for artifact in record.artifacts)), "")


def _remedy_for(run: Run, failure: Record) -> str:
    """Return a failure's remedy, naming the machine or CI job that failed if a pass here would not overrule it."""
    if run.workspace.records.place.overrules(failure.place):
        return failure.remedy
    elsewhere = (
        f"That was in {failure.place.name}. Run it again there or, "
        f"if that place was at fault, delete records/{failure.file}."
    )
    return f"{failure.remedy} {elsewhere}".strip()


def _check_built_cell(run: Run, cell: Cell, built: Check, record: WheelRecord) -> list[Check]:
    """Return the checks for each Python and architecture that a cell's wheel must be tested on."""
    scenarios = run.plan.scenarios
    if cell.backend in run.selection.untested_backends:
        return [
            built,
            *(Check(cell.id, scenario.name, "not affected", cell=cell) for scenario in scenarios),
        ]
    checks = []
    for subject in subjects.of_cell(run, cell, record.wheel):
        tests = [
            _check_test(run, subject, scenario) for scenario in scenarios if scenario.applies_to(subject.cell)
        ]
        if all(check.advisory for check in tests):
            reason = "every scenario for it is advisory or left out, so nothing gates it"
            remedy = "In [tool.wheelyard.verify.scenarios], let one apply to it without `advisory`."
            tests.append(Check(subject.label, "tests", "missing", reason, remedy))
        checks += [replace(check, row=subject.label, cell=subject.cell) for check in (built, *tests)]
    return checks


def _check_test(run: Run, subject: WheelUnderTest, scenario: Scenario) -> Check:
    """Judge one scenario by the records of every place and kind of executor. A failure on any of them blocks."""

    def check(state: State, reason: str = "", remedy: str = "", record: Record | None = None) -> Check:
        return Check(
            subject.label,
            scenario.name,
            state,
            reason,
            remedy,
            record,
            scenario.settings.advisory,
            is_of_newest=scenario.takes_newest,
        )

    def unrun(reason: str, record: VerifyRecord) -> Check:
        if record.test_skipped:
            return check("waived", f"{reason}, and cibuildwheel's test-skip matches it", record=record)
        if backend in run.selection.waived_backends:
            return check("waived", reason, record=record)
        return check(
            "unrun",
            reason,
            f"Merge in records from such a machine, or pass --waive {backend.id}.",
            record,
        )

    backend, key = subject.cell.backend, step_keys.for_test(run, scenario)
    names = [subject.record_subject(scenario, kind) for kind in get_args(ExecutorKind)]
    skips = [
        skip for name in names for skip in _current(run.workspace.records.skips(VerifyRecord, name), key)
    ]
    try:
        by_executor = [_attempts_at(run, subject, name, key) for name in names]
        passes = [record for attempts in by_executor for record in attempts.passes]
        newest = [] if passes else [run.workspace.records.read(VerifyRecord, name) for name in names]
    except UnreadableRecordError as error:
        return check("unreadable", error.message, error.remedy)

    for attempts in by_executor:
        for failure in attempts.failures:
            return check("failed", failure.message, _remedy_for(run, failure), failure)
    for record in passes:
        if reason := staleness.why_stale_here(run, record):
            return check("stale", reason, _VERIFY_AGAIN, record)
    if suitable := [
        record for record in passes if record.executor_kind == "gpu" or not backend.settings.cuda
    ]:
        best = min(suitable, key=lambda record: record.executor_kind == "emulated")
        earlier_failures = [record for attempts in by_executor for record in attempts.earlier_failures]
        return _passed(check("passed", record=best), earlier_failures, skips)
    if passes:
        return unrun("no GPU ran the tests", passes[0])
    for skip in skips:
        if not skip.no_hardware:
            return check("skipped", skip.message, skip.remedy, skip)
    if skips:
        return unrun(f"nothing has run it on {subject.platform.system} {subject.platform.machine}", skips[0])
    for older in newest:
        if older and _tested(older, subject):
            reason = staleness.why_key_differs(run, older, key, step_keys.test_settings(run, scenario))
            return check("stale", reason, _VERIFY_AGAIN, older)
    return check("missing", "these bytes have not been tested", _VERIFY_AGAIN)


def _attempts_at(run: Run, subject: WheelUnderTest, name: str, key: Key) -> Attempts[VerifyRecord]:
    current = _current(run.workspace.records.of_source(VerifyRecord, name, key), key)
    return Attempts([record for record in current if _tested(record, subject)])


def _passed(check: Check, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> Check:
    assert check.record
    found = _notes_on(check.record, earlier_failures, skips)
    return replace(check, flaky=bool(earlier_failures), notes=found)


@once
def _problem_with(run: Run, artifact: Artifact) -> str:
    """Return why the wheelhouse lacks a file's exact bytes, or "". A file that cells share is hashed only once."""
    return run.workspace.problem_with(artifact)


def _current(records: Sequence[R], key: Key) -> list[R]:
    return [record for record in records if staleness.is_current(record, key)]


def _tested(record: VerifyRecord, subject: WheelUnderTest) -> bool:
    """Return whether a record is of this wheel, by its whole hash. A record's name has only the start of the hash."""
    return [artifact.sha256 for artifact in record.artifacts] == [subject.wheel.sha256]


def _notes_on(record: Record, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> tuple[str, ...]:
    """Return what `status` says beside a pass. Both lists have the newest first."""
    return (*_history(record, earlier_failures, skips), *record.notes, *_contents(record))


def _history(record: Record, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> Iterator[str]:
    if earlier_failures:
        yield f"flaky: it passed only after an attempt in which {earlier_failures[0].message}"
    for skip in skips:
        if skip.place.name == record.place.name and skip.finished > record.finished:
            yield f"a later attempt was skipped: {skip.message}"


def _contents(record: Record) -> Iterator[str]:
    variables = record.cache_key.of_kind(PASSED) | record.cache_key.of_kind(CIBUILDWHEEL)
    if names := [name for name, value in variables.items() if value != UNSET]:
        yield f"it ran with the caller's {', '.join(names)}"
    if isinstance(record, WheelRecord | VerifyRecord):
        accepted = [finding["id"] for finding in record.findings if finding["severity"] == "accepted"]
        if accepted:
            yield f"the audit's {', '.join(dict.fromkeys(accepted))} is accepted"
    if isinstance(record, VerifyRecord):
        counts = [f"{record.tests[name]} {name}" for name in _TESTS_THAT_PROVE_LESS if record.tests.get(name)]
        if counts:
            yield f"tests: {', '.join(counts)}"
