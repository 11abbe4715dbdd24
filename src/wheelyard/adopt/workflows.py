"""Reading how a project's own GitHub workflows run cibuildwheel, and what else in them reaches that build."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelyard.adopt import expressions, scripts, workflow_files
from wheelyard.adopt.scripts import Call, Script
from wheelyard.adopt.workflow_files import Job, Omission, Place, table
from wheelyard.base import host
from wheelyard.project import git, pyproject

SELECTING = re.compile(r"CIBW_(BUILD|SKIP|ENABLE|PLATFORM|ARCHS(_\w+)?|PROJECT_REQUIRES_PYTHON)")
CURRENT_RELEASE = 4
_ACTION = re.compile(r"(?i)pypa/cibuildwheel@")
_RELEASE = re.compile(r"(?i)cibuildwheel(?:@v|(?:\[\w+\])? ?(?:==|~=) ?)(\d+)\.")
# wheelyard's workflow does what these actions do.
_REPLACED_ACTION = re.compile(
    r"(?i)(actions/(checkout|setup-python|cache\S*|(up|down)load-artifact)|docker/setup-qemu-action|astral-sh/setup-uv)@"
)
_RUNNERS = {
    "linux": ("ubuntu|linux", "Linux"),
    "macos": ("macos", "macOS"),
    "windows": ("windows", "Windows"),
}
_VARIABLE_FOR = {
    "only": "CIBW_BUILD",
    "archs": "CIBW_ARCHS",
    "platform": "CIBW_PLATFORM",
    "enable": "CIBW_ENABLE",
}


@dataclass(frozen=True)
class Run:
    """One invocation of cibuildwheel."""

    system: str = ""
    """The system built for, from `--platform` or the runner, or an empty string if the workflow does not show it."""
    is_on_arm: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    """The variables whose values are known, cibuildwheel's own and any others."""
    builds_one_wheel: bool = False
    """Whether the run has `--only`, so that its variables say nothing about the whole release."""
    is_computed: bool = False
    """Whether only a real run can tell which wheels this selects. Its variables then select none."""
    folder: str = "."
    """The folder that cibuildwheel starts in, from the repository's top."""
    package: str = "."
    """The package's folder, from the repository's top."""
    places: Mapping[str, Place] = field(default_factory=dict, compare=False)
    """Where each variable is set."""
    omissions: Sequence[Omission] = field(default=(), compare=False)
    job: Job | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Workflows:
    """What a repository's workflows show about its use of cibuildwheel."""

    jobs: list[Job]
    runs: list[Run]
    unreadable: list[Omission]
    oldest_release: int
    """The oldest major version of cibuildwheel that a workflow asks for."""


def read(top: Path) -> Workflows:
    """Find every run of cibuildwheel in the workflows of the repository at `top`."""
    jobs, unreadable = workflow_files.read(top)
    runs = [run for job in jobs for entry in job.matrix_entries() for run in _JobReader(job, entry).runs()]
    releases = [int(major) for job in jobs for major in _RELEASE.findall(str(job.steps))]
    return Workflows(jobs, runs, unreadable, min(releases, default=CURRENT_RELEASE))


def connected_jobs(jobs: Sequence[Job], known: Sequence[Job]) -> Iterator[Omission]:
    """Yield an omission for each other job that one of the `known` jobs needs, or that needs one, directly or not."""

    def needs(job: Job, other: Job) -> bool:
        return job.file == other.file and other.name in job.needs

    before, after = list(known), list(known)
    for job in before:  # each list grows as it is read
        before += [other for other in jobs if needs(job, other) and other not in before]
    for job in after:
        after += [other for other in jobs if needs(other, job) and other not in after]
    for job in jobs:
        if job not in known and (job in before or job in after):
            yield Omission(job.place(job.name), f"the job {job.name}")


def variables_elsewhere(top: Path, runs: Sequence[Run]) -> Iterator[Omission]:
    """Yield an omission for each file that sets `CIBW_*` variables which reach none of `runs`, as a script may."""
    scope = "--untracked" if git.top(top) == top else "--no-index"
    not_searched = [f":!{pattern}" for pattern in ("*/.github/*", "*.md", "*.rst")]
    found = git.ask(top, "grep", scope, "-InzoE", r"CIBW_[A-Z0-9_]+ *[:=]", "--", ".", *not_searched)
    followed = {(place.file, name) for run in runs for name, place in run.places.items()}
    by_file: dict[str, dict[str, int]] = {}
    for file, line, name in re.findall(r"([^\0\n]+)\0(\d+)\0(\w+)", found):
        if (file, name) not in followed:
            by_file.setdefault(file, {}).setdefault(name, int(line))
    for file, lines in by_file.items():
        yield Omission(
            Place(file, min(lines.values())),
            f"{', '.join(lines)}, which reach no step that `init` can follow",
        )


def schedules(jobs: Sequence[Job]) -> Iterator[Omission]:
    for job in jobs:
        for event in table(job.workflow, "on"):
            if event == "schedule":
                yield Omission(job.place(event), "the schedule: see `ci.nightly`")


def is_own_work(step: Mapping[str, Any]) -> bool:
    """Return whether a step does more than fetch or keep what wheelyard's workflow also does."""
    return not _REPLACED_ACTION.match(str(step.get("uses", "")))


def describe(step: Mapping[str, Any]) -> str:
    """Return a few words that let a reader find a step."""
    text = str(step.get("name") or step.get("uses") or step.get("run") or "").strip()
    return f'the step "{text.splitlines()[0][:60]}"' if text else "a step"


class _JobReader:
    """Follows one run of a job through its steps. `entry` is its part of the matrix, or None if that is unknown."""

    def __init__(self, job: Job, entry: Mapping[str, Any] | None) -> None:
        self._job = job
        self._has_computed_matrix = entry is None
        self._variables: dict[str, str] = {}
        self._places: dict[str, Place] = {}
        self._context: dict[str, Any] = {"env": self._variables} | (
            {} if entry is None else {"matrix": entry}
        )
        self._runner = expressions.fill(str(job.table.get("runs-on", "")), self._context)
        systems = [
            system for system, (pattern, _) in _RUNNERS.items() if re.search(pattern, self._runner.lower())
        ]
        self._system = systems[0] if len(systems) == 1 else ""
        if self._system:
            self._context["runner"] = {"os": _RUNNERS[self._system][1]}
        self._set_from(table(job.workflow, "env") | table(job.table, "env"), self._variables, self._places)

    def runs(self) -> Iterator[Run]:
        job = self._job
        calls: list[tuple[Call, dict[str, str], dict[str, Place], Place]] = []
        omissions = []
        for step in job.steps:
            is_run = expressions.holds(str(step.get("if", "")), self._context)
            if is_run is False:
                continue
            place, variables, places = job.place_of_step(step), dict(self._variables), dict(self._places)
            self._set_from(table(step, "env"), variables, places)
            script = self._script(step, self._context | {"env": variables})
            for call in script.calls:
                calls.append(
                    (call, variables | call.variables, places | dict.fromkeys(call.variables, place), place)
                )
            for name, value in script.for_later_steps.items():
                self._variables[name] = value if is_run else scripts.UNKNOWN
                self._places[name] = place
            if script.does_more:
                omissions.append(
                    Omission(place, f"the rest of {describe(step)}" if script.calls else describe(step))
                )
        for call, variables, places, place in calls:
            yield self._run(call, variables, places, place, omissions)

    def _set_from(
        self, written: Mapping[str, Any], variables: dict[str, str], places: dict[str, Place]
    ) -> None:
        for name, value in written.items():
            variables[name] = expressions.fill(str(value), self._context)
            places[name] = self._job.place(name)

    def _script(self, step: Mapping[str, Any], context: expressions.Context) -> Script:
        if action := str(step.get("uses", "")):
            if not _ACTION.match(action):
                return Script(does_more=is_own_work(step) or "/download-artifact@" in action)
            inputs = {
                name: expressions.fill(str(value), context) for name, value in table(step, "with").items()
            }
            return Script([Call({}, inputs)])
        defaults = table(self._job.workflow, "defaults", "run") | table(self._job.table, "defaults", "run")
        folder = expressions.fill(str({**defaults, **step}.get("working-directory", ".")), context)
        script = scripts.read(expressions.fill(str(step.get("run", "")), context))
        script.calls = [
            Call(call.variables, call.options, f"{folder}/{call.folder}") for call in script.calls
        ]
        return script

    def _run(
        self,
        call: Call,
        variables: dict[str, str],
        places: dict[str, Place],
        place: Place,
        omissions: list[Omission],
    ) -> Run:
        from_options = _as_variables(call.options)
        variables, places = variables | from_options, places | dict.fromkeys(from_options, place)
        unknown = [name for name, value in variables.items() if not expressions.is_plain(value)]
        is_computed = any(map(SELECTING.fullmatch, unknown)) or (
            self._has_computed_matrix and not self._system
        )
        known = {name: value for name, value in variables.items() if name not in unknown}
        platform = known.pop("CIBW_PLATFORM", "") or "auto"
        if is_computed:
            known = {name: value for name, value in known.items() if not SELECTING.fullmatch(name)}
        own = [Omission(places[name], f"{name}, whose value only a run can tell") for name in unknown]
        config_file = call.options.get("config-file", "")
        if config_file.rpartition("/")[2] not in ("", "pyproject.toml", *pyproject.CIBUILDWHEEL_FILES):
            own.append(Omission(place, f"the settings in {config_file}: only cibuildwheel.toml is read"))
        return Run(
            system=self._system if platform == "auto" else platform,
            is_on_arm="arm" in self._runner.lower(),
            variables=known,
            builds_one_wheel=bool(call.options.get("only")),
            is_computed=is_computed,
            folder=posixpath.normpath(call.folder),
            package=posixpath.normpath(f"{call.folder}/{call.options.get('package-dir', '.')}"),
            places=places,
            omissions=[*omissions, *own],
            job=self._job,
        )


def _as_variables(options: Mapping[str, str]) -> dict[str, str]:
    variables = {variable: options[name] for name, variable in _VARIABLE_FOR.items() if options.get(name)}
    if options.get("only"):  # --only overrides every other choice
        variables |= {"CIBW_SKIP": "", "CIBW_ENABLE": "all"}
        variables |= {f"CIBW_ARCHS_{system.upper()}": "all" for system in host.SYSTEMS}
    return variables
