"""Driving real cibuildwheel for one cell.

cibuildwheel is given a tiny package whose build backend hands over to the agent. So it supplies the Python, the
container, the project's environment and hooks and the repair, while the build keeps its trees.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.base import archives, cache, files, host, process, shell
from wheelyard.config.project import Project
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.wheels import cibuildwheel_settings, repair
from wheelyard.wheels.cibuildwheel_settings import CibuildwheelSettings

FRONTEND = ".wheelyard-frontend"
_FRONTEND_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "frontend"\nbackend-path = ["."]\n'
_FRONTEND_MODULE = """\
import sys


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    sys.path.insert(0, {agent!r})
    from wheelyard_agent.main import main

    return main({job!r}, wheel_directory)
"""


def tool_name(cell: Cell) -> str:
    """Which of the pinned cibuildwheels builds a cell."""
    return "cibuildwheel-py38" if cell.python.minor == 8 else "cibuildwheel"


def variables(
    cell: Cell, settings: CibuildwheelSettings, package: str, libraries: Sequence[str]
) -> dict[str, str]:
    """The variables that adapt the project's own settings. `package` is the project's folder in the work tree."""
    platform = cell.backend.platform
    # To cibuildwheel, `{package}` is now the tiny one.
    real_package = "{project}" if package == "." else f"{{project}}/{package}"
    for_this_system = {
        "BEFORE_ALL": settings.before_all.replace("{package}", real_package),
        "BEFORE_BUILD": settings.before_build.replace("{package}", real_package),
        "REPAIR_WHEEL_COMMAND": _repair_command(cell, settings, libraries).replace("{package}", real_package),
        "TEST_COMMAND": "",
        "CONFIG_SETTINGS": "",
        "AUDIT_COMMAND": "",
    }
    found = {f"CIBW_{name}_{platform.system.upper()}": value for name, value in for_this_system.items()}
    found |= {
        "CIBW_BUILD_FRONTEND": "build; args: --no-isolation --skip-dependency-check",
        "CIBW_INHERIT": "",
        "CIBW_CACHE_PATH": os.environ.get("CIBW_CACHE_PATH") or str(cache.subfolder("cibuildwheel")),
        "SOURCE_DATE_EPOCH": str(archives.epoch()),
    }
    if platform.system == "macos":
        found["MACOSX_DEPLOYMENT_TARGET"] = platform.dotted_version
    return found


def _repair_command(cell: Cell, settings: CibuildwheelSettings, libraries: Sequence[str]) -> str:
    """Ours, or else the project's own with our exclusions and folders added."""
    platform = cell.backend.platform
    is_windows = platform.system == "windows"
    tool = " ".join(repair.COMMANDS[platform.system])
    options = repair.options(platform, repair.excluded_libraries(cell.backend), libraries)

    def quoted(words: Sequence[str]) -> list[str]:
        return [f'"{word}"' if is_windows else shell.words(word) for word in words]

    if settings.repair_command is None:
        if platform.system == "linux":
            options += repair.exact_platform_options(platform)
        command = " ".join([tool, *quoted(options), '-w "{dest_dir}" "{wheel}"'])
    else:
        added = quoted([option for option in options if option.startswith(("--exclude=", "--add-path="))])
        command = re.sub(tool, lambda match: " ".join([tool, *added]), settings.repair_command)
    if command and libraries and not is_windows:
        name = host.LIBRARY_PATH[platform.system]
        command = f'export {name}={shell.words(":".join(libraries))}"${{{name}:+:${name}}}"; {command}'
    return command


def write_frontend(folder: Path, agent: str, job: str) -> None:
    """Write the tiny package. `agent` and `job` are paths as the build sees them."""
    files.write_text(folder / FRONTEND / "pyproject.toml", _FRONTEND_PYPROJECT)
    files.write_text(folder / FRONTEND / "frontend.py", _FRONTEND_MODULE.format(agent=agent, job=job))


def command(toolbox: Toolbox, project: Project, cell: Cell, tree: WorkTree) -> list[str | Path]:
    config = tree.folder / "cibuildwheel/pyproject.toml"
    files.write_text(config, cibuildwheel_settings.config_text(project))
    program = toolbox.install(tool_name(cell)).module("cibuildwheel")
    return [
        *program,
        FRONTEND,
        f"--only={cell.identifier}",
        f"--config-file={config}",
        f"--output-dir={tree.built}",
    ]


def run(
    toolbox: Toolbox, project: Project, cell: Cell, tree: WorkTree, *, cwd: Path, env: Mapping[str, str]
) -> str:
    """Gives cibuildwheel's output."""
    return process.run(
        command(toolbox, project, cell, tree), what="the build", cwd=cwd, env=env, umask=0o022
    ).output
