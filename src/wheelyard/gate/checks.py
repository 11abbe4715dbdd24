"""The gate's answer: one check for each thing that a release needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import NativeRecord, VerifyRecord, WheelRecord
from wheelyard.records.record import Record

State = Literal[
    "passed", "waived", "not affected", "failed", "stale", "missing", "skipped", "unreadable", "unrun"
]
BUILD = "build"


@dataclass(frozen=True)
class Check:
    """One cell of the status table."""

    row: str
    """A cell, a preset, or something that wheels must agree on."""
    column: str
    """BUILD, or a scenario."""
    state: State
    reason: str = ""
    remedy: str = ""
    record: Record | None = None
    advisory: bool = False

    @property
    def blocks(self) -> bool:
        return self.state not in ("passed", "waived", "not affected") and not self.advisory

    @property
    def label(self) -> str:
        """Its state, with the emulator or GPU that passed it, or a note that its failure is only advisory."""
        if self.state == "passed":
            note = self.record.executor_name if isinstance(self.record, VerifyRecord) else ""
        else:
            note = "advisory" if self.advisory else ""
        return f"{self.state} ({note})" if note else self.state

    def as_json(self) -> dict[str, Any]:
        return {
            "subject": self.row,
            "check": self.column,
            "state": self.state,
            "reason": self.reason,
            "blocks": self.blocks,
        }


@dataclass(frozen=True)
class Status:
    """All the checks, and the records of what is current."""

    checks: list[Check]
    wheels: dict[Cell, WheelRecord]
    natives: list[NativeRecord]
    waivers: set[str]
    """The backends that needed their waiver."""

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
    def verdict(self) -> str:
        if blocking := sum(check.blocks for check in self.checks):
            return f"Blocked by {blocking} of {len(self.checks)} checks"
        if self.waivers:
            return f"Nothing blocks, with waivers for {', '.join(sorted(self.waivers))}"
        return "Nothing blocks"

    @property
    def reasons(self) -> list[str]:
        """One line for each distinct cause."""
        by_cause: dict[tuple[str, str, str], list[Check]] = {}
        for check in self.checks:
            if check.reason:
                by_cause.setdefault((check.label, check.reason, check.remedy), []).append(check)
        lines = []
        for (label, reason, remedy), (first, *others) in by_cause.items():
            subject = first.row if first.column == BUILD else f"{first.row} {first.column}"
            if others:
                subject += f" and {len(others)} more"
            lines.append(f"{subject}: {label}: {reason}. {remedy}".strip())
        return lines
