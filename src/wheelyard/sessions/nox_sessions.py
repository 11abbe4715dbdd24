"""TODO."""

from __future__ import annotations

import atexit
import dataclasses
import itertools
import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nox
import nox.registry
from nox.sessions import Result, Status

from wheelyard.base import child_env, terminal
from wheelyard.base.errors import EXPECTED, ConfigError, explain
from wheelyard.project import options, pyproject
from wheelyard.project.cells import Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.options import SESSIONS, Arguments, parts_of
from wheelyard.records.record import WheelRecord
from wheelyard.sessions import closing, runner
from wheelyard.sessions.closing import Closing
from wheelyard.sessions.results import Verdict, report_error
from wheelyard.sessions.services import Services

# WAS Telling Nox about the sessions. This is all that `nox -l` runs, so it imports none of the work.


_RUNNING_A_PART = re.compile(r"Running session (.+?)\(")
_plans: dict[str, Plan] = {}  # by their prefixes


class _OneLineForAllParts(logging.Filter):
    """Nox announces a session by its first part, though that call runs them all. The later calls only report."""

    def __init__(self) -> None:
        super().__init__()
        self._running = ""

    def filter(self, record: logging.LogRecord) -> bool:
        match = _RUNNING_A_PART.match(str(record.msg))
        if not match or match[1] not in session_names():
            return True
        is_first_call = match[1] != self._running
        self._running = match[1]
        record.msg = f"Running session {match[1]}"
        return is_first_call


_FILTER = _OneLineForAllParts()


def session_names(prefix: str | None = None) -> set[str]:
    """Those that were registered with a prefix, or else all of wheelyard's."""
    return {start + name for start in _plans if prefix in (None, start) for name in SESSIONS}


def plan_of(prefix: str) -> Plan:
    if prefix not in _plans:
        raise ConfigError(
            f'the noxfile has not called wheelyard.register with the prefix "{prefix}"',
            "Give wheelyard.wheels the same `prefix` as wheelyard.register.",
        )
    return _plans[prefix]


def register_sessions(root: Path, noxfile_folder: Path, prefix: str) -> None:
    """A project whose config is wrong ends the process, with a short error."""
    child_env.forget_unset_azure_secrets()
    try:
        plan = Plan(pyproject.load(root, noxfile_folder))
    except EXPECTED as error:
        terminal.error(str(explain(error)))
        sys.exit(1)
    _plans[prefix] = plan
    logging.getLogger("nox").addFilter(_FILTER)
    for name in SESSIONS:
        _register(plan, prefix, name)


def _register(plan: Plan, prefix: str, name: str) -> None:
    def session(session: nox.Session, part: str = "") -> None:

        call(session, plan, prefix, name, part)

    parts = parts_of(name, plan)
    session.__doc__ = "Nothing to do: pyproject.toml has no table for it." if parts == [] else SESSIONS[name]
    function: Any = session
    if parts:
        function = nox.parametrize("part", [nox.param(part, id=part) for part in parts])(session)
    is_default = name == "plan" and not nox.registry.get()
    # They have no tags: Nox lets a tag override every other choice, and `publish` must never run by accident.
    nox.session(function, name=prefix + name, venv_backend="none", default=is_default, allow_parallel=False)


# WAS Between Nox, which calls a session once for each part, and wheelyard, which does all the parts together.
# WAS The first call does the work of all that follow it in the queue, so that cells run side by side. Then one call
# WAS stands for all the parts that passed, one for those that were skipped, and one for those that failed.


_closings: list[Closing] = []


def call(session: nox.Session, plan: Plan, prefix: str, name: str, part: str) -> None:
    """`part` is a cell, preset or scenario, or nothing for a session that has none."""
    queue = NoxQueue(session)
    if queue.installs_only:
        session.skip("--install-only runs nothing")
    verdict = queue.verdict_left_for_it() or _run(queue, session, plan, prefix, name, part)
    first_line = verdict.reason.partition("\n")[0]
    if verdict.outcome == "failed":
        session.error(first_line)
    if verdict.outcome == "skipped":
        session.skip(first_line)


def _run(queue: NoxQueue, session: nox.Session, plan: Plan, prefix: str, name: str, part: str) -> Verdict:
    if {"--help", "-h"} & set(options.Arguments.split(session.posargs).ours):
        queue.clear()
        terminal.write(sys.stdout, options.usage())
        return Verdict("skipped", "--help runs nothing")
    parts = [part, *queue.following_parts()] if part else []
    atexit.unregister(_close)  # a run that is interrupted has no closing lines
    result = runner.run(
        plan,
        name,
        session.posargs,
        prefix=prefix,
        parts=parts,
        named_parts=frozenset(filter(queue.is_named, parts)),
        all_sessions=queue.our_sessions(prefix),
        shares_arguments=queue.has_other_sessions,
    )
    failed_session = "" if result.passed else prefix + name
    _closings.append(dataclasses.replace(result.closing, failed_session=failed_session))
    atexit.register(_close)  # so that they come after Nox's own summary
    return queue.regroup(result.part_verdicts, result.verdict or Verdict())


def _close() -> None:
    closing.show(_closings)


# WAS A view of the whole Nox run, which Nox does not offer.
# WAS This module alone touches Nox's private queue, which is why wheelyard requires one version of Nox.


_STATUSES = {"passed": Status.SUCCESS, "skipped": Status.SKIPPED, "failed": Status.ABORTED}
# For the calls that only report, by their runners.
_verdicts_left: dict[Any, Verdict] = {}


class NoxQueue:
    """The session that is running, and the calls of it for other parts that come next."""

    def __init__(self, session: nox.Session) -> None:
        self._current = session._runner
        self._queue: list[Any] = self._current.manifest._queue

    @property
    def installs_only(self) -> bool:
        return bool(self._current.global_config.install_only)

    @property
    def has_other_sessions(self) -> bool:
        """Whether this command also runs a session that is not wheelyard's."""
        return not self._all_names() <= session_names()

    def our_sessions(self, prefix: str) -> list[str]:
        """Those of one `register` call that this command has run, or will, without their prefix."""
        ours = self._all_names() & session_names(prefix)
        return [name.removeprefix(prefix) for name in ours]

    def following_parts(self) -> list[str]:
        return [_part(runner) for runner in self._following()]

    def is_named(self, part: str) -> bool:
        """Whether the user typed this very part, as in `verify(min)`."""
        typed = [text.replace(" ", "") for text in self._current.global_config.sessions or ()]
        return f"{self._current.name}({part})" in typed

    def regroup(self, part_verdicts: Mapping[str, Verdict], whole: Verdict) -> Verdict:
        """Leave one call for each outcome of the parts, and give the verdict of the current call.

        If no part has a verdict, the current call stands for them all, with that of the whole session.
        """
        runners = [self._current, *self._following()]
        groups: dict[str, list[Any]] = {}
        for runner in runners:
            verdict = part_verdicts.get(_part(runner), Verdict("skipped")) if part_verdicts else whole
            # A session that `requires` this one looks at each part's result, even if that has left the queue.
            runner.result = Result(runner, _STATUSES[verdict.outcome])
            if _part(runner) in part_verdicts:
                groups.setdefault(verdict.outcome, []).append(runner)
        del self._queue[: len(runners) - 1]
        if not groups:
            self._rename(self._current, [])
            return whole

        first, *others = groups.values()
        self._rename(self._current, first if others else [])
        for group in others:
            self._rename(group[0], group)
            _verdicts_left[group[0]] = part_verdicts[_part(group[0])]
        self._queue[:0] = [group[0] for group in others]
        return part_verdicts[_part(first[0])]

    def verdict_left_for_it(self) -> Verdict | None:
        """If an earlier call has done the work of this one."""
        return _verdicts_left.pop(self._current, None)

    def clear(self) -> None:
        self._queue.clear()

    def _rename(self, runner: Any, standing_for: list[Any]) -> None:
        """Nox shows the first signature. The others stay, for `requires`."""
        parts = terminal.join_truncated([_part(other) for other in standing_for], 2)
        runner.signatures = [f"{runner.name}({parts})" if parts else runner.name, *runner.signatures]

    def _all_names(self) -> set[str]:
        return {runner.name for runner in (*self._current.manifest._consumed, *self._queue)}

    def _following(self) -> list[Any]:
        return list(itertools.takewhile(lambda runner: runner.name == self._current.name, self._queue))


def _part(runner: Any) -> str:
    return str(getattr(runner.func, "call_spec", {}).get("part", ""))


# WAS What `api.py` offers to a user's own Nox session.


def current_wheels(session: nox.Session, prefix: str) -> list[tuple[Cell, Path, str]]:
    """Each with its SHA-256. An error that the user can put right ends the session."""
    ours = Arguments.split(session.posargs).ours
    try:
        plan = plan_of(prefix)
        with runner.started(plan, "", ours, prefix, NoxQueue(session).our_sessions(prefix)) as (services, _):
            return _current_wheels(services)
    except EXPECTED as error:
        report_error(str(explain(error)))
        session.error()


def _current_wheels(services: Services) -> list[tuple[Cell, Path, str]]:
    wheels = []
    lacking: dict[str, list[str]] = {}
    for cell in services.inputs.selection.cells:
        check = services.gate.check_wheel(cell)
        is_wanted_incremental = check.state == "incremental" and services.inputs.options.incremental
        if isinstance(check.record, WheelRecord) and (check.state == "passed" or is_wanted_incremental):
            wheel = check.record.wheel
            wheels.append((cell, services.workspace.wheelhouse / wheel.name, wheel.sha256))
        else:
            lacking.setdefault(f"{check.state}: {check.reason}", []).append(cell.id)
    for reason, cells in lacking.items():
        terminal.warn_once(f"there is no current wheel for {terminal.join_truncated(cells, 1)} ({reason})")
    return wheels
