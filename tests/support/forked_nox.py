"""Nox in a fork of a process that has imported it and wheelyard already, which saves half a second a run.

The server runs no session itself, so each run starts from a clean state, and ends as any Python process does.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

IS_AVAILABLE = sys.platform == "linux"
_FIRST_ENVIRONMENT = dict(os.environ)  # before any test has changed it


def run(arguments, folder, variables, timeout):
    """Return the exit code, standard output and standard error of `python -m nox ARGUMENTS`."""
    server = _server()
    with tempfile.TemporaryDirectory() as name:
        outputs = [Path(name, "stdout"), Path(name, "stderr")]
        request = [arguments, folder, variables, outputs, timeout]
        print(json.dumps(request, default=str), file=server.stdin, flush=True)
        code = int(server.stdout.readline())
        return code, *(path.read_text("utf-8", "replace") for path in outputs)


@functools.cache
def _server():
    server = subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[1],
        env=_FIRST_ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(server.communicate)
    return server


def _serve():
    for name in ("nox", "rich.console", "rich.table", "support.runs"):
        importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        child = os.fork()
        if not child:
            _become_nox(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _become_nox(arguments, folder, variables, outputs, timeout):
    for number, path in enumerate([os.devnull, *outputs]):
        opened = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    sys.path[0], sys.argv[1:] = folder, arguments
    signal.alarm(timeout)
    runpy.run_module("nox", run_name="__main__", alter_sys=True)
    sys.exit()


if __name__ == "__main__":
    _serve()
