"""The interface of a toolchain: a compiler, an SDK, or whatever else a build for some platform needs.

The prefix maps here keep this machine's folders out of `__FILE__` and debug information, so that wheels are
reproducible.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelyard.agent import cmake
from wheelyard.base import cache
from wheelyard.base.errors import Unavailable
from wheelyard.project.cells import Backend
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.reader import Route
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Build, Contribution
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.worktree import WorkTree

# The flags for a compiler's wrapper script. The folders come from variables, so that one script serves every work tree.
PREFIX_MAP_FLAGS = (
    '"-ffile-prefix-map=${WHEELYARD_TREE:-/.}=." "-ffile-prefix-map=${WHEELYARD_STORE_ROOT:-/.}=/cache"'
)


class NotLocalError(Unavailable):
    """The local route cannot build for a platform on this host, whatever the user installs."""

    def __init__(self, message: str, platform: Platform) -> None:
        needs = {"linux": "Docker or Podman", "macos": "a Mac", "windows": "Windows"}[platform.system]
        super().__init__(message, f"Build it with --route cibuildwheel, which needs {needs}.")


@dataclass(frozen=True)
class ToolchainRequest:
    """The route, platform and backend that a builder needs toolchains for."""

    route: Route
    platform: Platform
    project: Project
    toolbox: Toolbox
    backend: Backend | None = None
    """The backend, or None when compiling programs that a cross build runs."""


class Toolchain(Protocol):
    """A compiler or an SDK. Its constructor must install nothing.

    To add a toolchain, subclass this class, override the methods that apply, and add a selector to
    `registry.SELECTORS`. Put variables such as `CC` in `default_variables`, so that a project can change them.
    A conda package is solved on first use, unless scripts/refresh_locks.py lists it.
    """

    def contribution(self, build: Build) -> Contribution:
        """Install the toolchain, and return the settings by which a build finds it."""

    def versions(self) -> dict[str, str]:
        """Return the versions of the toolchain's programs, for a build's record and its key."""
        return {}

    def key(self) -> Key:
        """Return a key of everything in the toolchain that could change a build's result, besides its versions."""
        return Key()

    def prefetch(self, python: Python) -> None:
        """Install, ahead of any build, the parts that only one Python needs."""
        return

    def library_folders(self) -> list[Path]:
        """Return the folders in which the repair finds the toolchain's run-time libraries."""
        return []

    def components(self) -> list[Component]:
        """Return the parts of the toolchain that can end up in a wheel."""
        return []

    def host_variables(self) -> dict[str, str]:
        """Return the variables that cibuildwheel and the agent must be started with."""
        return {}


def prefix_map_variables(tree: WorkTree) -> dict[str, str]:
    """Return the variables that `PREFIX_MAP_FLAGS` reads."""
    return {"WHEELYARD_TREE": str(tree.folder), "WHEELYARD_STORE_ROOT": str(cache.root())}


def prefix_map_for_cmake(tree: WorkTree) -> str:
    """Return the toolchain file's line that maps the work tree to `.`, for a compiler with no wrapper script."""
    option = f"$<$<COMPILE_LANGUAGE:C,CXX,OBJC,OBJCXX>:-ffile-prefix-map={tree.folder.as_posix()}=.>"
    return f"add_compile_options({cmake.quote(option)})"
