"""Driving real cibuildwheel for one cell.

cibuildwheel is given a tiny package whose backend hands over to the agent. So it supplies the Python, the
container, the project's environment and hooks and the repair, while the build keeps its trees.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.base import archives, cache, files, host, process, shell
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.run.context import Context
from wheelyard.toolchains.pinned import pypi
from wheelyard.wheels import project_settings, repair

FRONTEND = ".wheelyard-frontend"
_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "frontend"\nbackend-path = ["."]\n'
_BACKEND = """\
import sys


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    sys.path.insert(0, {agent!r})
    from wheelyard_agent.main import main

    return main({job!r}, wheel_directory)
"""


def tool_name(cell: Cell) -> str:
    return "cibuildwheel-py38" if cell.python.minor == 8 else "cibuildwheel"


def tool(context: Context, cell: Cell) -> pypi.Tool:
    return pypi.install(tool_name(cell), context.config.pins)


def settings(context: Context, cell: Cell, package: str, libraries: Sequence[str]) -> dict[str, str]:
    """The variables that adapt the project's own settings. `package` is the project's folder in the work tree."""
    platform, own = cell.backend.platform, project_settings.read(context, cell)
    windows = platform.system == "windows"
    words = repair.arguments(platform, repair.excluded_libraries(cell.backend), libraries)
    words += ["--only-plat", f"--plat={platform}"] if platform.system == "linux" else []
    words[2:] = [f'"{word}"' if windows else shell.words(word) for word in words[2:]]
    command = " ".join(words) + (' -w "{dest_dir}" "{wheel}"')
    if own.repair_command is not None:
        extra = "".join(f" {word}" for word in words if "--exclude=" in word or "--add-path=" in word)
        command = re.sub(
            r"auditwheel repair|delocate-wheel|delvewheel repair", lambda m: m[0] + extra, own.repair_command
        )
    if command and libraries and not windows:
        variable = host.LIBRARY_PATH[platform.system]
        command = (
            f'export {variable}={shell.words(":".join(libraries))}"${{{variable}:+:${variable}}}"; {command}'
        )
    commands = {
        "BEFORE_ALL": own.before_all,
        "BEFORE_BUILD": own.before_build,
        "REPAIR_WHEEL_COMMAND": command,
    }
    values = {
        name: text.replace("{package}", "{project}" + f"/{package}" * (package != "."))
        for name, text in commands.items()
    }
    values |= {"TEST_COMMAND": "", "CONFIG_SETTINGS": "", "AUDIT_COMMAND": ""}
    found = {f"CIBW_{name}_{platform.system.upper()}": value for name, value in values.items()}
    found |= {
        "CIBW_BUILD_FRONTEND": "build; args: --no-isolation --skip-dependency-check",
        "CIBW_INHERIT": "",
    }
    found |= {"CIBW_CACHE_PATH": os.environ.get("CIBW_CACHE_PATH", str(cache.root() / "cibuildwheel"))}
    found |= {"SOURCE_DATE_EPOCH": str(archives.epoch())}
    return found | (
        {"MACOSX_DEPLOYMENT_TARGET": platform.dotted_version} if platform.system == "macos" else {}
    )


def write_frontend(folder: Path, agent: str, job: str) -> None:
    files.write_text(folder / FRONTEND / "pyproject.toml", _PYPROJECT)
    files.write_text(folder / FRONTEND / "frontend.py", _BACKEND.format(agent=agent, job=job))


def command(context: Context, cell: Cell, tree: WorkTree) -> list[str | Path]:
    config = tree.folder / "cibuildwheel/pyproject.toml"
    files.write_text(config, project_settings.config_text(context.project))
    options: list[str | Path] = [
        "--only",
        cell.identifier,
        "--config-file",
        config,
        "--output-dir",
        tree.built,
    ]
    return [*tool(context, cell).module("cibuildwheel"), FRONTEND, *options]


def run(context: Context, cell: Cell, tree: WorkTree, cwd: Path, env: Mapping[str, str]) -> str:
    return process.run(command(context, cell, tree), what="the build", cwd=cwd, env=env, umask=0o022).output
