"""The argument and result types of session functions, and shared helpers for showing records."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError
from wheelyard.ci import affected, service
from wheelyard.project.cells import Cell
from wheelyard.records import failures
from wheelyard.records.failures import Failure
from wheelyard.records.record import Outcome, Record
from wheelyard.records.run import Run
from wheelyard.sessions.closing import Closing, Suggestions


@dataclass(frozen=True)
class NoxCommand:
    """The sessions that one Nox command runs."""

    sessions: frozenset[str] = frozenset()
    """The names of this project's wheelyard sessions, without their prefix."""
    has_users_own: bool = False
    """Whether the command runs a session that is not wheelyard's."""
    has_others: bool = False
    """Whether the command may run any session that is not in `sessions`."""


@dataclass(frozen=True, kw_only=True)
class Call:
    """The argument of a session's function: the run, and what Nox selected."""

    run: Run
    session: str
    prefix: str
    parts: Collection[str]
    """The labels of the cells, presets or scenarios that Nox selected."""
    named_parts: frozenset[str]
    """The parts that the user asked for by name, as in `verify(min)`."""
    command: Callable[[], NoxCommand]
    """A function that describes the whole Nox command. Its first call starts Nox again, so call it only if needed."""
    impact: affected.Impact | None
    """What the change affects, with `--affected`."""
    suggestions: Suggestions

    def also_runs(self, session: str) -> bool:
        """Return whether the same Nox command runs a session, before or after this one."""
        return session == self.session or session in self.command().sessions


@dataclass(frozen=True)
class Verdict:
    """The outcome that Nox shows for a session, or for one of its parts (a cell, preset or scenario)."""

    outcome: Outcome = "passed"
    reason: str = ""
    """The reason, if the session has not printed it already."""


@dataclass(frozen=True)
class SessionResult:
    """The result of a session: its JSON fields, its verdicts and its closing lines."""

    data: dict[str, Any] = field(default_factory=dict)
    """The fields that `--json` prints."""
    verdict: Verdict | None = None
    """The verdict of the whole session. With neither this nor `part_verdicts`, the session passed."""
    part_verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    closing: Closing = field(default_factory=Closing)

    @property
    def passed(self) -> bool:
        return not any(
            verdict and verdict.outcome == "failed"
            for verdict in (self.verdict, *self.part_verdicts.values())
        )

    def verdict_of(self, part: str) -> Verdict:
        if self.part_verdicts:
            return self.part_verdicts.get(part, Verdict("skipped"))
        return self.verdict or Verdict()


SHELL_RESULT = SessionResult(verdict=Verdict("skipped", "a shell leaves no record"))


def overall(verdicts: Sequence[Verdict]) -> Verdict:
    """Return the verdict of a whole session: a failure if any part failed, or else a pass if any passed."""
    rank = ("failed", "passed", "skipped")
    none_selected = Verdict("skipped", "-k selects none of its parts")
    return min(verdicts, key=lambda verdict: rank.index(verdict.outcome), default=none_selected)


def part_verdicts(records: Mapping[str, Record], demanded: Collection[str]) -> dict[str, Verdict]:
    """Return each part's verdict. A skip is a failure if the part is in `demanded`, or if every part was skipped."""
    nothing_was_done = all(record.outcome == "skipped" for record in records.values())
    verdicts = {}
    for name, record in records.items():
        is_inexcusable = record.outcome == "skipped" and (nothing_was_done or name in demanded)
        verdicts[name] = Verdict("failed" if is_inexcusable else record.outcome)
    return verdicts


def as_json(records: Iterable[Record]) -> list[dict[str, object]]:
    return [record.as_json() | {"reused": not record.is_new} for record in records]


def result_text(record: Record, if_new: str = "built") -> str:
    """Return the text of a table's `result` column."""
    if not record.passed:
        return record.outcome
    return if_new if record.is_new else "up to date"


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())


def explain(run: Run, records: Iterable[tuple[str, Record]]) -> None:
    """Print the failures that no step has shown and, in CI, the new logs. Skips are left for the closing lines."""
    failed = []
    for label, record in records:
        if record.log and record.is_new:
            service.fold_log(label, run.workspace.wheelhouse / record.log)
        if record.outcome == "failed":
            failed.append(Failure(label, record))
    for group in failures.by_cause(failed):
        text = failures.describe(run, group)
        service.annotate_error(text)
        if not all(failures.was_shown(run, failure.record) for failure in group):
            terminal.error(text)


def problems(records: Iterable[tuple[str, Record]]) -> list[tuple[str, Record]]:
    return [(label, record) for label, record in records if not record.passed]


def of_steps(
    call: Call, data: dict[str, Any], records: Iterable[tuple[str, Record]], *, has_failed: bool
) -> SessionResult:
    """Return the result of a session with no parts, whose failure is reproduced by running it again."""
    to_reproduce = call.suggestions.to_repeat(call.session) if has_failed else ""
    closing = Closing(problems=problems(records), to_reproduce=to_reproduce)
    return SessionResult(data, Verdict("failed") if has_failed else None, closing=closing)


def report_error(text: str) -> None:
    terminal.error(text)
    service.annotate_error(text)


def cell_for_shell(cells: Sequence[Cell]) -> Cell:
    """Return the one cell that `--shell` is for, or raise if the options select any other number."""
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
