"""The whole audit of one wheel."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from wheelyard.audit import contents, findings, libraries, metadata, modules, own_build, packing, portability
from wheelyard.audit.findings import Finding, Rules
from wheelyard.project.values import size_in_bytes

_CHECKS = (portability, portability, libraries, packing, modules, metadata, own_build)


def audit(path: Path, rules: Rules, from_build: Iterable[Finding] = ()) -> list[Finding]:
    """Every finding, errors first. `from_build` are those that only the build tree shows."""
    wheel = contents.read_whole(path, size_in_bytes(rules.settings.max_unpacked_size))
    found = [*from_build, *wheel.findings]
    for module in _CHECKS:
        found += module.check(wheel, rules)
    found += packing.check_lfs_pointers(path)
    found += packing.check_secrets(path)
    found += own_build.check_builder_paths(path, rules.builder_folders)
    return findings.mark_accepted(found, rules.settings.accept)
