"""The pipeline as Azure's YAML: its jobs, and a template that any pipeline can include."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from wheelyard.ci.job_graph import TAGS_OUTPUT
from wheelyard.ci.jobs import LEG_NAME, CiJob, Command
from wheelyard.ci.pipeline import Machine, Pipeline
from wheelyard.ci.provider import Document, as_yaml, container
from wheelyard.ci.upload_lock import UploadLock
from wheelyard.project import git, targets
from wheelyard.project.values import BuildType
from wheelyard.records.workspace import INCOMING

POOL_VARIABLE = "WHEELYARD_CI_POOL"
"""It takes the template's `pool` to the plan job, which gives each leg its machine."""
BUILD_STAGE = "build"
RELEASING = ("release", "nightly")
"""The triggers whose jobs are in stages of their own."""
_IF_POOL_IS_CHOSEN = "${{ if ne(parameters.pool, 'default') }}"
_CACHE = "$(Pipeline.Workspace)/wheelyard"
_IS_TAG = "startsWith(variables['Build.SourceBranch'], 'refs/tags/')"
IS_SCHEDULED = "eq(variables['Build.Reason'], 'Schedule')"
_AFTER = {
    "success": "succeeded()",
    "no failure": "not(canceled()), not(failed())",
    "anything": "not(canceled())",
}
# Each is a session's option, or empty. Azure's expressions have no conditional, so they replace text.
_OPTION_VARIABLES = {
    "buildTypeOption": "${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}",
    "architectureOption": (
        "${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}"
    ),
}
_NIGHTLY_OPTION = f"$[ replace(replace({IS_SCHEDULED}, 'True', '--nightly'), 'False', '') ]"
_DOLLAR = "$(dollar)"
_START_OF_A_MACRO = re.compile(r"\$(?=\()(?!\((?:Agent|Build|Pipeline|System)\.[\w.]+\))")
_LOGIN = ("TWINE_USERNAME", "TWINE_PASSWORD")
# In a container the steps are not root's, so pip installs there.
_FIND_USERS_PROGRAMS = 'echo "##vso[task.prependpath]$HOME/.local/bin"'


def template(pipeline: Pipeline, jobs: Sequence[CiJob]) -> str:
    building = [job for job in jobs if job.trigger not in RELEASING]
    return as_yaml({"parameters": parameters()}, described(pipeline, building))


def described(pipeline: Pipeline, jobs: Sequence[CiJob]) -> list[tuple[str, object]]:
    """As `as_yaml` takes them."""
    return [(job.purpose, [_job(pipeline, job)]) for job in jobs]


def leg_variable(name: str) -> str:
    """A matrix's values are variables of the job, and so of every process in it."""
    return f"matrix_{name}"


def _plain(text: object) -> str:
    """Users' text, with nothing in it that the service would evaluate but the macros of its own variables."""
    return _START_OF_A_MACRO.sub(_DOLLAR, str(text)).replace("${{", "${{ '$' }}{{")


def parameters() -> list[Document]:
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
    jobs = f"stageDependencies.{BUILD_STAGE}" if job.trigger in RELEASING else "dependencies"
    return f"{jobs}.plan.outputs['plan.{name}']"


def _needs(job: CiJob) -> Sequence[str]:
    """An upload waits for a whole stage, and its check only for the upload."""
    if job.publishes_to:
        return ()
    return job.needs[-1:] if job.trigger in RELEASING else job.needs


def _condition(job: CiJob) -> str | None:
    if job.trigger == "planned":
        return f"and({_AFTER[job.runs_after]}, ne({_plan_output(job, job.id)}, ''))"
    return "always()" if job.trigger == "always" else None


def _declared_pools(job: CiJob) -> Document:
    """Azure authorises pools before the run, when it cannot know those that a matrix will name."""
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
    """The task takes one folder. `store` has the built dependencies, and the tools."""
    conditions = ["succeeded()", f"not({_IS_TAG})"]
    if pipeline.ci.nightly and pipeline.ci.nightly_publish:
        conditions.append(f"not({IS_SCHEDULED})")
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
