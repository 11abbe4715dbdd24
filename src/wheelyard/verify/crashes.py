"""Explaining a crash: its signal, its test, its Python frames and its native frames.

crash_probe.py notes the first three as the process dies. For the native frames, the command runs again under gdb:
the crashed test alone, and then everything. A core file would save that, but most systems send those elsewhere.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import posixpath
import re
import signal
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from wheelyard.base import errors, files, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.verify import debugging
from wheelyard.verify.executors.executor import Sandbox

T = TypeVar("T")

PYTEST_PLUGIN = "wheelyard_crash_probe"
# The signals of a fault in native code, by Linux's numbers. A shell or an engine adds 128 to make an exit code.
_FAULTS = {
    4: "Illegal instruction",
    5: "Trace trap",
    6: "Aborted",
    7: "Bus error",
    8: "Floating point exception",
    11: "Segmentation fault",
}
# The process may handle a signal and go on, so the last backtrace is the one that counts.
_GDB_COMMANDS = """\
set width 0
set print address off
set print frame-arguments presence
set print frame-info source-and-location
handle all SIGINT nostop noprint pass
handle SIGILL SIGABRT SIGBUS SIGFPE SIGSEGV stop print pass
while 1
continue
echo {mark}\\n
backtrace 40
end
"""
_MARK = "--- backtrace"
_FATAL = re.compile(r"(?m)^(?:Fatal Python error|Windows fatal exception): (.*)")
_PYTHON_FRAME = re.compile(r'(?m)^  File "(.*)", line (\d+) in (.*)')
_RUNNERS_FILE = re.compile(r"[/\\](_pytest|unittest)[/\\]|wheelyard_\w+\.py$")
_NATIVE_FRAME = re.compile(r"(?m)^#\d+ +(.*)(?:\n\d+\t(?!in )\s*(.*))?")
_SOURCE_INDENT = "    "
_MOST_PYTHON_FRAMES = 8
_MOST_NATIVE_FRAMES = 16
_LAST_WORDS = 3


class CrashError(WheelyardError):
    """A process died of a signal."""

    lacks_symbols = False
    """Whether a native frame is in the wheel, and none has a source line."""


@dataclass(frozen=True)
class _Crash:
    signal: str
    test: str
    python_frames: list[str]
    is_fault: bool = True
    """Whether the process's own code raised the signal, so that it may do so again."""


@dataclass(frozen=True)
class Watcher:
    """Runs actions in a sandbox, and explains any crash of the Python processes that they start."""

    sandbox: Sandbox
    wheel_files: Collection[str]
    source_files: Collection[str]
    debugger: Callable[[], Path | None]
    """A function that installs gdb, and returns a script that starts it in the sandbox, if that can be done."""

    def install_probe(self) -> None:
        site = self.sandbox.site_packages
        files.copy(Path(__file__).with_name("crash_probe.py"), site / f"{PYTEST_PLUGIN}.py")
        files.write_text(site / f"{PYTEST_PLUGIN}.pth", f"import {PYTEST_PLUGIN}\n")

    def run(self, what: str, action: Callable[[], T]) -> T:
        """Return an action's result. If it crashes, repeat it under gdb, and raise an error that names `what`."""
        with self._probing() as reports:
            try:
                return action()
            except CommandError as caught:
                error, crash = caught, _read_crash(reports, caught)
                if not crash:
                    raise
        message = f"{what} crashed{f' in {crash.test}' if crash.test else ''}: {crash.signal}"
        gdb = self.debugger() if crash.is_fault else None
        native_frames: list[str] = []
        if gdb:
            terminal.step(f"{message}. Running again under gdb")
            native_frames, error = self._under_gdb(gdb, action, crash.test) or ([], error)

        lines = []
        if crash.signal == "Aborted":  # whatever aborts usually says why first
            lines += errors.last_lines(error.output.split("\n"), _LAST_WORDS).splitlines()
        for title, frames in (("Python", crash.python_frames), ("Native", native_frames)):
            if frames:
                lines += [f"{title} frames, innermost first:", *(f"  {frame}" for frame in frames)]
        remedy = (
            "gdb did not see it crash again. Try --sanitize address." if gdb and not native_frames else ""
        )
        explained = CrashError(message, remedy, excerpt=errors.last_lines(lines, len(lines)) or error.excerpt)
        names = {posixpath.basename(path) for path in self.wheel_files}
        is_in_the_wheel = any(frame.rpartition(" from ")[2] in names for frame in native_frames)
        explained.lacks_symbols = is_in_the_wheel and not any(
            line.startswith(_SOURCE_INDENT) for line in native_frames
        )
        raise explained

    def _under_gdb(
        self, gdb: Path, action: Callable[[], object], test: str
    ) -> tuple[list[str], CommandError] | None:
        """Return the native frames of the first repetition that crashes, with its error."""
        commands = gdb.with_name("commands.gdb")
        files.write_text(commands, _GDB_COMMANDS.format(mark=_MARK))
        command = [self.sandbox.path(gdb), "--nx", "--batch", f"--command={self.sandbox.path(commands)}"]
        for only in dict.fromkeys([test, ""]):
            with self._probing(command, only) as reports:
                try:
                    action()
                except CommandError as error:
                    if frames := _native_frames(reports, self.source_files):
                        return frames, error
        return None

    @contextlib.contextmanager
    def _probing(self, debugger: Sequence[str] = (), only: str = "") -> Iterator[Path]:
        settings = self.sandbox.site_packages / f"{PYTEST_PLUGIN}.json"
        with self.sandbox.scratch() as reports:
            files.write_json(
                settings, {"reports": self.sandbox.path(reports), "debugger": debugger, "only": only}
            )
            try:
                yield reports
            finally:
                files.remove(settings)


def _read_crash(reports: Path, error: CommandError) -> _Crash | None:
    """Return what the journals and the exit code show of a crash, or None if the command only failed."""
    last_test = ""
    for path in sorted(reports.glob("*.journal"), key=lambda path: path.stat().st_mtime_ns):
        last_test, dump = _last_entry(path.read_text("utf-8", "replace"))
        if fatal := _FATAL.search(dump):
            terminal.current().log(dump)
            frames = _python_frames(dump)
            return _Crash(fatal[1], last_test or _test_among(frames), frames)
    if name := _FAULTS.get(-error.code) or _FAULTS.get(error.code - 128):
        return _Crash(name, last_test, [])
    return (
        _Crash(signal.strsignal(-error.code) or "", last_test, [], is_fault=False) if error.code < 0 else None
    )


def _last_entry(journal: str) -> tuple[str, str]:
    """Return the test that a journal's process was last in, or "", and what `faulthandler` wrote after that."""
    notes = list(re.finditer(r'(?m)^".*"$', journal))
    return (json.loads(notes[-1][0]), journal[notes[-1].end() :]) if notes else ("", journal)


def _python_frames(dump: str) -> list[str]:
    """Return the crashed thread's frames or, if it ran no Python, the main thread's, which come last."""
    threads = [text for text in dump.split("\n\n") if _PYTHON_FRAME.search(text)]
    current = [text for text in threads if "Current thread" in text] or threads[-1:]
    frames = (
        frame for frame in _PYTHON_FRAME.findall("".join(current)) if not frame[0].startswith("<frozen")
    )
    own = itertools.takewhile(lambda frame: not _RUNNERS_FILE.search(frame[0]), frames)
    return [f"{file}:{line} in {function}" for file, line, function in own][:_MOST_PYTHON_FRAMES]


def _test_among(frames: Sequence[str]) -> str:
    """Return the outermost function that is named as a test is. Only pytest tells the probe which test it runs."""
    functions = [frame.rpartition(" in ")[2] for frame in reversed(frames)]
    return next((name for name in functions if name.startswith("test")), "")


def _native_frames(reports: Path, source_files: Collection[str]) -> list[str]:
    """Return the frames of gdb's last backtrace, with their source lines, up to where the interpreter called them."""
    for path in reports.glob("*.gdb"):
        text = path.read_text("utf-8", "replace")
        terminal.current().log(text)
        backtraces = [frames for part in text.split(_MARK)[1:] if (frames := _NATIVE_FRAME.findall(part))]
        if not backtraces:
            continue
        lines: list[str] = []
        for frame, source in backtraces[-1][:_MOST_NATIVE_FRAMES]:
            if lines and frame.startswith("_PyEval_"):
                break
            lines.append(debugging.with_short_paths(frame, source_files))
            lines += [_SOURCE_INDENT + source] if source else []
        return lines
    return []
