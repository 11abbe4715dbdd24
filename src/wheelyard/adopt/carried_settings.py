"""The settings that only a project's workflows give cibuildwheel. They go with those workflows, unless they are moved."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from wheelyard.adopt.workflows import Run
from wheelyard.targets import table

_PATTERNS = {"linux": "*linux*", "macos": "*-macosx_*", "windows": "*-win*"}
_VARIABLE = re.compile(
    r"CIBW_(?P<key>BEFORE_(ALL|BUILD|TEST)|BUILD_FRONTEND|CONFIG_SETTINGS|CONTAINER_ENGINE|ENVIRONMENT(_PASS)?"
    r"|REPAIR_WHEEL_COMMAND|TEST_(COMMAND|ENVIRONMENT|EXTRAS|GROUPS|REQUIRES|SOURCES)|(MANY|MUSL)LINUX_\w+_IMAGE)"
    r"(_(?P<system>LINUX|MACOS|WINDOWS))?"
)


@dataclass(frozen=True)
class Carried:
    overrides: list[dict[str, str]]
    """For `[[tool.cibuildwheel.overrides]]`."""
    left: list[str]
    """The variables that an override cannot hold."""


def of(runs: Mapping[str, Run]) -> Carried:
    """`runs` has the one that builds each identifier."""
    by_identifier = {name: _settings(run) for name, run in runs.items() if table.of_identifier(name)}
    by_selector: dict[str, dict[str, str]] = {}
    for key, value in dict.fromkeys(pair for settings in by_identifier.values() for pair in settings.items()):
        having = {name for name, settings in by_identifier.items() if settings.get(key) == value}
        by_selector.setdefault(_selector(having, set(by_identifier)), {})[key] = value
    overrides = [{"select": selector, **settings} for selector, settings in by_selector.items()]
    has_test_skip = any(run.variables.get("CIBW_TEST_SKIP") for run in runs.values())
    return Carried(overrides, ["CIBW_TEST_SKIP"] if has_test_skip else [])


def _settings(run: Run) -> dict[str, str]:
    """By their keys. A variable for the run's own system wins over the general one."""
    found = {}
    for name in sorted(run.variables):  # so a name comes before those that extend it
        match = _VARIABLE.fullmatch(name)
        if not match or (match["system"] or run.system).lower() != run.system:
            continue
        key = match["key"].lower()
        if key.endswith("_image"):
            family, _, arch = key.removesuffix("_image").partition("_")
            if run.system == "linux" and run.variables[name]:
                found[f"{family}-{arch}-image"] = run.variables[name]
        else:
            found[key.replace("_", "-")] = run.variables[name]
    return found


def _selector(having: set[str], every: set[str]) -> str:
    """Patterns that match only `having` among `every`, as broad as they can be."""
    if having == every:
        return "*"
    patterns = []
    by_system = {
        pattern: {name for name in every if _system(name) == system} for system, pattern in _PATTERNS.items()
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
    target = table.of_identifier(identifier)
    return target.system if target else ""
