"""Which files make up a release, and every reason to refuse one that needs no index to know."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelyard.base.errors import WheelyardError
from wheelyard.gate.checks import Status
from wheelyard.gate.status import Gate
from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import WheelRecord
from wheelyard.records.record import Artifact
from wheelyard.release import tags
from wheelyard.run.inputs import RunInputs
from wheelyard.source.tree import SourceTree

REFUSAL = "nothing is uploaded"
_MOST_DETAILS = 20


class RefusalError(WheelyardError):
    """`publish` will upload nothing."""

    def __init__(self, reason: str, remedy: str, details: Sequence[str] = ()) -> None:
        super().__init__(f"{REFUSAL}: {reason}", remedy, excerpt="\n".join(details[:_MOST_DETAILS]))


@dataclass(frozen=True)
class Release:
    """What passed the gate."""

    status: Status
    wheels: list[Artifact]
    sdist: Artifact | None

    @property
    def files(self) -> list[Artifact]:
        """In the order of upload. The sdist is last, since an installer that found only that would compile it."""
        return [*self.wheels, self.sdist] if self.sdist else self.wheels

    @property
    def distributions(self) -> set[str]:
        return {name_and_version(artifact.name)[0] for artifact in self.files}


def name_and_version(file_name: str) -> tuple[str, Version]:
    """Of a wheel or an sdist."""
    if file_name.endswith(".whl"):
        return parse_wheel_filename(file_name)[:2]
    return parse_sdist_filename(file_name)


def assemble(inputs: RunInputs, gate: Gate, tree: SourceTree) -> Release:
    """The files that the records name, if the gate lets them through."""
    _require_whole_selection(inputs)
    status = gate.evaluate()
    if not status.passed:
        raise RefusalError(
            "the gate is closed", "`nox -s status` with the same options shows the matrix.", status.reasons
        )
    if not status.wheels:
        raise RefusalError("the options select no wheel", "Drop --preset, or add --backend.")
    for cell, record in status.wheels.items():
        _require_release_build(cell, record)
        _require_hooks(inputs, cell, record)
    wheels = list(dict.fromkeys(record.wheel for record in status.wheels.values()))
    release = Release(status, wheels, _sdist(inputs, gate, status))
    if not inputs.options.nightly:
        _require_version(tags.release_tags(inputs, tree), wheels)
    return release


def _require_whole_selection(inputs: RunInputs) -> None:
    options, selection = inputs.options, inputs.selection
    if selection.unaffected or selection.untested_backends:
        raise RefusalError(
            "--affected leaves part of the matrix out", "Build and test all of it for a release."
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


def _require_hooks(inputs: RunInputs, cell: Cell, record: WheelRecord) -> None:
    project_chose_local = inputs.config.route == "local" or "local" in cell.backend.settings.release_routes
    if record.hooks_left_out and not project_chose_local:
        raise RefusalError(
            f"{cell.id} was built without cibuildwheel's {' and '.join(record.hooks_left_out)}",
            "Build it with --route cibuildwheel. "
            f'If the local route needs no such hook, add "local" to `{cell.backend.id}.release-routes`.',
        )


def _require_version(tagged: Mapping[str, Version], wheels: Sequence[Artifact]) -> None:
    """A commit may have several tags, such as `v1.2rc1` and `v1.2`. A local part, as in `1.2+cu118`, is left aside."""
    for wheel in wheels:
        version = parse_wheel_filename(wheel.name)[1]
        if tagged and Version(version.public) not in [Version(other.public) for other in tagged.values()]:
            raise RefusalError(
                f"the tag is {' and '.join(tagged)}, but the version is {version}",
                "Correct the version or the tag, and build again.",
            )


def _sdist(inputs: RunInputs, gate: Gate, status: Status) -> Artifact | None:
    """The sdist, if one of the wheels has the name that it would build."""
    main_wheels = [
        record for cell, record in status.wheels.items() if inputs.plan.releases_sdist(cell.backend)
    ]
    if not main_wheels:
        return None
    check, sdist = gate.check_sdist()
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
