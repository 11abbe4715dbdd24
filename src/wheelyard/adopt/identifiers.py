"""Every wheel that a project's cibuildwheel settings and workflows select. cibuildwheel itself says which."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wheelyard.adopt.workflows import Run, Workflows
from wheelyard.base import files, host, process
from wheelyard.project import pyproject, targets
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned.catalogue import ADAPTER
from wheelyard.toolchains.pinned.toolbox import Toolbox

# What `archs = "auto"` starts from: on the usual runners, and on Arm ones. A Mac may be either.
_MACHINES = {
    "linux": (["x86_64"], ["aarch64"]),
    "macos": (["x86_64", "arm64"], ["x86_64", "arm64"]),
    "windows": (["AMD64"], ["ARM64"]),
    "pyodide": (["wasm32"], ["wasm32"]),
    "android": (["x86_64"], ["arm64_v8a"]),
    "ios": (["arm64_iphonesimulator"], ["arm64_iphonesimulator"]),
}
_NEEDS_OLDER_RELEASE = re.compile(r"cpython-freethreading|cp38\b|cp313t")
_SELECTING = re.compile(r"CIBW_(BUILD|SKIP|ENABLE|ARCHS(_\w+)?|PROJECT_REQUIRES_PYTHON)")


@dataclass(frozen=True)
class _Question:
    system: str
    machine: str
    variables: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Identifiers:
    runs: dict[str, Run]
    """Each one that is wanted, and the first run that builds it."""
    in_no_workflow: list[str]
    """Those among them that no workflow is seen to build, though one builds for their system."""
    skipped_by_workflows: list[str]
    """Those that the settings alone would add."""


def select(project: Project, workflows: Workflows, toolbox: Toolbox) -> Identifiers:
    """A variable that differs from run to run only shares the work out, so it adds wheels and takes none away.

    A workflow may also build just a sample, while releases are made elsewhere.
    """
    settings = pyproject.cibuildwheel_table(project)
    tools = (
        ["cibuildwheel", "cibuildwheel-3"] if _uses_older_release(settings, workflows) else ["cibuildwheel"]
    )
    current = set(toolbox.catalogue.pythons())

    def built_by(runs: Sequence[Run]) -> dict[str, Run]:
        found: dict[str, Run] = {}
        for tool in tools if runs else ():
            for name, run in _ask(toolbox, tool, project, settings, runs).items():
                if tool == tools[0] or (
                    targets.of_identifier(name) and Python.of_identifier(name) not in current
                ):
                    found.setdefault(name, run)
        return found

    seen = list(_seen_runs(workflows))
    in_workflows = built_by(seen)
    standing = built_by(list(_standing_runs(settings, seen)))
    by_settings = built_by(list(_standing_runs(settings, []))) if seen else standing
    systems = {run.system for run in seen}
    runs = standing | in_workflows
    return Identifiers(
        runs=runs,
        in_no_workflow=[
            name for name, run in runs.items() if name not in in_workflows and run.system in systems
        ],
        skipped_by_workflows=[name for name in by_settings if name not in runs],
    )


def _seen_runs(workflows: Workflows) -> Iterator[Run]:
    for run in workflows.runs:
        if run.system in _MACHINES:
            yield run
        elif not run.system:  # then its CIBW_ARCHS is for one system, and nothing says which
            variables = _without_archs(run.variables)
            yield from (replace(run, system=system, variables=variables) for system in host.SYSTEMS)


def _standing_runs(settings: dict[str, Any], seen: Sequence[Run]) -> Iterator[Run]:
    """For each system, one with only the variables that all of its runs agree on."""
    for system in _MACHINES:
        runs = [run for run in seen if run.system == system]
        is_named = system in settings or system in str(settings.get("build"))
        if system not in host.SYSTEMS and (runs or not is_named):
            continue
        variables = dict(runs[0].variables) if runs else {}
        for run in runs:
            agreed = variables.items() & run.variables.items()
            variables = {
                name: value
                for name, value in agreed
                if not (run.builds_one_wheel and _SELECTING.fullmatch(name))
            }
        yield Run(system, False, variables)
        if (system, "aarch64") == (host.system(), host.arch()) or any(run.is_on_arm for run in runs):
            yield Run(system, True, variables)


def _without_archs(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name != "CIBW_ARCHS"}


def _uses_older_release(settings: dict[str, Any], workflows: Workflows) -> bool:
    """Then the Pythons that cibuildwheel has since dropped are still the project's."""
    chosen = [settings.get("build"), settings.get("enable")]
    chosen += [run.variables.get(name) for run in workflows.runs for name in ("CIBW_BUILD", "CIBW_ENABLE")]
    asks_for_dropped = settings.get(pyproject.FREE_THREADED_KEY) or _NEEDS_OLDER_RELEASE.search(str(chosen))
    return workflows.use_older_release or bool(asks_for_dropped)


def _ask(
    toolbox: Toolbox, tool: str, project: Project, settings: dict[str, Any], runs: Sequence[Run]
) -> dict[str, Run]:
    asked = [
        (run, _Question(run.system, machine, _selecting_variables(project, settings, run)))
        for run in runs
        for machine in _MACHINES[run.system][run.is_on_arm]
    ]
    with process.scratch() as scratch:
        files.write_text(scratch / "pyproject.toml", pyproject.cibuildwheel_text(_selecting_keys(settings)))
        request = {"folder": str(scratch), "questions": [vars(question) for _, question in asked]}
        result = process.run(
            [toolbox.install(tool).python, "-I", ADAPTER, "identifiers"],
            what="asking cibuildwheel which wheels the project has",
            remedy="Correct `build`, `skip`, `enable` and `archs`, in its settings and in the workflows.",
            stdin=json.dumps(request).encode(),
            capture=True,
        )
    found: dict[str, Run] = {}
    for (run, _), identifiers in zip(asked, json.loads(result.text), strict=True):
        for identifier in identifiers:
            found.setdefault(identifier, run)
    return found


def _selecting_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """Every release knows these, where it might refuse another."""
    kept = {key: value for key, value in settings.items() if key in ("build", "skip", "enable", "archs")}
    for system in _MACHINES:
        if isinstance(settings.get(system), dict):
            kept[system] = _selecting_keys(settings[system])
    return kept


def _selecting_variables(project: Project, settings: dict[str, Any], run: Run) -> dict[str, str]:
    variables = {name: value for name, value in run.variables.items() if _SELECTING.fullmatch(name)}
    if settings.get(pyproject.FREE_THREADED_KEY):
        variables["CIBW_ENABLE"] = f"{variables.get('CIBW_ENABLE', '')} cpython-freethreading"
    return {"CIBW_PROJECT_REQUIRES_PYTHON": project.requires_python, **variables}
