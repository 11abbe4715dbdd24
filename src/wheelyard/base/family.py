"""Stopping the processes that a program leaves running, as MSVC leaves vctip.exe and mspdbsrv.exe in a build's folder."""

from __future__ import annotations

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator

if sys.platform == "win32":
    import ctypes
    from ctypes.wintypes import HANDLE

    CREATION_FLAGS = 0x4
    """CREATE_SUSPENDED, so that the program starts no other before it is in its job."""
    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = HANDLE

    @contextlib.contextmanager
    def of(child: subprocess.Popen[bytes]) -> Iterator[Callable[[], object]]:
        """Put a suspended program in a job and start it, and yield a function that stops all that is in the job.

        Windows forgets whose child a process is once its parent has ended, but not which job it is in.
        """
        job, process = HANDLE(_kernel.CreateJobObjectW(None, None)), HANDLE(vars(child)["_handle"])
        _kernel.AssignProcessToJobObject(job, process)
        ctypes.windll.ntdll.NtResumeProcess(process)
        try:
            yield lambda: _kernel.TerminateJobObject(job, 1)
        finally:
            _kernel.CloseHandle(job)

else:
    from wheelyard.base import reaper

    CREATION_FLAGS = 0

    @contextlib.contextmanager
    def of(child: subprocess.Popen[bytes]) -> Iterator[Callable[[], object]]:
        """Yield a function that stops all that is in a program's POSIX session."""
        yield lambda: reaper.kill_tree(child.pid)
