"""The whole audit of one wheel."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from wheelyard.audit import (
    builder_paths,
    contents,
    findings,
    leaks,
    lfs,
    libraries,
    loading,
    metadata,
    modules,
    own_build,
    packing,
    portability,
)
from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import Rules
from wheelyard.config.values import size_in_bytes

_CHECKS = (loading, portability, libraries, packing, modules, metadata, own_build)


def audit(path: Path, rules: Rules, from_build: Iterable[Finding] = ()) -> list[Finding]:
    """Every finding, errors first. `from_build` are those that only the build tree shows."""
    wheel = contents.read_whole(path, size_in_bytes(rules.settings.max_unpacked_size))
    found = [*from_build, *wheel.findings]
    for module in _CHECKS:
        found += module.check(wheel, rules)
    found += lfs.check(path)
    found += leaks.check(path)
    found += builder_paths.check(path, rules.builder_folders)
    return findings.mark_accepted(found, rules.settings.accept)
