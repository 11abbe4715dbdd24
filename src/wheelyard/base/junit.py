"""Counting the tests in a report."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree


def count_passed(report: Path) -> int:
    """How many tests of a JUnit XML or TRX file ran and passed. A missing or broken file has none."""
    try:
        root = ElementTree.parse(report).getroot()
    except (OSError, ElementTree.ParseError):
        return 0
    if (counters := root.find("{*}ResultSummary/{*}Counters")) is not None:
        return int(counters.get("passed", 0))
    cases = [case for case in root.iter("testcase") if case.get("status") not in ("disabled", "notrun")]
    return sum(not any(child.tag in ("skipped", "failure", "error") for child in case) for case in cases)
