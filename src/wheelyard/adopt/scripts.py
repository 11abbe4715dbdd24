"""What a workflow step's shell script does for cibuildwheel: the variables that it sets, and its calls."""

from __future__ import annotations

import argparse
import itertools
import re
import shlex
from dataclasses import dataclass, field

from wheelyard.adopt import expressions

UNKNOWN = "${{ unknown }}"
"""The value of a variable or an option that only a run of the script can tell."""
_STAND_IN = "$UNKNOWN"
_PROGRAM = re.compile(r"(\S*/)?cibuildwheel(\[\w+\])?([=~<>!@]\S+)?")
_ENDS_A_COMMAND = re.compile(r"\d?[|&;>].*")
_INSTALLS_A_TOOL = re.compile(r".*\binstall\b.*\b(cibuildwheel\b.*|(-U|--upgrade) pip)")
_TO_GITHUB_ENV = re.compile(r"echo\s+(.+?)\s*(?:>>|\|).*\bGITHUB_ENV\b.*")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_BRANCHES = re.compile(r"(?m)^\s*(if|case|for|while)\b|&&|\|\|")
_OPTIONS = ("--only", "--archs", "--platform", "--config-file", "--output-dir", "--enable")


@dataclass(frozen=True)
class Call:
    """A command that runs cibuildwheel."""

    variables: dict[str, str]
    options: dict[str, str]
    """The command's options, and its `package-dir`, under the names that cibuildwheel's action has for them."""
    folder: str = "."
    """The folder that the script has changed to."""


@dataclass
class Script:
    calls: list[Call] = field(default_factory=list)
    for_later_steps: dict[str, str] = field(default_factory=dict)
    does_more: bool = False
    """Whether the script has a command besides those, and besides installing cibuildwheel."""


def read(text: str) -> Script:
    """Read a script whose known expressions have been filled in."""
    script, folder = Script(), "."
    exported: dict[str, str] = {}
    text = expressions.with_stand_ins(text, _STAND_IN)
    is_straight = not _BRANCHES.search(text)
    for line in text.replace("\\\n", " ").splitlines():
        line = line.strip()
        words = _words(line)
        if not line or line.startswith("#") or words[:1] == ["set"] or _INSTALLS_A_TOOL.fullmatch(line):
            continue
        if echo := _TO_GITHUB_ENV.search(line):
            assigned = _assignments([" ".join(_words(echo[1]))], is_certain=is_straight)
            script.for_later_steps |= assigned
            script.does_more |= not assigned
        elif words[:1] == ["export"]:
            exported |= _assignments(words[1:], is_certain=is_straight)
        elif words[:1] == ["cd"] and len(words) == 2 and "$" not in line:
            folder = f"{folder}/{words[1]}"
        elif any(map(_PROGRAM.fullmatch, words)) and "--print-build-identifiers" not in line:
            inline = itertools.takewhile(_ASSIGNMENT.fullmatch, words)
            variables = exported | _assignments(list(inline), is_certain=True)
            script.calls.append(Call(variables, _options(_arguments(words)), folder))
            script.does_more |= not is_straight
        else:
            script.does_more = True
    return script


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:  # a quote that another line closes
        return [f"{word}{_STAND_IN}" for word in line.split()]


def _assignments(words: list[str], *, is_certain: bool) -> dict[str, str]:
    matches = filter(None, map(_ASSIGNMENT.fullmatch, words))
    return {match[1]: _known(match[2]) if is_certain else UNKNOWN for match in matches}


def _known(value: str) -> str:
    return UNKNOWN if {"$", "`"} & set(value) else value


def _arguments(words: list[str]) -> list[str]:
    """Return the arguments of a line's call. pipx's `--spec` may name cibuildwheel before the call does."""
    last = max(number for number, word in enumerate(words) if _PROGRAM.fullmatch(word))
    return list(itertools.takewhile(lambda word: not _ENDS_A_COMMAND.fullmatch(word), words[last + 1 :]))


def _options(words: list[str]) -> dict[str, str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in _OPTIONS:
        parser.add_argument(option, dest=option.removeprefix("--"), nargs="?")
    known, rest = parser.parse_known_args(words)
    found = {name: value for name, value in vars(known).items() if value}
    if folders := [word for word in rest if not word.startswith("-")]:
        found["package-dir"] = folders[-1]
    return {name: _known(value) for name, value in found.items()}
