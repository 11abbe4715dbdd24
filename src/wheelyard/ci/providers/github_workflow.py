"""The pipeline as GitHub Actions workflows."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import get_args

from wheelyard.base.errors import ConfigError
from wheelyard.ci.jobs import CiJob, settings_for
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers.provider import Document, as_yaml, container, hosted
from wheelyard.config.values import BuildType

# The commit of each of GitHub's own actions, and the release that it is.
_ACTIONS = {
    "checkout": ("3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    "setup-python": ("6d4fd22b20465ccc0f7354476588e8df7c9ca0e0", "v7.1.0"),
    "cache": ("55cc8345863c7cc4c66a329aec7e433d2d1c52a9", "v6.1.0"),
    "upload-artifact": ("043fb46d1a93c77aae656e7c1c64a875d1fc6a0a", "v7.0.1"),
    "download-artifact": ("3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
}
_JOB_START = r"  \w+:\n    (needs|if|runs-on):"
_CACHE = "${{ runner.temp }}/wheelyard"
_IS_TAG = "github.event_name == 'push' && startsWith(github.ref, 'refs/tags/')"
_IS_SCHEDULED = "github.event_name == 'schedule'"
_FROM_FORK = "github.event.pull_request.head.repo.full_name != github.repository"
_NOT_FROM_FORK = "github.event.pull_request.head.repo.full_name == github.repository"
_NOTHING_FAILED = (
    "!cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')"
)
_ANYTHING_FAILED = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') || needs.plan.result != 'success'"
_PULL_REQUEST_ACTIONS = ("opened", "reopened", "synchronize")


def release(pipeline: Pipeline) -> str:
    """The workflow that builds, tests and publishes."""
    jobs = pipeline.jobs()
    rendered = {job.id: _job(pipeline, job, _condition(pipeline, job)) for job in jobs}
    planned = [job.id for job in jobs if job.trigger == "planned"]
    rendered["plan"]["outputs"] = {name: _expression(f"steps.plan.outputs.{name}") for name in planned}
    options = _standing_options(pipeline)
    document = {
        "name": "wheelyard",
        "on": _triggers(pipeline),
        **_workflow_settings(pipeline),
        "env": {"WHEELYARD_OPTIONS": options} if options else None,
        "jobs": rendered,
    }
    return _text(pipeline, document)


def docs_preview(pipeline: Pipeline) -> str:
    """A fork's job has no secrets, and starts only at the moment of labelling, so a later push needs that anew."""
    docs = pipeline.config.docs
    settings = settings_for(pipeline.ci, "docs")
    declared_secrets = [name for project in docs.projects for name in project.secrets]
    command = pipeline.nox("docs", "--affected") if docs.components else pipeline.nox("docs")

    def job(name: str, secrets: tuple[str, ...], condition: str) -> Document:
        own_settings = dataclasses.replace(settings, secrets=secrets)
        described = CiJob(id=name, commands=[command], settings=own_settings, uploads=["docs", "logs"])
        return _job(pipeline, described, _all_of(condition, _in_owners_repository(pipeline)))

    secrets = tuple(dict.fromkeys([*settings.secrets, *declared_secrets]))
    just_labelled = f"github.event.action == 'labeled' && github.event.label.name == {_literal(docs.label)}"
    document = {
        "name": "wheelyard docs",
        "on": {"pull_request": {"types": [*_PULL_REQUEST_ACTIONS, "labeled"], "paths": docs.paths or None}},
        # Another label must not cancel the preview.
        **_workflow_settings(pipeline, group_suffix="-${{ github.event.label.name }}"),
        "jobs": {
            "docs": job("docs", secrets, f"{_NOT_FROM_FORK} && github.event.action != 'labeled'"),
            "docs_from_fork": job("docs_from_fork", (), f"{_FROM_FORK} && {just_labelled}"),
        },
    }
    return _text(pipeline, document)


def _text(pipeline: Pipeline, document: Document) -> str:
    """The YAML, with the comments that a dumper cannot write."""
    text = as_yaml(document, _JOB_START)
    for action, (commit, version) in _ACTIONS.items():
        text = text.replace(
            f"uses: actions/{action}@{commit}\n", f"uses: actions/{action}@{commit} # {version}\n"
        )
    if any("release" in branch for branch in pipeline.ci.branches):
        # zizmor takes a push to such a branch for a release, but only a tag or the schedule uploads.
        text = re.sub(r"(?m)^ +lookup-only: .*", r"\g<0> # zizmor: ignore[cache-poisoning]", text)
    return text


def _expression(text: str) -> str:
    return "${{ " + text + " }}"


def _all_of(*conditions: str | None) -> str | None:
    given = [condition for condition in conditions if condition]
    return _expression(" && ".join(given)) if given else None


def _literal(text: str) -> str:
    """A string in an expression."""
    return "'" + text.replace("'", "''") + "'"


def _plain(text: object) -> str:
    """Users' text, with nothing in it that the service would evaluate."""
    return str(text).replace("${{", "${{ '${{' }}")


def _triggers(pipeline: Pipeline) -> Document:
    ci, affected = pipeline.ci, pipeline.config.affected
    actions = list(_PULL_REQUEST_ACTIONS)
    if ci.pull_request_label or affected.by == "labels" or affected.skip_labels:
        actions += ["labeled", "unlabeled"]
    triggers: Document = {}
    if ci.branches or ci.tags:
        triggers["push"] = {"branches": ci.branches or None, "tags": ci.tags or None}
    triggers["pull_request"] = {"types": actions}
    if ci.merge_queue:
        triggers["merge_group"] = {}
    if ci.manual:
        build_type = {
            "description": "The CMake build type",
            "type": "choice",
            "default": "Release",
            "options": get_args(BuildType),
        }
        triggers["workflow_dispatch"] = {"inputs": {"build_type": build_type}}
    if ci.nightly:
        triggers["schedule"] = [{"cron": ci.nightly}]
    return triggers


def _workflow_settings(pipeline: Pipeline, group_suffix: str = "") -> Document:
    # Outside a pull request each run is a group of its own, so it neither waits nor is cancelled.
    group = "${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}" + group_suffix
    return {
        "permissions": {},
        "concurrency": {"group": group, "cancel-in-progress": True}
        if pipeline.ci.cancel_superseded
        else None,
        "defaults": {"run": {"shell": "bash", "working-directory": pipeline.working_folder}},
    }


def _standing_options(pipeline: Pipeline) -> str:
    """The value of WHEELYARD_OPTIONS, which follows from what started the run."""
    options = []
    if pipeline.ci.nightly:
        options.append(_expression(f"{_IS_SCHEDULED} && '--nightly' || ''"))
    if pipeline.ci.manual:
        options.append(
            _expression("inputs.build_type && format('--build-type={0}', inputs.build_type) || ''")
        )
    return " ".join(options)


def _condition(pipeline: Pipeline, job: CiJob) -> str | None:
    trusted = _from_trusted_source(pipeline, job)
    if job.trigger == "planned":  # the plan job has checked the owner
        return _all_of(f"{_NOTHING_FAILED} && needs.plan.outputs.{job.id} != ''", trusted)
    if job.trigger == "start":
        occasion = None
    elif job.trigger == "always":
        occasion = "always()"
    else:
        event = _IS_TAG if job.trigger == "release" else _IS_SCHEDULED
        occasion = f"!cancelled() && needs.{job.needs[0]}.result == 'success' && {event}"
    return _all_of(occasion, _in_owners_repository(pipeline), trusted)


def _in_owners_repository(pipeline: Pipeline) -> str | None:
    owner = pipeline.ci.owner
    return f"github.repository_owner == {_literal(owner)}" if owner else None


def _from_trusted_source(pipeline: Pipeline, job: CiJob) -> str | None:
    """The owner's own machines run a fork's pull request only once it has the label."""
    if not pipeline.ci.owner or "self-hosted" not in job.settings.runner:
        return None
    if job.trigger == "always":  # GitHub counts a required check that was skipped as passed
        where = pipeline.plan.project.where("ci.jobs.status")
        raise ConfigError(f"{where}: it must run for forks' pull requests too", "Give it a hosted `runner`.")
    alternatives = ["github.event_name != 'pull_request'", _NOT_FROM_FORK]
    if label := pipeline.ci.pull_request_label:
        alternatives.append(f"contains(github.event.pull_request.labels.*.name, {_literal(label)})")
    return f"({' || '.join(alternatives)})"


def _job(pipeline: Pipeline, job: CiJob, condition: str | None) -> Document:
    settings = job.settings
    labels = settings.runner or [hosted(job, job.platform.target.github_runner, "GitHub", "runner")]
    trusted_publishing = job.publishes_to and "TWINE_PASSWORD" not in settings.secrets
    matrix = {"include": _expression(f"fromJSON(needs.plan.outputs.{job.id})")}
    return {
        "needs": job.needs or None,
        "if": condition,
        "runs-on": labels[0] if len(labels) == 1 else labels,
        "timeout-minutes": settings.timeout,
        "permissions": {"contents": "read", "id-token": "write" if trusted_publishing else None},
        "environment": job.publishes_to or None,
        "container": container(settings),
        "strategy": {"fail-fast": False, "matrix": matrix} if job.is_sharded else None,
        "outputs": None,  # the place for the plan job's
        "steps": list(_steps(pipeline, job)),
    }


def _action(name: str, inputs: Document, condition: str | None = None) -> Document:
    commit, _ = _ACTIONS[name]
    return {"if": condition, "uses": f"actions/{name}@{commit}", "with": inputs}


def _steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    shard = _expression("matrix.shard") if job.is_sharded else "1"
    yield _checkout_step(pipeline)
    if not job.settings.container:
        yield _action("setup-python", {"python-version": "3.13"})
    if job.compiles:
        yield _cache_step(job, shard)
    if job.downloads:
        inputs = {"pattern": job.download_pattern, "merge-multiple": True, "path": pipeline.wheelhouse}
        yield _action("download-artifact", inputs)
    hosted_arch = "aarch64" if job.platform.target.github_runner.endswith("-arm") else "x86_64"
    if not job.settings.runner and (command := job.emulator_command(hosted_arch)):
        yield {"name": f"Emulate {job.platform.arch}", "run": command}
    for step in job.settings.steps:
        yield {
            "name": step.name or None,
            "run": step.run or None,
            "uses": step.uses or None,
            "with": step.inputs or None,
        }
    yield {"name": "Install wheelyard", "run": _plain(pipeline.install_command)}
    yield from _session_steps(pipeline, job)
    if job.uploads:
        yield _upload_step(pipeline, job, shard)
    if job.trigger == "always":
        yield {"name": "Fail if any job did", "if": _expression(_ANYTHING_FAILED), "run": "exit 1"}


def _checkout_step(pipeline: Pipeline) -> Document:
    needs_history = pipeline.skips_unaffected or pipeline.version_from_git
    inputs = {
        "persist-credentials": False,
        "fetch-depth": 0 if needs_history else None,
        "submodules": "recursive" if pipeline.ci.submodules else None,
    }
    return _action("checkout", inputs)


def _cache_step(job: CiJob, shard: str) -> Document:
    inputs = {
        "path": "\n".join(f"{_CACHE}/{name}" for name in ("ccache", "zig", "store/dependency-*")),
        "key": f"wheelyard-{job.id}-{shard}-{_expression('github.sha')}",
        "restore-keys": f"wheelyard-{job.id}-",
        # A release compiles afresh: what another run left in a cache must not reach users.
        "lookup-only": _expression("startsWith(github.ref, 'refs/tags/')"),
    }
    return _action("cache", inputs)


def _session_steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    env = {name: _plain(value) for name, value in job.settings.environment.items()}
    env |= {name: _expression(f"secrets.{name}") for name in job.settings.secrets}
    if job.compiles:
        env["WHEELYARD_CACHE"] = _CACHE
    if job.is_sharded:
        env["WHEELYARD_OPTIONS"] = f"{_standing_options(pipeline)} {_expression('matrix.options')}".strip()
    for number, command in enumerate(job.commands, 1):
        is_last = number == len(job.commands)
        yield {
            "if": _expression("!cancelled()") if is_last and job.ends_with_tests else None,
            "id": "plan" if is_last and job.trigger == "start" else None,
            "run": _plain(command),
            "env": env or None,
        }


def _upload_step(pipeline: Pipeline, job: CiJob, shard: str) -> Document:
    inputs = {
        "name": job.artifact_name(shard),
        "path": "\n".join(f"{pipeline.wheelhouse}/{path}" for path in job.uploads),
        "overwrite": True,
        "if-no-files-found": "ignore",
    }
    return _action("upload-artifact", inputs, "always()")
