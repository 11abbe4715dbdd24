"""The last lines of a Nox command: what was done, what was not and why, and what to type next."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from wheelyard.base import terminal
from wheelyard.project.cells import Cell
from wheelyard.project.options import Options
from wheelyard.records.record import Record
from wheelyard.records.run import Run

_FILTERS = ("python", "backend", "architecture", "here", "sample", "affected", "base", "waive")
# The options without which a command would be about other wheels, or would test them in another way.
_SETTINGS = (
    "route",
    "test_in",
    "build_type",
    "cmake_arg",
    "sanitize",
    "nightly",
    "incremental",
    "unconfined_hooks",
    "image",
    "pin",
    "wheelhouse",
)
# A word of only these characters, such as `verify(min)`, can be double-quoted in every shell.
_PLAIN_BUT_FOR_BRACKETS = re.compile(r"[\w.()-]+")


@dataclass(frozen=True, kw_only=True)
class Closing:
    """One session's part of the closing lines."""

    done: str = ""
    problems: Sequence[tuple[str, Record]] = ()
    """The records of failures and skips, each with its label."""
    to_reproduce: str = ""
    """The command that reproduces the session's first failure."""
    can_open_shell: bool = False
    """Whether `to_reproduce` takes `--shell`."""
    adds_lines: bool = False
    """Whether `to_reproduce` builds with the debug information that a crash's frames lacked."""
    next_command: str = ""
    failed_session: str = ""
    """The session's name, if it failed."""


def show(closings: Sequence[Closing]) -> None:
    """Print the closing lines of one command's sessions, which are in the order that they ran."""
    lines = [(closing.done, "") for closing in closings if closing.done]
    problems = [problem for closing in closings for problem in closing.problems]
    for labels, record in _by_cause(problems, "skipped"):
        lines.append((f"Skipped {labels}: {record.error}", "yellow"))
    for labels, record in _by_cause(problems, "failed"):
        lines.append((f"Failed {labels}: {record.message.splitlines()[0]}", "red"))
    unexplained = [
        closing.failed_session
        for closing in closings
        if closing.failed_session and not closing.done and not closing.problems
    ]
    if lines:  # or the lines so far could read as a success
        lines += [(f"Failed {name}: see its error above.", "red") for name in unexplained]
    command = ""
    if failed := next((closing for closing in closings if closing.to_reproduce), None):
        hint = "--verbose shows the tools' output"
        if failed.can_open_shell:
            hint += ", --shell opens a shell"
        purpose = "To see the crash's files and lines" if failed.adds_lines else "To reproduce it"
        lines.append((f"{purpose} ({hint}):", ""))
        command = f"  {failed.to_reproduce}"
    elif closings[-1].next_command and not unexplained:
        command = f"Next: {closings[-1].next_command}"
    if lines or command:
        terminal.say("")
    for text, style in lines:
        terminal.say(text, style)
    if command:
        terminal.say(command, "bold", is_prose=False)


def _by_cause(problems: Sequence[tuple[str, Record]], outcome: str) -> list[tuple[str, Record]]:
    first_records: dict[tuple[str, str], Record] = {}
    labels: dict[tuple[str, str], dict[str, None]] = {}
    for label, record in problems:
        if record.outcome == outcome:
            remedy = record.remedy if outcome == "skipped" else ""  # a failure's remedy is already shown
            cause = (record.message, remedy)
            first_records.setdefault(cause, record)
            labels.setdefault(cause, {})[label] = None
    return [
        (terminal.join_truncated(list(labels[cause]), 2), record) for cause, record in first_records.items()
    ]


class Suggestions:
    """Commands for the user to type next. Each repeats the options of this run that matter to it."""

    def __init__(self, run: Run, typed: Options, prefix: str) -> None:
        """`typed` has the command line's options. Those from variables still apply, so are repeated only in CI."""
        self._run = run
        self._options = run.options if run.event.service else typed
        self._prefix = prefix

    def to_build(self, cell: Cell) -> str:
        return self._command([cell.session], [*self._only(cell), *self._words(_SETTINGS)])

    def to_test(self, cell: Cell, scenario: str, *, with_lines: bool = False) -> str:
        """Return a command that builds and tests a cell. The build makes it work after an edit or on another machine."""
        sessions = [cell.session, f"verify({scenario})"]
        options = [*self._only(cell), *self._words([*_SETTINGS, "test_args"])]
        return self._command(
            sessions, [*options, "--build-type", "RelWithDebInfo"] if with_lines else options
        )

    def to_repeat(self, session: str) -> str:
        return self._command([session], self._words([*_FILTERS, *_SETTINGS]))

    def to_go_on(self, *sessions: str, is_whole_matrix: bool) -> str:
        """Return the command that runs some sessions next, or "" in CI, where the workflow decides that."""
        if self._run.event.service:
            return ""
        filters = self._words(_FILTERS)
        if not is_whole_matrix and "--here" not in filters:
            filters.append("--here")
        if any(session.startswith("wheels-") for session in sessions) and not self._options.incremental:
            filters.append("--reuse")
        return self._command(sessions, [*filters, *self._words(_SETTINGS)])

    def _only(self, cell: Cell) -> list[str]:
        """Return the filters for one cell. `--python` cannot name an undeclared Python that an abi3 wheel is tested on."""
        words = ["--backend", cell.backend.id]
        if cell in self._run.plan.cells:
            words += ["--python", str(cell.python)]
        return words

    def _words(self, names: Sequence[str]) -> list[str]:
        words = []
        for name in names:
            flag, value = f"--{name.replace('_', '-')}", getattr(self._options, name)
            if value is True:
                words.append(flag)
            elif value:
                for item in value if isinstance(value, list) else [value]:
                    words += [flag, item]
        return words

    def _command(self, sessions: Sequence[str], options: Sequence[str]) -> str:
        words = ["nox", "-s", *(self._prefix + session for session in sessions)]
        if options:
            words += ["--", *options]
        return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if "(" in word and _PLAIN_BUT_FOR_BRACKETS.fullmatch(word):
        return f'"{word}"'
    return shlex.quote(word)
