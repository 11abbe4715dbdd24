"""The session that finds the dependency versions which really work."""

from __future__ import annotations

import dataclasses
import sys

from wheelyard.base import terminal
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.verify import floors as search
from wheelyard.verify import version_ranges


def floors(call: Call) -> SessionResult:
    ranges = search.find(call.services.verifier)
    rows = [
        [item.name, str(item.python), item.oldest or "none passed", item.breaks or "", str(item.runs)]
        for item in ranges
    ]
    if rows:
        terminal.table(("dependency", "Python", "oldest that passes", "first that breaks", "runs"), rows)
    lines = version_ranges.requirement_lines(ranges)
    terminal.say("Declare:" if lines else "There is nothing to declare.")
    if not call.services.inputs.options.json:
        for line in lines:
            terminal.write(sys.stdout, f'  "{line}",')
    data = {
        "requirements": lines,
        "ranges": [dataclasses.asdict(item) | {"python": str(item.python)} for item in ranges],
    }
    for item in ranges:
        if not item.oldest:
            reason = f"no release of {item.name} that was tried passes; see wheelhouse/logs"
            return SessionResult(data, Verdict("failed", reason))
    return SessionResult(data)
