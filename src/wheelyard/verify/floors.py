"""`floors`: bisecting each dependency's releases for the range that really passes, and writing that as requirements."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.audit import contents, metadata
from wheelyard.base import process, terminal
from wheelyard.base.errors import ConfigError, PackageIndexError, Unavailable, WheelyardError, require_known
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.verify import executors, scenarios
from wheelyard.verify.executors.executor import Executor
from wheelyard.verify.requirements import canonical_name
from wheelyard.verify.resolution import LOWEST, ONLY_WHEELS
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.test_run import TestRun

_SAYS_NOTHING_OF_A_RELEASE = (PackageIndexError, Unavailable, ConfigError)


@dataclass(frozen=True)
class WorkingRange:
    """The releases of one dependency with which the tests pass on one Python."""

    name: str
    python: Python
    oldest: str | None
    """The oldest release that passes, or None if none that was tried does."""
    breaks: str | None
    """The first later release that fails."""
    runs: int


def find(run: Run) -> list[WorkingRange]:
    """Return the working range of each dependency that the options name, or of all, on each selected Python."""
    latest = next(scenario for scenario in run.plan.scenarios if scenario.name == "latest")
    wanted = [canonicalize_name(name) for name in run.options.dependency]
    chosen = _one_wheel_for_each_python(run)

    def search_python(pair: tuple[WheelUnderTest, Executor]) -> list[WorkingRange]:
        subject, executor = pair
        with terminal.activity(subject.label, run.workspace.log(f"floors-{subject.cell.id}")):
            return _Search(TestRun(run, subject, latest, executor), subject.platform).ranges(wanted)

    groups = process.map_in_threads(search_python, chosen, run.test_runs)
    ranges = [item for group in groups for item in group]
    searched = {item.name for item in ranges}
    if unsearched := [name for name in wanted if name not in searched]:
        wheel = contents.read_metadata(run.workspace.wheelhouse / chosen[0][0].wheel.name)
        others = sorted(set(map(canonical_name, metadata.requirements(wheel))) - set(unsearched))
        require_known(unsearched, others, "--dependency: the wheel does not depend on")
    return ranges


def _one_wheel_for_each_python(run: Run) -> list[tuple[WheelUnderTest, Executor]]:
    """Choose a wheel for each Python: the first that runs here without emulation, if any does."""
    candidates: dict[Python, list[tuple[WheelUnderTest, Executor]]] = {}
    errors = []
    for cell in run.selection.cells:
        platform = cell.backend.platform.slices[-1]
        try:
            subject = WheelUnderTest(scenarios.built_wheel(run, cell), cell, platform)
            executor = executors.choose(run, cell, platform)
            candidates.setdefault(cell.python, []).append((subject, executor))
        except WheelyardError as error:
            errors.append(WheelyardError(f"{cell.id}: {error.message}", error.remedy))
    if not candidates:
        raise (
            errors[0]
            if errors
            else WheelyardError("the options select no cell", "`nox -s plan` lists the cells.")
        )
    return [min(pairs, key=lambda pair: pair[1].kind == "emulated") for pairs in candidates.values()]


class _Search:
    """Finds the working range of each of a wheel's dependencies on one Python. It tests no set of versions twice."""

    def __init__(self, test_run: TestRun, platform: Platform) -> None:
        self._test_run = test_run
        self._platform = platform
        self._dependencies = test_run.dependencies()
        self._outcomes: dict[tuple[str, ...], bool] = {}

    def ranges(self, wanted: Sequence[str]) -> list[WorkingRange]:
        # The other dependencies stay at their newest, or at their lowest if only those pass, so a failure has one cause.
        only_lowest_work = not self._passes(self._dependencies) and self._passes(self._dependencies, LOWEST)
        options = [LOWEST] if only_lowest_work else []
        names = dict.fromkeys(map(canonical_name, self._dependencies))
        return [self._range(name, options) for name in names if not wanted or name in wanted]

    def _range(self, name: str, options: Sequence[str]) -> WorkingRange:
        declared = [item for item in self._dependencies if canonical_name(item) == name]
        others = [item for item in self._dependencies if canonical_name(item) != name]
        releases = self._releases(name)
        admitted = [version for version in releases if all(version in item.specifier for item in declared)]
        if admitted:  # a declared upper bound stands; only the floor is in question
            releases = [version for version in releases if version <= admitted[-1]]
        extras = f"[{','.join(sorted(declared[0].extras))}]" if declared[0].extras else ""

        @functools.cache
        def passes(number: int) -> bool:
            return self._passes([*others, f"{name}{extras}=={releases[number]}"], *options)

        runs_before = len(self._outcomes)
        oldest, breaks = bisect_releases(
            len(releases), passes, releases.index(admitted[0]) if admitted else 0
        )
        return WorkingRange(
            name,
            self._test_run.python,
            oldest=None if oldest is None else str(releases[oldest]),
            breaks=None if breaks is None else str(releases[breaks]),
            runs=len(self._outcomes) - runs_before,
        )

    def _passes(self, requirements: Sequence[Requirement | str], *options: str) -> bool:
        try:
            pins = self._test_run.resolver.pin(
                requirements, ONLY_WHEELS, *options, what="the versions", needs_network=True
            )
        except _SAYS_NOTHING_OF_A_RELEASE:
            raise
        except WheelyardError:
            return False
        if tuple(pins) not in self._outcomes:
            self._outcomes[tuple(pins)] = self._tests_pass(pins)
        return self._outcomes[tuple(pins)]

    def _tests_pass(self, pins: list[str]) -> bool:
        terminal.step(f"trying {' '.join(pins)}")
        try:
            self._test_run.execute(self._test_run.resolve(pins))
        except _SAYS_NOTHING_OF_A_RELEASE:
            raise
        except WheelyardError:
            return False
        return True

    def _releases(self, name: str) -> list[Version]:
        """Return a dependency's final releases with a wheel for this Python and platform, oldest first."""
        offered = self._test_run.resolver.sources.offered_files(name)
        versions = {
            self._usable_version(name, file, requires_python) for file, requires_python in offered.items()
        }
        return sorted(version for version in versions if version)

    def _usable_version(self, name: str, file_name: str, requires_python: str) -> Version | None:
        python = self._test_run.python
        try:
            distribution, version, _, tags = parse_wheel_filename(file_name)
            admits_python = f"{python.version}.99" in SpecifierSet(requires_python)
        except (InvalidWheelFilename, InvalidVersion, InvalidSpecifier):
            return None
        if distribution != name or version.is_prerelease:
            return None
        fits_platform = any(self._fits(tag.platform) for tag in tags)
        return version if admits_python and fits_platform and python.can_install(file_name) else None

    def _fits(self, platform_tag: str) -> bool:
        if platform_tag == self._platform.target.whole_tag:
            return True
        same_family = platform_tag.startswith(self._platform.target.tag_family)
        return platform_tag == "any" or (
            same_family and platform_tag.endswith((self._platform.machine, "universal2"))
        )


def bisect_releases(count: int, passes: Callable[[int], bool], hint: int) -> tuple[int | None, int | None]:
    """Return the indexes of the first release that passes and the next that fails, each None if none is found.

    The releases that pass are assumed to be contiguous. `hint` is the index of a release that is likely to pass.
    """
    known_good = next(filter(passes, _candidates(count, hint)), None)
    if known_good is None:
        return None, None
    oldest = bisect.bisect_left(range(count), True, hi=known_good, key=passes)
    breaks = bisect.bisect_left(range(count), True, lo=known_good + 1, key=lambda number: not passes(number))
    return oldest, breaks if breaks < count else None


def _candidates(count: int, hint: int) -> Iterator[int]:
    """Yield where to look for a release that passes: the newest, the hint, then halves, quarters and eighths."""
    if not count:
        return
    yield count - 1
    yield hint
    for parts in (2, 4, 8):
        for step in range(parts - 1, 0, -2):
            yield count * step // parts


def requirement_lines(ranges: Sequence[WorkingRange]) -> list[str]:
    """Return the requirements to declare. Consecutive Pythons with the same range share a line."""
    lines: list[str] = []
    for name in dict.fromkeys(item.name for item in ranges):
        lines += _lines_for_one([item for item in ranges if item.name == name and item.oldest])
    return lines


def _lines_for_one(ranges: Sequence[WorkingRange]) -> Iterator[str]:
    # Markers cannot detect free threading. The Python with the GIL sorts first, so its range is used for both.
    by_version: dict[str, WorkingRange] = {}
    for item in sorted(ranges, key=lambda item: (item.python.minor, item.python)):
        by_version.setdefault(item.python.version, item)
    runs = itertools.groupby(by_version.values(), lambda item: (item.oldest, item.breaks))
    starts = [next(run) for _, run in runs]
    for start, following in itertools.zip_longest(starts, starts[1:]):
        line = f"{start.name}>={start.oldest}"
        if start.breaks:
            line += f",<{start.breaks}"
        markers = []
        if start is not starts[0]:
            markers.append(f"python_version >= '{start.python.version}'")
        if following:
            markers.append(f"python_version < '{following.python.version}'")
        yield f"{line}; {' and '.join(markers)}" if markers else line
