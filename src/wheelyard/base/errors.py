"""The errors that users see: a message, the lines of a tool's output that show the cause, and a remedy."""

from __future__ import annotations

import errno
import itertools
import re
from collections.abc import Collection, Iterable

# In order of preference: the first pattern that matches finds the cause, and later patterns find its consequences.
_CAUSES = [
    re.compile(pattern)
    for pattern in (
        r"^wheelyard: ",
        r"No space left on device",
        r":\d+(:\d+)?: (fatal )?error:|\(\d+(,\d+)?\) ?: (fatal )?error\b",
        r"undefined reference to|ld(\.\w+)?: (cannot|error)|error LNK\d+|error: undefined symbol",
        r"^CMake Error|^ninja: error|meson\.build:\d+:\d+: ERROR: |^error(\[E\d+\]): ",
        r"^=+ short test summary info|^The following tests FAILED",
        r"^(auditwheel: )?error: |^ERROR\b|^[\w.]*(Error|Exception): ",
    )
]
# Such an error says only that a program failed. What the program printed, before any traceback, says why.
_A_CHILD_FAILED = re.compile(
    r"returned non-zero exit status|failed with exit (code|status)| died with <Signals"
)
_TRACEBACK = "Traceback (most recent call last):"
_CONTEXT = re.compile(r"In (file included|(member )?function|instantiation)|in function|^\s+from ")
_NOISE = re.compile(r"^(\[ *\d+(/\d+|%)\]|ninja: build stopped|g?make(\[\d+\])?: \*\*\*|FAILED: |\*\*\* )")
# The prefixes of paths in copies of the source. Removing them leaves the paths that the user knows.
_COPY = re.compile(
    r"(?<!\S)\S*/(wheelyard(-\w+|/trial)/source|cells/[^/\s]+/src|site-packages)/|^\.\./src/|(?<!\S)\.\./source/"
)
_FRAME = re.compile(r"\S+\.py:\d+:( |$)")
_MOST_FAILED_TESTS = 5
_MOST_CHOICES = 100
_LINES = 14
_WIDTH = 300
# No pattern sees more of a line than this, so a huge line costs no time.
_SEARCHED_WIDTH = 2000


class WheelyardError(Exception):
    """A failure that the user can put right. `excerpt` holds the relevant lines of a tool's output."""

    def __init__(self, message: str, remedy: str = "", *, excerpt: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        self.excerpt = excerpt

    def __str__(self) -> str:
        lines = [self.message, *(f"  | {line}" for line in self.excerpt.splitlines())]
        if self.remedy:
            lines.append(f"  {self.remedy}")
        return "\n".join(lines)


class ConfigError(WheelyardError):
    """A file that the user wrote, or an option, is wrong."""


class CommandError(WheelyardError):
    """A program ended with a failure."""

    code = 0
    """The program's exit code, if it ended by itself. A signal's number is negative."""
    output = ""
    """The end of the program's output, of which the excerpt is a part."""


class Unavailable(WheelyardError):
    """This host cannot do the work. The step is reported as skipped, and never as passed."""


class PackageIndexError(WheelyardError):
    """A package index refused or failed, which says nothing about the packages that were asked for."""


class OfflineError(Unavailable):
    """No package index can be reached, and the cache lacks what is needed."""


# What a step catches so that one failure does not stop the others.
EXPECTED = (WheelyardError, OSError)


def explain(error: WheelyardError | OSError) -> WheelyardError:
    """Return an error as a `WheelyardError`, with a remedy if the disk is full or access was denied."""
    if isinstance(error, WheelyardError):
        return error
    message = error.strerror or str(error)
    if error.filename:
        message += f": {error.filename}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return WheelyardError(message, "Free some space (`nox -s clean` shows ours) and run again.")
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return WheelyardError(
            message,
            "Check its permissions. `--wheelhouse DIR` and WHEELYARD_CACHE move what wheelyard writes.",
        )
    return WheelyardError(message)


def suggest(given: str, valid: Iterable[str]) -> str:
    """Return a remedy that names the nearest valid value, and lists all valid values if they are few."""
    import difflib

    choices = list(dict.fromkeys(valid))
    if not choices:
        return "None is declared."
    listing = "Valid: " + ", ".join(choices) + "."
    folded = {choice.lower().replace("_", "-"): choice for choice in choices}
    close = difflib.get_close_matches(given.lower().replace("_", "-"), folded, n=1, cutoff=0.55)
    if not close:
        return listing if len(choices) <= _MOST_CHOICES else "Check its spelling."
    nearest = f'Did you mean "{folded[close[0]]}"?'
    return f"{nearest} {listing}" if len(choices) <= 10 else nearest


def require_known(given: Iterable[str], valid: Collection[str], complaint: str) -> None:
    """Raise a `ConfigError` for the first given name that is not valid. Its message is `complaint` and that name."""
    for name in given:
        if name not in valid:
            raise ConfigError(f'{complaint} "{name}"', suggest(name, valid))


def relevant_lines(lines: list[str]) -> str:
    """Return the lines of a tool's output that most likely show why it failed, or else its last lines."""
    lines = [line[:_SEARCHED_WIDTH] for line in lines]
    for cause in _CAUSES:
        found = next((number for number, line in enumerate(lines) if cause.search(line)), None)
        if found is None:
            continue
        if "short test summary" in lines[found]:
            return last_lines([*_first_failure(lines[:found]), *_summary(lines[found:])], _LINES + 6)
        if cause is _CAUSES[-1] and _A_CHILD_FAILED.search(lines[found]):
            return last_lines([*_before_traceback(lines[:found]), lines[found]], _LINES // 2)
        start, end = found, found + 1
        while start > max(found - 3, 0) and _CONTEXT.search(lines[start - 1]):
            start -= 1
        while end < min(found + _LINES, len(lines)) and not _NOISE.match(lines[end]):
            end += 1
        return last_lines([*_origin(lines[:start]), *lines[start:end]], _LINES + 6)
    return last_lines(lines)


def last_lines(lines: list[str], count: int = _LINES) -> str:
    """Return the last lines that are not blank, with paths in copies of the source made relative."""
    last = [line for line in lines if line.strip()][-count:]
    return "\n".join(_COPY.sub("", line[:_SEARCHED_WIDTH])[:_WIDTH] for line in last)


def _before_traceback(lines: list[str]) -> list[str]:
    starts = [number for number, line in enumerate(lines) if line.strip() == _TRACEBACK]
    return lines[: starts[-1]] if starts else lines


def _origin(before: list[str]) -> list[str]:
    """Return the line that instantiated a template, since the error itself names only a library's header."""
    return [line for line in before[-40:] if line.endswith("required from here")][-1:]


def _first_failure(report: list[str]) -> list[str]:
    """Return the last frames, the statement and the error of pytest's first failure.

    pytest's summary cuts reasons short and names no line.
    """
    start = next((number for number, line in enumerate(report) if line.startswith("E  ")), None)
    if start is None:
        return []
    before, after = report[:start], report[start:]
    frames = [line for line in before if _FRAME.match(line)][-2:]
    statement = [line for line in before if line.startswith(">  ")][-1:]
    error = list(itertools.takewhile(lambda line: line.startswith("E"), after))
    place = [line for line in after[len(error) : len(error) + 2] if _FRAME.match(line)]
    return [*frames, *statement, *error[:3], *place]


def _summary(lines: list[str]) -> list[str]:
    """Return pytest's short summary, from its heading to its count of tests."""
    heading, *rest = lines
    failed = [line for line in rest if line.startswith(("FAILED ", "ERROR "))]
    if len(failed) > _MOST_FAILED_TESTS + 1:
        failed[_MOST_FAILED_TESTS:] = [f"and {len(failed) - _MOST_FAILED_TESTS} more"]
    return [heading, *failed, *[line for line in rest if re.search(r"\d+ \w+.* in [\d.]+s", line)][:1]]
