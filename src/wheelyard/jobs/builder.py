"""The interface that every route stands behind."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelyard.agent.job import JobReport, Task
from wheelyard.config.values import Route
from wheelyard.containers.image import Image
from wheelyard.jobs.component import Component
from wheelyard.jobs.contribution import Contribution
from wheelyard.jobs.worktree import BuildSource, WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.records.keys import Key
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python


@dataclass(frozen=True, kw_only=True)
class JobRequest:
    """What a step wants done. The builder adds its own contributions, and makes a `Job` of it."""

    tree: WorkTree
    task: Task
    contributions: Sequence[Contribution] = ()
    python: Python | None = None
    """The Python that runs the job, and that any extension is for. With None, any will do."""
    prefixes: Sequence[Path] = ()
    """Installed libraries that the build may find."""
    processors: int | None = None
    """By default, all that the run may use."""


@dataclass(frozen=True)
class JobResult:
    """What a job printed, and what its agent reported."""

    output: str
    report: JobReport


class Builder(Protocol):
    """A place where the jobs for one platform run. Making one installs nothing."""

    route: Route
    platform: Platform
    """What it builds for."""
    build_platform: Platform
    """What its jobs run on."""
    tools: dict[str, str]
    """Their versions, for the record."""
    key: Key
    """Changes whenever its tools do."""
    notes: Sequence[str] = ()
    """How it differs from the builder that was asked for."""

    def job_path(self, path: Path, tree: WorkTree) -> str:
        """A path of this machine, as a job in `tree` sees it."""

    def python_key(self, python: Python) -> str:
        """Changes whenever that interpreter does."""

    def interpreter(self, python: Python) -> str:
        """Install a Python if need be, and give its path as a job sees it."""

    def image(self) -> Image | None:
        """The one that its jobs run in, if they run in a container."""
        return None

    def after_before_all(self, source: BuildSource) -> tuple[Builder, BuildSource]:
        """The builder and the source as cibuildwheel's `before-all` leaves them, on a route that runs it."""
        return self, source

    def with_git_objects(self, source: BuildSource) -> BuildSource:
        """The source, with its history where this builder's jobs can read it."""
        return source

    def components(self, tree: WorkTree) -> list[Component]:
        """What of its toolchains can be in the wheel that was built in a tree."""
        return []

    def prefetch(self, python: Python) -> None:
        """Install ahead what a cell will need."""

    def prefetch_compilers(self, file_names: Collection[str]) -> None:
        """Install ahead those that come on demand, if a source with these files may call them."""
        return

    def for_build_platform(self) -> Builder:
        """The builder for programs that must run during a build. Unless it cross-compiles, that is itself."""

    def run(self, request: JobRequest) -> JobResult: ...

    def build_wheel(self, request: JobRequest, cell: Cell, libraries: Sequence[Path]) -> JobResult:
        """Run a job that makes a wheel, and leave that alone in the tree's `built`, repaired from `libraries`."""
