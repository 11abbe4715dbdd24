"""A prebuilt dependency: an archive, or a NuGet package."""

from __future__ import annotations

import shutil
from pathlib import Path

from wheelyard.base import archives, cache, files, own_code, process, shell
from wheelyard.base.errors import WheelyardError
from wheelyard.config.builds import Dependency
from wheelyard.dependencies import notices
from wheelyard.dependencies.downloads import Downloads
from wheelyard.targets.platforms import Platform

_NUGET_FOLDERS = {"include": "build/native/include", "lib": "runtimes/{runtime}/native"}
_MOST_FOLDERS_SHOWN = 12


def unpack(downloads: Downloads, name: str, dependency: Dependency, platform: Platform) -> Path:
    """Gives a prefix with the folders that the platform needs."""

    def fill(prefix: Path) -> None:
        with process.scratch() as unpacked:
            downloads.unpack(name, unpacked)
            for target, source in _folders(name, dependency, platform, unpacked).items():
                shutil.copytree(source, prefix / target, symlinks=True, dirs_exist_ok=True)
            notices.keep(archives.sole_folder(unpacked), prefix)

    key = [downloads.pin(name)["sha256"], dependency.folders, platform, own_code.digest("dependencies")]
    return cache.pristine_entry(f"dependency-{name}", key, fill)


def _folders(name: str, dependency: Dependency, platform: Platform, unpacked: Path) -> dict[str, Path]:
    """Each folder of the prefix, and where the unpacked archive has it."""
    if not dependency.folders and not dependency.nuget:
        return {".": archives.sole_folder(unpacked)}
    placeholders = {"arch": platform.machine, "runtime": platform.target.nuget_runtime}
    patterns = dependency.folders or _NUGET_FOLDERS
    return {
        target: _find(name, unpacked, shell.fill(pattern, placeholders))
        for target, pattern in patterns.items()
    }


def _find(name: str, unpacked: Path, folder: str) -> Path:
    for top in (unpacked, archives.sole_folder(unpacked)):
        if (top / folder).is_dir():
            return top / folder
    present = sorted({Path(path).parent.as_posix() for path in files.sizes(unpacked)} - {"."})
    raise WheelyardError(
        f"the dependency {name} has no folder {folder}",
        f"Set `dependencies.{name}.folders`. It has: {', '.join(present[:_MOST_FOLDERS_SHOWN])}.",
    )
