"""`wheelyard init`: a noxfile and a table for an existing project."""

from __future__ import annotations

import sys
import tomllib
from pathlib import Path

from wheelyard.adopt import first_table, noxfile_edit, text_edits
from wheelyard.base import files, host, own_requirement, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.config import project as projects
from wheelyard.config.project import Project
from wheelyard.plan.matrix import Plan


def initialise(root: Path, requirement: str = "") -> None:
    """Add what the project lacks, and say what to run next. If either file cannot be edited, neither is."""
    project = projects.load(root)
    edits = {}
    if "wheelyard" not in project.table("tool"):
        edits[root / "pyproject.toml"] = _with_table(project)
    noxfile = noxfile_edit.plan(root / "noxfile.py", requirement or own_requirement.as_installed())
    if noxfile.text:
        edits[root / "noxfile.py"] = noxfile.text
    for path, text in edits.items():
        text_edits.write_as_before(path, text)
    written = " and ".join(path.name for path in edits)
    lines = [f"Wrote {written}. Next:" if edits else "It is set up already. Next:"]
    lines += [f"  {command}" for command in _next_commands(root, noxfile.session_prefix)]
    terminal.write(sys.stdout, "\n".join(lines))


def _with_table(project: Project) -> str:
    path = project.root / "pyproject.toml"
    original = files.read_user_text(path) if path.exists() else ""
    text = text_edits.append(original, first_table.text(project), blank_lines=1)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise ConfigError(
            f"{path}: a table cannot be added to it", "Write `tool` as sections, not inline."
        ) from None
    return text


def _next_commands(root: Path, prefix: str) -> list[str]:
    system = host.system()
    if system == "linux":  # it can build for any system
        system = Plan(projects.load(root)).backends[0].platform.system
    return [
        f"nox -s {prefix}plan",
        f"nox -s {prefix}wheels-{system} {prefix}verify {prefix}status",
        f"nox -s {prefix}ci",
    ]
