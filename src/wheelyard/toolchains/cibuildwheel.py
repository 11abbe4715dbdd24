"""TODO."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelyard.base import child_env, files, landlock, process
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import once
from wheelyard.project import pyproject
from wheelyard.project.cells import Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Options
from wheelyard.project.pythons import LOCKED_PYTHONS, Python
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.pinned.catalogue import ADAPTER
from wheelyard.toolchains.pinned.toolbox import Toolbox

# WAS A project's own cibuildwheel settings, which keep their meaning on both routes.


_PACKAGE_MANAGER = re.compile(r"(?<![\w./-])(sudo|yum|dnf|microdnf|apt|apt-get|apk|brew|choco)\s")
_CANNOT_CHANGE_A_WHEEL = (
    "before_test",
    "test_command",
    "test_environment",
    "test_requires",
    "test_extras",
    "test_groups",
    "test_sources",
    "test_skipped",
)


@dataclass(frozen=True)
class CibuildwheelSettings:
    """For one cell, with the project's overrides and the `CIBW_*` variables applied."""

    before_all: str = ""
    before_build: str = ""
    environment: str = ""
    """As shell assignments."""
    environment_values: dict[str, str] = field(default_factory=dict)
    """The same, by name, with nothing expanded."""
    environment_pass: list[str] = field(default_factory=list)
    config_settings: dict[str, list[str]] = field(default_factory=dict)
    repair_command: str | None = None
    """None if the project leaves it as it is."""
    isolated: bool = True
    engine: str = "docker"
    image: str = ""
    deployment_target: str = ""
    """MACOSX_DEPLOYMENT_TARGET, if `environment` has it."""
    constraints: dict[str, str] = field(default_factory=dict)
    """The constraints files that each variable of `environment`, or `build-frontend`, names."""
    dependency_versions: str = "pinned"
    before_test: str = ""
    test_command: str = ""
    test_environment: str = ""
    test_requires: list[str] = field(default_factory=list)
    test_extras: list[str] = field(default_factory=list)
    test_groups: list[str] = field(default_factory=list)
    test_sources: list[str] = field(default_factory=list)
    test_skipped: bool = False

    @property
    def create_arguments(self) -> tuple[str, ...]:
        """The project's own options for a container."""
        match = re.search(r"create[-_]args:([^;]*)", self.engine)
        return tuple(shlex.split(match[1])) if match else ()

    @property
    def mounts_host(self) -> bool:
        """Whether a build has the host's files at /host."""
        return not re.search(r"(?i)host[-_]mount: ?true", self.engine)

    @property
    def for_build(self) -> dict[str, object]:
        """The settings that can change a wheel."""
        return {name: value for name, value in vars(self).items() if name not in _CANNOT_CHANGE_A_WHEEL}


@dataclass(frozen=True)
class Question:
    """What are the settings for an identifier, given these `CIBW_*` variables?"""

    identifier: str
    system: str
    variables: Mapping[str, str]


def manages_system_packages(command: str) -> bool:
    """Only in a container may such a command run."""
    return bool(_PACKAGE_MANAGER.search(command))


def ask(toolbox: Toolbox, table: dict[str, Any], questions: Sequence[Question]) -> list[dict[str, Any]]:
    """Have cibuildwheel resolve a table. Gives the fields of `CibuildwheelSettings` for each question."""
    with process.scratch() as scratch:
        files.write_text(scratch / "pyproject.toml", pyproject.cibuildwheel_text(table))
        request = {"file": str(scratch / "pyproject.toml"), "questions": list(map(vars, questions))}
        result = process.run(
            [toolbox.install("cibuildwheel").python, "-I", ADAPTER, "settings"],
            what="reading the project's cibuildwheel settings",
            remedy="Correct [tool.cibuildwheel] and any CIBW_* variable.",
            stdin=json.dumps(request).encode(),
            capture=True,
        )
    return list(json.loads(result.text))


class CibuildwheelReader:
    """Asks cibuildwheel itself what a project's settings mean, once for all cells."""

    def __init__(self, plan: Plan, workspace: Workspace, toolbox: Toolbox) -> None:
        self._plan = plan
        self._workspace = workspace
        self._toolbox = toolbox
        self._by_cell = once(self._read)

    def settings(self, cell: Cell) -> CibuildwheelSettings:
        return CibuildwheelSettings(**self._by_cell().get(cell.identifier, {}))

    def _read(self) -> dict[str, Any]:
        table = pyproject.cibuildwheel_table(self._plan.project)
        if child_env.cibuildwheel_settings():
            return self._ask()  # the answer is not kept, since variables may hold secrets
        if not table:
            return {}
        memory = self._workspace.work / "cibuildwheel.json"
        # A digest ignores the order of keys, but one variable in `environment` may use an earlier one.
        key = files.digest(
            repr(table), list(self._cells()), self._toolbox.versions("cibuildwheel"), files.sha256(ADAPTER)
        )
        answer = files.read_state(memory).get(key) or self._ask()
        files.write_json(memory, {key: answer})
        return dict(answer)

    def _cells(self) -> dict[str, Cell]:
        """For the usual Pythons too, declared or not, since an abi3 wheel is tested on later ones."""
        usual = [
            Cell(Python.parse(name), backend) for backend in self._plan.backends for name in LOCKED_PYTHONS
        ]
        return {cell.identifier: cell for cell in [*usual, *self._plan.cells]}

    def _ask(self) -> dict[str, Any]:
        cells, variables = self._cells(), child_env.cibuildwheel_settings()
        questions = [
            Question(identifier(self._toolbox, cell), cell.backend.platform.system, variables)
            for cell in cells.values()
        ]
        answers = ask(self._toolbox, pyproject.cibuildwheel_table(self._plan.project), questions)
        return dict(zip(cells, answers, strict=True))


def identifier(toolbox: Toolbox, cell: Cell) -> str:
    """cibuildwheel's name for a cell, or the name that it would have."""
    entry = toolbox.catalogue.find(cell.python, cell.backend.platform)
    return entry.identifier if entry else cell.identifier


# WAS Whether, and how, a command that was written for a container runs on this machine.


def confinement(options: Options, hook: str, folders: Sequence[Path]) -> list[str]:
    """Give the words that keep a hook's command from writing outside some folders. The first is for its temporary files."""
    if options.unconfined_hooks:
        return []
    if not landlock.is_available():
        raise Unavailable(
            f"cibuildwheel's {hook} was written for a container, and this kernel has no Landlock to confine it",
            "Use a container, or pass --unconfined-hooks to let it write anywhere on this machine.",
        )
    return landlock.command(folders)
