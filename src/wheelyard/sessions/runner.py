"""TODO."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import pkgutil
import shlex
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from wheelyard.base import cache, child_env, process, secrets, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, explain
from wheelyard.ci import affected, service
from wheelyard.project import options as plan_options
from wheelyard.project.cells import Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Arguments, Selection, select
from wheelyard.project.values import size_in_bytes
from wheelyard.records.run import Run
from wheelyard.sessions import results
from wheelyard.sessions.closing import Suggestions
from wheelyard.sessions.results import Call, SessionResult, Verdict, report_error
from wheelyard.sessions.services import Services
from wheelyard.verify import suite

# WAS Running one session: its inputs, its locks, its errors and its JSON. Nothing here knows Nox.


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
    "ci": "automation:ci",
    "docs": "automation:docs",
    "clean": "cache:clean",
}
_NEED_NO_LOCK = ("plan", "doctor", "ci", "affected")
_IGNORE_HERE = ("doctor", "ci", "affected", "images", "native", "docs", "clean")


def run(
    plan: Plan,
    session: str,
    arguments: Sequence[str],
    *,
    prefix: str = "",
    parts: Collection[str] = (),
    named_parts: frozenset[str] = frozenset(),
    all_sessions: Collection[str] = (),
    shares_arguments: bool = False,
) -> SessionResult:
    """An error that the user can put right is printed, and makes a failed result.

    `all_sessions` are wheelyard's in the same Nox command. With `shares_arguments`, that has a user's own too.
    """
    given = Arguments.split(arguments)
    all_sessions = {session, *all_sessions}
    try:
        # A mistyped filter must not widen an upload.
        if not shares_arguments or session == "publish":
            given.require_only_ours()
        elif given.others:
            terminal.say_once(f"These arguments are left to your own session: {shlex.join(given.others)}")
        with started(plan, session, given.ours, prefix, all_sessions) as (services, impact):
            if services.inputs.options.shell:
                results.require_session_for_shell(all_sessions)
            function = pkgutil.resolve_name(f"wheelyard.sessions.{_FUNCTIONS[session]}")
            call = Call(
                services=services,
                session=session,
                prefix=prefix,
                parts=parts,
                named_parts=named_parts,
                all_sessions=all_sessions,
                impact=impact,
                suggestions=Suggestions(services.inputs, plan_options.as_typed(given.ours), prefix),
            )
            result: SessionResult = function(call)
    except EXPECTED as caught:
        error = explain(caught)
        report_error(str(error))
        result = SessionResult({"error": error.message, "remedy": error.remedy}, Verdict("failed"))
    if "--json" in given.ours:
        # `affected` prints only its answer, for scripts that pass it on whole.
        head = (
            {} if session == "affected" and result.passed else {"session": session, "passed": result.passed}
        )
        terminal.write(sys.stdout, json.dumps(head | result.data))
    return result


@contextlib.contextmanager
def started(
    plan: Plan, session: str, arguments: Sequence[str], prefix: str, all_sessions: Collection[str]
) -> Iterator[tuple[Services, affected.Impact | None]]:
    """Hold a session's locks, and yield its services for the cells that the options select."""
    terminal.configure(verbose=False, session_prefix=prefix)
    _declare_secrets(plan)
    with process.supervised(), contextlib.ExitStack() as locks:
        inputs, impact = read_inputs(plan, arguments)
        terminal.configure(verbose=inputs.options.verbose, session_prefix=prefix)
        services = Services(inputs)
        if session not in _NEED_NO_LOCK:
            locks.enter_context(services.workspace.claimed())
            locks.enter_context(cache.kept_within(size_in_bytes(inputs.config.cache_size)))
        if inputs.options.here and session not in _IGNORE_HERE:
            selection = narrow(services, session, all_sessions)
            services = Services(dataclasses.replace(inputs, selection=selection))
        yield services, impact


def read_inputs(plan: Plan, arguments: Sequence[str]) -> tuple[Run, affected.Impact | None]:
    """From the options and the CI event. With `--affected`, also what the change affects."""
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


# WAS `--here`: only the cells that this host can build and test.


def narrow(services: Services, session: str, all_sessions: Collection[str]) -> Selection:
    """`all_sessions` are those of the whole Nox command."""
    building = {name for name in all_sessions if name.startswith("wheels-")}
    selection = services.inputs.selection
    kept, elsewhere = [], {}
    for cell in selection.cells:
        if building and cell.session not in building:
            reason = f"this command does not run {cell.session}"
        else:
            reason = _why_not_here(services, cell, is_asked_for=bool(building), pull=cell.session == session)
        if reason:
            elsewhere[cell.id] = reason
        else:
            kept.append(cell)
    return replace(selection, cells=kept, elsewhere=elsewhere)


def _why_not_here(services: Services, cell: Cell, *, is_asked_for: bool, pull: bool) -> str:
    """Nothing, if the cell belongs here. So does one with any other fault than a lack, which its step then reports."""
    plan, backend = services.inputs.plan, cell.backend
    try:
        route = services.routes.for_wheel(cell, pull=pull)[0].route
        if route not in backend.release_routes and not is_asked_for:
            return f"this host builds it only by the {route} route, which is not for releases"
        executors = [
            services.verifier.executors.choose(cell, part, pull=pull) for part in backend.platform.slices
        ]
        cibuildwheel = services.cibuildwheel.settings(cell)
    except Unavailable as error:
        return error.message
    except EXPECTED:
        return ""
    if any(
        suite.is_skipped(plan.project, item, cibuildwheel) for item in plan.scenarios if item.applies_to(cell)
    ):
        return "cibuildwheel's test-skip matches it"
    needs_gpu = backend.settings.cuda and backend not in services.inputs.selection.waived_backends
    if needs_gpu and executors[0].kind != "gpu":
        return "no GPU here can run its tests"
    return ""
