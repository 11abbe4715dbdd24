"""What a session's function is given, what it gives back, and the ways of showing records that they share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from wheelyard.base import terminal
from wheelyard.ci import affected
from wheelyard.ci.providers import registry as ci_service
from wheelyard.records.record import Outcome, Record
from wheelyard.run.steps import Steps
from wheelyard.sessions.services import Services

_MOST_NAMES_LISTED = 3


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call of a session."""

    services: Services
    session: str
    prefix: str
    parts: Collection[str]
    """The labels of the cells, presets or scenarios that Nox selected."""
    named_parts: frozenset[str]
    """Those that the user named one by one."""
    impact: affected.Impact | None
    """What the change affects, with `--affected`."""


@dataclass(frozen=True)
class Verdict:
    """What Nox shows for a session, or for one part of it."""

    outcome: Outcome = "passed"
    reason: str = ""


@dataclass(frozen=True)
class SessionResult:
    """What came of a session."""

    data: dict[str, Any] = field(default_factory=dict)
    """For `--json`."""
    verdict: Verdict | None = None
    """For the whole session. If there is neither this nor any for its parts, it passed."""
    part_verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    show_summary: Callable[[], None] = lambda: None
    """It is called after Nox has been through the parts."""

    @property
    def passed(self) -> bool:
        return not any(
            verdict and verdict.outcome == "failed"
            for verdict in (self.verdict, *self.part_verdicts.values())
        )


def part_verdicts(records: Mapping[str, Record], demanded: Collection[str]) -> dict[str, Verdict]:
    """A skip is a failure if the user asked for that very thing, or if nothing at all could be done."""
    nothing_was_done = all(record.outcome == "skipped" for record in records.values())
    verdicts = {}
    for name, record in records.items():
        is_inexcusable = record.outcome == "skipped" and (nothing_was_done or name in demanded)
        verdicts[name] = Verdict("failed" if is_inexcusable else record.outcome, record.message)
    return verdicts


def as_json(steps: Steps, records: Iterable[Record]) -> list[dict[str, object]]:
    return [record.as_json() | {"reused": not steps.is_new(record)} for record in records]


def result_text(steps: Steps, record: Record, if_new: str = "built") -> str:
    """For a table's `result` column."""
    if not record.passed:
        return record.outcome
    return if_new if steps.is_new(record) else "up to date"


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())


def explain(services: Services, records: Iterable[tuple[str, Record]]) -> None:
    """Say why things failed or were skipped, once for each cause. In CI, also show the new logs."""
    wheelhouse = services.workspace.wheelhouse
    by_cause: dict[tuple[str, ...], list[tuple[str, Record]]] = {}
    for label, record in records:
        if record.log and services.steps.is_new(record):
            ci_service.fold_log(label, wheelhouse / record.log)
        if not record.passed:
            first_line = record.output.partition("\n")[0].replace(label, "")
            by_cause.setdefault((record.outcome, record.message, record.remedy, first_line), []).append(
                (label, record)
            )
    for group in by_cause.values():
        labels = [label for label, _ in group]
        _, first = group[0]
        subject = ", ".join(labels)
        if len(labels) > _MOST_NAMES_LISTED:
            subject = f"{labels[0]} and {len(labels) - 1} more"
        if first.outcome == "skipped":
            terminal.say(f"skipped {subject}: {first.error}", "yellow")
        elif first.log:
            report_error(f"{subject}: {first.error}\n  Log: {terminal.short(wheelhouse / first.log)}")
        else:
            report_error(f"{subject}: {first.error}")


def report_error(text: str) -> None:
    terminal.error(text)
    ci_service.annotate_error(text)
