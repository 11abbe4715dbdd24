"""TODO."""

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
from wheelyard.base.errors import WheelyardError
from wheelyard.records.keys import Key

# WAS Where an attempt was made.


@dataclass(frozen=True)
class Place:
    """A CI job, or one checkout on one machine. The first release's records have an empty one."""

    name: str = ""
    round: str = ""
    """For a CI job, which run and re-run of it this is."""
    runner: str = ""
    """For a CI job, the machine that it got."""

    @classmethod
    def of_checkout(cls, root: Path) -> Place:
        return cls(f"checkout {files.digest(socket.gethostname(), root)[:8]}")

    def overrules(self, earlier: Place) -> bool:
        """Whether an attempt here takes the place of one that was made earlier, there.

        The copies of a CI job in a matrix can share its name. They run side by side, so each of them counts.
        """
        if not earlier.name:
            return True
        is_another_copy = self.round == earlier.round and self.runner != earlier.runner
        return self.name == earlier.name and not is_another_copy


# WAS What every record has, and its JSON form. `kinds.py` adds each step's own fields.


# A new field with a default needs no new format: older records open without it, and older readers ignore it.
FORMAT = 1
Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Artifact:
    """A file that a step made or tested."""

    name: str
    """Its path within the wheelhouse."""
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path, name: str = "") -> Artifact:
        return cls(name or path.name, files.sha256(path), path.stat().st_size)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat()


@dataclass(frozen=True, kw_only=True)
class Record:
    """What came of one step on one subject, such as a cell. A subclass's fields are the JSON's `details`."""

    step: ClassVar[str]
    repeating: ClassVar[str] = "Rebuilding"
    """How the terminal says that the step runs again."""
    subject: str
    outcome: Outcome = "failed"
    gate_key: Key = field(default_factory=Key)
    """What `status` compares. Any host can compute it from the project alone."""
    cache_key: Key = field(default_factory=Key)
    """The inputs that only this host knows. `verify` and `docs` skip their work if it is unchanged."""
    cache_digest: str = ""
    """The hash of that. The first release stored nothing else."""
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
    """Whatever was left out, or used in place of what was asked for."""
    why: str = ""
    """Why the step ran again, if it had run before."""
    incremental: bool = False
    """Whether it was built with `--incremental`."""
    place: Place = field(default_factory=Place)
    project: str = ""
    file: str = field(default="", compare=False)
    """The name of the file that it was read from."""

    def noting(self, *notes: str) -> Self:
        """With more notes. Empty ones are left out, and none is there twice."""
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

    def finish(self, outcome: Outcome, error: WheelyardError | None = None) -> Self:
        """This record with its outcome, the time, and the explanation of any error."""
        finished = dataclasses.replace(self, outcome=outcome, finished=_now())
        if not error:
            return finished
        return dataclasses.replace(finished, message=error.message, remedy=error.remedy, output=error.excerpt)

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
        """A field that the JSON lacks takes its default, and one that this release does not know is ignored."""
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
        """The subclass's own fields, each with its name in the JSON."""
        own_fields = dataclasses.fields(cls)[len(dataclasses.fields(Record)) :]
        return {item.name: item.metadata.get("json", item.name) for item in own_fields}


# WAS One type for each kind of record. Every field has a default, so that older records open.


ExecutorKind = Literal["native", "emulated", "gpu"]


class PinnedDependency(TypedDict):
    """Exactly which native dependency a build used."""

    kind: str
    sha256: str
    version: NotRequired[str]
    """For NuGet."""
    packages: NotRequired[str]
    """For conda."""


class StoredFinding(TypedDict):
    id: str
    file: str
    message: str
    severity: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class BuildRecord(Record):
    """What wheels and presets have in common."""

    route: str = ""
    build_type: str = ""
    """What CMake was really configured with."""
    dependencies: dict[str, PinnedDependency] = field(default_factory=dict)
    outside: dict[str, str] = field(default_factory=dict)
    """Only an earlier release's records have any: fingerprints of the folders that its settings named."""
    build_number: str | None = field(default=None, metadata={"json": "CI_BUILD_NUMBER"})
    dev_tag: str | None = field(default=None, metadata={"json": "CI_BUILD_DEV_TAG"})

    def with_build_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(
            self, build_number=variables.get("CI_BUILD_NUMBER"), dev_tag=variables.get("CI_BUILD_DEV_TAG")
        )


@dataclass(frozen=True, kw_only=True)
class WheelRecord(BuildRecord):
    """Its subject is a cell."""

    step = "wheel"
    built_by: str = ""
    """Another cell, if that one's wheel serves this Python too."""
    dynamic_requires: list[str] = field(default_factory=list, metadata={"json": "asked"})
    """What the build backend asked for, beyond `build-system.requires`."""
    sdist_content: str = field(default="", metadata={"json": "sdist"})
    """The hash of the files in the sdist that it was built from."""
    hooks_left_out: list[str] = field(default_factory=list)
    """Those of cibuildwheel's that the local route did not run."""
    compilations: int = 0
    cache_hits: int = 0
    shared_cache_hits: int = 0
    bundled: list[str] = field(default_factory=list)
    """The libraries that the repair put in, by their original names."""
    metadata_sha256: str = ""
    """This and `first_files` spare `status` from opening every wheel. The first release recorded neither."""
    first_files: list[str] = field(default_factory=list)
    """For each top-level name that it installs, the first file."""
    findings: list[StoredFinding] = field(default_factory=list)

    @property
    def wheel(self) -> Artifact:
        return self.artifacts[0]

    @property
    def is_shared(self) -> bool:
        return self.passed and self.built_by != self.subject


@dataclass(frozen=True, kw_only=True)
class NativeRecord(BuildRecord):
    """Its subject is a preset."""

    step = "native"
    tests: dict[str, int] = field(default_factory=dict)
    """How many passed, in CTest and in each other language."""


@dataclass(frozen=True, kw_only=True)
class SdistRecord(Record):
    """There is one, with the subject SDIST_SUBJECT."""

    step = "sdist"
    content: str = ""
    """The hash of its files."""
    version: str = ""


SDIST_SUBJECT = "source"


@dataclass(frozen=True, kw_only=True)
class VerifyRecord(Record):
    """Its subject names the wheel's hash, the scenario, the Python, the architecture and the kind of executor."""

    step = "verify"
    repeating = "Testing again"
    scenario: str = ""
    python: str = ""
    architecture: str = ""
    executor_kind: ExecutorKind | None = field(default=None, metadata={"json": "executor"})
    executor_name: str = field(default="", metadata={"json": "by"})
    """The emulator, or the GPU."""
    no_hardware: bool = False
    """Whether it was skipped because nothing on that host could run the wheel."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of the wheel's own dependencies."""
    installed: dict[str, str] = field(default_factory=dict)
    tests: dict[str, int] = field(default_factory=dict)
    """How many had each outcome."""
    preparation_seconds: float = field(default=0.0, metadata={"json": "preparation"})


@dataclass(frozen=True, kw_only=True)
class NugetRecord(Record):
    """The package that was chosen for a dependency, which is its subject."""

    step = "dependency"
    version: str = ""
    sha256: str = ""


@dataclass(frozen=True, kw_only=True)
class ImageRecord(Record):
    """Its subject is a backend."""

    step = "image"
    image: str = ""
    built: bool = False
    pushed: bool = False


@dataclass(frozen=True, kw_only=True)
class DocsRecord(Record):
    """Its subject is one project of the site."""

    step = "docs"
    origin: str = ""
    """The repository that it was cloned from."""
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
