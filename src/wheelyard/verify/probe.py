"""Runs inside every Python process of a test, and reports what that process really imported and ran.

A `.pth` file starts it. It keeps to Python 3.8 and the standard library. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import importlib.machinery
import json
import os
import sys
from typing import Any

_SITE = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120 (pathlib would slow every start)
_PACKAGES = set(os.environ.get("WHEELYARD_PACKAGES", "").split())
_counts: dict[str, int] = {}
_REPORTS = os.environ.get("WHEELYARD_REPORT", "")


class _Finder:
    """Finds the wheel's packages where they were installed, whatever a test runner puts on `sys.path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "unittest.main":  # the last thing that `import unittest` does
            _count_unittest()
        return importlib.machinery.PathFinder.find_spec(name, [_SITE]) if name in _PACKAGES else None


def _count(outcome: str) -> None:
    _counts[outcome] = _counts.get(outcome, 0) + 1


def _count_unittest() -> None:
    result = sys.modules["unittest.result"].TestResult
    start, succeed = result.startTestRun, result.addSuccess

    def started(self: Any) -> None:
        _counts.setdefault("passed", 0)
        start(self)

    def succeeded(self: Any, test: Any) -> None:
        _count("passed")
        succeed(self, test)

    result.startTestRun, result.addSuccess = started, succeeded


def pytest_sessionstart() -> None:
    _counts.setdefault("passed", 0)


def pytest_runtest_logreport(report: Any) -> None:
    subtest = hasattr(report, "context")
    # pytest-xdist's main process hears of every test too.
    if (
        "PYTEST_XDIST_WORKER" not in os.environ
        and not subtest
        and (report.when == "call" or not report.passed)
    ):
        _count(report.outcome)


def _report() -> None:
    origins = {name: getattr(sys.modules.get(name), "__file__", None) for name in _PACKAGES}
    elsewhere = [
        path for path in origins.values() if path and not os.path.realpath(path).startswith(_SITE + os.sep)
    ]
    found = {
        "imported": any(name in sys.modules for name in _PACKAGES),
        "elsewhere": elsewhere,
        "counts": _counts,
    }
    with open(f"{_REPORTS}/{os.getpid()}-{id(found)}.json", "w") as file:  # noqa: PTH123
        json.dump(found, file)


if _REPORTS:
    sys.meta_path.insert(0, _Finder())
    atexit.register(_report)
