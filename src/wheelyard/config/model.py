"""The top of `[tool.wheelyard]`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.base import secrets
from wheelyard.config.automation import AffectedSettings, CiSettings, Component
from wheelyard.config.builds import BackendSettings, Dependency, NativeSettings, SharedSettings
from wheelyard.config.checks import AuditSettings, VerifySettings
from wheelyard.config.documentation import DocsSettings
from wheelyard.config.releases import (
    CompareSettings,
    ManifestSettings,
    NightlySettings,
    RepositorySettings,
    StoreSettings,
)
from wheelyard.config.values import Distribution, Name, Sha256, Size, key


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """Which files are the source, and how they reach the build."""

    sdist: bool = key("Build wheels from the sdist. Turn it off for a project that has none.", True)
    root: str = key("A parent folder that holds all that the build reads, such as `..` in a monorepo.", ".")
    presets: str = key(
        "The folder with `CMakePresets.json`. By default the project's, or else the only one that has such a file "
        "among scikit-build-core's `cmake.source-dir`, `root`, and the folders in the project and in `root`.",
        "",
    )
    include: tuple[str, ...] = key("Patterns of files that git ignores and the build needs.", ())
    exclude: tuple[str, ...] = key("Patterns of files that are no part of the source.", ())


@dataclass(frozen=True, kw_only=True)
class NvidiaSettings:
    """Where `nox -s toolchains` gets CUDA 11.8 and TensorRT 8.6."""

    mirror: str = key(
        "An address or a folder with NVIDIA's files, in place of NVIDIA's own. `WHEELYARD_NVIDIA_MIRROR` overrides it.",
        "",
    )
    sha256: dict[str, Sha256] = key(
        "For a mirror that has packed them anew: their hashes, by file name.", table=dict
    )


@dataclass(frozen=True, kw_only=True)
class Config(SharedSettings):
    """Every key is optional. The keys down to `after-repair` apply to all backends."""

    route: Literal["auto", "cibuildwheel", "local"] = key("The default for `--route`.", "auto")
    compiler_cache: Literal["ccache", "sccache", "none"] = key(
        "With `sccache`, what this machine has not compiled comes from the storage that `SCCACHE_*` names.",
        "ccache",
    )
    cache_size: Size = key(
        "The limit for toolchains and tools, and again for each of the caches of ccache, sccache, uv and zig.",
        "15 GB",
    )
    conda_mirror: str = key("The address of a conda-forge mirror. `WHEELYARD_CONDA_MIRROR` overrides it.", "")
    pins: dict[Distribution, str] = key(
        "Other versions of wheelyard's tools, by PyPI name (`cmake`, `auditwheel`), or of `gcc`, `gfortran` or `rust`.",
        table=dict,
    )
    default_repository: Name | None = key(
        "The index for `publish` and `compare`. Without it that is `pypi`, unless `repositories` has one of your "
        "own: then `--repository` is required.",
        None,
    )
    source: SourceSettings = key("The source.", table=SourceSettings)
    nvidia: NvidiaSettings = key("NVIDIA's SDKs.", table=NvidiaSettings)
    linux: dict[Name, BackendSettings] = key("Linux backends.", table=dict)
    macos: dict[Name, BackendSettings] = key("macOS backends.", table=dict)
    windows: dict[Name, BackendSettings] = key("Windows backends.", table=dict)
    dependencies: dict[Name, Dependency] = key("Native dependencies, prepared in this order.", table=dict)
    native: dict[str, NativeSettings] = key("Presets that `status` requires.", table=dict)
    audit: AuditSettings = key("The audit.", table=AuditSettings)
    verify: VerifySettings = key("Tests of the installed wheel.", table=VerifySettings)
    compare: CompareSettings = key("The comparison with the last release.", table=CompareSettings)
    nightly: NightlySettings = key("Nightly builds.", table=NightlySettings)
    manifest: ManifestSettings = key("The manifest.", table=ManifestSettings)
    store: StoreSettings = key("The shared store.", table=StoreSettings)
    repositories: dict[Name, RepositorySettings] = key("Package indexes.", table=dict)
    components: dict[str, Component] = key("The repository's parts.", table=dict)
    affected: AffectedSettings = key("What a change touches.", table=AffectedSettings)
    ci: CiSettings = key("The CI workflows.", table=CiSettings)
    docs: DocsSettings = key("The documentation site.", table=DocsSettings)

    @property
    def ci_secrets(self) -> frozenset[str]:
        """The variables that CI jobs get as secrets, for whatever use."""
        return frozenset(name for job in self.ci.jobs.values() for name in job.secrets)

    @property
    def logins(self) -> frozenset[str]:
        """The variables that give access to one index, download or docs project."""
        sources = [*self.verify.find_links]
        for scenario in self.verify.scenarios.values():
            sources += [*scenario.indexes, *scenario.find_links]
        names = [
            *secrets.variables_in_logins(sources),
            *(name for project in self.docs.projects for name in project.secrets),
            *(dependency.token_variable for dependency in self.dependencies.values()),
            *(repository.index_password_variable for repository in self.repositories.values()),
        ]
        return frozenset(filter(None, names))

    @property
    def access_secrets(self) -> frozenset[str]:
        """These are in no key, as they may be new on every run. The tests' secrets are, as they may be settings."""
        return self.ci_secrets | self.logins
