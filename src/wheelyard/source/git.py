"""Questions for git."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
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


def null_separated(lines: Iterable[str]) -> bytes:
    """Encode the input of a command that reads it with `-z`."""
    return os.fsencode("".join(f"{line}\0" for line in lines))


def with_settings(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Add settings to an environment, as `git -c` would."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **added}


def top(folder: Path) -> Path | None:
    """The top of the checkout that holds a folder."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
