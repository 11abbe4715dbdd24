"""The differences between two releases: how they are judged, saved for the HTML report, and shown."""

from __future__ import annotations

import fnmatch
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

from wheelyard.base import files, terminal
from wheelyard.project.config import ChangeKind, CompareSettings
from wheelyard.release.reports import Section
from wheelyard.release.status import Status

Severity = Literal["error", "warning", "accepted", "note"]
"""`error` is a loss that blocks, `warning` a loss that does not, `accepted` an intended loss, and `note` no loss."""
_TABLE_HEAD = ("", "kind", "what", "change", "where")
_FILE = "comparison.json"
_FORMAT = 1
_MOST_NAMES = 3
_MOST_NAMES_IN_A_REPORT = 50
_MOST_ROWS_OF_A_KIND = 4


@dataclass(frozen=True)
class Change:
    """One difference between a release and the release before it."""

    kind: ChangeKind
    subject: str
    """The Python, platform, file or other thing that changed. `compare.accept` matches this name."""
    description: str
    severity: Severity = "warning"
    where: tuple[str, ...] = ()
    """The platforms, Pythons or wheels that have the change. It is empty if they all do."""

    @property
    def is_loss(self) -> bool:
        return self.severity != "note"


@dataclass(frozen=True)
class Pair:
    """A new wheel, and the released wheel whose users it would serve."""

    wheel: str
    size: int
    released_wheel: str
    released_size: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of comparing one distribution's wheels with an earlier release."""

    distribution: str
    version: str
    repository: str
    against: str = ""
    """The released version, or an empty string if the repository has no earlier release."""
    unbuilt_cells: int = 0
    pairs: list[Pair] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    @property
    def blocking(self) -> list[Change]:
        return [change for change in self.changes if change.severity == "error"]

    @property
    def headline(self) -> str:
        ours = f"{self.distribution} {self.version}"
        if not self.against:
            return f"{self.repository} has no earlier release to compare {ours} with"
        losses = sum(change.severity in ("error", "warning") for change in self.changes)
        count = {0: "no loss", 1: "1 loss"}.get(losses, f"{losses} losses")
        if accepted := sum(change.severity == "accepted" for change in self.changes):
            count += f", not counting {accepted} that you accept"
        return f"{ours} compared with {self.against} on {self.repository}: {count}"

    @property
    def coverage(self) -> str:
        """A sentence that says how many wheels were compared by contents, and how many only by tags."""
        if not self.against:
            return ""
        text = f"Wheels whose contents were compared: {len(self.pairs)}."
        if self.unbuilt_cells:
            text += f" For {terminal.count(self.unbuilt_cells, 'unbuilt cell')}, only the tags were compared."
        return text

    def rows(self, most_names: int) -> list[list[str]]:
        """Return the changes as table rows. Changes that differ only in their subjects share a row."""
        subjects: dict[Change, list[str]] = {}
        for change in self.changes:
            subjects.setdefault(replace(change, subject=""), []).append(change.subject)
        return [
            [
                item.severity,
                item.kind,
                terminal.join_truncated(names, most_names),
                item.description,
                terminal.join_truncated(item.where, most_names),
            ]
            for item, names in subjects.items()
        ]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        pairs = [Pair(**pair) for pair in data["pairs"]]
        changes = [Change(**change | {"where": tuple(change["where"])}) for change in data["changes"]]
        return replace(cls(**data), pairs=pairs, changes=changes)


def merge(by_wheel: dict[str, list[Change]]) -> list[Change]:
    """Return each distinct change once, with `where` naming the wheels that have it."""
    wheels: dict[Change, list[str]] = {}
    for wheel, changes in by_wheel.items():
        for change in changes:
            wheels.setdefault(change, []).append(wheel)
    return [
        replace(change, where=() if len(names) == len(by_wheel) else tuple(names))
        for change, names in wheels.items()
    ]


def judge(changes: Iterable[Change], settings: CompareSettings) -> list[Change]:
    """Return the changes with the severities that the project's settings give them, most severe first."""
    judged = [replace(change, severity=_severity(change, settings)) for change in changes]
    return sorted(
        judged,
        key=lambda change: (
            get_args(Severity).index(change.severity),
            get_args(ChangeKind).index(change.kind),
        ),
    )


def _severity(change: Change, settings: CompareSettings) -> Severity:
    if not change.is_loss:
        return "note"
    for entry in settings.accept:
        kind, _, pattern = entry.partition(":")
        if kind == change.kind and fnmatch.fnmatchcase(change.subject, pattern or "*"):
            return "accepted"
    return "error" if {"all", change.kind} & set(settings.block) else "warning"


def save(wheelhouse: Path, status: Status, comparisons: Sequence[Comparison]) -> None:
    """Keep comparisons in the wheelhouse, for the HTML report."""
    data = {
        "format": _FORMAT,
        "wheels": _hashes(status),
        "comparisons": [item.as_json() for item in comparisons],
    }
    files.write_json(wheelhouse / _FILE, data)


def load(wheelhouse: Path, status: Status) -> list[Comparison]:
    """Return the saved comparisons, or an empty list unless they were made with exactly the current wheels."""
    data = files.read_state(wheelhouse / _FILE)
    if data.get("format") != _FORMAT or data.get("wheels") != _hashes(status):
        return []
    return [Comparison.from_json(item) for item in data["comparisons"]]


def _hashes(status: Status) -> list[str]:
    return sorted({record.wheel.sha256 for record in status.wheels.values()})


def show(comparison: Comparison) -> None:
    """Print a comparison, with only a few rows for each kind of change."""
    if comparison.changes:
        terminal.table(_TABLE_HEAD, _short_rows(comparison))
    has_loss = any(change.severity == "warning" for change in comparison.changes)
    style = "bold red" if comparison.blocking else "yellow" if has_loss else "green"
    terminal.say(f"{comparison.headline}. {comparison.coverage}".strip(), style)


def _short_rows(comparison: Comparison) -> list[list[str]]:
    rows = []
    for (severity, kind), group in itertools.groupby(comparison.rows(_MOST_NAMES), lambda row: row[:2]):
        alike = list(group)
        rows += alike[:_MOST_ROWS_OF_A_KIND]
        if more := alike[_MOST_ROWS_OF_A_KIND:]:
            rows.append([severity, kind, f"{len(more)} more", "in the report, and in --json", ""])
    return rows


def section(comparison: Comparison) -> Section:
    """Return a comparison as a section of the HTML and Markdown reports."""
    return Section(
        comparison.headline, comparison.coverage, _TABLE_HEAD, comparison.rows(_MOST_NAMES_IN_A_REPORT)
    )
