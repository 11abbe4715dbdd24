"""Dependencies that need no compiling: an archive, a NuGet package, or packages from conda-forge."""

from __future__ import annotations

import difflib
import os
import re
import shutil
from pathlib import Path

from wheelyard.base import archives, cache, files, installation, process, shell, terminal
from wheelyard.base.errors import CommandError, ConfigError, WheelyardError, suggest
from wheelyard.project.config import Dependency
from wheelyard.project.targets import Platform
from wheelyard.records.record import PinnedDependency
from wheelyard.records.run import Run
from wheelyard.toolchains.dependencies import downloads, notices
from wheelyard.toolchains.jobs import Builder
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.worktree import WorkTree

_NUGET_FOLDERS = {"include": "build/native/include", "lib": "runtimes/{runtime}/native"}
_MOST_FOLDERS_SHOWN = 12


def unpack_archive(run: Run, name: str, platform: Platform) -> Path:
    """Return a prefix with the folders of an archive or a NuGet package that a platform needs."""
    dependency = run.config.dependencies[name]

    def fill(prefix: Path) -> None:
        with process.scratch() as unpacked:
            downloads.unpack(run, name, unpacked)
            for target, source in _folders(name, dependency, platform, unpacked).items():
                shutil.copytree(source, prefix / target, symlinks=True, dirs_exist_ok=True)
            notices.keep(archives.sole_folder(unpacked), prefix)

    own_code = installation.code_digest("toolchains/dependencies")
    key = [downloads.pin(run, name)["sha256"], dependency.folders, platform, own_code]
    return cache.pristine_entry(f"dependency-{name}", key, fill)


def _folders(name: str, dependency: Dependency, platform: Platform, unpacked: Path) -> dict[str, Path]:
    """Map each folder of the prefix to its place in the unpacked download."""
    if dependency.archive and not dependency.folders:
        return {".": archives.sole_folder(unpacked)}
    placeholders = {"arch": platform.machine, "runtime": platform.target.nuget_runtime}
    patterns = dependency.folders or (_NUGET_FOLDERS if dependency.nuget else {})
    return {
        target: _find(name, unpacked, shell.fill(pattern, placeholders))
        for target, pattern in patterns.items()
    }


def _find(name: str, unpacked: Path, folder: str) -> Path:
    for top in (unpacked, archives.sole_folder(unpacked)):
        if (top / folder).is_dir():
            return top / folder
    present = {Path(path).parent.as_posix() for path in files.sizes(unpacked)} - {"."}
    nearest = difflib.get_close_matches(folder, present, _MOST_FOLDERS_SHOWN, cutoff=0)
    raise WheelyardError(
        f"the dependency {name} has no folder {folder}",
        f"Set `dependencies.{name}.folders`. It has: {', '.join(sorted(nearest))}.",
    )


# Where a user's system has what conda keeps in its prefix. The first match applies.
_ON_A_USERS_SYSTEM = {
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/ssl/cert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/ssl/certs": b"/etc/ssl/certs",
    b"": b"/usr/local",
}
_LIBRARY = re.compile(r"lib(64)?/[^/]+\.(a|so(\.[\w.]+)?)")


def pin_conda(client: conda.Conda, name: str, dependency: Dependency, platform: Platform) -> PinnedDependency:
    contents = [
        line for part in platform.slices for line in _solve(client, _packages(name, dependency, part))
    ]
    versions = dict.fromkeys("=".join(conda.name_and_version(line)) for line in contents)
    return {"kind": "conda", "packages": " ".join(versions), "sha256": files.digest(contents)}


def install_conda(client: conda.Conda, name: str, dependency: Dependency, builder: Builder) -> Path:
    packages = _packages(name, dependency, builder.platform)
    contents = _solve(client, packages)
    inner = "Library" if builder.platform.system == "windows" else "."

    def fill(folder: Path) -> None:
        terminal.step(f"installing {name}")
        prefix = builder.job_path(folder, WorkTree(folder))
        client.unpack(contents, packages.subdir, folder, prefix)
        if builder.platform.system == "linux":
            _forget_prefix(folder, prefix)
            for name_for_linker in ("libstdc++.so", "libgcc_s.so"):  # the compiler's own must be linked
                files.remove(folder / "lib" / name_for_linker)
        # Packages refer to each other's files, so their own layout stays, and `folders` adds to it.
        for target, source in _folders(name, dependency, builder.platform, folder / inner).items():
            _merge_into(folder / inner / target, source)

    key = [contents, dependency.folders, builder.route, installation.code_digest("toolchains/dependencies")]
    return cache.pristine_entry(f"dependency-{name}", key, fill) / inner


def _solve(client: conda.Conda, packages: conda.Packages) -> list[str]:
    """Return the contents of a dependency's prefix. If there are none, raise an error that says which spec is at fault."""
    try:
        return client.contents(packages)
    except CommandError as error:
        if not conda.HAS_NO_SOLUTION.search(error.excerpt):
            raise
        cause = error.excerpt
    where, offered = f"dependencies.{packages.name}.conda", client.names(packages.subdir)
    for name in map(conda.spec_name, packages.specs):
        if name not in offered and name in cause:
            raise ConfigError(
                f'{where}: conda-forge has no "{name}" for {packages.subdir}', suggest(name, offered)
            )
    remedy = "Check the versions, and that the backend's `platform` is not too old for them."
    raise ConfigError(f"{where}: conda-forge cannot satisfy it for {packages.subdir}", remedy, excerpt=cause)


def _merge_into(target: Path, source: Path) -> None:
    """Copy a folder's files into another, which may be within it or around it."""
    if target == source:
        return
    for name in files.sizes(source):
        if (source / name).is_dir():  # a link
            shutil.copytree(source / name, target / name, dirs_exist_ok=True)
        elif (source / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            files.remove(target / name)
            shutil.copy(source / name, target / name)


def _forget_prefix(folder: Path, prefix: str) -> None:
    """Replace the install path that conda writes into libraries with the system's, since a wheel may bundle them."""
    old = os.fsencode(prefix)

    def replaced(text: re.Match[bytes]) -> bytes:
        new = text[0]
        for within, usual in _ON_A_USERS_SYSTEM.items():
            new = new.replace(old + within, usual)
        return new.ljust(len(text[0]), b"\0")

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
