"""A dependency that conda-forge has."""

from __future__ import annotations

import os
import re
from pathlib import Path

from wheelyard.base import cache, files, own_code, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.config.builds import Dependency
from wheelyard.jobs.builder import Builder
from wheelyard.jobs.worktree import WorkTree
from wheelyard.records.kinds import PinnedDependency
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import conda

_USUAL_PREFIX = b"/usr/local"
_LIBRARY = re.compile(r"lib(64)?/[^/]+\.(a|so(\.[\w.]+)?)")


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
        prefix = builder.job_path(folder, WorkTree(folder))
        client.unpack(contents, packages.subdir, folder, prefix)
        if builder.platform.system == "linux":
            _forget_prefix(folder, prefix)
            for name_for_linker in ("libstdc++.so", "libgcc_s.so"):  # the compiler's own must be linked
                files.remove(folder / "lib" / name_for_linker)

    folder = cache.pristine_entry(
        f"dependency-{name}", [contents, builder.route, own_code.digest("dependencies")], fill
    )
    return folder / "Library" if builder.platform.system == "windows" else folder


def _forget_prefix(folder: Path, prefix: str) -> None:
    """conda writes the prefix into its libraries, which may ship. They get the one that a build from source has."""
    old = os.fsencode(prefix)

    def replaced(text: re.Match[bytes]) -> bytes:
        return text[0].replace(old, _USUAL_PREFIX).ljust(len(text[0]), b"\0")

    for name in files.sizes(folder):
        path = folder / name
        if not _LIBRARY.fullmatch(name) or path.is_symlink():
            continue
        data = path.read_bytes()
        if data.startswith((b"\x7fELF", b"!<arch>")) and old in data:
            mode = path.stat().st_mode
            with files.replacing(path) as edited:
                edited.write_bytes(re.sub(re.escape(old) + b"[^\0]*", replaced, data))
                edited.chmod(mode)


def _packages(name: str, dependency: Dependency, platform: Platform) -> conda.Packages:
    if not platform.target.conda_subdir:
        raise WheelyardError(
            f"conda-forge has no {platform.target.cibuildwheel_name} packages for {name}",
            f"In [tool.wheelyard.dependencies.{name}], build it from `source`. Or leave it out of that backend's `dependencies`.",
        )
    return conda.Packages(name, platform.target.conda_subdir, dependency.conda, platform.dotted_version)
