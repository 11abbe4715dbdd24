"""The frame around every step: a log, a clock, and a record of whatever came of it."""

from __future__ import annotations

import contextlib
import datetime
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from wheelyard.base import cache, files, memo, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError, explain
from wheelyard.records import staleness
from wheelyard.records.folder import time_mark
from wheelyard.records.keys import Key
from wheelyard.records.record import Record
from wheelyard.records.workspace import Workspace

R = TypeVar("R", bound=Record)
_FAILED_BEFORE = "it failed last time"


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
    """Runs steps and stores their records.

    With `force`, no earlier record is reused.
    """

    def __init__(self, workspace: Workspace, *, force: bool) -> None:
        self._workspace = workspace
        self._force = force
        self._new: set[tuple[str, str, str]] = set()
        self._why: dict[tuple[str, str], str] = {}
        self._mending = threading.Lock()
        self._mended: list[str] = []

    def run(self, kind: type[R], subject: str, work: Callable[[Draft[R]], R | None], label: str = "") -> R:
        """Do some work, and record how it ended: a skip for `Unavailable`, and a failure for other errors.

        `work` returns None, or else an earlier record that still holds, which then gets the draft's gate key.
        """
        log = self._workspace.log(f"{kind.step}-{subject}")
        first = kind(subject=subject)
        mended_before = len(self._mended)
        with terminal.activity(label or subject, log):
            for is_last_try in (False, True):
                draft = Draft(first)
                try:
                    earlier = work(draft)
                    if earlier:
                        return self._reused(earlier, draft.record.gate_key)
                    error = None
                    break
                except EXPECTED as caught:
                    error = explain(caught)
                    may_be_damage = isinstance(caught, CommandError | OSError)
                    if is_last_try or not may_be_damage or self._mend_cache() == mended_before:
                        break
                    first = first.noting(f"it ran twice, as the cache was damaged. At first, {error.message}")
        return self._finish(draft, error, log)

    def try_out(self, kind: type[R], subject: str, work: Callable[[Draft[R]], R | None], label: str) -> R:
        """As `run`, for an experiment of the user's. Its record is not stored, and its log replaces no other."""
        log = self._workspace.log(f"try-{kind.step}-{subject}")
        draft = Draft(kind(subject=subject))
        error = None
        with terminal.activity(label, log):
            try:
                work(draft)
            except EXPECTED as caught:
                error = explain(caught)
        record = self._concluded(draft, error, log)
        self._new.add((record.step, record.subject, record.finished))
        return record

    def reusable(
        self, kind: type[R], subject: str, cache_key: Key, max_age: datetime.timedelta | None = None
    ) -> R | None:
        """The step's earlier record, if it still holds. If one does not, this says why, and so will the next record."""
        record = self._workspace.records.read_if_intact(kind, subject)
        if not record:
            return None
        reason = self._why_not_reusable(record, cache_key)
        if not reason and max_age and record.age > max_age:
            reason = f"its result is {record.age.days} days old"
        if reason:
            self._why[kind.step, subject] = reason
            terminal.current().log(f"--- {subject} runs again: {reason}")
            if not self._force:
                terminal.say_once(f"{kind.repeating}: {reason}")
            return None
        return record

    def _why_not_reusable(self, record: Record, cache_key: Key) -> str:
        if self._force:
            return "--force was given"
        if not record.passed or self._workspace.records.failed_here(type(record), record.subject):
            return _FAILED_BEFORE
        if record.cache_digest != cache_key.digest:
            if not record.cache_key.inputs:
                return "its record is from an earlier wheelyard"
            return staleness.describe_changes(self._workspace.listings.recall(record.cache_key), cache_key)
        problems = map(self._workspace.problem_with, record.artifacts)
        return next(filter(None, problems), "")

    def save(self, record: R) -> R:
        """Store the outcome of work that this run did."""
        self._new.add((record.step, record.subject, record.finished))
        self._workspace.listings.remember(record.cache_key)
        self._workspace.listings.remember(record.gate_key)
        return self._workspace.records.write(record)

    def is_new(self, record: Record) -> bool:
        """Whether this run did the work, and did not merely find its record."""
        return (record.step, record.subject, record.finished) in self._new

    def _reused(self, record: R, gate_key: Key) -> R:
        """The source can change in a way that leaves a step's own inputs as they were."""
        self._workspace.records.forget_skips(type(record), record.subject)
        if record.gate_key == gate_key:
            return record
        self._workspace.listings.remember(gate_key)
        return self._workspace.records.write(replace(record, gate_key=gate_key))

    def _concluded(self, draft: Draft[R], error: WheelyardError | None, log: Path) -> R:
        record = replace(draft.record, duration=draft.elapsed, log=self._workspace.relative(log))
        if not error:
            return record.finish("passed")
        return record.finish("skipped" if isinstance(error, Unavailable) else "failed", error)

    def _finish(self, draft: Draft[R], error: WheelyardError | None, log: Path) -> R:
        record = replace(self._concluded(draft, error, log), why=self._why_it_ran(draft.record))
        if record.outcome == "failed":
            record = replace(record, kept_log=self._keep(log))
        try:
            return self.save(record)
        except OSError as unwritten:
            with contextlib.suppress(OSError):
                self._workspace.records.write_empty(record)
            return record.finish("failed", error or explain(unwritten))

    def _why_it_ran(self, record: Record) -> str:
        if reason := self._why.get((record.step, record.subject)):
            return reason
        return _FAILED_BEFORE if self._workspace.records.failed_here(type(record), record.subject) else ""

    def _keep(self, log: Path) -> str:
        kept = log.with_name("failed") / f"{log.stem}@{time_mark()}.log"
        with contextlib.suppress(OSError):
            if log.exists():
                files.copy(log, kept)
        return self._workspace.relative(kept)

    def _mend_cache(self) -> int:
        """Drop what is damaged in the user cache. Gives how many things this run has dropped, in any thread."""
        with self._mending:
            if damaged := [*cache.discard_damaged(), *cache.discard_damaged_uv_packages()]:
                terminal.warn(f"the cache's {', '.join(damaged)} was damaged, and will be installed again")
                memo.forget_all()
                self._mended += damaged
            return len(self._mended)
