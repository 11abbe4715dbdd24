"""Stop whatever a run started, however the run ends.

As a script, this waits on a pipe from wheelyard, which lists what is running. When the pipe closes,
even because wheelyard was killed, it stops everything that is still listed. It needs the standard
library alone, so that it starts quickly.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

if sys.platform == "win32":

    def kill_tree(pid: int) -> None:
        _quietly(["taskkill", "/T", "/F", "/PID", str(pid)])

    def kill_family(variable: str) -> None:
        """Do nothing, since Windows does not show another process's variables."""

else:

    def kill_tree(pid: int) -> None:
        """Stop the POSIX session that `pid` leads. Stopping its process group would miss Ninja's compilers."""
        _kill_all(lambda: _session_members(pid))

    def kill_family(variable: str) -> None:
        """Stop every process that has an environment variable. Only Linux shows a process's variables."""
        _kill_all(lambda: _started_with(variable))

    def _started_with(variable: str) -> list[int]:
        members = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"{variable}=".encode() in (entry / "environ").read_bytes():
                    members.append(int(entry.name))
        return members

    def _kill_all(find: Callable[[], list[int]]) -> None:
        for attempt in range(60):
            members = find()
            if not members:
                return
            if attempt == 0 or attempt >= 20:
                for member in members:
                    with contextlib.suppress(OSError):
                        os.kill(member, signal.SIGKILL if attempt else signal.SIGTERM)
            time.sleep(0.05)

    def _session_members(session: int) -> list[int]:
        members = []
        if Path("/proc/self/stat").exists():
            for entry in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    state, _, _, owner = (entry / "stat").read_bytes().rpartition(b")")[2].split()[:4]
                    if int(owner) == session and state != b"Z":
                        members.append(int(entry.name))
            return members
        listing = subprocess.run(["ps", "-Ao", "pid=,stat="], capture_output=True, check=False).stdout
        for pid, state in (line.split() for line in listing.splitlines()):
            with contextlib.suppress(OSError):
                if os.getsid(int(pid)) == session and not state.startswith(b"Z"):
                    members.append(int(pid))
        return members


def _quietly(argv: list[str]) -> list[str]:
    try:
        return subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False).stdout.split()
    except (OSError, subprocess.TimeoutExpired):
        return []


def undo(item: dict[str, Any]) -> None:
    """Clean up by an item's keys: kill by `pid` or `variable`, remove the `engine`'s containers that have a `label`,
    run a `command`, or delete a `folder`.
    """
    if "pid" in item:
        kill_tree(item["pid"])
    if "variable" in item:
        kill_family(item["variable"])
    if "label" in item:
        engine = item["engine"]
        if found := _quietly([engine, "ps", "--all", "--quiet", f"--filter=label={item['label']}"]):
            _quietly([engine, "kill", *found])
            _quietly([engine, "rm", "--force", "--volumes", *found])
    if "command" in item:
        _quietly(item["command"])
    if "folder" in item:
        shutil.rmtree(item["folder"], ignore_errors=True)


def main() -> None:
    pending: dict[int, dict[str, Any]] = {}
    for line in sys.stdin:
        number, item = json.loads(line)
        if item is None:
            pending.pop(number, None)
        else:
            pending[number] = item
    for item in reversed(pending.values()):
        undo(item)


if __name__ == "__main__":
    main()
