"""Doing work once, however many threads need its result."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, ParamSpec, TypeVar

from wheelyard.base.errors import EXPECTED

P = ParamSpec("P")
K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

_all_memos: weakref.WeakSet[Memo[Any, Any]] = weakref.WeakSet()


class Memo(Generic[K, T]):
    """A thread-safe cache that does each key's work once. Later callers share the result, or an `EXPECTED` error."""

    def __init__(self) -> None:
        self._locks: dict[K, threading.Lock] = {}
        self._outcomes: dict[K, T | Exception] = {}
        _all_memos.add(self)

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


def once(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function run once for each set of arguments. Later calls, on any thread, share the outcome."""
    memo: Memo[Hashable, T] = Memo()

    @functools.wraps(function)
    def memoised(*arguments: P.args, **keywords: P.kwargs) -> T:
        key = (arguments, tuple(keywords.items()))
        return memo.get(key, lambda: function(*arguments, **keywords))

    return memoised


def forget_all() -> None:
    """Forget every result and error, since any may have come from a part of the user cache that has changed."""
    for memo in list(_all_memos):
        memo.forget()
