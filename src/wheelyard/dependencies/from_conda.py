"""A dependency that conda-forge has."""

from __future__ import annotations

from pathlib import Path

from wheelyard.base import cache, files, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.config.builds import Dependency
from wheelyard.jobs.builder import Builder
from wheelyard.jobs.worktree import WorkTree
from wheelyard.records.kinds import PinnedDependency
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import conda


def pin(client: conda.Conda, name: str, dependency: Dependency, platform: Platform) -> PinnedDependency:
    contents = [
        line for part in platform.slices for line in client.contents(_packages(name, dependency, part))
    ]
    versions = dict.fromkeys("=".join(conda.name_and_version(line)) for line in contents)
    return {"kind": "conda", "packages": " ".join(versions), "sha256": files.digest(contents)}


def install(client: conda.Conda, name: str, dependency: Dependency, builder: Builder) -> Path:
    packages = _packages(name, dependency, builder.platform)
    contents = client.contents(packages)

    def fill(folder: Path) -> None:
        terminal.step(f"installing {name}")
        client.unpack(contents, packages.subdir, folder, builder.job_path(folder, WorkTree(folder)))

    folder = cache.entry(f"dependency-{name}", [contents, builder.route], fill)
    return folder / "Library" if builder.platform.system == "windows" else folder


def _packages(name: str, dependency: Dependency, platform: Platform) -> conda.Packages:
    if not platform.target.conda_subdir:
        raise WheelyardError(
            f"conda-forge has no {platform.target.cibuildwheel_name} packages for {name}",
            f"In [tool.wheelyard.dependencies.{name}], build it from `source`.",
        )
    return conda.Packages(name, platform.target.conda_subdir, dependency.conda, platform.dotted_version)
