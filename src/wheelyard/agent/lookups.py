"""Remember what GCC's preprocessor made of a file, for as long as every path that it looked at is unchanged.

Preprocessing takes most of a warm build. ccache's direct mode avoids it by checking the headers that were read, and so
misses one that appears. Here `lookups.c` notes each path that the preprocessor really asks for, found or not. If all
those answers are the same, and so is the command, then so is the output.

This module is imported once for each compilation, so it avoids the standard library's slower modules.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import hashlib
import json
import os
import stat
import subprocess
import time
import zlib
from typing import Any, Sequence

FOLDER, LIBRARY = "WHEELYARD_LOOKUPS", "WHEELYARD_LOOKUPS_LIBRARY"
"""The variables that name the folder of what is remembered, and the compiled `lookups.c`."""
_JOB = "\0"
"""What stands for the job's folder, so that cells and checkouts share what is remembered."""
_MOST_FOR_A_COMMAND = 8
# The kernel stamps files by a clock that lags.
_CLOCK_TICK_NANOSECONDS = 10**7


class Memory:
    """What is remembered of one command. `command` must hold all that its output depends on, apart from files."""

    def __init__(self, command: Sequence[str], job_folder: str) -> None:
        text = "\n".join([__file__, os.getcwd(), *command]).replace(job_folder, _JOB)
        self._folder = os.path.join(os.environ[FOLDER], hashlib.sha256(os.fsencode(text)).hexdigest())
        self._job_folder = job_folder
        self._notes: set[str] = set()
        self._started = 0

    def recall(self) -> Any:
        """Return the result of an earlier run whose paths are all unchanged, or None."""
        for path in self._entries():
            with contextlib.suppress(OSError, ValueError, zlib.error), open(path, "rb") as file:
                text = zlib.decompress(file.read()).decode()
                entry = json.loads(text.replace(_as_json(_JOB), _as_json(self._job_folder)))
                if entry["job"] == self._job_folder and _is_unchanged(entry):
                    return entry["result"]
        return None

    def watch(self, command: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
        """Run the preprocessor, and note the paths that it looks at."""
        self._started = time.time_ns() - _CLOCK_TICK_NANOSECONDS
        path = f"{os.environ[LIBRARY]}.{os.getpid()}"
        with open(path, "w+b") as notes:
            os.unlink(path)
            # The loader splits LD_PRELOAD at spaces, which a job's folder may have.
            with open(os.environ[LIBRARY], "rb") as library:
                preloaded = f"/proc/self/fd/{library.fileno()} {os.environ.get('LD_PRELOAD', '')}"
                env = {**os.environ, "LD_PRELOAD": preloaded, "WHEELYARD_NOTES": str(notes.fileno())}
                descriptors = (notes.fileno(), library.fileno())
                done = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env=env,
                    pass_fds=descriptors,
                    check=False,
                )
            notes.seek(0)
            self._notes = set(os.fsdecode(notes.read()).split("\0")[:-1])
        return done

    def remember(self, result: object, files: Sequence[str], *, is_for_any_job: bool) -> None:
        """Store the result of the run that was watched, if the notes show all its `files` and no path has changed."""
        read, found, missing = ([note[1:] for note in self._notes if note[0] == kind] for kind in "rsm")
        if not found or not set(files) <= set(
            read
        ):  # the compiler calls other functions than those that are watched
            return
        with contextlib.suppress(OSError):
            if not all(map(self._is_settled, read)) or any(map(os.path.exists, missing)):
                return
            contents = {path: _content(path) for path in read}
            # `#pragma once` takes two files for one if they have the same content and the same time.
            copies = collections.Counter(digest for digest, _ in contents.values())
            entry = {
                "job": self._job_folder,
                "contents": contents,
                "times": {path: _time(path) for path, (digest, _) in contents.items() if copies[digest] > 1},
                "kinds": {path: _kind(path) for path in found},
                "missing": missing,
                "result": result,
            }
            text = json.dumps(entry, sort_keys=True)
            self._store(text.replace(_as_json(self._job_folder), _as_json(_JOB)) if is_for_any_job else text)

    def _is_settled(self, path: str) -> bool:
        status = os.stat(path)
        return stat.S_ISREG(status.st_mode) and status.st_ctime_ns < self._started

    def _store(self, text: str) -> None:
        os.makedirs(self._folder, exist_ok=True)
        for old in self._entries()[_MOST_FOR_A_COMMAND - 1 :]:
            os.unlink(old)
        with open(os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}"), "wb") as file:
            file.write(zlib.compress(text.encode(), 1))  # a reader refuses half of this

    def _entries(self) -> list[str]:
        """Return the paths of the command's entries, newest first."""
        try:
            return [
                os.path.join(self._folder, name) for name in sorted(os.listdir(self._folder), reverse=True)
            ]
        except OSError:
            return []


def real_path(path: str) -> str:
    """Return what `os.path.realpath` would, with less work for many files in one folder."""
    folder, name = os.path.split(path)
    return os.path.realpath(path) if os.path.islink(path) else f"{_real_folder(folder)}/{name}"


_real_folder = functools.lru_cache(maxsize=None)(os.path.realpath)


def _is_unchanged(entry: dict[str, Any]) -> bool:
    return (
        all(_content(path) == content for path, content in entry["contents"].items())
        and all(_time(path) == seconds for path, seconds in entry["times"].items())
        and all(_kind(path) == kind for path, kind in entry["kinds"].items())
        and not any(os.access(path, os.F_OK) for path in entry["missing"])
    )


@functools.lru_cache(maxsize=None)
def _content(path: str) -> list[str]:
    with open(path, "rb", buffering=0) as file:
        return [hashlib.sha256(file.read()).hexdigest(), real_path(path)]


def _time(path: str) -> int:
    return int(os.stat(path).st_mtime)


def _kind(path: str) -> str:
    """Return a folder's real path, by which GCC drops a second mention of it, or "file" for anything else."""
    return _real_folder(path) if stat.S_ISDIR(os.stat(path).st_mode) else "file"


def _as_json(text: str) -> str:
    return json.dumps(text)[1:-1]
