"""Turning a project's cibuildwheel matrix into wheelyard's backends.

cibuildwheel itself is asked which wheels the project's settings and workflows select.
"""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wheelyard.adopt import workflows
from wheelyard.adopt.workflows import Carried, Run, Workflows
from wheelyard.base import files, host, process, terminal
from wheelyard.project import git, matrix, pyproject, targets
from wheelyard.project.matrix import Plan
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform, Target, version_in_image_name
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings, Question
from wheelyard.toolchains.dependencies import proposals
from wheelyard.toolchains.pinned.catalogue import ADAPTER
from wheelyard.toolchains.pinned.toolbox import Toolbox

_SYSTEM_NAMES = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}
_NOT_SUPPORTED = {"ios": "iOS", "android": "Android", "pyodide": "Pyodide"}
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
_SELECTING = re.compile(r"CIBW_(BUILD|SKIP|ENABLE|ARCHS(_\w+)?|PROJECT_REQUIRES_PYTHON)")


@dataclass(frozen=True, kw_only=True)
class Migration:
    """What `init` carries over from cibuildwheel, and what it must tell the user about."""

    backends: Mapping[Platform, list[Python]]
    left_out: Mapping[str, str]
    """Each identifier that gets no backend, with the reason."""
    in_no_workflow: list[str]
    """The identifiers that are kept, though no workflow is seen to build them."""
    carried: Carried
    has_test_command: bool
    unread: list[str]
    unversioned_images: list[str]
    """The container images whose names have no version of glibc or musl."""
    proposed_packages: list[str]
    """The conda-forge packages for the libraries that a Linux `before-all` installs."""

    def report(self) -> Iterator[str]:
        """Yield the lines that `init` prints about the migration."""
        for what in self.unread:
            yield f"Could not read {what}."
        for name in self.carried.left:
            yield f"Not carried over: {name}. Move it into [tool.cibuildwheel]."
        for image in self.unversioned_images:
            yield f"The name of {image} has no version of glibc or musl. Check the `platform` of its backends."
        if self.in_no_workflow:
            yield f"The settings select {terminal.join_truncated(self.in_no_workflow)}, which no workflow builds. They are kept."
        if self.proposed_packages:
            yield (
                f"`before-all` installs libraries, and only a container runs it. To build without one, uncomment "
                f"[tool.wheelyard.dependencies], which takes {', '.join(self.proposed_packages)} from conda-forge."
            )
        kept: collections.Counter[str] = collections.Counter()
        for platform, pythons in self.backends.items():
            kept[_SYSTEM_NAMES[platform.system]] += len(pythons)
        by_system = ", ".join(f"{count} for {system}" for system, count in kept.items())
        total = kept.total() + len(self.left_out)
        yield f"Kept {kept.total()} of cibuildwheel's {total} wheels: {by_system or 'none'}."
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, its_reason in self.left_out.items() if its_reason == reason]
            yield f"Left out, since {reason}: {', '.join(names)}."


def of(project: Project) -> Migration | None:
    """Return a project's migration, or None if the project does not use cibuildwheel."""
    settings = pyproject.cibuildwheel_table(project)
    in_workflows = workflows.read(git.top(project.root) or project.root)
    if not (settings or in_workflows.runs or "cibuildwheel" in project.table("tool")):
        return None
    toolbox, plan = Toolbox(project.config), Plan(project)
    with terminal.activity("cibuildwheel") as activity:
        activity.step("listing its wheels")
        selected = _select(project, in_workflows, toolbox)
        runs = selected.runs
        left_out = {name: reason for name in runs if (reason := _why_left_out(plan, name))}
        kept = {name: run for name, run in runs.items() if name not in left_out}
        questions = [Question(name, run.system, run.variables) for name, run in kept.items()]
        answers = [CibuildwheelSettings(**item) for item in cibuildwheel.ask(toolbox, settings, questions)]
        hooks = dict.fromkeys(
            answer.before_all for name, answer in zip(kept, answers, strict=True) if "manylinux" in name
        )
        linux = Platform.of("linux", "x86_64")
        proposed_packages = proposals.for_command(toolbox.conda, "\n".join(hooks), project.source_root, linux)
    backends: dict[Platform, list[Python]] = {}
    for name, answer in zip(kept, answers, strict=True):
        target = targets.of_identifier(name)
        assert target
        backends.setdefault(_platform(target, answer), []).append(Python.of_identifier(name))
    in_table_order = sorted(
        backends, key=lambda platform: (targets.TARGETS.index(platform.target), platform.version)
    )
    images = dict.fromkeys(answer.image for answer in answers if answer.image)
    return Migration(
        backends={platform: sorted(backends[platform]) for platform in in_table_order},
        left_out=left_out
        | dict.fromkeys(selected.skipped_by_workflows, "a CIBW_* variable in the workflows skips them"),
        in_no_workflow=[name for name in selected.in_no_workflow if name in kept],
        carried=workflows.carried_settings(kept),
        has_test_command=any(answer.test_command for answer in answers),
        proposed_packages=proposed_packages,
        unread=in_workflows.unread,
        unversioned_images=[image for image in images if not version_in_image_name(image)],
    )


def _why_left_out(plan: Plan, identifier: str) -> str:
    if not targets.of_identifier(identifier):
        family = identifier.partition("-")[2].partition("_")[0]
        return f"wheelyard does not build for {_NOT_SUPPORTED.get(family, identifier.partition('-')[2])}"
    if not plan.admits(Python.of_identifier(identifier)):
        return f'requires-python is "{plan.project.requires_python}"'
    return ""


def _platform(target: Target, settings: CibuildwheelSettings) -> Platform:
    """Return the platform whose tag a target's wheels get, going by the image or the macOS deployment target."""
    default = Platform(target, target.default_version)
    if target.system == "macos":
        return Platform.parse(str(matrix.macos_platform(default, settings.deployment_target) or default))
    version = version_in_image_name(settings.image)
    return Platform(target, version) if version else default


@dataclass(frozen=True, kw_only=True)
class _Identifiers:
    """The build identifiers of a project that uses cibuildwheel."""

    runs: dict[str, Run]
    """Each selected identifier, with the first run of cibuildwheel that builds it."""
    in_no_workflow: list[str]
    """The selected identifiers that no workflow is seen to build, though a workflow builds for their system."""
    skipped_by_workflows: list[str]
    """The identifiers that the settings select, but that a variable in the workflows leaves out."""


def _select(project: Project, in_workflows: Workflows, toolbox: Toolbox) -> _Identifiers:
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

    seen = list(_runs_with_systems(in_workflows))
    built_in_workflows = built_by(seen)
    baseline = built_by(list(_baseline_runs(settings, seen)))
    by_settings = built_by(list(_baseline_runs(settings, []))) if seen else baseline
    systems = {run.system for run in seen}
    runs = baseline | built_in_workflows
    return _Identifiers(
        runs=runs,
        in_no_workflow=[
            name for name, run in runs.items() if name not in built_in_workflows and run.system in systems
        ],
        skipped_by_workflows=[name for name in by_settings if name not in runs],
    )


def _runs_with_systems(in_workflows: Workflows) -> Iterator[Run]:
    """Yield the workflows' runs. A run whose system is unknown is repeated for every system."""
    for run in in_workflows.runs:
        if run.system in _MACHINES:
            yield run
        elif not run.system:
            # CIBW_ARCHS is meant for one system, and nothing says which.
            variables = {name: value for name, value in run.variables.items() if name != "CIBW_ARCHS"}
            yield from (replace(run, system=system, variables=variables) for system in host.SYSTEMS)


def _baseline_runs(settings: dict[str, Any], seen: Sequence[Run]) -> Iterator[Run]:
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
                if not (run.builds_one_wheel and _SELECTING.fullmatch(name))
            }
        yield Run(system, False, variables)
        if (system, "aarch64") == (host.system(), host.arch()) or any(run.is_on_arm for run in runs):
            yield Run(system, True, variables)


def _uses_older_release(settings: dict[str, Any], in_workflows: Workflows) -> bool:
    """Return whether the project uses cibuildwheel 3 or older, and so builds for Pythons that were since dropped."""
    chosen = [settings.get("build"), settings.get("enable")]
    chosen += [run.variables.get(name) for run in in_workflows.runs for name in ("CIBW_BUILD", "CIBW_ENABLE")]
    asks_for_dropped = settings.get(pyproject.FREE_THREADED_KEY) or _NEEDS_OLDER_RELEASE.search(str(chosen))
    return in_workflows.use_older_release or bool(asks_for_dropped)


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
    """Return only the settings that select wheels, since an older or newer cibuildwheel may refuse the other keys."""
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
