"""A project's own cibuildwheel settings, which keep their meaning on both routes."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelyard.base import files, process
from wheelyard.config.project import Project, read_toml
from wheelyard.plan.cells import Cell
from wheelyard.run.context import Context
from wheelyard.targets.pythons import PYTHONS, Python
from wheelyard.toolchains.pinned import pypi

_NEEDS_ROOT = re.compile(r"(?<![\w./-])(sudo|yum|dnf|microdnf|apt|apt-get|apk|brew|choco)\s")
_HELPER = Path(__file__).with_name("project_settings_helper.py")


@dataclass(frozen=True)
class Settings:
    before_all: str = ""
    before_build: str = ""
    environment: str = ""
    environment_pass: list[str] = field(default_factory=list)
    config_settings: dict[str, list[str]] = field(default_factory=dict)
    repair_command: str | None = None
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
    def for_build(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if "test" not in name and name != "engine"}


def needs_root(command: str) -> bool:
    """Whether a command manages the system's packages, which only a container's may."""
    return bool(_NEEDS_ROOT.search(command))


def _table(project: Project) -> dict[str, Any]:
    for name in ("cibuildwheel.toml", ".cibuildwheel.toml"):
        if (project.root / name).is_file() and (
            table := read_toml(project.root / name).get("tool", {}).get("cibuildwheel")
        ):
            return dict(table)
    return project.table("tool", "cibuildwheel")


def config_text(project: Project) -> str:
    """The project's cibuildwheel table, in a form that cibuildwheel reads whatever the file's encoding was."""
    import tomlkit

    table = _table(project)
    return tomlkit.dumps({"tool": {"cibuildwheel": table}}) if table else ""


def read(context: Context, cell: Cell) -> Settings:
    return Settings(
        **context.once("cibuildwheel settings", lambda: _resolve(context)).get(cell.identifier, {})
    )


def _resolve(context: Context) -> dict[str, Any]:
    table = _table(context.project)
    from_environment = any(name.startswith("CIBW_") for name in os.environ)
    if not table and not from_environment:
        return {}
    every = [Cell(Python.parse(name), backend) for backend in context.plan.backends for name in PYTHONS]
    cells = sorted(
        {(cell.identifier, cell.backend.platform.system, cell.backend.platform.arch) for cell in every}
    )
    memory = context.workspace.work / "cibuildwheel.json"
    # A digest ignores the order of keys, but one variable in `environment` may use an earlier one.
    key = files.digest(
        repr(table), cells, pypi.versions("cibuildwheel", context.config.pins), files.sha256(_HELPER)
    )
    if not from_environment and (known := files.read_state(memory).get(key)):
        return dict(known)
    with process.scratch() as scratch:
        files.write_text(scratch / "pyproject.toml", config_text(context.project))
        result = process.run(
            [pypi.install("cibuildwheel", context.config.pins).python, "-I", _HELPER],
            what="reading the project's cibuildwheel settings",
            remedy="Correct [tool.cibuildwheel] and any CIBW_* variable.",
            stdin=json.dumps({"file": str(scratch / "pyproject.toml"), "cells": cells}).encode(),
            capture=True,
        )
    found = dict(json.loads(result.text))
    if not from_environment:  # variables may hold secrets
        files.write_json(memory, {key: found})
    return found
