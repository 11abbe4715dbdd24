"""Turning the workflows' variables into `[[tool.cibuildwheel.overrides]]`, so that they outlast those workflows."""

from __future__ import annotations

import re
import shlex
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from wheelyard.adopt.workflow_files import Omission
from wheelyard.adopt.workflows import SELECTING, Run
from wheelyard.project import targets

_SYSTEM_SELECTORS = {"linux": "*linux*", "macos": "*-macosx_*", "windows": "*-win*"}
_SETTING_VARIABLE = re.compile(
    r"CIBW_(?P<key>BEFORE_(ALL|BUILD|TEST)|BUILD_FRONTEND|CONFIG_SETTINGS|CONTAINER_ENGINE|ENVIRONMENT(_PASS)?"
    r"|REPAIR_WHEEL_COMMAND|DEPENDENCY_VERSIONS|AUDIT_(COMMAND|REQUIRES)|(MANY|MUSL)LINUX_\w+_IMAGE"
    r"|TEST_(COMMAND|ENVIRONMENT|EXTRAS|GROUPS|REQUIRES|SKIP|SOURCES))"
    r"(_(?P<system>LINUX|MACOS|WINDOWS))?"
)


def of(runs: Mapping[str, Run], passed: Mapping[str, Collection[str]]) -> list[dict[str, Any]]:
    """Return the overrides. Both arguments are by identifier: its run, and the names in its `environment-pass`."""
    settings = _grouped({name: _settings(run) for name, run in runs.items()})
    inherited = _grouped({name: _inherited(run, passed[name]) for name, run in runs.items()})
    # cibuildwheel's `environment` is applied on top of the variables that it inherits.
    return [*settings, *(override | {"inherit": {"environment": "prepend"}} for override in inherited)]


def left_over(all_runs: Sequence[Run], carried_runs: Collection[Run]) -> Iterator[Omission]:
    """Yield an omission for each variable of `all_runs` that the overrides of `carried_runs` do not hold."""
    carried = {(run.system, *pair) for run in carried_runs for pair in run.variables.items()}
    for run in all_runs:
        for name, value in run.variables.items():
            setting = _SETTING_VARIABLE.fullmatch(name)
            if SELECTING.fullmatch(name) or run.system not in _SYSTEM_SELECTORS:
                continue
            reached_the_build = _is_for(setting, run) if setting else run.system != "linux"
            if name.startswith("CIBW_") and not setting:
                yield Omission(run.places[name], f"{name}, which wheelyard has no use for")
            elif reached_the_build and (run.system, name, value) not in carried:
                yield Omission(
                    run.places[name],
                    f"{name} as {textwrap.shorten(value, 40) or 'empty'}, since another job for that system differs",
                )


def _is_for(setting: re.Match[str], run: Run) -> bool:
    system = "linux" if setting["key"].endswith("_IMAGE") else setting["system"] or run.system
    return system.lower() == run.system


def _settings(run: Run) -> dict[str, str]:
    """Return a run's variables under their config keys. A variable for the run's system wins over a general one."""
    found = {}
    for name in sorted(run.variables):  # so CIBW_X_LINUX comes after CIBW_X
        setting = _SETTING_VARIABLE.fullmatch(name)
        if not setting or not _is_for(setting, run):
            continue
        key = setting["key"].lower()
        if not key.endswith("_image"):
            found[key.replace("_", "-")] = run.variables[name]
        elif run.variables[name]:
            family, _, arch = key.removesuffix("_image").partition("_")
            found[f"{family}-{arch}-image"] = run.variables[name]
    return found


def _inherited(run: Run, passed: Collection[str]) -> dict[str, str]:
    """Return an `environment` with the other variables that reached the build. A container got only those `passed`."""
    assignments = [
        f"{name}={shlex.quote(value)}"
        for name, value in sorted(run.variables.items())
        if not name.startswith("CIBW_") and name.isidentifier() and (run.system != "linux" or name in passed)
    ]
    return {"environment": " ".join(assignments)} if assignments else {}


def _grouped(by_identifier: Mapping[str, Mapping[str, str]]) -> list[dict[str, Any]]:
    by_selector: dict[str, dict[str, str]] = {}
    for key, value in dict.fromkeys(pair for settings in by_identifier.values() for pair in settings.items()):
        having = {name for name, settings in by_identifier.items() if settings.get(key) == value}
        by_selector.setdefault(_selector(having, set(by_identifier)), {})[key] = value
    return [{"select": selector, **settings} for selector, settings in by_selector.items()]


def _selector(having: set[str], every: set[str]) -> str:
    """Return the broadest `select` patterns that match only the identifiers `having`, out of `every`."""
    if having == every:
        return "*"
    patterns = []
    by_system = {
        pattern: {name for name in every if _system(name) == system}
        for system, pattern in _SYSTEM_SELECTORS.items()
    }
    platforms = sorted({name.partition("-")[2] for name in every})
    by_platform = {
        f"*-{platform}": {name for name in every if name.endswith(f"-{platform}")} for platform in platforms
    }
    remaining = set(having)
    for pattern, matched in (by_system | by_platform).items():
        if matched and matched <= remaining:
            patterns.append(pattern)
            remaining -= matched
    return " ".join([*patterns, *sorted(remaining)])


def _system(identifier: str) -> str:
    target = targets.of_identifier(identifier)
    return target.system if target else ""
