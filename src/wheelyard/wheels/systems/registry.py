"""Every build system."""

from __future__ import annotations

from collections.abc import Callable

from wheelyard.jobs.contribution import Contribution
from wheelyard.wheels.systems import cmake, make, scikit_build, setuptools
from wheelyard.wheels.systems.request import SystemRequest

# Each gives what that system needs to know, or None if the job cannot be using it.
SYSTEMS: list[Callable[[SystemRequest], Contribution | None]] = [
    cmake.contribution,
    make.contribution,
    scikit_build.contribution,
    setuptools.contribution,
]


def contributions(request: SystemRequest) -> list[Contribution]:
    return [contribution for system in SYSTEMS if (contribution := system(request))]
