"""Remember a GCC command's description, for as long as every path that its preprocessor looked at is unchanged.

Preprocessing takes most of a warm build. ccache's direct mode avoids it by checking the headers that were read, and so
misses one that appears. Here `lookups.c` notes each path that the preprocessor really asks for, found or not. If all
those answers are the same, and so is the command, then so is the output.

Like the launcher, this module imports next to nothing.
"""

from __future__ import annotations

import hashlib
import os
import stat
import time
import zlib

from . import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

FOLDER, LIBRARY = "WHEELYARD_LOOKUPS", "WHEELYARD_LOOKUPS_LIBRARY"
"""The variables that name the folder of what is remembered, and the compiled `lookups.c`."""
# An entry is lists of texts, since importing `json` takes as long as checking one. `_JOB` stands for the job's
# folder, so that cells and checkouts share entries.
_NEXT_TEXT, _NEXT_LIST, _JOB = "\0", "\1", "\2"
_MOST_FOR_A_COMMAND = 8
# The kernel stamps files by a clock that lags.
_CLOCK_TICK_NANOSECONDS = 10**7

_real_folders: dict[str, str] = {}


class Description:
    """What the launcher must know of a command that turns one source file into one object.

    `options` lacks the preprocessor's options, the source and the output. `files` are the source and its headers.
    """

    def __init__(self, output: str, key: str, options: Sequence[str], files: Sequence[str]) -> None:
        self.output = output
        self.key = key
        self.options = options
        self.files = files


class Memory:
    """What is remembered of one command. `plan` is what its driver would run, with all that any wrapper adds."""

    def __init__(self, command: Sequence[str], plan: str, job_folder: str) -> None:
        variables = [
            f"{name}={os.environ[name]}" for name in sorted(os.environ) if _steers_the_preprocessor(name)
        ]
        text = _NEXT_TEXT.join([__file__, os.getcwd(), *command, plan, *variables]).replace(job_folder, _JOB)
        self._folder = os.path.join(os.environ[FOLDER], hashlib.sha256(os.fsencode(text)).hexdigest())
        self._job_folder = job_folder
        self._notes: set[str] = set()
        self._started = 0

    @classmethod
    def of(cls, command: Sequence[str], job_folder: str) -> Memory | None:
        """Return what is remembered of a command, or None unless it is GCC's, in a job that has `lookups.c`."""
        if LIBRARY not in os.environ or os.path.basename(command[0]) == "nvcc":
            return None
        plan = processes.plan(command[0], command[1:])
        return cls(command, plan, job_folder) if "gcc version" in plan else None

    def recall(self) -> Description | None:
        """Return the description from an earlier run whose paths are all unchanged, and write its dependency file."""
        for path in self._entries():
            try:
                with open(path, "rb") as file:
                    text = os.fsdecode(zlib.decompress(file.read())).replace(_JOB, self._job_folder)
                lists = [part.split(_NEXT_TEXT)[:-1] for part in text.split(_NEXT_LIST)]
                (job_folder, output, key), options, files, dependency_file, *paths, answers = lists
                if job_folder != self._job_folder or answers != _answers(*paths):
                    continue
            except (OSError, zlib.error):  # a path has gone, or the entry is still being written
                continue
            if dependency_file:
                name, content = dependency_file
                with open(name, "wb") as written:
                    written.write(os.fsencode(content))
            return Description(output, key, options, files)
        return None

    def watch(self, command: Sequence[str]) -> bytes | None:
        """Run the preprocessor and note the paths that it looks at. Return its output, or None if it fails."""
        import subprocess

        self._started = time.time_ns() - _CLOCK_TICK_NANOSECONDS
        path = f"{os.environ[LIBRARY]}.{os.getpid()}"
        with open(path, "w+b") as notes, open(os.environ[LIBRARY], "rb") as library:
            os.unlink(path)
            # The loader splits LD_PRELOAD at spaces, which a job's folder may have.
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
        return None if done.returncode else done.stdout

    def remember(
        self,
        described: Description,
        dependency_file: Sequence[str],
        not_files: Sequence[str],
        *,
        is_for_any_job: bool,
    ) -> None:
        """Store the result of the run that was watched, if the notes show all its files and no path has changed.

        `dependency_file` is its path and text, if there is one. The result holds only while `not_files` are absent.
        """
        read, found, missing = ([note[1:] for note in self._notes if note[0] == kind] for kind in "rsm")
        has_unwatched_calls = not found or not set(described.files) <= set(read)
        if has_unwatched_calls:
            return
        missing += [path for path in not_files if not os.path.exists(path)]
        try:
            answers = _answers(read, [], found, missing)
            if not answers or not all(map(self._is_settled, read)):
                return
            # `#pragma once` takes two files for one if they have the same content and the same time.
            digests = [answer.partition(" ")[0] for answer in answers[: len(read)]]
            copies = [path for path, digest in zip(read, digests) if digests.count(digest) > 1]
            lists = [
                [self._job_folder, described.output, described.key],
                described.options,
                described.files,
                dependency_file,
                read,
                copies,
                found,
                missing,
                [*answers, *map(_time, copies)],
            ]
            text = _NEXT_LIST.join("".join(item + _NEXT_TEXT for item in items) for items in lists)
            if text.count(_NEXT_LIST) == len(lists) - 1 and _JOB not in text:
                self._store(text.replace(self._job_folder, _JOB) if is_for_any_job else text)
        except OSError:
            return

    def _is_settled(self, path: str) -> bool:
        status = os.stat(path)
        return stat.S_ISREG(status.st_mode) and status.st_ctime_ns < self._started

    def _store(self, text: str) -> None:
        os.makedirs(self._folder, exist_ok=True)
        for old in self._entries()[_MOST_FOR_A_COMMAND - 1 :]:
            os.unlink(old)
        with open(os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}"), "wb") as file:
            file.write(zlib.compress(os.fsencode(text), 1))

    def _entries(self) -> list[str]:
        """Return the paths of the command's entries, newest first."""
        try:
            return [
                os.path.join(self._folder, name) for name in sorted(os.listdir(self._folder), reverse=True)
            ]
        except OSError:
            return []


def real_path(path: str) -> str:
    """Return what `os.path.realpath` would, with less work for many paths in a few folders."""
    folder, _, name = path.rpartition("/")
    if not folder or name in ("", ".") or os.path.islink(path):
        return os.path.realpath(path)
    if folder not in _real_folders:
        _real_folders[folder] = real_path(folder)
    return (
        os.path.dirname(_real_folders[folder]) if name == ".." else os.path.join(_real_folders[folder], name)
    )


def _steers_the_preprocessor(variable: str) -> bool:
    # The driver's plan shows what PATH selects. In a container, each Python has a PATH of its own.
    if variable == "PATH":
        return False
    is_known = variable in ("PWD", "SOURCE_DATE_EPOCH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")
    return is_known or variable.endswith("PATH") or variable.startswith(("LANG", "LC_"))


def _answers(
    read: Sequence[str], copies: Sequence[str], found: Sequence[str], missing: Sequence[str]
) -> list[str]:
    """Return what the preprocessor would learn of some paths now, or an empty list if a missing one has appeared."""
    if any(os.access(path, os.F_OK) for path in missing):
        return []
    return [*map(_content, read), *map(_kind, found), *map(_time, copies)]


def _content(path: str) -> str:
    if not os.path.isfile(path):  # reading a pipe would wait for ever
        return "no file"
    with open(path, "rb", buffering=0) as file:
        return f"{hashlib.sha256(file.read()).hexdigest()} {real_path(path)}"


def _kind(path: str) -> str:
    """Return a folder's real path, by which GCC drops a second mention of it, or "file" for anything else."""
    return real_path(path) if stat.S_ISDIR(os.stat(path).st_mode) else "file"


def _time(path: str) -> str:
    return str(int(os.stat(path).st_mtime))
