"""Start programs for the compiler launcher, which cannot afford to import `subprocess` for every compilation."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Mapping, Sequence

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
_CANNOT_START = 127


def call(command: Sequence[str], env: Mapping[str, str] | None = None) -> int:
    """Run a command with open files passed on, for Make's job server. Report a signal as a shell would."""
    return _wait(_start(command, os.environ if env is None else env))


def plan(compiler: str, arguments: Sequence[str]) -> str:
    """Return the commands that a compiler driver would run, and the size and time of each unpinned program.

    The result is "" if the driver refuses the arguments.
    """
    reading, writing = os.pipe()
    child = _start([compiler, "-###", "-pipe", *arguments], os.environ, writing)
    os.close(writing)
    with open(reading, "rb") as pipe:
        text = os.fsdecode(pipe.read())
    if _wait(child):
        return ""
    pinned = os.environ.get("WHEELYARD_STORE_ROOT")
    for line in text.splitlines():
        program = _on_path(line.split()[0].strip('"')) if line.startswith(" ") and line.strip() else ""
        if program and not (pinned and program.startswith(pinned)):  # a pinned program's path has its hash
            status = os.stat(program)
            text += f"{status.st_size} {status.st_mtime_ns}\n"
    return text


def _on_path(name: str) -> str:
    """Return a program's path, or "". `shutil.which` would import `re`."""
    paths = (os.path.join(folder, name) for folder in os.environ.get("PATH", "").split(":"))
    return next(filter(os.path.isfile, paths), "")


def _start(command: Sequence[str], env: Mapping[str, str], output: int | None = None) -> int:
    """Start a command, and return its process id. Both its outputs go to the file descriptor `output`, if given."""
    child: int = os.fork()  # type: ignore[attr-defined, unused-ignore]
    if child:
        return child
    try:
        _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)  # Python ignores it, and a child would inherit that
        if output is not None:
            os.dup2(output, _STANDARD_OUTPUT)
            os.dup2(output, _STANDARD_ERROR)
        os.execvpe(command[0], list(command), env)
    except OSError as error:
        os.write(_STANDARD_ERROR, os.fsencode(f"wheelyard: cannot start {command[0]}: {error.strerror}\n"))
    finally:
        os._exit(_CANNOT_START)


def _wait(child: int) -> int:
    code, signal = divmod(os.waitpid(child, 0)[1], 256)
    return 128 + signal % 128 if signal else code  # the signal's top bit says whether core was dumped
