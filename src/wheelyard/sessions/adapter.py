"""Between Nox, which calls a session once for each part, and wheelyard, which does all the parts together.

The first call does the work of all that follow it in the queue, so that cells run side by side. The later ones
only report.
"""

from __future__ import annotations

import sys

import nox

from wheelyard.base import terminal
from wheelyard.plan import options
from wheelyard.plan.matrix import Plan
from wheelyard.sessions import runner
from wheelyard.sessions.nox_queue import NoxQueue
from wheelyard.sessions.results import SessionResult, Verdict

# The results of the sessions that still have parts to report.
_unreported: dict[str, SessionResult] = {}


def call(session: nox.Session, plan: Plan, prefix: str, name: str, part: str) -> None:
    """`part` is a cell, preset or scenario, or nothing for a session that has none."""
    queue = NoxQueue(session)
    if queue.installs_only:
        session.skip("--install-only runs nothing")
    result = _unreported.pop(prefix + name, None)
    if result is None:
        if {"--help", "-h"} & set(session.posargs):
            queue.clear()
            terminal.write(sys.stdout, options.usage())
            return
        parts = [part, *queue.following_parts()] if part else []
        named_parts = frozenset(filter(queue.is_named, parts))
        all_sessions = [other.removeprefix(prefix) for other in queue.all_names() if other.startswith(prefix)]
        result = runner.run(
            plan,
            name,
            session.posargs,
            prefix=prefix,
            parts=parts,
            named_parts=named_parts,
            all_sessions=all_sessions,
        )
        queue.keep_only(result.part_verdicts)
        if part not in result.part_verdicts and queue.following_parts():
            part = queue.become_next_part()

    verdict = _verdict(result, part)
    nox_will_stop = verdict.outcome == "failed" and queue.stops_on_first_error
    if queue.following_parts() and not nox_will_stop:
        _unreported[prefix + name] = result
    else:
        result.show_summary()
    first_line = verdict.reason.partition("\n")[0]
    if verdict.outcome == "failed":
        session.error(first_line)
    if verdict.outcome == "skipped":
        session.skip(first_line)


def _verdict(result: SessionResult, part: str) -> Verdict:
    if part in result.part_verdicts:
        return result.part_verdicts[part]
    if result.verdict:
        return result.verdict
    return Verdict("skipped", "not selected") if part else Verdict()
