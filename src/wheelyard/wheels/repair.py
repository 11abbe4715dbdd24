"""Bundling a wheel's libraries, by each platform's own tool."""

from __future__ import annotations

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from wheelyard.audit import binaries, contents
from wheelyard.audit.rules import DRIVER_LIBRARIES, NVIDIA_LIBRARIES
from wheelyard.base import archives, child_env, files, host, process
from wheelyard.jobs.builder import sole_wheel
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Backend, Cell
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains import zig
from wheelyard.toolchains.pinned import pypi
from wheelyard.wheels import project_settings, wheelfile

_REMEDY = "Declare the library under `dependencies`, or list it in `exclude-libraries`."


def excluded_libraries(backend: Backend) -> tuple[str, ...]:
    return (*backend.settings.exclude_libraries, *(NVIDIA_LIBRARIES if backend.settings.cuda else ()))


def exclusions(context: Context, cell: Cell) -> tuple[str, ...]:
    """The backend's, and those in the project's own repair command."""
    command = project_settings.read(context, cell).repair_command or ""
    own = re.findall(r"""--(?:exclude|no-dll)[= ]+["']?([^\s"']+)""", command)
    return (*excluded_libraries(cell.backend), *own)


def arguments(platform: Platform, excluded: Sequence[str], libraries: Sequence[str] = ()) -> list[str]:
    """The repair command, but for the output folder and the wheel."""
    if platform.system == "linux":
        patterns = [*excluded, *(pattern for pattern in DRIVER_LIBRARIES if pattern.startswith("lib"))]
        return ["auditwheel", "repair", *(f"--exclude={pattern}" for pattern in patterns)]
    if platform.system == "macos":
        # delocate matches a part of the path, not a pattern.
        parts = [max(re.split(r"[*?]", pattern), key=len) for pattern in excluded]
        required = ["--require-archs", ",".join(part.machine for part in platform.slices)]
        lenient = ["--ignore-missing-dependencies"] if parts else []  # the audit names any that was not meant
        return ["delocate-wheel", *required, *lenient, *(f"--exclude={part}" for part in parts)]
    paths = [f"--add-path={folder}" for folder in libraries]
    return [
        "delvewheel",
        "repair",
        "--ignore-existing",
        *paths,
        *(f"--exclude={pattern}" for pattern in excluded),
    ]


def _environment(context: Context, platform: Platform, tool: pypi.Tool) -> dict[str, str]:
    apple = [zig.apple_tools(context.conda)] if platform.system == "macos" else []
    path = os.pathsep.join(map(str, [tool.bin, *apple, "/usr/bin", "/bin"]))
    return child_env.local_build() | {"PATH": path, "SOURCE_DATE_EPOCH": str(archives.epoch())}


def locally(
    context: Context, cell: Cell, platform: Platform, tree: WorkTree, libraries: Sequence[Path]
) -> None:
    folders = [str(folder) for folder in libraries]
    program, *options = arguments(platform, exclusions(context, cell), folders)
    tool = pypi.install(program.removesuffix("-wheel"), context.config.pins)
    env, wheel = _environment(context, platform, tool), sole_wheel(tree.built)
    if platform.system == "linux":
        options.append(f"--ldpaths={':'.join(folders)}")
        # For a foreign architecture, auditwheel takes no `--plat`.
        options += ["--only-plat", f"--plat={platform}"] if platform.arch == host.arch() else []
    else:
        wheel = wheelfile.conform(wheel, platform)
        env |= {"DYLD_LIBRARY_PATH": ":".join(folders), "MACOSX_DEPLOYMENT_TARGET": platform.dotted_version}
    repaired = files.empty_folder(tree.folder / "repaired")
    process.run(
        [tool.bin / program, *options, "-w", repaired, wheel],
        what=program,
        remedy=_REMEDY,
        env=env,
        umask=0o022,
    )
    files.remove(tree.built)
    repaired.rename(tree.built)


def merge(context: Context, platform: Platform, slices: Sequence[Path], folder: Path) -> Path:
    """One universal2 wheel from its halves."""
    tool = pypi.install("delocate", context.config.pins)
    command: list[str | Path] = [tool.bin / "delocate-merge", *slices, "-w", files.empty_folder(folder)]
    process.run(command, what="delocate-merge", env=_environment(context, platform, tool), umask=0o022)
    return sole_wheel(folder)


def find_nvidia_packages(context: Context, backend: Backend, wheel: Path) -> None:
    """Let the binaries find NVIDIA's libraries in NVIDIA's own wheels, before they try the system's."""
    major = int((backend.settings.cuda or "0").partition(".")[0])
    patchelf = pypi.install("auditwheel", context.config.pins).bin / "patchelf"
    with wheelfile.unpacked(wheel) as folder:
        for name in files.sizes(folder):
            with (folder / name).open("rb") as file:
                read = binaries.parser_for(file.read(4096))
            for binary in read(folder / name) if read else ():
                homes = [
                    home
                    for pattern, home in NVIDIA_LIBRARIES.items()
                    if fnmatch.filter(binary.needed, pattern)
                ]
                homes += [f"nvidia/cu{major}/lib"] if homes and major >= 13 else []
                up = "../" * contents.installed_path(name).count("/")
                if paths := [f"$ORIGIN/{up}{home}" for home in homes]:
                    joined = ":".join(dict.fromkeys([*binary.search_paths, *paths]))
                    process.run(
                        [patchelf, "--force-rpath", "--set-rpath", joined, folder / name], what="patchelf"
                    )


def is_plain(command: str) -> bool:
    """Whether a project's repair command does no more than ours."""
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    known = words[:1] in (["auditwheel"], ["delocate-wheel"], ["delvewheel"])
    return known and not re.search(r"[;&|\n]|--strip|--lib-sdir| -L", command)
