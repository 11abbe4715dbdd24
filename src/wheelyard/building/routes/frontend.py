"""Running cibuildwheel for one cell.

cibuildwheel is given a tiny package whose build backend hands over to the agent. So it supplies the Python, the
container, the project's environment and hooks and the repair, while the build runs in wheelyard's work tree.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.agent.stripping import REPAIR_TOOLS
from wheelyard.base import archives, files, host, process, shell
from wheelyard.building import repair
from wheelyard.project.cells import Cell
from wheelyard.project.targets import Platform
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.pinned import interpreters
from wheelyard.toolchains.pinned.catalogue import ADAPTER, Entry
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.worktree import WorkTree

CELL = "/wheelyard/cell"
"""The path of a cell's work tree in a container."""
FRONTEND = ".wheelyard-frontend"
_FRONTEND_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "frontend"\nbackend-path = ["."]\n'
_FRONTEND_MODULE = """\
import sys


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    sys.path.insert(0, {agent!r})
    from wheelyard_agent.main import main

    return main({job!r}, wheel_directory)
"""


def variables(
    cell: Cell, platform: Platform, settings: CibuildwheelSettings, package: str, libraries: Sequence[str]
) -> dict[str, str]:
    """Return all of cibuildwheel's settings as variables. `package` is the project's folder in the work tree.

    cibuildwheel never reads the project's config file, so an older release cannot fail on a newer key.
    """
    # cibuildwheel would expand `{package}` to the stand-in package that `write_frontend` makes.
    real_package = "{project}" if package == "." else f"{{project}}/{package}"
    before_build, front_end = settings.before_build.replace("{package}", real_package), "build"
    if platform.system != "linux":
        # Without uv, cibuildwheel would fetch virtualenv from GitHub, which a company's network may not reach.
        front_end = "build[uv]"
        before_build = before_build and f"uv pip install pip && {before_build}"
    found = {
        "CIBW_ENVIRONMENT": settings.environment,
        "CIBW_ENVIRONMENT_PASS_LINUX": " ".join(settings.environment_pass),
        "CIBW_BEFORE_BUILD": before_build,
        "CIBW_REPAIR_WHEEL_COMMAND": _repair_command(cell, settings, libraries).replace(
            "{package}", real_package
        ),
        "CIBW_AUDIT_COMMAND": "",
        "CIBW_BUILD_FRONTEND": f"{front_end}; args: --no-isolation --skip-dependency-check",
        # On Linux, cibuildwheel's pins apply only to tools that it does not install here.
        "CIBW_DEPENDENCY_VERSIONS": "latest" if platform.system == "linux" else settings.dependency_versions,
        "SOURCE_DATE_EPOCH": str(archives.epoch()),
    }
    if platform.system == "macos":
        found["MACOSX_DEPLOYMENT_TARGET"] = platform.dotted_version
    return found | interpreters.cibuildwheel_cache_variable()


def container_variables(
    image: Image, options: Sequence[str], settings: CibuildwheelSettings
) -> dict[str, str]:
    """Return the variables that make cibuildwheel create its container from an image, with some options."""
    # cibuildwheel adds `--platform` itself. It splits words at `:` too, so each is quoted.
    words = [word for word in [*image.options, *options] if not word.startswith("--platform=")]
    quoted = " ".join("'" + word.replace("'", "'\"'\"'") + "'" for word in words)
    engine = f"{image.engine.name}; create_args: {quoted}"
    if not settings.mounts_host:
        engine += "; disable_host_mount: True"
    image_variable = f"CIBW_{image.platform.target.cibuildwheel_name}_IMAGE".upper()
    return {"CIBW_CONTAINER_ENGINE": engine, image_variable: image.name}


def _repair_command(cell: Cell, settings: CibuildwheelSettings, libraries: Sequence[str]) -> str:
    """Return wheelyard's repair command, or else the project's own with the exclusions and library folders added."""
    platform = cell.backend.platform
    is_windows = platform.system == "windows"
    tool = " ".join(repair.COMMANDS[platform.system])
    options = repair.options(platform, repair.excluded_libraries(cell.backend), libraries)

    def quoted(words: Sequence[str]) -> list[str]:
        return [f'"{word}"' if is_windows else shell.words(word) for word in words]

    if settings.repair_command is None:
        attempts = repair.platform_options(platform) if platform.system == "linux" else ([],)
        command = " || ".join(
            " ".join([tool, *quoted([*options, *more]), '-w "{dest_dir}" "{wheel}"']) for more in attempts
        )
    else:
        added = quoted([option for option in options if option.startswith(("--exclude=", "--add-path="))])
        command = re.sub(tool, lambda match: " ".join([tool, *added]), settings.repair_command)
    if command and libraries and not is_windows:
        name = host.LIBRARY_PATH[platform.system]
        command = f'export {name}={shell.words(":".join(libraries))}"${{{name}:+:${name}}}"; {command}'
    if command and platform.system == "linux":
        command = f'export PATH={CELL}/{REPAIR_TOOLS}:"$PATH"; {command}'
        if repair.is_plain(settings.repair_command):
            command = f"export {repair.COMPRESSION_LEVEL}=0; {command}"
    return command


def write_frontend(folder: Path, agent: str, job: str) -> None:
    """Write the package whose build backend starts the agent. `agent` and `job` are paths as the build sees them."""
    files.write_text(folder / FRONTEND / ".gitignore", "*\n")  # or the build would find its checkout dirty
    files.write_text(folder / FRONTEND / "pyproject.toml", _FRONTEND_PYPROJECT)
    files.write_text(folder / FRONTEND / "frontend.py", _FRONTEND_MODULE.format(agent=agent, job=job))


def command(toolbox: Toolbox, entry: Entry, tree: WorkTree) -> list[str | Path]:
    program: list[str | Path] = [toolbox.install(entry.tool).python, *process.ISOLATED, ADAPTER, "build"]
    return [*program, FRONTEND, f"--only={entry.identifier}", f"--output-dir={tree.built}"]


def run(toolbox: Toolbox, entry: Entry, tree: WorkTree, *, cwd: Path, env: Mapping[str, str]) -> str:
    """Run cibuildwheel, and return its output."""
    argv = command(toolbox, entry, tree)
    return process.run(
        argv, what="the build", cwd=cwd, env=env, umask=0o022, ends_children=host.WINDOWS
    ).output
