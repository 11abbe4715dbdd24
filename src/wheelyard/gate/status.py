"""The gate."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from packaging.utils import canonicalize_name

from wheelyard.audit import contents, metadata
from wheelyard.plan.cells import Cell, NativeBuild, Scenario
from wheelyard.records.record import Record, Unreadable
from wheelyard.run.context import Context
from wheelyard.verify import executors, targets

State = Literal[
    "passed", "waived", "not affected", "failed", "stale", "missing", "skipped", "unreadable", "unrun"
]
_CHANGES = {
    "source": "the source has changed since",
    "settings": "the settings or CMake arguments have changed since",
    "build-type": "it is a {old} build, and {new} is asked for",
    "name": "it is named {old}, and {new} is asked for",
    "nightly": "it is {old}, and {new} is asked for",
}


@dataclass(frozen=True)
class Check:
    row: str
    column: str
    state: State
    reason: str = ""
    remedy: str = ""
    record: Record | None = None
    advisory: bool = False

    @property
    def blocks(self) -> bool:
        return self.state not in ("passed", "waived", "not affected") and not self.advisory

    def as_json(self) -> dict[str, Any]:
        return {
            "subject": self.row,
            "check": self.column,
            "state": self.state,
            "reason": self.reason,
            "blocks": self.blocks,
        }


@dataclass
class Status:
    checks: list[Check] = field(default_factory=list)
    wheels: dict[Cell, Record] = field(default_factory=dict)
    """The cells whose wheels are current."""
    natives: list[Record] = field(default_factory=list)
    waivers: set[str] = field(default_factory=set)

    @property
    def passed(self) -> bool:
        return not any(check.blocks for check in self.checks)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(check.column for check in self.checks))

    @property
    def rows(self) -> dict[str, dict[str, Check]]:
        found: dict[str, dict[str, Check]] = {}
        for check in self.checks:
            found.setdefault(check.row, {})[check.column] = check
        return found


def _staleness(record: Record, inputs: Mapping[str, str]) -> str:
    for name in sorted(inputs, key=lambda name: name != "nightly"):
        old, new = record.inputs.get(name, ""), inputs[name]
        if old != new:
            spell: Callable[[str], str] = (
                (lambda tag: f"nightly {tag}" if tag else "no nightly") if name == "nightly" else str
            )
            return _CHANGES[name].format(old=spell(old), new=spell(new))
    return ""


def check_step(
    context: Context, step: str, subject: str, inputs: Mapping[str, str], row: str, session: str
) -> Check:
    """Judge a step that makes files."""
    remedy = f"Run `nox -s {session}`."
    try:
        record = context.records.read(step, subject)
    except Unreadable as error:
        return Check(row, "build", "unreadable", error.message, error.remedy)
    if not record:
        if skip := context.records.read_skip(step, subject):
            return Check(row, "build", "skipped", skip.message, skip.remedy, skip)
        return Check(row, "build", "missing", "it has not been built", remedy)
    if not record.passed:
        return Check(row, "build", "failed", record.message, record.remedy, record)
    if reason := _staleness(record, inputs) or next(
        filter(None, map(context.problem_with, record.artifacts)), ""
    ):
        return Check(row, "build", "stale", reason, remedy, record)
    return Check(row, "build", "passed", record=record)


def _check_test(context: Context, target: targets.Target, scenario: Scenario) -> Check:
    def check(state: State, reason: str = "", remedy: str = "", record: Record | None = None) -> Check:
        return Check(target.label, scenario.name, state, reason, remedy, record, scenario.settings.advisory)

    inputs, backend, again = context.test_inputs(scenario), target.backend, "Run `nox -s verify`."
    try:
        stored = [context.records.read("verify", target.subject(scenario, kind)) for kind in executors.KINDS]
    except Unreadable as error:
        return check("unreadable", error.message, error.remedy)
    records = [r for r in stored if r and [a.sha256 for a in r.artifacts] == [target.wheel.sha256]]
    current = [record for record in records if record.inputs == inputs]
    if failed := next((record for record in current if not record.passed), None):
        return check("failed", failed.message, failed.remedy, failed)
    suitable = [
        record for record in current if not backend.settings.cuda or record.details["executor"] == "gpu"
    ]
    if suitable:
        return check(
            "passed", record=min(suitable, key=lambda record: record.details["executor"] == "emulated")
        )
    skips = (context.records.read_skip("verify", target.subject(scenario, kind)) for kind in executors.KINDS)
    skip = next((record for record in skips if record and record.inputs == inputs), None)
    unrun = current[0] if current else skip if skip and skip.details.get("no_hardware") else None
    if unrun:
        reason = (
            "no GPU ran the tests"
            if current
            else f"nothing has run it on {target.platform.system} {target.platform.machine}"
        )
        if backend in context.selection.waived_backends:
            return check("waived", reason, record=unrun)
        return check(
            "unrun", reason, f"Merge in records from such a machine, or pass --waive {backend.id}.", unrun
        )
    if skip:
        return check("skipped", skip.message, skip.remedy, skip)
    if records:
        return check("stale", _staleness(records[0], inputs), again, records[0])
    return check("missing", "these bytes have not been tested", again)


def _agreement(context: Context, wheels: Mapping[Cell, Record]) -> Iterator[Check]:
    """Installers read one wheel's metadata and trust it for the rest."""
    seen: dict[tuple[str, str], dict[object, str]] = {}
    for cell, record in wheels.items():
        name = record.artifacts[0].name
        read = contents.read_metadata(context.workspace.wheelhouse / name)
        headers, distribution = read.headers("METADATA"), str(canonicalize_name(name.partition("-")[0]))
        seen.setdefault((distribution, "version"), {}).setdefault(headers["Version"], cell.id)
        needs = frozenset(map(str, metadata.requirements(read))), headers.get("Requires-Python")
        seen.setdefault((distribution, "dependencies"), {}).setdefault(needs, cell.id)
        for dependency, described in record.details["dependencies"].items():
            if described["kind"] == "nuget":
                seen.setdefault((dependency, "NuGet package"), {}).setdefault(described["sha256"], cell.id)
    for (subject, what), owners in seen.items():
        if len(owners) > 1:
            first, second, *_ = owners.values()
            remedy = "Build them all from one source, and put what differs by platform in markers."
            yield Check(
                f"{subject} ({what})",
                "build",
                "failed",
                f"{first} and {second} disagree on the {what}",
                remedy,
            )


def evaluate(context: Context) -> Status:
    status = Status()
    for cell in context.selection.cells:
        session = f"wheels-{cell.backend.platform.system}"
        built = check_step(context, "wheel", cell.id, context.inputs(cell.backend), cell.id, session)
        if built.state != "passed" or not built.record:
            status.checks.append(built)
            continue
        status.wheels[cell] = built.record
        if cell.backend in context.untested:
            status.checks += [
                built,
                *(Check(cell.id, scenario.name, "not affected") for scenario in context.plan.scenarios),
            ]
            continue
        for target in targets.of(context, cell, built.record.artifacts[0]):
            tests = [
                _check_test(context, target, s) for s in context.plan.scenarios if s.applies_to(target.cell)
            ]
            if all(check.advisory for check in tests):
                tests.append(
                    Check(
                        target.label,
                        "tests",
                        "missing",
                        "no scenario that can block applies to it",
                        "Widen one.",
                    )
                )
            status.checks += [replace(built, row=target.label), *tests]
            status.waivers |= {cell.backend.id for check in tests if check.state == "waived"}
    for native in context.selection.natives:
        inputs = context.inputs(native.backend, native)
        status.checks.append(
            check := check_step(
                context, "native", native.preset, inputs, f"native({native.preset})", "native"
            )
        )
        status.natives += [check.record] if check.record and not check.blocks else []
    for item in context.unaffected:
        status.checks.append(
            Check(
                f"native({item.preset})" if isinstance(item, NativeBuild) else item.id,
                "build",
                "not affected",
            )
        )
    status.checks += _agreement(context, status.wheels)
    return status
