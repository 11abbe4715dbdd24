"""Carrying the old workflows' uploads over to `[tool.wheelyard.ci]`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wheelyard.adopt import workflows
from wheelyard.adopt.workflow_files import Job, Omission, Place, table, texts

_TO_AN_INDEX = re.compile(r"(?i)gh-action-pypi-publish|\b(twine upload|(uv|hatch|pdm|poetry|flit) publish)\b")
_TO_GITHUB = re.compile(
    r"(?i)action-gh-release|/(upload-)?release-action|upload-release-asset|\bgh release (create|upload)\b"
)
_ANOTHER_INDEX = re.compile(r"(?i)repository|publish.url|\s-r\s|--index\b")
_TEST_INDEX = re.compile(r"(?i)test\W?pypi")
_PASSWORD = re.compile(r"secrets\.(?!GITHUB_TOKEN)(\w+)")
_ONLY_FOR_TAGS = re.compile(r"refs/tags/|ref_type")


@dataclass
class Uploads:
    """The keys of `[tool.wheelyard.ci]` that stand for the old uploads, and what the user must know about them."""

    keys: dict[str, Any] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    """The steps that upload, whether or not they are carried over."""
    notes: list[str] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for key, value in self.keys.items():
            yield f"{key} = {json.dumps(value)}"


def read(jobs: Sequence[Job]) -> Uploads:
    """Carry over the uploads to PyPI and to a GitHub release, if a tag or a release starts them."""
    found = Uploads()
    steps = [(job, step) for job in jobs for step in job.steps]
    to_an_index = [(job, step) for job, step in steps if _TO_AN_INDEX.search(_action(step))]
    to_github = [(job, step) for job, step in steps if _TO_GITHUB.search(_action(step))]
    found.places = [job.place_of_step(step) for job, step in [*to_an_index, *to_github]]
    for job, step in to_an_index:
        _add_index_upload(found, job, step)
    for job, step in to_github:
        if _take_occasion(found, job, step):
            found.keys["github-release"] = True
            found.notes.append(
                f"{job.place_of_step(step)} makes a GitHub release, so `ci.github-release` is set."
            )
    for job in found.jobs:
        for step in job.steps:
            if workflows.is_own_work(step) and job.place_of_step(step) not in found.places:
                found.omissions.append(Omission(job.place_of_step(step), workflows.describe(step)))
    return found


def _action(step: dict[str, Any]) -> str:
    return f"{step.get('uses', '')} {step.get('run', '')}"


def _add_index_upload(found: Uploads, job: Job, step: dict[str, Any]) -> None:
    place = job.place_of_step(step)
    variables = table(job.table, "env") | table(step, "env")
    given = f"{step.get('run', '')} {table(step, 'with')} {variables}"
    if _ANOTHER_INDEX.search(given):
        index = "TestPyPI" if _TEST_INDEX.search(given) else "another index"
        found.omissions.append(
            Omission(place, f"the upload to {index}: see `ci.publish` and `ci.nightly-publish`")
        )
    elif "publish" in found.keys:
        found.omissions.append(Omission(place, "a second upload to PyPI"))
    elif _take_occasion(found, job, step):
        found.keys["publish"] = "pypi"
        found.notes.append(_login_note(found, place, given))
        written = job.table.get("environment", "pypi")
        environment = table(written).get("name", written)
        if environment != "pypi":
            what = f"the environment {environment}: give its secrets and protection rules to the environment pypi"
            found.omissions.append(Omission(job.place(environment), what))


def _login_note(found: Uploads, place: Place, given: str) -> str:
    start = f"{place} uploads to PyPI, so `ci.publish` is set. Before the next release, delete that step, and"
    if password := _PASSWORD.search(given):
        found.keys["jobs.publish.secrets"] = ["TWINE_PASSWORD"]
        return f"{start} put the token of {password[1]} in a secret named TWINE_PASSWORD."
    return f"{start} add a trusted publisher for the workflow wheelyard.yml and the environment pypi."


def _take_occasion(found: Uploads, job: Job, step: dict[str, Any]) -> bool:
    """Make the new workflow release when a step does. If the step has no such occasion, add an omission instead."""
    occasion = _occasion(job, f"{job.table.get('if', '')} {step.get('if', '')}")
    if not occasion:
        what = "the upload, which no tag or GitHub release starts: see `ci.publish` and `ci.github-release`"
        found.omissions.append(Omission(job.place_of_step(step), what))
        return False
    if "tags" not in found.keys:
        found.keys |= occasion
    found.jobs.append(job)
    return True


def _occasion(job: Job, condition: str) -> dict[str, Any]:
    written = job.workflow.get("on")
    events = list(written) if isinstance(written, dict) else texts(written)
    tags = texts(table(written, "push").get("tags"))
    is_by_tag = tags or ("push" in events and _ONLY_FOR_TAGS.search(condition))
    named_events = set(re.findall(r"event_name\s*==\s*'(\w+)'", condition))
    if "release" in events and ("release" in named_events or not (is_by_tag or named_events)):
        return {"release-on": "github-release", "tags": ["**"]}
    if not is_by_tag or (named_events and "push" not in named_events):
        return {}
    prefix = re.search(r"refs/tags/([\w./-]+)", condition)
    return {"tags": [f"{prefix[1]}*"] if prefix and tags in ([], ["*"], ["**"]) else tags or ["**"]}
