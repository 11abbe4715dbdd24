"""A backend's native dependencies, of whatever kind, as installed prefixes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from wheelyard.base import cache
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import Results
from wheelyard.project.cells import Backend
from wheelyard.project.config import Dependency
from wheelyard.records.record import PinnedDependency
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.dependencies import from_source, notices, prebuilt
from wheelyard.toolchains.dependencies.downloads import Downloads
from wheelyard.toolchains.jobs import Builder
from wheelyard.toolchains.pinned.conda import Conda


class Dependencies:
    """Each dependency is prepared once for each toolchain. It is kept in the user cache if hashes fix its content."""

    def __init__(self, downloads: Downloads, client: Conda, workspace: Workspace, build_type: str) -> None:
        self._downloads = downloads
        self._client = client
        self._workspace = workspace
        self._compiled: Results[tuple[object, ...], Path] = Results()
        self._build_type = build_type

    def describe(self, backend: Backend) -> dict[str, PinnedDependency]:
        """What exactly each one is, without preparing any."""
        pinned = {}
        for name, dependency in backend.dependencies.items():
            if dependency.conda:
                pinned[name] = prebuilt.pin_conda(self._client, name, dependency, backend.platform)
            else:
                pinned[name] = self._downloads.pin(name)
        return pinned

    def prepare(self, backend: Backend, builder: Builder) -> dict[str, Path]:
        """The prefix of each one, by its name."""
        return self._prepare_in_order(backend.dependencies, builder)

    def components(self, backend: Backend, builder: Builder) -> list[Component]:
        """What of them can end up in a wheel."""
        pinned = self.describe(backend)
        return [
            component
            for name, prefix in self.prepare(backend, builder).items()
            for component in notices.components_of(name, backend.dependencies[name], pinned[name], prefix)
        ]

    def _prepare_in_order(self, dependencies: Mapping[str, Dependency], builder: Builder) -> dict[str, Path]:
        prefixes: dict[str, Path] = {}
        for name, dependency in dependencies.items():
            if dependency.conda:
                prefixes[name] = prebuilt.install_conda(self._client, name, dependency, builder)
            elif dependency.source:
                prefixes[name] = self._compile(name, dependencies, dict(prefixes), builder)
            else:
                prefixes[name] = prebuilt.unpack_archive(self._downloads, name, dependency, builder.platform)
        return prefixes

    def _compile(
        self, name: str, dependencies: Mapping[str, Dependency], earlier: dict[str, Path], builder: Builder
    ) -> Path:
        def built_for_build_platform() -> Path | None:
            """The same dependency, with the compiled ones before it, where that is another build."""
            other_builder = builder.for_build_platform()
            if other_builder is builder:
                return None
            compiled = {key: dependencies[key] for key in [*earlier, name] if dependencies[key].source}
            return self._prepare_in_order(compiled, other_builder)[name]

        # Only MSVC cannot link a release library into a debug build.
        needs_debug = builder.platform.system == "windows" and self._build_type == "Debug"
        build = from_source.SourceBuild(
            name=name,
            dependency=dependencies[name],
            builder=builder,
            build_type="Debug" if needs_debug else "Release",
            work=self._workspace.work / "dependencies",
            earlier=earlier,
        )
        same_build = (name, builder.key.digest, builder.platform, *earlier.values())
        return self._compiled.get(same_build, lambda: build.prefix(self._downloads, built_for_build_platform))


def library_folders(prefixes: Iterable[Path]) -> list[Path]:
    """The folders in some prefixes that may hold shared libraries."""
    candidates = [prefix / name for prefix in prefixes for name in ("lib", "lib64", "bin")]
    return [folder for folder in candidates if folder.is_dir()]


def require_unedited(prefixes: Mapping[str, Path]) -> None:
    """Call it after a build. Other cells and projects share these folders, which a container has read-only."""
    for name, prefix in prefixes.items():
        if cache.was_edited(prefix):
            raise WheelyardError(
                f"the build changed the files of the dependency {name}, which other builds share",
                "Have it copy what it changes to its build tree first.",
            )
