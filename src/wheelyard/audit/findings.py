"""The audit's vocabulary: the findings, and the rules that a wheel is judged by.

This module also applies `audit.accept`, and formats findings. wheel.py says how to add a check.
"""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from wheelyard.audit.kinds import KINDS
from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError, require_known
from wheelyard.project.config import AuditSettings, Config
from wheelyard.records.record import StoredFinding

Severity = Literal["error", "warning", "accepted"]
_MOST_MESSAGES = 4
_MOST_LINES = 30


@dataclass(frozen=True)
class Finding:
    """One fault in one file of a wheel. An error fails the audit, and a warning does not."""

    id: str
    """A key of `KINDS`."""
    file: str
    message: str
    """A clause about the file, such as "it needs libz.so.1"."""
    severity: Severity = "error"

    @property
    def remedy(self) -> str:
        return KINDS[self.id].remedy

    def as_json(self) -> StoredFinding:
        return {
            "id": self.id,
            "file": self.file,
            "message": self.message,
            "severity": self.severity,
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        return f"{self.severity} {summary([self])}"


def require_known_ids(accepted: Sequence[str], where: str) -> None:
    """Refuse an entry of `audit.accept` whose id is not in `KINDS`."""
    require_known((item.partition(":")[0] for item in accepted), KINDS, f"{where}: unknown finding")


def mark_accepted(findings: Iterable[Finding], accepted: Sequence[str]) -> list[Finding]:
    """Return the findings without duplicates, errors first, and with those in `audit.accept` marked as accepted."""
    marked = [
        replace(finding, severity="accepted") if _is_accepted(finding, accepted) else finding
        for finding in findings
    ]
    return sorted(dict.fromkeys(marked), key=lambda finding: get_args(Severity).index(finding.severity))


def errors(findings: Iterable[Finding], accepted: Sequence[str]) -> list[Finding]:
    """Return the errors among some findings that `audit.accept` does not accept."""
    return [finding for finding in mark_accepted(findings, accepted) if finding.severity == "error"]


def as_error(finder: str, found: Sequence[Finding], note: str = "") -> WheelyardError:
    """Return the error for some findings. `finder` is what found them, and `note` goes before the remedy."""
    return WheelyardError(
        f"{finder} found {', '.join(dict.fromkeys(finding.id for finding in found))}",
        f"{note} To accept a finding, add its id to the list `audit.accept` in [tool.wheelyard].".strip(),
        excerpt="\n".join(lines(found)[:_MOST_LINES]),
    )


def warn(found: Iterable[Finding]) -> list[str]:
    """Show the warnings among some findings, and return a line for each kind."""
    summaries = []
    for group in grouped(finding for finding in found if finding.severity == "warning"):
        first = group[0]
        summaries.append(summary(group))
        # Warn once for all Pythons, though a module's file name differs for each.
        terminal.warn_once(f"{summaries[-1]}. {first.remedy}", f"{first.id} {first.message}")
    return summaries


def grouped(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group findings by their id and severity."""
    alike: dict[tuple[str, Severity], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.id, finding.severity), []).append(finding)
    return list(alike.values())


def summary(group: Sequence[Finding]) -> str:
    """Return one line for a group of findings, with a count of the files."""
    files = list(dict.fromkeys(finding.file for finding in group))
    messages = list(dict.fromkeys(finding.message for finding in group))
    more = f"; and {len(messages) - _MOST_MESSAGES} more" if len(messages) > _MOST_MESSAGES else ""
    return (
        f"[{group[0].id}] {terminal.join_truncated(files, 1)}: {'; '.join(messages[:_MOST_MESSAGES])}{more}"
    )


def lines(findings: Sequence[Finding]) -> list[str]:
    """Return the lines that show findings on a terminal, each kind with its remedy unless it is accepted."""
    shown = []
    for group in grouped(findings):
        first = group[0]
        shown.append(f"{first.severity} {summary(group)}")
        if first.severity != "accepted":
            shown.append(f"  {first.remedy}")
    return shown


@dataclass(frozen=True)
class Source:
    """The source that a wheel was built from: its folder, and its files' paths within that."""

    root: Path
    files: Collection[str]


@dataclass(frozen=True)
class Rules:
    """The project's settings for the audit, and what is known of how the wheel was built."""

    config: Config = field(default_factory=Config)
    excluded: tuple[str, ...] = ()
    """Patterns of the libraries that were left out on purpose."""
    own_build: bool = False
    """Whether wheelyard built the wheel."""
    gpu_architectures: tuple[str, ...] = ()
    builder_folders: tuple[str, ...] = ()
    """The folders of the build and of its tools, which no file in the wheel should name."""
    keeps_debug_information: bool = False
    """Whether the project asked to keep debug information in the wheel."""
    source: Source | None = None

    @property
    def settings(self) -> AuditSettings:
        return self.config.audit

    @property
    def pins(self) -> dict[str, str]:
        return self.config.pins


def _is_accepted(finding: Finding, accepted: Sequence[str]) -> bool:
    for entry in accepted:
        kind, _, pattern = entry.partition(":")
        if kind == finding.id and fnmatch.fnmatchcase(finding.file, pattern or "*"):
            return True
    return False
