"""Which files make up a release, and every reason to refuse one that can be known without the index."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.audit import findings, packing
from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.project import git, pyproject
from wheelyard.project.cells import Cell
from wheelyard.project.source import SourceTree
from wheelyard.records.record import Artifact, WheelRecord
from wheelyard.records.run import Run
from wheelyard.release import gate, twine
from wheelyard.release.status import Status
from wheelyard.toolchains.pinned import package_sources

REFUSAL = "nothing is uploaded"
_MOST_DETAILS = 20
_MOST_LISTED = 40
_TAG_REF = "refs/tags/"
# As `v1.2`, `1.2`, `release-1.2` or `NAME-v1.2`.
_USUAL_PREFIXES = ("", "release", "releases", "rel", "version")


class RefusalError(WheelyardError):
    """A reason for `publish` to upload nothing."""

    def __init__(self, reason: str, remedy: str, details: Sequence[str] = ()) -> None:
        super().__init__(f"{REFUSAL}: {reason}", remedy, excerpt="\n".join(details[:_MOST_DETAILS]))


@dataclass(frozen=True)
class Release:
    """The files that passed the gate."""

    status: Status
    wheels: list[Artifact]
    sdist: Artifact | None

    @property
    def files(self) -> list[Artifact]:
        """The files in the order of upload. The sdist is last, since an installer that found only it would compile it."""
        return [*self.wheels, self.sdist] if self.sdist else self.wheels

    @property
    def distributions(self) -> set[str]:
        return {name_and_version(artifact.name)[0] for artifact in self.files}


def name_and_version(file_name: str) -> tuple[str, Version]:
    """Parse the file name of a wheel or an sdist."""
    if file_name.endswith(".whl"):
        return parse_wheel_filename(file_name)[:2]
    return parse_sdist_filename(file_name)


def assemble(run: Run) -> Release:
    """Return the files to upload, or raise if the gate is closed or a rule of releases, such as no Debug, is broken."""
    require_unsanitized(run, REFUSAL)
    _require_whole_selection(run)
    status = gate.evaluate(run)
    if not status.passed:
        raise RefusalError(
            "the gate is closed", "`nox -s status` with the same options shows the matrix.", status.reasons
        )
    if not status.wheels:
        raise RefusalError("the options select no wheel", "Drop --preset, or add --backend.")
    for cell, record in status.wheels.items():
        _require_release_build(cell, record)
        _require_hooks(run, cell, record)
    wheels = list(dict.fromkeys(record.wheel for record in status.wheels.values()))
    release = Release(status, wheels, _sdist(run, status))
    if not run.options.nightly:
        _require_version(release_tags(run, run.source(), gate.release_name(run, status)), wheels)
    return release


def require_unsanitized(run: Run, refusal: str) -> None:
    if run.options.sanitizers:
        raise WheelyardError(f"{refusal}: wheels from --sanitize are only for testing", "Drop that option.")


def _require_whole_selection(run: Run) -> None:
    options, selection = run.options, run.selection
    if selection.unaffected or selection.untested_backends:
        raise RefusalError(
            "--affected leaves part of the matrix out", "Build and test all of it for a release."
        )
    if options.sample:
        raise RefusalError(
            "--sample leaves part of the matrix out", "Build and test all of it for a release."
        )
    is_filtered = options.backend or options.architecture or options.python or options.preset or options.here
    if is_filtered and not options.partial:
        raise RefusalError(
            "the options select only part of the release", "Drop the filters, or pass --partial."
        )


def _require_release_build(cell: Cell, record: WheelRecord) -> None:
    asked_for = record.gate_key.inputs["build-type"]
    if "debug" in (asked_for.lower(), record.build_type.lower()):
        raise RefusalError(f"{cell.id} is a Debug build", "Build it with --build-type Release.")
    routes = cell.backend.release_routes
    if record.route not in routes:
        raise RefusalError(
            f"{cell.id} came by the {record.route} route",
            f'Build it by {" or ".join(routes)}, or add "{record.route}" to `{cell.backend.id}.release-routes`.',
        )


def _require_hooks(run: Run, cell: Cell, record: WheelRecord) -> None:
    project_chose_local = run.config.route == "local" or "local" in cell.backend.settings.release_routes
    if record.hooks_left_out and not project_chose_local:
        raise RefusalError(
            f"{cell.id} was built without cibuildwheel's {' and '.join(record.hooks_left_out)}",
            "Build it with --route cibuildwheel. "
            f'If the local route needs no such hook, add "local" to `{cell.backend.id}.release-routes`.',
        )


def _require_version(tagged: Mapping[str, Version], wheels: Sequence[Artifact]) -> None:
    """Raise if there are release tags and a wheel's version matches none, ignoring a local part such as `+cu118`."""
    for wheel in wheels:
        version = parse_wheel_filename(wheel.name)[1]
        if tagged and Version(version.public) not in [Version(other.public) for other in tagged.values()]:
            raise RefusalError(
                f"the tag is {' and '.join(tagged)}, but the version is {version}",
                "Correct the version or the tag, and build again.",
            )


def _sdist(run: Run, status: Status) -> Artifact | None:
    """Return the sdist, or None if no wheel's backend releases one. Raise unless it is current and fits the wheels."""
    main_wheels = [record for cell, record in status.wheels.items() if run.plan.releases_sdist(cell.backend)]
    if not main_wheels:
        return None
    check, sdist = gate.check_sdist(run)
    if not sdist:
        raise RefusalError(f"the wheelhouse has no current sdist, because {check.reason}", check.remedy)
    if not any(record.sdist_content == sdist.content for record in status.wheels.values()):
        raise RefusalError("no tested wheel was built from this sdist", "Run `nox -s sdist verify`.")
    wheel_name = main_wheels[0].wheel.name
    if parse_wheel_filename(wheel_name)[1] != Version(sdist.version):
        raise RefusalError(
            f"{wheel_name} and the sdist have different versions", "Build both with the same variables."
        )
    return sdist.artifacts[0]


def release_tags(run: Run, tree: SourceTree, distribution: str) -> dict[str, Version]:
    """Return this commit's release tags, with their versions. If a tag started the CI run, only that tag counts."""
    started_by_tag = run.event.ref.startswith(_TAG_REF)
    if started_by_tag:
        names = [run.event.ref.removeprefix(_TAG_REF)]
    else:
        names = git.ask(tree.root, "tag", "--list", "--points-at=HEAD").splitlines() if tree.checkout else []
    ours = (*_USUAL_PREFIXES, canonicalize_name(distribution))
    found = {}
    for name in names:
        prefix, version = _split(name)
        is_declared = any(fnmatch.fnmatchcase(name, pattern) for pattern in run.config.ci.tags)
        if version and (started_by_tag or is_declared or prefix in ours):
            found[name] = version
    return found


def _split(tag: str) -> tuple[str, Version | None]:
    """Split a tag into its prefix and the longest version that it ends with, or None if it ends with no version."""
    for start in re.finditer(r"(?:^|[-_/@])(?=[vV]?\d)", tag):
        with contextlib.suppress(InvalidVersion):
            return canonicalize_name(tag[: start.start()]), Version(tag[start.end() :])
    return tag, None


def require_commit(run: Run, refusal: str) -> None:
    """Raise unless the source is exactly a commit. `refusal` starts the error, as in "nothing is stored".

    With `--allow-dirty`, only list the files that differ.
    """
    tree = run.source()
    names = (
        [*tree.uncommitted, *tree.changed_behind_a_filter(), *_ignored_settings(run, tree)]
        if tree.commit
        else []
    )
    if tree.commit and not names:
        return
    problem = "these files differ from the commit's" if names else "the source is not in a git commit"
    listed = names[:_MOST_LISTED]
    if len(names) > _MOST_LISTED:
        listed.append(f"and {len(names) - _MOST_LISTED} more")
    if run.options.allow_dirty:
        terminal.warn("\n  ".join([problem, *listed]))
        return
    what_to_do = "Commit, restore, delete or ignore each one" if names else "Commit it"
    remedy = f"{what_to_do}, and build again. --allow-dirty takes the source as it is."
    raise WheelyardError(f"{refusal}: {problem}", remedy, excerpt="\n".join(listed))


def _ignored_settings(run: Run, tree: SourceTree) -> list[str]:
    """List the files that git ignores but that the builds read settings from."""
    plan = run.plan
    presets = {name for backend in run.selection.backends for name in backend.presets}
    presets |= {native.preset for native in run.selection.natives}
    paths = {
        pyproject.cibuildwheel_file(run.project),
    }.union(*map(plan.presets.files_of, presets))
    inside = (path for path in paths if path.is_file() and path.is_relative_to(tree.root))
    ignored = [path for path in inside if path.relative_to(tree.root).as_posix() not in tree.files]
    return sorted(f"{tree.path_in_checkout(path)} (ignored, but the build reads it)" for path in ignored)


def require_no_secret(run: Run, archives: Iterable[Path], refusal: str) -> None:
    """Raise if an archive contains a secret that this run knows, such as an upload's, which the build did not know."""
    # Reading these settings declares their passwords.
    twine.read_pypirc()
    package_sources.user_sources()
    for archive in archives:
        if errors := findings.errors(packing.check_secrets(archive), run.config.audit.accept):
            listed = "\n".join(f"{finding.file}: {finding.message}" for finding in errors[:_MOST_LISTED])
            raise WheelyardError(f"{refusal}: {archive.name} has a secret", errors[0].remedy, excerpt=listed)
