"""Running a step: writing its log, timing it and storing its record."""

from __future__ import annotations

import contextlib
import datetime
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from wheelyard.base import cache, files, memo, terminal
from wheelyard.base.errors import EXPECTED
from wheelyard.records import failures, staleness
from wheelyard.records.failures import Failure
from wheelyard.records.folder import time_mark
from wheelyard.records.keys import Key
from wheelyard.records.record import Record
from wheelyard.records.run import Run

R = TypeVar("R", bound=Record)

_FAILED_BEFORE = "it failed last time"

_mending = threading.Lock()
_discarded: list[str] = []
"""The damaged parts of the user cache that any thread has thrown away."""


def record_step(
    run: Run,
    blank: R,
    work: Callable[[R], R],
    gate_key: Callable[[], Key] = Key,
    label: str = "",
    *,
    may_fail: bool = False,
) -> R:
    """Do a step's work, store its record, and show any failure. With `may_fail`, that does not stop `--fail-fast`.

    `work` gets `blank` with its gate key, and returns a finished record, or a stored one that is still valid.
    An error in `work`, or in making the key, is recorded too. If the user cache was damaged, `work` runs again.
    """
    label = label or blank.subject
    log = run.workspace.log(f"{blank.step}-{blank.subject}")
    discarded_before = len(_discarded)
    with terminal.activity(label, log):
        record = _attempt(run, blank, work, gate_key)
        if record.may_be_damage and _discard_damaged_cache() > discarded_before:
            note = f"it ran twice, as the cache was damaged. At first, {record.message}"
            record = _attempt(run, blank.noting(note), work, gate_key)
    return record if record.file else _shown(run, label, _stored(run, record, log), may_fail)


def try_step(
    run: Run, blank: R, work: Callable[[R], R], gate_key: Callable[[], Key], label: str, *, may_fail: bool
) -> R:
    """Do a step's work as `record_step` does, without storing the record or replacing the step's log."""
    log = run.workspace.log(f"try-{blank.step}-{blank.subject}")
    with terminal.activity(label, log):
        record = _attempt(run, blank, work, gate_key)
    return _shown(run, label, replace(record, log=run.workspace.relative(log), is_new=True), may_fail)


def _shown(run: Run, label: str, record: R, may_fail: bool) -> R:
    if record.outcome == "failed":
        failures.show(run, Failure(label, record), blocks=not may_fail)
    return record


def _stored(run: Run, record: R, log: Path) -> R:
    failed_before = run.workspace.records.failed_here(type(record), record.subject)
    record = replace(
        record,
        log=run.workspace.relative(log),
        kept_log=_keep_log(run, log) if record.outcome == "failed" else "",
        why=record.why or (_FAILED_BEFORE if failed_before else ""),
    )
    try:
        return save(run, record)
    except OSError as unwritten:
        with contextlib.suppress(OSError):
            run.workspace.records.write_empty(record)
        return replace(record.finish(unwritten) if record.passed else record, outcome="failed", is_new=True)


def save(run: Run, record: R) -> R:
    """Store the record of work that this run did."""
    run.workspace.listings.remember(record.cache_key)
    run.workspace.listings.remember(record.gate_key)
    return run.workspace.records.write(replace(record, is_new=True))


def keep(run: Run, record: R, gate_key: Key) -> R:
    """Reuse a stored record, and store it again under `gate_key` if an edit that did not affect the step changed that."""
    run.workspace.records.forget_skips(type(record), record.subject)
    if record.gate_key == gate_key:
        return record
    run.workspace.listings.remember(gate_key)
    return run.workspace.records.write(replace(record, gate_key=gate_key))


def find_reusable(run: Run, wanted: R, max_age: datetime.timedelta | None = None) -> tuple[R | None, str]:
    """Return a stored pass with the subject and cache key of `wanted`, or else None and any reason to run again."""
    earlier = run.workspace.records.read_if_intact(type(wanted), wanted.subject)
    if not earlier:
        return None, ""
    reason = _why_not_reusable(run, earlier, wanted.cache_key)
    if not reason and max_age and earlier.age > max_age:
        reason = f"its result is {earlier.age.days} days old"
    if not reason:
        return earlier, ""
    terminal.current().log(f"--- {wanted.subject} runs again: {reason}")
    if not run.options.force:
        terminal.say_once(f"{wanted.repeating}: {reason}")
    return None, reason


def _why_not_reusable(run: Run, record: Record, cache_key: Key) -> str:
    if run.options.force:
        return "--force was given"
    if not record.passed or run.workspace.records.failed_here(type(record), record.subject):
        return _FAILED_BEFORE
    if record.cache_digest != cache_key.digest:
        if not record.cache_key.inputs:
            return "its record is from an earlier wheelyard"
        return staleness.describe_changes(run.workspace.listings.recall(record.cache_key), cache_key)
    problems = map(run.workspace.problem_with, record.artifacts)
    return next(filter(None, problems), "")


def _attempt(run: Run, blank: R, work: Callable[[R], R], gate_key: Callable[[], Key]) -> R:
    started = time.monotonic()
    try:
        blank = replace(blank, gate_key=gate_key())  # a second attempt scans the source again
        failures.stop_if_failing_fast(run)
        record = work(blank)
    except EXPECTED as error:
        record = blank.finish(error)
    if record.file or record.duration:
        return record
    return replace(record, duration=time.monotonic() - started)


def _keep_log(run: Run, log: Path) -> str:
    """Copy a failure's log to where no later run overwrites it, and return its path in the wheelhouse."""
    kept = log.with_name("failed") / f"{log.stem}@{time_mark()}.log"
    with contextlib.suppress(OSError):
        if log.exists():
            files.copy(log, kept)
    return run.workspace.relative(kept)


def _discard_damaged_cache() -> int:
    """Delete the damaged parts of the user cache, and return how many this process has deleted in all."""
    with _mending:
        if damaged := [*cache.discard_damaged(), *cache.discard_damaged_uv_packages()]:
            terminal.warn(f"the cache's {', '.join(damaged)} was damaged, and will be installed again")
            memo.forget_all()
            _discarded.extend(damaged)
        return len(_discarded)
