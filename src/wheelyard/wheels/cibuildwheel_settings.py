"""A project's own cibuildwheel settings, which keep their meaning on both routes."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelyard.base import child_env, files, process
from wheelyard.base.memo import Memo
from wheelyard.config.project import Project, read_toml
from wheelyard.plan.cells import Cell
from wheelyard.plan.matrix import Plan
from wheelyard.records.keys import Key
from wheelyard.records.workspace import Workspace
from wheelyard.targets.pythons import PYTHONS, Python
from wheelyard.toolchains.pinned.toolbox import Toolbox

FILES = ("cibuildwheel.toml", ".cibuildwheel.toml")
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
_HELPER = Path(__file__).with_name("cibuildwheel_settings_helper.py")


@dataclass(frozen=True)
class CibuildwheelSettings:
    """For one cell, with the project's overrides and the `CIBW_*` variables applied."""

    before_all: str = ""
    before_build: str = ""
    environment: str = ""
    """As shell assignments."""
    environment_names: list[str] = field(default_factory=list)
    environment_pass: list[str] = field(default_factory=list)
    config_settings: dict[str, list[str]] = field(default_factory=dict)
    repair_command: str | None = None
    """None if the project leaves it as it is."""
    isolated: bool = True
    engine: str = "docker"
    image: str = ""
    before_test: str = ""
    test_command: str = ""
    test_environment: str = ""
    test_requires: list[str] = field(default_factory=list)
    test_extras: list[str] = field(default_factory=list)
    test_groups: list[str] = field(default_factory=list)
    test_sources: list[str] = field(default_factory=list)
    test_skipped: bool = False

    @property
    def build_key(self) -> Key:
        """The settings that can change a wheel."""
        for_build = {
            name.replace("_", "-"): value
            for name, value in vars(self).items()
            if name not in _CANNOT_CHANGE_A_WHEEL
        }
        return Key.of(for_build, "cibuildwheel")


def manages_system_packages(command: str) -> bool:
    """Only in a container may such a command run."""
    return bool(_PACKAGE_MANAGER.search(command))


def _table(project: Project) -> dict[str, Any]:
    for name in FILES:
        path = project.root / name
        if path.is_file() and (table := read_toml(path).get("tool", {}).get("cibuildwheel")):
            return dict(table)
    return project.table("tool", "cibuildwheel")


def config_text(project: Project) -> str:
    """The project's cibuildwheel table, in a form that cibuildwheel reads whatever the file's encoding was."""
    import tomlkit

    table = _table(project)
    return tomlkit.dumps({"tool": {"cibuildwheel": table}}) if table else ""


class CibuildwheelReader:
    """Asks cibuildwheel itself what a project's settings mean, once for all cells."""

    def __init__(self, plan: Plan, workspace: Workspace, toolbox: Toolbox) -> None:
        self._plan = plan
        self._workspace = workspace
        self._toolbox = toolbox
        self._by_identifier = Memo(self._read)

    def settings(self, cell: Cell) -> CibuildwheelSettings:
        return CibuildwheelSettings(**self._by_identifier().get(cell.identifier, {}))

    def _read(self) -> dict[str, Any]:
        table = _table(self._plan.project)
        if child_env.cibuildwheel_settings():
            return self._ask()  # the answer is not kept, since variables may hold secrets
        if not table:
            return {}
        memory = self._workspace.work / "cibuildwheel.json"
        # A digest ignores the order of keys, but one variable in `environment` may use an earlier one.
        key = files.digest(
            repr(table), self._cells(), self._toolbox.versions("cibuildwheel"), files.sha256(_HELPER)
        )
        answer = files.read_state(memory).get(key) or self._ask()
        files.write_json(memory, {key: answer})
        return dict(answer)

    def _cells(self) -> list[tuple[str, str, str]]:
        """For every Python, declared or not, since an abi3 wheel is tested on later ones."""
        cells = [Cell(Python.parse(name), backend) for backend in self._plan.backends for name in PYTHONS]
        return sorted(
            {(cell.identifier, cell.backend.platform.system, cell.backend.platform.arch) for cell in cells}
        )

    def _ask(self) -> dict[str, Any]:
        with process.scratch() as scratch:
            files.write_text(scratch / "pyproject.toml", config_text(self._plan.project))
            result = process.run(
                [self._toolbox.install("cibuildwheel").python, "-I", _HELPER],
                what="reading the project's cibuildwheel settings",
                remedy="Correct [tool.cibuildwheel] and any CIBW_* variable.",
                stdin=json.dumps({"file": str(scratch / "pyproject.toml"), "cells": self._cells()}).encode(),
                env=child_env.tool() | child_env.cibuildwheel_settings(),
                capture=True,
            )
        return dict(json.loads(result.text))
