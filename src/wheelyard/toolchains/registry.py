"""The list of every toolchain, and the choice of toolchains for one builder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from wheelyard.project.pythons import Python
from wheelyard.records.keys import Key
from wheelyard.toolchains import cross_python, cuda, desktop, gcc, zig
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Build, Contribution
from wheelyard.toolchains.on_demand import Compiler, Fortran, OnDemand, Rust
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest

# A selector returns its toolchain if the request needs it, and raises `Unavailable` if this host then lacks it.
SELECTORS: list[Callable[[ToolchainRequest], Toolchain | None]] = [
    gcc.select,
    zig.select,
    desktop.select_msvc,
    desktop.select_xcode,
    cuda.select,
    cross_python.select,
]
# The compilers that the local route installs when a build calls them.
ON_DEMAND: list[Callable[[ToolchainRequest], Compiler]] = [Fortran, Rust]


class Toolchains:
    """All the toolchains that one builder needs. Each method combines the `Toolchain` method of the same name."""

    def __init__(self, request: ToolchainRequest) -> None:
        self._members = [toolchain for select in SELECTORS if (toolchain := select(request))]
        self.on_demand = OnDemand([make(request) for make in ON_DEMAND] if request.route == "local" else [])

    def contributions(self, build: Build) -> list[Contribution]:
        return [member.contribution(build) for member in self._members]

    def versions(self) -> dict[str, str]:
        return {name: version for member in self._members for name, version in member.versions().items()}

    def key(self) -> Key:
        key = self.on_demand.key()
        for member in self._members:
            key |= member.key()
        return key

    def prefetch(self, python: Python) -> None:
        for member in self._members:
            member.prefetch(python)

    def library_folders(self) -> list[Path]:
        return [folder for member in self._members for folder in member.library_folders()]

    def components(self) -> list[Component]:
        return [component for member in self._members for component in member.components()]

    def host_variables(self) -> dict[str, str]:
        return {name: value for member in self._members for name, value in member.host_variables().items()}
