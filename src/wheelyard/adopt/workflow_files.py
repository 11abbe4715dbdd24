"""A repository's GitHub workflows as jobs and steps, each with its file and line."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError

_MOST_COMBINATIONS = 256  # GitHub's own limit


@dataclass(frozen=True, order=True)
class Place:
    """A line of a file, by its path from the repository's top."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, order=True)
class Omission:
    """Something that reached the old build or upload, and that `init` does not carry over."""

    place: Place
    what: str


class _Text(str):
    """A scalar that knows its line."""

    line = 1


class _Loader(yaml.BaseLoader):
    """A loader for which every value stays text, as it does for GitHub: 3.10 is not 3.1."""

    def construct_scalar(self, node: Any) -> _Text:
        text = _Text(super().construct_scalar(node))
        text.line = node.start_mark.line + 1
        return text


@dataclass(frozen=True, eq=False)
class Job:
    """One job of a workflow."""

    file: str
    name: str
    table: dict[str, Any]
    workflow: dict[str, Any]

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [step for step in tables(self.table.get("steps")) if step]

    @property
    def needs(self) -> list[str]:
        return texts(self.table.get("needs"))

    def place(self, key: str) -> Place:
        """Return the place of a key or a value that was read from the job's file."""
        return Place(self.file, key.line if isinstance(key, _Text) else 1)

    def place_of_step(self, step: Mapping[str, Any]) -> Place:
        return self.place(next(iter(step)))

    def matrix_entries(self) -> list[dict[str, Any] | None]:
        """Return the `matrix` context of each run of the job. It is None if only an earlier job can tell."""
        matrix = table(self.table, "strategy").get("matrix", {})
        if not isinstance(matrix, dict) or isinstance(matrix.get("include"), str):
            return [None]
        return list(_combinations(matrix))


def read(top: Path) -> tuple[list[Job], list[Omission]]:
    """Return the jobs of a repository's workflows, and an omission for each file that cannot be read."""
    jobs, unreadable = [], []
    for path in sorted(top.glob(".github/workflows/*.y*ml")):
        name = path.relative_to(top).as_posix()
        try:
            workflow = table(yaml.load(files.read_user_text(path), _Loader))
        except (yaml.YAMLError, WheelyardError) as error:
            mark = getattr(error, "problem_mark", None)
            unreadable.append(
                Omission(Place(name, mark.line + 1 if mark else 1), "this file, which is not valid YAML")
            )
            continue
        jobs += [Job(name, key, table(job), workflow) for key, job in table(workflow, "jobs").items()]
    return jobs, unreadable


def table(value: Any, *path: str) -> dict[str, Any]:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts(value: Any) -> list[str]:
    """Return a value that may be one text or a list of them, as a list."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _combinations(matrix: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each job of a matrix, by GitHub's rules for `exclude` and `include`. An empty matrix has one job."""
    axes = {
        name: values if isinstance(values, list) else [values]
        for name, values in matrix.items()
        if name not in ("include", "exclude")
    }
    product = itertools.islice(itertools.product(*axes.values()), _MOST_COMBINATIONS)
    entries = [dict(zip(axes, values, strict=True)) for values in product]
    for excluded in tables(matrix.get("exclude")):
        entries = [
            entry for entry in entries if any(entry.get(name) != value for name, value in excluded.items())
        ]
    added = []
    for included in tables(matrix.get("include")):
        fitting = [
            entry for entry in entries if all(entry[name] == included.get(name, entry[name]) for name in axes)
        ]
        if not axes or not fitting:
            added.append(included)
            continue
        for entry in fitting:
            entry.update(included)
    yield from added if added and not axes else [*entries, *added]
