"""Merging the wheelhouses that other jobs handed on, with the same result in whatever order they came."""

from __future__ import annotations

import re
from pathlib import Path

from wheelyard.base import files, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.records.file_names import FileName

FOLDER = "incoming"
"""In the wheelhouse. Each folder in it is another job's wheelhouse, or part of one."""
_WITHOUT_RECORDS = re.compile(rf"logs/.+\.log|manifest\.yml|\.gitignore|{FOLDER}/.+")


def merge(wheelhouse: Path) -> None:
    """Records have names of their own. Of other files with one name, such as a wheel built twice, the later stays."""
    incoming = wheelhouse / FOLDER
    if not incoming.is_dir():
        return
    parts = _parts(incoming)
    for part in parts:
        if not _is_wheelhouse(part):
            raise ConfigError(
                f"{terminal.short(part)} is no job's wheelhouse, and wheelyard would move it",
                f"Keep it outside {terminal.short(incoming)}.",
            )
    for part in sorted(parts, key=_age):
        # A job that failed before its first session hands on what it was given.
        files.remove(part / FOLDER)
        for name in files.sizes(part):
            (wheelhouse / name).parent.mkdir(parents=True, exist_ok=True)
            (part / name).replace(wheelhouse / name)
    files.remove(incoming)


def _parts(incoming: Path) -> list[Path]:
    """GitHub makes no folder for an artifact that is the only one."""
    if any((incoming / name).exists() for name in ("records", "logs", FOLDER)):
        return [incoming]
    return list(incoming.iterdir())


def _is_wheelhouse(folder: Path) -> bool:
    """Whether a folder has one of wheelyard's records, or else nothing but what a job without one hands on."""
    if has_records(folder):
        return True
    return folder.is_dir() and all(map(_WITHOUT_RECORDS.fullmatch, files.sizes(folder)))


def has_records(folder: Path) -> bool:
    return any("gate_key" in files.read_state(path) for path in folder.glob("records/*.json"))


def _age(part: Path) -> tuple[str, int, str]:
    """The time of its newest record. Parts that have none end with the number of their attempt."""
    names = filter(None, (FileName.parse(path.name) for path in part.glob("records/*.json")))
    return max((name.time for name in names), default=""), len(part.name), part.name
