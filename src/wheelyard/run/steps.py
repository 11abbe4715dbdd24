"""The frame around every step: a log, a clock, and a record of whatever came of it."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wheelyard.base import cache, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError, explain
from wheelyard.records.record import Artifact, Record
from wheelyard.run.context import Context


@dataclass
class Draft:
    """What a step has learnt so far. It is recorded even if the step then fails."""

    inputs: dict[str, str] = field(default_factory=dict)
    cache_key: str = ""
    artifacts: list[Artifact] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)

    def restart_clock(self) -> None:
        self.started = time.monotonic()


Work = Callable[[Draft], Record | None]


def attempt(context: Context, step: str, subject: str, work: Work, label: str = "") -> Record:
    """Do some work and record it. `work` gives back an earlier record if that still holds."""
    log = context.workspace.log(f"{step}-{subject}")
    draft = Draft()
    with terminal.activity(label or subject, log):
        error = None
        for last_try in (False, True):
            try:
                if earlier := work(draft):
                    same = earlier.inputs == draft.inputs
                    return (
                        earlier
                        if same
                        else context.records.write(dataclasses.replace(earlier, inputs=draft.inputs))
                    )
                error = None
                break
            except EXPECTED as caught:
                error = explain(caught)
                if last_try or not isinstance(caught, CommandError | OSError) or not _mend_cache(context):
                    break
                draft = Draft()
    values = {name: value for name, value in vars(draft).items() if name != "started"}
    record = Record(
        step=step,
        subject=subject,
        outcome="passed" if not error else "skipped" if isinstance(error, Unavailable) else "failed",
        duration=time.monotonic() - draft.started,
        log=context.workspace.relative(log),
        **values,
        **_explanation(error),
    )
    try:
        return context.made(record)
    except OSError as unwritten:
        context.records.delete(step, subject)
        return dataclasses.replace(record, outcome="failed", **_explanation(error or explain(unwritten)))


def _explanation(error: WheelyardError | None) -> dict[str, Any]:
    return {"message": error.message, "remedy": error.remedy, "output": error.excerpt} if error else {}


def _mend_cache(context: Context) -> bool:
    damaged = cache.discard_damaged()
    if damaged:
        terminal.warn(f"the cache's {', '.join(damaged)} was damaged, and will be installed again")
        context.once.forget()
    return bool(damaged)


def still_holds(context: Context, record: Record | None, cache_key: str) -> Record | None:
    """The record, if it passed with this key and its files are untouched."""
    if context.options.force or not record or not record.passed or record.cache_key != cache_key:
        return None
    return None if any(map(context.workspace.problem_with, record.artifacts)) else record
