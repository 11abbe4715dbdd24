"""Start programs for the compiler launcher, which cannot afford to import `subprocess` for every compilation."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen
    from typing import Mapping, Sequence

# Python ignores SIGPIPE, and a child would inherit that.
_SIGPIPE = 13
_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
# A Popen that is collected reaps its child, which `_wait` must do.
_started: list[Popen[bytes]] = []


def call(command: Sequence[str], env: Mapping[str, str] | None = None) -> int:
    """Run a command with open files passed on, for Make's job server. Report a signal as a shell would."""
    return _wait(_start(command, os.environ if env is None else env, []))


def plan(compiler: str, arguments: Sequence[str]) -> str:
    """Return the commands that a compiler driver would run, and the size and time of each unpinned program.

    The result is "" if the driver refuses the arguments.
    """
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        try:
            child = _start([compiler, "-###", "-pipe", *arguments], os.environ, [writing])
        finally:
            os.close(writing)
        text = os.fsdecode(pipe.read())
    if _wait(child):
        return ""
    pinned = os.environ.get("WHEELYARD_STORE_ROOT")
    for line in text.splitlines():
        program = _located(line.split()[0].strip('"')) if line.startswith(" ") and line.strip() else ""
        if program and not (pinned and program.startswith(pinned)):  # a pinned program's path has its hash
            status = os.stat(program)
            text += f"{status.st_size} {status.st_mtime_ns}\n"
    return text


def _located(name: str) -> str:
    paths = (os.path.join(folder, name) for folder in os.environ.get("PATH", "").split(":"))
    return next(filter(os.path.isfile, paths), "")


if sys.platform == "win32":

    def _start(command: Sequence[str], env: Mapping[str, str], outputs: Sequence[int]) -> int:
        raise NotImplementedError("the launcher does not run on Windows")

else:

    def _start(command: Sequence[str], env: Mapping[str, str], outputs: Sequence[int]) -> int:
        """Start a command, with both its outputs sent to any file descriptor in `outputs`."""
        if not hasattr(os, "posix_spawnp"):  # PyPy
            import subprocess

            stream = outputs[0] if outputs else None
            _started.append(subprocess.Popen(command, env=env, stdout=stream, stderr=stream, close_fds=False))
            return _started[-1].pid
        redirections = [
            (os.POSIX_SPAWN_DUP2, output, stream)
            for output in outputs
            for stream in (_STANDARD_OUTPUT, _STANDARD_ERROR)
        ]
        return os.posix_spawnp(
            command[0], list(command), env, file_actions=redirections, setsigdef=[_SIGPIPE]
        )


def _wait(child: int) -> int:
    code, signal = divmod(os.waitpid(child, 0)[1], 256)
    return 128 + signal % 128 if signal else code  # the signal's top bit says whether core was dumped
