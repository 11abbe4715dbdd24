"""Install or build a backend's native dependencies, each into a prefix.

Each is prepared once for each toolchain, and kept in the user cache if hashes fix its content.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from wheelyard.base import cache
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import Memo
from wheelyard.project.cells import Backend, Cell
from wheelyard.records.record import PinnedDependency
from wheelyard.records.run import Run
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.dependencies import downloads, from_source, notices, prebuilt
from wheelyard.toolchains.jobs import Build, Builder
from wheelyard.toolchains.pinned.toolbox import toolbox_of

_compiled: Memo[tuple[object, ...], Path] = Memo()


def describe(run: Run, backend: Backend) -> dict[str, PinnedDependency]:
    """Return the exact version of each dependency, without preparing any."""
    pinned = {}
    for name, dependency in backend.dependencies.items():
        if dependency.conda:
            pinned[name] = prebuilt.pin_conda(toolbox_of(run).conda, name, dependency, backend.platform)
        else:
            pinned[name] = downloads.pin(run, name)
    return pinned


def prepare(run: Run, cell: Cell, builder: Builder) -> dict[str, Path]:
    """Install or build the dependencies of a cell's backend, and return their prefixes by name."""
    return _prepare_in_order(run, cell, builder, cell.backend.dependencies)


def components(build: Build) -> list[Component]:
    """Return the parts of a build's dependencies that can end up in its wheel."""
    pinned = describe(build.run, build.backend)
    return [
        component
        for name, prefix in build.dependencies.items()
        for component in notices.components_of(name, build.backend.dependencies[name], pinned[name], prefix)
    ]


def library_folders(prefixes: Iterable[Path]) -> list[Path]:
    """Return the folders in some prefixes that may hold shared libraries."""
    candidates = [prefix / name for prefix in prefixes for name in ("lib", "lib64", "bin")]
    return [folder for folder in candidates if folder.is_dir()]


def require_unedited(build: Build) -> None:
    """Raise if a finished build changed a dependency's files, which other cells and projects share."""
    for name, prefix in build.dependencies.items():
        if cache.was_edited(prefix):
            raise WheelyardError(
                f"the build changed the files of the dependency {name}, which other builds share",
                "Have it copy what it changes to its build tree first.",
            )


def _prepare_in_order(run: Run, cell: Cell, builder: Builder, names: Iterable[str]) -> dict[str, Path]:
    prefixes: dict[str, Path] = {}
    for name in names:
        dependency = run.config.dependencies[name]
        if dependency.conda:
            prefixes[name] = prebuilt.install_conda(toolbox_of(run).conda, name, dependency, builder)
        elif dependency.source:
            prefixes[name] = _compile(from_source.SourceDependency(run, cell, builder, name, dict(prefixes)))
        else:
            prefixes[name] = prebuilt.unpack_archive(run, name, builder.platform)
    return prefixes


def _compile(wanted: from_source.SourceDependency) -> Path:
    run, builder, name = wanted.run, wanted.builder, wanted.name

    def prefix_for_build_platform() -> Path | None:
        other_builder = builder.for_build_platform()
        if other_builder is builder:
            return None
        compiled = [other for other in [*wanted.earlier, name] if run.config.dependencies[other].source]
        return _prepare_in_order(run, wanted.cell, other_builder, compiled)[name]

    same_build = (run, name, builder.key.digest, builder.platform, *wanted.earlier.values())
    return _compiled.get(same_build, lambda: wanted.prefix(prefix_for_build_platform))
