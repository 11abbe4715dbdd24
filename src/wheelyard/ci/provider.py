"""The interface of a CI service."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from wheelyard.base import secrets, terminal, yaml_text
from wheelyard.ci.pipeline import Pipeline, Service
from wheelyard.project.config import CiJobSettings
from wheelyard.records.run import Event

Document = dict[str, Any]
"""Part of a YAML file. A key or an item whose value is None is left out."""


class Provider(Service, Protocol):
    """It reads the event, speaks to the service during a run, and renders the pipeline."""

    def event(self) -> Event | None:
        """None unless this process is running on the service."""

    def annotate_error(self, text: str) -> None:
        """Show an error outside the log too."""

    def fold(self, title: str, text: str) -> None:
        """Print text as a closed group. Nothing in it may act as a command to the service."""

    def set_output(self, name: str, value: str) -> None:
        """Hand one line to later jobs. It is called wherever the run is, and does nothing off the service."""

    def summarise(self, markdown: str) -> None:
        """Add to the run's summary. It too is called wherever the run is."""

    def outputs(self, pipeline: Pipeline) -> dict[str, str]:
        """What the rendered pipeline expects from the plan job: which jobs this run needs, and their legs."""

    def paths(self, pipeline: Pipeline) -> list[str]:
        """Every file that `render` may give, from the top of the repository."""

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        """The text of each file that the config calls for."""


def send(*lines: str) -> None:
    """Print commands for the service."""
    terminal.write(sys.stderr, "\n".join(lines))


def escape(text: str, percent: str) -> str:
    """Text as one line of a command, with no secrets. `percent` is how the service spells that sign."""
    return secrets.redact(text).replace("%", percent).replace("\r", "%0D").replace("\n", "%0A")


def run_number(text: str) -> int:
    return int(text) if text.isdigit() else 0


def full_ref(ref: str) -> str:
    """`refs/heads/main` for `main`."""
    return ref if ref.startswith("refs/") or not ref else f"refs/heads/{ref}"


def as_yaml(head: Document, jobs: Iterable[tuple[str, object]]) -> str:
    """`jobs` has a comment for each job, and the job as a table or a list of one entry."""
    blocks = [f"# {comment}\n{_dump(job)}" for comment, job in jobs]
    indented = textwrap.indent("\n".join(blocks), "  ", lambda line: line != "\n")
    return f"{_dump(head)}\njobs:\n{indented}"


def as_yaml_stages(head: Document, stages: Iterable[str]) -> str:
    """Each stage is what `as_yaml` made of it."""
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


def container(job_settings: CiJobSettings, plain: Callable[[str], str]) -> Document | None:
    """The image that a whole job runs in, which GitHub and Azure write alike. `plain` escapes text."""
    if not job_settings.container:
        return None
    return {"image": plain(job_settings.container), "volumes": list(map(plain, job_settings.mounts)) or None}
