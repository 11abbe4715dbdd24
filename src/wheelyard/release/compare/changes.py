"""TODO."""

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

# WAS The differences between two releases, and the project's judgement of them.


Severity = Literal["error", "warning", "accepted", "note"]
"""A loss that blocks, one that does not, one that is meant, and a change that is no loss."""
TABLE_HEAD = ("", "kind", "what", "change", "where")


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    subject: str
    """A Python, a platform, a file and so on. `compare.accept` matches this."""
    description: str
    severity: Severity = "warning"
    where: tuple[str, ...] = ()
    """The platforms, Pythons or wheels that it is true of. With none, it is true of all."""

    @property
    def is_loss(self) -> bool:
        return self.severity != "note"


@dataclass(frozen=True)
class Pair:
    """A wheel, and the released one whose users it would serve."""

    wheel: str
    size: int
    released_wheel: str
    released_size: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """That of one distribution."""

    distribution: str
    version: str
    repository: str
    against: str = ""
    """The released version, if there is one."""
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
        """How much the answer rests on."""
        if not self.against:
            return ""
        text = f"Wheels whose contents were compared: {len(self.pairs)}."
        if self.unbuilt_cells:
            text += f" For {terminal.count(self.unbuilt_cells, 'unbuilt cell')}, only the tags were compared."
        return text

    def rows(self, most_names: int) -> list[list[str]]:
        """For TABLE_HEAD. Changes that differ only in their subjects share one."""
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
    """Each change once, with the wheels that have it."""
    wheels: dict[Change, list[str]] = {}
    for wheel, changes in by_wheel.items():
        for change in changes:
            wheels.setdefault(change, []).append(wheel)
    return [
        replace(change, where=() if len(names) == len(by_wheel) else tuple(names))
        for change, names in wheels.items()
    ]


def judge(changes: Iterable[Change], settings: CompareSettings) -> list[Change]:
    """With the severities that the project gives them, and the gravest first."""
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


# WAS The last comparison, kept in the wheelhouse for the HTML report.


_FILE = "comparison.json"
_FORMAT = 1


def save(wheelhouse: Path, status: Status, comparisons: Sequence[Comparison]) -> None:
    data = {
        "format": _FORMAT,
        "wheels": _hashes(status),
        "comparisons": [item.as_json() for item in comparisons],
    }
    files.write_json(wheelhouse / _FILE, data)


def load(wheelhouse: Path, status: Status) -> list[Comparison]:
    """None, unless it is of exactly these wheels."""
    data = files.read_state(wheelhouse / _FILE)
    if data.get("format") != _FORMAT or data.get("wheels") != _hashes(status):
        return []
    return [Comparison.from_json(item) for item in data["comparisons"]]


def _hashes(status: Status) -> list[str]:
    return sorted({record.wheel.sha256 for record in status.wheels.values()})


# WAS A comparison, for a terminal and for the reports.


_MOST_NAMES = 3
_MOST_NAMES_IN_A_REPORT = 50
_MOST_ROWS_OF_A_KIND = 4


def show(comparison: Comparison) -> None:
    if comparison.changes:
        terminal.table(TABLE_HEAD, _short_rows(comparison))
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
    return Section(
        comparison.headline, comparison.coverage, TABLE_HEAD, comparison.rows(_MOST_NAMES_IN_A_REPORT)
    )
