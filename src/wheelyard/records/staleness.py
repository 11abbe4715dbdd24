"""Whether a record is stale, and what changed, in the user's words."""

from __future__ import annotations

import re

from wheelyard.base import child_env, terminal
from wheelyard.base.memo import once
from wheelyard.records import step_keys
from wheelyard.records.keys import SOURCE, Key
from wheelyard.records.record import BuildRecord, Record, VerifyRecord
from wheelyard.records.run import Run

_OTHER_BUILD_TYPE = "it is a {old} build, and {new} is asked for"
# The reasons for a gate key's inputs, besides those that `why_key_differs` handles. The first that differs is given.
_REASONS = {
    step_keys.COMMIT: "it was built at another commit",
    step_keys.TAGS: "git's tags have changed since",
    step_keys.SHALLOW: "it was built in a clone with another depth of history",
    step_keys.BRANCH: "it has the build number of {old}, and this is {new}",
    step_keys.CIBUILDWHEEL_FILE: "cibuildwheel's own file of settings has changed since",
    "build-type": _OTHER_BUILD_TYPE,
    "name": "it is named {old}, and {new} is asked for",
}

_MOST_NAMED = 3
# The kinds of input whose value is a version, unless it is a hash.
_VERSIONED = ("dependency", "test-requirement")
_HASH = re.compile(r"(sha256:)?[0-9a-f]{32,}")
_VARIABLES = ("environment", "passed", "cibuildwheel-variable")
# The user's words for an input, by its whole name or else by its kind. `{}` is the name after the kind.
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
    "option:sanitize": "--sanitize",
    **dict.fromkeys(("platform", "setting:platform"), "the platform"),
    "executor": "what runs the tests",
    "wheelyard": "wheelyard itself",
}


def is_current(record: Record, gate_key: Key) -> bool:
    return record.gate_key.inputs == gate_key.inputs


def why_key_differs(run: Run, record: Record, gate_key: Key, settings: Key) -> str:
    """Say why a record's gate key differs from `gate_key`, or return "". `settings` has the current settings by name."""
    recorded = record.gate_key
    changed = Key(gate_key.inputs).differences(Key(recorded.inputs))
    if not changed:
        return ""
    if step_keys.RULES in changed:
        return "an earlier wheelyard made it, whose results may be wrong"
    if "nightly" in changed:
        return f"it is {_nightly(recorded)}, and {_nightly(gate_key)} is asked for"
    clauses = []
    if SOURCE in changed:
        clauses.append(_changed_files(run, recorded.inputs.get(SOURCE, "")))
    if "settings" in changed:
        clauses.append(_changed_settings(record.cache_key, settings))
    if clauses:
        return "; ".join(clauses)
    name = next((name for name in _REASONS if name in changed), changed[0])
    old, new = (key.inputs.get(name, "") for key in (recorded, gate_key))
    return _REASONS.get(name, "its {name} changed").format(name=name, old=old, new=new)


def why_build_type_differs(run: Run, record: Record) -> str:
    """Say how `--build-type` differs from the type that CMake used, which a define or a preset can set, or return ""."""
    asked_for = run.options.build_type
    really = record.build_type if isinstance(record, BuildRecord) else ""
    if asked_for and really and really.lower() != asked_for.lower():
        return _OTHER_BUILD_TYPE.format(old=really, new=asked_for)
    return ""


def why_stale_here(run: Run, record: Record) -> str:
    """Say which variable or source bytes have changed since this place made a record. Return "" for another place's."""
    if record.place != run.workspace.records.place:
        return ""
    if not has_same_bytes(run, record):
        return "the line endings or permissions of some file have changed since"
    if not isinstance(record, BuildRecord | VerifyRecord):
        return ""
    name = _changed_cibuildwheel_variable(record) or _changed_passed_variable(record)
    return f"the variable {name} has changed since" if name else ""


def has_same_bytes(run: Run, record: Record) -> bool:
    """Return whether the source has exactly the bytes that a step in this checkout was given."""
    content = run.source().content
    return record.cache_key.inputs.get(SOURCE, content) == content


def _changed_cibuildwheel_variable(record: Record) -> str:
    """Name a `CIBW_*` variable that changed, or return "". They are settings, so unsetting one counts."""
    then = record.cache_key.of_kind(step_keys.CIBUILDWHEEL)
    key = step_keys.of_cibuildwheel_variables(for_tests=isinstance(record, VerifyRecord))
    now = key.of_kind(step_keys.CIBUILDWHEEL)
    for name in then | now:
        if step_keys.variables_differ(then.get(name, step_keys.UNSET), now.get(name, step_keys.UNSET)):
            return name
    return ""


def _changed_passed_variable(record: Record) -> str:
    """Name any passed variable that changed. Unsetting one does not count: a token is often set for one step only."""
    then = record.cache_key.of_kind(step_keys.PASSED)
    now = step_keys.of_variables(child_env.passed(then), step_keys.PASSED).of_kind(step_keys.PASSED)
    return next((name for name in now if step_keys.variables_differ(then[name], now[name])), "")


@once
def _changed_files(run: Run, identity: str) -> str:
    then = run.workspace.listings.recall(Key({SOURCE: identity}))
    if not then.source_files:
        return "the source has changed since"
    return describe_changes(then, step_keys.for_source(run))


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


def describe_changes(old: Key, new: Key) -> str:
    """Say how two keys differ, as in "core/api.cpp and 2 more files changed; numpy 2.5.4 to 2.5.5"."""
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
