"""Input that must give a short error, and no traceback."""

import json
import os

import pytest

from support.runs import load_plan, run_session
from wheelyard.base.errors import ConfigError
from wheelyard.project.presets import Presets


def configure_presets(*presets):
    return json.dumps({"version": 6, "configurePresets": [{"name": "b"}, *presets]})


DEEP = "[" * 100_000 + "]" * 100_000
MALFORMED_PRESETS = {
    '"include" must list paths': '{"version": 4, "include": [{"path": "x.json"}]}',
    '"inherits" must list names': configure_presets({"name": "a", "inherits": [{"name": "b"}]}),
    '"a": "inherits" must': configure_presets({"name": "a", "inherits": 3}),
    '"environment" must be an object': configure_presets({"name": "a", "inherits": "b", "environment": [1]}),
    "is malformed": configure_presets({"name": "a", "condition": {"type": "matches"}}),
    "nested too deeply": DEEP,
}


@pytest.mark.parametrize("message", MALFORMED_PRESETS)
def test_a_malformed_preset_file_is_a_short_error_and_stops_only_its_users(tiny, message):
    made = tiny(files={"CMakePresets.json": MALFORMED_PRESETS[message]})
    assert load_plan(made).natives == []
    with pytest.raises(ConfigError, match=message):
        Presets.load(made.root).resolve("a", "linux")


def test_toml_that_is_nested_too_deeply_is_a_short_error(tiny):
    with pytest.raises(ConfigError, match="nested too deeply"):
        load_plan(tiny(f"[tool.x]\na = {DEEP}"))


def test_a_bad_pattern_is_a_short_error(tiny):
    error = run_session(tiny(top='source.exclude = ["[a-Z]*.log"]'), "status").data["error"]
    assert "[a-Z]*.log" in error


@pytest.mark.skipif(os.name == "nt", reason="Windows guesses any user's home")
def test_a_cache_in_the_home_of_nobody_is_a_short_error(tiny, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", "~no-such-user/x")
    assert run_session(tiny(), "status").data["error"].startswith("WHEELYARD_CACHE: ~no-such-user/x")
