"""Running a wheel from `--sanitize`: loading the runtimes that it bundles, and reading what they report.

The reports go to files, since pytest would swallow them, and since a test may ignore how a child process ends.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from wheelyard.audit import libraries
from wheelyard.base import files, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.project.pythons import Python
from wheelyard.verify import debugging
from wheelyard.verify.executors.executor import Sandbox

_HELPER = "wheelyard_preload"
_OPTIONS = {
    "ASAN_OPTIONS": ":".join(
        [
            "detect_leaks=0",  # CPython frees little at exit, so its leaks would bury any others
            "verify_asan_link_order=0",  # it knows its runtime by a name that the repair has changed
            "protect_shadow_gap=0",  # CUDA maps memory there
            "allocator_may_return_null=1",  # a test may expect a MemoryError
            "handle_segv=2",  # or faulthandler would replace its handler
            "abort_on_error=1",  # so that the crash probe names the test
        ]
    ),
    "TSAN_OPTIONS": "ignore_noninstrumented_modules=1:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
_HEADING = re.compile(r"(?m)^.*(?:ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|: runtime error: )")
_FRAME = re.compile(r" +#(\d+) ")
_ADDRESSES = re.compile(
    r"^==\d+==|(?<=\d) 0x[0-9a-f]+(?: in)?(?= )| \(BuildId: \w+\)| at pc 0x.*| \(pid=\d+\)"
)
_FRAMES_IN_A_STACK = 6
_MOST_LINES = 24
_MOST_OTHERS = 10
_WIDTH = 300


def prepare(
    sandbox: Sandbox, python: Python, wheel_files: Iterable[str], logs: Path, env: Mapping[str, str]
) -> dict[str, str]:
    """Make the sandbox's Python load the installed wheel's runtimes first, and return the tests' variables for them.

    The project's own options in `env` come after wheelyard's, and so win.
    """
    runtimes = {
        name: sandbox.path(sandbox.site_packages / path)
        for name, path in libraries.sanitizer_runtimes(wheel_files).items()
    }
    logs.mkdir()
    options = {
        name: f'{ours}:{env.get(name, "")}:log_path="{sandbox.path(logs)}/report"'
        for name, ours in _OPTIONS.items()
    }
    for_python = options | {"LD_PRELOAD": " ".join([*runtimes.values(), env.get("LD_PRELOAD", "")])}
    if "address" in runtimes and not python.free_threaded:  # Python's own allocator would hide small overruns
        for_python["PYTHONMALLOC"] = "malloc"
    arguments = (tuple(for_python.items()), runtimes.get("undefined", ""), f"{sandbox.path(logs)}/undefined")
    files.copy(Path(__file__).with_name("preload.py"), sandbox.site_packages / f"{_HELPER}.py")
    files.write_text(
        sandbox.site_packages / f"00-{_HELPER}.pth", f"import {_HELPER}; {_HELPER}.start{arguments!a}\n"
    )
    # A program in the wheel may report only to standard error, so there undefined behaviour must end it.
    return options | {"UBSAN_OPTIONS": f"halt_on_error=1:{options['UBSAN_OPTIONS']}"}


def require_no_report(
    logs: Path, source_files: Collection[str], failure: WheelyardError | None = None
) -> None:
    """Copy the sanitizers' reports to the step's log, and raise if there are any. They may explain `failure`."""
    by_place: dict[str, list[str]] = {}
    for path in sorted(logs.glob("*"), key=lambda path: path.stat().st_mtime_ns):
        text = path.read_text("utf-8", "replace")
        terminal.current().log(text)
        for report in _reports(text):
            by_place.setdefault(_summary(report), report)
    if not by_place:
        return
    first, *others = by_place
    lines = [
        *list(_shortened(by_place[first]))[:_MOST_LINES],
        *(f"Also: {line}" for line in others[:_MOST_OTHERS]),
    ]
    raise WheelyardError(
        f"the sanitizers made {terminal.count(len(by_place), 'report')}"
        + (f", and {failure.message}" if failure else ""),
        "The log has each one whole.",
        excerpt="\n".join(debugging.with_short_paths(line, source_files)[:_WIDTH] for line in lines),
    )


def have_reported(logs: Path) -> bool:
    return any(_HEADING.search(path.read_text("utf-8", "replace")) for path in logs.glob("*"))


def _reports(text: str) -> list[list[str]]:
    starts = [match.start() for match in _HEADING.finditer(text)]
    return [text[start:end].splitlines() for start, end in zip(starts, [*starts[1:], None], strict=False)]


def _summary(report: list[str]) -> str:
    """Return the line of a report that names the fault and its place."""
    if ": runtime error: " in report[0]:
        return re.sub(r"0x[0-9a-f]+", "ADDRESS", report[0])
    return next(
        (line.removeprefix("SUMMARY: ") for line in report if line.startswith("SUMMARY: ")), report[0]
    )


def _shortened(report: list[str]) -> Iterator[str]:
    """Yield a report up to its summary, with only the innermost frames of each stack, and without their addresses."""
    for line in report:
        if line.startswith("SUMMARY: "):
            return
        frame = _FRAME.match(line)
        if line.strip() and (not frame or int(frame[1]) < _FRAMES_IN_A_STACK):
            yield _ADDRESSES.sub("", line)
