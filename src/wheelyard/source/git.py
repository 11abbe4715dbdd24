"""Questions for git."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import child_env, process


def run(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    check: bool = True,
    env: Mapping[str, str] | None = None,
) -> process.Result:
    return process.run(
        ["git", *arguments],
        what=f"`git {arguments[0]}`",
        cwd=folder,
        env=env or child_env.git(),
        stdin=stdin,
        capture=True,
        check=check,
    )


def ask(folder: Path, *arguments: str) -> str:
    """git's answer, or nothing if it has none."""
    if not shutil.which("git"):
        return ""
    result = run(folder, *arguments, check=False)
    return "" if result.code else result.text


def listing(folder: Path, *arguments: str) -> list[str]:
    """The entries that a command prints with `-z`."""
    return os.fsdecode(run(folder, *arguments).stdout).split("\0")[:-1]


def top(folder: Path) -> Path | None:
    """The top of the checkout that holds a folder."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
