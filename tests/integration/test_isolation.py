"""Tests see the wheel and nothing of the user's, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest

from support import wheels
from support.projects import CPU, MODULE, NO_SDIST, UNITTEST, Project, is_running, presets
from support.runs import run_of
from wheelyard.base import cache
from wheelyard.verify import isolation

TABLES = f"""{CPU}
[project.optional-dependencies]
plots = ["wheelyard-test-extra"]
test = ["pytest"]

[tool.scikit-build]
wheel.packages = ["tiny", "space"]
wheel.exclude = ["tiny/left_out.py", "space/left_out.py"]

[tool.wheelyard.verify]
command = "cd {{project}} && python -m tests.check_$WHEELYARD_SCENARIO"
requires = ["pytest", "wheelyard-test-tool", "wheelyard-test-extra"]
find-links = ["../links"]
environment-pass = ["PYTEST_ADDOPTS", "LENIENT"]
"""
FILES = {
    "tiny/left_out.py": "",
    "tiny/needs_tool.py": "import tool",
    "tiny/needs_extra.py": "import extra",
    "tiny/needs_pluggy.py": "import pluggy",
    "tiny/__main__.py": "import tool",
    "tiny/tests/__init__.py": "",
    "tiny/tests/test_inside.py": "import tiny\ndef test(cache): assert 'site-packages' in tiny.__file__",
    "tiny/testing.py": "import pytest",
    "tiny/optional.py": "try:\n    import tool\nexcept ImportError:\n    pass",
    "space/present.py": "",
    "space/left_out.py": "",
    "forgotten/__init__.py": "",
    "nameless/part.py": "",
    "tests/helper.py": "",
    "testing_support/__init__.py": "",
}
QUIET = "stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL"
# What a test does, and the complaint that it must get.
FAULTS = {
    "a_package_left_out": ("import forgotten", "imported forgotten from the source's forgotten/__init__.py"),
    "a_namespace_left_out": (
        "import nameless.part",
        "imported nameless.part from the source's nameless/part.py",
    ),
    "a_module_left_out_of_a_namespace": ("import space.left_out", "No module named 'space.left_out'"),
    "a_module_left_out": ("import tiny.left_out", "No module named 'tiny.left_out'"),
    "a_test_requirement": (
        "import tiny.needs_tool",
        "the wheel's tiny.needs_tool imports tool, which none of its dependencies brings",
    ),
    "a_dependency_of_pytest": ("import tiny.needs_pluggy", "the wheel's tiny.needs_pluggy imports pluggy"),
    "a_child_module": ("subprocess.check_call(['python', '-m', 'tiny'])", "tiny.__main__ imports tool"),
    "a_child_script": (
        "subprocess.check_call(['python', 'tiny/left_out.py'])",
        "from the source's tiny/left_out.py",
    ),
    "a_fork": (
        "child = multiprocessing.Process(target=__import__, args=['tiny.needs_tool'])\nchild.start()\nchild.join()",
        "tiny.needs_tool imports tool",
    ),
}
OF_THE_SHELL = ["TINY_NO_EXTENSIONS", "LD_LIBRARY_PATH", "DB_PASS"]
SOUND = {
    "path": "import shutil\nassert not shutil.which('tiny-cli')",
    "variables": f"assert not os.environ.keys() & {OF_THE_SHELL}\nassert os.environ['HOME']",
    "new_session": f"subprocess.Popen(['sleep', '981'], {QUIET}, start_new_session=True)",
    "new_environment": f"subprocess.Popen(['sleep', '982'], {QUIET}, env={{'PATH': os.defpath}})",
}
WITH_PYTEST = {
    "inside": "pytest {project}/tiny/tests",
    "helpers": "cd {project} && python -m pytest tests/test_tiny.py tests/test_helpers.py",
    "deselecting": "cd {project} && python -m pytest tests/test_tiny.py tests/test_more.py",
}
CHECK = """\
import multiprocessing, os, pathlib, subprocess, tiny, unittest
class Test(unittest.TestCase):
    def test(self):
{}
unittest.main()
"""
USES_HELPERS = """\
def test_helpers():
    import helper, testing_support, space.present, tiny.needs_extra, tiny.testing, tiny.optional
    assert 'site-packages' in space.present.__file__
"""
FAILS = {"tests/test_more.py": "def test_more(): assert 0"}
DESELECTING = '[pytest]\naddopts = -k "not more"\n'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = Project.tiny(tmp_path_factory.mktemp("isolation") / "tiny", TABLES, top=NO_SDIST, files=FILES)
    for name in ("tool", "extra"):
        wheels.wheel(made.root.parent / "links", {f"{name}/__init__.py": ""}, name=f"wheelyard_test_{name}")
    made.build()
    return made


@pytest.fixture
def made(built, tmp_path):
    return built.copy_with_neighbours(tmp_path)


def with_check(made, body, *scenarios):
    """Give each of some scenarios, or else `min`, a test of its own."""
    text = CHECK.format(textwrap.indent(body, " " * 8))
    return made.write({f"tests/check_{name}.py": text for name in scenarios or ["min"]})


@pytest.fixture(scope="module")
def verified(built, tmp_path_factory):
    """One run with a scenario for each case, from a shell that has all that must not reach the tests."""
    folder = tmp_path_factory.mktemp("verified")
    made = built.copy_with_neighbours(folder)
    for name, body in ({name: body for name, (body, _) in FAULTS.items()} | SOUND).items():
        with_check(made, body, name).append("pyproject.toml", f"scenarios.{name} = {{}}")
    for name, command in WITH_PYTEST.items():
        made.append("pyproject.toml", f'scenarios.{name}.command = "{command}"')
    own_copy = f"assert not __file__.startswith({str(made.root)!r})\npathlib.Path('out').mkdir()"
    with_check(made, own_copy, "min", "latest")
    made.write(
        {
            "tests/test_helpers.py": USES_HELPERS,
            ".gitignore": "pytest.ini",
            "pytest.ini": DESELECTING,
            **FAILS,
        }
    )

    files = {"bin/tiny-cli": "#!/bin/sh\n", "lib/python3.12/site-packages/tiny-0.9.dist-info/RECORD": ""}
    programs = Project(folder / "venv").write(files).root / "bin"
    (programs / "tiny-cli").chmod(0o755)
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "PYTEST_ADDOPTS": '-k "not more"'}
    return made.commit().nox("verify", env=env | dict.fromkeys(OF_THE_SHELL, "/from/the/shell"), fails=True)


@pytest.mark.parametrize("case", FAULTS)
def test_tests_fail_if_they_use_what_users_would_lack(verified, case):
    result, (_, complaint) = verified.scenarios[case], FAULTS[case]
    assert result["outcome"] == "failed"
    assert complaint in result["message"] + result["output"]


def test_tests_within_the_package_run_from_the_source_against_the_wheel(verified):
    result = verified.scenarios["inside"]
    assert (result["outcome"], result["details"]["tests"]) == ("passed", {"passed": 1})


def test_helpers_extras_and_modules_for_testing_pass(verified):
    result = verified.scenarios["helpers"]
    assert (result["outcome"], result["details"]["tests"]) == ("passed", {"passed": 2})


def test_neither_an_ignored_pytest_ini_nor_a_passed_pytest_addopts_deselects_a_test(verified):
    assert verified.scenarios["deselecting"]["details"]["tests"] == {"failed": 1, "passed": 1}
    assert "the tests do not get your PYTEST_ADDOPTS" in verified.stderr


def test_the_tests_get_no_variable_of_the_shell_that_the_project_does_not_name(verified):
    assert verified.scenarios["variables"]["outcome"] == "passed"


def test_the_users_own_installation_of_the_project_is_not_on_the_tests_path(verified):
    assert verified.scenarios["path"]["outcome"] == "passed"


def test_each_run_has_its_own_copy_outside_the_checkout(verified):
    assert [verified.scenarios[name]["outcome"] for name in ("min", "latest")] == ["passed"] * 2


@pytest.mark.parametrize(("case", "seconds"), [("new_session", 981), ("new_environment", 982)])
def test_a_process_that_a_test_leaves_is_ended(verified, case, seconds):
    assert verified.scenarios[case]["outcome"] == "passed"
    assert not is_running("sleep", seconds)


def test_an_extra_under_test_cannot_hide_that_the_package_needs_it(made):
    made.append("pyproject.toml", 'extras = ["plots"]').append("tiny/__init__.py", "import extra")
    made.append("pyproject.toml", '[tool.wheelyard.audit]\naccept = ["undeclared-import:tiny/needs_*"]')
    run = with_check(made, "pass").nox("wheels-linux verify(min)", fails=True)
    assert "tiny does not import without the wheel's extras: it needs extra" in run.stderr


def test_a_pass_is_not_reused_once_a_passed_variable_has_changed(made):
    with_check(made, "assert os.environ.get('LENIENT')").nox("verify(min)", env={"LENIENT": "1"})
    assert "AssertionError" in made.nox("verify(min)", fails=True).stderr


def test_an_edit_to_an_installed_file_reaches_no_later_run(made):
    body = "import tool\nassert not hasattr(tool, 'edited')\nopen(tool.__file__, 'a').write('edited = 1')"
    with_check(made, body, "min", "latest").nox("verify(min)")
    assert made.nox("verify(latest)").report["passed"]


def test_the_project_can_name_more_helpers(made):
    made.append("pyproject.toml", 'helpers = ["forgotten/", "tiny/needs_tool.py"]')
    assert with_check(made, "import forgotten, tiny.needs_tool").nox("verify(min)").report["passed"]


def test_a_pytest_ini_above_the_tests_has_no_effect(made, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "home/cache"))
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    made.write({**FAILS, "../../home/pytest.ini": DESELECTING})
    with isolation.new_directory(run_of(made).source()) as place:
        command = [sys.executable, "-m", "pytest", place.source / "tests/test_more.py"]
        assert (
            "1 failed"
            in subprocess.run(command, cwd=place.working_folder, capture_output=True, text=True).stdout
        )


def test_a_tests_daemon_is_ended_when_the_run_is_stopped(made):
    child = with_check(made, "subprocess.run(['sleep', '983'], start_new_session=True)").start("verify(min)")
    while not is_running("sleep", 983):
        assert child.poll() is None
        time.sleep(0.05)
    child.send_signal(signal.SIGTERM)
    child.communicate()
    assert not is_running("sleep", 983)


def test_the_next_run_recovers_when_uvs_cache_has_lost_files(made, tmp_path):
    # With a uv cache of its own, since any failure in another test would mend the shared one.
    own_cache = tmp_path / "cache"
    own_cache.mkdir()
    for shared in (cache.STORE, "locks"):
        (own_cache / shared).symlink_to(cache.root() / shared)
    made.env["WHEELYARD_CACHE"] = str(own_cache)
    name = f"lost_{os.urandom(4).hex()}"
    wheels.wheel(made.root.parent / "links", {f"{name}.py": ""}, name="wheelyard_test_tool", version="2")
    with_check(made, f"import {name}").nox("verify(min)")
    (unpacked,) = own_cache.glob(f"uv/archive-v*/*/{name}.py")
    unpacked.unlink()
    (result,) = made.nox("verify(min)", "--force").report["results"]
    assert "it ran twice, as the cache was damaged" in result["notes"][0]


def test_a_module_that_turns_the_gil_back_on_fails_unless_accepted(quick):
    module = MODULE.replace("Py_MOD_GIL_NOT_USED", "Py_MOD_GIL_USED")
    made = quick(CPU + UNITTEST, pythons=("3.14t",), files={"module.c": module})
    assert "tiny._tiny turns the GIL back on" in made.nox("wheels-linux verify(min)", fails=True).stderr
    run = made.append("pyproject.toml", "accept-gil = true").nox("wheels-linux verify status")
    assert "turns the GIL back on, which is accepted" in run.stderr


def test_a_failure_in_another_languages_report_fails_the_preset(tiny):
    report = "<testsuite><testcase/><testcase><failure/></testcase></testsuite>"
    table = f"[tool.wheelyard.native.release.tests.other]\ncommand = \"echo '{report}' > {{junit}}\"\n"
    run = tiny(CPU + table, files={"CMakePresets.json": presets()}).nox("native", fails=True)
    assert "1 of the other tests failed, though their command exited with 0" in run.stderr
