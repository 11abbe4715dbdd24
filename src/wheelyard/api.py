"""The functions that a noxfile calls."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import nox


@dataclass(frozen=True, kw_only=True)
class Wheel:
    """A built wheel, and the cell that it serves."""

    path: Path
    """The file in the wheelhouse, as an absolute path."""
    python: str
    """The cell's Python, as in `pythons`: "3.12", "3.14t" or "pypy3.11"."""
    backend: str
    """The cell's backend, with its system: "linux.cpu"."""
    sha256: str


def register(project: str | os.PathLike[str] = ".", *, prefix: str = "") -> None:
    """Add wheelyard's sessions to the calling noxfile.

    `project` is the folder that holds `pyproject.toml`, relative to the noxfile.
    `prefix` goes before every session name, for noxfiles whose own names collide.
    """
    from wheelyard.sessions import nox_sessions

    noxfile = sys._getframe(1).f_globals.get("__file__")
    folder = Path(noxfile).resolve().parent if noxfile else Path.cwd()
    nox_sessions.register((folder / project).resolve(), folder, prefix)


def wheels(session: nox.Session, *, prefix: str = "") -> list[Wheel]:
    """Return the current wheels of the cells that the session's options select. It builds nothing.

    A wheel is current if it was built from this source with these options, passed its audit, and is untouched.
    It need not have been tested. A cell with no current wheel is left out, with a warning. Cells that share a wheel,
    such as an abi3 one, each have an item with the same path.

    `prefix` is the prefix that `register` was given.
    """
    from wheelyard.sessions.nox_sessions import current_wheels

    return [
        Wheel(path=path, python=str(cell.python), backend=cell.backend.id, sha256=sha256)
        for cell, path, sha256 in current_wheels(session, prefix)
    ]


def arguments(session: nox.Session) -> list[str]:
    """Return the session's `posargs` without wheelyard's own options. Every argument after a second `--` is kept."""
    from wheelyard.project.options import Arguments

    return Arguments.split(session.posargs).others
