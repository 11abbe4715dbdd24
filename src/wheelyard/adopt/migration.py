"""A project's first matrix: every wheel of its last release, joined with what its cibuildwheel settings select."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wheelyard.adopt import identifiers, last_release, layout, overrides, uploads, workflows
from wheelyard.adopt.backends import BackendKey, Chooser
from wheelyard.adopt.last_release import Release, ReleasedWheel
from wheelyard.adopt.uploads import Uploads
from wheelyard.adopt.workflow_files import Job, Omission
from wheelyard.adopt.workflows import Run, Workflows
from wheelyard.base import terminal
from wheelyard.project import git, pyproject, targets
from wheelyard.project.matrix import Plan
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform, version_in_image_name
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings, Question
from wheelyard.toolchains.dependencies import proposals
from wheelyard.toolchains.pinned.toolbox import Toolbox

_SYSTEM_NAMES = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}
_NOT_SUPPORTED = {"ios": "iOS", "android": "Android", "pyodide": "Pyodide", "pyemscripten": "Pyodide"}
_FIRST_RELEASE_AFTER_2014 = 3
Backends = Mapping[BackendKey, list[Python]]


@dataclass(frozen=True, kw_only=True)
class Migration:
    """What `init` carries over, and what it must tell the user about."""

    uses_cibuildwheel: bool
    backends: Backends
    """The matrix, which is empty if neither a release nor cibuildwheel's settings show one."""
    overrides: list[dict[str, Any]]
    uploads: Uploads
    source_root: str
    has_test_command: bool
    proposed_packages: list[str]
    """The conda-forge packages for the libraries that a Linux `before-all` installs."""
    notes: list[str]
    omissions: list[Omission]

    def report(self) -> Iterator[str]:
        """Yield the lines that `init` prints about the migration."""
        yield from self.notes
        if self.proposed_packages:
            yield (
                f"`before-all` installs libraries, and only a container runs it. To build without one, uncomment "
                f"[tool.wheelyard.dependencies], which takes {', '.join(self.proposed_packages)} from conda-forge."
            )
        yield from self.uploads.notes
        if "publish" not in self.uploads.keys:
            yield "The new workflow will upload nothing to an index until you set `ci.publish`."
        if self.omissions:
            yield "Not carried over. Move what you need to [tool.cibuildwheel], `before-sdist` or `ci.jobs`:"
            yield from (f"  {omission.place}: {omission.what}" for omission in self.omissions)


def of(project: Project, all_workflows: Workflows, *, offline: bool) -> Migration:
    in_workflows = replace(all_workflows, runs=layout.runs_for(project.root, all_workflows))
    uses_cibuildwheel = bool(
        pyproject.cibuildwheel_table(project) or in_workflows.runs or "cibuildwheel" in project.table("tool")
    )
    matrix = _Matrix(project, in_workflows)
    release = matrix.add_release(offline=offline)
    with terminal.activity("cibuildwheel") as activity:
        if uses_cibuildwheel:
            activity.step("listing its wheels")
            matrix.add_selected(has_release=bool(release))
        carried, settings = matrix.settings() if uses_cibuildwheel else ([], {})
        backends = matrix.backends(release, settings)
        source_root = layout.source_root(project.root, in_workflows.runs)
        hooks = "\n".join(
            dict.fromkeys(item.before_all for name, item in settings.items() if "manylinux" in name)
        )
        linux, top = Platform.of("linux", "x86_64"), (project.root / source_root).resolve()
        proposed_packages = proposals.for_command(matrix.toolbox.conda, hooks, top, linux)

    notes = [*_totals(backends), *(matrix.coverage(release, backends) if release else ()), *matrix.notes]
    for image in dict.fromkeys(item.image for item in settings.values()):
        if image and not version_in_image_name(image) and not release:
            notes.append(
                f"The name of {image} has no version of glibc or musl. Check the `platform` of its backends."
            )
    found_uploads = uploads.read(_jobs_that_may_upload(all_workflows, in_workflows))
    return Migration(
        uses_cibuildwheel=uses_cibuildwheel,
        backends=backends,
        overrides=carried,
        uploads=found_uploads,
        source_root=source_root,
        has_test_command=any(item.test_command for item in settings.values()),
        proposed_packages=proposed_packages,
        notes=notes,
        omissions=_omissions(project, all_workflows, in_workflows, list(matrix.runs.values()), found_uploads),
    )


class _Matrix:
    """The wheels to build, as cibuildwheel's identifiers, and notes on those that are left out."""

    def __init__(self, project: Project, in_workflows: Workflows) -> None:
        self._project = project
        self._plan = Plan(project)
        self._workflows = in_workflows
        self._table = pyproject.cibuildwheel_table(project)
        self.toolbox = Toolbox(project.config)
        self.runs: dict[str, Run] = {}
        """Each identifier, with the run of cibuildwheel whose variables apply to it."""
        self.notes: list[str] = []

    def add_release(self, *, offline: bool) -> Release | None:
        try:
            if offline:
                raise last_release.UnknownError("--offline was given")
            release = last_release.read(self._project)
        except last_release.UnknownError as reason:
            self.notes.append(
                f"The last release is not known, since {reason}. So the matrix may lack wheels that your users have, "
                "or need a newer glibc or macOS than they do. `compare` shows that, after a build."
            )
            return None
        seen = list(identifiers.runs_with_systems(self._workflows))
        by_system = {run.system: run for run in identifiers.baseline_runs(self._table, seen)}
        for wheel in release.wheels:
            for python in filter(self._plan.admits, wheel.pythons if wheel.platforms else ()):
                if entry := self.toolbox.catalogue.find(python, wheel.platforms[0]):
                    self.runs[entry.identifier] = by_system[wheel.platforms[0].system]
        return release

    def add_selected(self, *, has_release: bool) -> None:
        selected = identifiers.of(self._project, self._workflows, self.toolbox)
        computed = [run for run in self._workflows.runs if run.is_computed]
        if computed and not has_release and (job := computed[0].job):
            self.notes.append(
                f"Guessed: which wheels the job {job.name} builds ({job.place(job.name)}), since only a run can tell. "
                "The matrix has cibuildwheel's usual wheels instead: check it against your last release."
            )
        left_out = {name: reason for name in selected.runs if (reason := self._why_left_out(name))}
        kept = {name: run for name, run in selected.runs.items() if name not in left_out}
        if has_release:
            added, lacking = [name for name in kept if name not in self.runs], "the last release lacks"
        else:
            added, lacking = [name for name in selected.in_no_workflow if name in kept], "no workflow builds"
        if added:
            self.notes.append(
                f"The settings select {terminal.join_truncated(added)}, which {lacking}. They are kept."
            )
        self.runs |= kept
        skipped = [name for name in selected.skipped_by_workflows if name not in self.runs]
        left_out |= dict.fromkeys(skipped, "a CIBW_* variable in the workflows skips them")
        self.notes += _by_reason("Left out", left_out)

    def settings(self) -> tuple[list[dict[str, Any]], dict[str, CibuildwheelSettings]]:
        """Return the overrides that replace the workflows' variables, and each identifier's settings with them."""
        before = self._ask(self._table, {name: run.variables for name, run in self.runs.items()})
        carried = overrides.of(self.runs, {name: item.environment_pass for name, item in before.items()})
        if not carried:
            return [], before
        table = self._table | {"overrides": [*self._table.get("overrides", []), *carried]}
        return carried, self._ask(table, {name: {} for name in self.runs})

    def backends(self, release: Release | None, settings: Mapping[str, CibuildwheelSettings]) -> Backends:
        defaults_to_2014 = self._workflows.oldest_release < _FIRST_RELEASE_AFTER_2014
        chooser = Chooser(self.toolbox.catalogue, release.wheels if release else [], defaults_to_2014)
        found: dict[BackendKey, set[Python]] = {}
        for name in self.runs:
            target, python = targets.of_identifier(name), Python.of_identifier(name)
            assert target
            key = chooser.backend(target, python, settings.get(name, CibuildwheelSettings()))
            found.setdefault(key, set()).add(python)
        return {key: sorted(found[key]) for key in sorted(found, key=lambda key: key.order)}

    def coverage(self, release: Release, backends: Backends) -> Iterator[str]:
        """Yield the lines that say how much of the release the matrix serves."""
        lost = {wheel.name: reason for wheel in release.wheels if (reason := self._why_lost(wheel, backends))}
        served = len(release.wheels) - len(lost)
        yield f"It serves {served} of the {len(release.wheels)} wheels of {release.name} {release.version}, with no higher floor."
        yield from _by_reason(
            "Not served", {name.split("-", 2)[2].removesuffix(".whl"): why for name, why in lost.items()}
        )

    def _why_lost(self, wheel: ReleasedWheel, backends: Backends) -> str:
        if not wheel.platforms:
            tag = wheel.name.removesuffix(".whl").rpartition("-")[2]
            return "wheelyard builds no pure-Python wheel" if tag == "any" else _unsupported(tag)
        if not wheel.pythons:
            return "wheelyard builds for Python 3.8 and later"
        admitted = list(filter(self._plan.admits, wheel.pythons))
        if not admitted:
            return f'requires-python is "{self._project.requires_python}"'
        floor = wheel.platforms[0]
        ours = [
            key.platform
            for key, pythons in backends.items()
            if key.platform.target == floor.target and set(admitted) & set(pythons)
        ]
        if not ours:
            return f"cibuildwheel has no Python {admitted[0]} there"
        if ours[-1].version > floor.version:
            cause = "MACOSX_DEPLOYMENT_TARGET is" if floor.system == "macos" else "the image has musl"
            return f"{cause} {ours[-1].dotted_version}"
        return ""

    def _why_left_out(self, identifier: str) -> str:
        if not targets.of_identifier(identifier):
            return _unsupported(identifier.partition("-")[2])
        if not self._plan.admits(Python.of_identifier(identifier)):
            return f'requires-python is "{self._project.requires_python}"'
        return ""

    def _ask(
        self, table: dict[str, Any], variables: Mapping[str, Mapping[str, str]]
    ) -> dict[str, CibuildwheelSettings]:
        questions = [Question(name, run.system, variables[name]) for name, run in self.runs.items()]
        answers = cibuildwheel.ask(self.toolbox, table, questions)
        return {name: CibuildwheelSettings(**answer) for name, answer in zip(self.runs, answers, strict=True)}


def _unsupported(platform: str) -> str:
    return f"wheelyard does not build for {_NOT_SUPPORTED.get(platform.partition('_')[0], platform)}"


def _totals(backends: Backends) -> Iterator[str]:
    counts: collections.Counter[str] = collections.Counter()
    for key, pythons in backends.items():
        counts[_SYSTEM_NAMES[key.platform.system]] += len(pythons)
    if counts:
        by_system = ", ".join(f"{count} for {system}" for system, count in counts.items())
        yield f"The matrix has {terminal.count(counts.total(), 'cell')}: {by_system}."


def _by_reason(start: str, reasons: Mapping[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, its_reason in reasons.items() if its_reason == reason]
        yield f"{start}, since {reason}: {', '.join(names)}."


def _jobs_that_may_upload(all_workflows: Workflows, own: Workflows) -> list[Job]:
    """Return the jobs, those in the files that build this project first, and none in files that build only others."""
    own_files = {run.job.file for run in own.runs if run.job}
    others = {run.job.file for run in all_workflows.runs if run.job} - own_files
    return sorted(
        (job for job in own.jobs if job.file not in others), key=lambda job: job.file not in own_files
    )


def _omissions(
    project: Project,
    all_workflows: Workflows,
    in_workflows: Workflows,
    carried: Sequence[Run],
    found: Uploads,
) -> list[Omission]:
    runs = list(identifiers.runs_with_systems(in_workflows))
    known_jobs = [*found.jobs, *(run.job for run in runs if run.job)]
    of_builds = [omission for run in runs for omission in run.omissions if omission.place not in found.places]
    omissions = {
        *in_workflows.unreadable,
        *of_builds,
        *overrides.left_over(runs, carried),
        *found.omissions,
        *workflows.connected_jobs(in_workflows.jobs, known_jobs),
        *workflows.variables_elsewhere(git.top(project.root) or project.root, all_workflows.runs),
        *workflows.schedules(known_jobs),
    }
    return sorted(omissions)
