"""`--here`: only the cells that this host can build and test."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from wheelyard.base.errors import EXPECTED, Unavailable
from wheelyard.plan.cells import Cell
from wheelyard.plan.selection import Selection
from wheelyard.sessions.services import Services
from wheelyard.verify import suite


def narrow(services: Services, session: str, all_sessions: Collection[str]) -> Selection:
    """`all_sessions` are those of the whole Nox command."""
    building = {name for name in all_sessions if name.startswith("wheels-")}
    selection = services.inputs.selection
    kept, elsewhere = [], {}
    for cell in selection.cells:
        if building and cell.session not in building:
            reason = f"this command does not run {cell.session}"
        else:
            reason = _why_not_here(services, cell, is_asked_for=bool(building), pull=cell.session == session)
        if reason:
            elsewhere[cell.id] = reason
        else:
            kept.append(cell)
    return replace(selection, cells=kept, elsewhere=elsewhere)


def _why_not_here(services: Services, cell: Cell, *, is_asked_for: bool, pull: bool) -> str:
    """Nothing, if the cell belongs here. So does one with any other fault than a lack, which its step then reports."""
    plan, backend = services.inputs.plan, cell.backend
    try:
        route = services.routes.for_wheel(cell, pull=pull)[0].route
        if route not in backend.release_routes and not is_asked_for:
            return f"this host builds it only by the {route} route, which is not for releases"
        executors = [
            services.verifier.executors.choose(cell, part, pull=pull) for part in backend.platform.slices
        ]
        cibuildwheel = services.cibuildwheel.settings(cell)
    except Unavailable as error:
        return error.message
    except EXPECTED:
        return ""
    if any(
        suite.is_skipped(plan.project, item, cibuildwheel) for item in plan.scenarios if item.applies_to(cell)
    ):
        return "cibuildwheel's test-skip matches it"
    needs_gpu = backend.settings.cuda and backend not in services.inputs.selection.waived_backends
    if needs_gpu and executors[0].kind != "gpu":
        return "no GPU here can run its tests"
    return ""
