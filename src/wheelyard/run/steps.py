"""The frame around every step: a log, a clock, and a record of whatever came of it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from wheelyard.base import cache, memo, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError, explain
from wheelyard.records import listings
from wheelyard.records.keys import Key
from wheelyard.records.record import Record
from wheelyard.records.workspace import Workspace

R = TypeVar("R", bound=Record)


class Draft(Generic[R]):
    """What a step has learnt so far. The step replaces `record` as it goes, and a failure keeps what is there."""

    def __init__(self, record: R) -> None:
        self.record = record
        self._started = time.monotonic()
        self._stopped: float | None = None

    def set_cache_key(self, key: Key) -> None:
        self.record = replace(self.record, cache_key=key, cache_digest=key.digest)

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def stop_clock(self) -> None:
        self._stopped = time.monotonic()

    @property
    def elapsed(self) -> float:
        return (self._stopped or time.monotonic()) - self._started


class Steps:
    """Runs steps and stores their records. With `force`, no earlier record is reused."""

    def __init__(self, workspace: Workspace, *, force: bool) -> None:
        self._workspace = workspace
        self._force = force
        self._saved: set[tuple[str, str, str]] = set()

    def run(self, kind: type[R], subject: str, work: Callable[[Draft[R]], R | None], label: str = "") -> R:
        """Do some work, and record how it ended: a skip for `Unavailable`, and a failure for other errors.

        `work` returns None, or else an earlier record that still holds, which then gets the draft's gate key.
        """
        log = self._workspace.log(f"{kind.step}-{subject}")
        with terminal.activity(label or subject, log):
            for is_last_try in (False, True):
                draft = Draft(kind(subject=subject))
                try:
                    earlier = work(draft)
                    if earlier:
                        return self._with_gate_key(earlier, draft.record.gate_key)
                    error = None
                    break
                except EXPECTED as caught:
                    error = explain(caught)
                    may_be_damage = isinstance(caught, CommandError | OSError)
                    if is_last_try or not may_be_damage or not _mend_cache():
                        break
        return self._finish(draft, error, log)

    def reusable(self, kind: type[R], subject: str, cache_key: Key) -> R | None:
        """The step's earlier record, if it still holds. If one does not, the step's log says why."""
        record = self._workspace.records.read_if_intact(kind, subject)
        if not record:
            return None
        if reason := self._why_not_reusable(record, cache_key):
            terminal.current().log(f"--- {subject} runs again: {reason}")
            return None
        return record

    def _why_not_reusable(self, record: Record, cache_key: Key) -> str:
        if self._force:
            return "--force was given"
        if not record.passed:
            return "it failed last time"
        if record.cache_digest != cache_key.digest:
            changed = cache_key.differences(listings.recall(self._listings, record.cache_key))
            return f"these inputs changed: {', '.join(changed)}"
        problems = map(self._workspace.problem_with, record.artifacts)
        return next(filter(None, problems), "")

    def save(self, record: R) -> R:
        """Store the outcome of work that this run did."""
        self._saved.add((record.step, record.subject, record.finished))
        listings.remember(self._listings, record.cache_key)
        return self._workspace.records.write(record)

    def is_new(self, record: Record) -> bool:
        """Whether this run did the work, and did not merely find its record."""
        return (record.step, record.subject, record.finished) in self._saved

    @property
    def _listings(self) -> Path:
        return self._workspace.work / "listings"

    def _with_gate_key(self, record: R, gate_key: Key) -> R:
        """The source can change in a way that leaves a step's own inputs as they were."""
        if record.gate_key == gate_key:
            return record
        return self._workspace.records.write(replace(record, gate_key=gate_key))

    def _finish(self, draft: Draft[R], error: WheelyardError | None, log: Path) -> R:
        record = replace(draft.record, duration=draft.elapsed, log=self._workspace.relative(log))
        if not error:
            record = record.finish("passed")
        elif isinstance(error, Unavailable):
            record = record.finish("skipped", error)
        else:
            record = record.finish("failed", error)
        try:
            return self.save(record)
        except OSError as unwritten:
            self._workspace.records.delete(type(record), record.subject)
            return record.finish("failed", error or explain(unwritten))


def _mend_cache() -> bool:
    """Drop what is damaged in the user cache, and say whether anything was."""
    damaged = cache.discard_damaged()
    if damaged:
        terminal.warn(f"the cache's {', '.join(damaged)} was damaged, and will be installed again")
        memo.forget_all()
    return bool(damaged)
