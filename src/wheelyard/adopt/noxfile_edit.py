"""A noxfile that registers wheelyard: a new one, or the project's own with an addition."""

from __future__ import annotations

import ast
import itertools
import json
import re
import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from wheelyard.adopt import text_edits
from wheelyard.base import files
from wheelyard.base.errors import ConfigError
from wheelyard.plan.sessions import SESSIONS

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


@dataclass(frozen=True)
class NoxfileEdit:
    """The new text of a noxfile, and the prefix that its wheelyard sessions get."""

    text: str | None
    """None if the file registers wheelyard already."""
    session_prefix: str


def plan(path: Path, requirement: str, *, nox_installs_it: bool) -> NoxfileEdit:
    """`requirement` is how to install wheelyard, if that is known. Without `nox_installs_it`, Nox is asked to only if it must be."""
    if not path.exists():
        header = (
            _SCRIPT_BLOCK.format(dependencies=json.dumps(["nox", requirement])) if nox_installs_it else ""
        )
        return NoxfileEdit(header + _NEW_NOXFILE, "")
    text = files.read_user_text(path)
    taken = _session_names(path, text)
    if call := re.search(r"(?m)^\s*wheelyard\.register\((.*)", text):
        given = re.search(r"""prefix=["'](.*?)["']""", call[1])
        return NoxfileEdit(None, given[1] if given else "")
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
    return NoxfileEdit(_insert_before_main(text, addition), prefix)


def _runs_in_this_environment(from_block: str) -> bool:
    """Nox makes an environment of its own, which lacks wheelyard, unless the block's dependencies are all here."""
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
        return text_edits.append(text, addition, blank_lines=2)
    return text_edits.append(text[: main.start()], addition + "\n\n", blank_lines=2) + text[main.start() :]
