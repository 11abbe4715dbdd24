"""The errors that users see: a message, a remedy, and no traceback."""

from __future__ import annotations

import errno
from collections.abc import Collection, Iterable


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
        return listing
    nearest = f'Did you mean "{folded[close[0]]}"?'
    return f"{nearest} {listing}" if len(choices) <= 10 else nearest


def require_known(given: Iterable[str], valid: Collection[str], complaint: str) -> None:
    """Raise `COMPLAINT "NAME"` for the first name that is not valid, and suggest the nearest valid name."""
    for name in given:
        if name not in valid:
            raise ConfigError(f'{complaint} "{name}"', suggest(name, valid))
