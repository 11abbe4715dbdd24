"""setuptools, which compiles some files itself and knows of no compiler launcher."""

from __future__ import annotations

from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.wheels.systems.request import SystemRequest


def contribution(request: SystemRequest) -> Contribution | None:
    if "setuptools" not in request.task.build_system.get("build-backend", ""):
        return None
    return Contribution(layer=Layer.DEFAULTS, wrap_compilers=True)
