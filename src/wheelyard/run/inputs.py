"""What a run is given. None of it changes once the run has begun."""

from __future__ import annotations

import os
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wheelyard.base import host
from wheelyard.config.model import Config
from wheelyard.config.project import Project
from wheelyard.plan.matrix import Plan
from wheelyard.plan.options import Options
from wheelyard.plan.selection import Selection
from wheelyard.records.place import Place
from wheelyard.run.event import Event

_MEMORY_FOR_A_COMPILER = 10**9


@dataclass(frozen=True, eq=False)
class RunInputs:
    """The project's plan, the user's options, what those select, and the CI event."""

    plan: Plan
    options: Options
    selection: Selection
    event: Event

    @property
    def project(self) -> Project:
        return self.plan.project

    @property
    def config(self) -> Config:
        return self.plan.project.config

    @property
    def processors(self) -> int:
        """As many as `--jobs` says, or else as there is memory for."""
        return self.options.jobs or min(host.cpus(), _compilers_that_fit())

    @property
    def compilers(self) -> int:
        """For all builds together. Up to two for each processor, since a build often uses less than its share."""
        return max(self.processors, min(2 * self.processors, _compilers_that_fit()))

    @property
    def test_runs(self) -> int:
        """How many at once. Tests often start threads of their own."""
        return max(min(self.processors, 2), self.processors // 2)

    @property
    def place(self) -> Place:
        """Where this run's attempts are said to be made."""
        if name := os.environ.get("WHEELYARD_PLACE"):
            return Place(name)
        return self.event.job or Place.of_checkout(self.project.root)

    def release_name(self, distribution: str) -> str:
        """The name that a distribution is released under, which is another for a nightly."""
        if not self.options.nightly:
            return distribution
        nightly = self.config.nightly
        names = {canonicalize_name(old): new for old, new in nightly.names.items()}
        return names.get(canonicalize_name(distribution), f"{distribution}-{nightly.suffix}")


def _compilers_that_fit() -> int:
    return max(1, host.memory() // _MEMORY_FOR_A_COMPILER)
