"""Bundle a wheel's libraries with each platform's repair tool: auditwheel, delocate or delvewheel."""

from __future__ import annotations

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.cmake_build import UNPACKED_LIBRARIES
from wheelyard.agent.stripping import REPAIR_TOOLS
from wheelyard.audit import binaries, contents
from wheelyard.audit.libraries import DRIVER_LIBRARIES
from wheelyard.base import archives, cache, child_env, files, host, process
from wheelyard.base.errors import CommandError
from wheelyard.building import wheelfile
from wheelyard.project.cells import Backend
from wheelyard.project.targets import Platform
from wheelyard.toolchains import containers, dependencies, zig
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.containers import Mounts
from wheelyard.toolchains.jobs import Build
from wheelyard.toolchains.pinned import pypi
from wheelyard.toolchains.pinned.toolbox import Toolbox, toolbox_of
from wheelyard.toolchains.worktree import WorkTree

TOOLS: dict[host.System, str] = {"linux": "auditwheel", "macos": "delocate", "windows": "delvewheel"}
COMMANDS: dict[host.System, list[str]] = {
    "linux": ["auditwheel", "repair"],
    "macos": ["delocate-wheel"],
    "windows": ["delvewheel", "repair"],
}
# This variable is set to 0, since the wheel is packed again after its repair.
COMPRESSION_LEVEL = "AUDITWHEEL_ZIP_COMPRESSION_LEVEL"
# Up to TensorRT 8.6.0, the libraries are in the package `tensorrt` itself.
_TENSORRT_FOLDERS = ["tensorrt_libs", "tensorrt"]
# NVIDIA publishes these libraries as Python packages. Each pattern maps to its folders in site-packages.
_NVIDIA_LIBRARIES = {
    "libcudart.so*": ["nvidia/cuda_runtime/lib"],
    "libcublas*.so*": ["nvidia/cublas/lib"],
    "libcudnn*.so*": ["nvidia/cudnn/lib"],
    "libcufft*.so*": ["nvidia/cufft/lib"],
    "libcurand.so*": ["nvidia/curand/lib"],
    "libcusolver*.so*": ["nvidia/cusolver/lib"],
    "libcusparse.so*": ["nvidia/cusparse/lib"],
    "libcupti.so*": ["nvidia/cuda_cupti/lib"],
    "libnvrtc*.so*": ["nvidia/cuda_nvrtc/lib"],
    "libnvJitLink.so*": ["nvidia/nvjitlink/lib"],
    "libnvToolsExt.so*": ["nvidia/nvtx/lib"],
    "libnccl.so*": ["nvidia/nccl/lib"],
    "libnvinfer*.so*": _TENSORRT_FOLDERS,
    "libnvonnxparser.so*": _TENSORRT_FOLDERS,
    "libnvparsers.so*": _TENSORRT_FOLDERS,
}
# From this CUDA on, NVIDIA's wheels install all their libraries in one folder.
_FIRST_CUDA_WITH_ONE_FOLDER = 13


def excluded_libraries(backend: Backend) -> tuple[str, ...]:
    """Return patterns of the libraries that stay out of a backend's wheels, with NVIDIA's for a GPU backend."""
    if backend.settings.cuda:
        return (*backend.settings.exclude_libraries, *_NVIDIA_LIBRARIES)
    return backend.settings.exclude_libraries


def all_exclusions(backend: Backend, cibuildwheel: CibuildwheelSettings) -> tuple[str, ...]:
    """Return patterns of the libraries that the backend or the project's repair command excludes."""
    in_command = re.findall(
        r"""--(?:exclude|no-dll)[= ]+["']?([^\s"']+)""", cibuildwheel.repair_command or ""
    )
    return (*excluded_libraries(backend), *in_command)


def library_folders(build: Build) -> list[Path]:
    """Return the folders of the project's and its dependencies' libraries, which the repair may bundle."""
    own = [build.tree.folder / UNPACKED_LIBRARIES] if build.backend.settings.cmake_wheel else []
    return [*own, *dependencies.library_folders(build.prefixes)]


def options(platform: Platform, excluded: Sequence[str], library_folders: Sequence[str]) -> list[str]:
    """Return the repair tool's options, without the output folder and the wheel."""
    if platform.system == "linux":
        drivers = [pattern for pattern in DRIVER_LIBRARIES if pattern.startswith("lib")]
        return [f"--exclude={pattern}" for pattern in (*excluded, *drivers)]
    if platform.system == "macos":
        words = ["--require-archs", ",".join(part.machine for part in platform.slices)]
        if excluded:
            words.append("--ignore-missing-dependencies")  # the audit reports any that was not excluded
        # delocate matches a part of the path, not a pattern.
        longest_parts = [max(re.split(r"[*?]", pattern), key=len) for pattern in excluded]
        return words + [f"--exclude={part}" for part in longest_parts]
    paths = [f"--add-path={folder}" for folder in library_folders]
    return [
        "--ignore-existing",
        "--analyze-existing",
        *paths,
        *(f"--exclude={pattern}" for pattern in excluded),
    ]


def platform_options(platform: Platform) -> tuple[list[str], list[str]]:
    """Return auditwheel's options for the declared tag, and those for a second attempt, with whichever tag fits.

    auditwheel refuses a tag that it has no policy for, and does not say which binary is too new for one.
    The audit, which does say, holds the wheel to its tag in either case.
    """
    return ["--only-plat", f"--plat={platform}"], ["--plat=auto"]


def is_plain(command: str | None) -> bool:
    """Return whether a project's repair command is one call of a repair tool, with its default folder for libraries.

    None stands for the default command, which is plain.
    """
    if command is None:
        return True
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    is_repair_tool = any(words[:1] == ours[:1] for ours in COMMANDS.values())
    return is_repair_tool and not re.search(r"[;&|\n]|--lib-sdir| -L", command)


def strips(command: str) -> bool:
    """Return whether a project's repair command strips symbols."""
    return "--strip" in command.split()


def on_this_host(
    toolbox: Toolbox,
    platform: Platform,
    tree: WorkTree,
    excluded: Sequence[str],
    library_folders: Sequence[Path],
) -> None:
    """Replace the wheel in `tree.built` with its repaired form."""
    folders = [str(folder) for folder in library_folders]
    tool = toolbox.install(TOOLS[platform.system])
    program, *words = [*COMMANDS[platform.system], *options(platform, excluded, folders)]
    env = _environment(toolbox, platform, tool)
    wheel = wheelfile.sole_wheel(tree.built)
    if platform.system == "linux":
        env["PATH"] = f"{tree.folder / REPAIR_TOOLS}:{env['PATH']}"
        env[COMPRESSION_LEVEL] = "0"
        words.append(f"--ldpaths={':'.join(folders)}")
    else:
        wheel = wheelfile.conform(wheel, platform)
        env |= {"DYLD_LIBRARY_PATH": ":".join(folders), "MACOSX_DEPLOYMENT_TARGET": platform.dotted_version}
    repaired = files.empty_folder(tree.folder / "repaired")

    def attempt(more: Sequence[str]) -> None:
        command: process.Argv = [tool.bin / program, *words, *more, "-w", repaired, wheel]
        process.run(command, what=program, env=env, umask=0o022)

    if (
        platform.system == "linux" and platform.is_host
    ):  # for a foreign architecture, auditwheel takes no `--plat`
        declared, fitting = platform_options(platform)
        try:
            attempt(declared)
        except CommandError:
            attempt(fitting)
    else:
        attempt([])
    files.remove(tree.built)
    repaired.rename(tree.built)


def merge(toolbox: Toolbox, platform: Platform, halves: Sequence[Path], folder: Path) -> Path:
    """Merge an x86_64 wheel and an arm64 wheel into a universal2 wheel in `folder`, and return its path."""
    tool = toolbox.install("delocate")
    command: list[str | Path] = [tool.bin / "delocate-merge", *halves, "-w", files.empty_folder(folder)]
    process.run(command, what="delocate-merge", env=_environment(toolbox, platform, tool), umask=0o022)
    return wheelfile.sole_wheel(folder)


def correct_search_paths(build: Build, folder: Path) -> None:
    """Edit the RPATHs of an unpacked Linux wheel's binaries, once the repair has no more use for them.

    wheelyard's own folders are dropped, and so are empty entries, which CMake pads with and which mean the current
    folder. For a GPU backend, the folders of NVIDIA's own wheels are added.
    """
    run, cuda = build.run, build.backend.settings.cuda
    own_folders = [build.tree.source, build.tree.folder, run.workspace.work, cache.root()]
    own_prefixes = tuple(f"{build.job_path(path)}/" for path in own_folders)
    for name in files.sizes(folder):
        for binary in binaries.read(folder / name):
            paths = [path for path in binary.search_paths if path and not f"{path}/".startswith(own_prefixes)]
            homes = _nvidia_folders(binary.needed, int(cuda.partition(".")[0])) if cuda else []
            to_site_packages = "../" * contents.installed_path(name).count("/")
            added = [f"$ORIGIN/{to_site_packages}{home}" for home in homes]
            if binary.system == "linux" and (added or paths != binary.search_paths):
                _set_search_paths(
                    build, folder / name, [*paths, *added], as_runpath=binary.has_runpath and not added
                )


def _environment(toolbox: Toolbox, platform: Platform, tool: pypi.Tool) -> dict[str, str]:
    env = child_env.local_build()
    folders = [tool.bin]
    if platform.system == "macos":
        folders.append(zig.apple_tools(toolbox.conda))
    env["PATH"] = os.pathsep.join([*map(str, folders), env["PATH"]])
    env["SOURCE_DATE_EPOCH"] = str(archives.epoch())
    return env


def _set_search_paths(build: Build, file: Path, paths: Sequence[str], *, as_runpath: bool) -> None:
    """Set a binary's RPATH or RUNPATH. Use the image's patchelf if there is an image, since Windows has no patchelf."""
    kind = [] if as_runpath else ["--force-rpath"]
    edit = [*kind, "--set-rpath", ":".join(dict.fromkeys(paths))] if paths else ["--remove-rpath"]
    arguments: process.Argv = [*edit, file]
    image = build.builder.image()
    if not image:
        patchelf = toolbox_of(build.run).install("auditwheel").bin / "patchelf"
        process.run([patchelf, *arguments], what="patchelf")
        return
    with containers.started(image, Mounts({file.parent: "/wheelyard/wheel"})) as container:
        container.run(["patchelf", *arguments], what="patchelf")


def _nvidia_folders(needed: Sequence[str], cuda_major: int) -> list[str]:
    folders = [
        folder
        for pattern, homes in _NVIDIA_LIBRARIES.items()
        if fnmatch.filter(needed, pattern)
        for folder in homes
    ]
    if folders and cuda_major >= _FIRST_CUDA_WITH_ONE_FOLDER:
        folders.append(f"nvidia/cu{cuda_major}/lib")
    return folders
