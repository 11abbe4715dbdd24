"""TODO."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wheelyard.base import host, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import once
from wheelyard.project import git, source
from wheelyard.project.config import Config
from wheelyard.project.git import Revision
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Options, Selection
from wheelyard.project.pyproject import Project, read_toml
from wheelyard.project.source import SourceTree
from wheelyard.records.keys import SOURCE, Key
from wheelyard.records.record import Place, Record
from wheelyard.records.workspace import Workspace

# WAS What started a run.


@dataclass(frozen=True, kw_only=True)
class Event:
    """A CI event, in GitHub's words on any service. The default is a run on someone's own machine."""

    service: str = ""
    name: str = "local"
    run_number: int = 0
    ref: str = ""
    """The full name of the branch or tag. For a pull request, of the branch that it targets."""
    pull_request: str = ""
    """Its number."""
    head: str = ""
    """The pull request's last commit."""
    from_fork: bool = False
    """Whether that is in another repository, where the service tells."""
    labels: tuple[str, ...] | None = None
    """The pull request's labels, or None if the service does not tell them."""
    new_label: str = ""
    """The one whose adding started the run."""

    job: Place | None = None
    """The CI job that is running."""

    @property
    def pre_commit(self) -> bool:
        """Whether the commit is not yet on its branch."""
        return bool(self.pull_request) or self.name == "merge_group"


# WAS What a run is given. None of it changes once the run has begun.


_MEMORY_FOR_A_COMPILER = 10**9


@dataclass(frozen=True, eq=False)
class Run:
    """The project's plan, the user's options, what those select, and the CI event."""

    plan: Plan
    options: Options
    selection: Selection
    event: Event

    @property
    def project(self) -> Project:
        return self.plan.project

    @property
    def config(self) -> Config:
        return self.plan.project.config

    @property
    def processors(self) -> int:
        """As many as `--jobs` says, or else as there is memory for."""
        return self.options.jobs or min(host.cpus(), _compilers_that_fit())

    @property
    def compilers(self) -> int:
        """For all builds together. Up to two for each processor, since a build often uses less than its share."""
        return max(self.processors, min(2 * self.processors, _compilers_that_fit()))

    @property
    def test_runs(self) -> int:
        """How many at once. Tests often start threads of their own."""
        return max(min(self.processors, 2), self.processors // 2)

    @property
    def place(self) -> Place:
        """Where this run's attempts are said to be made."""
        if name := os.environ.get("WHEELYARD_PLACE"):
            return Place(name)
        return self.event.job or Place.of_checkout(self.project.root)

    def release_name(self, distribution: str) -> str:
        """The name that a distribution is released under, which is another for a nightly."""
        if not self.options.nightly:
            return distribution
        nightly = self.config.nightly
        names = {canonicalize_name(old): new for old, new in nightly.names.items()}
        return names.get(canonicalize_name(distribution), f"{distribution}-{nightly.suffix}")


def _compilers_that_fit() -> int:
    return max(1, host.memory() // _MEMORY_FOR_A_COMPILER)


# WAS The user's source and its commit, each read once in a run.


class Checkout:
    """The source as this run sees it, and the version numbers that follow from its commit."""

    def __init__(self, inputs: Run, workspace: Workspace) -> None:
        self._inputs = inputs
        self.tree = once(lambda: self._scan(workspace))
        self.revision = once(self._read_revision)

    def _scan(self, workspace: Workspace) -> SourceTree:
        """The settings were read when Nox started. A record must not tie them to a source that has others."""
        project = self._inputs.project
        scanned = source.scan(project, workspace.wheelhouse)
        path = project.root / "pyproject.toml"
        if path.is_file() and repr(read_toml(path)) != repr(project.pyproject):
            raise WheelyardError(f"{terminal.short(path)} has changed since Nox started", "Run again.")
        return scanned

    def _read_revision(self) -> Revision | None:
        top = self.tree().checkout
        return git.read_revision(top, self._inputs.event.ref) if top else None

    def content_key(self) -> Key:
        """The source's exact bytes, for a record's cache key."""
        return Key.of_source(self.tree().content, self.tree().files)

    def has_content_of(self, record: Record) -> bool:
        """Whether the source's bytes, line endings included, are those that a step in this checkout was given."""
        return record.cache_key.inputs.get(SOURCE, self.tree().content) == self.tree().content

    def nightly_tag(self) -> str:
        """The end of a nightly's version, such as `dev20260305`. Other builds have none."""
        if not self._inputs.options.nightly:
            return ""
        commit = self.revision()
        if not commit:
            raise WheelyardError("--nightly: a nightly is dated by its commit", "Commit the project to git.")
        tag = f"dev{commit.time:%Y%m%d}"
        if self._inputs.config.nightly.run_number:
            tag += f"{self._inputs.event.run_number % 100_000:05}"
        return tag

    def build_variables(self, version: str) -> dict[str, str]:
        """The `CI_BUILD_*` variables. Without a commit there are none."""
        commit = self.revision()
        if not commit:
            return {}
        settings = self._inputs.config.manifest
        return {
            "CI_BUILD_NUMBER": commit.build_number(version, self._inputs.event.run_number, settings),
            "CI_BUILD_DEV_TAG": commit.dev_tag(settings),
        }

    def declared_version(self) -> str:
        """The version, as far as it can be known without building: from pyproject.toml, or else from CMake's."""
        project = self._inputs.project
        if project.static_version:
            return project.static_version
        with contextlib.suppress(OSError):
            text = (project.root / "CMakeLists.txt").read_text("utf-8", "replace")
            if match := re.search(r"(?is)\bproject\s*\([^)]*?VERSION\s+([\d.]+)", text):
                return match[1]
        return ""
