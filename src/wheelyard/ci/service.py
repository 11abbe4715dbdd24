"""The list of CI services, and functions that talk to whichever service this run is on."""

from __future__ import annotations

import contextlib
from pathlib import Path

from wheelyard.ci import azure, github
from wheelyard.ci.job_graph import TAGS_OUTPUT
from wheelyard.ci.jobs import Work
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.provider import Provider
from wheelyard.project import git
from wheelyard.project.cells import Backend
from wheelyard.records.run import Event

PROVIDERS: list[Provider] = [
    github.GitHub(),
    azure.Azure(),
]
_LARGEST_FOLD = 8 << 20


def current_event() -> Event:
    """Return the event that started the CI run, or an empty event outside CI."""
    return next(filter(None, (provider.event() for provider in PROVIDERS)), Event())


def annotate_error(text: str) -> None:
    if provider := _running():
        provider.annotate_error(text)


def fold_log(title: str, log: Path) -> None:
    """Print a log file as a collapsed group, if this is a CI run. A huge log is cut to its last 8 MiB."""
    if provider := _running():
        with contextlib.suppress(OSError), log.open(encoding="utf-8", errors="replace") as file:
            if log.stat().st_size > _LARGEST_FOLD:
                file.seek(log.stat().st_size - _LARGEST_FOLD)
                title += ", its end"
            provider.fold(title, file.read().rstrip())


def set_output(name: str, value: str) -> None:
    for provider in PROVIDERS:
        provider.set_output(name, value)


def summarise(markdown: str) -> None:
    for provider in PROVIDERS:
        provider.summarise(markdown)


def announce_jobs(pipeline: Pipeline) -> None:
    """Tell the service which jobs this run needs."""
    provider = _running()
    if not provider:
        return
    outputs = provider.outputs(pipeline)
    outputs[TAGS_OUTPUT] = git.describe_tags(pipeline.top)
    for name, value in outputs.items():
        provider.set_output(name, value)


def emulated_backends(pipeline: Pipeline) -> list[Backend]:
    """Return the selected backends that the running service builds under emulation."""
    provider = _running()
    assert provider
    return [
        backend for backend in pipeline.selection.backends if Work(pipeline, provider, backend).is_emulated
    ]


def _running() -> Provider | None:
    return next((provider for provider in PROVIDERS if provider.event()), None)
