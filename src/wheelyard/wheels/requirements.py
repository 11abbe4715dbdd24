"""Build requirements, resolved afresh on each run, since a new release of one must mean a new wheel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from wheelyard.base import files
from wheelyard.jobs.builder import OtherRequirements
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv

T = TypeVar("T")


def resolve(context: Context, wanted: Sequence[str], python: Python, builder: Platform) -> list[str]:
    def ask() -> list[str]:
        what, remedy = (
            f"resolving the build requirements for Python {python}",
            "Check `build-system.requires`.",
        )
        return uv.resolve(wanted, *uv.target(python, builder), what=what, remedy=remedy)

    return context.once(("requirements", frozenset(wanted), python.version, builder), ask)


def with_asked(context: Context, name: str, work: Callable[[list[str]], T], default: Sequence[str] = ()) -> T:
    """Run `work` with what the backend asked for last time, and again if it now asks for something else."""
    memory = context.workspace.work / "asked" / f"{name}.json"
    try:
        return work(files.read_state(memory).get("asked", list(default)))
    except OtherRequirements as changed:
        files.write_json(memory, {"asked": changed.asked})
        return work(changed.asked)
