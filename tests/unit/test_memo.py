import pytest

from wheelyard.base import memo, process
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import once


def test_threads_share_one_call_for_each_argument():
    calls = []
    doubled = once(lambda number: calls.append(number) or 2 * number)
    assert process.map_in_threads(doubled, [1, 2] * 8, 8) == [2, 4] * 8
    assert sorted(calls) == [1, 2]


def test_an_error_is_remembered_until_all_is_forgotten():
    outcomes = [WheelyardError("damaged"), "mended"]

    def work():
        outcome = outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    remembered = once(work)
    for _ in range(2):
        with pytest.raises(WheelyardError, match="damaged"):
            remembered()
    memo.forget_all()
    assert remembered() == "mended"
