"""`wheelyard init`: adding a noxfile and a `[tool.wheelyard]` table to an existing project."""

from __future__ import annotations

import ast
import codecs
import itertools
import json
import re
import shutil
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from wheelyard.adopt import cmake_wheel, first_table, layout, workflows
from wheelyard.adopt import migration as migrations
from wheelyard.base import files, host, installation, shell, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.project import git, pyproject
from wheelyard.project.matrix import Plan
from wheelyard.project.options import SESSIONS

_PREFIX = "wy-"
_SCRIPT_BLOCK = "# /// script\n# dependencies = {dependencies}\n# ///\n"
_NEW_NOXFILE = "import wheelyard\n\nwheelyard.register()\n"
_ADDITION = "import wheelyard  # noqa: E402\n\nwheelyard.register({arguments})\n"
# Without a PEP 723 block, Nox cannot install wheelyard, and the other sessions must work all the same.
_GUARDED_ADDITION = """\
try:
    import wheelyard
except ModuleNotFoundError:
    pass  # for the wheel sessions, install {requirement}
else:
    wheelyard.register({arguments})
"""
# A PEP 723 block, up to the opening bracket of its list of dependencies.
_UP_TO_DEPENDENCIES = re.compile(r"(?m)^# /// script\r?\n(?:#(?! ///).*\n)*?# dependencies\s*=\s*\[")
_MAIN_BLOCK = re.compile(r"""(?m)^if __name__ == ["']__main__["']:""")


def initialise(root: Path, requirement: str = "", *, offline: bool = False) -> None:
    """Add what the project lacks, and print the commands to run next. If one file cannot be edited, none is."""
    if installation.is_by_name(requirement):
        raise ConfigError(
            f"--requirement: {requirement} could come from a public index, where anyone can register that name",
            'Give an address, as in "wheelyard @ git+https://HOST/PATH@COMMIT".',
        )
    in_workflows = workflows.read(git.top(root) or root)
    layout.require_the_project(root, in_workflows)
    project = pyproject.load(root)
    edits: dict[Path, str] = {}
    migration = cmake = None
    if "wheelyard" not in project.table("tool"):
        migration = migrations.of(project, in_workflows, offline=offline)
        if migration.overrides:
            path = pyproject.cibuildwheel_file(project)
            edits[path] = _with_overrides(path, migration.overrides)
        cmake = None if migration.uses_cibuildwheel else cmake_wheel.propose(project)
        tables = first_table.text(project, migration, cmake)
        path = root / "pyproject.toml"
        edits[path] = _with_tables(path, edits.get(path) or _text_of(path), tables)
    wanted = requirement or installation.requirement()
    # Nox cannot tell whether a requirement with an address is met, and installs it on every run, so this is opt-in.
    nox_installs_it = bool(requirement)
    noxfile = _plan_noxfile_edit(root / "noxfile.py", wanted, nox_installs_it=nox_installs_it)
    if noxfile.text:
        edits[root / "noxfile.py"] = noxfile.text
    for path, text in edits.items():
        _rewrite(path, text)
    written = " and ".join(path.name for path in edits)
    lines = [f"Wrote {written}." if edits else "It is set up already."]
    if migration:
        lines += migration.report()
        lines += first_table.guesses(project, migration)
    if cmake:
        lines += cmake.report()
    commands = _next_commands(root, noxfile.session_prefix)
    lines += ["Next:", *(f"  {command}" for command in commands)]
    terminal.write(sys.stdout, "\n".join(lines))


def _text_of(path: Path) -> str:
    return files.read_user_text(path) if path.exists() else ""


def _with_tables(path: Path, original: str, tables: str) -> str:
    """Return a TOML file's text with more tables at its end, or raise if the result is not valid."""
    text = _append(original, tables, blank_lines=1)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise ConfigError(
            f"{path}: a table cannot be added to it",
            "Write `tool`, and any `overrides`, as sections and not inline.",
        ) from None
    return text


def _with_overrides(path: Path, overrides: Sequence[Mapping[str, object]]) -> str:
    """Return cibuildwheel's config file with overrides appended. They go last, to win as the CIBW_* variables did."""
    tables = pyproject.cibuildwheel_text({"overrides": list(overrides)})
    return _with_tables(path, _text_of(path), f"# From the variables in the workflows.\n{tables}")


def _next_commands(root: Path, prefix: str) -> list[str]:
    """Return the commands that a new user should run first.

    Linux is preferred, since any host can build for it. `ci` adds files to the source, so it comes before the build.
    """
    systems = [backend.platform.system for backend in Plan(pyproject.load(root)).backends]
    system = next((name for name in ("linux", host.system()) if name in systems), systems[0])
    nox = _nox_command()
    return [
        f"{nox} -s {prefix}plan",
        f"{nox} -s {prefix}ci",
        f"{nox} -s {prefix}wheels-{system} {prefix}verify {prefix}status -- --here --sample",
        f"{nox} -s {prefix}compare",
    ]


def _nox_command() -> str:
    """Return the command for the Nox that came with wheelyard, which `pipx install` does not put on PATH."""
    on_path = shutil.which("nox")
    if on_path and Path(on_path).resolve().is_relative_to(Path(sys.prefix).resolve()):
        return "nox"
    return shell.expand("{python} -m nox", {"python": sys.executable})


@dataclass(frozen=True)
class _NoxfileEdit:
    """The new text of a noxfile, and the prefix that its wheelyard sessions get."""

    text: str | None
    """The noxfile's new text, or None if the file registers wheelyard already."""
    session_prefix: str


def _plan_noxfile_edit(path: Path, requirement: str, *, nox_installs_it: bool) -> _NoxfileEdit:
    """Return the edit that makes a new or existing noxfile register wheelyard.

    `requirement` says how to install wheelyard, and is empty if that is unknown. It goes into the PEP 723 block if
    `nox_installs_it` is true, or if Nox would otherwise run the file without wheelyard.
    """
    if not path.exists():
        header = (
            _SCRIPT_BLOCK.format(dependencies=json.dumps(["nox", requirement])) if nox_installs_it else ""
        )
        return _NoxfileEdit(header + _NEW_NOXFILE, "")
    text = files.read_user_text(path)
    taken = _session_names(path, text)
    if call := re.search(r"(?m)^\s*wheelyard\.register\((.*)", text):
        given = re.search(r"""prefix=["'](.*?)["']""", call[1])
        return _NoxfileEdit(None, given[1] if given else "")
    prefix = _PREFIX if taken & SESSIONS.keys() else ""
    arguments = f'prefix="{prefix}"' if prefix else ""
    block = _UP_TO_DEPENDENCIES.search(text) if requirement else None
    if block and (nox_installs_it or not _runs_in_this_environment(text[block.start() :])):
        rest = text[block.end() :]
        separator = "," if rest[0].isspace() else ", "
        text = text[: block.end()] + json.dumps(requirement) + separator + rest
        addition = _ADDITION.format(arguments=arguments)
    else:
        addition = _GUARDED_ADDITION.format(arguments=arguments, requirement=requirement or "wheelyard")
    return _NoxfileEdit(_insert_before_main(text, addition), prefix)


def _runs_in_this_environment(from_block: str) -> bool:
    """Return whether every dependency in a noxfile's PEP 723 block is installed beside wheelyard.

    Otherwise Nox makes an environment of its own, which lacks wheelyard. `from_block` starts at the block.
    """
    _, *lines = from_block.splitlines()
    content = [line[2:] for line in itertools.takewhile(lambda line: line.strip() != "# ///", lines)]
    try:
        requirements = [Requirement(text) for text in tomllib.loads("\n".join(content))["dependencies"]]
        return all(
            not item.url and not item.extras and item.specifier.contains(metadata.version(item.name), True)
            for item in requirements
        )
    except (ValueError, metadata.PackageNotFoundError):
        return False


def _session_names(path: Path, text: str) -> set[str]:
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise ConfigError(
            f"{path}: line {error.lineno} is not valid Python", "Correct it, and run again."
        ) from None
    names = set()
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            decorators = " ".join(map(ast.unparse, node.decorator_list))
            if "session" in decorators:
                names.update(re.findall(r"name='(.*?)'", decorators) or [node.name])
    return {name.replace("_", "-") for name in names}


def _insert_before_main(text: str, addition: str) -> str:
    main = _MAIN_BLOCK.search(text)
    if not main:
        return _append(text, addition, blank_lines=2)
    return _append(text[: main.start()], addition + "\n\n", blank_lines=2) + text[main.start() :]


def _append(original: str, addition: str, blank_lines: int) -> str:
    """Join two texts with at least `blank_lines` between them, using the line endings of the first."""
    if original.strip():
        line_breaks = original[len(original.rstrip()) :].count("\n")
        addition = "\n" * (blank_lines + 1 - line_breaks) + addition
    if "\r\n" in original:
        addition = addition.replace("\n", "\r\n")
    return original + addition


def _rewrite(path: Path, text: str) -> None:
    """Write a user's file, keeping its encoding, its mode and any link to it."""
    path = path.resolve()
    head = path.read_bytes()[:3] if path.exists() else b""
    encoding = "utf-8"
    if head == codecs.BOM_UTF8:
        encoding = "utf-8-sig"
    elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    with files.replacing(path) as partial:
        partial.write_bytes(text.encode(encoding))
        if path.exists():
            shutil.copymode(path, partial)
