"""`floors`: bisect each dependency's releases for the range that really passes."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.audit import contents, metadata
from wheelyard.base import index, process, terminal
from wheelyard.base.errors import ConfigError, WheelyardError, suggest
from wheelyard.run.context import Context
from wheelyard.run.steps import Draft
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import executors, scenarios
from wheelyard.verify.targets import Target
from wheelyard.verify.trial import Trial


@dataclass(frozen=True)
class Range:
    name: str
    python: Python
    oldest: str | None
    """None if no release that was tried passes."""
    breaks: str | None
    """The first later release that fails."""
    runs: int


def search(count: int, passes: Callable[[int], bool], hint: int) -> tuple[int | None, int | None]:
    """The first of the releases that pass, and the first after them that fails, if those that pass are one run."""
    spread = (count * step // parts for parts in (2, 4, 8) for step in range(parts - 1, 0, -2))
    good = next(
        (number for number in (count - 1, hint, *spread) if 0 <= number < count and passes(number)), None
    )
    if good is None:
        return None, None
    oldest = bisect.bisect_left(range(good), True, key=passes)
    breaks = (
        good + 1 + bisect.bisect_left(range(good + 1, count), True, key=lambda number: not passes(number))
    )
    return oldest, breaks if breaks < count else None


def find(context: Context) -> list[Range]:
    """One backend speaks for each Python: the first whose wheel runs here without emulation, if any does."""
    chosen: dict[Python, tuple[Target, executors.Executor]] = {}
    errors = []
    for cell in context.selection.cells:
        try:
            platform = cell.backend.platform.slices[-1]
            found = (
                Target(scenarios.built_wheel(context, cell), cell.backend, cell.python, platform),
                executors.choose(context, cell.backend, platform),
            )
            if cell.python not in chosen or (chosen[cell.python][1].kind == "emulated" != found[1].kind):
                chosen[cell.python] = found
        except WheelyardError as error:
            errors.append(WheelyardError(f"{cell.id}: {error.message}", error.remedy))
    if not chosen:
        raise errors[0]
    groups = process.map_in_threads(
        lambda pair: list(_for_target(context, *pair)), chosen.values(), min(context.jobs, 2)
    )
    ranges = [item for group in groups for item in group]
    for unknown in set(map(canonicalize_name, context.options.dependency)) - {item.name for item in ranges}:
        wheel = contents.read_metadata(
            context.workspace.wheelhouse / next(iter(chosen.values()))[0].wheel.name
        )
        named = {canonicalize_name(item.name) for item in metadata.requirements(wheel)} - {unknown}
        raise ConfigError(
            f'--dependency: the wheel does not depend on "{unknown}"', suggest(unknown, sorted(named))
        )
    return ranges


def _for_target(context: Context, target: Target, executor: executors.Executor) -> Iterator[Range]:
    latest = next(scenario for scenario in context.plan.scenarios if scenario.name == "latest")
    with terminal.activity(target.label, context.workspace.log(f"floors-{target.cell.id}")):
        trial = Trial(context, target, latest, executor)
        outcomes: dict[tuple[str, ...], bool] = {}

        def passes(requirements: Sequence[object], *options: str) -> bool:
            try:
                pins = trial.resolver.compile(
                    requirements, "--only-binary=:all:", *options, what="the versions"
                )
            except WheelyardError:
                return False
            if tuple(pins) not in outcomes:
                terminal.step(f"trying {' '.join(pins)}")
                outcomes[tuple(pins)] = False
                with contextlib.suppress(WheelyardError):
                    trial.run(trial.resolve(pins), Draft())
                    outcomes[tuple(pins)] = True
            return outcomes[tuple(pins)]

        # The other dependencies stay where all is known to work, so that a failure has one cause.
        lowest = ["--resolution=lowest-direct"]
        rest = [] if passes(trial.declared) or not passes(trial.declared, *lowest) else lowest
        wanted = set(map(canonicalize_name, context.options.dependency))
        for name in dict.fromkeys(canonicalize_name(item.name) for item in trial.declared):
            if wanted and name not in wanted:
                continue
            own = [item for item in trial.declared if canonicalize_name(item.name) == name]
            others, before = [item for item in trial.declared if item not in own], len(outcomes)
            releases = _releases(name, target, trial.resolver.links)
            admitted = [
                n for n, version in enumerate(releases) if all(version in item.specifier for item in own)
            ]
            releases = releases[: admitted[-1] + 1] if admitted else releases
            extras = f"[{','.join(sorted(own[0].extras))}]" if own[0].extras else ""
            check = functools.cache(
                lambda n, o=others, r=releases, s=name + extras: passes([*o, f"{s}=={r[n]}"], *rest)
            )
            oldest, breaks = search(len(releases), check, admitted[0] if admitted else 0)
            shown = [None if number is None else str(releases[number]) for number in (oldest, breaks)]
            yield Range(name, target.python, shown[0], shown[1], len(outcomes) - before)


def _releases(name: str, target: Target, links: Sequence[str]) -> list[Version]:
    """Final releases with a wheel for this Python and platform, oldest first."""
    offered = [
        (item.filename, item.requires_python or "")
        for item in index.packages(uv.default_index_url(), name)
        if not item.is_yanked
    ]
    offered += [(path.name, "") for link in links for path in Path(link).glob("*.whl")]
    family = target.platform.target.tag_family
    found = set()
    for file, requires in offered:
        with contextlib.suppress(InvalidWheelFilename, InvalidVersion, InvalidSpecifier):
            own, version, _, listed = parse_wheel_filename(file)
            machines = (target.platform.machine, "universal2")
            fits = any(
                t.platform == "any" or (t.platform.startswith(family) and t.platform.endswith(machines))
                for t in listed
            )
            usable = target.python.can_install(file) and f"{target.python.version}.99" in SpecifierSet(
                requires
            )
            if own == name and fits and usable and not version.is_prerelease:
                found.add(version)
    return sorted(found)


def requirement_lines(ranges: Sequence[Range]) -> list[str]:
    """What to declare, with one line for each run of Pythons that agree."""
    lines = []
    for name in dict.fromkeys(item.name for item in ranges):
        own = sorted(
            (item for item in ranges if item.name == name and item.oldest), key=lambda item: item.python
        )
        by_version = {item.python.version: item for item in reversed(own)}.values()
        ordered = sorted(by_version, key=lambda item: item.python)
        groups = [
            list(group) for _, group in itertools.groupby(ordered, lambda item: (item.oldest, item.breaks))
        ]
        for number, (first, *_) in enumerate(groups):
            bounds = [f"python_version >= '{first.python.version}'"] if number else []
            bounds += [
                f"python_version < '{later[0].python.version}'" for later in groups[number + 1 : number + 2]
            ]
            line = f"{name}>={first.oldest}" + (f",<{first.breaks}" if first.breaks else "")
            lines.append(f"{line}; {' and '.join(bounds)}" if bounds else line)
    return lines
