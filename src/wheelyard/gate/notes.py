"""What `status` says beside a pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from wheelyard.records.kinds import VerifyRecord, WheelRecord
from wheelyard.records.record import Record
from wheelyard.run.variable_keys import CIBUILDWHEEL, PASSED, UNSET

_TESTS_THAT_PROVE_LESS = ("skipped", "deselected", "rerun")


def of(record: Record, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> tuple[str, ...]:
    """Both lists have the newest first."""
    return (*_history(record, earlier_failures, skips), *record.notes, *_contents(record))


def _history(record: Record, earlier_failures: Sequence[Record], skips: Sequence[Record]) -> Iterator[str]:
    if earlier_failures:
        yield f"flaky: it passed only after an attempt in which {earlier_failures[0].message}"
    for skip in skips:
        if skip.place.name == record.place.name and skip.finished > record.finished:
            yield f"a later attempt was skipped: {skip.message}"


def _contents(record: Record) -> Iterator[str]:
    variables = record.cache_key.of_kind(PASSED) | record.cache_key.of_kind(CIBUILDWHEEL)
    if names := [name for name, value in variables.items() if value != UNSET]:
        yield f"it ran with the caller's {', '.join(names)}"
    if isinstance(record, WheelRecord):
        accepted = [finding["id"] for finding in record.findings if finding["severity"] == "accepted"]
        if accepted:
            yield f"the audit's {', '.join(dict.fromkeys(accepted))} is accepted"
    if isinstance(record, VerifyRecord):
        counts = [f"{record.tests[name]} {name}" for name in _TESTS_THAT_PROVE_LESS if record.tests.get(name)]
        if counts:
            yield f"tests: {', '.join(counts)}"
