"""The part of `--sample` that depends on the machines: leaving out the backends whose builds would be emulated."""

from __future__ import annotations

from dataclasses import replace

from wheelyard.base import host
from wheelyard.base.errors import EXPECTED
from wheelyard.building import routes
from wheelyard.ci import service
from wheelyard.project.cells import Backend
from wheelyard.project.options import Selection
from wheelyard.records.run import Run
from wheelyard.sessions import automation


def narrow(run: Run, prefix: str) -> Selection:
    """Return the selection without those backends, unless it has no others.

    In CI, what counts is the machine that builds each backend, so that every job selects the same cells.
    """
    if run.event.service:
        emulated = service.emulated_backends(automation.pipeline_of(run, prefix))
    else:
        emulated = [backend for backend in run.selection.backends if _is_emulated_here(run, backend)]
    kept = [cell for cell in run.selection.cells if cell.backend not in emulated]
    return replace(run.selection, cells=kept) if kept else run.selection


def _is_emulated_here(run: Run, backend: Backend) -> bool:
    platform = backend.platform
    if platform.system != "linux" or host.arch() in (platform.arch, platform.target.wider_arch):
        return False
    try:
        return routes.for_wheel(run, run.plan.typical_cell(backend), pull=False)[0].route != "local"
    except EXPECTED:  # nothing here cross-compiles it
        return True
