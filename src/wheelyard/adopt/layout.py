"""Which project of a repository each run of cibuildwheel builds, and where that run starts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from wheelyard.adopt.workflows import Run, Workflows
from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError
from wheelyard.project import git, pyproject


def runs_for(root: Path, in_workflows: Workflows) -> list[Run]:
    """Return the runs that build the project in `root`, which are all that do not name another project's folder."""
    return [run for run in in_workflows.runs if not _other_project(root, run)]


def require_the_project(root: Path, in_workflows: Workflows) -> None:
    """Raise if `root` has no Python project, and the workflows build one in another folder."""
    others = dict.fromkeys(filter(None, (_other_project(root, run) for run in in_workflows.runs)))
    if others and not _is_python_project(root):
        folders = [terminal.short(folder) for folder in others]
        raise ConfigError(
            f"the workflows build the package in {' and '.join(folders)}",
            f"Run `wheelyard init {folders[0]}`.",
        )


def source_root(root: Path, runs: Sequence[Run]) -> str:
    """Return the folder that cibuildwheel starts in, which is its `{project}`, as a path from the project's folder."""
    top = git.top(root) or root
    for run in runs:
        start = (top / run.folder).resolve()
        if (top / run.package).resolve() == root and root.is_relative_to(start):
            return Path(os.path.relpath(start, root)).as_posix()
    return "."


def _other_project(root: Path, run: Run) -> Path | None:
    folder = ((git.top(root) or root) / run.package).resolve()
    return folder if folder != root and _is_python_project(folder) else None


def _is_python_project(folder: Path) -> bool:
    """Return whether a folder has a package. A pyproject.toml may hold only the settings of tools."""
    path = folder / "pyproject.toml"
    tables = pyproject.read_toml(path) if path.is_file() else {}
    return (folder / "setup.py").is_file() or "project" in tables or "build-system" in tables
