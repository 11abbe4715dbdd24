"""Azure Pipelines: rendering the jobs as a template and an entry file, and talking to the service during a run.

The entry file has the triggers, which a template cannot hold, and the uploads, which a template must not hold.
"""

from __future__ import annotations

import dataclasses
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import get_args

from wheelyard.ci.job_graph import RELEASE_OUTPUT, TAGS_OUTPUT, JobGraph
from wheelyard.ci.jobs import LEG_NAME, CiJob, Command, Leg
from wheelyard.ci.pipeline import Machine, Pipeline
from wheelyard.ci.provider import (
    Document,
    Provider,
    as_yaml,
    as_yaml_stages,
    container,
    escape,
    full_ref,
    matches_filter,
    run_number,
    send,
)
from wheelyard.ci.upload_lock import UploadLock
from wheelyard.project import git, targets
from wheelyard.project.config import CiJobSettings, CiSettings
from wheelyard.project.reader import BuildType
from wheelyard.project.targets import Target
from wheelyard.records.record import Place
from wheelyard.records.run import Event
from wheelyard.records.workspace import INCOMING

POOL_VARIABLE = "WHEELYARD_CI_POOL"
"""The variable that passes the template's `pool` parameter to the plan job, which gives each leg its machine."""
_BUILD_STAGE = "build"
_RELEASING = ("release", "nightly")
"""The triggers whose jobs are in stages of their own."""
_IF_POOL_IS_CHOSEN = "${{ if ne(parameters.pool, 'default') }}"
_CACHE = "$(Pipeline.Workspace)/wheelyard"
_IS_TAG = "startsWith(variables['Build.SourceBranch'], 'refs/tags/')"
_IS_SCHEDULED = "eq(variables['Build.Reason'], 'Schedule')"
_AFTER = {
    "success": "succeeded()",
    "no failure": "not(canceled()), not(failed())",
    "anything": "not(canceled())",
}
# Each variable is a session's option, or empty. Azure's expressions have no conditional, so they replace text.
_OPTION_VARIABLES = {
    "buildTypeOption": "${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}",
    "architectureOption": (
        "${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}"
    ),
}
_NIGHTLY_OPTION = f"$[ replace(replace({_IS_SCHEDULED}, 'True', '--nightly'), 'False', '') ]"
_IS_PULL_REQUEST = "eq(variables['Build.Reason'], 'PullRequest')"
_SAMPLE_OPTION = f"$[ replace(replace({_IS_PULL_REQUEST}, 'True', '--sample'), 'False', '') ]"
_DOLLAR = "$(dollar)"
_START_OF_A_MACRO = re.compile(r"\$(?=\()(?!\((?:Agent|Build|Pipeline|System)\.[\w.]+\))")
_LOGIN = ("TWINE_USERNAME", "TWINE_PASSWORD")
# In a container the steps are not root's, so pip installs programs under the home folder.
_FIND_USERS_PROGRAMS = 'echo "##vso[task.prependpath]$HOME/.local/bin"'
_PR_NOTE = "# Azure Repos ignores `pr`: add this pipeline to the branch's build validation policy.\n"
_OCCASIONS = {
    "release": f"ne(dependencies.{_BUILD_STAGE}.outputs['plan.plan.{RELEASE_OUTPUT}'], '')",
    "nightly": _IS_SCHEDULED,
}
_GITHUBS_OWN_SYNTAX = re.compile(r"(?:\[[\w-]+]|[^*])[+?]|\[[\w-]+]")
_EVENT_NAMES = {"PullRequest": "pull_request", "Schedule": "schedule", "Manual": "workflow_dispatch"}
# SYSTEM_JOBNAME tells the copies in a matrix apart.
_JOB_NAMES = ("SYSTEM_STAGENAME", "SYSTEM_PHASENAME", "SYSTEM_JOBNAME")
_PERCENT = "%AZP25"
_HOSTED_POOL = "Azure Pipelines"


def entry_file(pipeline: Pipeline, jobs: Sequence[CiJob], template_name: str) -> str:
    """Return the text of the entry file. Azure asks for approval by stage, so each upload has its own stage."""
    ci = pipeline.ci
    parameters = _parameters()
    head = {
        "trigger": _trigger(ci),
        "pr": {"autoCancel": str(ci.cancel_superseded).lower(), "branches": {"include": ["*"]}},
        "schedules": _schedules(ci),
        "parameters": parameters,
    }
    handed_on = {item["name"]: f"${{{{ parameters.{item['name']} }}}}" for item in parameters}
    included = [{"template": template_name, "parameters": handed_on}]
    stages = [as_yaml({"stage": _BUILD_STAGE}, [("Other pipelines can include this too.", included)])]
    for trigger in _RELEASING:
        if own := [job for job in jobs if job.trigger == trigger]:
            condition = f"and(succeeded(), {_OCCASIONS[trigger]})"
            stage = {"stage": trigger, "dependsOn": _BUILD_STAGE, "condition": condition}
            stages.append(as_yaml(stage, _described(pipeline, own)))
    return as_yaml_stages(head, stages).replace("\npr:", f"\n{_PR_NOTE}pr:", 1)


def template(pipeline: Pipeline, jobs: Sequence[CiJob]) -> str:
    """Return the text of the template, which has every job except the uploads and their checks."""
    building = [job for job in jobs if job.trigger not in _RELEASING]
    return as_yaml({"parameters": _parameters()}, _described(pipeline, building))


def leg_variable(name: str) -> str:
    """Return the name of a matrix variable. It has a prefix, since every process in the job inherits it."""
    return f"matrix_{name}"


def _described(pipeline: Pipeline, jobs: Sequence[CiJob]) -> list[tuple[str, object]]:
    """Return each job's comment and table, in the form that `as_yaml` takes."""
    return [(job.purpose, [_job(pipeline, job)]) for job in jobs]


def _parameters() -> list[Document]:
    return [
        {
            "name": "pool",
            "displayName": "The agent pool for Linux builds",
            "type": "string",
            "default": "default",
        },
        {
            "name": "architecture",
            "type": "string",
            "default": "all",
            "values": ["all", *targets.architectures()],
        },
        {
            "name": "buildType",
            "type": "string",
            "default": "default",
            "values": ["default", *get_args(BuildType)],
        },
        {
            "name": "extraArguments",
            "displayName": "More options for every session",
            "type": "string",
            "default": " ",
        },
    ]


def _trigger(ci: CiSettings) -> Document | str:
    """Return the `trigger` key. Tag patterns that start with `!` are left out, and the plan job applies them."""
    tags = [pattern for pattern in ci.tags if not pattern.startswith("!")]
    trigger = {
        name: _filter(patterns) for name, patterns in (("branches", ci.branches), ("tags", tags)) if patterns
    }
    return trigger or "none"


def _filter(patterns: Sequence[str]) -> Document:
    """Translate GitHub's filter patterns for Azure. Where Azure cannot say the same, the result lets more through."""
    included = [_widened(pattern) for pattern in patterns if not pattern.startswith("!")]
    excluded = [
        _widened(pattern[1:])
        for pattern in patterns
        if pattern.startswith("!") and not _GITHUBS_OWN_SYNTAX.search(pattern)
    ]
    return {"include": included, "exclude": excluded or None}


def _widened(pattern: str) -> str:
    return re.sub(r"\*+", "*", _GITHUBS_OWN_SYNTAX.sub("*", pattern))


def _schedules(ci: CiSettings) -> list[Document] | None:
    """Return the nightly schedule. It names branches, since Azure has no word for the default branch."""
    if not ci.nightly:
        return None
    usual = CiSettings().branches
    branches = usual if ci.branches in (usual, ()) else ci.branches[:1]
    return [{"cron": ci.nightly, "displayName": "Nightly", "branches": _filter(branches), "always": "true"}]


def _job(pipeline: Pipeline, job: CiJob) -> Document:
    steps = list(_steps(pipeline, job))
    variables = _variables(pipeline, job)
    if _DOLLAR in str(steps):
        variables["dollar"] = "$"
    return {
        "job": job.id,
        "dependsOn": _needs(job) or None,
        "condition": _condition(job),
        "strategy": {"matrix": f"$[ {_plan_output(job, job.id)} ]"} if job.is_matrix else None,
        **_declared_pools(job),
        "pool": _pool(job.machine),
        "timeoutInMinutes": str(job.settings.timeout),
        "workspace": {"clean": "all"},
        "container": container(job.settings, _plain),
        "variables": _with_group(variables, pipeline.ci.azure_upload_group if job.publishes_to else ""),
        "steps": steps,
    }


def _with_group(variables: dict[str, str], group: str) -> Document | list[Document]:
    if not group:
        return variables
    return [{"group": _plain(group)}, *({"name": name, "value": value} for name, value in variables.items())]


def _variables(pipeline: Pipeline, job: CiJob) -> dict[str, str]:
    variables = dict(_OPTION_VARIABLES)
    if pipeline.ci.nightly:
        variables["nightlyOption"] = _NIGHTLY_OPTION
    if pipeline.ci.pull_requests == "sample":
        variables["sampleOption"] = _SAMPLE_OPTION
    options = [f"$({name})" for name in variables]
    variables["WHEELYARD_OPTIONS"] = " ".join([*options, "${{ parameters.extraArguments }}"])
    variables |= {name: f"$({leg_variable(variable)})" for name, variable in job.leg_variables.items()}
    if job.trigger == "start":
        variables[POOL_VARIABLE] = "${{ parameters.pool }}"
    else:
        variables[git.TAGS_VARIABLE] = f"$[ {_plan_output(job, TAGS_OUTPUT)} ]"
    if job.compiles:
        variables["WHEELYARD_CACHE"] = _CACHE
    if job.trigger == "always":
        results = ", ".join(f"dependencies.{name}.result" for name in job.needs)
        variables["anyFailed"] = f"$[ or(in('Failed', {results}), in('Canceled', {results})) ]"
    return variables


def _plan_output(job: CiJob, name: str) -> str:
    jobs = f"stageDependencies.{_BUILD_STAGE}" if job.trigger in _RELEASING else "dependencies"
    return f"{jobs}.plan.outputs['plan.{name}']"


def _needs(job: CiJob) -> Sequence[str]:
    """Return a job's `dependsOn`. An upload waits for a whole stage, and the upload's check only for the upload."""
    if job.publishes_to:
        return ()
    return job.needs[-1:] if job.trigger in _RELEASING else job.needs


def _condition(job: CiJob) -> str | None:
    if job.trigger == "planned":
        return f"and({_AFTER[job.runs_after]}, ne({_plan_output(job, job.id)}, ''))"
    return "always()" if job.trigger == "always" else None


def _declared_pools(job: CiJob) -> Document:
    """Return a matrix job's `uses` key. Azure authorises pools before the run, when the matrix is still unknown."""
    if not job.is_matrix:
        return {}
    pools: list[object] = [_plain(machine.names[0]) for machine in job.own_machines]
    chosen = ["${{ parameters.pool }}"]
    if not pools:
        return {_IF_POOL_IS_CHOSEN: {"uses": {"pools": chosen}}} if job.compiles else {}
    return {"uses": {"pools": [*pools, {_IF_POOL_IS_CHOSEN: chosen} if job.compiles else None]}}


def _pool(machine: Machine | None) -> Document:
    if not machine:
        return {"name": f"$({leg_variable('pool')})", "vmImage": f"$({leg_variable('image')})"}
    return {"vmImage" if machine.hosted_arch else "name": machine.names[0]}


def _for_this_leg(name: str) -> str:
    return name.replace(LEG_NAME, f"$({leg_variable('name')})")


def _steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    submodules = "recursive" if pipeline.ci.submodules else None
    yield {
        "checkout": "self",
        "clean": "true",
        "fetchDepth": "0",
        "fetchTags": "true",
        "submodules": submodules,
        "lfs": "true" if pipeline.uses_lfs else None,
    }
    if job.settings.container:
        yield {"bash": _FIND_USERS_PROGRAMS, "displayName": "Put pip's programs on the PATH"}
    else:
        yield {"task": "UsePythonVersion@0", "inputs": {"versionSpec": "3.13"}}
    if job.compiles:
        yield from _cache_steps(pipeline)
    for step in job.settings.steps:
        if step.run:
            yield {"bash": f"set -eo pipefail\n{_plain(step.run)}", "displayName": _plain(step.name) or None}
    for line in UploadLock(pipeline).commands() if job.publishes_to else [pipeline.install_command]:
        yield {
            "bash": _plain(line),
            "displayName": "Install wheelyard",
            "workingDirectory": _folder(pipeline),
        }
    if job.downloads:
        incoming = f"$(System.DefaultWorkingDirectory)/{_plain(pipeline.wheelhouse)}/{INCOMING}"
        inputs = {"itemPattern": f"{_for_this_leg(job.downloads)}/**", "targetPath": incoming}
        yield {"task": "DownloadPipelineArtifact@2", "inputs": inputs}
    for command in job.commands:
        yield _command_step(pipeline, job, command)
    if job.uploads:
        yield from _upload_steps(pipeline, job)
    if job.trigger == "always":
        yield {
            "bash": "exit 1",
            "displayName": "Fail if any job did",
            "condition": "eq(variables.anyFailed, 'True')",
        }
    yield {"bash": "git clean -ffdx", "displayName": "Clean the workspace", "condition": "always()"}


def _folder(pipeline: Pipeline) -> str | None:
    return _plain(pipeline.working_folder) if pipeline.working_folder else None


def _cache_steps(pipeline: Pipeline) -> Iterator[Document]:
    """Yield a cache task for each folder, since a task takes only one. `store` has built dependencies and tools."""
    conditions = ["succeeded()", f"not({_IS_TAG})"]
    if pipeline.ci.nightly and pipeline.ci.nightly_publish:
        conditions.append(f"not({_IS_SCHEDULED})")
    for name in ("ccache", "store"):
        stem = _for_this_leg(f'wheelyard | "{pipeline.project_name}" | {name} | "{LEG_NAME}"')
        inputs = {"key": f'{stem} | "$(Build.BuildId)"', "restoreKeys": stem, "path": f"{_CACHE}/{name}"}
        yield {"task": "Cache@2", "condition": f"and({', '.join(conditions)})", "inputs": inputs}
    # The cache task fails the job if its folder was never made.
    yield {"bash": 'mkdir -p "$WHEELYARD_CACHE"/{ccache,store}', "displayName": "Make the cache's folders"}


def _command_step(pipeline: Pipeline, job: CiJob, command: Command) -> Document:
    env = {name: _plain(value) for name, value in job.settings.environment.items()}
    if "WHEELYARD_OPTIONS" in env:
        env["WHEELYARD_OPTIONS"] = f"$(WHEELYARD_OPTIONS) {env['WHEELYARD_OPTIONS']}"
    login = [name for name in _LOGIN if job.publishes_to and name not in env]
    env |= {name: f"$({name})" for name in [*login, *job.settings.secrets]}
    condition = None
    if command.only_if:
        status = "succeededOrFailed()" if command.even_after_failure else "succeeded()"
        condition = f"and({status}, ne(variables.{leg_variable(command.only_if)}, ''))"
    return {
        "bash": _plain(command.line),
        "name": "plan" if job.trigger == "start" and command is job.commands[-1] else None,
        "displayName": _plain(command.line),
        "condition": condition,
        "workingDirectory": _folder(pipeline),
        "env": env if env and command.is_nox else None,
    }


def _upload_steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    outgoing = "$(Build.ArtifactStagingDirectory)"
    patterns = [path if "." in path else f"{path}/**".lstrip("/") for path in job.uploads]
    inputs = {
        "SourceFolder": _plain(pipeline.wheelhouse),
        "Contents": "\n".join(patterns),
        "TargetFolder": outgoing,
    }
    yield {"task": "CopyFiles@2", "condition": "always()", "inputs": inputs}
    # Azure never lets an artifact be replaced.
    name = f"{_for_this_leg(job.artifact)}-$(System.JobAttempt)"
    yield {"publish": outgoing, "artifact": name, "condition": "always()"}


def _plain(text: object) -> str:
    """Escape a user's text so that Azure evaluates nothing in it but the macros of Azure's own variables."""
    return _START_OF_A_MACRO.sub(_DOLLAR, str(text)).replace("${{", "${{ '$' }}{{")


class Azure(Provider):
    name = "azure"
    machine_key = "pool"

    def event(self) -> Event | None:
        env = os.environ
        if not env.get("TF_BUILD"):
            return None
        pull_request = env.get("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER") or env.get(
            "SYSTEM_PULLREQUEST_PULLREQUESTID"
        )
        return Event(
            service=self.name,
            name=_EVENT_NAMES.get(env.get("BUILD_REASON", ""), "push"),
            run_number=run_number(env.get("BUILD_BUILDID", "")),
            ref=full_ref(env.get("SYSTEM_PULLREQUEST_TARGETBRANCH") or env.get("BUILD_SOURCEBRANCH", "")),
            pull_request=pull_request or "",
            head=env.get("SYSTEM_PULLREQUEST_SOURCECOMMITID", ""),
            from_fork=env.get("SYSTEM_PULLREQUEST_ISFORK") == "True",
            job=Place(f"Azure job {'/'.join(env.get(name, '') for name in _JOB_NAMES)}"),
        )

    def annotate_error(self, text: str) -> None:
        send(f"##vso[task.logissue type=error]{escape(text, _PERCENT)}")

    def fold(self, title: str, text: str) -> None:
        harmless = text.replace("##vso[", "## vso[").replace("##[", "## [")
        send(f"##[group]{escape(title, _PERCENT)}", harmless, "##[endgroup]")

    def set_output(self, name: str, value: str) -> None:
        if self.event():
            send(f"##vso[task.setvariable variable={name};isOutput=true]{escape(value, _PERCENT)}")

    def summarise(self, markdown: str) -> None:
        """Do nothing: on Azure the HTML report is an artifact, and there is no summary."""

    def hosted_machine(self, target: Target) -> Machine | None:
        return Machine((target.azure_image,), "x86_64") if target.azure_image else None

    def own_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine((settings.pool,)) if settings.pool else None

    def own_test_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine((settings.verify_pool,)) if settings.verify_pool else None

    def has_upload_login(self, ci: CiSettings, settings: CiJobSettings) -> bool:
        return True  # the job always asks for `_LOGIN`

    def waived(self, ci: CiSettings) -> Sequence[str]:
        return ci.azure_waive

    def outputs(self, pipeline: Pipeline) -> dict[str, str]:
        outputs = {}
        for job in JobGraph(pipeline, self).jobs():
            legs = [_in_chosen_pool(leg) for leg in job.legs] if job.compiles else job.legs
            if legs:
                outputs[job.id] = json.dumps(
                    {leg.name.replace("-", "__"): _matrix_entry(leg) for leg in legs}
                )
            elif job.trigger == "planned" and not job.is_matrix and job.is_wanted:
                outputs[job.id] = "true"
        if _is_release(pipeline):
            outputs[RELEASE_OUTPUT] = "true"
        return outputs

    def paths(self, pipeline: Pipeline) -> list[str]:
        entry = pipeline.own_file(pipeline.ci.azure_file)
        return [str(entry), str(entry.with_stem(f"{entry.stem}-template"))]

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        entry, included = self.paths(pipeline)
        jobs = JobGraph(pipeline, self).jobs()
        return {
            entry: entry_file(pipeline, jobs, PurePosixPath(included).name),
            included: template(pipeline, jobs),
        }


def _is_release(pipeline: Pipeline) -> bool:
    """Return whether a release tag was pushed. A run that someone starts by hand on a tag is not a release."""
    event = pipeline.event
    is_pushed_tag = event.name == "push" and event.ref.startswith("refs/tags/")
    return is_pushed_tag and matches_filter(event.ref.removeprefix("refs/tags/"), pipeline.ci.tags)


def _in_chosen_pool(leg: Leg) -> Leg:
    """Return a Linux leg moved to the pool that the template's `pool` parameter names, if that is set."""
    pool = os.environ.get(POOL_VARIABLE, "default")
    if pool == "default" or leg.system != "linux":
        return leg
    return dataclasses.replace(leg, machine=Machine((pool,)), emulate=False)


def _matrix_entry(leg: Leg) -> dict[str, str]:
    name = leg.machine.names[0]
    machine = (
        {"pool": _HOSTED_POOL, "image": name} if leg.machine.hosted_arch else {"pool": name, "image": ""}
    )
    return {leg_variable(key): value for key, value in (leg.variables | machine).items()}
