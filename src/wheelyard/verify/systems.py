"""Running a scenario on the system that suits it: `min` on the oldest that the wheel's tag names, `latest` on a new one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from wheelyard.audit.findings import Finding
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import installability, loading, parts
from wheelyard.verify.executors.executor import Executor
from wheelyard.verify.resolution import ONLY_WHEELS, Resolution
from wheelyard.verify.test_run import Progress, TestRun

_NEWEST_GLIBC = (2, 99)


def choose(usual: TestRun) -> tuple[TestRun, Resolution]:
    """Return a test run on the system that suits its scenario, and the versions to test with there."""
    resolved = usual.resolve()
    oldest = None if usual.scenario.takes_newest else _oldest(usual)
    if oldest and _has_wheels(on_oldest := usual.on(oldest), resolved):
        return on_oldest, resolved
    return usual, resolved


def execute(usual: TestRun, chosen: TestRun, resolved: Resolution, progress: Progress) -> None:
    """Run the tests that `choose` gave, and the checks that go with their scenario. Raise unless the wheel passes."""
    accepted = usual.run.config.audit.accept
    progress.judge(_check_resolutions(chosen, resolved), accepted)
    is_on_oldest = chosen is not usual
    try:
        chosen.execute(resolved, progress)
    except WheelyardError as error:
        output = f"{error.excerpt}\n{getattr(error, 'output', '')}"
        library = loading.too_new_outside(output, usual.importable.files) if is_on_oldest else ""
        if not library:
            raise
        progress.notes.append(
            f"the tests could not run on the tag's own glibc, since {library} needs a newer one"
        )
        progress.findings.clear()
        progress.counts = {}
        is_on_oldest = False
        usual.execute(resolved, progress)
    if not is_on_oldest and _answers_for_the_oldest_system(usual):
        progress.judge(_load_on_the_oldest_system(usual, progress), accepted)


def _oldest(usual: TestRun) -> Executor | None:
    """Return the executor for the tag's own glibc, if that is another. A sanitized wheel never has to run there."""
    return None if usual.run.options.sanitizers else usual.executor.oldest()


def _has_wheels(test_run: TestRun, resolved: Resolution) -> bool:
    """Return whether everything in a resolution has a wheel for a test run's system."""
    pins = [*resolved.under_test, *resolved.for_tests]
    try:
        test_run.resolver.pin(pins, ONLY_WHEELS, "--no-deps", what="the same versions for the oldest glibc")
    except CommandError:
        return False
    return True


def _answers_for_the_oldest_system(test_run: TestRun) -> bool:
    """Return whether a test run is the one of its wheel that must show that the wheel loads on its oldest system."""
    cell = test_run.subject.cell
    blocking = [
        item for item in test_run.run.plan.scenarios if item.applies_to(cell) and not item.settings.advisory
    ]
    return test_run.scenario is min(blocking, key=lambda scenario: scenario.takes_newest, default=None)


def _load_on_the_oldest_system(usual: TestRun, progress: Progress) -> Iterator[Finding]:
    oldest = _oldest(usual)
    libraries = parts.libraries(usual.wheel, usual.ownership)
    if not oldest or not libraries:
        return
    progress.notes.append("on the tag's own glibc, only the wheel's binaries were loaded")
    on_oldest = usual.on(oldest).load_alone(libraries)
    if any(outcome.error for outcome in on_oldest):
        yield from loading.only_on_the_oldest(
            libraries, on_oldest, usual.load_alone(libraries), usual.importable.files
        )


def _check_resolutions(test_run: TestRun, resolved: Resolution) -> Iterator[Finding]:
    run, cell, platform = test_run.run, test_run.subject.cell, test_run.subject.platform
    if test_run.scenario is run.plan.default_scenario(cell):
        oldest_python = min(other.python for other in run.plan.cells)
        yield from installability.check_extras(test_run.resolver, test_run.requirements.extras, oldest_python)
    # The scenarios that take the newest releases all run on one system, so the first answers for the others.
    newest = next((item for item in run.plan.scenarios if item.takes_newest and item.applies_to(cell)), None)
    if test_run.scenario is newest and platform.target.gcc_hosts and cell.python.is_cpython:
        newest_system = uv.target(cell.python, replace(platform, version=_NEWEST_GLIBC))
        yield from installability.check_newest(
            test_run.resolver, test_run.dependencies(), resolved.under_test, newest_system
        )
