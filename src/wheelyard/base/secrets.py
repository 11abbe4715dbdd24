"""Keep credentials out of everything that is printed or stored."""

from __future__ import annotations

import functools
import json
import os
import re
import urllib.parse
from collections.abc import Collection, Iterable

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|CONNECTION_STRING|(^|_)(KEY|KEY_ID|APIKEY|PAT)$", re.IGNORECASE
)
_URL_USER = re.compile(r"(?<=://)[^/\s]*@")
# In an HTTP URL, the user name may be a token. In other schemes, such as SSH, a user name alone is no secret.
_URL_WITH_LOGIN = re.compile(r"https?://[^/\s]+@|://[^/\s:]*:[^/\s]*@")
_URL_SIGNATURE = re.compile(r"(?i)([?&](?:sig|token|access_token|x-amz-signature)=)[^&\s'\"]+")
_LONG_WORD = re.compile(r"[A-Za-z0-9+/=_]{32,}")
# Shorter values, such as "1" or "false", are switches, and hiding them would make logs unreadable.
_SHORTEST = 6

_declared: set[str] = set()
_only_hidden_names: set[str] = set()
_declared_names: set[str] = set()
_names_with_an_owner: set[str] = set()


def is_secret(name: str) -> bool:
    """Return whether the project declares a variable to be a credential, or the variable's name marks it so."""
    return name in _declared_names or bool(_SECRET_NAME.search(name))


def is_worth_hiding(value: str) -> bool:
    return len(value) >= _SHORTEST


def has_login(text: str) -> bool:
    """Return whether a text holds an address with credentials."""
    return bool(_URL_WITH_LOGIN.search(text) or _URL_SIGNATURE.search(text))


def passwords_in(text: str) -> list[str]:
    """Return the passwords of the addresses in a text."""
    return re.findall(r"://[^/\s:]*:([^/\s]*)@", text)


def has_owner(name: str) -> bool:
    """Return whether a secret variable is declared for one use, such as an index's login, and is kept from others."""
    return name in _names_with_an_owner


def set_declared_variables(
    with_an_owner: Collection[str], others: Collection[str] = (), for_tests: Collection[str] = ()
) -> None:
    """Replace the names of the variables that this run's project declares to be secret.

    Each of `with_an_owner` is meant for one program, and `others` are for any. A variable of `for_tests` need not be a
    secret, so its value is hidden in output, but is searched for in artifacts only if its name marks it as secret.
    """
    _only_hidden_names.clear()
    _only_hidden_names.update(name for name in for_tests if not _SECRET_NAME.search(name))
    _only_hidden_names.difference_update(with_an_owner, others)
    _names_with_an_owner.clear()
    _declared_names.clear()
    _declared_names.update(others)
    declare_variables([*with_an_owner, *for_tests])


def declare_variables(with_an_owner: Iterable[str]) -> None:
    """Add the names of secret variables that are each meant for one program."""
    _names_with_an_owner.update(with_an_owner)
    _declared_names.update(_names_with_an_owner)
    refresh()


def variables_in_logins(addresses: Iterable[str]) -> list[str]:
    """Return the names of the variables that stand for a user or a password in some addresses."""
    logins = [login for address in addresses for login in _URL_USER.findall(address)]
    return [name for login in logins for name in re.findall(r"\$\{?(\w+)", login)]


def declare(value: str) -> None:
    """Register a secret value that no secret variable holds, to be hidden in output and searched for in artifacts."""
    _declared.add(value)
    refresh()


def refresh() -> None:
    """Forget the values to hide, so that the environment is read again."""
    _values.cache_clear()


def known() -> dict[str, str]:
    """Return the secret values to search for in artifacts, each mapped to what a message may call it."""
    found = dict.fromkeys(_declared, "a login")
    for name, value in os.environ.items():
        found |= dict.fromkeys(passwords_in(value), f"the password in {name}")
        is_a_count = value.isdigit() and name not in _declared_names  # as in MAX_TOKENS
        if is_secret(name) and name not in _only_hidden_names and not is_a_count:
            found[value.strip()] = name
    # A key of many lines may be indented. Its lines of words, such as BEGIN PRIVATE KEY, are in other files too.
    for value, name in list(found.items()):
        found |= dict.fromkeys(_LONG_WORD.findall(value) if "\n" in value else (), name)
    secret = {value: name for value, name in found.items() if is_worth_hiding(value)}
    return {form: name for value, name in secret.items() for form in _forms(value)}


def hide_values(text: str) -> str:
    """Put `***` in place of every secret value."""
    for value in _values():
        text = text.replace(value, "***")
        if "..." in text:
            text = _hide_shortened(value, text)
    return text


def redact(text: str) -> str:
    """Hide every secret value, and the credentials in any address."""
    text = hide_values(text)
    if "://" in text:
        text = _URL_SIGNATURE.sub(r"\1***", _URL_USER.sub("***@", text))
    return text


def without_credentials(url: str) -> str:
    """Return an address without its user, password and query."""
    return _URL_USER.sub("", url).partition("?")[0]


def _forms(value: str) -> set[str]:
    """Return a value as it is, and as Python, JSON and URLs escape it."""
    in_an_address = urllib.parse.quote(value, safe="", errors="surrogateescape")
    forms = (value, repr(value)[1:-1], json.dumps(value)[1:-1], in_an_address, urllib.parse.unquote(value))
    return set(filter(is_worth_hiding, forms))


@functools.cache
def _values() -> tuple[str, ...]:
    """Return every text to hide in output, longest first."""
    found = _declared | {value for name, value in os.environ.items() if is_secret(name)}
    found |= {password for value in os.environ.values() for password in passwords_in(value)}
    # Output is redacted a line at a time, so a key of many lines is hidden by each of them.
    lines = {line.strip() for value in found for line in value.splitlines()}
    forms = {form for line in filter(is_worth_hiding, lines) for form in _forms(line)}
    return tuple(sorted(forms, key=len, reverse=True))


def _hide_shortened(value: str, text: str) -> str:
    """Hide a value that pytest has shortened to its start, three dots and its end."""
    if value[:_SHORTEST] in text or value[-_SHORTEST:] in text:
        for length in range(len(value) - 1, _SHORTEST - 1, -1):
            text = text.replace(f"{value[:length]}...", "***...").replace(f"...{value[-length:]}", "...***")
    return text
