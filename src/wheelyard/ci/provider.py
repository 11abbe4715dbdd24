"""The interface of a CI service, and the helpers that GitHub's and Azure's implementations share."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from wheelyard.base import secrets, terminal, yaml_text
from wheelyard.ci.pipeline import Pipeline, Service
from wheelyard.project.config import CiJobSettings
from wheelyard.records.run import Event

_FILTER_SYNTAX = {"**": ".*", "*": "[^/]*", "?": "?", "+": "+"}
Document = dict[str, Any]
"""Part of a YAML file. A key or an item whose value is None is left out."""


class Provider(Service, Protocol):
    """A CI service: it reads the run's event, sends commands during the run, and renders the CI files."""

    def event(self) -> Event | None:
        """Return the event that started the run, or None if this process is not running on the service."""

    def annotate_error(self, text: str) -> None:
        """Show an error on the run's page, outside the log."""

    def fold(self, title: str, text: str) -> None:
        """Print text as a collapsed group, without letting any of the text act as a command to the service."""

    def set_output(self, name: str, value: str) -> None:
        """Pass a one-line value to later jobs. Every provider is called, and does nothing unless it runs the job."""

    def summarise(self, markdown: str) -> None:
        """Add Markdown to the run's summary. Every provider is called, and does nothing unless it runs the job."""

    def outputs(self, pipeline: Pipeline) -> dict[str, str]:
        """Return the plan job's outputs, which say which jobs this run needs, and the legs of each matrix."""

    def paths(self, pipeline: Pipeline) -> list[str]:
        """Return every path that `render` may write, relative to the top of the repository."""

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        """Return the text of each CI file that the config calls for, by its path.

        The files must not depend on the legs, which come from `outputs`, so that they outlast a change to the
        matrix. For each `CiJob` of the `JobGraph`, they must:

        - run its `commands` after the jobs that it `needs`, when its `trigger` says;
        - hand on its `uploads` as its `artifact`, and put its `downloads` in the wheelhouse's `incoming/`;
        - run it once for each leg and, if it is `planned`, only if the plan job set an output with its id.
        """


def send(*lines: str) -> None:
    """Print commands for the CI service to read."""
    terminal.write(sys.stderr, "\n".join(lines))


def escape(text: str, percent: str) -> str:
    """Return text as one line of a service command, without secrets. `percent` is the service's escape for `%`."""
    return secrets.redact(text).replace("%", percent).replace("\r", "%0D").replace("\n", "%0A")


def run_number(text: str) -> int:
    return int(text) if text.isdigit() else 0


def full_ref(ref: str) -> str:
    """Return a full git ref, such as `refs/heads/main` for `main`."""
    return ref if ref.startswith("refs/") or not ref else f"refs/heads/{ref}"


def matches_filter(name: str, patterns: Sequence[str]) -> bool:
    """Return whether a tag matches GitHub's filter patterns. The last pattern to match decides.

    GitHub applies a filter to the tags of a push, but not to the tag of a release.
    """
    for pattern in reversed(patterns):
        if re.fullmatch(_as_regex(pattern.removeprefix("!")), name):
            return not pattern.startswith("!")
    return False


def _as_regex(pattern: str) -> str:
    parts = re.findall(r"\*\*|\[[\w-]+]|\\.|.", pattern)
    regex = ""
    for part in parts:
        if part in _FILTER_SYNTAX and (regex or "*" in part):
            regex += _FILTER_SYNTAX[part]
        else:
            regex += part if part.startswith("[") and len(part) > 1 else re.escape(part[-1])
    return regex


def container(job_settings: CiJobSettings, plain: Callable[[str], str]) -> Document | None:
    """Return a job's `container` key, which GitHub and Azure write alike. `plain` escapes the user's text."""
    if not job_settings.container:
        return None
    return {"image": plain(job_settings.container), "volumes": list(map(plain, job_settings.mounts)) or None}


def as_yaml(head: Document, jobs: Iterable[tuple[str, object]]) -> str:
    """Return YAML with the keys of `head`, and then `jobs`. Each job is a comment, and a table or list of one entry."""
    blocks = [f"# {comment}\n{_dump(job)}" for comment, job in jobs]
    indented = textwrap.indent("\n".join(blocks), "  ", lambda line: line != "\n")
    return f"{_dump(head)}\njobs:\n{indented}"


def as_yaml_stages(head: Document, stages: Iterable[str]) -> str:
    """Return YAML with the keys of `head`, and then `stages`. Each stage is text from `as_yaml`."""
    items = [
        "  - " + textwrap.indent(stage.replace("\n\njobs:", "\njobs:", 1), "    ").lstrip()
        for stage in stages
    ]
    return f"{_dump(head)}\nstages:\n" + "\n".join(items)


def _dump(value: object) -> str:
    return yaml_text.dump(_without_none(value), compact=True)


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_without_none(item) for item in value if item is not None]
    return value
