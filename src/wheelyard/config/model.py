"""The top of `[tool.wheelyard]`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.config.automation import Affected, Ci, Component
from wheelyard.config.builds import Backend, Dependency, Native, Shared
from wheelyard.config.checks import Audit, Verify
from wheelyard.config.documentation import Docs
from wheelyard.config.releases import Manifest, Nightly, Repository, Store
from wheelyard.config.values import Distribution, Name, Size, key


@dataclass(frozen=True, kw_only=True)
class Source:
    """Which files are the source, and how they reach the build."""

    sdist: bool = key("Build wheels from the sdist. Turn it off for a project that has none.", True)
    root: str = key("A parent folder that holds all that the build reads, such as `..` in a monorepo.", ".")
    include: tuple[str, ...] = key("Patterns of files that git ignores and the build needs.", ())
    exclude: tuple[str, ...] = key("Patterns of files that are no part of the source.", ())


@dataclass(frozen=True, kw_only=True)
class Config(Shared):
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
        "Other versions of wheelyard's tools, by PyPI name (`cmake`, `auditwheel`), or `gcc`.", table=dict
    )
    source: Source = key("The source.", table=Source)
    linux: dict[Name, Backend] = key("Linux backends.", table=dict)
    macos: dict[Name, Backend] = key("macOS backends.", table=dict)
    windows: dict[Name, Backend] = key("Windows backends.", table=dict)
    dependencies: dict[Name, Dependency] = key("Native dependencies, prepared in this order.", table=dict)
    native: dict[str, Native] = key("Presets that `status` requires.", table=dict)
    audit: Audit = key("The audit.", table=Audit)
    verify: Verify = key("Tests of the installed wheel.", table=Verify)
    nightly: Nightly = key("Nightly builds.", table=Nightly)
    manifest: Manifest = key("The manifest.", table=Manifest)
    store: Store = key("The shared store.", table=Store)
    repositories: dict[Name, Repository] = key("Package indexes.", table=dict)
    components: dict[str, Component] = key("The repository's parts.", table=dict)
    affected: Affected = key("What a change touches.", table=Affected)
    ci: Ci = key("The CI workflows.", table=Ci)
    docs: Docs = key("The documentation site.", table=Docs)
