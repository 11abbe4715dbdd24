"""A build, the builder that runs its job, and the contributions that a job's settings are merged from.

A step describes what it wants as a `Build`. The builder adds its own contributions, and turns that into the agent's `Job`.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from wheelyard.agent.job import JobReport, JobSettings, Task
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.pythons import Python
from wheelyard.project.reader import Route
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.worktree import BuildSource, WorkTree

_TOOLCHAIN_FILE = "CMAKE_TOOLCHAIN_FILE"


@dataclass(frozen=True, kw_only=True)
class Build:
    """One build of a wheel, the sdist, a preset or a dependency: what is built, where, and with what."""

    run: Run
    cell: Cell
    """The cell whose settings apply. For a build that needs no particular Python, any cell of the backend will do."""
    builder: Builder
    source: BuildSource
    tree: WorkTree
    dependencies: Mapping[str, Path] = field(default_factory=dict)
    """The installed prefix of each native dependency, by name."""
    core: WorkTree | None = None
    """The tree in which the backend's core preset is built and installed."""
    python: Python | None = None
    """The Python that runs the job, and that any extension is for. With None, any Python will do."""
    processors: int | None = None
    """The build's share of the processors. With None, it has all that the run may use."""
    task: Task = field(default_factory=Task)
    contributions: Sequence[Contribution] = ()

    @property
    def backend(self) -> Backend:
        return self.cell.backend

    @property
    def cibuildwheel(self) -> CibuildwheelSettings:
        return cibuildwheel.settings(self.run, self.cell)

    @property
    def prefixes(self) -> list[Path]:
        """The prefixes of all the installed libraries that the build may find."""
        return [*self.dependencies.values(), *([self.core.install] if self.core else [])]

    @property
    def trees(self) -> list[WorkTree]:
        """The work trees whose code can be in the build's result: its own, and the core's."""
        return [self.tree, self.core] if self.core else [self.tree]

    def job_path(self, path: Path) -> str:
        """Return a path of this machine as the job sees it, which differs in a container."""
        return self.builder.job_path(path, self.tree)

    def execute(self, task: Task, contributions: Sequence[Contribution] = ()) -> JobResult:
        """Have the builder run a task with these settings."""
        return self.builder.run(replace(self, task=task, contributions=contributions))


@dataclass(frozen=True)
class JobResult:
    """What a job printed, and what its agent reported."""

    output: str
    report: JobReport


class Builder(Protocol):
    """Where the jobs for one platform run: this host, or a container. Making a builder installs nothing."""

    route: Route
    platform: Platform
    """The platform that the builder compiles for."""
    build_platform: Platform
    """The platform that its jobs run on."""
    tools: dict[str, str]
    """The versions of the builder's tools, for the record."""
    key: Key
    """A key that changes whenever the builder's tools do."""
    notes: Sequence[str] = ()
    """How the builder differs from the one that was asked for."""

    def run(self, build: Build) -> JobResult:
        """Run a build's task."""

    def build_wheel(self, build: Build) -> JobResult:
        """Run a task that makes a wheel, and leave the repaired wheel as the only one in `build.tree.built`."""

    def job_path(self, path: Path, tree: WorkTree) -> str:
        """Return a path of this machine as a job in `tree` sees it."""

    def python_key(self, python: Python) -> str:
        """Return a text that changes whenever the builder's interpreter for a Python does."""

    def interpreter(self, python: Python) -> str:
        """Install a Python if need be, and return its path as a job sees it."""

    def for_build_platform(self) -> Builder:
        """Return the builder for programs that must run during a build. It is this builder, unless this cross-compiles."""

    def image(self) -> Image | None:
        """Return the image that jobs run in, if they run in a container."""
        return None

    def after_before_all(self, source: BuildSource) -> tuple[Builder, BuildSource]:
        """Run cibuildwheel's `before-all` if this route does, and return the builder and source that it leaves."""
        return self, source

    def with_git_objects(self, source: BuildSource) -> BuildSource:
        """Return the source with its git history where this builder's jobs can read it."""
        return source

    def components(self, tree: WorkTree) -> list[Component]:
        """Return the parts of the toolchains that can be in the wheel that was built in a tree."""
        return []

    def prefetch(self, python: Python) -> None:
        """Install, before the build, the tools that a build for one Python will need."""

    def prefetch_compilers(self, file_names: Collection[str]) -> None:
        """Install, before the build, the on-demand compilers that a source with these files may call."""
        return


class Layer(enum.IntEnum):
    """Where a contribution comes from. Within each field of the settings, a later layer wins over an earlier one."""

    DEFAULTS = enum.auto()
    """The defaults of wheelyard and of the build systems."""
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
    """The settings that wheelyard relies on afterwards, such as where the build tree is."""


@dataclass(frozen=True, kw_only=True)
class Contribution(JobSettings):
    """Part of a job's settings, in one layer. Empty fields have no effect."""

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
    """Move CMAKE_TOOLCHAIN_FILE from the defines to `toolchain_file`, so that wheelyard's own file can include it."""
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
    """Keep the last value of each CMake variable, whether or not its name carries a type."""
    by_name = {define_name(typed_name): (typed_name, value) for typed_name, value in defines}
    return dict(by_name.values())


def define_name(typed_name: str) -> str:
    """Return a define's name without its type: `FOO` for `FOO:BOOL`."""
    return typed_name.partition(":")[0]


def define_value(defines: Mapping[str, str], name: str) -> str | None:
    """Return the value of a define, whether or not its name carries a type."""
    return next((value for typed_name, value in defines.items() if define_name(typed_name) == name), None)


def cmake_values(defines: Mapping[str, object]) -> dict[str, str]:
    """Spell a table's defines as CMake does, with `ON` and `OFF` for booleans."""
    return {name: _cmake_value(value) for name, value in defines.items()}


def _cmake_value(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return str(value)
