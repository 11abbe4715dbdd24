"""Running one session: its inputs, its locks, its errors and its JSON. Nothing here knows Nox."""

from __future__ import annotations

import contextlib
import json
import pkgutil
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.base import cache, child_env, process, secrets, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.ci import affected, service
from wheelyard.project import options as plan_options
from wheelyard.project.cells import Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Arguments, Options, select
from wheelyard.project.reader import size_in_bytes
from wheelyard.records import failures
from wheelyard.records.record import WheelRecord
from wheelyard.records.run import Run
from wheelyard.release import gate
from wheelyard.sessions import results
from wheelyard.sessions.closing import Suggestions
from wheelyard.sessions.results import Call, NoxCommand, SessionResult, Verdict

# Each session's function, imported only when it runs, since some bring slow libraries.
_FUNCTIONS = {
    "plan": "inspecting:plan",
    "doctor": "inspecting:doctor",
    "affected": "automation:affected",
    "toolchains": "cache:toolchains",
    "images": "building:images",
    "native": "building:native",
    "wheels-linux": "building:wheels",
    "wheels-macos": "building:wheels",
    "wheels-windows": "building:wheels",
    "sdist": "building:sdist",
    "verify": "checking:verify",
    "floors": "checking:floors",
    "status": "checking:status",
    "compare": "publishing:compare",
    "manifest": "releasing:manifest",
    "store": "releasing:store",
    "publish": "publishing:publish",
    "github-release": "publishing:github_release",
    "ci": "automation:ci",
    "docs": "automation:docs",
    "clean": "cache:clean",
}
_UPLOADING = ("publish", "github-release")
_NEED_NO_LOCK = ("plan", "doctor", "ci", "affected")
_IGNORE_HOST_FILTERS = ("doctor", "ci", "affected", "images", "native", "docs", "clean")


def run(
    plan: Plan,
    session: str,
    arguments: Sequence[str],
    *,
    prefix: str = "",
    parts: Collection[str] = (),
    named_parts: frozenset[str] = frozenset(),
    command: Callable[[], NoxCommand] = NoxCommand,
) -> SessionResult:
    """Run a session. An error that the user can put right is printed, and makes a failed result."""
    given = Arguments.split(arguments)
    try:
        # A mistyped filter must not widen an upload.
        if given.others and session not in _UPLOADING and command().has_users_own:
            terminal.say_once(f"These arguments are left to your own session: {shlex.join(given.others)}")
        else:
            given.require_only_ours()
        typed = plan_options.as_typed(given.ours)
        _require_used(typed, session, command)
        with _started(plan, session, given.ours, prefix, command) as (this_run, impact):
            call = Call(
                run=this_run,
                session=session,
                prefix=prefix,
                parts=parts,
                named_parts=named_parts,
                command=command,
                impact=impact,
                suggestions=Suggestions(this_run, typed, prefix),
            )
            result: SessionResult = pkgutil.resolve_name(f"wheelyard.sessions.{_FUNCTIONS[session]}")(call)
    except EXPECTED as caught:
        error = explain(caught)
        results.report_error(str(error))
        result = SessionResult({"error": error.message, "remedy": error.remedy}, Verdict("failed"))
    if "--json" in given.ours:
        # `affected` prints only its answer, for scripts that pass it on whole.
        head = (
            {} if session == "affected" and result.passed else {"session": session, "passed": result.passed}
        )
        terminal.write(sys.stdout, json.dumps(head | result.data))
    return result


def current_wheels(
    plan: Plan, arguments: Sequence[str], prefix: str, command: Callable[[], NoxCommand]
) -> list[tuple[Cell, Path, str]]:
    """Return each selected cell's current wheel and its SHA-256, and warn of the cells that have none."""
    wheels = []
    lacking: dict[str, list[str]] = {}
    with _started(plan, "", arguments, prefix, command) as (this_run, _):
        for cell in this_run.selection.cells:
            check = gate.check_wheel(this_run, cell)
            is_wanted_incremental = check.state == "incremental" and this_run.options.incremental
            if isinstance(check.record, WheelRecord) and (check.state == "passed" or is_wanted_incremental):
                wheel = check.record.wheel
                wheels.append((cell, this_run.workspace.wheelhouse / wheel.name, wheel.sha256))
            else:
                lacking.setdefault(f"{check.state}: {check.reason}", []).append(cell.id)
    for reason, cells in lacking.items():
        terminal.warn_once(f"there is no current wheel for {terminal.join_truncated(cells, 1)} ({reason})")
    return wheels


def _require_used(typed: Options, session: str, command: Callable[[], NoxCommand]) -> None:
    """Raise if a command-line option is of no use to any session, unless the command may run unknown sessions too."""
    if not plan_options.unused_by(typed, [session]) or command().has_others:
        return
    if error := plan_options.unused_by(typed, [session, *command().sessions]):
        raise error


@contextlib.contextmanager
def _started(
    plan: Plan, session: str, arguments: Sequence[str], prefix: str, command: Callable[[], NoxCommand]
) -> Iterator[tuple[Run, affected.Impact | None]]:
    """Hold a session's locks, and yield its run and, with `--affected`, what the change affects."""
    terminal.configure(verbose=False, session_prefix=prefix)
    _declare_secrets(plan)
    with process.supervised(), contextlib.ExitStack() as locks:
        this_run, impact = new_run(plan, arguments)
        terminal.configure(verbose=this_run.options.verbose, session_prefix=prefix)
        if session not in _NEED_NO_LOCK:
            locks.enter_context(this_run.workspace.claimed())
            locks.enter_context(cache.kept_within(size_in_bytes(this_run.config.cache_size)))
        if this_run.options.sample and session not in _IGNORE_HOST_FILTERS:
            from wheelyard.sessions import sample

            this_run = replace(this_run, selection=sample.narrow(this_run, prefix))
        if this_run.options.here and session not in _IGNORE_HOST_FILTERS:
            from wheelyard.sessions import here

            selection = here.narrow(this_run, session, {session, *command().sessions})
            this_run = replace(this_run, selection=selection)
        try:
            yield this_run, impact
        except KeyboardInterrupt:
            failures.show_again(this_run)
            raise


def new_run(plan: Plan, arguments: Sequence[str]) -> tuple[Run, affected.Impact | None]:
    """Make a run from the options and the CI event. With `--affected`, also return what the change affects."""
    options = plan_options.parse(arguments)
    event = service.current_event()
    selection = select(plan, options)
    impact = None
    if options.affected:
        impact = affected.decide(plan.project, event, options.base)
        terminal.say(impact.reason)
        selection = affected.narrow(plan, selection, impact)
    return Run(plan, options, selection, event), impact


def _declare_secrets(plan: Plan) -> None:
    config = plan.project.config
    for_tests = [name for name in config.verify.environment_pass if not child_env.is_ordinary(name)]
    secrets.set_declared_variables(config.logins, config.ci_secrets, for_tests)
    asked_for = [name for backend in plan.backends for name in backend.settings.environment_pass]
    for name in filter(child_env.is_for_uploads, [*asked_for, *config.verify.environment_pass]):
        terminal.warn_once(f"`environment-pass` has {name}, which only the upload may see")
