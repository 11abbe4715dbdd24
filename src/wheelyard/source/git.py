"""Questions for git."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from wheelyard.base import process


def run(folder: Path, *arguments: str, stdin: bytes = b"", check: bool = True) -> process.Result:
    # Hooks set these for their own repository, and a refresh of the index would write to the user's.
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    what = f"`git {arguments[0]}`"
    return process.run(
        ["git", *arguments], what=what, cwd=folder, env=env, stdin=stdin, capture=True, check=check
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
