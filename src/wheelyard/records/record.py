"""The record that each step leaves, and its JSON form.

Every field has a default, so that older records open.
"""

from __future__ import annotations

import dataclasses
import datetime
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NotRequired, Self, TypedDict

import wheelyard
from wheelyard.base import files
from wheelyard.base.errors import CommandError, Unavailable, WheelyardError, explain
from wheelyard.records.keys import Key


@dataclass(frozen=True)
class Place:
    """Where a record is from: a CI job, or one checkout on one machine. Records of 0.1.0 have an empty place."""

    name: str = ""
    round: str = ""
    """The id and attempt number of the CI run."""
    runner: str = ""
    """The name of the machine that ran the CI job."""

    @classmethod
    def of_checkout(cls, root: Path) -> Place:
        return cls(f"checkout {files.digest(socket.gethostname(), root)[:8]}")

    def overrules(self, earlier: Place) -> bool:
        """Return whether a record from this place replaces an older record from the place `earlier`.

        The copies of a CI job in a matrix can share its name. They run side by side, so each of them counts.
        """
        if not earlier.name:
            return True
        is_another_copy = self.round == earlier.round and self.runner != earlier.runner
        return self.name == earlier.name and not is_another_copy


# A new field with a default needs no new format: older records open without it, and older readers ignore it.
FORMAT = 1
Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Artifact:
    """A file that a step made or tested."""

    name: str
    """The file's path within the wheelhouse."""
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path, name: str = "") -> Artifact:
        return cls(name or path.name, files.sha256(path), path.stat().st_size)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat()


@dataclass(frozen=True, kw_only=True)
class Record:
    """The result of one step on one subject, such as a cell. A subclass's fields are the JSON's `details`."""

    step: ClassVar[str]
    repeating: ClassVar[str] = "Rebuilding"
    """The words that start the message when the step runs again."""
    subject: str
    outcome: Outcome = "failed"
    gate_key: Key = field(default_factory=Key)
    """The inputs that `status` compares. Any host can compute them from the project and the options."""
    cache_key: Key = field(default_factory=Key)
    """Each setting by name, and the inputs that only this host knows. `verify` and `docs` skip work if it is unchanged."""
    cache_digest: str = ""
    """The digest of `cache_key`. Records of 0.1.0 have only the digest."""
    artifacts: list[Artifact] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    duration: float = 0.0
    message: str = ""
    remedy: str = ""
    output: str = ""
    log: str = ""
    kept_log: str = ""
    """A copy of a failure's log, which no later attempt overwrites."""
    finished: str = field(default_factory=_now)
    notes: list[str] = field(default_factory=list)
    """Notes on what the step left out or substituted."""
    why: str = ""
    """Why the step ran again, if it had run before."""
    incremental: bool = False
    """Whether the step ran with `--incremental`."""
    place: Place = field(default_factory=Place)
    project: str = ""

    # These three are not stored.
    file: str = field(default="", compare=False)
    """The name of the record's file, once it has one."""
    is_new: bool = field(default=False, compare=False)
    """Whether this run did the work, as opposed to finding its record."""
    may_be_damage: bool = field(default=False, compare=False)
    """Whether a program or a file operation failed, so that a damaged user cache may be the cause."""

    def noting(self, *notes: str) -> Self:
        """Return the record with more notes, leaving out empty and repeated ones."""
        return dataclasses.replace(self, notes=list(dict.fromkeys(filter(None, [*self.notes, *notes]))))

    @property
    def age(self) -> datetime.timedelta:
        return datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(self.finished)

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def error(self) -> WheelyardError:
        return WheelyardError(self.message, self.remedy, excerpt=self.output)

    def with_cache_key(self, key: Key) -> Self:
        return dataclasses.replace(self, cache_key=key, cache_digest=key.digest)

    def finish(self, caught: WheelyardError | OSError | None = None) -> Self:
        """Return the record with the time and its outcome: a pass, a skip for `Unavailable`, or else a failure."""
        if not caught:
            return dataclasses.replace(self, outcome="passed", finished=_now())
        error = explain(caught)
        return dataclasses.replace(
            self,
            outcome="skipped" if isinstance(error, Unavailable) else "failed",
            finished=_now(),
            message=error.message,
            remedy=error.remedy,
            output=error.excerpt,
            may_be_damage=isinstance(caught, CommandError | OSError),
        )

    def as_json(self) -> dict[str, Any]:
        details = {stored: getattr(self, name) for name, stored in self._detail_names().items()}
        return {
            "format": FORMAT,
            "wheelyard": wheelyard.__version__,
            "gate_key": self.gate_key.digest,
            "step": self.step,
            "subject": self.subject,
            "outcome": self.outcome,
            "inputs": dict(self.gate_key.inputs),
            "cache_key": self.cache_digest,
            "cache_inputs": dict(self.cache_key.inputs),
            "artifacts": [dataclasses.asdict(artifact) for artifact in self.artifacts],
            "tools": self.tools,
            "duration": round(self.duration, 2),
            "message": self.message,
            "remedy": self.remedy,
            "output": self.output,
            "log": self.log,
            "details": {name: value for name, value in details.items() if value is not None},
            "finished": self.finished,
            "kept_log": self.kept_log,
            "notes": self.notes,
            "why": self.why,
            "incremental": self.incremental,
            "place": dataclasses.asdict(self.place),
            "project": self.project,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read a record. A missing field takes its default, and an unknown field is ignored."""
        stored_details = data["details"]
        details = {
            name: stored_details[stored]
            for name, stored in cls._detail_names().items()
            if stored in stored_details
        }
        return cls(
            subject=data["subject"],
            outcome=data["outcome"],
            gate_key=Key(data["inputs"]),
            cache_key=Key(data.get("cache_inputs", {})),
            cache_digest=data["cache_key"],
            artifacts=[Artifact(item["name"], item["sha256"], item["size"]) for item in data["artifacts"]],
            tools=data["tools"],
            duration=data["duration"],
            message=data["message"],
            remedy=data["remedy"],
            output=data["output"],
            log=data["log"],
            finished=data["finished"],
            kept_log=data.get("kept_log", ""),
            notes=data.get("notes", []),
            why=data.get("why", ""),
            incremental=data.get("incremental", False),
            place=Place(*(data.get("place", {}).get(item.name, "") for item in dataclasses.fields(Place))),
            project=data.get("project", ""),
            **details,
        )

    @classmethod
    def _detail_names(cls) -> dict[str, str]:
        """Map each of the subclass's own fields to its name in the JSON."""
        own_fields = dataclasses.fields(cls)[len(dataclasses.fields(Record)) :]
        return {item.name: item.metadata.get("json", item.name) for item in own_fields}


ExecutorKind = Literal["native", "emulated", "gpu"]


class PinnedDependency(TypedDict):
    """The exact version of a native dependency that a build used."""

    kind: str
    sha256: str
    version: NotRequired[str]
    """A NuGet package's version."""
    packages: NotRequired[str]
    """The names and versions of conda packages."""


class StoredFinding(TypedDict):
    id: str
    file: str
    message: str
    severity: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class BuildRecord(Record):
    """The fields that the records of wheels and of presets share."""

    route: str = ""
    build_type: str = ""
    """The build type that CMake was really configured with."""
    dependencies: dict[str, PinnedDependency] = field(default_factory=dict)
    outside: dict[str, str] = field(default_factory=dict)
    """Fingerprints of the folders outside the source that the settings named. Only releases before 0.3.0 wrote any."""
    build_number: str | None = field(default=None, metadata={"json": "CI_BUILD_NUMBER"})
    dev_tag: str | None = field(default=None, metadata={"json": "CI_BUILD_DEV_TAG"})

    def with_build_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(
            self, build_number=variables.get("CI_BUILD_NUMBER"), dev_tag=variables.get("CI_BUILD_DEV_TAG")
        )


@dataclass(frozen=True, kw_only=True)
class WheelRecord(BuildRecord):
    """The record of a wheel's build. Its subject is a cell."""

    step = "wheel"
    built_by: str = ""
    """The cell that built the wheel, which is not the subject if the wheel is shared."""
    dynamic_requires: list[str] = field(default_factory=list, metadata={"json": "asked"})
    """The requirements that the build backend asked for, beyond `build-system.requires`."""
    sdist_content: str = field(default="", metadata={"json": "sdist"})
    """The hash of the files in the sdist that the wheel was built from."""
    hooks_left_out: list[str] = field(default_factory=list)
    """The cibuildwheel hooks that the local route did not run."""
    compilations: int = 0
    cache_hits: int = 0
    shared_cache_hits: int = 0
    bundled: list[str] = field(default_factory=list)
    """The libraries that the repair put in, by their original names."""
    metadata_sha256: str = ""
    """The hash of METADATA. With `first_files`, it lets `status` avoid opening wheels. 0.1.0 recorded neither."""
    first_files: list[str] = field(default_factory=list)
    """The first file under each top-level name that the wheel installs."""
    findings: list[StoredFinding] = field(default_factory=list)

    @property
    def wheel(self) -> Artifact:
        return self.artifacts[0]

    @property
    def symbols(self) -> list[Artifact]:
        """The files of the wheel's separate debug information."""
        return self.artifacts[1:]

    @property
    def is_shared(self) -> bool:
        return self.passed and self.built_by != self.subject


@dataclass(frozen=True, kw_only=True)
class NativeRecord(BuildRecord):
    """The record of a `native` build. Its subject is a preset."""

    step = "native"
    tests: dict[str, int] = field(default_factory=dict)
    """The number of tests that passed, in CTest and in each other language."""


@dataclass(frozen=True, kw_only=True)
class SdistRecord(Record):
    """The record of the sdist. Its subject is always `SDIST_SUBJECT`."""

    step = "sdist"
    content: str = ""
    """The hash of the sdist's files."""
    version: str = ""


SDIST_SUBJECT = "source"


@dataclass(frozen=True, kw_only=True)
class VerifyRecord(Record):
    """The record of a test run. Its subject has the wheel's hash, scenario, Python, architecture and executor."""

    step = "verify"
    repeating = "Testing again"
    scenario: str = ""
    python: str = ""
    architecture: str = ""
    executor_kind: ExecutorKind | None = field(default=None, metadata={"json": "executor"})
    executor_name: str = field(default="", metadata={"json": "by"})
    """The name of the emulator, GPU or container that ran the tests."""
    libc: str = ""
    """The C library that the tests ran on, such as `glibc 2.28`. It is empty away from Linux."""
    findings: list[StoredFinding] = field(default_factory=list)
    no_hardware: bool = False
    """Whether the tests were skipped because nothing on the host could run the wheel."""
    test_skipped: bool = False
    """Whether cibuildwheel's `test-skip` matches the wheel, so that it needs no tests and no hardware."""
    versions: dict[str, str] = field(default_factory=dict)
    """The versions of the wheel's own dependencies."""
    installed: dict[str, str] = field(default_factory=dict)
    tests: dict[str, int] = field(default_factory=dict)
    """The number of tests with each outcome."""
    lacks_symbols: bool = False
    """Whether the tests crashed in one of the wheel's binaries that has no debug information."""
    same_as: str = ""
    """The scenario that ran the test command for this one, since their environments are the same."""
    preparation_seconds: float = field(default=0.0, metadata={"json": "preparation"})


@dataclass(frozen=True, kw_only=True)
class NugetRecord(Record):
    """The record of which NuGet package was chosen. Its subject is a dependency."""

    step = "dependency"
    version: str = ""
    sha256: str = ""


@dataclass(frozen=True, kw_only=True)
class ImageRecord(Record):
    """The record of a container image's build. Its subject is a backend."""

    step = "image"
    image: str = ""
    built: bool = False
    pushed: bool = False


@dataclass(frozen=True, kw_only=True)
class DocsRecord(Record):
    """The record of a documentation build. Its subject is one project of the site."""

    step = "docs"
    origin: str = ""
    """The repository that the project was cloned from."""
    pages: str = ""
    """A hash of the pages' names and sizes."""

    @property
    def revision(self) -> str:
        return self.gate_key.inputs.get("revision", "")


KINDS: tuple[type[Record], ...] = (
    WheelRecord,
    NativeRecord,
    SdistRecord,
    VerifyRecord,
    NugetRecord,
    ImageRecord,
    DocsRecord,
)
