"""Speaking to the CI service: annotations, folded logs, outputs and the summary."""

from __future__ import annotations

import contextlib
import os
import sys
import uuid
from pathlib import Path

from wheelyard.base import secrets, terminal


def _escape(text: str, percent: str) -> str:
    return secrets.redact(text).replace("%", percent).replace("\r", "%0D").replace("\n", "%0A")


def annotate(error: str) -> None:
    if os.environ.get("GITHUB_ACTIONS"):
        terminal.write(sys.stderr, f"::error title=wheelyard::{_escape(error, '%25')}")
    elif os.environ.get("TF_BUILD"):
        terminal.write(sys.stderr, f"##vso[task.logissue type=error]{_escape(error, '%AZP25')}")


def fold(title: str, log: Path) -> None:
    """Print a log as a closed group. Nothing in it can act as a command to the service."""
    github = os.environ.get("GITHUB_ACTIONS")
    if not github and not os.environ.get("TF_BUILD"):
        return
    with contextlib.suppress(OSError):
        text, token = log.read_text("utf-8", "replace").rstrip(), uuid.uuid4().hex
        if github:
            lines = [
                f"::group::{_escape(title, '%25')}",
                f"::stop-commands::{token}",
                text,
                f"::{token}::",
                "::endgroup::",
            ]
        else:
            lines = [
                f"##[group]{_escape(title, '%AZP25')}",
                text.replace("##vso[", "## vso[").replace("##[", "## ["),
                "##[endgroup]",
            ]
        terminal.write(sys.stderr, "\n".join(lines))


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text + "\n")


def set_output(name: str, value: str) -> None:
    """`value` is one line."""
    _append("GITHUB_OUTPUT", f"{name}={value}")
    if os.environ.get("TF_BUILD"):
        terminal.write(
            sys.stderr, f"##vso[task.setvariable variable={name};isOutput=true]{_escape(value, '%AZP25')}"
        )


def summarise(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)
