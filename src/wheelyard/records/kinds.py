"""One type for each kind of record. Every field has a default, so that older records open."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NotRequired, Self, TypedDict

from wheelyard.records.record import Artifact, Record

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
