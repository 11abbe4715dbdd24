"""The gate: is everything that the options select built from this source, untouched, and tested?"""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

from wheelyard.base.memo import Memo
from wheelyard.gate import agreement
from wheelyard.gate.checks import BUILD, Check, State, Status
from wheelyard.plan.cells import Cell, Scenario
from wheelyard.records.folder import UnreadableRecordError
from wheelyard.records.keys import Key
from wheelyard.records.kinds import (
    SDIST_SUBJECT,
    BuildRecord,
    ExecutorKind,
    NativeRecord,
    SdistRecord,
    VerifyRecord,
    WheelRecord,
)
from wheelyard.records.record import Record
from wheelyard.records.workspace import Workspace
from wheelyard.run.gate_keys import GateKeys
from wheelyard.run.inputs import RunInputs
from wheelyard.verify import subjects
from wheelyard.verify.subjects import WheelUnderTest

# What to say when each input of a gate key differs. The first that does is the reason.
_CHANGES = {
    "nightly": "it is {old}, and {new} is asked for",
    "source": "the source has changed since",
    "settings": "the settings or CMake arguments have changed since",
    "build-type": "it is a {old} build, and {new} is asked for",
    "name": "it is named {old}, and {new} is asked for",
}
_VERIFY_AGAIN = "Run `nox -s verify`."


class Gate:
    """Judges the wheelhouse's records. It runs nothing and writes nothing."""

    def __init__(self, inputs: RunInputs, workspace: Workspace, gate_keys: GateKeys) -> None:
        self._inputs = inputs
        self._wheelhouse = workspace.wheelhouse
        self._records = workspace.records
        self._keys = gate_keys
        self._problem_with = Memo(workspace.problem_with)  # cells that share a wheel hash it once

    def evaluate(self) -> Status:
        selection = self._inputs.selection
        checks: list[Check] = []
        wheels: dict[Cell, WheelRecord] = {}
        natives: list[NativeRecord] = []
        waivers: set[str] = set()
        for cell in selection.cells:
            built = self._check_build(
                WheelRecord, cell.id, self._keys.for_wheel(cell.backend), cell.id, cell.session
            )
            if built.blocks or not isinstance(built.record, WheelRecord):
                checks.append(built)
                continue
            wheels[cell] = built.record
            cell_checks = self._check_built_cell(cell, built, built.record)
            if any(check.state == "waived" for check in cell_checks):
                waivers.add(cell.backend.id)
            checks += cell_checks
        for native in selection.natives:
            built = self._check_build(
                NativeRecord, native.preset, self._keys.for_native(native), native.id, "native"
            )
            checks.append(built)
            if not built.blocks and isinstance(built.record, NativeRecord):
                natives.append(built.record)
        checks += [Check(item.id, BUILD, "not affected") for item in selection.unaffected]
        checks += agreement.disagreements(self._wheelhouse, wheels)
        return Status(checks, wheels, natives, waivers)

    def check_sdist(self) -> tuple[Check, SdistRecord | None]:
        """The check, and the record if it passes. Only a release needs the sdist, so `evaluate` leaves it out."""
        check = self._check_build(SdistRecord, SDIST_SUBJECT, self._keys.for_sdist(), "sdist", "sdist")
        if not check.blocks and isinstance(check.record, SdistRecord):
            return check, check.record
        return check, None

    def _check_build(self, kind: type[Record], subject: str, key: Key, row: str, session: str) -> Check:
        """Judge a step that makes files."""
        remedy = f"Run `nox -s {session}`."
        try:
            record = self._records.read(kind, subject)
        except UnreadableRecordError as error:
            return Check(row, BUILD, "unreadable", error.message, error.remedy)
        if not record:
            if skip := self._records.read_skip(kind, subject):
                return Check(row, BUILD, "skipped", skip.message, skip.remedy, skip)
            return Check(row, BUILD, "missing", "it has not been built", remedy)
        if not record.passed:
            return Check(row, BUILD, "failed", record.message, record.remedy, record)
        if reason := _why_stale(record.gate_key, key):
            return Check(row, BUILD, "stale", reason, remedy, record)
        if reason := self._other_build_type(record):
            return Check(row, BUILD, "stale", reason, remedy, record)
        for artifact in record.artifacts:
            if problem := self._problem_with(artifact):
                return Check(row, BUILD, "stale", problem, remedy, record)
        return Check(row, BUILD, "passed", record=record)

    def _other_build_type(self, record: Record) -> str:
        """The gate key has Release where no `--build-type` was given, whatever a define or a preset chose."""
        asked_for = self._inputs.options.build_type
        really = record.build_type if isinstance(record, BuildRecord) else ""
        if asked_for and really and really.lower() != asked_for.lower():
            return _CHANGES["build-type"].format(old=really, new=asked_for)
        return ""

    def _check_built_cell(self, cell: Cell, built: Check, record: WheelRecord) -> list[Check]:
        """A row for each Python and architecture that the cell's wheel must be tested on."""
        scenarios = self._inputs.plan.scenarios
        if cell.backend in self._inputs.selection.untested_backends:
            return [built, *(Check(cell.id, scenario.name, "not affected") for scenario in scenarios)]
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
            checks += [replace(built, row=subject.label), *tests]
        return checks

    def _check_test(self, subject: WheelUnderTest, scenario: Scenario) -> Check:
        """There may be a record from each kind of executor. A failure on any of them blocks."""

        def check(state: State, reason: str = "", remedy: str = "", record: Record | None = None) -> Check:
            return Check(
                subject.label, scenario.name, state, reason, remedy, record, scenario.settings.advisory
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
        try:
            stored = [self._records.read(VerifyRecord, name) for name in names]
        except UnreadableRecordError as error:
            return check("unreadable", error.message, error.remedy)
        of_these_bytes = [record for record in stored if record and _tested(record, subject)]
        current = [record for record in of_these_bytes if record.gate_key == key]

        for record in current:
            if not record.passed:
                return check("failed", record.message, record.remedy, record)
        suitable = [
            record for record in current if record.executor_kind == "gpu" or not backend.settings.cuda
        ]
        if suitable:
            return check(
                "passed", record=min(suitable, key=lambda record: record.executor_kind == "emulated")
            )
        if current:
            return unrun("no GPU ran the tests", current[0])

        skips = (self._records.read_skip(VerifyRecord, name) for name in names)
        skip = next((record for record in skips if record and record.gate_key == key), None)
        if skip and skip.no_hardware:
            return unrun(f"nothing has run it on {subject.platform.system} {subject.platform.machine}", skip)
        if skip:
            return check("skipped", skip.message, skip.remedy, skip)
        if of_these_bytes:
            return check(
                "stale", _why_stale(of_these_bytes[0].gate_key, key), _VERIFY_AGAIN, of_these_bytes[0]
            )
        return check("missing", "these bytes have not been tested", _VERIFY_AGAIN)


def _tested(record: VerifyRecord, subject: WheelUnderTest) -> bool:
    """A record's name has only the start of the wheel's hash."""
    return [artifact.sha256 for artifact in record.artifacts] == [subject.wheel.sha256]


def _why_stale(recorded: Key, wanted: Key) -> str:
    """Nothing, if the keys agree."""
    changed = wanted.differences(recorded)
    if not changed:
        return ""
    name = next((name for name in _CHANGES if name in changed), None)
    if not name:
        return f"its {changed[0]} has changed since"
    old, new = (key.inputs.get(name, "") for key in (recorded, wanted))
    if name == "nightly":
        old, new = (f"nightly {tag}" if tag else "no nightly" for tag in (old, new))
    return _CHANGES[name].format(old=old, new=new)
