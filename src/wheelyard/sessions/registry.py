"""Telling Nox about the sessions. This is all that `nox -l` runs, so it imports none of the work."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nox
import nox.registry

from wheelyard.base import host, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.config import project
from wheelyard.plan.matrix import Plan
from wheelyard.plan.sessions import SESSIONS


def register_sessions(root: Path, home: Path, prefix: str) -> None:
    try:
        plan = Plan(project.load(root, home))
    except EXPECTED as error:
        terminal.error(str(explain(error)))
        sys.exit(1)
    parts: dict[str, Mapping[str, object]] = {
        f"wheels-{system}": {
            cell.label: cell for cell in plan.cells if cell.backend.platform.system == system
        }
        for system in host.SYSTEMS
    }
    parts["native"] = {native.preset: native for native in plan.natives}
    parts["verify"] = {scenario.name: scenario for scenario in plan.scenarios}
    for name, text in SESSIONS.items():
        _add(plan, prefix, name, text if parts.get(name, True) else "None is declared.", parts.get(name, {}))


def _add(plan: Plan, prefix: str, name: str, text: str, items: Mapping[str, object]) -> None:
    def session(session: nox.Session, item: str = "") -> None:
        from wheelyard.sessions import adapter

        adapter.call(session, plan, prefix, name, items, item)

    session.__doc__ = text
    function: Any = (
        nox.parametrize("item", [nox.param(key, id=key) for key in items])(session) if items else session
    )
    # They have no tags: Nox lets a tag override every other choice, and `publish` must never run by accident.
    nox.session(
        function,
        name=prefix + name,
        venv_backend="none",
        default=name == "plan" and not nox.registry.get(),
        allow_parallel=False,
    )
