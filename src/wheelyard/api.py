"""What a noxfile calls."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def register(project: str | os.PathLike[str] = ".", *, prefix: str = "") -> None:
    """Add wheelyard's sessions to the calling noxfile.

    `project` is the folder that holds `pyproject.toml`, relative to the noxfile.
    `prefix` goes before every session name, for noxfiles whose own names collide.
    """
    from wheelyard.sessions.registry import register_sessions

    noxfile = sys._getframe(1).f_globals.get("__file__")
    folder = Path(noxfile).resolve().parent if noxfile else Path.cwd()
    register_sessions((folder / project).resolve(), folder, prefix)
