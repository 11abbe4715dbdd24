"""The interface of a CI service."""

from __future__ import annotations

import re
import sys
from typing import Any, Protocol

from wheelyard.base import secrets, terminal, yaml_text
from wheelyard.base.errors import ConfigError
from wheelyard.ci.jobs import CiJob
from wheelyard.ci.pipeline import Pipeline
from wheelyard.config.automation import CiJobSettings, CiSettings
from wheelyard.run.event import Event

Document = dict[str, Any]
"""Part of a YAML file. A key or an item whose value is None is left out."""


class Provider(Protocol):
    """It reads the event, speaks to the service during a run, and renders the pipeline."""

    name: str
    """As `ci.services` has it."""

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

    def matrix(self, shards: list[dict[str, str]]) -> object:
        """A job's copies, as the JSON that the rendered pipeline expects from the plan job."""

    def paths(self, ci: CiSettings) -> list[str]:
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


def as_yaml(document: Document, job_start: str) -> str:
    """With a blank line before `jobs:` and between jobs, whose first lines match the pattern `job_start`."""
    text = yaml_text.dump(_without_none(document))
    return re.sub(rf"(?m)^(?=jobs:|{job_start})", "\n", text).replace("jobs:\n\n", "jobs:\n")


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_without_none(item) for item in value if item is not None]
    return value


def hosted(job: CiJob, machine: str, service: str, key: str) -> str:
    """The service's own machine for a job, from the target table. `key` is the setting that names another."""
    if not machine:
        raise ConfigError(
            f"{service} has no hosted machine for {job.platform}, which the job {job.id} needs",
            f"Set `{key}` for that backend in [tool.wheelyard.ci.jobs].",
        )
    return machine


def container(job_settings: CiJobSettings) -> Document | None:
    """The image that a whole job runs in, which GitHub and Azure write alike."""
    if not job_settings.container:
        return None
    return {"image": job_settings.container, "volumes": job_settings.mounts or None}
