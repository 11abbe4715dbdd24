"""Telling Nox about the sessions. This is all that `nox -l` runs, so it imports none of the work."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

import nox

from wheelyard.base import host, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.config import project
from wheelyard.plan.matrix import Plan

_PLAIN = {
    "plan": "Show the matrix, and what this host can build.",
    "doctor": "Show the system, the tools, and the remedy for each missing one.",
    "images": "Build the container images that backends declare.",
    "sdist": "Build the source distribution, and a wheel from it.",
    "floors": "Find the oldest dependency versions that really work.",
    "status": "Say whether everything selected passed, and write the reports.",
    "manifest": "Describe the build.",
    "store": "Copy the build to the shared folder.",
    "publish": "Upload what passed, then install it from the index and test it.",
    "affected": "Show what a change touches.",
    "ci": "Write the CI workflows, or check them.",
    "docs": "Build and merge the documentation.",
    "clean": "Show the space that wheelyard uses, and free it.",
}
# The order in which tags and keywords run them.
_ORDER = ("plan", "doctor", "affected", "images", "native", "wheels", "sdist", "verify", "floors", "status")


def register_sessions(root: Path, prefix: str) -> None:
    try:
        plan = Plan(project.load(root))
    except EXPECTED as error:
        terminal.error(str(explain(error)))
        sys.exit(1)
    sessions: dict[str, tuple[str, Mapping[str, object]]] = {name: (text, {}) for name, text in _PLAIN.items()}
    sessions["native"] = ("Configure, build, test, install and pack a CMake preset.", {n.preset: n for n in plan.natives})
    sessions["verify"] = ("Test the built wheels against a set of dependencies.", {s.name: s for s in plan.scenarios})
    for system in host.SYSTEMS:
        cells = {cell.label: cell for cell in plan.cells if cell.backend.platform.os == system}
        text = "Build, repair and audit a wheel." if cells else f"No {system} backend is declared."
        sessions[f"wheels-{system}"] = (text, cells)
    first = {name: number for number, name in enumerate(_ORDER)}
    for name in sorted(sessions, key=lambda name: first.get(name.partition("-")[0], len(first))):
        _add(plan, prefix, name, *sessions[name])


def _add(plan: Plan, prefix: str, name: str, text: str, items: Mapping[str, object]) -> None:
    def session(session: nox.Session, item: str = "") -> None:
        from wheelyard.sessions import adapter

        adapter.call(session, plan, name, items, item)

    session.__doc__ = text
    function = nox.parametrize("item", [nox.param(key, id=key) for key in items])(session) if items else session
    # They have no tags: Nox lets a tag override every other choice, and `publish` must never run by accident.
    nox.session(function, name=prefix + name, venv_backend="none", default=name == "plan", allow_parallel=False)
