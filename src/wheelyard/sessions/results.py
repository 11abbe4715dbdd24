"""TODO."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError
from wheelyard.ci import affected, service
from wheelyard.project.cells import Cell, Scenario
from wheelyard.records.record import Outcome, Record
from wheelyard.records.steps import Steps
from wheelyard.sessions.closing import Closing, Suggestions
from wheelyard.sessions.services import Services

# WAS What a session's function is given, what it gives back, and the ways of showing records that they share.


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
    all_sessions: Collection[str]
    """Those of wheelyard's that the same Nox command runs."""
    impact: affected.Impact | None
    """What the change affects, with `--affected`."""
    suggestions: Suggestions


@dataclass(frozen=True)
class Verdict:
    """What Nox shows for a session, or for one part of it."""

    outcome: Outcome = "passed"
    reason: str = ""
    """Only if the session has not said it already."""


@dataclass(frozen=True)
class SessionResult:
    """What came of a session."""

    data: dict[str, Any] = field(default_factory=dict)
    """For `--json`."""
    verdict: Verdict | None = None
    """For the whole session. If there is neither this nor any for its parts, it passed."""
    part_verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    closing: Closing = field(default_factory=Closing)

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
        verdicts[name] = Verdict("failed" if is_inexcusable else record.outcome)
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
    """Say why things failed, once for each cause. In CI, also show the new logs. Skips are for the closing lines."""
    wheelhouse = services.workspace.wheelhouse
    by_cause: dict[tuple[str, ...], list[tuple[str, Record]]] = {}
    for label, record in records:
        if record.log and services.steps.is_new(record):
            service.fold_log(label, wheelhouse / record.log)
        if record.outcome == "failed":
            first_line = record.output.partition("\n")[0].replace(label, "")
            by_cause.setdefault((record.message, record.remedy, first_line), []).append((label, record))
    for group in by_cause.values():
        labels = [label for label, _ in group]
        _, first = group[0]
        subject = ", ".join(labels)
        if len(labels) > _MOST_NAMES_LISTED:
            subject = f"{labels[0]} and {len(labels) - 1} more"
        if first.log:
            report_error(f"{subject}: {first.error}\n  Log: {terminal.short(wheelhouse / first.log)}")
        else:
            report_error(f"{subject}: {first.error}")


def problems(records: Iterable[tuple[str, Record]]) -> list[tuple[str, Record]]:
    return [(label, record) for label, record in records if not record.passed]


def of_steps(
    call: Call, data: dict[str, Any], records: Iterable[tuple[str, Record]], *, has_failed: bool
) -> SessionResult:
    """For a session with no parts, where a failure is reproduced by running it again."""
    to_reproduce = call.suggestions.to_repeat(call.session) if has_failed else ""
    closing = Closing(problems=problems(records), to_reproduce=to_reproduce)
    return SessionResult(data, Verdict("failed") if has_failed else None, closing=closing)


def report_error(text: str) -> None:
    terminal.error(text)
    service.annotate_error(text)


# WAS `--shell`: a shell in the environment of one cell's build or tests.


_NO_RESULT = Verdict("skipped", "a shell leaves no record")


def require_session_for_shell(all_sessions: Collection[str]) -> None:
    if not any(name == "verify" or name.startswith("wheels-") for name in all_sessions):
        raise ConfigError("--shell is for a wheels session or for verify", "Add one of them to the command.")


def shell_is_for_build(call: Call) -> bool:
    """In a command that also runs `verify`, the wheel is built as usual, and the shell is that of its tests."""
    return call.services.inputs.options.shell and "verify" not in call.all_sessions


def open_build_shell(call: Call, cells: Sequence[Cell]) -> SessionResult:
    call.services.pipeline.open_shell(_only(cells))
    return SessionResult(verdict=_NO_RESULT)


def open_test_shell(call: Call, cells: Sequence[Cell], scenarios: Sequence[Scenario]) -> SessionResult:
    """Of several scenarios it takes `latest`, or else the first."""
    cell = _only(cells)
    applying = [scenario for scenario in scenarios if scenario.applies_to(cell)]
    if not applying:
        raise ConfigError(
            f"--shell: no selected scenario applies to {cell.id}", "`nox -l` lists the scenarios."
        )
    call.services.verifier.open_shell(cell, min(applying, key=lambda scenario: scenario.name != "latest"))
    return SessionResult(verdict=_NO_RESULT)


def _only(cells: Sequence[Cell]) -> Cell:
    if not cells:
        raise ConfigError(
            "--shell needs one cell, and the options select none", "`nox -s plan` lists the cells."
        )
    if len(cells) > 1:
        raise ConfigError(
            f"--shell needs one cell, and the options select {terminal.join_truncated([cell.id for cell in cells], 2)}",
            f"Choose one, as with --backend {cells[0].backend.id} --python {cells[0].python}.",
        )
    return cells[0]
