"""TODO."""

from __future__ import annotations

import re

from wheelyard.base import child_env, terminal
from wheelyard.base.memo import once
from wheelyard.records import step_keys
from wheelyard.records.keys import SOURCE, Key, Listings
from wheelyard.records.record import BuildRecord, Record, VerifyRecord
from wheelyard.records.run import Checkout
from wheelyard.records.step_keys import CIBUILDWHEEL, PASSED, UNSET

# WAS Naming what has changed since a record was made.


OTHER_BUILD_TYPE = "it is a {old} build, and {new} is asked for"
# What to say when each other input of a gate key differs. The first that does is the reason.
_REASONS = {
    step_keys.COMMIT: "it was built at another commit",
    step_keys.TAGS: "git's tags have changed since",
    step_keys.SHALLOW: "it was built in a clone with another depth of history",
    step_keys.BRANCH: "it has the build number of {old}, and this is {new}",
    step_keys.CIBUILDWHEEL_FILE: "cibuildwheel's own file of settings has changed since",
    "build-type": OTHER_BUILD_TYPE,
    "name": "it is named {old}, and {new} is asked for",
}


class Staleness:
    """`source` is the gate key of the source as it is now."""

    def __init__(self, listings: Listings, source: Key) -> None:
        self._listings = listings
        self._source = source
        self._changed_files = once(self._compare_source)  # many cells are from one source

    def reason(self, record: Record, wanted: Key, named_settings: Key) -> str:
        """Nothing, if the record's gate key is the wanted one. That has only one hash for all of `named_settings`."""
        recorded = record.gate_key
        changed = step_keys.differences(recorded, wanted)
        if not changed:
            return ""
        if step_keys.RULES in changed:
            return "an earlier wheelyard made it, whose results may be wrong"
        if "nightly" in changed:
            old, new = (_nightly(key) for key in (recorded, wanted))
            return f"it is {old}, and {new} is asked for"
        clauses = []
        if SOURCE in changed:
            clauses.append(self._changed_files(recorded.inputs.get(SOURCE, "")))
        if "settings" in changed:
            clauses.append(_changed_settings(record.cache_key, named_settings))
        if clauses:
            return "; ".join(clauses)
        name = next((name for name in _REASONS if name in changed), changed[0])
        old, new = (key.inputs.get(name, "") for key in (recorded, wanted))
        return _REASONS.get(name, "its {name} changed").format(name=name, old=old, new=new)

    def _compare_source(self, identity: str) -> str:
        then = self._listings.recall(Key({SOURCE: identity}))
        if not then.source_files:
            return "the source has changed since"
        return describe_changes(then, self._source)


def _nightly(key: Key) -> str:
    tag = key.inputs.get("nightly")
    return f"nightly {tag}" if tag else "no nightly"


def _changed_settings(cache_key: Key, now: Key) -> str:
    then = {
        name: value
        for name, value in cache_key.inputs.items()
        if name.partition(":")[0] in step_keys.KINDS_OF_SETTING
    }
    return describe_changes(Key(then), now) or "a table under `dependencies` changed"


# WAS What only the place that made a record can tell: whether its variables and its files' exact bytes are still the same.


def why_stale_here(record: Record, checkout: Checkout) -> str:
    """Compare a record of this place's with what its step would be given now. Nothing, if all is as it was."""
    if not checkout.has_content_of(record):
        return "the line endings or permissions of some file have changed since"
    if not isinstance(record, BuildRecord | VerifyRecord):
        return ""
    name = _changed_cibuildwheel_variable(record) or _changed_passed_variable(record)
    return f"the variable {name} has changed since" if name else ""


def _changed_cibuildwheel_variable(record: Record) -> str:
    """These are settings, so it counts too if one is no longer set."""
    then = record.cache_key.of_kind(CIBUILDWHEEL)
    now = step_keys.of_cibuildwheel_variables(for_tests=isinstance(record, VerifyRecord)).of_kind(
        CIBUILDWHEEL
    )
    changed = (
        name for name in then | now if step_keys.variables_differ(then.get(name, UNSET), now.get(name, UNSET))
    )
    return next(changed, "")


def _changed_passed_variable(record: Record) -> str:
    """One that is not set now does not count, since a token is often given only to the step that needs it."""
    then = record.cache_key.of_kind(PASSED)
    now = step_keys.of_variables(child_env.passed(then), PASSED).of_kind(PASSED)
    return next((name for name in now if step_keys.variables_differ(then[name], now[name])), "")


# WAS What differs between two keys, in the user's words.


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


def describe_changes(old: Key, new: Key) -> str:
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
        clauses.append(terminal.join_truncated(list(dict.fromkeys(versions)), _MOST_NAMED))
    return "; ".join(clauses)


def _files(paths: list[str]) -> str:
    first, *others = paths
    if len(others) > 1:
        return f"{first} and {len(others)} more files"
    return " and ".join(paths)


def _things(names: list[str]) -> str:
    if 1 < len(names) <= _MOST_NAMED:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return terminal.join_truncated(names, _MOST_NAMED)


def _version_change(name: str, was: str, now: str) -> str:
    if not was:
        return f"{name} {now} is new"
    return f"{name} {was} to {now}" if now else f"{name} is gone"
