"""Scenarios that come to the same environment, as `min` and `latest` do for a wheel with no dependencies.

Only the first of them runs the test command. That is `min` if it is among them, and so it runs on the oldest system.
"""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.base import files
from wheelyard.base.memo import once
from wheelyard.project.cells import Scenario
from wheelyard.records.record import VerifyRecord
from wheelyard.records.run import Run
from wheelyard.verify.resolution import Resolution
from wheelyard.verify.test_run import SCENARIO_VARIABLE, TestRun


@dataclass(frozen=True)
class Twin:
    """An earlier scenario with the same environment, and its result."""

    scenario: Scenario
    record: VerifyRecord

    @property
    def has_just_passed(self) -> bool:
        """Whether its result can serve. A failure may be its system's alone, and an earlier run's pass may be old."""
        return self.record.passed and self.record.is_new


def environment(test_run: TestRun, resolved: Resolution) -> str:
    """Return a hash of all that a scenario gives its tests."""
    suite = repr(test_run.suite)  # its command may come from outside the source
    return files.digest(
        test_run.subject.label,
        resolved.under_test,
        resolved.for_tests,
        test_run.sources,
        suite,
        test_run.scenario.settings.environment,
        test_run.scenario.name if _names_the_variable(test_run.run) or SCENARIO_VARIABLE in suite else "",
    )


@once
def _names_the_variable(run: Run) -> bool:
    """Return whether the tests may ask which scenario they are in."""
    paths = (run.source().root / name for name in run.source().files)
    return any(path.is_file() and files.found_in(path, [SCENARIO_VARIABLE.encode()]) for path in paths)
