"""Commands that users write, and the paths that go into them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from wheelyard.base import host

_TOKEN = re.compile(r"""\{[\w-]+\}|\\.|["']""", re.DOTALL)
_WINDOWS_TOKEN = re.compile(r'\{[\w-]+\}|"')


def expand(command: str, values: Mapping[str, object], *, windows: bool = host.WINDOWS) -> str:
    """Fill in `{name}` so that each value stays plain text, inside the user's own quotes too."""
    quote = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal quote
        token = match[0]
        if token == quote:
            quote = ""
        elif token in ("'", '"') and not quote:
            quote = token
        name = token[1:-1]
        if not token.startswith("{") or name not in values:
            return token
        value = str(values[name])
        if windows:
            return value if quote else f'"{value}"'
        # Any open quote is closed before the value, and opened again after it.
        return f"{quote}{shlex.quote(value)}{quote}"

    return (_WINDOWS_TOKEN if windows else _TOKEN).sub(replace, command)


def fill(text: str, values: Mapping[str, object]) -> str:
    """Fill in `{name}` in a value that no shell reads."""
    return re.sub(r"(?<!\$)\{([\w-]+)\}", lambda match: str(values.get(match[1], match[0])), text)


def script(*lines: str) -> str:
    """The text of a POSIX shell script."""
    return "\n".join(["#!/bin/sh", *lines, ""])


def words(*values: object) -> str:
    """Values as words for a POSIX shell, each quoted as it needs."""
    return shlex.join(str(value) for value in values)
