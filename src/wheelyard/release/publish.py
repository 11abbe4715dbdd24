"""Deciding what may be uploaded, and uploading exactly that."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.audit import contents, metadata
from wheelyard.base import files, process, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.config.values import size_in_bytes
from wheelyard.gate import reports
from wheelyard.gate import status as gate
from wheelyard.records.record import Artifact
from wheelyard.release import source_distribution
from wheelyard.release.repository import PassingFault, Repository
from wheelyard.run.context import Context

Presence = Literal["absent", "same", "different"]
_ATTEMPTS = 4


@dataclass(frozen=True)
class Release:
    status: gate.Status
    files: list[Artifact]
    """Wheels, then the sdist: an installer that found only an sdist would compile it."""

    @property
    def distributions(self) -> set[str]:
        return {str(canonicalize_name(artifact.name.partition("-")[0])) for artifact in self.files}


def _refuse(reason: str, remedy: str, details: Sequence[str] = ()) -> WheelyardError:
    return WheelyardError(f"nothing is uploaded: {reason}", remedy, excerpt="\n".join(details[:20]))


def assemble(context: Context) -> Release:
    """The files that the records name, if the gate lets them through."""
    options = context.options
    if context.unaffected or context.untested:
        raise _refuse("--affected leaves part of the matrix out", "Build and test all of it for a release.")
    if (options.backend or options.architecture or options.python or options.preset) and not options.partial:
        raise _refuse("the options select only part of the release", "Drop the filters, or pass --partial.")
    status = gate.evaluate(context)
    if not status.passed or not status.wheels:
        raise _refuse(
            "the gate is closed",
            "`nox -s status` with the same options shows the matrix.",
            reports.reasons(status),
        )
    for cell, record in status.wheels.items():
        if "debug" in (record.inputs["build-type"].lower(), record.details["build_type"].lower()):
            raise _refuse(f"{cell.id} is a Debug build", "Build it as Release.")
        if (route := record.details["route"]) not in cell.backend.release_routes:
            remedy = f'Build it by {" or ".join(cell.backend.release_routes)}, or add "{route}" to its `release-routes`.'
            raise _refuse(f"{cell.id} came by the {route} route", remedy)
    found = list(dict.fromkeys(record.artifacts[0] for record in status.wheels.values()))
    if any(source_distribution.stands_for(context, cell.backend) for cell in status.wheels):
        source = gate.check_step(context, "sdist", "source", context.source_inputs(), "sdist", "sdist")
        if source.blocks or not source.record:
            raise _refuse(f"the sdist is {source.state}: {source.reason}", source.remedy)
        if not any(
            record.details["sdist"] == source.record.details["content"] for record in status.wheels.values()
        ):
            raise _refuse("no tested wheel was built from this sdist", "Run `nox -s sdist verify`.")
        own = [
            r.artifacts[0].name
            for c, r in status.wheels.items()
            if source_distribution.stands_for(context, c.backend)
        ]
        if Version(own[0].split("-")[1]) != Version(source.record.details["version"]):
            raise _refuse(
                f"{own[0]} and the sdist have different versions", "Build both with the same variables."
            )
        found += source.record.artifacts
    return Release(status, found)


def _index_objections(context: Context, release: Release, repository: Repository) -> Iterator[str]:
    limit = context.config.audit.max_size
    for artifact in release.files:
        if artifact.size > size_in_bytes(limit):
            yield f"{artifact.name} is {terminal.size(artifact.size)}, over `audit.max-size` of {limit}"
        if repository.public and artifact.name.endswith(".whl"):
            read = contents.read_metadata(context.workspace.wheelhouse / artifact.name)
            if Version(read.headers("METADATA")["Version"]).local:
                yield f"{artifact.name} has a local version"
            yield from (
                f"{artifact.name} requires {item.name} by its address"
                for item in metadata.requirements(read)
                if item.url
            )


def presence(release: Release, repository: Repository) -> dict[Artifact, Presence]:
    listed = repository.listing(release.distributions)
    return {
        artifact: "absent"
        if artifact.name not in listed
        else "same"
        if repository.sha256(listed[artifact.name]) == artifact.sha256
        else "different"
        for artifact in release.files
    }


def is_earlier_nightly(context: Context, found: dict[Artifact, Presence]) -> bool:
    """Whether another run has already released this nightly in full, with other bytes."""
    earlier = context.options.nightly and "absent" not in found.values() and "different" in found.values()
    if earlier:
        context.warn(
            "the index has every file of this nightly, from an earlier build. For several a day, set `nightly.run-number`."
        )
    return earlier


def check_first(context: Context, release: Release, repository: Repository) -> dict[Artifact, Presence]:
    if objections := list(_index_objections(context, release, repository)):
        raise _refuse(
            f"{repository.name} would refuse part of the release",
            "Correct that, and build again.",
            objections,
        )
    found = presence(release, repository)
    clashes = [artifact.name for artifact, state in found.items() if state == "different"]
    if clashes and not is_earlier_nightly(context, found):
        raise _refuse(
            f"{repository.name} has other bytes under these names",
            "A file cannot be replaced: release a new version.",
            clashes,
        )
    return found


def upload(context: Context, release: Release, repository: Repository, artifacts: Sequence[Artifact]) -> None:
    with process.scratch() as private, terminal.activity(repository.name, context.workspace.log("publish")):
        # What is hashed is what is sent, whatever happens to the wheelhouse meanwhile.
        for artifact in artifacts:
            files.copy(context.workspace.wheelhouse / artifact.name, private / artifact.name)
            if files.sha256(private / artifact.name) != artifact.sha256:
                raise _refuse(f"{artifact.name} changed just now", "Build it again.")
        for artifact in artifacts:
            for attempt in range(1, _ATTEMPTS + 1):
                terminal.step(f"uploading {artifact.name}")
                try:
                    repository.upload(private / artifact.name, context.config.pins)
                    break
                except WheelyardError as error:
                    process.pause(2 ** (attempt - 1) if isinstance(error, PassingFault) else 0)
                    if _arrived(release, repository, artifact):
                        break
                    if attempt == _ATTEMPTS or not isinstance(error, PassingFault):
                        raise


def _arrived(release: Release, repository: Repository, artifact: Artifact) -> bool:
    """The reply to an upload can be lost after the upload itself went through."""
    try:
        return presence(release, repository)[artifact] == "same"
    except WheelyardError:
        return False


def wait_until_listed(release: Release, repository: Repository) -> dict[Artifact, Presence]:
    deadline, wait = time.monotonic() + repository.settings.delay, 1
    while "absent" in (found := presence(release, repository)).values():
        absent = [artifact for artifact, state in found.items() if state == "absent"]
        if time.monotonic() >= deadline:
            raise WheelyardError(
                f"{repository.name} does not list {absent[0].name}",
                "Run `publish -- --yes` again, or raise `delay`.",
            )
        terminal.say(f"waiting for {repository.name} to list {len(absent)} files")
        process.pause(wait := min(wait * 2, 30, repository.settings.delay))
    return found
