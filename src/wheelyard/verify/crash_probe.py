"""The crash probe, which runs inside each test runner, and leaves a journal of where it was if it dies.

The journal has a line of JSON as each test starts and ends, and then whatever `faulthandler` writes. A `.pth` file
starts the probe, and a JSON file beside it has its settings. It keeps to Python 3.8 and the standard library, and to
os.path, since pathlib would slow every start. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import time
from typing import Any

_PR_SET_PTRACER, _ANY_PROCESS = 0x59616D61, -1
_STANDARD_ERROR = 2

# Saved now, since a test may have patched them.
_write, _to_json = os.write, json.dumps

_settings: dict[str, Any] = {}
_journal: list[int] = []
"""The journal's file descriptor, if this process is watched."""


def _watch() -> None:
    stem = os.path.join(_settings["reports"], str(os.getpid()))
    if not _journal:
        _journal.append(os.open(f"{stem}.journal", os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
        if _settings["debugger"]:
            _attach_debugger(stem)
    if _settings["debugger"]:
        faulthandler.disable()  # or its own frames would hide those that crashed
    else:
        faulthandler.enable(_journal[0])


def _attach_debugger(stem: str) -> None:
    """Start gdb, as no child of this process, and wait until it is tracing this process or has given up."""
    import shlex

    # Many systems let a process trace only its descendants, unless the traced process says otherwise.
    with contextlib.suppress(ImportError):  # a Python may have been built without ctypes
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *map(ctypes.c_long, (_ANY_PROCESS, 0, 0, 0)))
    gdb, stem_in_shell = shlex.join([*_settings["debugger"], f"--pid={os.getpid()}"]), shlex.quote(stem)
    os.system(f"({gdb}; : >{stem_in_shell}.ended) </dev/null >{stem_in_shell}.gdb 2>&1 &")
    while not _is_traced() and not os.path.exists(f"{stem}.ended"):
        time.sleep(0.02)
    # pytest would swallow the last words of a process that aborts.
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "") + " --capture=no"


def _is_traced() -> bool:
    with open("/proc/self/status", "rb") as status:
        return b"TracerPid:\t0\n" not in status.read()


def _note(test: str) -> None:
    for journal in _journal:
        with contextlib.suppress(OSError):  # a test may close every file
            _write(journal, _to_json(test).encode() + b"\n")


def _after_fork() -> None:
    """Leave a forked child unwatched. A test may crash one on purpose."""
    if _journal and faulthandler.is_enabled():
        faulthandler.enable(_STANDARD_ERROR)
    _journal.clear()


def pytest_sessionstart(session: Any) -> None:
    """Take `faulthandler` back from pytest. A worker of pytest-xdist shows itself as a test runner only now."""
    if _journal or (_settings and hasattr(session.config, "workerinput")):
        _watch()


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if _journal and _settings["only"]:
        items[:] = [item for item in items if item.nodeid == _settings["only"]]


def pytest_runtest_logstart(nodeid: str) -> None:
    _note(nodeid)


def pytest_runtest_logfinish() -> None:
    _note("")


def _install() -> None:
    with open(os.path.splitext(__file__)[0] + ".json", "rb") as file:
        _settings.update(json.load(file))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)
    if "WHEELYARD_IN_A_TEST" not in os.environ:  # see probe.py
        _watch()


# The settings exist only while a step is watched, and a command may change to another user.
with contextlib.suppress(FileNotFoundError, PermissionError):
    _install()
