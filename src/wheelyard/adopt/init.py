"""`wheelyard init`: a noxfile and a table for an existing project."""

from __future__ import annotations

import ast
import codecs
import fnmatch
import json
import re
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import files, host, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.ci import origin
from wheelyard.config import project as projects
from wheelyard.config.project import Project
from wheelyard.plan.matrix import Plan
from wheelyard.plan.sessions import SESSIONS
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import pypi
from wheelyard.verify import suite

_OFTEN_BREAKING = ("numpy", "protobuf")
_TEST_NAMES = ("test", "tests", "testing")
_NEW_NOXFILE = "# /// script\n# dependencies = {}\n# ///\nimport wheelyard\n\nwheelyard.register()\n"
_ADDITION = "import wheelyard  # noqa: E402\n\nwheelyard.register({})\n"
# Without a PEP 723 block, Nox cannot install wheelyard, and the other sessions must work all the same.
_GUARDED = """\
try:
    import wheelyard
except ModuleNotFoundError:
    pass  # for the wheel sessions, install {requirement}
else:
    wheelyard.register({})
"""


def initialise(root: Path, requirement: str = "") -> None:
    project = projects.load(root)
    pyproject, noxfile = root / "pyproject.toml", root / "noxfile.py"
    edits = {}
    if "wheelyard" not in project.table("tool"):
        old = files.read_user_text(pyproject) if pyproject.exists() else ""
        edits[pyproject] = _joined(old, "\n".join(_table(project)) + "\n")
        try:
            tomllib.loads(edits[pyproject])
        except tomllib.TOMLDecodeError:
            raise ConfigError(
                f"{pyproject}: a table cannot be added to it", "Write `tool` as sections, not inline."
            ) from None
    text, prefix = _noxfile(noxfile, requirement or origin.installed())
    edits |= {noxfile: text} if text else {}
    for path, content in edits.items():
        _write_as_before(path, content)
    changed = " and ".join(path.name for path in edits)
    system = (
        Plan(projects.load(root)).backends[0].platform.system if host.system() == "linux" else host.system()
    )
    lines = [f"Wrote {changed}. Next:" if edits else "It is set up already. Next:"]
    lines += [
        f"  nox -s {prefix}plan",
        f"  nox -s {prefix}wheels-{system} {prefix}verify {prefix}status",
        f"  nox -s {prefix}ci",
    ]
    terminal.write(sys.stdout, "\n".join(lines))


def _with_endings_of(old: str, text: str) -> str:
    return text.replace("\n", "\r\n") if "\r\n" in old else text


def _joined(old: str, addition: str, blank_lines: int = 1) -> str:
    present = len(re.findall("\n", old[len(old.rstrip()) :]))
    return old + _with_endings_of(
        old, "\n" * max(blank_lines + 1 - present, 0) * bool(old.strip()) + addition
    )


def _write_as_before(path: Path, text: str) -> None:
    path = path.resolve()
    head = path.read_bytes()[:3] if path.exists() else b""
    encoding = (
        "utf-8-sig"
        if head == codecs.BOM_UTF8
        else "utf-16"
        if head[:2] in (b"\xff\xfe", b"\xfe\xff")
        else "utf-8"
    )
    with files.replacing(path) as partial:
        partial.write_bytes(text.encode(encoding))
        if path.exists():
            shutil.copymode(path, partial)


def _words(value: object) -> list[str]:
    return (
        value.split()
        if isinstance(value, str)
        else [str(item) for item in value]
        if isinstance(value, list)
        else []
    )


def _table(project: Project) -> Iterator[str]:
    plan, own = Plan(project), project.table("tool", "cibuildwheel")
    linux = own | project.table("tool", "cibuildwheel", "linux")
    skipped = [
        cell
        for cell in plan.cells
        for pattern in _words(own.get("skip"))
        if fnmatch.fnmatchcase(f"{cell.python.abi}-manylinux_x86_64", pattern)
    ]
    pythons = [str(cell.python) for cell in plan.cells if cell not in skipped] or [
        str(cell.python) for cell in plan.cells
    ]
    yield from ("[tool.wheelyard]", f"pythons = {json.dumps(pythons)}")
    if own:
        yield "# The build and test settings in [tool.cibuildwheel] still apply."
    glibc = (2, 17) if "2014" in str(linux.get("manylinux-x86_64-image")) else (2, 28)
    arches = [
        "x86_64",
        *(["aarch64"] if {"aarch64", "all"} & {*_words(linux.get("archs")), host.arch()} else []),
    ]
    for arch in arches:
        yield from ("", f"[tool.wheelyard.linux.{'cpu' if arch == 'x86_64' else 'arm64'}]")
        yield f'platform = "{Platform.of("linux", arch, glibc)}"'
        presets = [
            native.preset for native in plan.natives if plan.presets.resolve(native.preset, "linux").enabled
        ]
        if presets and arch == "x86_64":
            best = min(presets, key=lambda name: "release" not in name.lower())
            yield f"# preset = {json.dumps(best)}  # to configure the wheels with it"
    others = [("linux", "arm64", Platform.of("linux", "aarch64", glibc))] if len(arches) == 1 else []
    others += [
        ("macos", "universal2", Platform.of("macos", "universal2", (10, 15))),
        ("windows", "x64", Platform.of("windows", "x86_64")),
    ]
    yield ""
    for system, name, platform in others:
        mark = "" if system == host.system() != "linux" else "# "
        yield from (f"{mark}[tool.wheelyard.{system}.{name}]", f'{mark}platform = "{platform}"')
    yield from ("", "[tool.wheelyard.verify]", *_verify(project, bool(linux.get("test-command"))))


def _verify(project: Project, has_command: bool) -> Iterator[str]:
    table = project.table("project")
    if has_command:
        yield "# The command is cibuildwheel's test-command."
    elif command := suite.default_command(project.root):
        extra: list[str] = next(
            (items for name, items in table.get("optional-dependencies", {}).items() if name in _TEST_NAMES),
            [],
        )
        groups = [name for name in project.table("dependency-groups") if name in _TEST_NAMES]
        yield f"command = {json.dumps(command.replace('{package}', '{project}'))}"
        yield f"requires = {json.dumps(extra if any(item.startswith('pytest') for item in extra) else ['pytest', *extra])}"
        yield from [f"groups = {json.dumps(groups)}"] if groups else []
    else:
        yield from (
            "# No tests were found, and a wheel that nothing tested cannot pass.",
            '# command = "pytest {project}/tests"',
        )
        yield '# requires = ["pytest"]'
    needed = {canonicalize_name(pypi.requirement_name(item)) for item in table.get("dependencies", [])}
    if each := [name for name in _OFTEN_BREAKING if name in needed and len(needed) > 1]:
        yield f"latest-each = {json.dumps(each)}  # each at its newest, with the rest at their minimum"


def _noxfile(path: Path, requirement: str) -> tuple[str, str]:
    """The new text, or nothing if it registers wheelyard already; and the sessions' prefix."""
    if not path.exists():
        return _NEW_NOXFILE.format(json.dumps(["nox", requirement])), ""
    text = files.read_user_text(path)
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise ConfigError(
            f"{path}: line {error.lineno} is not valid Python", "Correct it, and run again."
        ) from None
    if call := re.search(r"(?m)^\s*wheelyard\.register\((.*)", text):
        return "", "".join(re.findall(r"""prefix=["'](.*?)["']""", call[1]))
    taken = set()
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and any(
            "session" in ast.unparse(item) for item in node.decorator_list
        ):
            named = re.findall(r"name='(.*?)'", " ".join(map(ast.unparse, node.decorator_list)))
            taken |= {name.replace("_", "-") for name in named or [node.name]}
    prefix = "wy-" if taken & SESSIONS.keys() else ""
    argument, block = f'prefix="{prefix}"' if prefix else "", origin.SCRIPT_BLOCK.search(text)
    listed = re.search(r"(?m)^# dependencies\s*=\s*\[", block[0]) if block else None
    addition = _ADDITION.format(argument) if listed else _GUARDED.format(argument, requirement=requirement)
    main = re.search(r"""(?m)^if __name__ == ["']__main__["']:""", text)
    before, after = (
        (text[: main.start()], _with_endings_of(text, "\n\n") + text[main.start() :]) if main else (text, "")
    )
    if block and listed:
        at = block.start() + listed.end()
        before = before[:at] + json.dumps(requirement) + ("," if before[at].isspace() else ", ") + before[at:]
    return _joined(before, addition, 2) + after, prefix
