"""The pipeline as Azure's YAML: a template that any pipeline can include, and one that does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from wheelyard.ci.jobs import CiJob
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers.provider import Document, as_yaml, container, hosted
from wheelyard.config.automation import CiSettings
from wheelyard.config.values import BuildType
from wheelyard.targets import table

_JOB_START = "  - job: "
_CACHE = "$(Pipeline.Workspace)/wheelyard"
_IS_TAG = "startsWith(variables['Build.SourceBranch'], 'refs/tags/')"
_IS_SCHEDULED = "eq(variables['Build.Reason'], 'Schedule')"
# Each is a session's option, or empty. Azure's expressions have no conditional, so they replace text.
_OPTION_VARIABLES = {
    "buildTypeOption": "${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}",
    "architectureOption": (
        "${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}"
    ),
    "nightlyOption": f"$[ replace(replace({_IS_SCHEDULED}, 'True', '--nightly'), 'False', '') ]",
}
_MERGE_SCRIPT = 'mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done'


def entry(ci: CiSettings, template_name: str) -> str:
    """The file with the triggers, which a template cannot hold."""
    parameters = _parameters()
    handed_on = {item["name"]: f"${{{{ parameters.{item['name']} }}}}" for item in parameters}
    document = {
        "trigger": _trigger(ci),
        "pr": {"autoCancel": str(ci.cancel_superseded).lower(), "branches": {"include": ["*"]}},
        "schedules": _schedules(ci),
        "parameters": parameters,
        "jobs": [{"template": template_name, "parameters": handed_on}],
    }
    return as_yaml(document, _JOB_START)


def template(pipeline: Pipeline) -> str:
    jobs = [_job(pipeline, job) for job in pipeline.jobs()]
    return as_yaml({"parameters": _parameters(), "jobs": jobs}, _JOB_START)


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
            "values": ["all", *table.architectures()],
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
    trigger: Document = {}
    if ci.branches:
        trigger["branches"] = {"include": [pattern.replace("**", "*") for pattern in ci.branches]}
    if ci.tags:
        trigger["tags"] = {"include": ci.tags}
    return trigger or "none"


def _schedules(ci: CiSettings) -> list[Document] | None:
    if not ci.nightly:
        return None
    return [
        {"cron": ci.nightly, "displayName": "Nightly", "branches": {"include": ci.branches[:1] or ["main"]}}
    ]


def _job(pipeline: Pipeline, job: CiJob) -> Document:
    variables = dict(_OPTION_VARIABLES)
    if job.trigger == "always":
        failures = ", ".join(f"in(dependencies.{name}.result, 'Failed', 'Canceled')" for name in job.needs)
        variables["results"] = f"$[ or(false, {failures}) ]"
    return {
        "job": job.id,
        "dependsOn": job.needs or None,
        "condition": _condition(job),
        "pool": _pool(job),
        "timeoutInMinutes": str(job.settings.timeout),
        "workspace": {"clean": "all"},
        "container": container(job.settings),
        "strategy": {"matrix": f"$[ {_plan_output(job)} ]"} if job.is_sharded else None,
        "variables": variables,
        "steps": list(_steps(pipeline, job)),
    }


def _plan_output(job: CiJob) -> str:
    return f"dependencies.plan.outputs['plan.{job.id}']"


def _condition(job: CiJob) -> str | None:
    if job.trigger == "start":
        return None
    if job.trigger == "always":
        return "always()"
    if job.trigger == "planned":
        return f"and(not(failed()), not(canceled()), ne({_plan_output(job)}, ''))"
    occasion = _IS_TAG if job.trigger == "release" else _IS_SCHEDULED
    return f"and(not(canceled()), eq(dependencies.{job.needs[0]}.result, 'Succeeded'), {occasion})"


def _pool(job: CiJob) -> Document:
    if job.settings.pool:
        pool = {"name": job.settings.pool}
    else:
        pool = {"vmImage": hosted(job, job.platform.target.azure_image, "Azure", "pool")}
    if job.compiles and job.platform.system == "linux":
        return {
            "${{ if eq(parameters.pool, 'default') }}": pool,
            "${{ else }}": {"name": "${{ parameters.pool }}"},
        }
    return pool


def _steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    shard = "$(shard)" if job.is_sharded else "1"
    submodules = "recursive" if pipeline.ci.submodules else None
    yield {"checkout": "self", "clean": "true", "fetchDepth": "0", "submodules": submodules}
    if not job.settings.container:
        yield {"task": "UsePythonVersion@0", "inputs": {"versionSpec": "3.13"}}
    if job.compiles:
        yield from _cache_steps(job, shard)
    if job.downloads:
        yield from _download_steps(pipeline, job)
    if not job.settings.pool and (command := job.emulator_command("x86_64")):
        yield {"bash": command, "displayName": f"Emulate {job.platform.arch}"}
    for step in job.settings.steps:
        if step.run:
            yield {"bash": step.run, "displayName": step.name or None}
    yield {
        "bash": pipeline.install_command,
        "displayName": "Install wheelyard",
        "workingDirectory": pipeline.working_folder,
    }
    yield from _session_steps(pipeline, job)
    if job.uploads:
        yield from _upload_steps(pipeline, job, shard)
    if job.trigger == "always":
        yield {
            "bash": "exit 1",
            "displayName": "Fail if any job did",
            "condition": "eq(variables.results, 'True')",
        }
    yield {"bash": "git clean -ffdx", "displayName": "Clean the workspace", "condition": "always()"}


def _cache_steps(job: CiJob, shard: str) -> Iterator[Document]:
    inputs = {
        "key": f'wheelyard | {job.id} | "{shard}" | "$(Build.SourceVersion)"',
        "restoreKeys": f"wheelyard | {job.id}",
        "path": f"{_CACHE}/ccache",
    }
    yield {"task": "Cache@2", "condition": f"not({_IS_TAG})", "inputs": inputs}
    # The cache task fails the job if its folder was never made.
    yield {
        "bash": 'mkdir -p "$FOLDER"',
        "displayName": "Make the cache's folder",
        "env": {"FOLDER": inputs["path"]},
    }


def _download_steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    incoming = "$(Pipeline.Workspace)/incoming"
    inputs = {"itemPattern": f"{job.download_pattern}/**", "targetPath": incoming}
    yield {"task": "DownloadPipelineArtifact@2", "inputs": inputs}
    folders = {"FROM": incoming, "TO": pipeline.wheelhouse}
    yield {"bash": _MERGE_SCRIPT, "displayName": "Merge the wheelhouses", "env": folders}


def _session_steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    env = _environment(pipeline, job)
    for number, command in enumerate(job.commands, 1):
        is_last = number == len(job.commands)
        yield {
            "bash": command,
            "name": "plan" if is_last and job.trigger == "start" else None,
            "displayName": command,
            "workingDirectory": pipeline.working_folder,
            "env": env,
            "condition": "succeededOrFailed()" if is_last and job.ends_with_tests else None,
        }


def _environment(pipeline: Pipeline, job: CiJob) -> dict[str, str]:
    options = ["$(buildTypeOption)", "$(architectureOption)"]
    if pipeline.ci.nightly:
        options.append("$(nightlyOption)")
    options.append("${{ parameters.extraArguments }}")
    if job.is_sharded:
        options.append("$(options)")
    env = {name: str(value) for name, value in job.settings.environment.items()}
    env |= {name: f"$({name})" for name in job.settings.secrets}
    env["WHEELYARD_OPTIONS"] = " ".join(options)
    if job.compiles:
        env["WHEELYARD_CACHE"] = _CACHE
    return env


def _upload_steps(pipeline: Pipeline, job: CiJob, shard: str) -> Iterator[Document]:
    outgoing = "$(Build.ArtifactStagingDirectory)"
    patterns = [path if "." in path else f"{path}/**".lstrip("/") for path in job.uploads]
    inputs = {"SourceFolder": pipeline.wheelhouse, "Contents": "\n".join(patterns), "TargetFolder": outgoing}
    yield {"task": "CopyFiles@2", "condition": "always()", "inputs": inputs}
    yield {
        "publish": outgoing,
        "artifact": f"{job.artifact_name(shard)}-$(System.JobAttempt)",
        "condition": "always()",
    }
