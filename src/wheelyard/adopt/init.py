"""`wheelyard init`: a noxfile and a table for an existing project."""

from __future__ import annotations

import shutil
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.adopt import first_table, noxfile_edit, text_edits
from wheelyard.adopt import migration as migrations
from wheelyard.base import files, host, own_requirement, shell, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.config import cibuildwheel_table
from wheelyard.config import project as projects
from wheelyard.plan.matrix import Plan


def initialise(root: Path, requirement: str = "") -> None:
    """Add what the project lacks, and say what to run next. If either file cannot be edited, neither is."""
    if own_requirement.is_by_name(requirement):
        raise ConfigError(
            f"--requirement: {requirement} could come from a public index, where anyone can register that name",
            'Give an address, as in "wheelyard @ git+https://HOST/PATH@COMMIT".',
        )
    project = projects.load(root)
    edits: dict[Path, str] = {}
    migration = None
    if "wheelyard" not in project.table("tool"):
        migration = migrations.of(project)
        if migration and migration.carried.overrides:
            path = cibuildwheel_table.file(project)
            edits[path] = _with_overrides(path, migration.carried.overrides)
        path = root / "pyproject.toml"
        edits[path] = _appended(path, edits.get(path) or _text_of(path), first_table.text(project, migration))
    wanted = requirement or own_requirement.as_installed()
    # Nox cannot tell whether a requirement with an address is met, so it would install that on every run.
    nox_installs_it = bool(requirement)
    noxfile = noxfile_edit.plan(root / "noxfile.py", wanted, nox_installs_it=nox_installs_it)
    if noxfile.text:
        edits[root / "noxfile.py"] = noxfile.text
    for path, text in edits.items():
        text_edits.write_as_before(path, text)
    written = " and ".join(path.name for path in edits)
    lines = [f"Wrote {written}." if edits else "It is set up already."]
    if migration:
        lines += migration.report()
    lines += ["Next:", *(f"  {command}" for command in _next_commands(root, noxfile.session_prefix))]
    terminal.write(sys.stdout, "\n".join(lines))


def _text_of(path: Path) -> str:
    return files.read_user_text(path) if path.exists() else ""


def _appended(path: Path, original: str, tables: str) -> str:
    text = text_edits.append(original, tables, blank_lines=1)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise ConfigError(
            f"{path}: a table cannot be added to it",
            "Write `tool`, and any `overrides`, as sections and not inline.",
        ) from None
    return text


def _with_overrides(path: Path, overrides: Sequence[Mapping[str, str]]) -> str:
    """They go last, so they win over the file's own, as the variables did."""
    tables = cibuildwheel_table.as_text({"overrides": list(overrides)})
    return _appended(path, _text_of(path), f"# From the CIBW_* variables in the workflows.\n{tables}")


def _next_commands(root: Path, prefix: str) -> list[str]:
    """Any host can build for Linux. `ci` adds files to the source, so it comes before the build."""
    systems = [backend.platform.system for backend in Plan(projects.load(root)).backends]
    system = next((name for name in ("linux", host.system()) if name in systems), systems[0])
    nox = _nox_command()
    return [
        f"{nox} -s {prefix}plan",
        f"{nox} -s {prefix}ci",
        f"{nox} -s {prefix}wheels-{system} {prefix}verify {prefix}status -- --here",
    ]


def _nox_command() -> str:
    """The Nox that was installed with wheelyard. After `pipx install`, that one is not on PATH."""
    on_path = shutil.which("nox")
    if on_path and Path(on_path).resolve().is_relative_to(Path(sys.prefix).resolve()):
        return "nox"
    return shell.expand("{python} -m nox", {"python": sys.executable})
