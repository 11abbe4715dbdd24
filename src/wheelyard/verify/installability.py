"""Checks that ask the resolver alone: can each extra be installed, and did a test get the newest releases?"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from wheelyard.audit.findings import Finding
from wheelyard.base.errors import CommandError
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.requirements import canonical_name
from wheelyard.verify.resolution import ONLY_WHEELS, Resolver

_HAS_ONLY_AN_SDIST = "building from source is disabled"


def check_extras(resolver: Resolver, extras: Sequence[str], oldest_python: Python) -> Iterator[Finding]:
    """Yield a finding for each extra that does not resolve. Nothing is built, so one that needs an sdist passes.

    It is an error if the extra also fails for every platform from the project's oldest Python on.
    """
    if len(extras) > 1 and not _conflict(resolver, extras):
        return
    for extra in extras:
        if here := _conflict(resolver, [extra]):
            if anywhere := _conflict(resolver.for_any_platform(oldest_python), [extra]):
                yield Finding("impossible-extra", extra, anywhere)
            else:
                yield Finding("impossible-extra", extra, here, "warning")


def check_newest(
    resolver: Resolver,
    dependencies: Sequence[Requirement],
    pins: Sequence[str],
    newest_system: uv.ResolverTarget,
) -> Iterator[Finding]:
    """Yield a finding for each dependency that `pins` has in an older version than a newer system would get."""
    try:
        newest = uv.versions(resolver.for_target(newest_system).under_test(dependencies))
    except CommandError:
        return
    tested = uv.versions(pins)
    for name in sorted(set(map(canonical_name, dependencies)) & tested.keys() & newest.keys()):
        with contextlib.suppress(InvalidVersion):  # a dependency may be pinned by its address
            if Version(tested[name]) < Version(newest[name]):
                yield Finding(
                    "held-back", name, f"{tested[name]} was tested, and not {newest[name]}", "warning"
                )


def _conflict(resolver: Resolver, extras: Sequence[str]) -> str:
    """Return uv's reason why the wheel's dependencies do not resolve with some extras, or ""."""
    wanted = [*resolver.dependencies(extras), *resolver.added_by_scenario()]
    try:
        resolver.pin(wanted, ONLY_WHEELS, what="the extras")
    except CommandError as error:
        reason = " ".join(error.output.split())
        return "" if _HAS_ONLY_AN_SDIST in reason else reason[max(reason.find("Because"), 0) :][:400]
    return ""
