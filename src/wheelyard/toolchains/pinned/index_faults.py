"""What uv's output says of the package index, when uv fails."""

from __future__ import annotations

import re

from wheelyard.base import excerpt, secrets
from wheelyard.base.errors import PackageIndexError

_ADDRESS = r"(\w+://[^\s)`]+)"
_REFUSAL = re.compile(rf"An index (?:URL )?\({_ADDRESS}\).*?(40[13] \w+)")
_FAILED_REQUEST = re.compile(rf"(?:Failed to fetch:?|for url) [`(]?{_ADDRESS}")
_STATUS = re.compile(r"HTTP status \w+ error \(([^)]+)\)")
_CERTIFICATE = re.compile(r"invalid peer certificate|certificate verify failed")
_NO_CONNECTION = re.compile(r"dns error|tcp connect error|\(Connect\)\s+\S+ operation timed out")

_CHECK_LOGIN = "Check its user name and password."


class UnreachableIndexError(PackageIndexError):
    """No connection could be made at all."""


class RefusedError(PackageIndexError):
    """The credentials are wrong or missing."""


class ForbiddenError(RefusedError):
    """Some indexes also give this answer for a package that they lack."""


def in_output(output: str) -> PackageIndexError | None:
    """None if the fault is not an index's."""
    shown = excerpt.tail(output.splitlines(), 6)

    def fault(kind: type[PackageIndexError], address: str, problem: str, remedy: str) -> PackageIndexError:
        return kind(f"the index at {secrets.without_credentials(address)} {problem}", remedy, excerpt=shown)

    if refusal := _REFUSAL.search(output):
        kind = ForbiddenError if refusal[2].startswith("403") else RefusedError
        return fault(kind, refusal[1], f"answered {refusal[2]}", _CHECK_LOGIN)
    request = _FAILED_REQUEST.search(output)
    if not request or request[1].startswith("file:"):
        return None
    if _CERTIFICATE.search(output):
        remedy = "Name your certificate authority's file in pip's `cert`, or in SSL_CERT_FILE."
        return fault(PackageIndexError, request[1], "has a certificate that is not trusted", remedy)
    if _NO_CONNECTION.search(output):
        return fault(
            UnreachableIndexError, request[1], "cannot be reached", "Check its address and the network."
        )
    if status := _STATUS.search(output):
        remedy = _CHECK_LOGIN if status[1].startswith(("401", "403")) else "Run again when it works."
        return fault(PackageIndexError, request[1], f"answered {status[1]}", remedy)
    return fault(PackageIndexError, request[1], "gave no usable answer", "Run again when it works.")
