"""The sessions that test wheels and judge the results: `verify`, `floors` and `status`."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Sequence

from wheelyard.base import files, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.ci import service
from wheelyard.project import cells
from wheelyard.project.cells import Cell, Scenario
from wheelyard.project.options import Selection
from wheelyard.records.run import Run
from wheelyard.release import gate, reports
from wheelyard.release.compare import changes
from wheelyard.release.status import BUILD, Status
from wheelyard.sessions import results
from wheelyard.sessions.closing import Closing
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.verify import floors as search
from wheelyard.verify import scenarios as testing
from wheelyard.verify.scenarios import ScenarioResult


def verify(call: Call) -> SessionResult:
    run, selection = call.run, call.run.selection
    cells = [cell for cell in selection.cells if cell.backend not in selection.untested_backends]
    scenarios = [scenario for scenario in run.plan.scenarios if scenario.name in call.parts]
    if run.options.shell:
        return _open_shell(call, cells, scenarios)

    tests = testing.verify(run, cells, scenarios)
    _show_table(call, [test for test in tests if test.record.outcome != "skipped"])
    results.explain(
        run, [(test.name, test.record) for test in tests if not _follows_from_the_build(call, test)]
    )
    if _only_the_minimum_fails(tests):
        terminal.say("`min` fails where `latest` passes: `nox -s floors` finds the floors to declare.")
    return SessionResult(
        {"results": [{"cell": test.cell.id, **test.record.as_json()} for test in tests]},
        part_verdicts={scenario.name: _verdict(scenario, tests, selection) for scenario in scenarios},
        closing=_closing(call, tests),
    )


def _open_shell(call: Call, cells: Sequence[Cell], scenarios: Sequence[Scenario]) -> SessionResult:
    """Open a shell in the environment of `latest`, if that is selected, or else of the first scenario."""
    cell = results.cell_for_shell(cells)
    applying = [scenario for scenario in scenarios if scenario.applies_to(cell)]
    if not applying:
        raise ConfigError(
            f"--shell: no selected scenario applies to {cell.id}", "`nox -l` lists the scenarios."
        )
    testing.open_shell(call.run, cell, min(applying, key=lambda scenario: scenario.name != "latest"))
    return results.SHELL_RESULT


def _follows_from_the_build(call: Call, test: ScenarioResult) -> bool:
    """Return whether a test had no wheel, for a reason that the same command's build has already printed."""
    return test.subject is None and call.also_runs(test.cell.session)


def _show_table(call: Call, tests: Sequence[ScenarioResult]) -> None:
    tests = [test for test in tests if not _follows_from_the_build(call, test)]
    if len(tests) > cells.MOST_ROWS and not call.run.options.verbose:
        scenarios: dict[tuple[Cell, str], dict[str, None]] = {}
        for test in tests:
            scenarios.setdefault((test.tested_cell, _result(test)), {})[test.scenario.name] = None
        states = [(cell, (result, ", ".join(names))) for (cell, result), names in scenarios.items()]
        terminal.table(("backend", "result", "scenarios", "Pythons"), cells.rows_by_backend(states))
    elif tests:
        head = ("cell", "scenario", "result", "versions", "tests", "time")
        terminal.table(head, [_row(test) for test in tests], optional=("time", "tests"))


def _closing(call: Call, tests: Sequence[ScenarioResult]) -> Closing:
    options = call.run.options
    tests = [test for test in tests if not _follows_from_the_build(call, test)]
    problems = results.problems((test.name if test.subject else test.label, test.record) for test in tests)
    ran = [test for test in tests if test.record.outcome != "skipped"]
    done = ""
    if ran:
        passed = sum(test.record.passed for test in ran)
        done = f"Passed {passed} of {terminal.count(len(ran), 'test run')}."
        if options.test_args:
            done += " With --test-args, none is recorded."
    for test in ran:
        if not test.record.passed and not test.scenario.settings.advisory:
            with_lines = test.record.lacks_symbols and not options.has_debug_information
            command = call.suggestions.to_test(test.tested_cell, test.scenario.name, with_lines=with_lines)
            return Closing(
                done=done, problems=problems, to_reproduce=command, can_open_shell=True, adds_lines=with_lines
            )
    if not ran or options.test_args or options.incremental:
        return Closing(done=done, problems=problems)
    next_command = call.suggestions.to_go_on("status", is_whole_matrix=len(ran) == len(tests))
    return Closing(done=done, problems=problems, next_command=next_command)


def _verdict(scenario: Scenario, all_tests: Sequence[ScenarioResult], selection: Selection) -> Verdict:
    """Judge a scenario. A lack of hardware is left for `status` to judge, since a waiver may excuse it."""
    tests = [test for test in all_tests if test.scenario is scenario]
    if not tests:
        return Verdict("skipped", "it applies to no selected cell")
    failures = [test for test in tests if test.record.outcome == "failed"]
    skips = [test for test in tests if test.record.outcome == "skipped" and not test.record.no_hardware]
    nothing_was_done = len(skips) == len(tests)
    failures += [test for test in skips if nothing_was_done or test.cell.backend in selection.named_backends]
    if failures:
        return Verdict("skipped", "it is only advisory") if scenario.settings.advisory else Verdict("failed")
    if any(test.record.passed for test in tests):
        return Verdict()
    return Verdict("skipped")


def _result(test: ScenarioResult) -> str:
    record = test.record
    return f"{record.outcome} ({record.executor_name})" if record.executor_name else record.outcome


def _row(test: ScenarioResult) -> list[str]:
    record = test.record
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    took = ""
    if record.executor_kind:
        took = terminal.duration(record.duration) if record.is_new else "up to date"
    counts = f"as in {record.same_as}" if record.same_as else results.counts_text(record.tests)
    return [test.label, test.scenario.name, _result(test), versions, counts, took]


def _only_the_minimum_fails(tests: Sequence[ScenarioResult]) -> bool:
    latest_passes = {test.label for test in tests if test.scenario.name == "latest" and test.record.passed}
    min_fails = {
        test.label for test in tests if test.scenario.name == "min" and test.record.outcome == "failed"
    }
    return bool(latest_passes & min_fails)


def status(call: Call) -> SessionResult:
    run = call.run
    answer = gate.evaluate(run)
    reports.show(answer, in_full=run.options.verbose)
    service.summarise(reports.markdown(answer))
    write_reports(run, answer)
    data = {
        "checks": [check.as_json() for check in answer.checks],
        "waivers": sorted(answer.waivers),
        "left_out": [{"cell": cell, "reason": reason} for cell, reason in run.selection.elsewhere.items()],
    }
    done = f"{answer.verdict}."
    if answer.passed:
        return SessionResult(data, closing=Closing(done=done, next_command=_after_a_pass(call, answer)))
    service.annotate_error("\n".join(answer.reasons))
    closing = Closing(
        done=done,
        to_reproduce=_to_reproduce(call, answer),
        can_open_shell=True,
        next_command=_to_catch_up(call, answer),
    )
    return SessionResult(data, Verdict("failed"), closing=closing)


def write_reports(run: Run, answer: Status) -> None:
    files.write_text(run.workspace.wheelhouse / "junit.xml", reports.junit_xml(answer))
    write_report_page(run, answer)


def _after_a_pass(call: Call, answer: Status) -> str:
    """Return the command for a dry run of the release, or "" unless every cell has a wheel to release."""
    if len(answer.wheels) < len(call.run.plan.cells) or call.run.options.sanitize:
        return ""
    has_sdist = any(map(call.run.plan.releases_sdist, call.run.plan.backends))
    sessions = ["sdist", "publish"] if has_sdist else ["publish"]
    return call.suggestions.to_go_on(*sessions, is_whole_matrix=True)


def _to_catch_up(call: Call, answer: Status) -> str:
    """Return a command that builds and tests again, if every blocking check is only stale or missing, or else ""."""
    blocking = [check for check in answer.checks if check.blocks]
    if not all(check.cell and check.state in ("stale", "missing") for check in blocking):
        return ""
    builds = {check.cell.session for check in blocking if check.cell and check.column == BUILD}
    sessions = [*sorted(builds), "verify", "status"]
    if all(map(call.also_runs, sessions)):
        return ""
    return call.suggestions.to_go_on(*sessions, is_whole_matrix=True)


def _to_reproduce(call: Call, answer: Status) -> str:
    for check in answer.checks:
        if check.state == "failed" and check.blocks and check.cell:
            if check.column == BUILD:
                return call.suggestions.to_build(check.cell)
            return call.suggestions.to_test(check.cell, check.column)
    return ""


def floors(call: Call) -> SessionResult:
    ranges = search.find(call.run)
    rows = [
        [item.name, str(item.python), item.oldest or "none passed", item.breaks or "", str(item.runs)]
        for item in ranges
    ]
    if rows:
        terminal.table(("dependency", "Python", "oldest that passes", "first that breaks", "runs"), rows)
    lines = search.requirement_lines(ranges)
    terminal.say("Declare:" if lines else "There is nothing to declare.")
    if not call.run.options.json:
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


def write_report_page(run: Run, status: Status) -> None:
    """Write the HTML report, with the gate's result and any saved comparison of the current wheels."""
    wheelhouse = run.workspace.wheelhouse
    sections = [changes.section(comparison) for comparison in changes.load(wheelhouse, status)]
    name = gate.release_name(run, status)
    page = reports.html_page(status, name, run.source().identity, run.revision(), sections)
    files.write_text(wheelhouse / "report.html", page)
    terminal.say(f"Report: {terminal.short(wheelhouse / 'report.html')}")
