"""Uploading a release: check that the index would accept it, send the missing files, and test the served files."""

from __future__ import annotations

import collections
import contextlib
import datetime
import functools
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from packaging.utils import InvalidSdistFilename, InvalidWheelFilename, canonicalize_name
from packaging.version import Version
from pypi_simple import DistributionPackage

from wheelyard.audit import contents, metadata
from wheelyard.base import files, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain
from wheelyard.building import batch
from wheelyard.project.cells import Backend, Cell, nearest_to_host_first
from wheelyard.project.pythons import DEFAULT_PYTHONS, Python, admits_minor
from wheelyard.project.reader import size_in_bytes
from wheelyard.records.record import Artifact
from wheelyard.records.run import Run
from wheelyard.release.contents import RefusalError, Release, name_and_version
from wheelyard.release.repository import Repository
from wheelyard.release.twine import TransientError
from wheelyard.verify import executors
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.test_run import TestRun

Presence = Literal["absent", "same", "different"]
"""Whether the index has a file of that name, and with the same bytes."""
_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 30
_DEFAULT_QUOTA = 10 << 30
_OPEN_FOR = datetime.timedelta(days=14)


class Publisher:
    """Checks one release against one index, uploads its files, and confirms that the index lists them."""

    def __init__(self, run: Run, release: Release, repository: Repository) -> None:
        self._run = run
        self.release = release
        self.repository = repository

    @functools.cached_property
    def new_projects(self) -> list[str]:
        """The distributions that the index does not know yet."""
        return [name for name in sorted(self.release.distributions) if not self.repository.knows(name)]

    @property
    def attests(self) -> bool:
        is_wanted = self.repository.settings.attestations and not self._run.options.no_attestations
        return is_wanted and self.repository.uses_trusted_publishing

    def files_to_upload(self) -> list[Artifact]:
        """Return the files that the index lacks, in order, or raise if it would not take the whole release."""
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
        _warn_of_quota(missing, listed.values())
        self._warn_of_pythons_without_files()
        if self.repository.is_public:
            _require_open_releases(missing, listed.values())
        if self.repository.uses_trusted_publishing:
            _require_one_new_project_at_most(self.new_projects)
        return sorted(missing, key=self._turn)

    def upload(self, artifacts: Sequence[Artifact]) -> None:
        with (
            process.scratch() as private,
            terminal.activity(self.repository.name, self._run.workspace.log("publish")),
        ):
            # Private copies are hashed and sent, so a later change to the wheelhouse cannot affect the upload.
            for artifact in artifacts:
                files.copy(self._run.workspace.wheelhouse / artifact.name, private / artifact.name)
                if files.sha256(private / artifact.name) != artifact.sha256:
                    raise RefusalError(f"{artifact.name} changed just now", "Build it again.")
            if artifacts and self.attests:
                terminal.step("signing")
                self.repository.attest([private / artifact.name for artifact in artifacts])
            for artifact in artifacts:
                self._upload_with_retries(artifact, private / artifact.name)

    def confirm_listed(self) -> bool:
        """Wait until the index lists every file with our bytes, or raise. Return False if it has an earlier nightly."""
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
        """Return a file's sort key: the sdist last, and new projects first in case the index will not create them."""
        name, _ = name_and_version(artifact.name)
        return artifact == self.release.sdist, name not in self.new_projects

    def _objections(self) -> Iterator[str]:
        limit = self._run.config.audit.max_size
        for artifact in self.release.files:
            if artifact.size > size_in_bytes(limit):
                yield f"{artifact.name} is {terminal.size(artifact.size)}, over `audit.max-size` of {limit}"
        if self.repository.is_public:
            for artifact in self.release.wheels:
                yield from _metadata_objections(self._run.workspace.wheelhouse / artifact.name)

    def _presence(self) -> dict[Artifact, Presence]:
        return self._presence_in(self.repository.listing(self.release.distributions))

    def _warn_of_pythons_without_files(self) -> None:
        """Warn of a distribution with no sdist whose `Requires-Python` admits a Python older than its wheels'.

        A lock file would choose the release for that Python, and then find nothing to install.
        """
        plan = self._run.plan
        wheels = {
            cell.backend.distribution: record.wheel.name
            for cell, record in self.release.status.wheels.items()
            if not plan.releases_sdist(cell.backend)
        }
        for declared, wheel in wheels.items():
            oldest = min(cell.python.minor for cell in plan.cells if cell.backend.distribution == declared)
            packed = contents.read_metadata(self._run.workspace.wheelhouse / wheel)
            distribution = packed.headers("METADATA")["Name"]
            required = metadata.requires_python(packed.headers("METADATA"))
            unserved = [
                str(python)
                for python in map(Python.parse, DEFAULT_PYTHONS)
                if python.minor < oldest
                and admits_minor(required, python.minor)
                and not python.can_install(wheel)
            ]
            if unserved:
                terminal.warn(
                    f"{distribution}'s Requires-Python admits {', '.join(unserved)}, for which it has neither a wheel "
                    "nor an sdist. Raise `requires-python`, or add to `pythons`."
                )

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
        """Return whether another run has already released this nightly in full, with other bytes."""
        if not self._run.options.nightly or _with(presence, "absent") or not _with(presence, "different"):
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
        """Return whether the index has a file with our bytes, since the reply to a successful upload can be lost."""
        try:
            return self._presence()[artifact] == "same"
        except WheelyardError:
            return False


def _with(presence: Mapping[Artifact, Presence], wanted: Presence) -> list[Artifact]:
    return [artifact for artifact, state in presence.items() if state == wanted]


def _metadata_objections(wheel: Path) -> Iterator[str]:
    """Yield PyPI's objections to a wheel's metadata."""
    described = contents.read_metadata(wheel)
    if Version(described.headers("METADATA")["Version"]).local:
        yield f"{wheel.name} has a local version"
    for classifier in described.headers("METADATA").get_all("Classifier", []):
        if classifier.startswith("Private ::"):
            yield f"{wheel.name} has the classifier {classifier}"
    for requirement in metadata.requirements(described):
        if requirement.url:
            yield f"{wheel.name} requires {requirement.name} by its address"


def _warn_of_quota(missing: Sequence[Artifact], listed: Iterable[DistributionPackage]) -> None:
    """Warn if an upload takes a project past PyPI's default quota. No index tells a project's real quota."""
    used: collections.Counter[str] = collections.Counter()
    for package in listed:
        used[canonicalize_name(package.project or "")] += package.size or 0
    added: collections.Counter[str] = collections.Counter()
    for artifact in missing:
        added[name_and_version(artifact.name)[0]] += artifact.size
    for name, size in added.items():
        if used[name] <= _DEFAULT_QUOTA < used[name] + size:
            terminal.warn(
                f"this release takes {name} past 10 GiB, which is PyPI's default quota, so the upload may stop "
                "half-way. Unless yours was raised, first ask for more, or delete old files."
            )


def _require_open_releases(missing: Sequence[Artifact], listed: Iterable[DistributionPackage]) -> None:
    """Raise if a file is for a release that PyPI has closed, which it does two weeks after the first upload."""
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


def _require_one_new_project_at_most(new: Collection[str]) -> None:
    """Raise if trusted publishing would have to create two projects. A workflow can have one pending publisher."""
    if len(new) > 1:
        raise RefusalError(
            f"trusted publishing can create only one project at a time, and {terminal.join_truncated(sorted(new))} are new",
            "Upload this first release with an API token, and then add the trusted publisher to each project.",
        )


def test_released(
    run: Run, release: Release, repository: Repository, backends: Collection[Backend]
) -> list[str]:
    """Test a wheel of one of `backends` and any sdist, as fetched from the index, and return the tested files' names.

    If this host can run none of the wheels, raise, or return an empty list if all of `backends` are waived.
    """
    cells = nearest_to_host_first([cell for cell in release.status.wheels if cell.backend in backends])
    cell = next((cell for cell in cells if _can_run(run, cell)), None)
    if not cell and all(backend.id in release.status.waivers for backend in backends):
        return []
    if not cell:
        raise WheelyardError(
            "the hashes on the index are right, but this host can run none of the wheels",
            "Run `nox -s publish -- --check` on one that can.",
        )
    wheel = release.status.wheels[cell].wheel
    with_sdist = (other for other in cells if run.plan.releases_sdist(other.backend))
    from_sdist = next((other for other in with_sdist if _can_run(run, other)), None)
    with terminal.activity(repository.name, run.workspace.log("publish-check")):
        with _fetched(release, repository, wheel) as path:
            _test(run, cell, path)
        if not release.sdist or not from_sdist:
            return [wheel.name]
        with _fetched(release, repository, release.sdist) as path:
            _test(run, from_sdist, batch.build_from_archive(run, from_sdist, path))
        return [wheel.name, release.sdist.name]


def _can_run(run: Run, cell: Cell) -> bool:
    try:
        executors.choose(run, cell, cell.backend.platform.slices[0])
    except Unavailable:
        return False
    return True


def _test(run: Run, cell: Cell, wheel: Path) -> None:
    scenario = run.plan.default_scenario(cell)
    assert scenario, "the gate passes no cell without one"
    subject = WheelUnderTest(Artifact.of(wheel), cell, cell.backend.platform.slices[0])
    test_run = TestRun(run, subject, scenario, executors.choose(run, cell, subject.platform), wheel)
    test_run.execute(test_run.resolve())


@contextlib.contextmanager
def _fetched(release: Release, repository: Repository, artifact: Artifact) -> Iterator[Path]:
    """Download a file from the index, check its hash and yield its path. Errors in the block get the file's name."""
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
