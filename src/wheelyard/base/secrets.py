"""Keep credentials out of everything that is printed or stored."""

from __future__ import annotations

import functools
import os
import re

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|CONNECTION_STRING|(^|_)(KEY|KEY_ID|APIKEY|PAT)$", re.IGNORECASE
)
_URL_USER = re.compile(r"(?<=://)[^/\s]*@")
_URL_SIGNATURE = re.compile(r"(?i)([?&](?:sig|token|access_token|x-amz-signature)=)[^&\s'\"]+")
# Shorter values, such as "1" or "false", are switches: hiding them would shred the logs.
_SHORTEST = 6
_declared: set[str] = set()


def is_secret(name: str) -> bool:
    """Whether a variable's name marks it as a credential."""
    return bool(_SECRET_NAME.search(name))


def declare(value: str) -> None:
    """Hide a value whose variable's name does not give it away."""
    _declared.add(value)
    refresh()


def refresh() -> None:
    """Read the environment again."""
    _values.cache_clear()


@functools.cache
def _values() -> tuple[str, ...]:
    found = _declared | {value for name, value in os.environ.items() if is_secret(name)}
    # Output is redacted a line at a time, so a key of many lines is hidden by each of them.
    lines = {line.strip() for value in found for line in value.splitlines()}
    return tuple(sorted((line for line in lines if len(line) >= _SHORTEST), key=len, reverse=True))


def redact(text: str) -> str:
    """Put `***` in place of every secret value, and of the credentials in addresses."""
    for value in _values():
        text = text.replace(value, "***")
    if "://" in text:
        text = _URL_SIGNATURE.sub(r"\1***", _URL_USER.sub("***@", text))
    return text


def without_credentials(url: str) -> str:
    """An address without its user, password and query."""
    return _URL_USER.sub("", url).partition("?")[0]
