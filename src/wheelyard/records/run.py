"""A run: one session's project, options and CI event, and the source as that session sees it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import host, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import once
from wheelyard.project import git, nightly, source
from wheelyard.project.config import Config
from wheelyard.project.git import Revision
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Options, Selection
from wheelyard.project.pyproject import Project, read_toml
from wheelyard.project.source import SourceTree
from wheelyard.records.record import Place
from wheelyard.records.workspace import SANITIZED, Workspace

_MEMORY_FOR_A_COMPILER = 10**9


@dataclass(frozen=True, kw_only=True)
class Event:
    """The event that started a CI run, under GitHub's event names on every service. The default is a run outside CI."""

    service: str = ""
    name: str = "local"
    run_number: int = 0
    ref: str = ""
    """The full name of the branch or tag. For a pull request, it is the target branch."""
    pull_request: str = ""
    """The pull request's number."""
    head: str = ""
    """The pull request's last commit."""
    from_fork: bool = False
    """Whether the pull request is known to come from another repository."""
    labels: tuple[str, ...] | None = None
    """The pull request's labels, or None if the service does not report them."""
    new_label: str = ""
    """The label whose addition started the run."""
    job: Place | None = None
    """The CI job that is running."""

    @property
    def pre_commit(self) -> bool:
        """Whether the run is for a pull request or a merge queue, so that the commit is not yet on its target branch."""
        return bool(self.pull_request) or self.name == "merge_group"


@dataclass(frozen=True, eq=False)
class Run:
    """The inputs of one session, which never change once it has begun. Most functions take this first."""

    plan: Plan
    options: Options
    selection: Selection
    event: Event
    released_sdist: Path | None = None
    """An archive to build wheels from as a user would: with no git repository, and unsigned."""

    @property
    def project(self) -> Project:
        return self.plan.project

    @property
    def config(self) -> Config:
        return self.plan.project.config

    @property
    def route(self) -> str:
        """The route that was asked for: `auto`, `cibuildwheel` or `local`."""
        return self.options.route or self.config.route

    @functools.cached_property
    def workspace(self) -> Workspace:
        wheelhouse = self._wheelhouse
        if self.options.sanitizers:
            wheelhouse = wheelhouse / SANITIZED / "-".join(self.options.sanitizers)
        return Workspace(self.project.root, wheelhouse, place=self.place, project=self.project.name)

    @property
    def _wheelhouse(self) -> Path:
        named = self.options.wheelhouse
        return Path(named).resolve() if named else self.project.root / "wheelhouse"

    @property
    def place(self) -> Place:
        """The machine or CI job that this run's records are from."""
        if name := os.environ.get("WHEELYARD_PLACE"):
            return Place(name)
        return self.event.job or Place.of_checkout(self.project.root)

    @property
    def processors(self) -> int:
        return self.processors_on(host.size())

    def processors_on(self, machine: host.Size) -> int:
        """Return the number of processors for one build: `--jobs`, or else all, up to one for each GB of memory."""
        return self.options.jobs or min(machine.cpus, _compilers_that_fit(machine))

    def compilers_on(self, machine: host.Size) -> int:
        """Return the limit on compiler processes in all builds together. Builds often idle, so it is up to twice as many."""
        processors = self.processors_on(machine)
        return max(processors, min(2 * processors, _compilers_that_fit(machine)))

    @property
    def test_runs(self) -> int:
        """The number of test runs at once: half of `processors`, as tests often start threads, but two if there are two."""
        return max(min(self.processors, 2), self.processors // 2)

    @once
    def source(self) -> SourceTree:
        """Scan the user's source, once in a run."""
        scanned = source.scan(self.project, self._wheelhouse)
        # The settings were read when Nox started. A record must not pair them with a later pyproject.toml.
        path = self.project.root / "pyproject.toml"
        if path.is_file() and repr(read_toml(path)) != repr(self.project.pyproject):
            raise WheelyardError(f"{terminal.short(path)} has changed since Nox started", "Run again.")
        return scanned

    @once
    def revision(self) -> Revision | None:
        """Return the commit that is being built, or None outside git."""
        top = self.source().checkout
        return git.read_revision(top, self.event.ref) if top else None

    def release_name(self, distribution: str) -> str:
        """Return the name that a distribution is released under, which differs for a nightly. An unknown name stays empty."""
        if not self.options.nightly or not distribution:
            return distribution
        settings = self.config.nightly
        names = {canonicalize_name(old): new for old, new in settings.names.items()}
        return names.get(canonicalize_name(distribution), f"{distribution}-{settings.suffix}")

    def nightly_tag(self) -> str:
        """Return the end of a nightly's version, such as `dev20260305`, or "" without `--nightly`."""
        if not self.options.nightly:
            return ""
        commit = self.revision()
        if not commit:
            raise WheelyardError("--nightly: a nightly is dated by its commit", "Commit the project to git.")
        tag = f"dev{commit.time:%Y%m%d}"
        if self.config.nightly.run_number:
            tag += f"{self.event.run_number % 100_000:05}"
        return tag

    def build_variables(self, version: str) -> dict[str, str]:
        """Return the `CI_BUILD_*` variables. Without a commit there are none."""
        commit = self.revision()
        if not commit:
            return {}
        return {
            "CI_BUILD_NUMBER": commit.build_number(version, self.event.run_number, self.config.manifest),
            "CI_BUILD_DEV_TAG": commit.dev_tag(self.config.manifest),
        }

    def declared_version(self) -> str:
        """Return the version in pyproject.toml, a version file or else CMakeLists.txt, or "" if only a build can tell."""
        if version := self.project.static_version or nightly.version_in_files(self.project):
            return version
        with contextlib.suppress(OSError):
            text = (self.project.root / "CMakeLists.txt").read_text("utf-8", "replace")
            if match := re.search(r"(?is)\bproject\s*\([^)]*?VERSION\s+([\d.]+)", text):
                return match[1]
        return ""


def _compilers_that_fit(machine: host.Size) -> int:
    return max(1, machine.memory // _MEMORY_FOR_A_COMPILER)
