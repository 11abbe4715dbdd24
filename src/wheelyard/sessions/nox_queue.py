"""A view of the whole Nox run, which Nox does not offer.

This module alone touches Nox's private queue, which is why wheelyard requires one version of Nox.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import Any

import nox


class NoxQueue:
    """The session that is running, and the calls of it for other parts that come next."""

    def __init__(self, session: nox.Session) -> None:
        self._current = session._runner
        self._queue: list[Any] = self._current.manifest._queue

    @property
    def stops_on_first_error(self) -> bool:
        return bool(self._current.global_config.stop_on_first_error)

    @property
    def installs_only(self) -> bool:
        return bool(self._current.global_config.install_only)

    def all_names(self) -> set[str]:
        """Of the sessions that this command has run, or will."""
        return {runner.name for runner in (*self._current.manifest._consumed, *self._queue)}

    def following_parts(self) -> list[str]:
        return [_part(runner) for runner in self._following()]

    def is_named(self, part: str) -> bool:
        """Whether the user typed this very part, as in `verify(min)`."""
        typed = [text.replace(" ", "") for text in self._current.global_config.sessions or ()]
        return f"{self._current.name}({part})" in typed

    def keep_only(self, parts: Collection[str]) -> None:
        """Drop the other following parts, so that they are not even shown as skipped."""
        for runner in self._following():
            if _part(runner) not in parts:
                self._queue.remove(runner)

    def become_next_part(self) -> str:
        """Let the current call stand for the one that follows, and give that one's part."""
        runner = self._queue.pop(0)
        self._current.signatures = runner.signatures
        return _part(runner)

    def clear(self) -> None:
        self._queue.clear()

    def _following(self) -> list[Any]:
        return list(itertools.takewhile(lambda runner: runner.name == self._current.name, self._queue))


def _part(runner: Any) -> str:
    return str(getattr(runner.func, "call_spec", {}).get("part", ""))
