import pytest

from wheelyard.records.keys import Key


def test_equal_inputs_give_one_digest_in_any_order():
    assert Key.of({"a": 1, "b": [2]}).digest == (Key.of({"b": [2]}) | Key.of({"a": 1})).digest


def test_a_hashed_value_is_not_shown_and_a_version_is():
    key = Key.of({"FOO": "private"}, "define") | Key.of_versions({"gcc": "14.3"}, "tool")
    assert "private" not in key.inputs["define:FOO"]
    assert key.inputs["tool:gcc"] == "14.3"


@pytest.mark.parametrize(
    ("later", "differences"),
    [
        ({"A": 1, "B": 2}, []),
        ({"A": 1, "B": 3}, ["define:B"]),
        ({"A": 1}, ["define:B"]),
        ({"A": 1, "B": 2, "C": ""}, ["define:C"]),
    ],
    ids=["same", "changed", "removed", "added"],
)
def test_differences_name_the_inputs(later, differences):
    assert Key.of(later, "define").differences(Key.of({"A": 1, "B": 2}, "define")) == differences


def test_a_change_of_source_names_its_files():
    earlier = Key.of_source("1", {"core/api.cpp": "a", "gone.h": "b", "same.h": "c"})
    later = Key.of({"x": 1}) | Key.of_source("2", {"core/api.cpp": "z", "same.h": "c"})
    assert later.differences(earlier) == ["x", "source:core/api.cpp", "source:gone.h"]


def test_a_change_of_source_is_still_named_when_the_old_files_are_unknown():
    assert Key.of_source("2", {"a": "b"}).differences(Key({"source": "1"})) == ["source"]


def test_one_input_cannot_hide_another():
    with pytest.raises(ValueError, match="tool:gcc"):
        Key.of_versions({"gcc": "1"}, "tool") | Key.of_versions({"gcc": "2"}, "tool")
