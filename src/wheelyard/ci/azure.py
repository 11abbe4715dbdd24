"""TODO."""

from __future__ import annotations

import dataclasses
import json
import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from wheelyard.ci import azure_pipeline
from wheelyard.ci.azure_pipeline import BUILD_STAGE, IS_SCHEDULED, RELEASING
from wheelyard.ci.github_workflow import matches_filter
from wheelyard.ci.job_graph import RELEASE_OUTPUT, JobGraph
from wheelyard.ci.jobs import CiJob, Leg
from wheelyard.ci.pipeline import Machine, Pipeline
from wheelyard.ci.provider import (
    Document,
    Provider,
    as_yaml,
    as_yaml_stages,
    escape,
    full_ref,
    run_number,
    send,
)
from wheelyard.project.config import CiJobSettings, CiSettings
from wheelyard.project.targets import Target
from wheelyard.records.record import Place
from wheelyard.records.run import Event

# WAS Azure Pipelines.


_EVENT_NAMES = {"PullRequest": "pull_request", "Schedule": "schedule", "Manual": "workflow_dispatch"}
# The last of these tells the copies in a matrix apart.
_JOB_NAMES = ("SYSTEM_STAGENAME", "SYSTEM_PHASENAME", "SYSTEM_JOBNAME")
_PERCENT = "%AZP25"
_HOSTED_POOL = "Azure Pipelines"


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
        """The report is an artifact there."""

    def hosted_machine(self, target: Target) -> Machine | None:
        return Machine((target.azure_image,), "x86_64") if target.azure_image else None

    def own_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine((settings.pool,)) if settings.pool else None

    def own_test_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine((settings.verify_pool,)) if settings.verify_pool else None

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
        entry, template = self.paths(pipeline)
        jobs = JobGraph(pipeline, self).jobs()
        return {
            entry: _render_entry_file(pipeline, jobs, PurePosixPath(template).name),
            template: azure_pipeline.template(pipeline, jobs),
        }


def _is_release(pipeline: Pipeline) -> bool:
    """A run that someone starts by hand on a tag is none."""
    event = pipeline.event
    is_pushed_tag = event.name == "push" and event.ref.startswith("refs/tags/")
    return is_pushed_tag and matches_filter(event.ref.removeprefix("refs/tags/"), pipeline.ci.tags)


def _in_chosen_pool(leg: Leg) -> Leg:
    """The template's `pool` is for Linux builds."""
    pool = os.environ.get(azure_pipeline.POOL_VARIABLE, "default")
    if pool == "default" or leg.system != "linux":
        return leg
    return dataclasses.replace(leg, machine=Machine((pool,)), emulate=False)


def _matrix_entry(leg: Leg) -> dict[str, str]:
    name = leg.machine.names[0]
    machine = (
        {"pool": _HOSTED_POOL, "image": name} if leg.machine.hosted_arch else {"pool": name, "image": ""}
    )
    return {azure_pipeline.leg_variable(key): value for key, value in (leg.variables | machine).items()}


# WAS Azure's pipeline file: the triggers, which a template cannot hold, and the uploads, which it must not.


_PR_NOTE = "# Azure Repos ignores `pr`: add this pipeline to the branch's build validation policy.\n"
_OCCASIONS = {
    "release": f"ne(dependencies.{BUILD_STAGE}.outputs['plan.plan.{RELEASE_OUTPUT}'], '')",
    "nightly": IS_SCHEDULED,
}
_GITHUBS_OWN_SYNTAX = re.compile(r"(?:\[[\w-]+]|[^*])[+?]|\[[\w-]+]")


def _render_entry_file(pipeline: Pipeline, jobs: Sequence[CiJob], template_name: str) -> str:
    """Azure asks for approvals a stage at a time, so each upload has one to itself."""
    ci = pipeline.ci
    parameters = azure_pipeline.parameters()
    head = {
        "trigger": _trigger(ci),
        "pr": {"autoCancel": str(ci.cancel_superseded).lower(), "branches": {"include": ["*"]}},
        "schedules": _schedules(ci),
        "parameters": parameters,
    }
    handed_on = {item["name"]: f"${{{{ parameters.{item['name']} }}}}" for item in parameters}
    included = [{"template": template_name, "parameters": handed_on}]
    stages = [as_yaml({"stage": BUILD_STAGE}, [("Other pipelines can include this too.", included)])]
    for trigger in RELEASING:
        if own := [job for job in jobs if job.trigger == trigger]:
            condition = f"and(succeeded(), {_OCCASIONS[trigger]})"
            stage = {"stage": trigger, "dependsOn": BUILD_STAGE, "condition": condition}
            stages.append(as_yaml(stage, azure_pipeline.described(pipeline, own)))
    return as_yaml_stages(head, stages).replace("\npr:", f"\n{_PR_NOTE}pr:", 1)


def _trigger(ci: CiSettings) -> Document | str:
    """For tags, the plan job applies the patterns as they are."""
    tags = [pattern for pattern in ci.tags if not pattern.startswith("!")]
    trigger = {
        name: _filter(patterns) for name, patterns in (("branches", ci.branches), ("tags", tags)) if patterns
    }
    return trigger or "none"


def _filter(patterns: Sequence[str]) -> Document:
    """The patterns are GitHub's. Where Azure cannot say the same, this lets more through."""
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
    """GitHub takes the default branch, which Azure has no word for."""
    if not ci.nightly:
        return None
    usual = CiSettings().branches
    branches = usual if ci.branches in (usual, ()) else ci.branches[:1]
    return [{"cron": ci.nightly, "displayName": "Nightly", "branches": _filter(branches), "always": "true"}]
