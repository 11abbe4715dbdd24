"""GitHub Actions."""

from __future__ import annotations

import os
import uuid
from pathlib import Path, PurePosixPath

from wheelyard.base import files
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers import github_workflow
from wheelyard.ci.providers.provider import Provider, escape, full_ref, run_number, send
from wheelyard.config.automation import CiSettings
from wheelyard.records.place import Place
from wheelyard.run.event import Event


class GitHub(Provider):
    name = "github"

    def event(self) -> Event | None:
        env = os.environ
        if not env.get("GITHUB_ACTIONS"):
            return None
        payload = files.read_state(Path(env.get("GITHUB_EVENT_PATH", "")))
        pull_request = payload.get("pull_request") or {}
        merge_group = payload.get("merge_group") or {}
        target = env.get("GITHUB_BASE_REF") or merge_group.get("base_ref")
        return Event(
            service=self.name,
            name=env.get("GITHUB_EVENT_NAME", "push"),
            run_number=run_number(env.get("GITHUB_RUN_NUMBER", "")),
            ref=full_ref(target) if target else env.get("GITHUB_REF", ""),
            pull_request=str(pull_request.get("number", "")),
            head=pull_request.get("head", {}).get("sha", ""),
            labels=tuple(label["name"] for label in pull_request.get("labels", ())),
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

    def matrix(self, shards: list[dict[str, str]]) -> object:
        return shards

    def paths(self, ci: CiSettings) -> list[str]:
        main = PurePosixPath(ci.github_file)
        return [str(main), str(main.with_stem(f"{main.stem}-docs"))]

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        main, docs = self.paths(pipeline.ci)
        rendered = {main: github_workflow.release(pipeline)}
        if pipeline.config.docs.main:
            rendered[docs] = github_workflow.docs_preview(pipeline)
        return rendered


def _append(variable: str, text: str) -> None:
    """Add a line to the file that a variable names, if it is set."""
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text + "\n")
