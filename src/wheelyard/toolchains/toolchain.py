"""TODO."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelyard.agent import cmake
from wheelyard.base import cache
from wheelyard.base.errors import Unavailable
from wheelyard.project.cells import Backend
from wheelyard.project.platforms import Platform
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.values import Route
from wheelyard.records.keys import Key
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Build, Contribution
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.worktree import WorkTree

# WAS The interface of a toolchain: a compiler, an SDK, or whatever else a build for some platform needs.


class NotLocalError(Unavailable):
    """The local route cannot build this here, whatever the user installs."""

    def __init__(self, message: str, platform: Platform) -> None:
        needs = {"linux": "Docker or Podman", "macos": "a Mac", "windows": "Windows"}[platform.system]
        super().__init__(message, f"Build it with --route cibuildwheel, which needs {needs}.")


@dataclass(frozen=True)
class ToolchainRequest:
    """What a builder needs toolchains for."""

    route: Route
    platform: Platform
    project: Project
    toolbox: Toolbox
    backend: Backend | None = None
    """None for work that belongs to no backend, such as the sdist."""


class Toolchain(Protocol):
    """Making one installs nothing. Subclass it, and override the methods that have something to say."""

    def contribution(self, job: Build) -> Contribution:
        """Install it, and say how a job finds it."""

    def versions(self) -> dict[str, str]:
        """For the record, and for the key."""
        return {}

    def key(self) -> Key:
        """Whatever else about it could change a result."""
        return Key()

    def prefetch(self, python: Python) -> None:
        """Install ahead what only this Python needs."""
        return

    def library_folders(self) -> list[Path]:
        """Where the repair finds its run-time libraries."""
        return []

    def components(self) -> list[Component]:
        """What of it can end up in a wheel."""
        return []

    def host_variables(self) -> dict[str, str]:
        """Variables that cibuildwheel and the agent must be started with."""
        return {}


# WAS Keeping this machine's folders out of `__FILE__` and debug information, so that wheels are reproducible.


# For a compiler's wrapper script. The folders come from variables, so that one script serves every work tree.
PREFIX_MAP_FLAGS = (
    '"-ffile-prefix-map=${WHEELYARD_TREE:-/.}=." "-ffile-prefix-map=${WHEELYARD_STORE_ROOT:-/.}=/cache"'
)


def prefix_map_variables(tree: WorkTree) -> dict[str, str]:
    return {"WHEELYARD_TREE": str(tree.folder), "WHEELYARD_STORE_ROOT": str(cache.root())}


def prefix_map_for_cmake(tree: WorkTree) -> str:
    """The toolchain file's line for a compiler that has no wrapper script."""
    option = f"$<$<COMPILE_LANGUAGE:C,CXX,OBJC,OBJCXX>:-ffile-prefix-map={tree.folder.as_posix()}=.>"
    return f"add_compile_options({cmake.quote(option)})"
