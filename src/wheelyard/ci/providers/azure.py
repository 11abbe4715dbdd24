"""The pipeline for Azure Pipelines: a template that any pipeline can include, and one that does."""

from __future__ import annotations

from typing import Any, get_args

from wheelyard.ci.pipeline import Job, Pipeline
from wheelyard.config.values import BuildType
from wheelyard.targets import table

_CACHE = "$(Pipeline.Workspace)/wheelyard"
_PARAMETERS: list[dict[str, Any]] = [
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
_WHEN = {
    "start": None,
    "always": "always()",
    "release": "startsWith(variables['Build.SourceBranch'], 'refs/tags/')",
    "nightly": "eq(variables['Build.Reason'], 'Schedule')",
}


def entry(pipeline: Pipeline, template_name: str) -> dict[str, Any]:
    ci = pipeline.ci
    branches = {"include": [pattern.replace("**", "*") for pattern in ci.branches]} if ci.branches else None
    given = {item["name"]: f"${{{{ parameters.{item['name']} }}}}" for item in _PARAMETERS}
    return {
        "trigger": {"branches": branches, "tags": {"include": ci.tags} if ci.tags else None}
        if branches or ci.tags
        else "none",
        "pr": {"autoCancel": str(ci.cancel_superseded).lower(), "branches": {"include": ["*"]}},
        "schedules": [
            {
                "cron": ci.nightly,
                "displayName": "Nightly",
                "branches": {"include": ci.branches[:1] or ["main"]},
            }
        ]
        if ci.nightly
        else None,
        "parameters": _PARAMETERS,
        "jobs": [{"template": template_name, "parameters": given}],
    }


def template(pipeline: Pipeline) -> dict[str, Any]:
    return {"parameters": _PARAMETERS, "jobs": [_job(pipeline, job) for job in pipeline.jobs()]}


def _condition(job: Job) -> str | None:
    if job.when == "planned":
        return f"and(not(failed()), not(canceled()), ne(dependencies.plan.outputs['plan.{job.id}'], ''))"
    if job.when in ("release", "nightly"):
        return f"and(not(canceled()), eq(dependencies.{job.needs[0]}.result, 'Succeeded'), {_WHEN[job.when]})"
    return _WHEN[job.when]


def _job(pipeline: Pipeline, job: Job) -> dict[str, Any]:
    settings = job.settings
    pool: dict[str, Any] = (
        {"name": settings.pool} if settings.pool else {"vmImage": job.platform.target.azure_image}
    )
    if job.compiles and job.platform.system == "linux":
        pool = {
            "${{ if eq(parameters.pool, 'default') }}": pool,
            "${{ else }}": {"name": "${{ parameters.pool }}"},
        }
    variables = {
        "buildTypeOption": "${{ replace(format('--build-type={0}', parameters.buildType), '--build-type=default', '') }}",
        "architectureOption": "${{ replace(format('--architecture={0}', parameters.architecture), '--architecture=all', '') }}",
        "nightlyOption": "$[ replace(replace(eq(variables['Build.Reason'], 'Schedule'), 'True', '--nightly'), 'False', '') ]",
    }
    if job.when == "always":
        results = ", ".join(f"in(dependencies.{name}.result, 'Failed', 'Canceled')" for name in job.needs)
        variables["results"] = f"$[ or(false, {results}) ]"
    return {
        "job": job.id,
        "dependsOn": job.needs or None,
        "condition": _condition(job),
        "pool": pool,
        "timeoutInMinutes": str(settings.timeout),
        "workspace": {"clean": "all"},
        "container": {"image": settings.container, "volumes": settings.mounts or None}
        if settings.container
        else None,
        "strategy": {"matrix": f"$[ dependencies.plan.outputs['plan.{job.id}'] ]"} if job.sharded else None,
        "variables": variables,
        "steps": _steps(pipeline, job),
    }


def _steps(pipeline: Pipeline, job: Job) -> list[dict[str, Any] | None]:
    settings, shard = job.settings, "$(shard)" if job.sharded else "1"
    folder = None if pipeline.folder == "." else pipeline.folder
    options = [
        "$(buildTypeOption) $(architectureOption)",
        *(["$(nightlyOption)"] if pipeline.ci.nightly else []),
    ]
    options += ["${{ parameters.extraArguments }}", *(["$(options)"] if job.sharded else [])]
    env = {name: str(value) for name, value in settings.environment.items()} | {
        name: f"$({name})" for name in settings.secrets
    }
    env |= {"WHEELYARD_OPTIONS": " ".join(options)} | ({"WHEELYARD_CACHE": _CACHE} if job.compiles else {})
    incoming, outgoing = "$(Pipeline.Workspace)/incoming", "$(Build.ArtifactStagingDirectory)"
    pattern = "wheelhouse-*/**" if job.takes == "*" else f"wheelhouse-{job.takes}-*/**"
    kept = "\n".join(f"{name}/**".lstrip("/") if "." not in name else name for name in job.keeps)
    name = "report" if job.when == "always" else f"wheelhouse-{job.id}-{shard}"
    cache = {
        "key": f'wheelyard | {job.id} | "{shard}" | "$(Build.SourceVersion)"',
        "restoreKeys": f"wheelyard | {job.id}",
        "path": f"{_CACHE}/ccache",
    }
    steps: list[dict[str, Any] | None] = [
        {
            "checkout": "self",
            "clean": "true",
            "fetchDepth": "0",
            "submodules": "recursive" if pipeline.ci.submodules else None,
        },
        None if settings.container else {"task": "UsePythonVersion@0", "inputs": {"versionSpec": "3.13"}},
        {"task": "Cache@2", "condition": f"not({_WHEN['release']})", "inputs": cache}
        if job.compiles
        else None,
    ]
    if job.compiles:  # the cache task fails the job if its folder was never made
        steps.append(
            {
                "bash": 'mkdir -p "$FOLDER"',
                "displayName": "Make the cache's folder",
                "env": {"FOLDER": cache["path"]},
            }
        )
    if job.takes:
        steps.append(
            {"task": "DownloadPipelineArtifact@2", "inputs": {"itemPattern": pattern, "targetPath": incoming}}
        )
        merge = 'mkdir -p "$TO"; for part in "$FROM"/*/; do [ ! -d "$part" ] || cp -R "$part." "$TO"; done'
        steps.append(
            {
                "bash": merge,
                "displayName": "Merge the wheelhouses",
                "env": {"FROM": incoming, "TO": pipeline.wheelhouse},
            }
        )
    steps += [{"bash": step.run, "displayName": step.name or None} for step in settings.steps if step.run]
    steps.append({"bash": pipeline.install, "displayName": "Install wheelyard", "workingDirectory": folder})
    for command in job.commands:
        last = job.when == "start" and command == job.commands[-1]
        steps.append(
            {
                "bash": command,
                "name": "plan" if last else None,
                "displayName": command,
                "workingDirectory": folder,
                "env": env,
            }
        )
    if job.ends_with_tests:
        steps[-1] = {**(steps[-1] or {}), "condition": "succeededOrFailed()"}
    if job.keeps:
        copy = {"SourceFolder": pipeline.wheelhouse, "Contents": kept, "TargetFolder": outgoing}
        steps.append({"task": "CopyFiles@2", "condition": "always()", "inputs": copy})
        steps.append(
            {"publish": outgoing, "artifact": f"{name}-$(System.JobAttempt)", "condition": "always()"}
        )
    if job.when == "always":
        steps.append(
            {
                "bash": "exit 1",
                "displayName": "Fail if any job did",
                "condition": "eq(variables.results, 'True')",
            }
        )
    return [
        *steps,
        {"bash": "git clean -ffdx", "displayName": "Clean the workspace", "condition": "always()"},
    ]
