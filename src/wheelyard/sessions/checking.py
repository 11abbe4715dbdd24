"""The sessions that test wheels and judge the results."""

from __future__ import annotations

import dataclasses
import sys

from wheelyard.base import terminal
from wheelyard.gate import reports
from wheelyard.gate import status as gate
from wheelyard.run import service
from wheelyard.run.context import Context
from wheelyard.sessions.outcome import PASSED, Outcome, Request, Verdict, explain_all
from wheelyard.verify import floors as floor_finder
from wheelyard.verify import scenarios


def _verdict(context: Context, own: list[scenarios.Result]) -> Verdict:
    """That no hardware here can run a wheel is for `status` to judge, since a waiver may excuse it."""
    unexcused = [r for r in own if r.record.outcome == "skipped" and not r.record.details.get("no_hardware")]
    demanded = [
        r
        for r in unexcused
        if r.cell.backend in context.selection.named_backends or len(unexcused) == len(own)
    ]
    failed = [r for r in own if r.record.outcome == "failed"] or demanded
    if failed:
        reason = f"{failed[0].label}: {failed[0].record.message}"
        return (
            ("skipped", f"advisory; {reason}") if failed[0].scenario.settings.advisory else ("failed", reason)
        )
    return (
        PASSED
        if any(result.record.passed for result in own)
        else ("skipped", own[0].record.message if own else "it applies to no selected cell")
    )


def verify(request: Request) -> Outcome:
    context = request.context
    cells = [cell for cell in context.selection.cells if cell.backend not in context.untested]
    results = scenarios.verify(context, cells, list(request.items.values()))

    def row(result: scenarios.Result) -> list[str]:
        record, details = result.record, result.record.details
        by = f" ({details['by']})" if details.get("by") else ""
        tests = ", ".join(f"{count} {kind}" for kind, count in details.get("tests", {}).items())
        versions = ", ".join(map(" ".join, details.get("versions", {}).items()))
        took = (
            ""
            if not record.details
            else terminal.duration(record.duration)
            if context.is_new(record)
            else "earlier"
        )
        return [result.label, result.scenario.name, record.outcome + by, versions, tests, took]

    def close() -> None:
        if tried := [result for result in results if result.record.outcome != "skipped"]:
            terminal.table(
                ("cell", "scenario", "result", "versions", "tests", "time"), [row(result) for result in tried]
            )
        explain_all(
            context, [(f"{result.label} {result.scenario.name}", result.record) for result in results]
        )
        newest_pass = {r.label for r in results if r.scenario.name == "latest" and r.record.passed}
        if any(
            r.scenario.name == "min" and r.record.outcome == "failed" and r.label in newest_pass
            for r in results
        ):
            terminal.say("`min` fails where `latest` passes: `nox -s floors` finds the floors to declare.")

    verdicts = {
        name: _verdict(context, [r for r in results if r.scenario is scenario])
        for name, scenario in request.items.items()
    }
    return Outcome(
        {"results": [{"cell": result.cell.id, **result.record.as_json()} for result in results]},
        verdicts,
        close,
    )


def floors(request: Request) -> Outcome:
    ranges = floor_finder.find(request.context)
    rows = [
        [item.name, str(item.python), item.oldest or "none passed", item.breaks or "", str(item.runs)]
        for item in ranges
    ]
    lines = floor_finder.requirement_lines(ranges)
    if rows:
        terminal.table(("dependency", "Python", "oldest that passes", "first that breaks", "runs"), rows)
    terminal.say("Declare:" if lines else "There is nothing to declare.")
    for line in lines if not request.context.options.json else ():
        terminal.write(sys.stdout, f'  "{line}",')
    data = {
        "requirements": lines,
        "ranges": [dataclasses.asdict(item) | {"python": str(item.python)} for item in ranges],
    }
    hopeless = [item for item in ranges if not item.oldest]
    reason = (
        f"no release of {hopeless[0].name} that was tried passes; see wheelhouse/logs" if hopeless else ""
    )
    return Outcome(data, {"": ("failed", reason)} if hopeless else {})


def status(request: Request) -> Outcome:
    context = request.context
    found = gate.evaluate(context)
    reports.show(found)
    terminal.say(f"Report: {terminal.short(reports.write(context, found))}")
    if not found.passed:
        service.annotate("\n".join(reports.reasons(found)))
    data = {"checks": [check.as_json() for check in found.checks], "waivers": sorted(found.waivers)}
    return Outcome(data, {} if found.passed else {"": ("failed", reports.verdict(found))})
