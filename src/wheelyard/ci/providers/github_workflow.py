"""The pipeline as GitHub Actions workflows."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import get_args

from wheelyard.base.errors import ConfigError
from wheelyard.ci.job_graph import RELEASE_OUTPUT, TAGS_OUTPUT, JobGraph
from wheelyard.ci.jobs import CiJob, settings_for, with_secrets
from wheelyard.ci.machines import Machine
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers import github_pins, github_steps
from wheelyard.ci.providers.github_syntax import all_of, expression, literal, plain
from wheelyard.ci.providers.provider import Document, as_yaml, container
from wheelyard.config.values import BuildType
from wheelyard.source import late_tags

_IS_TAG = "github.event_name == 'push' && github.ref_type == 'tag'"
_IS_SCHEDULED = "github.event_name == 'schedule'"
_FROM_FORK = "github.event.pull_request.head.repo.full_name != github.repository"
_NOT_FROM_FORK = "github.event.pull_request.head.repo.full_name == github.repository"
_AFTER = {"success": None, "no failure": "!cancelled() && !failure()", "anything": "!cancelled()"}
_PULL_REQUEST_ACTIONS = ("opened", "reopened", "synchronize")


def release(pipeline: Pipeline, graph: JobGraph) -> str:
    """The workflow that builds, tests and publishes."""
    jobs = graph.jobs()
    rendered = {job.id: _job(pipeline, job, _condition(pipeline, job)) for job in jobs}
    outputs = [job.id for job in jobs if job.trigger == "planned" or job.is_matrix]
    outputs.append(TAGS_OUTPUT)
    if _starts_from_releases(pipeline):
        outputs.append(RELEASE_OUTPUT)
    rendered["plan"]["outputs"] = {name: expression(f"steps.plan.outputs.{name}") for name in outputs}
    options = _standing_options(pipeline)
    head = {
        "name": pipeline.own_name("wheelyard"),
        "on": _triggers(pipeline),
        **_workflow_settings(pipeline),
        "env": {"WHEELYARD_OPTIONS": options} if options else None,
    }
    return _text(head, jobs, rendered)


def docs_preview(pipeline: Pipeline, graph: JobGraph) -> str:
    """A fork's job has no secrets, and starts only at the moment of labelling, so a later push needs that anew."""
    docs = pipeline.config.docs
    declared_secrets = [name for project in docs.projects for name in project.secrets]
    settings = with_secrets(settings_for(pipeline.ci, "docs"), declared_secrets)
    line = pipeline.nox("docs", "--affected") if docs.components else pipeline.nox("docs")
    own = graph.single_job("docs", "Builds a pull request's docs.", [line], settings)
    from_fork = graph.single_job(
        "docs_from_fork",
        "Builds a fork's, with no secrets, each time that a maintainer adds the label.",
        [line],
        dataclasses.replace(settings, secrets=()),
    )
    conditions = {
        own.id: f"{_NOT_FROM_FORK} && github.event.action != 'labeled'",
        from_fork.id: f"{_FROM_FORK} && {_just_labelled(docs.label)}",
    }
    jobs = [
        dataclasses.replace(
            job, uploads=["docs", "logs"], artifact=f"wheelhouse-{job.id}-1", is_merged_later=False
        )
        for job in (own, from_fork)
    ]
    in_owners = _in_owners_repository(pipeline)
    rendered = {job.id: _job(pipeline, job, all_of(conditions[job.id], in_owners)) for job in jobs}
    head = {
        "name": pipeline.own_name("wheelyard docs"),
        "on": {"pull_request": {"types": [*_PULL_REQUEST_ACTIONS, "labeled"], "paths": docs.paths or None}},
        # Another label must not cancel the preview.
        **_workflow_settings(pipeline, group_suffix="-${{ github.event.label.name }}"),
    }
    return _text(head, jobs, rendered)


def is_guarded(pipeline: Pipeline, machine: Machine | None) -> bool:
    """The owner's own machines run a fork's pull request only at the moment when it gets the label."""
    return bool(pipeline.ci.owner and machine and "self-hosted" in machine.names)


def _text(head: Document, jobs: Sequence[CiJob], rendered: Mapping[str, Document]) -> str:
    """The YAML, with what a dumper cannot write."""
    text = as_yaml(head, [(job.purpose, {job.id: rendered[job.id]}) for job in jobs])
    return github_pins.with_versions(text).replace("\n'on':", "\non:", 1)


def _starts_from_releases(pipeline: Pipeline) -> bool:
    return pipeline.ci.release_on == "github-release"


def _triggers(pipeline: Pipeline) -> Document:
    ci, affected = pipeline.ci, pipeline.config.affected
    actions = list(_PULL_REQUEST_ACTIONS)
    if ci.pull_request_label or affected.by == "labels" or affected.skip_labels:
        actions += ["labeled", "unlabeled"]
    tags = () if _starts_from_releases(pipeline) else ci.tags
    triggers: Document = {}
    if ci.branches or tags:
        triggers["push"] = {"branches": ci.branches or None, "tags": tags or None}
    triggers["pull_request"] = {} if len(actions) == len(_PULL_REQUEST_ACTIONS) else {"types": actions}
    if _starts_from_releases(pipeline):
        triggers["release"] = {"types": ["published"]}
    if ci.merge_queue:
        triggers["merge_group"] = {}
    if ci.manual:
        build_type = {"type": "choice", "default": "Release", "options": get_args(BuildType)}
        triggers["workflow_dispatch"] = {"inputs": {"build_type": build_type}}
    if ci.nightly:
        triggers["schedule"] = [{"cron": ci.nightly}]
    return triggers


def _workflow_settings(pipeline: Pipeline, group_suffix: str = "") -> Document:
    # Outside a pull request each run is a group of its own, so it neither waits nor is cancelled.
    group = (
        "${{ github.workflow_ref }}-${{ github.event.pull_request.number || github.run_id }}" + group_suffix
    )
    folder = pipeline.working_folder
    return {
        "permissions": {"contents": "read"},
        "concurrency": {"group": group, "cancel-in-progress": True}
        if pipeline.ci.cancel_superseded
        else None,
        "defaults": {"run": {"shell": "bash", "working-directory": plain(folder) if folder else None}},
    }


def _standing_options(pipeline: Pipeline) -> str:
    """The value of WHEELYARD_OPTIONS, which follows from what started the run."""
    options = []
    if pipeline.ci.nightly:
        options.append(expression(f"{_IS_SCHEDULED} && '--nightly' || ''"))
    if pipeline.ci.manual:
        options.append(expression("inputs.build_type && format('--build-type={0}', inputs.build_type) || ''"))
    return " ".join(options)


def _condition(pipeline: Pipeline, job: CiJob) -> str | None:
    """Only the jobs that run without the plan job's word check the owner and the source themselves."""
    if job.trigger == "planned":
        return all_of(_AFTER[job.runs_after], f"needs.plan.outputs.{job.id}")
    if job.trigger == "start":
        return all_of(_in_owners_repository(pipeline), _from_trusted_source(pipeline, job))
    if job.trigger == "always":
        if is_guarded(pipeline, job.machine):  # GitHub counts a required check that was skipped as passed
            where = pipeline.plan.project.where("ci.jobs.status")
            raise ConfigError(
                f"{where}: it must run for forks' pull requests too", "Give it a hosted `runner`."
            )
        return all_of("always()", _in_owners_repository(pipeline))
    # Without a function such as `cancelled`, a job is skipped if any before it was, however far back.
    has_passed = f"!cancelled() && needs.{job.needs[-1]}.result == 'success'"
    return all_of(has_passed, _occasion(pipeline, job) if job.publishes_to else None)


def _occasion(pipeline: Pipeline, job: CiJob) -> str:
    if job.trigger == "nightly":
        return _IS_SCHEDULED
    if _starts_from_releases(pipeline):
        return f"github.event_name == 'release' && needs.plan.outputs.{RELEASE_OUTPUT}"
    return _IS_TAG


def _in_owners_repository(pipeline: Pipeline) -> str | None:
    owner = pipeline.ci.owner
    return f"github.repository_owner == {literal(owner)}" if owner else None


def _just_labelled(label: str) -> str:
    return f"github.event.action == 'labeled' && github.event.label.name == {literal(label)}"


def _from_trusted_source(pipeline: Pipeline, job: CiJob) -> str | None:
    if not is_guarded(pipeline, job.machine):
        return None
    alternatives = ["github.event_name != 'pull_request'", _NOT_FROM_FORK]
    if label := pipeline.ci.pull_request_label:
        alternatives.append(_just_labelled(label))
    return f"({' || '.join(alternatives)})"


def _job(pipeline: Pipeline, job: CiJob, condition: str | None) -> Document:
    settings = job.settings
    uses_trusted_publishing = job.publishes_to and "TWINE_PASSWORD" not in settings.secrets
    env = {name: expression(f"matrix.{variable}") for name, variable in job.leg_variables.items()}
    if job.needs:
        env[late_tags.VARIABLE] = expression(f"needs.plan.outputs.{TAGS_OUTPUT}")
    steps = list(github_steps.steps(pipeline, job, _standing_options(pipeline)))
    if job.trigger == "always" and "self-hosted" in settings_for(pipeline.ci, "plan").runner:
        steps.append({"if": expression("needs.plan.result == 'skipped'"), "run": "exit 1"})
    matrix = expression(f"fromJSON(needs.plan.outputs.{job.id})")
    return {
        "name": _title(pipeline, job),
        "needs": job.needs or None,
        "if": condition,
        "strategy": {"fail-fast": False, "matrix": matrix} if job.is_matrix else None,
        "runs-on": runs_on(job.machine) if job.machine else expression("matrix.runner"),
        "timeout-minutes": expression("matrix.timeout") if job.is_matrix else settings.timeout,
        "permissions": {"contents": "read", "id-token": "write"} if uses_trusted_publishing else None,
        "environment": job.publishes_to or None,
        "container": container(settings, plain),
        "env": env or None,
        "outputs": None,  # the place for the plan job's
        "steps": steps,
    }


def runs_on(machine: Machine) -> str | Sequence[str]:
    return machine.names[0] if len(machine.names) == 1 else machine.names


def _title(pipeline: Pipeline, job: CiJob) -> str | None:
    """GitHub knows a required check by this alone, whichever workflow it is in."""
    if job.is_matrix:
        return f"{job.id.partition('_')[0]} {expression('matrix.name')}"
    return pipeline.own_name(job.id) if pipeline.shares_repository else None
