"""Messages, tables and progress on standard error: live on a terminal, and as plain lines in a pipe."""

from __future__ import annotations

import contextlib
import contextvars
import os
import re
import sys
import textwrap
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from wheelyard.base import secrets

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

# Ninja's "[3/40]", Make's "[ 45%]", and the same from our own helpers.
_PROGRESS = re.compile(r"\[ *(\d+)(?:/(\d+)|%)\] ")
_SUGGESTED_COMMAND = re.compile(r"`nox -s ([a-z][\w-]*(?: [a-z][\w-]*)*)")
# CI services obey these wherever they stand in a line.
_SERVICE_COMMAND = re.compile(r"##(?=(?:vso)?\[)")
_CODE = re.compile(r"`[^`]*`")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_COLOURS = {
    **dict.fromkeys(("passed", "built"), "green"),
    **dict.fromkeys(("skipped", "waived"), "yellow"),
    **dict.fromkeys(("failed", "missing", "stale", "unreadable", "incremental", "error"), "bold red"),
}
_SHORT_COLUMN = 26
_lock = threading.RLock()
_said: set[str] = set()
_console: Console | None = None
_progress: Progress | None = None
_verbose = False
_session_prefix = ""

_current: contextvars.ContextVar[Activity | None] = contextvars.ContextVar("activity", default=None)


def configure(*, verbose: bool, session_prefix: str) -> None:
    """Set whether log lines are shown too, and the prefix of the session names in suggested Nox commands."""
    global _verbose, _session_prefix
    _verbose, _session_prefix = verbose, session_prefix


def write(stream: TextIO, text: str) -> None:
    """Write a line in whatever encoding the stream has."""
    encoding = stream.encoding or "utf-8"
    with _lock, contextlib.suppress(BrokenPipeError):  # as after `| head`; the work and its records go on
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()


def say(text: str, style: str = "", *, is_prose: bool = True) -> None:
    """Print a message, with secrets hidden.

    On a terminal, prose is wrapped. Pass `is_prose=False` for a command or a tool's output.
    """
    text = _SUGGESTED_COMMAND.sub(_with_prefix, secrets.redact(text))
    console = _rich()
    if not console:
        write(sys.stderr, text)
        return
    if is_prose:
        text = "\n".join(_wrapped(line, console.width) for line in text.split("\n"))
    console.print(text, style=style or None, soft_wrap=True)


def warn(text: str) -> None:
    say(f"warning: {text}", "yellow")


def say_once(text: str, style: str = "", gist: str = "") -> None:
    """Print a message unless this run has printed it already. Messages with the same `gist` count as one."""
    with _lock:
        if (gist or text) not in _said:
            _said.add(gist or text)
            say(text, style)


def warn_once(text: str, gist: str = "") -> None:
    say_once(f"warning: {text}", "yellow", gist)


def error(text: str) -> None:
    say(f"error: {text}", "red")


def fits(head: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether each row of a table would fit on one line of the terminal. In a pipe, every row fits."""
    console = _rich()
    widths = _column_widths([head, *rows])
    return console is None or sum(width + 2 for width in widths) < console.width


def table(head: Sequence[str], rows: Sequence[Sequence[str]], optional: Sequence[str] = ()) -> None:
    """Print a table, without the columns that are empty in every row.

    A terminal that is too narrow also loses the `optional` columns, in that order, until the rest fit.
    """
    rows = [[secrets.redact(cell) for cell in row] for row in rows]
    used = [column for column in range(len(head)) if any(row[column] for row in rows)]
    console = _rich()
    if console and not _verbose:
        for name in optional:
            width = sum(max(len(row[column]) for row in (head, *rows)) + 2 for column in used)
            if width > console.width:
                used = [column for column in used if head[column] != name]
    lines = [[row[column] for column in used] for row in (head, *rows)]
    widths = _column_widths(lines)
    if console:
        from rich import box
        from rich.table import Column, Table
        from rich.text import Text

        # A terminal that is too narrow folds the long columns, and the short ones only if it must.
        has_room = sum(min(width, _SHORT_COLUMN) + 2 for width in widths) <= console.width
        columns = [
            Column(name, overflow="fold", no_wrap=has_room and width <= _SHORT_COLUMN)
            for name, width in zip(lines[0], widths, strict=True)
        ]
        grid = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for line in lines[1:]:
            grid.add_row(*(Text(cell, _COLOURS.get(cell.partition(" ")[0], "")) for cell in line))
        console.print(grid)
        return
    padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    write(sys.stderr, "\n" + "\n".join(padded) + "\n")


def size(amount: float) -> str:
    """Format a number of bytes, as in "1.5 MB"."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if amount >= scale:
            return f"{amount / scale:.1f} {unit}"
    return f"{amount / 1e3:.0f} kB"


def duration(seconds: float) -> str:
    """Format a time, as in "2.5 s" or "1 min 05 s"."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02} s"


def join_truncated(names: Sequence[str], most: int = 3) -> str:
    """Join the first few names of a list, as in "a, b, c and 2 more"."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 wheel" and "2 wheels"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def short(path: Path) -> str:
    """Return a path relative to the working directory, if it is inside that directory."""
    with contextlib.suppress(ValueError):
        return str(path.relative_to(Path.cwd()))
    return str(path)


class Activity:
    """The progress line and optional log file of one piece of work. Neither exists until the first call of `step`."""

    def __init__(self, name: str, log_path: Path | None = None, parent: Activity | None = None) -> None:
        self.name = name
        self.log_path = log_path
        self._parent = parent
        self._file: TextIO | None = None
        self._task: TaskID | None = None
        self._unwritten: list[str] = []

    def step(self, text: str) -> None:
        """Show and log the step that this activity starts now."""
        global _progress
        self._open_log()
        self._write(f"--- {text}")
        console = _rich()
        if not console:
            say(f"{self.name}: {text}")
            return
        with _lock:
            if _progress is None:
                _progress = _start_progress(console)
            if self._task is not None:
                _progress.remove_task(self._task)
            self._task = _progress.add_task(f"{self.name}: {text}", total=None)

    def _open_log(self) -> None:
        if not self.log_path and self._parent:
            self._parent._open_log()
        elif self.log_path and not self._file:
            self.log_path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.log_path.open("w", encoding="utf-8", errors="replace", buffering=1)
            self._file.writelines(self._unwritten)

    def log(self, line: str) -> None:
        self._write(line)
        if _verbose:
            for part in line.splitlines():
                say(f"{self.name} | {_SERVICE_COMMAND.sub('## ', part)}", is_prose=False)

    def _write(self, line: str) -> None:
        if self._file:
            with contextlib.suppress(OSError, ValueError):  # a full disk fails the step, not its log
                self._file.write(secrets.redact(line) + "\n")
        elif self.log_path:
            self._unwritten.append(secrets.redact(line) + "\n")
        elif self._parent:
            self._parent._write(line)

    def output(self, line: str) -> None:
        """Log a line of a program's output, and update the progress bar if the line shows progress."""
        self.log(line)
        if match := _PROGRESS.match(line):
            self.advance(int(match[1]), int(match[2] or 100))

    def advance(self, done: int, total: int) -> None:
        with _lock:
            if _progress and self._task is not None:
                # A full bar would stop rich's clock, though the step may still be running.
                _progress.update(self._task, completed=done, total=max(total, done + 1e-6))

    def close(self) -> None:
        global _progress
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        with _lock:
            if _progress and self._task is not None:
                _progress.remove_task(self._task)
                self._task = None
                if not _progress.tasks:
                    _progress.stop()
                    _progress = None


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Draw no progress during the block, so that another program can have the terminal."""
    progress = _progress
    if progress:
        progress.stop()
    try:
        yield
    finally:
        if progress and progress is _progress:
            progress.start()


def current() -> Activity:
    """Return the activity that this thread is in."""
    return _current.get() or _Unwatched("wheelyard")


def step(text: str) -> None:
    """Say what the current activity is doing now."""
    current().step(text)


@contextlib.contextmanager
def activity(name: str, log_path: Path | None = None) -> Iterator[Activity]:
    """Start a piece of work. An activity with no log of its own writes to the enclosing activity's log."""
    started = Activity(name, log_path, _current.get())
    token = _current.set(started)
    try:
        yield started
    finally:
        _current.reset(token)
        started.close()


def _with_prefix(command: re.Match[str]) -> str:
    names = [_session_prefix + name.removeprefix(_session_prefix) for name in command[1].split()]
    return f"`nox -s {' '.join(names)}"


def _rich() -> Console | None:
    """Return the console if standard error is a terminal."""
    global _console
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return None
    if _console is None:
        from rich.console import Console

        _console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    return _console


def _wrapped(line: str, width: int) -> str:
    """Wrap a line of prose.

    Text that may be copied stays on one line: anything in backticks, and an indented line that is not a
    sentence.
    """
    words = line.lstrip()
    indent = line.removesuffix(words)
    if words.startswith("|") or (indent and not words.endswith(".")):
        return line
    words = _CODE.sub(lambda code: code[0].replace(" ", _NO_BREAK_SPACE), words)
    filled = textwrap.fill(
        words,
        width,
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return filled.replace(_NO_BREAK_SPACE, " ")


def _column_widths(lines: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, cells)) for cells in zip(*lines, strict=True)]


def _start_progress(console: Console) -> Progress:
    from rich import progress

    display = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=5,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.start()
    return display


class _Unwatched(Activity):
    """The stand-in for an activity when none has been started. Its steps are plain messages."""

    def step(self, text: str) -> None:
        say(text)
