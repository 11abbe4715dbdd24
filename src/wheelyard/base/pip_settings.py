"""The user's pip settings, as pip itself reads them from its files and variables."""

from __future__ import annotations

import ast
import functools
import sys
import threading

from wheelyard.base import child_env, process

# The later section wins.
_SECTIONS = ("global", "install", ":env:")
_asking = threading.Lock()


def get(name: str) -> str:
    """Return the value that `pip install` would use for an option, such as `index-url`, or ""."""
    with _asking:
        listed = _listed()
    for section in reversed(_SECTIONS):
        key = f"{section}.{name}"
        values = listed.get(key, set())
        # Where files disagree, the list does not say which wins.
        value = _pip_config("get", key) if len(values) > 1 else "".join(values)
        if value:
            return value
    return ""


def is_on(name: str) -> bool:
    """Return whether a pip switch, such as `no-index`, is on."""
    return get(name).lower() in ("y", "yes", "t", "true", "on", "1")


def forget() -> None:
    """Forget pip's settings, so that the next call asks pip again."""
    _listed.cache_clear()
    _pip_config.cache_clear()


@functools.cache
def _listed() -> dict[str, set[str]]:
    values: dict[str, set[str]] = {}
    for line in _pip_config("list").splitlines():
        key, _, quoted = line.partition("=")
        values.setdefault(key, set()).add(ast.literal_eval(quoted))
    return values


@functools.cache
def _pip_config(*arguments: str) -> str:
    # With `quiet` or `verbose` among the settings, pip would print nothing, or more than the answer.
    plain_output = {"PIP_QUIET": "0", "PIP_VERBOSE": "0"}
    return process.run(
        [sys.executable, "-P", "-X", "utf8", "-m", "pip", "config", *arguments],
        what="reading pip's settings",
        remedy="`pip config debug` lists the files.",
        env=child_env.pip_config() | plain_output,
        capture=True,
    ).text
