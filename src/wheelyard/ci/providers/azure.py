"""Azure Pipelines."""

from __future__ import annotations

import os
from pathlib import PurePosixPath

from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers import azure_pipeline
from wheelyard.ci.providers.provider import Provider, escape, full_ref, run_number, send
from wheelyard.config.automation import CiSettings
from wheelyard.records.place import Place
from wheelyard.run.event import Event

_EVENT_NAMES = {"PullRequest": "pull_request", "Schedule": "schedule", "Manual": "workflow_dispatch"}
# The last of these tells the copies in a matrix apart.
_JOB_NAMES = ("SYSTEM_STAGENAME", "SYSTEM_PHASENAME", "SYSTEM_JOBNAME")
_PERCENT = "%AZP25"


class Azure(Provider):
    name = "azure"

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

    def matrix(self, shards: list[dict[str, str]]) -> object:
        return {f"shard_{shard['shard']}": shard for shard in shards}

    def paths(self, ci: CiSettings) -> list[str]:
        entry = PurePosixPath(ci.azure_file)
        return [str(entry), str(entry.with_stem(f"{entry.stem}-template"))]

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        entry, template = self.paths(pipeline.ci)
        return {
            entry: azure_pipeline.entry(pipeline.ci, PurePosixPath(template).name),
            template: azure_pipeline.template(pipeline),
        }
