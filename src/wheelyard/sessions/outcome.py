"""What a session hands back to the adapter."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from wheelyard.base import terminal
from wheelyard.records.record import Record
from wheelyard.run import service
from wheelyard.run.context import Context

Verdict = tuple[Literal["passed", "failed", "skipped"], str]
PASSED: Verdict = ("passed", "")


@dataclass
class Outcome:
    data: dict[str, Any] = field(default_factory=dict)
    """For `--json`."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By the name of each part of the session. A session with no parts has one named ""."""
    close: Callable[[], None] = lambda: None
    """Prints the closing table."""


@dataclass(frozen=True)
class Request:
    context: Context
    items: Mapping[str, Any]
    """The cells, presets or scenarios that Nox selected."""
    named: frozenset[str]
    """Those that the user named one by one."""
    prefix: str


def judge(records: Mapping[str, Record], demanded: frozenset[str]) -> dict[str, Verdict]:
    """A skip is an error if the user asked for that very thing, or if nothing at all could be done."""
    nothing = all(record.outcome == "skipped" for record in records.values())
    return {
        name: (
            "failed" if record.outcome == "skipped" and (nothing or name in demanded) else record.outcome,
            record.message,
        )
        for name, record in records.items()
    }


def as_json(context: Context, records: Mapping[str, Record]) -> list[dict[str, object]]:
    return [record.as_json() | {"reused": not context.is_new(record)} for record in records.values()]


def state(context: Context, record: Record, done: str) -> str:
    return (done if context.is_new(record) else "up to date") if record.passed else record.outcome


def explain_all(context: Context, records: Sequence[tuple[str, Record]]) -> None:
    """Say why things failed or were skipped. Those with the same cause share one message."""
    alike: dict[tuple[str, ...], list[tuple[str, Record]]] = {}
    for label, record in records:
        if record.log and context.is_new(record):
            service.fold(label, context.workspace.wheelhouse / record.log)
        if not record.passed:
            cause = next(iter(record.output.splitlines()), "").replace(label, "")
            alike.setdefault((record.outcome, record.message, record.remedy, cause), []).append(
                (label, record)
            )
    for group in alike.values():
        first = group[0][1]
        labels = (
            ", ".join(label for label, _ in group)
            if len(group) < 4
            else f"{group[0][0]} and {len(group) - 1} more"
        )
        if first.outcome == "skipped":
            terminal.say(f"skipped {labels}: {first.error}", "yellow")
            continue
        log = f"\n  Log: {terminal.short(context.workspace.wheelhouse / first.log)}" if first.log else ""
        report_error(f"{labels}: {first.error}{log}")


def report_error(text: str) -> None:
    terminal.error(text)
    service.annotate(text)
