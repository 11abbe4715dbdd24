"""What differs between two keys, in the user's words."""

from __future__ import annotations

import re

from wheelyard.base import terminal
from wheelyard.records.keys import SOURCE, Key

_MOST_NAMED = 3
# The kinds of input whose value is a version, unless it is a hash.
_VERSIONED = ("dependency", "test-requirement")
_HASH = re.compile(r"(sha256:)?[0-9a-f]{32,}")
_VARIABLES = ("environment", "passed", "cibuildwheel-variable")
# By an input's whole name, or else by its kind. `{}` is the rest of the name.
_WORDS = {
    **dict.fromkeys(_VARIABLES, "the variable {}"),
    **dict.fromkeys(("dependency-file", "test-requirement-file"), "the file of {}"),
    "test-requirement": "{}",
    SOURCE: "the source",
    "dependency": "the dependency {}",
    "define": "the define {}",
    "setting": "`{}`",
    "native": "the preset's `{}`",
    "preset": "the preset {}",
    "test-setting": "`verify.{}`",
    "scenario": "the scenario's `{}`",
    "suite": "the test command or its requirements",
    "option:cmake-arg": "the -D options",
    "option:build-type": "--build-type",
    **dict.fromkeys(("platform", "setting:platform"), "the platform"),
    "executor": "what runs the tests",
    "wheelyard": "wheelyard itself",
}


def describe(old: Key, new: Key) -> str:
    """As in "core/api.cpp and 2 more files changed; numpy 2.5.4 to 2.5.5". Nothing, if they are the same."""
    paths, things, versions = [], [], []
    for name in new.differences(old):
        kind, _, rest = name.partition(":")
        was, now = old.inputs.get(name, ""), new.inputs.get(name, "")
        if kind == SOURCE and rest:
            paths.append(rest)
        elif kind in _VERSIONED and not _HASH.fullmatch(was or now):
            versions.append(_version_change(rest, was, now))
        else:
            things.append(_WORDS.get(name, _WORDS.get(kind, name)).replace("{}", rest))
    clauses = []
    if paths:
        clauses.append(f"{_files(paths)} changed")
    if things:
        clauses.append(f"{_things(list(dict.fromkeys(things)))} changed")
    if versions:
        clauses.append(terminal.some(list(dict.fromkeys(versions)), _MOST_NAMED))
    return "; ".join(clauses)


def _files(paths: list[str]) -> str:
    first, *others = paths
    if len(others) > 1:
        return f"{first} and {len(others)} more files"
    return " and ".join(paths)


def _things(names: list[str]) -> str:
    if 1 < len(names) <= _MOST_NAMED:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return terminal.some(names, _MOST_NAMED)


def _version_change(name: str, was: str, now: str) -> str:
    if not was:
        return f"{name} {now} is new"
    return f"{name} {was} to {now}" if now else f"{name} is gone"
