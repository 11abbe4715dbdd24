"""The provider for Azure Pipelines. azure_pipeline.py renders its files."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import PurePosixPath

from wheelyard.ci import azure_pipeline
from wheelyard.ci.job_graph import RELEASE_OUTPUT, JobGraph
from wheelyard.ci.jobs import Leg
from wheelyard.ci.pipeline import Machine, Pipeline
from wheelyard.ci.provider import (
    Provider,
    escape,
    full_ref,
    matches_filter,
    run_number,
    send,
)
from wheelyard.project.config import CiJobSettings, CiSettings
from wheelyard.project.targets import Target
from wheelyard.records.record import Place
from wheelyard.records.run import Event

_EVENT_NAMES = {"PullRequest": "pull_request", "Schedule": "schedule", "Manual": "workflow_dispatch"}
# SYSTEM_JOBNAME tells the copies in a matrix apart.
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
        """Do nothing: on Azure the HTML report is an artifact, and there is no summary."""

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
            entry: azure_pipeline.entry_file(pipeline, jobs, PurePosixPath(template).name),
            template: azure_pipeline.template(pipeline, jobs),
        }


def _is_release(pipeline: Pipeline) -> bool:
    """Return whether a release tag was pushed. A run that someone starts by hand on a tag is not a release."""
    event = pipeline.event
    is_pushed_tag = event.name == "push" and event.ref.startswith("refs/tags/")
    return is_pushed_tag and matches_filter(event.ref.removeprefix("refs/tags/"), pipeline.ci.tags)


def _in_chosen_pool(leg: Leg) -> Leg:
    """Return a Linux leg moved to the pool that the template's `pool` parameter names, if that is set."""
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
