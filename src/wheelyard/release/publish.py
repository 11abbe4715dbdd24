"""TODO."""

from __future__ import annotations

import contextlib
import datetime
import functools
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.utils import InvalidSdistFilename, InvalidWheelFilename
from packaging.version import Version
from pypi_simple import DistributionPackage

from wheelyard.audit import contents, metadata
from wheelyard.base import files, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain
from wheelyard.project.cells import Backend, Cell, nearest_to_host_first
from wheelyard.project.matrix import Plan
from wheelyard.project.values import size_in_bytes
from wheelyard.records.record import Artifact
from wheelyard.records.run import Run
from wheelyard.records.workspace import Workspace
from wheelyard.release.contents import RefusalError, Release, name_and_version
from wheelyard.release.repository import Repository
from wheelyard.release.twine import TransientError
from wheelyard.verify.executors import Executors
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.test_run import Trials

# WAS Comparing a release with what an index holds, and uploading what it lacks.


Presence = Literal["absent", "same", "different"]
"""Whether the index has a file of that name, and with the same bytes."""
_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 30


class Publisher:
    """One release, on its way to one index."""

    def __init__(self, inputs: Run, workspace: Workspace, release: Release, repository: Repository) -> None:
        self._inputs = inputs
        self._workspace = workspace
        self.release = release
        self.repository = repository

    @functools.cached_property
    def new_projects(self) -> list[str]:
        """Those that the index does not know yet."""
        return [name for name in sorted(self.release.distributions) if not self.repository.knows(name)]

    @property
    def attests(self) -> bool:
        is_wanted = self.repository.settings.attestations and not self._inputs.options.no_attestations
        return is_wanted and self.repository.uses_trusted_publishing

    def files_to_upload(self) -> list[Artifact]:
        """Those that the index lacks, in order. It raises if the index would not take the whole release."""
        name = self.repository.name
        if objections := list(self._objections()):
            raise RefusalError(
                f"{name} would refuse part of the release", "Correct that, and build again.", objections
            )
        listed = self.repository.listing(self.release.distributions)
        presence = self._presence_in(listed)
        clashes = [artifact.name for artifact in _with(presence, "different")]
        if clashes and not self._is_earlier_nightly(presence):
            remedy = "A file cannot be replaced: release a new version."
            raise RefusalError(f"{name} has other bytes under these names", remedy, clashes)
        missing = _with(presence, "absent")
        if self.repository.is_public:
            require_open_releases(missing, listed.values())
        if self.repository.uses_trusted_publishing:
            require_one_new_project_at_most(self.new_projects)
        return sorted(missing, key=self._turn)

    def upload(self, artifacts: Sequence[Artifact]) -> None:
        with (
            process.scratch() as private,
            terminal.activity(self.repository.name, self._workspace.log("publish")),
        ):
            # What is hashed is what is sent, whatever happens to the wheelhouse meanwhile.
            for artifact in artifacts:
                files.copy(self._workspace.wheelhouse / artifact.name, private / artifact.name)
                if files.sha256(private / artifact.name) != artifact.sha256:
                    raise RefusalError(f"{artifact.name} changed just now", "Build it again.")
            if artifacts and self.attests:
                terminal.step("signing")
                self.repository.attest([private / artifact.name for artifact in artifacts])
            for artifact in artifacts:
                self._upload_with_retries(artifact, private / artifact.name)

    def confirm_listed(self) -> bool:
        """Wait until the index lists every file with our bytes. False if it has an earlier nightly in its place."""
        name, delay = self.repository.name, self.repository.settings.delay
        deadline = time.monotonic() + delay
        wait = 1
        presence = self._presence()
        while absent := _with(presence, "absent"):
            if time.monotonic() >= deadline:
                remedy = f"Run `publish -- --yes` again, or raise `repositories.{name}.delay`."
                raise WheelyardError(f"{name} does not list {absent[0].name}", remedy)
            terminal.say(f"waiting for {name} to list {len(absent)} files")
            wait = min(wait * 2, _LONGEST_WAIT_SECONDS, delay)
            process.pause(wait)
            presence = self._presence()
        if self._is_earlier_nightly(presence):
            return False
        if different := _with(presence, "different"):
            raise WheelyardError(
                f"{name} has other bytes as {different[0].name}", "Yank the release, and find out why."
            )
        return True

    def _turn(self, artifact: Artifact) -> tuple[bool, bool]:
        """A new project goes first: if the index will not create it, no half of a release is out."""
        name, _ = name_and_version(artifact.name)
        return artifact == self.release.sdist, name not in self.new_projects

    def _objections(self) -> Iterator[str]:
        limit = self._inputs.config.audit.max_size
        for artifact in self.release.files:
            if artifact.size > size_in_bytes(limit):
                yield f"{artifact.name} is {terminal.size(artifact.size)}, over `audit.max-size` of {limit}"
        if self.repository.is_public:
            for artifact in self.release.wheels:
                yield from objections(self._workspace.wheelhouse / artifact.name)

    def _presence(self) -> dict[Artifact, Presence]:
        return self._presence_in(self.repository.listing(self.release.distributions))

    def _presence_in(self, listed: Mapping[str, DistributionPackage]) -> dict[Artifact, Presence]:
        presence: dict[Artifact, Presence] = {}
        for artifact in self.release.files:
            if artifact.name not in listed:
                presence[artifact] = "absent"
            elif self.repository.sha256(listed[artifact.name]) == artifact.sha256:
                presence[artifact] = "same"
            else:
                presence[artifact] = "different"
        return presence

    def _is_earlier_nightly(self, presence: Mapping[Artifact, Presence]) -> bool:
        """Whether another run has already released this nightly in full, with other bytes."""
        if not self._inputs.options.nightly or _with(presence, "absent") or not _with(presence, "different"):
            return False
        terminal.warn_once(
            "the index has every file of this nightly, from an earlier build. "
            "For several a day, set `nightly.run-number`."
        )
        return True

    def _upload_with_retries(self, artifact: Artifact, path: Path) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            terminal.step(f"uploading {artifact.name}")
            try:
                self.repository.upload(path)
                return
            except WheelyardError as error:
                is_transient = isinstance(error, TransientError)
                if is_transient:
                    process.pause(2 ** (attempt - 1))
                if self._has_arrived(artifact):
                    return
                if not is_transient or attempt == _ATTEMPTS:
                    raise

    def _has_arrived(self, artifact: Artifact) -> bool:
        """The reply to an upload can be lost after the upload itself went through."""
        try:
            return self._presence()[artifact] == "same"
        except WheelyardError:
            return False


def _with(presence: Mapping[Artifact, Presence], wanted: Presence) -> list[Artifact]:
    return [artifact for artifact, state in presence.items() if state == wanted]


# WAS What PyPI would refuse halfway through a release, found before the first byte goes.


_OPEN_FOR = datetime.timedelta(days=14)


def objections(wheel: Path) -> Iterator[str]:
    """To a wheel's metadata."""
    described = contents.read_metadata(wheel)
    if Version(described.headers("METADATA")["Version"]).local:
        yield f"{wheel.name} has a local version"
    for requirement in metadata.requirements(described):
        if requirement.url:
            yield f"{wheel.name} requires {requirement.name} by its address"


def require_open_releases(missing: Sequence[Artifact], listed: Iterable[DistributionPackage]) -> None:
    """A release takes no more files once its first is two weeks old."""
    wanted = {name_and_version(artifact.name) for artifact in missing}
    limit = datetime.datetime.now(datetime.UTC) - _OPEN_FOR
    for package in listed:
        try:
            name, version = name_and_version(package.filename)
        except (InvalidWheelFilename, InvalidSdistFilename):
            continue
        if (name, version) in wanted and package.upload_time and package.upload_time < limit:
            raise RefusalError(
                f"{name} {version} was released on {package.upload_time:%Y-%m-%d}, "
                f"and takes no more files after {_OPEN_FOR.days} days",
                "Release a new version, such as a .post1.",
            )


def require_one_new_project_at_most(new: Collection[str]) -> None:
    """Under trusted publishing: a workflow can have only one pending publisher."""
    if len(new) > 1:
        raise RefusalError(
            f"trusted publishing can create only one project at a time, and {terminal.join_truncated(sorted(new))} are new",
            "Upload this first release with an API token, and then add the trusted publisher to each project.",
        )


# WAS After an upload: fetch the release from the index, as a user would, and test that.


@dataclass(frozen=True, kw_only=True)
class Aftercheck:
    """Tests one released wheel, and one built from the released sdist."""

    plan: Plan
    workspace: Workspace
    executors: Executors
    trials: Trials
    build_from_sdist: Callable[[Cell, Path], Path]
    """Gives a cell's wheel, built from an archive in a folder that it may write to."""

    def run(self, release: Release, repository: Repository, backends: Collection[Backend]) -> list[str]:
        """Gives the names of the files that were installed and tested, which are among those of `backends`."""
        cells = nearest_to_host_first([cell for cell in release.status.wheels if cell.backend in backends])
        cell = next(filter(self._can_run, cells), None)
        if not cell and all(backend.id in release.status.waivers for backend in backends):
            return []
        if not cell:
            raise WheelyardError(
                "the hashes on the index are right, but this host can run none of the wheels",
                "Run `nox -s publish -- --check` on one that can.",
            )
        wheel = release.status.wheels[cell].wheel
        with_sdist = (other for other in cells if self.plan.releases_sdist(other.backend))
        from_sdist = next(filter(self._can_run, with_sdist), None)
        with terminal.activity(repository.name, self.workspace.log("publish-check")):
            with _fetched(release, repository, wheel) as path:
                self._test(cell, path)
            if not release.sdist or not from_sdist:
                return [wheel.name]
            with _fetched(release, repository, release.sdist) as path:
                self._test(from_sdist, self.build_from_sdist(from_sdist, path))
            return [wheel.name, release.sdist.name]

    def _can_run(self, cell: Cell) -> bool:
        try:
            self.executors.choose(cell, cell.backend.platform.slices[0])
        except Unavailable:
            return False
        return True

    def _test(self, cell: Cell, wheel: Path) -> None:
        scenario = self.plan.default_scenario(cell)
        assert scenario, "the gate passes no cell without one"
        subject = WheelUnderTest(Artifact.of(wheel), cell, cell.backend.platform.slices[0])
        executor = self.executors.choose(cell, subject.platform)
        trial = self.trials.prepare(subject, scenario, executor, wheel)
        trial.run(trial.resolve())


@contextlib.contextmanager
def _fetched(release: Release, repository: Repository, artifact: Artifact) -> Iterator[Path]:
    """Yield the index's copy of a file. Any error in the block names it."""
    terminal.step(f"installing and testing {artifact.name}")
    try:
        with process.scratch() as scratch:
            path = repository.download(repository.listing(release.distributions)[artifact.name], scratch)
            if files.sha256(path) != artifact.sha256:
                raise WheelyardError(
                    "it came from the index with another SHA-256", "Yank the release, and find out why."
                )
            yield path
    except EXPECTED as caught:
        error = explain(caught)
        raise WheelyardError(
            f"the released {artifact.name}: {error.message}", error.remedy, excerpt=error.excerpt
        ) from None
