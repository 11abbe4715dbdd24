"""`--here`: selecting only the cells that this host can build and test."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from wheelyard.base.errors import EXPECTED, Unavailable
from wheelyard.building import routes
from wheelyard.project.cells import Cell
from wheelyard.project.options import Selection
from wheelyard.records.run import Run
from wheelyard.verify import executors, suite


def narrow(run: Run, session: str, all_sessions: Collection[str]) -> Selection:
    """Return the selection without the cells that this host or command cannot build and test.

    `all_sessions` names every session in the Nox command.
    """
    building = {name for name in all_sessions if name.startswith("wheels-")}
    kept, elsewhere = [], {}
    for cell in run.selection.cells:
        if building and cell.session not in building:
            reason = f"this command does not run {cell.session}"
        else:
            reason = _why_not_here(run, cell, is_asked_for=bool(building), pull=cell.session == session)
        if reason:
            elsewhere[cell.id] = reason
        else:
            kept.append(cell)
    return replace(run.selection, cells=kept, elsewhere=elsewhere)


def _why_not_here(run: Run, cell: Cell, *, is_asked_for: bool, pull: bool) -> str:
    """Return what this host lacks for a cell, or "". Any other error gives "", so that the cell's step reports it."""
    backend = cell.backend
    try:
        route = routes.for_wheel(run, cell, pull=pull)[0].route
        if route not in backend.release_routes and not is_asked_for:
            return f"this host builds it only by the {route} route, which is not for releases"
        tested = [part for part in backend.platform.slices if not suite.needs_no_hardware(run, cell, part)]
        found = [executors.choose(run, cell, part, pull=pull) for part in tested]
    except Unavailable as error:
        return error.message
    except EXPECTED:
        return ""
    needs_gpu = backend.settings.cuda and backend not in run.selection.waived_backends
    if needs_gpu and any(executor.kind != "gpu" for executor in found):
        return "no GPU here can run its tests"
    return ""
