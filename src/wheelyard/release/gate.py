"""TODO."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

from wheelyard.base.errors import ConfigError
from wheelyard.base.memo import once
from wheelyard.project.cells import Cell, NativeBuild, Scenario
from wheelyard.records import staleness, step_keys
from wheelyard.records.folder import Attempts, UnreadableRecordError
from wheelyard.records.keys import Key
from wheelyard.records.record import (
    SDIST_SUBJECT,
    BuildRecord,
    ExecutorKind,
    NativeRecord,
    Record,
    SdistRecord,
    VerifyRecord,
    WheelRecord,
)
from wheelyard.records.run import Checkout, Run
from wheelyard.records.staleness import OTHER_BUILD_TYPE, Staleness
from wheelyard.records.step_keys import CIBUILDWHEEL, PASSED, UNSET, GateKeys
from wheelyard.records.workspace import Workspace
from wheelyard.release import agreement
from wheelyard.release.status import BUILD, Check, State, Status
from wheelyard.verify import subjects
from wheelyard.verify.subjects import WheelUnderTest

# WAS The gate: is everything that the options select built from this source, untouched, and tested?


R = TypeVar("R", bound=Record)

_VERIFY_AGAIN = "Run `nox -s verify`."


class Gate:
    """Judges the wheelhouse's records. It runs nothing, and writes nothing there."""

    def __init__(self, inputs: Run, workspace: Workspace, checkout: Checkout, keys: GateKeys) -> None:
        self._inputs = inputs
        self._wheelhouse = workspace.wheelhouse
        self._records = workspace.records
        self._keys = keys
        self._checkout = checkout
        self._staleness = once(lambda: Staleness(workspace.listings, keys.for_source()))
        self._named_settings = once(lambda backend: step_keys.named_build_settings(inputs, backend, None))
        self._problem_with = once(workspace.problem_with)  # cells that share a wheel hash it once

    def evaluate(self) -> Status:
        selection = self._inputs.selection
        checks: list[Check] = []
        wheels: dict[Cell, WheelRecord] = {}
        natives: list[NativeRecord] = []
        waivers: set[str] = set()
        for cell in selection.cells:
            built = self.check_wheel(cell)
            if built.blocks or not isinstance(built.record, WheelRecord):
                checks.append(built)
                continue
            wheels[cell] = built.record
            cell_checks = self._check_built_cell(cell, built, built.record)
            if any(check.state == "waived" for check in cell_checks):
                waivers.add(cell.backend.id)
            checks += cell_checks
        for native in selection.natives:
            built = self.check_native(native)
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
        checks += agreement.disagreements(self._wheelhouse, wheels)
        remarks = list(agreement.notes_on_shared_files(self._wheelhouse, wheels.values()))
        return Status(checks, wheels, natives, waivers, selection, remarks)

    def check_wheel(self, cell: Cell) -> Check:
        """Only that it is built, and not that it is tested."""
        key, settings = self._keys.for_wheel(cell.backend), self._named_settings(cell.backend)
        return replace(
            self._check_build(WheelRecord, cell.id, key, settings, cell.id, cell.session), cell=cell
        )

    def check_native(self, native: NativeBuild) -> Check:
        settings = step_keys.named_build_settings(self._inputs, native.backend, native)
        key = self._keys.for_native(native)
        return self._check_build(NativeRecord, native.preset, key, settings, native.id, "native")

    def check_sdist(self) -> tuple[Check, SdistRecord | None]:
        """The check, and the record if it passes. Only a release needs the sdist, so `evaluate` leaves it out."""
        check = self._check_build(SdistRecord, SDIST_SUBJECT, self._keys.for_sdist(), Key(), "sdist", "sdist")
        if not check.blocks and isinstance(check.record, SdistRecord):
            return check, check.record
        return check, None

    def _check_build(
        self, kind: type[Record], subject: str, key: Key, settings: Key, row: str, session: str
    ) -> Check:
        """Judge a step that makes files. `settings` serves only to name what has changed."""
        remedy = f"Run `nox -s {session}`."
        skips = self._records.skips(kind, subject)
        try:
            attempts = Attempts(_current(self._records.of_source(kind, subject, key), key))
            newest = attempts.counting[0] if attempts.counting else self._records.read(kind, subject)
        except UnreadableRecordError as error:
            return Check(row, BUILD, "unreadable", error.message, error.remedy)
        if not newest:
            if skips:
                return Check(row, BUILD, "skipped", skips[0].message, skips[0].remedy, skips[0])
            return Check(row, BUILD, "missing", "it has not been built", remedy)
        if attempts.failures:
            failure = attempts.failures[0]
            return Check(row, BUILD, "failed", failure.message, self._remedy_for(failure), failure)
        if not attempts.passes:
            return Check(row, BUILD, "stale", self._staleness().reason(newest, key, settings), remedy, newest)

        # Places may have built different bytes under one name. The wheelhouse has only one of them.
        record = next((item for item in attempts.passes if not self._problem_with_files(item)), newest)
        reason = self._other_build_type(record) or self._problem_with_files(record)
        if reason := reason or self._why_stale_here(record):
            return Check(row, BUILD, "stale", reason, remedy, record)
        if record.incremental:
            reason = "it was built with --incremental, in a tree that may have held stale files"
            return Check(row, BUILD, "incremental", reason, f"Run `nox -s {session}` without it.", record)
        return self._passed(Check(row, BUILD, "passed", record=record), attempts.earlier_failures, skips)

    def _passed(self, check: Check, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> Check:
        assert check.record
        found = _notes_on(check.record, earlier_failures, skips)
        return replace(check, flaky=bool(earlier_failures), notes=found)

    def _why_stale_here(self, record: Record) -> str:
        return staleness.why_stale_here(record, self._checkout) if record.place == self._records.place else ""

    def _problem_with_files(self, record: Record) -> str:
        return next(filter(None, map(self._problem_with, record.artifacts)), "")

    def _remedy_for(self, failure: Record) -> str:
        """A pass here would not overrule a failure elsewhere."""
        if self._records.place.overrules(failure.place):
            return failure.remedy
        elsewhere = (
            f"That was in {failure.place.name}. Run it again there or, "
            f"if that place was at fault, delete records/{failure.file}."
        )
        return f"{failure.remedy} {elsewhere}".strip()

    def _other_build_type(self, record: Record) -> str:
        """The gate key has Release where no `--build-type` was given, whatever a define or a preset chose."""
        asked_for = self._inputs.options.build_type
        really = record.build_type if isinstance(record, BuildRecord) else ""
        if asked_for and really and really.lower() != asked_for.lower():
            return OTHER_BUILD_TYPE.format(old=really, new=asked_for)
        return ""

    def _check_built_cell(self, cell: Cell, built: Check, record: WheelRecord) -> list[Check]:
        """A row for each Python and architecture that the cell's wheel must be tested on."""
        scenarios = self._inputs.plan.scenarios
        if cell.backend in self._inputs.selection.untested_backends:
            return [
                built,
                *(Check(cell.id, scenario.name, "not affected", cell=cell) for scenario in scenarios),
            ]
        checks = []
        for subject in subjects.of_cell(self._inputs, cell, record.wheel):
            tests = [
                self._check_test(subject, scenario)
                for scenario in scenarios
                if scenario.applies_to(subject.cell)
            ]
            if all(check.advisory for check in tests):
                reason = "every scenario for it is advisory or left out, so nothing gates it"
                remedy = "In [tool.wheelyard.verify.scenarios], let one apply to it without `advisory`."
                tests.append(Check(subject.label, "tests", "missing", reason, remedy))
            checks += [replace(check, row=subject.label, cell=subject.cell) for check in (built, *tests)]
        return checks

    def _check_test(self, subject: WheelUnderTest, scenario: Scenario) -> Check:
        """There may be attempts from each place, on each kind of executor. A failure that counts on any of them blocks."""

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

        def unrun(reason: str, record: Record) -> Check:
            if backend in self._inputs.selection.waived_backends:
                return check("waived", reason, record=record)
            return check(
                "unrun",
                reason,
                f"Merge in records from such a machine, or pass --waive {backend.id}.",
                record,
            )

        backend, key = subject.cell.backend, self._keys.for_test(scenario)
        names = [subject.record_subject(scenario, kind) for kind in get_args(ExecutorKind)]
        skips = [skip for name in names for skip in _current(self._records.skips(VerifyRecord, name), key)]
        try:
            by_executor = [self._attempts_at(subject, name, key) for name in names]
            passes = [record for attempts in by_executor for record in attempts.passes]
            newest = [] if passes else [self._records.read(VerifyRecord, name) for name in names]
        except UnreadableRecordError as error:
            return check("unreadable", error.message, error.remedy)

        for attempts in by_executor:
            for failure in attempts.failures:
                return check("failed", failure.message, self._remedy_for(failure), failure)
        for record in passes:
            if reason := self._why_stale_here(record):
                return check("stale", reason, _VERIFY_AGAIN, record)
        if suitable := [
            record for record in passes if record.executor_kind == "gpu" or not backend.settings.cuda
        ]:
            best = min(suitable, key=lambda record: record.executor_kind == "emulated")
            earlier_failures = [record for attempts in by_executor for record in attempts.earlier_failures]
            return self._passed(check("passed", record=best), earlier_failures, skips)
        if passes:
            return unrun("no GPU ran the tests", passes[0])
        for skip in skips:
            if not skip.no_hardware:
                return check("skipped", skip.message, skip.remedy, skip)
        if skips:
            return unrun(
                f"nothing has run it on {subject.platform.system} {subject.platform.machine}", skips[0]
            )
        for older in newest:
            if older and _tested(older, subject):
                reason = self._staleness().reason(older, key, self._keys.named_test_settings(scenario))
                return check("stale", reason, _VERIFY_AGAIN, older)
        return check("missing", "these bytes have not been tested", _VERIFY_AGAIN)

    def _attempts_at(self, subject: WheelUnderTest, name: str, key: Key) -> Attempts[VerifyRecord]:
        current = _current(self._records.of_source(VerifyRecord, name, key), key)
        return Attempts([record for record in current if _tested(record, subject)])


def _current(records: Sequence[R], key: Key) -> list[R]:
    return [record for record in records if not step_keys.differences(record.gate_key, key)]


def _tested(record: VerifyRecord, subject: WheelUnderTest) -> bool:
    """A record's name has only the start of the wheel's hash."""
    return [artifact.sha256 for artifact in record.artifacts] == [subject.wheel.sha256]


# WAS What `status` says beside a pass.


_TESTS_THAT_PROVE_LESS = ("skipped", "deselected", "rerun")


def _notes_on(record: Record, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> tuple[str, ...]:
    """Both lists have the newest first."""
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
    if isinstance(record, WheelRecord):
        accepted = [finding["id"] for finding in record.findings if finding["severity"] == "accepted"]
        if accepted:
            yield f"the audit's {', '.join(dict.fromkeys(accepted))} is accepted"
    if isinstance(record, VerifyRecord):
        counts = [f"{record.tests[name]} {name}" for name in _TESTS_THAT_PROVE_LESS if record.tests.get(name)]
        if counts:
            yield f"tests: {', '.join(counts)}"
