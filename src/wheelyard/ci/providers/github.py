"""The pipeline as a GitHub Actions workflow."""

from __future__ import annotations

import dataclasses
from typing import Any, get_args

from wheelyard.base.errors import ConfigError
from wheelyard.ci.pipeline import Job, Pipeline
from wheelyard.config.values import BuildType

ACTIONS = {
    "checkout": ("3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    "setup-python": ("6d4fd22b20465ccc0f7354476588e8df7c9ca0e0", "v7.1.0"),
    "cache": ("55cc8345863c7cc4c66a329aec7e433d2d1c52a9", "v6.1.0"),
    "upload-artifact": ("043fb46d1a93c77aae656e7c1c64a875d1fc6a0a", "v7.0.1"),
    "download-artifact": ("3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
}
_CACHE = "${{ runner.temp }}/wheelyard"
_TAG = "github.event_name == 'push' && startsWith(github.ref, 'refs/tags/')"
_FROM_FORK = "github.event.pull_request.head.repo.full_name != github.repository"
_NOTHING_FAILED = (
    "!cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')"
)


def _use(action: str, inputs: dict[str, Any], condition: str | None = None) -> dict[str, Any]:
    return {"if": condition, "uses": f"actions/{action}@{ACTIONS[action][0]}", "with": inputs}


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _plain(text: object) -> str:
    """Users' text, with nothing in it that the service would evaluate."""
    return str(text).replace("${{", "${{ '${{' }}")


def _all(*conditions: str | None) -> str | None:
    return "${{ " + " && ".join(filter(None, conditions)) + " }}" if any(conditions) else None


def _owner(pipeline: Pipeline) -> str | None:
    return pipeline.ci.owner and f"github.repository_owner == {_literal(pipeline.ci.owner)}"


def _options(pipeline: Pipeline) -> str:
    parts = ["${{ github.event_name == 'schedule' && '--nightly' || '' }}"] if pipeline.ci.nightly else []
    parts += (
        ["${{ inputs.build_type && format('--build-type={0}', inputs.build_type) || '' }}"]
        if pipeline.ci.manual
        else []
    )
    return " ".join(parts)


def workflow(pipeline: Pipeline) -> dict[str, Any]:
    ci, jobs = pipeline.ci, pipeline.jobs()
    by_label = (
        ci.pull_request_label
        or pipeline.context.config.affected.by == "labels"
        or pipeline.context.config.affected.skip_labels
    )
    build_type = {
        "description": "The CMake build type",
        "type": "choice",
        "default": "Release",
        "options": get_args(BuildType),
    }
    return {
        "name": "wheelyard",
        "on": {
            "push": {"branches": ci.branches or None, "tags": ci.tags or None}
            if ci.branches or ci.tags
            else None,
            "pull_request": {
                "types": [
                    "opened",
                    "reopened",
                    "synchronize",
                    *(["labeled", "unlabeled"] if by_label else []),
                ]
            },
            "merge_group": {} if ci.merge_queue else None,
            "workflow_dispatch": {"inputs": {"build_type": build_type}} if ci.manual else None,
            "schedule": [{"cron": ci.nightly}] if ci.nightly else None,
        },
        **_shared(pipeline),
        "env": {"WHEELYARD_OPTIONS": _options(pipeline)} if _options(pipeline) else None,
        "jobs": {job.id: _job(pipeline, job, jobs) for job in jobs},
    }


def _shared(pipeline: Pipeline) -> dict[str, Any]:
    # Outside a pull request each run is a group of its own, so it neither waits nor is cancelled.
    group = "${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}"
    return {
        "permissions": {},
        "concurrency": {"group": group, "cancel-in-progress": True}
        if pipeline.ci.cancel_superseded
        else None,
        "defaults": {
            "run": {"shell": "bash", "working-directory": None if pipeline.folder == "." else pipeline.folder}
        },
    }


def _condition(pipeline: Pipeline, job: Job) -> str | None:
    trusted = None
    if pipeline.ci.owner and "self-hosted" in job.settings.runner:
        if job.when == "always":  # GitHub counts a required check that was skipped as passed
            where = pipeline.context.project.where("ci.jobs.status")
            raise ConfigError(
                f"{where}: it must run for forks' pull requests too", "Give it a hosted `runner`."
            )
        label = pipeline.ci.pull_request_label
        allowed = f" || contains(github.event.pull_request.labels.*.name, {_literal(label)})" if label else ""
        trusted = f"(github.event_name != 'pull_request' || {_FROM_FORK.replace('!=', '==')}{allowed})"
    own = {
        "start": None,
        "planned": f"{_NOTHING_FAILED} && needs.plan.outputs.{job.id} != ''",
        "always": "always()",
        "release": f"!cancelled() && needs.{job.needs[0] if job.needs else ''}.result == 'success' && {_TAG}",
        "nightly": f"!cancelled() && needs.{job.needs[0] if job.needs else ''}.result == 'success' && github.event_name == 'schedule'",
    }
    return _all(own[job.when], None if job.when == "planned" else _owner(pipeline), trusted)


def _job(pipeline: Pipeline, job: Job, jobs: list[Job]) -> dict[str, Any]:
    settings = job.settings
    runner = settings.runner or [job.platform.target.github_runner]
    planned = {
        other.id: f"${{{{ steps.plan.outputs.{other.id} }}}}" for other in jobs if other.when == "planned"
    }
    trusted_publishing = job.uploads_to and "TWINE_PASSWORD" not in settings.secrets
    return {
        "needs": job.needs or None,
        "if": _condition(pipeline, job),
        "runs-on": runner[0] if len(runner) == 1 else runner,
        "timeout-minutes": settings.timeout,
        "permissions": {"contents": "read", "id-token": "write" if trusted_publishing else None},
        "environment": job.uploads_to or None,
        "container": {"image": settings.container, "volumes": settings.mounts or None}
        if settings.container
        else None,
        "strategy": {
            "fail-fast": False,
            "matrix": {"include": f"${{{{ fromJSON(needs.plan.outputs.{job.id}) }}}}"},
        }
        if job.sharded
        else None,
        "outputs": planned if job.when == "start" else None,
        "steps": _steps(pipeline, job),
    }


def _steps(pipeline: Pipeline, job: Job) -> list[dict[str, Any] | None]:
    settings, shard = job.settings, "${{ matrix.shard }}" if job.sharded else "1"
    history = pipeline.filters or pipeline.context.tree.git_description
    checkout = {
        "persist-credentials": False,
        "fetch-depth": 0 if history else None,
        "submodules": "recursive" if pipeline.ci.submodules else None,
    }
    cache = {
        "path": "\n".join(f"{_CACHE}/{name}" for name in ("ccache", "zig", "store/dependency-*")),
        "key": f"wheelyard-{job.id}-{shard}-${{{{ github.sha }}}}",
        "restore-keys": f"wheelyard-{job.id}-",
        # A release compiles afresh: what another run left in a cache must not reach users.
        "lookup-only": "${{ startsWith(github.ref, 'refs/tags/') }}",
    }
    pattern = "wheelhouse-*" if job.takes == "*" else f"wheelhouse-{job.takes}-*"
    env = {name: _plain(value) for name, value in settings.environment.items()}
    env |= {name: f"${{{{ secrets.{name} }}}}" for name in settings.secrets}
    env |= {"WHEELYARD_CACHE": _CACHE} if job.compiles else {}
    env |= (
        {"WHEELYARD_OPTIONS": f"{_options(pipeline)} ${{{{ matrix.options }}}}".strip()}
        if job.sharded
        else {}
    )
    work = [
        {
            "id": "plan" if job.when == "start" and command == job.commands[-1] else None,
            "run": _plain(command),
            "env": env or None,
        }
        for command in job.commands
    ]
    if job.ends_with_tests:
        work[-1] = {"if": "${{ !cancelled() }}", **work[-1]}
    kept = {
        "name": "report" if job.when == "always" else f"wheelhouse-{job.id}-{shard}",
        "path": "\n".join(f"{pipeline.wheelhouse}/{name}" for name in job.keeps),
        "overwrite": True,
        "if-no-files-found": "ignore",
    }
    failed = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') || needs.plan.result != 'success'"
    return [
        _use("checkout", checkout),
        None if settings.container else _use("setup-python", {"python-version": "3.13"}),
        _use("cache", cache) if job.compiles else None,
        _use("download-artifact", {"pattern": pattern, "merge-multiple": True, "path": pipeline.wheelhouse})
        if job.takes
        else None,
        *(
            {"name": s.name or None, "run": s.run or None, "uses": s.uses or None, "with": s.inputs or None}
            for s in settings.steps
        ),
        {"name": "Install wheelyard", "run": _plain(pipeline.install)},
        *work,
        _use("upload-artifact", kept, "always()") if job.keeps else None,
        {"name": "Fail if any job did", "if": _all(failed), "run": "exit 1"}
        if job.when == "always"
        else None,
    ]


def preview(pipeline: Pipeline) -> dict[str, Any]:
    """A fork's job has no secrets, and starts only at the moment of labelling, so a later push needs that anew."""
    docs, settings = pipeline.context.config.docs, pipeline.settings("docs")
    projects = [project for project in (docs.main, *docs.subprojects.values()) if project]
    secrets = tuple(
        dict.fromkeys([*settings.secrets, *(name for project in projects for name in project.secrets)])
    )
    labelled = f"github.event.action == 'labeled' && github.event.label.name == {_literal(docs.label)}"
    variants = {
        "docs": (secrets, f"{_FROM_FORK.replace('!=', '==')} && github.event.action != 'labeled'"),
        "docs_from_fork": ((), f"{_FROM_FORK} && {labelled}"),
    }
    command = pipeline.nox("docs", *(["--affected"] if docs.components else []))
    jobs = {}
    for name, (given, condition) in variants.items():
        job = Job(name, [command], dataclasses.replace(settings, secrets=given), keeps=("docs", "logs"))
        jobs[name] = _job(pipeline, job, []) | {"if": _all(condition, _owner(pipeline))}
    trigger = {"types": ["opened", "reopened", "synchronize", "labeled"], "paths": docs.paths or None}
    shared = _shared(pipeline)
    if shared["concurrency"]:  # another label must not cancel the preview
        shared["concurrency"]["group"] += "-${{ github.event.label.name }}"
    return {"name": "wheelyard docs", "on": {"pull_request": trigger}, **shared, "jobs": jobs}
