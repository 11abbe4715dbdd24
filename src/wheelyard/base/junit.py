"""Counting the tests in reports."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

_TRX_FAILURES = ("failed", "error", "timeout", "aborted")


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0


def count(reports: Iterable[Path]) -> Counts:
    """The tests in JUnit XML and TRX files. A missing or broken file has none."""
    outcomes: collections.Counter[str] = collections.Counter()
    for report in reports:
        try:
            root = ElementTree.parse(report).getroot()
        except (OSError, ElementTree.ParseError):
            continue
        outcomes.update(map(_outcome, root.iter("testcase")))
        for counters in root.iterfind("{*}ResultSummary/{*}Counters"):
            passed = int(counters.get("passed", 0))
            failed = sum(int(counters.get(name, 0)) for name in _TRX_FAILURES)
            outcomes.update(
                passed=passed, failed=failed, skipped=max(int(counters.get("total", 0)) - passed - failed, 0)
            )
    return Counts(**outcomes)


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") in ("disabled", "notrun") else "passed"
