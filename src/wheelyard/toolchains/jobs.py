"""TODO."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from wheelyard.agent.job import JobReport, JobSettings, Task
from wheelyard.project.cells import Cell
from wheelyard.project.platforms import Platform
from wheelyard.project.pythons import Python
from wheelyard.project.values import Route
from wheelyard.records.keys import Key
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.worktree import BuildSource, WorkTree

# WAS The interface that every route stands behind.


@dataclass(frozen=True, kw_only=True)
class Build:
    """What a step wants done. The builder adds its own contributions, and makes a `Job` of it."""

    tree: WorkTree
    task: Task
    contributions: Sequence[Contribution] = ()
    python: Python | None = None
    """The Python that runs the job, and that any extension is for. With None, any will do."""
    prefixes: Sequence[Path] = ()
    """Installed libraries that the build may find."""
    processors: int | None = None
    """By default, all that the run may use."""


@dataclass(frozen=True)
class JobResult:
    """What a job printed, and what its agent reported."""

    output: str
    report: JobReport


class Builder(Protocol):
    """A place where the jobs for one platform run. Making one installs nothing."""

    route: Route
    platform: Platform
    """What it builds for."""
    build_platform: Platform
    """What its jobs run on."""
    tools: dict[str, str]
    """Their versions, for the record."""
    key: Key
    """Changes whenever its tools do."""
    notes: Sequence[str] = ()
    """How it differs from the builder that was asked for."""

    def job_path(self, path: Path, tree: WorkTree) -> str:
        """A path of this machine, as a job in `tree` sees it."""

    def python_key(self, python: Python) -> str:
        """Changes whenever that interpreter does."""

    def interpreter(self, python: Python) -> str:
        """Install a Python if need be, and give its path as a job sees it."""

    def image(self) -> Image | None:
        """The one that its jobs run in, if they run in a container."""
        return None

    def after_before_all(self, source: BuildSource) -> tuple[Builder, BuildSource]:
        """The builder and the source as cibuildwheel's `before-all` leaves them, on a route that runs it."""
        return self, source

    def with_git_objects(self, source: BuildSource) -> BuildSource:
        """The source, with its history where this builder's jobs can read it."""
        return source

    def components(self, tree: WorkTree) -> list[Component]:
        """What of its toolchains can be in the wheel that was built in a tree."""
        return []

    def prefetch(self, python: Python) -> None:
        """Install ahead what a cell will need."""

    def prefetch_compilers(self, file_names: Collection[str]) -> None:
        """Install ahead those that come on demand, if a source with these files may call them."""
        return

    def for_build_platform(self) -> Builder:
        """The builder for programs that must run during a build. Unless it cross-compiles, that is itself."""

    def run(self, request: Build) -> JobResult: ...

    def build_wheel(self, request: Build, cell: Cell, libraries: Sequence[Path]) -> JobResult:
        """Run a job that makes a wheel, and leave that alone in the tree's `built`, repaired from `libraries`."""


# WAS The parts that a job's settings are made of, and the one place where they are merged.


_TOOLCHAIN_FILE = "CMAKE_TOOLCHAIN_FILE"


class Layer(enum.IntEnum):
    """Where a contribution comes from. Within each field of the settings, a later layer wins over an earlier one."""

    DEFAULTS = enum.auto()
    """What wheelyard and the build systems assume."""
    BUILDER = enum.auto()
    TOOLCHAIN = enum.auto()
    COMPILER_CACHE = enum.auto()
    DEPENDENCIES = enum.auto()
    PRESET = enum.auto()
    CIBUILDWHEEL = enum.auto()
    """The project's `[tool.cibuildwheel]`."""
    BACKEND = enum.auto()
    """`[tool.wheelyard]` and the backend's table."""
    OWN_TABLE = enum.auto()
    """The table of the `native` preset, or of the dependency, that the job builds."""
    OPTIONS = enum.auto()
    """The command line."""
    REQUIRED = enum.auto()
    """What wheelyard relies on afterwards, such as where the build tree is."""


@dataclass(frozen=True, kw_only=True)
class Contribution(JobSettings):
    """Some of a job's settings. Fields that it leaves empty have no effect."""

    layer: Layer


def merge(contributions: Iterable[Contribution]) -> JobSettings:
    """Apply contributions by their layers, whatever order they come in.

    A later layer's entries replace those of the same name, and its single values replace earlier ones. Its lists
    are appended, except that its folders go first on PATH.
    """
    merged = {field.name: getattr(JobSettings(), field.name) for field in dataclasses.fields(JobSettings)}
    by_layer = sorted(contributions, key=lambda contribution: contribution.layer)
    for contribution in map(_with_toolchain_file_apart, by_layer):
        for name, earlier in merged.items():
            merged[name] = _combine(name, earlier, getattr(contribution, name))
    return JobSettings(**merged)


def _with_toolchain_file_apart(contribution: Contribution) -> Contribution:
    """As a define, the project's toolchain file would displace ours, which must include it instead."""
    file = define_value(contribution.defines, _TOOLCHAIN_FILE)
    if file is None:
        return contribution
    others = {
        name: value for name, value in contribution.defines.items() if define_name(name) != _TOOLCHAIN_FILE
    }
    return dataclasses.replace(contribution, defines=others, toolchain_file=file)


def _combine(field_name: str, earlier: Any, later: Any) -> Any:
    if field_name == "defines":
        return last_defines([*earlier.items(), *later.items()])
    if field_name == "path":
        return (*later, *earlier)
    if isinstance(earlier, Mapping):
        return {**earlier, **later}
    if isinstance(earlier, tuple):
        return (*earlier, *later)
    return later or earlier


def last_defines(defines: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The last value given for each variable, whether or not its name carries a type."""
    by_name = {define_name(typed_name): (typed_name, value) for typed_name, value in defines}
    return dict(by_name.values())


def define_name(typed_name: str) -> str:
    """`FOO` for `FOO:BOOL`."""
    return typed_name.partition(":")[0]


def define_value(defines: Mapping[str, str], name: str) -> str | None:
    """The value of a define, whether or not its name carries a type."""
    return next((value for typed_name, value in defines.items() if define_name(typed_name) == name), None)


def cmake_values(defines: Mapping[str, object]) -> dict[str, str]:
    """A table's defines as CMake spells them."""
    return {name: _cmake_value(value) for name, value in defines.items()}


def _cmake_value(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return str(value)
