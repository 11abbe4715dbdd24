import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wheelyard.project.pythons import Python
from wheelyard.verify.floors import WorkingRange, bisect_releases, requirement_lines


@settings(derandomize=True, database=None)
@given(st.lists(st.integers(0, 60), min_size=4, max_size=4).map(sorted))
def test_bisection_finds_both_ends_of_the_working_range(numbers):
    oldest, hint, last, newest = numbers
    breaks = last + 1 if last < newest else None
    assert bisect_releases(newest + 1, lambda number: oldest <= number <= last, hint) == (oldest, breaks)


@pytest.mark.parametrize("count", [0, 1, 40])
def test_bisection_finds_nothing_where_nothing_passes(count):
    assert bisect_releases(count, lambda number: False, 0) == (None, None)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ({"3.10": ("1", None), "3.11": ("1", None)}, ["a>=1"]),
        ({"3.10": ("1", "3")}, ["a>=1,<3"]),
        (
            {"3.10": ("1", None), "3.11": ("1", None), "3.12": ("2", None)},
            ["a>=1; python_version < '3.12'", "a>=2; python_version >= '3.12'"],
        ),
        ({"3.14t": ("2", None), "3.14": ("1", None)}, ["a>=1"]),
        (
            {"pypy3.9": ("1", None), "3.12": ("2", None)},
            ["a>=1; python_version < '3.12'", "a>=2; python_version >= '3.12'"],
        ),
        ({"3.10": (None, None)}, []),
    ],
)
def test_floors_are_declared_once_for_pythons_that_agree(found, expected):
    ranges = [WorkingRange("a", Python.parse(name), *ends, runs=1) for name, ends in found.items()]
    assert requirement_lines(ranges) == expected
