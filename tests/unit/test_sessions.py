import json
import os
import subprocess
import sys

import pytest

from support.projects import CPU, ROOT
from support.runs import load_plan, run_session
from wheelyard.base.errors import ConfigError
from wheelyard.config.presets import Presets


def test_listing_starts_no_process_and_imports_none_of_the_work():
    code = (
        "import sys, nox\n"
        "sys.addaudithook(lambda event, args: event == 'subprocess.Popen' and sys.exit(f'started {args}'))\n"
        "try: nox.main()\n"
        "finally: print([name for name in sys.modules if name.startswith(('wheelyard.wheels', 'rich'))])"
    )
    text = subprocess.check_output([sys.executable, "-c", code, "-l"], cwd=ROOT / "example", text=True)
    assert "wheels-linux(cp312-cuda118-trt86)" in text and "verify(latest-numpy)" in text
    assert text.splitlines()[-1] == "[]"


def test_help_is_printed_once_and_nothing_runs(tiny):
    made = tiny(pythons=("3.12", "3.13"))
    assert made.nox("wheels-linux verify", "--help").stdout.count("usage:") == 1
    assert not made.wheelhouse.exists()


def test_a_system_with_no_cells_fails_and_says_how_to_add_one(tiny):
    run = tiny().nox("wheels-windows", fails=True)
    assert "[tool.wheelyard.windows.cpu]" in run.stderr and run.report["passed"] is False


def test_bad_config_ends_without_a_traceback(tiny):
    run = tiny(top="rout = 'local'").nox("plan", fails=True)
    assert 'Did you mean "route"' in run.stderr and "Traceback" not in run.stderr


def test_a_filter_that_matches_nothing_says_what_would(tiny):
    made = tiny()
    assert "Add it to `pythons`" in made.nox("plan", "--python 3.13", fails=True).stderr
    assert "linux.cpu" in made.nox("plan", "--backend linux", fails=True).stderr


def test_a_prefix_keeps_other_sessions_and_their_default(tiny):
    noxfile = "import nox, wheelyard\n@nox.session(python=False)\ndef status(s): print('theirs')\nwheelyard.register(prefix='wy-')\n"
    made = tiny(CPU, files={"noxfile.py": noxfile})
    assert made.nox("--no-color").stdout.split() == ["theirs"]
    assert made.nox("wy-status", fails=True).states == {("cp312-linux-cpu", "build"): "missing"}


def test_errors_become_annotations(tiny):
    run = tiny().nox("wheels-macos", env={"GITHUB_ACTIONS": "true"}, fails=True)
    assert [line for line in run.stderr.splitlines() if line.startswith("::error") and "%0A" in line]


def configure_presets(*presets):
    return json.dumps({"version": 6, "configurePresets": [{"name": "b"}, *presets]})


DEEP = "[" * 2000 + "]" * 2000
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


def test_install_only_runs_nothing(tiny):
    made = tiny()
    assert made.nox("--install-only -s wheels-linux status publish", "--yes").reports == []
    assert not made.wheelhouse.exists()
