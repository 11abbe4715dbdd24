"""Work that many threads need, done once in a run."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, ParamSpec, TypeVar

from wheelyard.base.errors import EXPECTED

P = ParamSpec("P")
K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
_all_results: weakref.WeakSet[Results[Any, Any]] = weakref.WeakSet()


class Results(Generic[K, T]):
    """The first caller with a key does the work. The others wait, and get its result or its error."""

    def __init__(self) -> None:
        self._locks: dict[K, threading.Lock] = {}
        self._outcomes: dict[K, T | Exception] = {}
        _all_results.add(self)

    def get(self, key: K, work: Callable[[], T]) -> T:
        outcomes = self._outcomes
        with self._locks.setdefault(key, threading.Lock()):
            if key not in outcomes:
                try:
                    outcomes[key] = work()
                except EXPECTED as error:
                    outcomes[key] = error
        outcome = outcomes[key]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def forget(self) -> None:
        self._outcomes = {}


class once(Generic[P, T]):
    """A function that runs once for each set of arguments, however many threads call it."""

    def __init__(self, function: Callable[P, T]) -> None:
        self._function = function
        self._results: Results[Hashable, T] = Results()

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> T:
        key = (arguments, tuple(keywords.items()))
        return self._results.get(key, lambda: self._function(*arguments, **keywords))


def forget_all() -> None:
    """For when part of the user cache was thrown away, which any result or error may have come from."""
    for results in list(_all_results):
        results.forget()
