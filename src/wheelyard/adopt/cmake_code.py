"""Read the commands in a project's CMake files without running them. Conditions are ignored, so this gives only hints."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_TOKEN = re.compile(
    r'#\[(=*)\[.*?\]\1\]|#[^\n]*|\[(=*)\[.*?\]\2\]|"(?:\\.|[^"\\])*"|[()]|[^\s()"#]+', re.DOTALL
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True)
class Call:
    """One call of a CMake command, with the variables that plain `set` calls explain filled in."""

    command: str
    arguments: list[str]
    file: str
    line: int

    @property
    def text(self) -> str:
        return " ".join(self.arguments)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def value_of(self, keyword: str) -> str:
        """Return the argument after a keyword, or ""."""
        following = dict(zip(self.arguments, self.arguments[1:], strict=False))
        return following.get(keyword, "")


def read(root: Path, names: Iterable[str]) -> list[Call]:
    """Return the calls in those of a folder's files that are CMake's, the outermost files first."""
    ours = [name for name in names if name.endswith((".cmake", "CMakeLists.txt")) and (root / name).is_file()]
    variables: dict[str, str] = {}
    calls = []
    for name in sorted(ours, key=lambda name: (name.count("/"), name)):
        text = (root / name).read_text("utf-8-sig", "replace")
        for command, written, line in _calls_in(text):
            arguments = [
                _VARIABLE.sub(lambda match: variables.get(match[1], match[0]), word) for word in written
            ]
            if command == "set" and len(arguments) == 2:
                variables[arguments[0]] = arguments[1]
            calls.append(Call(command, arguments, name, line))
    return calls


def in_build_tree(path: str, call: Call, top: str) -> str:
    """Return a call's output path from the top of the build tree, or "" if that is unknown. `top` is the top CMake folder."""
    path = re.sub(r"^\$\{(CMAKE|PROJECT)_BINARY_DIR\}", "", path)
    if not path.startswith("/"):
        folder = PurePosixPath(call.file).parent
        if not call.file.endswith("CMakeLists.txt") or not folder.is_relative_to(top):
            return ""
        path = f"{folder.relative_to(top)}/{path.removeprefix('${CMAKE_CURRENT_BINARY_DIR}')}"
    return "" if "$" in path else str(PurePosixPath(path.lstrip("/")))


def _calls_in(text: str) -> Iterator[tuple[str, list[str], int]]:
    """Yield each call's command in lower case, its arguments without their quotes, and its line."""
    command, depth = "", 0
    arguments: list[str] = []
    line, counted_to = 1, 0
    for token in _TOKEN.finditer(text):
        word = token[0]
        if word == "(":
            depth += 1
        elif word == ")":
            depth = max(depth - 1, 0)
            if not depth:
                yield command, arguments, line
        elif word.startswith("#"):
            continue
        elif depth:
            arguments.append(word.strip('"'))
        else:
            command, arguments = word.lower(), []
            line, counted_to = line + text.count("\n", counted_to, token.start()), token.start()
