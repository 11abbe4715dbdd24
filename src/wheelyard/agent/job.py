"""One piece of work for the agent. Every path in it is as the agent sees it."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# A word of a step that stands for the toolchain file, the defines and the user's CMake arguments.
CMAKE_ARGUMENTS = "{cmake-arguments}"


class Failure(Exception):
    """The job cannot go on. The message is for the user."""


@dataclass
class Job:
    folder: str
    """Holds the build tree, the environment and the output, at paths that never change."""
    source: str

    # The environment, in the order in which it is applied.
    defaults: dict[str, str] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    assignments: str = ""
    """The project's cibuildwheel `environment`, where cibuildwheel does not apply it."""
    variables: dict[str, str] = field(default_factory=dict)

    # What every CMake run gets.
    defines: dict[str, str] = field(default_factory=dict)
    cmake_arguments: list[str] = field(default_factory=list)
    toolchain_lines: list[str] = field(default_factory=list)
    toolchain_file: str = ""
    prefixes: list[str] = field(default_factory=list)
    find_roots: list[str] = field(default_factory=list)
    """If given, CMake finds headers, libraries and packages only here and in folders that the user names."""
    gpu: dict[str, str] = field(default_factory=dict)
    ccache: str = ""
    first_fill: bool = False
    """Whether the compiler cache has nothing of this project's yet."""
    sccache: str = ""
    sccache_settings: dict[str, str] = field(default_factory=dict)

    # The Python environment, if `requirements` is not None.
    requirements: list[str] | None = None
    uv: str = ""
    installer_settings: dict[str, str] = field(default_factory=dict)
    system_packages: bool = False
    target_python: dict[str, Any] = field(default_factory=dict)
    """In a cross build, the `sysconfig` values of the Python that the wheel is for."""

    # The work: a shell command, then commands, then a PEP 517 hook or a wheel to collect.
    before: str = ""
    steps: list[dict[str, Any]] = field(default_factory=list)
    hook: str = ""
    build_system: dict[str, Any] = field(default_factory=dict)
    config_settings: dict[str, Any] = field(default_factory=dict)
    asked: list[str] | None = None
    """What the backend is expected to ask for. If it asks for other things, the job stops and says so."""
    collect: str = ""

    def step(self, *argv: str, **details: Any) -> None:
        """Add a command. `env` adds variables, and `stdout` names a file for its output."""
        self.steps.append({"argv": list(argv), **details})

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self)), "utf-8")

    @classmethod
    def load(cls, path: Path) -> Job:
        return cls(**json.loads(path.read_text("utf-8")))
