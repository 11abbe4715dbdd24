"""setuptools, which compiles some files itself and knows of no compiler launcher."""

from __future__ import annotations

import re

from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.wheels.systems.request import SystemRequest


def contribution(request: SystemRequest) -> Contribution | None:
    if "setuptools" not in request.task.build_system.get("build-backend", ""):
        return None
    return Contribution(layer=Layer.DEFAULTS, wrap_compilers=True)


def notes_in(output: str) -> list[str]:
    """An extension that is declared optional may fail, and the build goes on without it."""
    names = re.findall(r'building extension "([\w.]+)" failed', output)
    return [f"the optional extension {name} did not build, and is left out" for name in dict.fromkeys(names)]
