"""The probe, which runs inside every Python process of a test and reports what the process imported and ran.

A `.pth` file starts the probe, and a JSON file beside it says what to look for. It keeps to Python 3.8 and the standard
library, and to os.path, since pathlib would slow every start. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import atexit
import contextlib
import importlib.machinery
import json
import os
import sys
from typing import Any, Callable, NoReturn

_SITE = os.path.dirname(os.path.realpath(__file__))
# Set while a test runs. A test may start a runner of its own, whose failures it expects, so those are not counted.
_IN_A_TEST = "WHEELYARD_IN_A_TEST"
_IS_CHILD_OF_A_TEST = _IN_A_TEST in os.environ or "PYTEST_XDIST_WORKER" in os.environ
_PYTEST_RAN_TO_ITS_END = (0, 1, 5)

# Saved now, since a test may have patched these functions by the time of a report.
_open, _rename, _to_json = open, os.replace, json.dumps

_settings: dict[str, Any] = {}
_counts: dict[str, int] = {}
_test_files: set[str] = set()
_files_that_ran: set[str] = set()
_files_with_skips: set[str] = set()
_wanted: dict[str, str] = {}
"""For a file of tests, the first package that it asked for and that is not installed."""
_current_file = [""]
_running: list[str] = []
"""The pytest sessions and unittest tests that have started and not ended, outermost first."""
_report_name = os.urandom(8).hex()


def _within(path: str, folders: list[str]) -> str:
    """Return a file's path relative to whichever of `folders` holds it, or an empty string if none does."""
    real = os.path.realpath(path)
    for folder in folders:
        if os.path.normcase(real).startswith(os.path.normcase(folder + os.sep)):
            return real[len(folder) + 1 :].replace(os.sep, "/")
    return ""


class _Finder:
    """An import finder that takes the wheel's packages from site-packages, whatever a runner puts on `sys.path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "unittest.main":  # the last thing that `import unittest` does
            _watch_unittest()
        *parents, last = name.split(".")
        if name.partition(".")[0] not in _settings["packages"]:
            return None
        if "tests" in parents:
            return None
        if parents and last in ("tests", "conftest") and (in_source := _find_in_source(name, parents)):
            return in_source
        # A namespace package looks in the source too.
        if parents and not any(_within(folder, _settings["sources"]) for folder in path or ()):
            return None
        return importlib.machinery.PathFinder.find_spec(name, [os.path.join(_SITE, *parents)])


class _LastFinder:
    """An import finder that is asked last, and so learns which packages a file of tests wants and cannot have."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(
            ("importlib", "_frozen_", "_pytest")
        ):
            frame = frame.f_back
        is_standard = name in getattr(sys, "stdlib_module_names", ())
        if path is None and not is_standard and _within(frame.f_code.co_filename, _settings["sources"]):
            _wanted.setdefault(_current_file[0], name)


def _find_in_source(name: str, parents: list[str]) -> Any:
    """Find a package's own tests in the source. pytest puts the package's parent on `sys.path` to import them."""
    folders = [os.path.join(entry, *parents) for entry in sys.path if isinstance(entry, str)]
    in_source = [folder for folder in folders if _within(folder, _settings["sources"])]
    return importlib.machinery.PathFinder.find_spec(name, in_source)


def _start(what: str) -> None:
    _running.append(what)
    os.environ[_IN_A_TEST] = "1"


def _stop(what: str) -> None:
    if _running[-1:] == [what]:
        _running.pop()
    if not _running and not _IS_CHILD_OF_A_TEST:
        os.environ.pop(_IN_A_TEST, None)


def _count(runner: str, outcome: str, number: int = 1) -> None:
    if _IS_CHILD_OF_A_TEST or _running not in ([], [runner]):
        return
    is_first = outcome not in _counts
    _counts[outcome] = _counts.get(outcome, 0) + number
    if is_first:  # the process may never reach its `atexit`
        _report()


def _start_run(runner: str) -> None:
    """Count a run as unfinished and report at once, since native code can end the process without warning."""
    _count(runner, "passed", 0)
    _count(runner, "unfinished")
    _report()


def _end_run(runner: str) -> None:
    _count(runner, "unfinished", -1)
    _report()


def _watch_unittest() -> None:
    result = sys.modules["unittest.result"].TestResult

    def watch(method: str, watcher: Callable[..., object]) -> None:
        original = getattr(result, method)

        def watched(self: Any, *arguments: Any, **keywords: Any) -> Any:
            watcher(*arguments, *keywords.values())
            return original(self, *arguments, **keywords)

        setattr(result, method, watched)

    def start(test: Any) -> None:
        _start("unittest")
        _test_files.add(_file_of(sys.modules.get(type(test).__module__)))

    def count(outcome: str) -> Callable[..., None]:
        return lambda *_: _count("unittest", outcome)

    def end_subtest(test: Any, subtest: Any, error: object) -> None:
        if error:
            _count("unittest", "failed")

    watch("startTestRun", lambda: _start_run("unittest"))
    watch("stopTestRun", lambda: _end_run("unittest"))
    watch("startTest", start)
    watch("stopTest", lambda test: _stop("unittest"))
    watch("addSuccess", count("passed"))
    watch("addFailure", count("failed"))
    watch("addUnexpectedSuccess", count("failed"))
    watch("addError", count("error"))
    watch("addSkip", count("skipped"))
    watch("addExpectedFailure", count("xfailed"))
    watch("addSubTest", end_subtest)


def pytest_load_initial_conftests() -> None:
    """Note that pytest started, so that a run with no tests shows even if a conftest.py stops the session early."""
    _count("pytest", "passed", 0)


def pytest_sessionstart() -> None:
    if _settings:
        sys.meta_path.append(_LastFinder())
    _start("pytest")
    _start_run("pytest")


def pytest_collectstart(collector: Any) -> None:
    _current_file[0] = _file_in(collector.nodeid)


def pytest_collectreport(report: Any) -> None:
    if report.skipped:
        _files_with_skips.add(_file_in(report.nodeid))
    if not report.passed:
        _count("pytest", "error" if report.failed else "files skipped")


def pytest_runtest_logstart(nodeid: str) -> None:
    _current_file[0] = _file_in(nodeid)


def pytest_itemcollected(item: Any) -> None:
    if hasattr(item, "function"):  # a doctest's module is no test file
        _test_files.add(_file_of(item.module))


def pytest_deselected(items: Any) -> None:
    _count("pytest", "deselected", len(items))


def pytest_runtest_logreport(report: Any) -> None:
    is_subtest = hasattr(report, "context")
    if report.skipped and not hasattr(report, "wasxfail"):
        _files_with_skips.add(_file_in(report.nodeid))
    elif report.when == "call":
        _files_that_ran.add(_file_in(report.nodeid))
    if report.skipped and hasattr(report, "wasxfail"):
        _count("pytest", "xfailed")
    elif report.failed or (not is_subtest and (report.when == "call" or not report.passed)):
        _count("pytest", report.outcome)


def pytest_sessionfinish(exitstatus: int) -> None:
    if exitstatus in _PYTEST_RAN_TO_ITS_END:
        _end_run("pytest")
    _stop("pytest")


def _file_in(node_id: str) -> str:
    return node_id.partition("::")[0]


def _file_of(module: object) -> str:
    """Return a module's file, or an empty string, without making a lazy module load."""
    try:
        attributes = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return ""
    file = attributes.get("__file__")
    if attributes.get("__name__") == "__main__":  # a script loses its `__file__` as it ends
        file = file or getattr(attributes.get("__loader__"), "path", None)
    return file if isinstance(file, str) else ""


def _report() -> None:
    if not _settings:
        return
    sources, packages = _settings["sources"], _settings["packages"]
    installed, from_source, elsewhere = [], {}, []
    for name, module in list(sys.modules.items()):
        file = _file_of(module)
        if not file:
            continue
        if in_site := _within(file, [_SITE]):
            if in_site.partition("/")[0].partition(".")[0] in packages:
                installed.append(in_site)
        elif name in packages:
            elsewhere.append(_within(file, sources) or file)
        elif in_source := _within(file, sources):
            from_source[in_source] = name
    # A script that a test starts is code under test. Any other main script is a test runner.
    runner = "" if _IS_CHILD_OF_A_TEST else _file_of(sys.modules.get("__main__"))
    found = {
        "counts": _counts,
        "imported": any(name in sys.modules for name in packages),
        "installed": installed,
        "from_source": from_source,
        "elsewhere": elsewhere,
        "files_that_ran": sorted(_files_that_ran),
        "wanted": {file: _wanted[file] for file in _files_with_skips if file in _wanted},
        "test_files": [_within(file, sources) for file in (*_test_files, runner) if file],
    }
    path = f"{_settings['reports']}/{_report_name}-{os.getpid()}"
    with contextlib.suppress(PermissionError):  # a test may run a child as another user
        with _open(f"{path}.partial", "w") as report:
            report.write(_to_json(found))
        _rename(f"{path}.partial", f"{path}.json")


def _after_fork() -> None:
    """Make a forked child report on `os._exit`, by which multiprocessing's children leave without `atexit`."""
    leave = os._exit

    def report_and_leave(status: int) -> NoReturn:
        try:
            _report()
        finally:
            leave(status)

    _counts.clear()
    os._exit = report_and_leave


def _install() -> None:
    with open(os.path.join(_SITE, "wheelyard_probe.json"), "rb") as file:
        _settings.update(json.load(file))
    _settings["sources"] = [os.path.realpath(folder) for folder in _settings["sources"]]
    sys.meta_path.insert(0, _Finder())
    atexit.register(_report)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


with contextlib.suppress(FileNotFoundError):  # the settings file exists only while a step is watched
    _install()
