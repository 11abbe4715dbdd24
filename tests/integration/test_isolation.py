"""Tests see the wheel and nothing of the user's, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support import wheels
from support.projects import CPU, MODULE, UNITTEST, Project, presets
from support.runs import run_of
from wheelyard.base import cache
from wheelyard.verify import test_run

CELL = "cp312-linux-cpu"
TABLES = f"""{CPU}
[project.optional-dependencies]
plots = ["wheelyard-test-extra"]
test = ["pytest"]

[tool.scikit-build]
wheel.packages = ["tiny", "space"]
wheel.exclude = ["tiny/left_out.py", "space/left_out.py"]

[tool.wheelyard.verify]
command = "cd {{project}} && python -m pytest tests"
requires = ["pytest", "wheelyard-test-tool", "wheelyard-test-extra"]
find-links = ["../links"]
environment-pass = ["PYTEST_ADDOPTS"]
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


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = Project.tiny(tmp_path_factory.mktemp("isolation") / "tiny", TABLES, files=FILES)
    for name in ("tool", "extra"):
        wheels.wheel(made.root.parent / "links", {f"{name}/__init__.py": ""}, name=f"wheelyard_test_{name}")
    made.build()
    return made


@pytest.fixture
def made(built, tmp_path):
    Project(built.root.parent).copy(tmp_path / "all")
    return Project(tmp_path / "all/tiny")


def with_test(made, body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return made.write(
        {"tests/test_more.py": f"import os, pathlib, subprocess, time\ndef test_more():\n{lines}"}
    )


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("forgotten", "imported forgotten from the source's forgotten/__init__.py"),
        ("nameless.part", "imported nameless.part from the source's nameless/part.py"),
        ("space.left_out", "No module named 'space.left_out'"),
        ("tiny.left_out", "No module named 'tiny.left_out'"),
        (
            "tiny.needs_tool",
            "the wheel's tiny.needs_tool imports tool, which none of its dependencies brings",
        ),
        ("tiny.needs_pluggy", "the wheel's tiny.needs_pluggy imports pluggy"),
    ],
)
def test_a_module_that_users_could_not_import_fails(made, module, message):
    assert message in with_test(made, f"import {module}").nox("verify(min)", fails=True).stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("subprocess.check_call(['python', '-m', 'tiny'])", "tiny.__main__ imports tool"),
        ("subprocess.check_call(['python', 'tiny/left_out.py'])", "from the source's tiny/left_out.py"),
        (
            "import multiprocessing, tiny\n"
            "child = multiprocessing.Process(target=__import__, args=['tiny.needs_tool'])\nchild.start()\nchild.join()",
            "tiny.needs_tool imports tool",
        ),
    ],
    ids=["python -m", "a script", "a fork"],
)
def test_what_a_tests_child_uses_counts(made, body, message):
    assert message in with_test(made, body).nox("verify(min)", fails=True).stderr


def test_tests_within_the_package_run_from_the_source_against_the_wheel(made):
    made.replace("pyproject.toml", "cd {project} && python -m pytest tests", "pytest {project}/tiny/tests")
    (result,) = made.nox("verify(min)").report["results"]
    assert result["details"]["tests"] == {"passed": 1}
    assert result["notes"] == [
        "the source's package has space/left_out.py, tiny/left_out.py, which the wheel lacks"
    ]


def test_an_extra_under_test_cannot_hide_that_the_package_needs_it(made):
    made.append("pyproject.toml", 'extras = ["plots"]').append("tiny/__init__.py", "import extra")
    run = made.nox("wheels-linux verify(min)", fails=True)
    assert "tiny does not import without the wheel's extras: it needs extra" in run.stderr


def test_the_users_own_installation_of_the_project_is_not_on_the_tests_path(made, tmp_path):
    files = {"bin/tiny-cli": "#!/bin/sh\n", "lib/python3.12/site-packages/tiny-0.9.dist-info/RECORD": ""}
    programs = Project(tmp_path / "venv").write(files).root / "bin"
    (programs / "tiny-cli").chmod(0o755)
    with_test(made, "subprocess.check_call(['tiny-cli'])")
    assert (
        "FileNotFoundError"
        in made.nox("verify(min)", env={"PATH": f"{programs}:{os.environ['PATH']}"}, fails=True).stderr
    )


def test_helpers_extras_and_modules_for_testing_pass(made):
    imports = "import helper, testing_support, space.present, tiny.needs_extra, tiny.testing, tiny.optional"
    with_test(made, f"{imports}\nassert 'site-packages' in space.present.__file__")
    assert made.nox("verify(min)").report["results"][0]["details"]["tests"] == {"passed": 2}


def test_the_project_can_name_more_helpers(made):
    made.append("pyproject.toml", 'helpers = ["forgotten/", "tiny/needs_tool.py"]')
    assert with_test(made, "import forgotten, tiny.needs_tool").nox("verify(min)").report["passed"]


DESELECTING = '[pytest]\naddopts = -k "not more"\n'


def test_a_pytest_ini_that_git_ignores_has_no_effect(made):
    with_test(made, "assert 0").write({".gitignore": "pytest.ini", "pytest.ini": DESELECTING}).commit()
    assert "1 failed, 1 passed" in made.nox("verify(min)", fails=True).stderr


def test_a_pytest_ini_above_the_tests_has_no_effect(made, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "home/cache"))
    with_test(made, "assert 0").write({"../../home/pytest.ini": DESELECTING})
    with test_run.new_directory(run_of(made).source()) as place:
        command = [sys.executable, "-m", "pytest", place.source / "tests/test_more.py"]
        assert (
            "1 failed"
            in subprocess.run(command, cwd=place.working_folder, capture_output=True, text=True).stdout
        )


def test_a_passed_pytest_addopts_has_no_effect(made):
    run = with_test(made, "assert 0").nox("verify(min)", env={"PYTEST_ADDOPTS": '-k "not more"'}, fails=True)
    assert "1 failed, 1 passed" in run.stderr
    assert "the tests do not get your PYTEST_ADDOPTS" in run.stderr


def test_the_tests_get_no_variable_of_the_shell_that_the_project_does_not_name(made):
    names = ["TINY_NO_EXTENSIONS", "LD_LIBRARY_PATH", "DB_PASS"]
    with_test(made, f"assert not os.environ.keys() & {names}\nassert os.environ['HOME']")
    assert made.nox("verify(min)", env=dict.fromkeys(names, "/from/the/shell")).report["passed"]


def test_a_pass_is_not_reused_once_a_passed_variable_has_changed(made):
    made.replace("pyproject.toml", '["PYTEST_ADDOPTS"]', '["LENIENT"]')
    with_test(made, "assert os.environ.get('LENIENT')").nox("verify(min)", env={"LENIENT": "1"})
    assert "1 failed, 1 passed" in made.nox("verify(min)", fails=True).stderr


def test_an_edit_to_an_installed_file_reaches_no_later_run(made):
    with_test(
        made, "import tool\nassert not hasattr(tool, 'edited')\nopen(tool.__file__, 'a').write('edited = 1')"
    )
    made.nox("verify(min)")
    assert made.nox("verify(latest)").report["passed"]


def test_each_run_has_its_own_copy_outside_the_checkout(made):
    body = (
        f"assert not __file__.startswith({str(made.root)!r})\npathlib.Path(__file__).with_name('out').mkdir()"
    )
    assert [result["outcome"] for result in with_test(made, body).nox("verify").report["results"]] == [
        "passed"
    ] * 2


def is_running(seconds):
    return subprocess.run(["pgrep", "-fx", f"sleep {seconds}"], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("seconds", "how"), [(981, "start_new_session=True"), (982, "env={'PATH': os.defpath}")]
)
def test_a_process_that_a_test_leaves_is_ended(made, seconds, how):
    quiet = "stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL"
    with_test(made, f"subprocess.Popen(['sleep', '{seconds}'], {quiet}, {how})").nox("verify(min)")
    assert not is_running(seconds)


def test_a_tests_daemon_is_ended_when_the_run_is_stopped(made):
    child = with_test(made, "subprocess.run(['sleep', '983'], start_new_session=True)").start("verify(min)")
    while not is_running(983):
        assert child.poll() is None
        time.sleep(0.05)
    child.send_signal(signal.SIGTERM)
    child.communicate()
    assert not is_running(983)


def test_the_next_run_recovers_when_uvs_cache_has_lost_files(made):
    name = f"lost_{os.urandom(4).hex()}"
    wheels.wheel(made.root.parent / "links", {f"{name}.py": ""}, name="wheelyard_test_tool", version="2")
    with_test(made, f"import {name}").nox("verify(min)")
    (unpacked,) = cache.root().glob(f"uv/archive-v*/*/{name}.py")
    unpacked.unlink()
    (result,) = made.nox("verify(min)", "--force").report["results"]
    assert "it ran twice, as the cache was damaged" in result["notes"][0]


def test_a_module_that_turns_the_gil_back_on_fails_unless_accepted(tiny):
    module = MODULE.replace("Py_MOD_GIL_NOT_USED", "Py_MOD_GIL_USED")
    made = tiny(CPU + UNITTEST, pythons=("3.14t",), files={"module.c": module})
    assert "tiny._tiny turns the GIL back on" in made.nox("wheels-linux verify(min)", fails=True).stderr
    run = made.append("pyproject.toml", "accept-gil = true").nox("wheels-linux verify status")
    assert "turns the GIL back on, which is accepted" in run.stderr


def test_a_failure_in_another_languages_report_fails_the_preset(tiny):
    report = "<testsuite><testcase/><testcase><failure/></testcase></testsuite>"
    table = f"[tool.wheelyard.native.release.tests.other]\ncommand = \"echo '{report}' > {{junit}}\"\n"
    run = tiny(CPU + table, files={"CMakePresets.json": presets()}).nox("native", fails=True)
    assert "1 of the other tests failed, though their command exited with 0" in run.stderr
