"""Showing each failed step as it happens and again after Ctrl-C, and starting no more steps with `--fail-fast`."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

from wheelyard.base import terminal
from wheelyard.base.errors import Unavailable
from wheelyard.project.matrix import Plan
from wheelyard.records.record import Record
from wheelyard.records.run import Run

_MOST_NAMES_LISTED = 3


@dataclass(frozen=True)
class Failure:
    """A failed step. Steps that fail alike, such as one build for each Python, have the same `cause`."""

    label: str
    record: Record

    @property
    def cause(self) -> tuple[str, str, str]:
        first_line = self.record.output.partition("\n")[0].replace(self.label, "")
        return self.record.message, self.record.remedy, first_line


@dataclass
class _Shown:
    failures: list[Failure] = field(default_factory=list)
    blocking: list[Failure] = field(default_factory=list)


# The sessions of one Nox command share a plan.
_shown: weakref.WeakKeyDictionary[Plan, _Shown] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def show(run: Run, failure: Failure, *, blocks: bool) -> None:
    """Print a failure, or only a reference to an earlier one with its cause. One that `blocks` stops `--fail-fast`."""
    with _lock:
        shown = _shown_in(run)
        alike = [earlier for earlier in shown.failures if earlier.cause == failure.cause]
        terminal.error(f"{failure.label}: as for {alike[0].label}" if alike else describe(run, [failure]))
        shown.failures.append(failure)
        if blocks:
            shown.blocking.append(failure)


def show_again(run: Run) -> None:
    for group in by_cause(_shown_in(run).failures):
        terminal.error(describe(run, group))


def was_shown(run: Run, record: Record) -> bool:
    return any(failure.record is record for failure in _shown_in(run).failures)


def stop_if_failing_fast(run: Run) -> None:
    """Raise, so that a step is skipped, if `--fail-fast` was given and a step has failed."""
    blocking = _shown_in(run).blocking
    if run.options.fail_fast and blocking:
        raise Unavailable(f"--fail-fast: {blocking[0].label} had failed")


def by_cause(failures: Sequence[Failure]) -> list[list[Failure]]:
    groups: dict[tuple[str, str, str], list[Failure]] = {}
    for failure in failures:
        groups.setdefault(failure.cause, []).append(failure)
    return list(groups.values())


def describe(run: Run, group: Sequence[Failure]) -> str:
    """Return the error of some failures that have one cause, with the path of the first one's log."""
    labels, record = [failure.label for failure in group], group[0].record
    subject = terminal.join_truncated(labels, 1 if len(labels) > _MOST_NAMES_LISTED else len(labels))
    log = f"\n  Log: {terminal.short(run.workspace.wheelhouse / record.log)}" if record.log else ""
    return f"{subject}: {record.error}{log}"


def _shown_in(run: Run) -> _Shown:
    return _shown.setdefault(run.plan, _Shown())
