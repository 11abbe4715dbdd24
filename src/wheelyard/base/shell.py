"""Fill in the placeholders of users' commands, and quote words for a shell."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from wheelyard.base import host

_PLACEHOLDER = re.compile(r"(?<!\$)\{([\w-]+)\}")

# For each construct that can be open in a POSIX command: what closes it, and the tokens that mean something in it.
_IN_A_COMMAND = r"""\\.|(?<!\S)\#[^\n]*|\$\(|[()"'`]"""
_CLOSERS = {"$(": ")", "(": ")", "`": "`", '"': '"', "'": "'"}
_TOKENS = {'"': r'\\.|\$\(|["`]', "'": "'"}


def expand(command: str, values: Mapping[str, object], *, windows: bool = host.WINDOWS) -> str:
    """Fill in each `{name}` of a shell command, quoting its value correctly even inside the command's own quotes."""

    def replace(match: re.Match[str]) -> str:
        if match[1] not in values:
            return match[0]
        value, before = str(values[match[1]]), command[: match.start()]
        if windows:
            is_quoted = before.count('"') % 2
            return value if is_quoted else f'"{value}"'
        if (len(before) - len(before.rstrip("\\"))) % 2:  # the brace is escaped
            return match[0]
        # Any open quote is closed before the value, and opened again after it.
        quote = _open_quote(before)
        return f"{quote}{shlex.quote(value)}{quote}"

    return _PLACEHOLDER.sub(replace, command)


def fill(text: str, values: Mapping[str, object]) -> str:
    """Fill in `{name}` in a value that no shell reads."""
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), text)


def script(*lines: str) -> str:
    """Return the text of a POSIX shell script with these lines."""
    return "\n".join(["#!/bin/sh", *lines, ""])


def words(*values: object) -> str:
    """Return values as words for a POSIX shell, each quoted as needed."""
    return shlex.join(str(value) for value in values)


def _open_quote(text: str) -> str:
    """Return the quote that is open at the end of a partial command.

    `$(` starts a new command, even within quotes.
    """
    opened = [""]
    position = 0
    while match := re.compile(_TOKENS.get(opened[-1], _IN_A_COMMAND), re.DOTALL).search(text, position):
        position = match.end()
        if match[0] == _CLOSERS.get(opened[-1]):
            opened.pop()
        elif match[0] in _CLOSERS:
            opened.append(match[0])
    return opened[-1] if opened[-1] in _TOKENS else ""
