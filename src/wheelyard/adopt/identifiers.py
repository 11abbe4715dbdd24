"""Asking cibuildwheel itself which wheels a project's settings and workflows select."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wheelyard.adopt.workflows import CURRENT_RELEASE, SELECTING, Run, Workflows
from wheelyard.base import files, host, process
from wheelyard.project import pyproject, targets
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned.catalogue import ADAPTER
from wheelyard.toolchains.pinned.toolbox import Toolbox

# The machines that `archs = "auto"` starts from, on x86_64 runners and on Arm runners. A Mac may be either.
_MACHINES = {
    "linux": (["x86_64"], ["aarch64"]),
    "macos": (["x86_64", "arm64"], ["x86_64", "arm64"]),
    "windows": (["AMD64"], ["ARM64"]),
    "pyodide": (["wasm32"], ["wasm32"]),
    "android": (["x86_64"], ["arm64_v8a"]),
    "ios": (["arm64_iphonesimulator"], ["arm64_iphonesimulator"]),
}
_NEEDS_OLDER_RELEASE = re.compile(r"cpython-freethreading|cp38\b|cp313t")


@dataclass(frozen=True, kw_only=True)
class Identifiers:
    """The build identifiers of a project that uses cibuildwheel."""

    runs: dict[str, Run]
    """Each selected identifier, with the first run of cibuildwheel that builds it."""
    in_no_workflow: list[str]
    """The selected identifiers that no workflow is seen to build, though a workflow builds for their system."""
    skipped_by_workflows: list[str]
    """The identifiers that the settings select, but that a variable in the workflows leaves out."""


def of(project: Project, in_workflows: Workflows, toolbox: Toolbox) -> Identifiers:
    """Return the identifiers that the project's settings and workflows select.

    A variable that differs between runs only divides the work, so it can add wheels but never removes any. A workflow
    may also build just a sample, while releases are made elsewhere.
    """
    settings = pyproject.cibuildwheel_table(project)
    tools = (
        ["cibuildwheel", "cibuildwheel-3"]
        if _uses_older_release(settings, in_workflows)
        else ["cibuildwheel"]
    )
    current = set(toolbox.catalogue.pythons())

    def built_by(runs: Sequence[Run]) -> dict[str, Run]:
        found: dict[str, Run] = {}
        for tool in tools if runs else ():
            for name, run in _ask_for_identifiers(toolbox, tool, project, settings, runs).items():
                if tool == tools[0] or (
                    targets.of_identifier(name) and Python.of_identifier(name) not in current
                ):
                    found.setdefault(name, run)
        return found

    seen = list(runs_with_systems(in_workflows))
    built_in_workflows = built_by([run for run in seen if not run.is_computed])
    baseline = built_by(list(baseline_runs(settings, seen)))
    by_settings = built_by(list(baseline_runs(settings, []))) if seen else baseline
    systems = {run.system for run in seen} - {run.system for run in seen if run.is_computed}
    runs = baseline | built_in_workflows
    return Identifiers(
        runs=runs,
        in_no_workflow=[
            name for name, run in runs.items() if name not in built_in_workflows and run.system in systems
        ],
        skipped_by_workflows=[name for name in by_settings if name not in runs],
    )


def runs_with_systems(in_workflows: Workflows) -> Iterator[Run]:
    """Yield the workflows' runs. A run whose system is unknown is repeated for every system."""
    for run in in_workflows.runs:
        if run.system in _MACHINES:
            yield run
        elif not run.system:
            # CIBW_ARCHS is meant for one system, and nothing says which.
            variables = {name: value for name, value in run.variables.items() if name != "CIBW_ARCHS"}
            yield from (replace(run, system=system, variables=variables) for system in host.SYSTEMS)


def baseline_runs(settings: dict[str, Any], seen: Sequence[Run]) -> Iterator[Run]:
    """Yield a run for each system, with only the variables that all of that system's runs agree on."""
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
                if not (run.builds_one_wheel and SELECTING.fullmatch(name))
            }
        yield Run(system, False, variables)
        if (system, "aarch64") == (host.system(), host.arch()) or any(run.is_on_arm for run in runs):
            yield Run(system, True, variables)


def _uses_older_release(settings: dict[str, Any], in_workflows: Workflows) -> bool:
    """Return whether the project uses cibuildwheel 3 or older, and so builds for Pythons that were since dropped."""
    chosen = [settings.get("build"), settings.get("enable")]
    chosen += [run.variables.get(name) for run in in_workflows.runs for name in ("CIBW_BUILD", "CIBW_ENABLE")]
    asks_for_dropped = settings.get(pyproject.FREE_THREADED_KEY) or _NEEDS_OLDER_RELEASE.search(str(chosen))
    return in_workflows.oldest_release < CURRENT_RELEASE or bool(asks_for_dropped)


def _ask_for_identifiers(
    toolbox: Toolbox, tool: str, project: Project, settings: dict[str, Any], runs: Sequence[Run]
) -> dict[str, Run]:
    """Return each identifier that a release of cibuildwheel selects, with the first run that selects it."""
    asked = [(run, machine) for run in runs for machine in _MACHINES[run.system][run.is_on_arm]]
    questions = [
        {"system": run.system, "machine": machine, "variables": _selecting_variables(project, settings, run)}
        for run, machine in asked
    ]
    with process.scratch() as scratch:
        files.write_text(scratch / "pyproject.toml", pyproject.cibuildwheel_text(_selecting_keys(settings)))
        request = {"folder": str(scratch), "questions": questions}
        result = process.run(
            [toolbox.install(tool).python, *process.ISOLATED, ADAPTER, "identifiers"],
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
    """Return only the settings that select wheels, since an older or newer cibuildwheel may refuse the other keys."""
    kept = {key: value for key, value in settings.items() if key in ("build", "skip", "enable", "archs")}
    for system in _MACHINES:
        if isinstance(settings.get(system), dict):
            kept[system] = _selecting_keys(settings[system])
    return kept


def _selecting_variables(project: Project, settings: dict[str, Any], run: Run) -> dict[str, str]:
    variables = {name: value for name, value in run.variables.items() if SELECTING.fullmatch(name)}
    if settings.get(pyproject.FREE_THREADED_KEY):
        variables["CIBW_ENABLE"] = f"{variables.get('CIBW_ENABLE', '')} cpython-freethreading"
    return {"CIBW_PROJECT_REQUIRES_PYTHON": project.requires_python, **variables}
