"""Tags that were pushed during a CI run. Its later jobs fetch them, and would then build another version."""

from __future__ import annotations

import os
from pathlib import Path

from wheelyard.base import files
from wheelyard.source import git

VARIABLE = "WHEELYARD_CI_TAGS"
"""What `describe` gave in the run's first job."""


def describe(checkout: Path) -> str:
    """The checkout's tags, briefly enough for a variable however many they are."""
    return " ".join(map(_mark, _all(checkout))) or "none"


def names(checkout: Path) -> list[str]:
    """Those that the first job did not see, and that this one must pass over."""
    seen = set(os.environ.get(VARIABLE, "").split())
    return [name for name in _all(checkout) if _mark(name) not in seen] if seen else []


def _all(checkout: Path) -> list[str]:
    return git.ask(checkout, "tag", "--list").splitlines()


def _mark(name: str) -> str:
    return files.digest(name)[:6]
