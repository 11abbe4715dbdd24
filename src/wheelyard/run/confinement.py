"""Whether, and how, a command that was written for a container runs on this machine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from wheelyard.base import landlock
from wheelyard.base.errors import Unavailable
from wheelyard.plan.options import Options


def words(options: Options, hook: str, folders: Sequence[Path]) -> list[str]:
    """Give the words that keep a hook's command from writing outside some folders. The first is for its temporary files."""
    if options.unconfined_hooks:
        return []
    if not landlock.is_available():
        raise Unavailable(
            f"cibuildwheel's {hook} was written for a container, and this kernel has no Landlock to confine it",
            "Use a container, or pass --unconfined-hooks to let it write anywhere on this machine.",
        )
    return landlock.command(folders)
