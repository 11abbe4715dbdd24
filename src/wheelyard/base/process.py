"""Start programs quietly, and show the relevant output if they fail. Only standalone scripts bypass this module."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from wheelyard.base import child_env, errors, family, host, reaper, secrets, shell, terminal
from wheelyard.base.errors import CommandError, WheelyardError

T = TypeVar("T")
R = TypeVar("R")
Argv = Sequence[str | Path]
ISOLATED = ("-I", "-X", "utf8")
"""Python's options for a helper. `-I` makes it ignore PYTHONUTF8, and on Windows a pipe would get the ANSI code page."""

_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_KEPT_LINES = 4000
_KEPT_CHARACTERS = 8 << 20
_lock = threading.Lock()
_numbers = itertools.count()
_running: set[int] = set()
_stopping = threading.Event()
_reaper: subprocess.Popen[bytes] | None = None


@dataclass(frozen=True)
class Result:
    """The exit code and output of a program that has ended."""

    code: int
    output: str
    """The end of the program's output, with secrets hidden."""
    stdout: bytes
    """The program's whole standard output if it was captured. Captured output is not in `output`."""

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).strip()

    def error(self, what: str, remedy: str = "") -> CommandError:
        """Return the error to raise for a program that failed. `what` names the program in the message."""
        if "No space left on device" in self.output:
            remedy = "The disk is full. Free some space (`nox -s clean` shows ours) and run again."
        ending = f"died of signal {-self.code}" if self.code < 0 else f"failed with exit code {self.code}"
        error = CommandError(
            f"{what} {ending}", remedy, excerpt=errors.relevant_lines(self.output.split("\n"))
        )
        error.code, error.output = self.code, self.output
        return error


def run(
    command: Argv | str,
    *,
    what: str = "",
    remedy: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    capture: bool = False,
    check: bool = True,
    timeout: float | None = None,
    umask: int = -1,
    ends_children: bool = False,
) -> Result:
    """Run a program, or a string through the shell, and write its output to the current activity's log.

    With `check`, a failure raises an error that names `what` and advises `remedy`. `env` defaults to `child_env.tool()`.
    With `capture`, standard output goes to the result, and neither to the log nor through redaction.
    With `ends_children`, whatever the program leaves running in its POSIX session or its Windows job is stopped.
    """
    env = child_env.tool() if env is None else env
    shown = secrets.redact(command if isinstance(command, str) else shell.words(*command))
    what = what or f"`{shown}`"
    activity = terminal.current()
    activity.log(f"$ {shown}")
    lines = _LastLines()
    captured: list[bytes] = []

    def read(stream: IO[bytes]) -> None:
        with stream:
            while raw := stream.readline(1 << 20):
                line = secrets.redact(_ANSI.sub("", raw.decode(errors="replace")).rstrip("\r\n"))
                lines.append(line)
                activity.output(line)

    def collect(stream: IO[bytes]) -> None:
        with stream:
            captured.append(stream.read())

    def feed(stream: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stream:
            stream.write(stdin)

    with (
        _started(command, cwd=cwd, env=env, capture=capture, has_input=bool(stdin), umask=umask) as child,
        family.of(child) as end_family,
    ):
        handlers = {child.stdout: collect if capture else read, child.stderr: read, child.stdin: feed}
        threads = [
            threading.Thread(target=handler, args=(pipe,), daemon=True)
            for pipe, handler in handlers.items()
            if pipe
        ]
        for thread in threads:
            thread.start()
        try:
            code = child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise CommandError(
                f"{what} ran past its time limit of {timeout:g} s",
                remedy,
                excerpt=errors.last_lines(list(lines.kept)),
            ) from None
        if ends_children:
            end_family()
        for thread in threads:
            thread.join(2)
            if thread.is_alive():  # a process that the program left running holds the pipe
                end_family()
                thread.join(10)
    if _stopping.is_set():
        raise KeyboardInterrupt
    result = Result(code, "\n".join(lines.kept), b"".join(captured))
    if check and code:
        raise result.error(what, remedy)
    return result


def interact(
    command: Argv, greeting: str, *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> None:
    """Give the terminal to a program until it ends. The program's output is not logged."""
    argv = [str(word) for word in command]
    env = child_env.tool() | {"TERM": os.environ.get("TERM", "dumb")} if env is None else env
    with terminal.suspended():
        terminal.say(greeting, "bold")
        try:
            subprocess.run(argv, cwd=cwd, env=env, check=False)
        except OSError as error:
            raise CommandError(f"cannot start {argv[0]}: {error.strerror}") from None


def probe(command: Argv, *, env: Mapping[str, str] | None = None, timeout: float = 30) -> str | None:
    """Return a program's standard output, or None if the program is missing, fails or hangs."""
    try:
        return run(command, env=env, capture=True, timeout=timeout).text
    except WheelyardError:
        return None


@contextlib.contextmanager
def afterwards(**item: Any) -> Iterator[None]:
    """Clean up when the block ends, even if wheelyard is killed. `reaper.undo` lists the keywords."""
    with _if_killed(**item):
        try:
            yield
        finally:
            reaper.undo(item)


@contextlib.contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private temporary folder, which is deleted even if wheelyard is killed."""
    folder = tempfile.mkdtemp(prefix="wheelyard-", dir=parent)
    with afterwards(folder=folder):
        yield Path(folder).resolve()


@contextlib.contextmanager
def descendants() -> Iterator[dict[str, str]]:
    """Yield a marker variable for child processes, and stop every process that has it when the block ends.

    The marker finds even a daemon, which has left its POSIX session. It works only on Linux.
    """
    name = f"WHEELYARD_FAMILY_{uuid.uuid4().hex.upper()}"
    with afterwards(variable=name):
        yield {name: "1"}


@contextlib.contextmanager
def supervised() -> Iterator[None]:
    """Within the block, treat SIGTERM, SIGHUP and SIGBREAK as Ctrl-C, and let no child outlive this process."""
    global _reaper

    def interrupt(number: int, frame: object) -> None:
        raise KeyboardInterrupt

    secrets.refresh()
    _stopping.clear()
    previous_handlers = {}
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        # A signal that is ignored, as under nohup, stays ignored.
        if number and signal.getsignal(number) != signal.SIG_IGN:
            previous_handlers[number] = signal.signal(number, interrupt)
    _reaper = subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__],
        env=child_env.tool(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    try:
        yield
    finally:
        with _lock:
            watcher, _reaper = _reaper, None
        watcher.communicate()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def pause(seconds: float) -> None:
    """Sleep, but raise `KeyboardInterrupt` as soon as the run is interrupted."""
    if _stopping.wait(seconds):
        raise KeyboardInterrupt


def map_in_threads(work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    """Return `work(item)` for each item, started in order on threads."""
    with in_threads(work, items, workers) as futures:
        return [future.result() for future in futures]


@contextlib.contextmanager
def in_threads(work: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[list[Future[R]]]:
    """Start `work(item)` for each item in order, and yield the futures. Ctrl-C stops every running program at once."""
    with ThreadPoolExecutor(max(workers, 1)) as pool:
        try:
            yield [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        except KeyboardInterrupt:
            with _lock:
                _stopping.set()
                running = list(_running)
            pool.shutdown(wait=False, cancel_futures=True)
            for pid in running:
                reaper.kill_tree(pid)
            raise


class _LastLines:
    """A buffer that keeps only the last lines of a program's output."""

    def __init__(self) -> None:
        self.kept: collections.deque[str] = collections.deque()
        self._size = 0

    def append(self, line: str) -> None:
        self.kept.append(line)
        self._size += len(line)
        while len(self.kept) > _KEPT_LINES or self._size > _KEPT_CHARACTERS:
            self._size -= len(self.kept.popleft())


@contextlib.contextmanager
def _started(
    command: Argv | str,
    *,
    cwd: Path | None,
    env: Mapping[str, str],
    capture: bool,
    has_input: bool,
    umask: int,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program in a new POSIX session, and stop the session if the block raises or wheelyard dies."""
    argv: str | list[str] = command if isinstance(command, str) else [str(word) for word in command]
    if host.WINDOWS and isinstance(argv, list):  # Windows would search the parent's PATH
        argv[0] = shutil.which(argv[0], path=env.get("PATH")) or argv[0]
    with _lock:
        if _stopping.is_set():
            raise KeyboardInterrupt
        try:
            child = subprocess.Popen(
                argv,
                shell=isinstance(argv, str),
                cwd=cwd,
                env=env,
                stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if capture else subprocess.STDOUT,
                start_new_session=True,
                umask=umask,
                creationflags=family.CREATION_FLAGS,
            )
        except OSError as error:
            raise CommandError(
                f"cannot start {error.filename or argv[0]}: {error.strerror}",
                "`nox -s doctor` shows what is missing.",
            ) from None
        _running.add(child.pid)
    try:
        with _if_killed(pid=child.pid):
            try:
                yield child
            except BaseException:
                reaper.kill_tree(child.pid)
                child.wait()
                raise
    finally:
        _running.discard(child.pid)


@contextlib.contextmanager
def _if_killed(**item: Any) -> Iterator[None]:
    """Have the reaper undo something if wheelyard dies within the block."""
    number = next(_numbers)
    _tell_reaper(number, item)
    try:
        yield
    finally:
        _tell_reaper(number, None)


def _tell_reaper(number: int, item: dict[str, Any] | None) -> None:
    with _lock, contextlib.suppress(OSError):
        if _reaper and _reaper.stdin:
            _reaper.stdin.write(json.dumps([number, item]).encode() + b"\n")
            _reaper.stdin.flush()
