"""Where a project keeps `[tool.cibuildwheel]`. cibuildwheel itself says what that means."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from wheelyard.config.project import Project, read_toml

FILES = ("cibuildwheel.toml", ".cibuildwheel.toml")
# cibuildwheel now refuses this key. It only ever chose Pythons.
FREE_THREADED_KEY = "free-threaded-support"


def file(project: Project) -> Path:
    """A file of its own that has the table, or else pyproject.toml."""
    for name in FILES:
        path = project.root / name
        if path.is_file() and _table_in(read_toml(path)):
            return path
    return project.root / "pyproject.toml"


def read(project: Project) -> dict[str, Any]:
    path = file(project)
    return _table_in(read_toml(path) if path.name in FILES else project.pyproject)


def _table_in(document: dict[str, Any]) -> dict[str, Any]:
    tools = document.get("tool")
    table = tools.get("cibuildwheel") if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else {}


def as_text(table: dict[str, Any]) -> str:
    """In a form that cibuildwheel reads, whatever the file's encoding was."""
    import tomlkit

    accepted = {key: value for key, value in table.items() if key != FREE_THREADED_KEY}
    return tomlkit.dumps({"tool": {"cibuildwheel": accepted}})
