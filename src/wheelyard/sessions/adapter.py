"""A view of the whole Nox run, which Nox does not offer.

Nox calls a session once for each cell. The first call does the work of all that follow it in the queue, so
that cells run side by side; the later ones only report. This module alone touches Nox's private queue.
"""

from __future__ import annotations

import contextlib
import importlib
import itertools
import json
import sys
from collections.abc import Mapping
from typing import Any

import nox

from wheelyard.base import cache_limits, process, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.config.values import size_in_bytes
from wheelyard.plan import options
from wheelyard.plan.matrix import Plan
from wheelyard.run.context import Context
from wheelyard.sessions.outcome import PASSED, Outcome, Request, report_error

# Each session's module. The function has the session's name.
_MODULES = {
    "inspecting": ("plan", "doctor", "clean"),
    "building": ("wheels", "native", "images", "sdist"),
    "checking": ("verify", "floors", "status"),
    "releasing": ("manifest", "store", "publish"),
    "automation": ("affected", "ci", "docs"),
}
_ONLY_READING = ("plan", "doctor", "ci", "affected")
_pending: dict[str, Outcome] = {}


def _part(runner: Any) -> str:
    return str(getattr(runner.func, "call_spec", {}).get("item", ""))


def call(
    session: nox.Session, plan: Plan, prefix: str, name: str, items: Mapping[str, object], item: str
) -> None:
    runner = session._runner
    queue: list[Any] = runner.manifest._queue
    following = list(itertools.takewhile(lambda other: other.name == runner.name, queue))
    outcome = _pending.pop(runner.name, None)
    if outcome is None:
        if {"--help", "-h"} & set(session.posargs):
            queue.clear()
            terminal.write(sys.stdout, options.usage())
            return
        parts = {part: items[part] for part in [item, *map(_part, following)] if part}
        typed = [text.replace(" ", "") for text in runner.global_config.sessions or ()]
        named = frozenset(part for part in parts if f"{runner.name}({part})" in typed)
        outcome = _run(plan, prefix, name, session.posargs, parts, named)
        # Parts that the options left out are not even shown as skipped.
        for other in [other for other in following if _part(other) not in outcome.verdicts]:
            queue.remove(other)
            following.remove(other)
        if (
            following and item not in outcome.verdicts
        ):  # this call stands for the first part that was selected
            runner.signatures, item = following[0].signatures, _part(following[0])
            queue.remove(following.pop(0))
    whole = outcome.verdicts.get("")
    verdict, reason = outcome.verdicts.get(item) or whole or (("skipped", "not selected") if item else PASSED)
    if following and not (verdict == "failed" and runner.global_config.stop_on_first_error):
        _pending[runner.name] = outcome
    else:
        outcome.close()
    if verdict != "passed":
        (session.error if verdict == "failed" else session.skip)(reason.partition("\n")[0])


def _run(
    plan: Plan,
    prefix: str,
    name: str,
    arguments: list[str],
    parts: Mapping[str, object],
    named: frozenset[str],
) -> Outcome:
    function = name.partition("-")[0]
    module = next(module for module, names in _MODULES.items() if function in names)
    try:
        with process.supervised(), contextlib.ExitStack() as held:
            context = Context(plan, options.parse(arguments))
            if function not in _ONLY_READING:
                held.enter_context(context.workspace.claimed())
                held.enter_context(cache_limits.kept_within(size_in_bytes(context.config.cache_size)))
            if context.options.affected:
                from wheelyard.ci import affected

                affected.narrow(context)
            handler = getattr(importlib.import_module(f"wheelyard.sessions.{module}"), function)
            outcome: Outcome = handler(Request(context, parts, named, prefix), *name.split("-")[1:])
    except EXPECTED as caught:
        error = explain(caught)
        report_error(str(error))
        outcome = Outcome({"error": error.message, "remedy": error.remedy}, {"": ("failed", error.message)})
    if "--json" in arguments:
        passed = all(verdict != "failed" for verdict, _ in outcome.verdicts.values())
        head = {} if name == "affected" and passed else {"session": name, "passed": passed}
        terminal.write(sys.stdout, json.dumps(head | outcome.data))
    return outcome
