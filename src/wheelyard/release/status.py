"""The result of the release gate: one check for each thing that a release needs."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from wheelyard.base import terminal
from wheelyard.project.cells import LATEST_HOLDS_FOR, Cell
from wheelyard.project.options import Selection
from wheelyard.records.record import NativeRecord, Record, VerifyRecord, WheelRecord

State = Literal[
    "passed",
    "waived",
    "not affected",
    "failed",
    "stale",
    "missing",
    "skipped",
    "unreadable",
    "unrun",
    "incremental",
]
BUILD = "build"
R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Check:
    """One entry in the status table: the state of a build, or of a test in one scenario."""

    row: str
    """The name of a cell, a preset, or something that wheels must agree on."""
    column: str
    """`BUILD`, or the name of a scenario."""
    state: State
    reason: str = ""
    remedy: str = ""
    record: Record | None = None
    advisory: bool = False
    notes: tuple[str, ...] = ()
    """Remarks on what a pass does not cover. They never block a release."""
    flaky: bool = False
    """Whether the check passed only after failing on the same machine or CI job."""
    is_of_newest: bool = False
    """Whether the test used the newest release of some dependency, so that later releases can outdate its result."""
    cell: Cell | None = None
    """The cell that was checked, if any. For an abi3 wheel, the cell's Python may be missing from the plan."""

    @property
    def blocks(self) -> bool:
        return self.state not in ("passed", "waived", "not affected") and not self.advisory

    @property
    def label(self) -> str:
        """The state, followed for a pass by where it ran and any flakiness, or else by whether it is advisory."""
        if self.state == "passed":
            executor = self.record.executor_name if isinstance(self.record, VerifyRecord) else ""
            remarks = ", ".join(filter(None, [executor, self.libc, "flaky" if self.flaky else ""]))
        else:
            remarks = "advisory" if self.advisory else ""
        return f"{self.state} ({remarks})" if remarks else self.state

    @property
    def libc(self) -> str:
        return self.record.libc if isinstance(self.record, VerifyRecord) else ""

    @property
    def name(self) -> str:
        return self.row if self.column == BUILD else f"{self.row} {self.column}"

    def passed_record(self, kind: type[R]) -> R | None:
        return self.record if self.state == "passed" and isinstance(self.record, kind) else None

    def as_json(self) -> dict[str, Any]:
        return {
            "subject": self.row,
            "check": self.column,
            "state": self.state,
            "reason": self.reason,
            "blocks": self.blocks,
            "flaky": self.flaky,
            "libc": self.libc,
            "notes": list(self.notes),
            "why": self.record.why if self.record else "",
            "finished": self.record.finished if self.record else "",
        }


@dataclass(frozen=True)
class RowSummary:
    """A row of the status table, reduced to its worst check."""

    row: str
    worst: Check
    columns: Sequence[str]
    """The columns whose checks have the same label as the worst. It is empty for a plain pass."""

    @classmethod
    def of(cls, row: str, checks: Sequence[Check]) -> RowSummary:
        def badness(check: Check) -> tuple[bool, ...]:
            return (
                check.blocks,
                check.state == "failed",
                check.state != "passed",
                check.flaky,
                check.column != BUILD,
            )

        worst = max(checks, key=badness)
        if worst.state == "passed" and not worst.flaky:
            return cls(row, worst, [])
        return cls(row, worst, [check.column for check in checks if check.label == worst.label])


@dataclass(frozen=True)
class Status:
    """All of the gate's checks, and the records of the builds that are current."""

    checks: list[Check]
    wheels: dict[Cell, WheelRecord]
    natives: list[NativeRecord]
    waivers: set[str]
    """The backends that pass only because they are waived."""
    selection: Selection
    remarks: Sequence[str] = ()
    """Notes on the release as a whole."""

    @property
    def passed(self) -> bool:
        return not any(check.blocks for check in self.checks)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(check.column for check in self.checks))

    @property
    def rows(self) -> dict[str, dict[str, Check]]:
        rows: dict[str, dict[str, Check]] = {}
        for check in self.checks:
            rows.setdefault(check.row, {})[check.column] = check
        return rows

    @property
    def summaries(self) -> list[RowSummary]:
        return [RowSummary.of(name, list(checks.values())) for name, checks in self.rows.items()]

    @property
    def verdict(self) -> str:
        if blocking := sum(check.blocks for check in self.checks):
            return f"Blocked by {terminal.count(blocking, 'check')}"
        verdict = "Nothing blocks the sample" if self.selection.is_sample else "Nothing blocks"
        if left_out := len(self.selection.elsewhere):
            verdict += f" here, and {left_out} of {left_out + len(self.selection.cells)} cells are left out"
        if self.waivers:
            verdict += f", with waivers for {', '.join(sorted(self.waivers))}"
        return verdict

    @property
    def reasons(self) -> list[str]:
        """One line for each distinct reason that checks give, with the checks' names and the remedy."""
        by_cause: dict[tuple[str, str, str], list[Check]] = {}
        for check in self.checks:
            if check.reason:
                by_cause.setdefault((check.label, check.reason, check.remedy), []).append(check)
        lines = []
        for (label, reason, remedy), checks in by_cause.items():
            cause = reason if label in reason.split() else f"{label}: {reason}"
            lines.append(f"{_names(checks)}: {cause}. {remedy}".strip())
        return lines

    @property
    def notes(self) -> list[str]:
        """One line for each distinct note on the checks, on the whole release, and on the cells that were left out."""
        by_note: dict[str, list[Check]] = {}
        for check in self.checks:
            for note in check.notes:
                by_note.setdefault(note, []).append(check)
        lines = [f"{_names(checks)}: {note}" for note, checks in by_note.items()]
        return [*lines, *self.remarks, *self.selection.why_elsewhere]

    @property
    def age_of_latest(self) -> datetime.timedelta | None:
        """The age of the oldest passing test that used some dependency's newest release."""
        records = [check.record for check in self.checks if check.is_of_newest and check.state == "passed"]
        return max((record.age for record in records if record), default=None)

    @property
    def age_line(self) -> str:
        age = self.age_of_latest
        if age is None:
            return ""
        when = {0: "less than a day", 1: "1 day"}.get(max(age.days, 0), f"{age.days} days")
        return f"The oldest `latest` result is {when} old."

    @property
    def age_warning(self) -> str:
        if not self.age_of_latest or self.age_of_latest <= LATEST_HOLDS_FOR:
            return ""
        return f"{self.age_line} Newer releases may break the wheels: run `nox -s verify`."


def _names(checks: list[Check]) -> str:
    names = [check.name for check in checks]
    return " and ".join(names) if len(names) <= 2 else terminal.join_truncated(names, 1)
