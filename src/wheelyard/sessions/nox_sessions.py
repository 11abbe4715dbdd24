"""Registering the sessions with Nox, and answering its calls, by Nox's public interface alone.

A session with *parts* (cells, presets or scenarios) is registered whole, as `verify`, and once for each part, as
`verify(min)`. The first call runs all the selected parts side by side, and any later call only reports its result.
To keep `nox -l` fast, this module imports the sessions' code only when a session is called.
"""

from __future__ import annotations

import atexit
import contextlib
import inspect
import itertools
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nox

from wheelyard.base import child_env, terminal
from wheelyard.base.errors import EXPECTED, ConfigError, explain
from wheelyard.project import options, pyproject
from wheelyard.project.cells import Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.options import SESSIONS, Arguments, parts_of

if TYPE_CHECKING:
    from wheelyard.sessions.closing import Closing
    from wheelyard.sessions.results import NoxCommand, Verdict

_LISTING = "_WHEELYARD_LISTING"
"""The variable that is set when wheelyard asks `nox --list` what a command selects."""
# A short option may be joined to Nox's switches, as in `-rk`.
_KEYWORDS_OPTION = re.compile(r"(?:-[lrRvxN]*k|--k[a-z]*)(.*)", re.DOTALL)
_SESSIONS_OPTION = re.compile(r"-[lrRvxN]*[se]|--se")

_plans: dict[str, Plan] = {}  # by prefix
_verdicts: dict[str, dict[str, Verdict]] = {}  # of the sessions that have run, by name and part
_closings: list[Closing] = []
_listings: list[list[dict[str, Any]]] = []  # at most one


def register(root: Path, noxfile_folder: Path, prefix: str) -> None:
    """Register every session for a project. A fault in its config ends the process with a short error."""
    if "default" not in inspect.signature(nox.session).parameters:  # every session would run unasked
        terminal.warn("this Nox is too old for wheelyard's sessions, so they are left out. Upgrade it.")
        return
    child_env.forget_unset_azure_secrets()
    try:
        plan = _plans[prefix] = Plan(pyproject.load(root, noxfile_folder))
    except EXPECTED as error:
        terminal.error(str(explain(error)))
        sys.exit(1)

    for name, description in SESSIONS.items():
        parts = parts_of(name, plan)
        function = _function(prefix, name, "")
        function.__doc__ = (
            "Nothing to do: pyproject.toml has no table for it." if parts == [] else description
        )
        if parts and os.environ.get(_LISTING):
            # Nox then lists exactly the parts that the command selects. The empty one stands for the bare name.
            _add(prefix + name, nox.parametrize("part", ["", *parts], ids=["", *parts])(function))
            continue
        _add(prefix + name, function, default=name == "plan" and not nox.registry.get())
        for part in parts or ():
            _add(f"{prefix}{name}({part})", _function(prefix, name, part))


def current_wheels(session: nox.Session, prefix: str) -> list[tuple[Cell, Path, str]]:
    """Return the current wheels for a user's own session, each with its SHA-256. An error ends that session."""
    from wheelyard.sessions import results, runner

    arguments = Arguments.split(session.posargs).ours
    try:
        if prefix not in _plans:
            raise ConfigError(
                f'the noxfile has not called wheelyard.register with the prefix "{prefix}"',
                "Give wheelyard.wheels the same `prefix` as wheelyard.register.",
            )
        return runner.current_wheels(_plans[prefix], arguments, prefix, lambda: _command(session, prefix))
    except EXPECTED as error:
        results.report_error(str(explain(error)))
        session.error()


def _function(prefix: str, name: str, part: str) -> Callable[..., None]:
    def function(session: nox.Session) -> None:
        _call(session, prefix, name, part)

    return function


def _add(name: str, function: Any, *, default: bool = False) -> None:
    # Sessions have no tags: Nox lets a tag override every other choice, and `publish` must never run by accident.
    default = default or _has_keywords()  # an older Nox applies -k only to the default sessions
    keywords: dict[str, Any] = {"name": name, "venv_backend": "none", "default": default}
    if "allow_parallel" in inspect.signature(nox.session).parameters:  # an older Nox runs nothing in parallel
        keywords["allow_parallel"] = False
    nox.session(function, **keywords)


def _call(session: nox.Session, prefix: str, name: str, part: str) -> None:
    """Run a session or one part of it, unless an earlier call has, and tell Nox the outcome."""
    from wheelyard.sessions import results, runner

    if _installs_only(session):
        session.skip("--install-only runs nothing")
    if {"--help", "-h"} & set(Arguments.split(session.posargs).ours):
        terminal.write(sys.stdout, options.usage())
        sys.exit(0)

    verdicts = _verdicts.setdefault(prefix + name, {})
    selected = _selected_parts(session, prefix, name, part)
    if parts := [item for item in selected if item not in verdicts]:
        atexit.unregister(_close)  # a run that is interrupted has no closing lines
        result = runner.run(
            _plans[prefix],
            name,
            session.posargs,
            prefix=prefix,
            parts=list(filter(None, parts)),
            named_parts=frozenset(parts if part and not _has_keywords() else ()),
            command=lambda: _command(session, prefix),
        )
        verdicts |= {item: result.verdict_of(item) for item in parts}
        _closings.append(replace(result.closing, failed_session="" if result.passed else prefix + name))
        atexit.register(_close)  # so that the closing lines come after Nox's own summary

    verdict = verdicts[part] if part else results.overall([verdicts[item] for item in selected])
    reason = verdict.reason.partition("\n")[0]
    if verdict.outcome == "failed":
        session.error(reason)
    if verdict.outcome == "skipped":
        session.skip(reason)


def _selected_parts(session: nox.Session, prefix: str, name: str, part: str) -> list[str]:
    """Return the parts to run together with this call. A session that has no parts has the one part ""."""
    by_name = {f"{prefix}{name}({item})": item for item in parts_of(name, _plans[prefix]) or ()}
    if not part and not (by_name and _has_keywords()):
        return list(by_name.values()) or [""]
    typed = _nox_arguments()
    if session.name in typed and not _has_keywords():
        adjacent = itertools.takewhile(by_name.__contains__, typed[typed.index(session.name) :])
        return [by_name[word] for word in dict.fromkeys(adjacent)]
    listed = {entry["session"] for entry in _listing(session) if entry["name"] == prefix + name}
    if not listed and not part:  # another session has queued this one, with `notify`
        return list(by_name.values())
    return [item for full_name, item in by_name.items() if full_name in listed or item == part]


def _command(session: nox.Session, prefix: str) -> NoxCommand:
    from wheelyard.sessions.results import NoxCommand

    names = {entry["name"] for entry in _listing(session)} | _verdicts.keys()
    registered = {start + name for start in _plans for name in SESSIONS}
    sessions = frozenset(name for name in SESSIONS if prefix + name in names)
    has_users_own = bool(names - registered) or session.name.partition("(")[0] not in registered
    has_other_projects = len(names & registered) > len(sessions)
    # With `nox -j`, each session has a process of its own, which is started with this option.
    is_one_of_many = "--no-dependencies" in _nox_arguments()
    return NoxCommand(
        sessions, has_users_own, has_others=has_users_own or has_other_projects or is_one_of_many
    )


def _listing(session: nox.Session) -> list[dict[str, Any]]:
    """Return the sessions that this command selects, from `nox --list`, since Nox tells a session only of itself."""
    if not _listings:
        arguments = [*_nox_arguments(), "--list", "--json", "--script-mode=none"]
        with contextlib.chdir(session.invoked_from):
            output = session.run(
                *(sys.executable, "-m", "nox", *arguments),
                env={_LISTING: "1"},
                silent=True,
                log=False,
                external=True,
            )
        line = next(line for line in reversed(str(output).splitlines()) if line.startswith(("[{", "[]")))
        _listings.append(json.loads(line))
    return _listings[0]


def _nox_arguments() -> list[str]:
    return list(itertools.takewhile("--".__ne__, sys.argv[1:]))


def _has_keywords() -> bool:
    """Return whether `-k` or `nox.options.keywords` chooses the sessions, as opposed to their names."""
    words = _nox_arguments()
    for word, following in itertools.zip_longest(words, words[1:], fillvalue=""):
        if match := _KEYWORDS_OPTION.fullmatch(word):
            return bool(match[1].removeprefix("=") if match[1] else following)
    return bool(nox.options.keywords) and not any(map(_SESSIONS_OPTION.match, words))


def _installs_only(session: nox.Session) -> bool:
    """Return whether `--install-only` was given, which Nox shows only by making `session.run` return None."""
    output = session.run(
        *(sys.executable, "--version"),
        include_outer_env=False,
        success_codes=range(256),
        silent=True,
        log=False,
        external=True,
    )
    return output is None


def _close() -> None:
    from wheelyard.sessions import closing

    closing.show(_closings)
