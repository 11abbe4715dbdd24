"""A module that restarts Python with sanitizers' runtimes loaded first. A `.pth` file calls it, as Python starts.

Only Python gets them, since a shell or a compiler may crash with them. It keeps to Python 3.8 and the standard library.
"""

from __future__ import annotations

import functools
import json
import os
import sys
from pathlib import Path

_SAVED = "WHEELYARD_BEFORE_PRELOAD"


@functools.lru_cache(maxsize=None)  # in a virtual environment, Python reads each `.pth` file twice
def start(assignments: tuple[tuple[str, str], ...], ubsan: str, ubsan_log: str) -> None:
    """Restart with some variables and, once restarted, put their earlier values back for the sake of child processes."""
    if _SAVED not in os.environ:
        variables = dict(assignments)
        saved = json.dumps({name: os.environ.get(name) for name in variables})
        arguments = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
        os.execve(sys.executable, arguments, {**os.environ, **variables, _SAVED: saved})
    for name, value in json.loads(os.environ.pop(_SAVED)).items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    if ubsan:
        import ctypes

        # Beside another of GCC's sanitizers, this one hands `log_path` to that, and keeps writing to standard error.
        ctypes.CDLL(ubsan)["__sanitizer_set_report_path"](os.fsencode(ubsan_log))
