"""The provider for GitHub Actions. github_workflow.py renders its files."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from wheelyard.base import files
from wheelyard.ci import github_workflow
from wheelyard.ci.job_graph import RELEASE_OUTPUT, JobGraph
from wheelyard.ci.jobs import Leg
from wheelyard.ci.pipeline import Machine, Pipeline
from wheelyard.ci.provider import Provider, escape, full_ref, matches_filter, run_number, send
from wheelyard.project.config import CiJobSettings, CiSettings
from wheelyard.project.targets import Target
from wheelyard.records.record import Place
from wheelyard.records.run import Event


class GitHub(Provider):
    name = "github"
    machine_key = "runner"

    def event(self) -> Event | None:
        env = os.environ
        if not env.get("GITHUB_ACTIONS"):
            return None
        payload = files.read_state(Path(env.get("GITHUB_EVENT_PATH", "")))
        pull_request = payload.get("pull_request") or {}
        merge_group = payload.get("merge_group") or {}
        target = env.get("GITHUB_BASE_REF") or merge_group.get("base_ref")
        head_repository = pull_request.get("head", {}).get("repo") or {}
        return Event(
            service=self.name,
            name=env.get("GITHUB_EVENT_NAME", "push"),
            run_number=run_number(env.get("GITHUB_RUN_NUMBER", "")),
            ref=full_ref(target) if target else env.get("GITHUB_REF", ""),
            pull_request=str(pull_request.get("number", "")),
            head=pull_request.get("head", {}).get("sha", ""),
            from_fork=bool(pull_request) and head_repository.get("full_name") != env.get("GITHUB_REPOSITORY"),
            labels=tuple(label["name"] for label in pull_request.get("labels", ())),
            new_label=payload["label"]["name"] if payload.get("action") == "labeled" else "",
            job=Place(
                name=f"GitHub job {env.get('GITHUB_WORKFLOW', '')}/{env.get('GITHUB_JOB', '')}",
                round=f"{env.get('GITHUB_RUN_ID', '')}.{env.get('GITHUB_RUN_ATTEMPT', '')}",
                runner=env.get("RUNNER_NAME", ""),
            ),
        )

    def annotate_error(self, text: str) -> None:
        send(f"::error title=wheelyard::{escape(text, '%25')}")

    def fold(self, title: str, text: str) -> None:
        token = uuid.uuid4().hex
        send(
            f"::group::{escape(title, '%25')}",
            f"::stop-commands::{token}",
            text,
            f"::{token}::",
            "::endgroup::",
        )

    def set_output(self, name: str, value: str) -> None:
        _append("GITHUB_OUTPUT", f"{name}={value}")

    def summarise(self, markdown: str) -> None:
        _append("GITHUB_STEP_SUMMARY", markdown)

    def hosted_machine(self, target: Target) -> Machine | None:
        label = target.github_runner
        is_arm = label.endswith("-arm") or (target.system == "macos" and not label.endswith("-intel"))
        return Machine((label,), "aarch64" if is_arm else "x86_64") if label else None

    def own_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine(settings.runner) if settings.runner else None

    def own_test_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine(settings.verify_runner) if settings.verify_runner else None

    def waived(self, ci: CiSettings) -> Sequence[str]:
        return ci.github_waive

    def outputs(self, pipeline: Pipeline) -> dict[str, str]:
        event = pipeline.event
        # A label stays on a pull request, and must not vouch for commits that are pushed later.
        just_labelled = bool(event.new_label) and event.new_label == pipeline.ci.pull_request_label
        is_trusted = not event.from_fork or just_labelled

        def may_use(machine: Machine | None) -> bool:
            return is_trusted or not github_workflow.is_guarded(pipeline, machine)

        outputs = {}
        for job in JobGraph(pipeline, self).jobs():
            if legs := [_matrix_entry(leg) for leg in job.legs if may_use(leg.machine)]:
                outputs[job.id] = json.dumps({"include": legs})
            elif job.trigger == "planned" and not job.is_matrix and job.is_wanted and may_use(job.machine):
                outputs[job.id] = "true"
        if event.name == "release" and matches_filter(event.ref.removeprefix("refs/tags/"), pipeline.ci.tags):
            outputs[RELEASE_OUTPUT] = "true"
        return outputs

    def paths(self, pipeline: Pipeline) -> list[str]:
        main = pipeline.own_file(pipeline.ci.github_file)
        return [str(main), str(main.with_stem(f"{main.stem}-docs"))]

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        main, docs = self.paths(pipeline)
        graph = JobGraph(pipeline, self)
        rendered = {main: github_workflow.release(pipeline, graph)}
        if pipeline.config.docs.main:
            rendered[docs] = github_workflow.docs_preview(pipeline, graph)
        return {
            path: github_workflow.keep_newer_actions(text, pipeline.top / path)
            for path, text in rendered.items()
        }


def _matrix_entry(leg: Leg) -> dict[str, object]:
    return {**leg.variables, "runner": github_workflow.runs_on(leg.machine), "timeout": leg.timeout}


def _append(variable: str, text: str) -> None:
    """Add a line to the file that an environment variable names, if the variable is set."""
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text + "\n")
