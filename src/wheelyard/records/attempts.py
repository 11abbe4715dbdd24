"""What many attempts at one thing come to, in whatever order their records were gathered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, TypeVar

from wheelyard.records.record import Record

R = TypeVar("R", bound=Record)


class Attempts(Generic[R]):
    """Only the newest attempt from each place counts. Every list here has the newest first."""

    def __init__(self, newest_first: Sequence[R]) -> None:
        self.counting: list[R] = []
        self.overruled: list[R] = []
        for position, record in enumerate(newest_first):
            is_overruled = any(later.place.overrules(record.place) for later in newest_first[:position])
            (self.overruled if is_overruled else self.counting).append(record)

    @property
    def failures(self) -> list[R]:
        """Any of these blocks."""
        return [record for record in self.counting if not record.passed]

    @property
    def passes(self) -> list[R]:
        return [record for record in self.counting if record.passed]

    @property
    def earlier_failures(self) -> list[R]:
        """These make a pass flaky."""
        return [record for record in self.overruled if not record.passed]
