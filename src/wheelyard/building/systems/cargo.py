"""Cargo, through maturin or setuptools-rust."""

from __future__ import annotations

import re

from wheelyard.building.systems.request import SystemRequest
from wheelyard.jobs.contribution import Contribution, Layer

_STARTS_CARGO = re.compile(r"(maturin|setuptools[-_.]rust)\b", re.IGNORECASE)


def contribution(request: SystemRequest) -> Contribution | None:
    if not any(map(_STARTS_CARGO.match, request.task.build_system.get("requires", []))):
        return None
    defaults = {"CARGO_BUILD_JOBS": str(request.processors)}
    return Contribution(layer=Layer.DEFAULTS, default_variables=defaults, wrap_compilers=True)
