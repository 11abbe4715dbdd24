"""Commands for the user to type next."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from wheelyard.plan.cells import Cell
from wheelyard.plan.options import Options
from wheelyard.run.inputs import RunInputs

_FILTERS = ("python", "backend", "architecture", "here", "affected", "base", "waive")
# The options without which a command would be about other wheels, or would test them in another way.
_SETTINGS = (
    "route",
    "test_in",
    "build_type",
    "cmake_arg",
    "nightly",
    "incremental",
    "unconfined_hooks",
    "image",
    "pin",
    "wheelhouse",
)
# Double quotes mean the same in every shell, for a word that has no other characters.
_PLAIN_BUT_FOR_BRACKETS = re.compile(r"[\w.()-]+")


class Suggestions:
    """Each command carries over those of this run's options that matter to it."""

    def __init__(self, inputs: RunInputs, typed: Options, prefix: str) -> None:
        """`typed` has only the options on the command line. The others still hold, except after a run in CI."""
        self._inputs = inputs
        self._options = inputs.options if inputs.event.service else typed
        self._prefix = prefix

    def to_build(self, cell: Cell) -> str:
        return self._command([cell.session], [*self._only(cell), *self._words(_SETTINGS)])

    def to_test(self, cell: Cell, scenario: str) -> str:
        """It builds first, so that it also works after an edit, and on another machine."""
        sessions = [cell.session, f"verify({scenario})"]
        return self._command(sessions, [*self._only(cell), *self._words([*_SETTINGS, "test_args"])])

    def to_repeat(self, session: str) -> str:
        return self._command([session], self._words([*_FILTERS, *_SETTINGS]))

    def to_go_on(self, *sessions: str, is_whole_matrix: bool) -> str:
        """Nothing in CI, where the workflow says what comes next."""
        if self._inputs.event.service:
            return ""
        filters = self._words(_FILTERS)
        if not is_whole_matrix and "--here" not in filters:
            filters.append("--here")
        if any(session.startswith("wheels-") for session in sessions) and not self._options.incremental:
            filters.append("--reuse")
        return self._command(sessions, [*filters, *self._words(_SETTINGS)])

    def _only(self, cell: Cell) -> list[str]:
        """An abi3 wheel is also tested on Pythons that no cell has, and that `--python` cannot name."""
        words = ["--backend", cell.backend.id]
        if cell in self._inputs.plan.cells:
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
