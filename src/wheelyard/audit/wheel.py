"""The whole audit of one wheel.

To add a check:

1. Add its id, meaning and remedy to `KINDS` in kinds.py.
2. Write a function that yields a `Finding` with that id for each fault, and call it from the `check` function of the
   module for its subject. `audit` lists those modules. `packing._check_case` is a short example. A check reads the
   wheel's `Contents` (contents.py), and the project's settings in `Rules` (findings.py).
3. Add a test, as in tests/unit/test_audit_checks.py, and run `scripts/nox -s generate` to update docs/findings.md.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from wheelyard.audit import (
    completeness,
    findings,
    libraries,
    metadata,
    modules,
    own_build,
    packing,
    portability,
    symbols,
    uploading,
)
from wheelyard.audit.contents import read_whole
from wheelyard.audit.findings import Finding, Rules
from wheelyard.project.reader import size_in_bytes


def audit(path: Path, rules: Rules, from_build: Iterable[Finding] = ()) -> list[Finding]:
    """Return a wheel's findings, errors first. `from_build` has the findings that only the build tree shows."""
    contents = read_whole(path, size_in_bytes(rules.settings.max_unpacked_size))
    found = [*from_build, *contents.findings]
    found += portability.check(contents, rules)  # binaries load on every machine that the tags name
    found += libraries.check(contents, rules)  # binaries find their libraries
    found += symbols.check(contents, rules)  # binaries find their symbols
    found += packing.check(contents, rules)  # the right files are there, once
    found += modules.check(contents, rules)  # extension modules fit the tags' Pythons
    found += metadata.check(contents, rules)  # METADATA and WHEEL are true
    found += uploading.check(contents, rules)  # PyPI would take the wheel
    found += completeness.check(contents, rules)  # the wheel has what its code uses from the source
    found += own_build.check(contents, rules)  # the wheel agrees with its build
    return findings.mark_accepted(found, rules.settings.accept)
