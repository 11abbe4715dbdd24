"""A project's own cibuildwheel settings, which keep their meaning on both routes."""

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
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.toolchains.pinned.catalogue import ADAPTER
from wheelyard.toolchains.pinned.toolbox import Toolbox, toolbox_of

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
    "test_skipped_on",
)


@dataclass(frozen=True)
class CibuildwheelSettings:
    """One cell's cibuildwheel settings, with the project's overrides and the `CIBW_*` variables applied."""

    before_all: str = ""
    before_build: str = ""
    environment: str = ""
    """The `environment` setting, as shell assignments."""
    environment_values: dict[str, str] = field(default_factory=dict)
    """The values in `environment` by name, with nothing expanded."""
    environment_pass: list[str] = field(default_factory=list)
    config_settings: dict[str, list[str]] = field(default_factory=dict)
    repair_command: str | None = None
    """The project's own repair command, or None if it keeps the default."""
    isolated: bool = True
    unknown_frontend_arguments: list[str] = field(default_factory=list)
    audit_commands: list[str] = field(default_factory=list)
    """The project's own commands. wheelyard's audit does the work of the default one."""
    audit_requires: list[str] = field(default_factory=list)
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
    test_skipped_on: list[str] = field(default_factory=list)
    """The halves of a universal2 wheel that `test-skip` matches."""

    def skips_tests(self, platform: Platform) -> bool:
        return self.test_skipped or platform.machine in self.test_skipped_on

    @property
    def may_read_the_checkout(self) -> bool:
        """Whether any setting of the build can run a command or name a file."""
        hooks = (self.before_all, self.before_build, self.repair_command, self.audit_commands)
        return any((*hooks, self.environment, self.config_settings))

    @property
    def create_arguments(self) -> tuple[str, ...]:
        """The project's own options for a container."""
        match = re.search(r"create[-_]args:([^;]*)", self.engine)
        return tuple(shlex.split(match[1])) if match else ()

    @property
    def mounts_host(self) -> bool:
        """Whether a container has the host's files at /host."""
        return not re.search(r"(?i)host[-_]mount: ?true", self.engine)

    @property
    def for_build(self) -> dict[str, object]:
        """The settings that can change a wheel."""
        return {name: value for name, value in vars(self).items() if name not in _CANNOT_CHANGE_A_WHEEL}


@dataclass(frozen=True)
class Question:
    """A request for one identifier's settings, given some `CIBW_*` variables."""

    identifier: str
    system: str
    variables: Mapping[str, str]


def manages_system_packages(command: str) -> bool:
    """Return whether a command calls a system package manager, which it may do only in a container."""
    return bool(_PACKAGE_MANAGER.search(command))


def ask(toolbox: Toolbox, table: dict[str, Any], questions: Sequence[Question]) -> list[dict[str, Any]]:
    """Have cibuildwheel resolve a table. Return the fields of `CibuildwheelSettings` for each question."""
    with process.scratch() as scratch:
        files.write_text(scratch / "pyproject.toml", pyproject.cibuildwheel_text(table))
        request = {"file": str(scratch / "pyproject.toml"), "questions": list(map(vars, questions))}
        result = process.run(
            [toolbox.install("cibuildwheel").python, *process.ISOLATED, ADAPTER, "settings"],
            what="reading the project's cibuildwheel settings",
            remedy="Correct [tool.cibuildwheel] and any CIBW_* variable.",
            stdin=json.dumps(request).encode(),
            capture=True,
        )
    return list(json.loads(result.text))


def settings(run: Run, cell: Cell) -> CibuildwheelSettings:
    return CibuildwheelSettings(**_settings_by_identifier(run).get(cell.identifier, {}))


@once
def _settings_by_identifier(run: Run) -> dict[str, Any]:
    """Resolve the settings of all cells at once, or take the answer of an earlier run."""
    table = pyproject.cibuildwheel_table(run.project)
    if child_env.cibuildwheel_settings():
        return _ask_for_all_cells(run)  # the answer is not kept, since variables may hold secrets
    if not table:
        return {}
    memory = run.workspace.work / "cibuildwheel.json"
    versions = toolbox_of(run).versions("cibuildwheel")
    # A digest ignores the order of keys, but one variable in `environment` may use an earlier one.
    key = files.digest(repr(table), list(_cells(run.plan)), versions, files.sha256(ADAPTER))
    answer = files.read_state(memory).get(key) or _ask_for_all_cells(run)
    files.write_json(memory, {key: answer})
    return dict(answer)


def _cells(plan: Plan) -> dict[str, Cell]:
    """Return by identifier the plan's cells, and each backend's cells for `LOCKED_PYTHONS`, which test abi3 wheels."""
    usual = [Cell(Python.parse(name), backend) for backend in plan.backends for name in LOCKED_PYTHONS]
    return {cell.identifier: cell for cell in [*usual, *plan.cells]}


def _ask_for_all_cells(run: Run) -> dict[str, Any]:
    cells, toolbox = _cells(run.plan), toolbox_of(run)
    variables = child_env.cibuildwheel_settings()
    questions = [
        Question(identifier(toolbox, cell), cell.backend.platform.system, variables)
        for cell in cells.values()
    ]
    answers = ask(toolbox, pyproject.cibuildwheel_table(run.project), questions)
    return dict(zip(cells, answers, strict=True))


def identifier(toolbox: Toolbox, cell: Cell) -> str:
    """Return cibuildwheel's identifier for a cell, or the one that it would have."""
    entry = toolbox.catalogue.find(cell.python, cell.backend.platform)
    return entry.identifier if entry else cell.identifier


def confinement(options: Options, hook: str, folders: Sequence[Path]) -> list[str]:
    """Return a command prefix that lets a hook write only in `folders`, or none with `--unconfined-hooks`.

    The first folder gets the hook's temporary files. Raise `Unavailable` if the kernel has no Landlock.
    """
    if options.unconfined_hooks:
        return []
    if not landlock.is_available():
        raise Unavailable(
            f"cibuildwheel's {hook} was written for a container, and this kernel has no Landlock to confine it",
            "Use a container, or pass --unconfined-hooks to let it write anywhere on this machine.",
        )
    return landlock.command(folders)
