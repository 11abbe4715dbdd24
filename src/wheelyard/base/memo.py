"""Work that many threads need, done once in a run."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, ParamSpec, TypeVar

from wheelyard.base.errors import EXPECTED

P = ParamSpec("P")
T = TypeVar("T")
_all_memos: weakref.WeakSet[Memo[..., Any]] = weakref.WeakSet()


class Memo(Generic[P, T]):
    """A function that runs once for each set of arguments. Other callers wait, and get its result or its error."""

    def __init__(self, function: Callable[P, T]) -> None:
        self._function = function
        self._locks: dict[Hashable, threading.Lock] = {}
        self._outcomes: dict[Hashable, T | Exception] = {}
        _all_memos.add(self)

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> T:
        key = (arguments, tuple(keywords.items()))
        outcomes = self._outcomes
        with self._locks.setdefault(key, threading.Lock()):
            if key not in outcomes:
                try:
                    outcomes[key] = self._function(*arguments, **keywords)
                except EXPECTED as error:
                    outcomes[key] = error
        outcome = outcomes[key]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def forget(self) -> None:
        self._outcomes = {}


def forget_all() -> None:
    """For when part of the user cache was thrown away, which any result or error may have come from."""
    for memo in list(_all_memos):
        memo.forget()
