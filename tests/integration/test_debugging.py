"""What a user does after a failure: read the last lines, rerun, watch the tools, run one test, open a shell."""

import shlex
import signal

import pytest

from support.projects import CPU, LINUX, NO_SDIST, UNITTEST, Project, backends
from wheelyard.base import errors

TWO_TESTS = """\
import unittest

import tiny


class Test(unittest.TestCase):
    def test_good(self):
        self.assertEqual(tiny.answer(), 42)

    def test_bad(self):
        self.assertEqual(tiny.answer(), 43)
"""
BROKEN = {"core/core.c": "int answer(void) { return undeclared_name; }\n"}
CANNOT_BE_BUILT = '[tool.wheelyard.linux.ppc]\nplatform = "manylinux_2_28_ppc64le"\n'


@pytest.fixture(scope="module")
def failing_test(tmp_path_factory):
    made = Project.quick(tmp_path_factory.mktemp("failing"), files={"tests/test_tiny.py": TWO_TESTS})
    made.build()
    return made


def run_last_line(made, run, *more, **keywords):
    nox, flag, *words = shlex.split(run.stderr.splitlines()[-1].removeprefix("Next: "))
    assert (nox, flag) == ("nox", "-s")
    split = words.index("--") if "--" in words else len(words)
    return made.nox(" ".join(words[:split]), [*words[split + 1 :], *more], **keywords)


def test_a_compile_error_is_shown_once_and_ends_with_its_command(quick):
    made = quick(pythons=("3.12", "3.13"), files=BROKEN)
    run = made.nox("wheels-linux verify", "-DEXTRA=1", fails=True)
    assert run.stderr.count("error: cp312-linux-cpu: the build failed") == 1
    assert run.stderr.count("error: cp313-linux-cpu: as for cp312-linux-cpu") == 1
    assert run.stderr.index("error: cp312") < run.stderr.index("cp313-linux-cpu: building")
    assert "did not build" not in run.stderr
    assert run.stderr.splitlines()[-1].strip() == (
        "nox -s wheels-linux -- --backend linux.cpu --python 3.12 --cmake-arg -DEXTRA=1"
    )
    again = run_last_line(made, run, fails=True)
    assert list(again.cells) == ["cp312-linux-cpu"] and "undeclared_name" in again.stderr


def test_fail_fast_starts_no_more_steps_in_any_session(quick):
    made = quick(
        backends(a="", b='environment.CFLAGS = "-Dundeclared_name=1"') + UNITTEST,
        pythons=("3.12", "3.13"),
        files=BROKEN,
    )
    made.build("--backend b --python 3.12")
    run = made.nox("wheels-linux verify", "--fail-fast --reuse", fails=True)
    assert run.cells["cp312-linux-a"]["outcome"] == "failed"
    assert run.cells["cp313-linux-a"]["message"] == "--fail-fast: cp312-linux-a had failed"
    assert "cp313-linux-a: building" not in run.stderr and ": testing" not in run.stderr


def test_a_failure_is_shown_while_other_tests_run_and_again_after_ctrl_c(quick):
    waits = '[tool.wheelyard.verify.scenarios.latest]\ncommand = "sleep 600"\n'
    made = quick(CPU + UNITTEST + waits, files={"tests/test_tiny.py": TWO_TESTS})
    made.build()
    child = made.start("verify", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert any(line.startswith("error: cp312-linux-cpu min: the tests failed") for line in child.stderr)
    child.send_signal(signal.SIGINT)
    afterwards = child.stderr.read()
    assert child.wait() and "error: cp312-linux-cpu min: the tests failed" in afterwards


def test_scenarios_with_one_environment_run_the_tests_once(quick, tmp_path):
    count = tmp_path / "count"
    made = quick(CPU + UNITTEST + "scenarios.other.environment.A = 1\n")
    made.append("tests/test_tiny.py", f"open({str(count)!r}, 'a').write('+')")
    results = made.nox("wheels-linux verify status").scenarios
    assert {name: result["details"]["same_as"] for name, result in results.items()} == {
        "min": "",
        "latest": "min",
        "other": "",
    }
    assert count.read_text() == "++"
    made.append("tests/test_tiny.py", "os.environ['WHEELYARD_SCENARIO']").nox("verify")
    assert count.read_text() == "+++++"


def test_a_script_that_setup_py_runs_is_quoted():
    traceback = ["Traceback (most recent call last):", *['  File "setup.py", line 4'] * 20]
    ending = "subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1."
    assert errors.relevant_lines(["libfoo is missing", *traceback, ending]) == f"libfoo is missing\n{ending}"


def test_a_failing_test_ends_with_a_command_for_one_scenario(failing_test):
    run = failing_test.nox("verify", fails=True)
    assert '"verify(min)"' in run.stderr.splitlines()[-1]
    results = run_last_line(failing_test, run, fails=True).report["results"]
    assert [result["details"]["scenario"] for result in results] == ["min"]
    assert failing_test.nox("status", fails=True).stderr.splitlines()[-1] == run.stderr.splitlines()[-1]


def test_a_skip_is_explained_once_and_the_next_command_passes(quick):
    made = quick(CPU + CANNOT_BE_BUILT + UNITTEST, pythons=("3.12", "3.13"))
    run = made.build()
    reason = run.cells["cp312-linux-ppc"]["message"]
    assert run.stderr.count(reason) == 1 and run.stderr.count("Running session") == 1
    assert "Built 2 wheels in wheelhouse." in run.stderr
    assert "Skipped cp312-linux-ppc, cp313-linux-ppc: " in run.stderr
    assert set(run_last_line(made, run).states.values()) == {"passed"}


def test_test_args_run_one_test_and_leave_no_record(failing_test):
    records = sorted((failing_test.wheelhouse / "records").rglob("*"))
    run = failing_test.nox("verify", ["--test-args", "-k", "--test-args", "test_good"])
    assert {result["outcome"] for result in run.report["results"]} == {"passed"}
    assert sorted((failing_test.wheelhouse / "records").rglob("*")) == records


def test_the_build_can_be_mended_in_its_shell_which_leaves_no_wheel(tiny, route):
    made = tiny(NO_SDIST + LINUX + 'linux.cpu.environment.COLOUR = "teal"\n' + UNITTEST, files=BROKEN)
    typed = (
        "sed -i s/undeclared_name/1/ core/core.c\n"
        'cmake --build "$WHEELYARD_BUILD_DIR" > /dev/null && echo "mended $COLOUR $(python -V)"\n'
    )
    run = made.build(f"{route} --shell", typed=typed)
    assert "The build failed." in run.stderr and "mended teal Python 3.12" in run.stdout
    assert made.read("core/core.c") == BROKEN["core/core.c"]
    assert made.nox("status", fails=True).states == {("cp312-linux-cpu", "build"): "missing"}


def test_the_tests_shell_has_the_wheel_and_leaves_no_record(quick, route):
    made = quick(CPU + UNITTEST)
    if "cibuildwheel" in route:
        route += " --test-in container"
    typed = "python -c \"import tiny; print('got', tiny.answer(), '$WHEELYARD_SCENARIO')\"\n"
    run = made.nox("wheels-linux verify(min)", f"{route} --shell", typed=typed)
    assert "got 42 min" in run.stdout and "python -m unittest discover" in run.stderr
    assert made.nox("status", route, fails=True).states["cp312-linux-cpu", "min"] == "missing"


@pytest.mark.parametrize(
    ("sessions", "options", "said"),
    [
        ("wheels-linux", "--shell", "--backend linux.cpu --python 3.12"),
        ("wheels-linux", "--sanitize memory", "Valid: address, undefined, thread"),
        ("wheels-linux", "--sanitize address,thread", "one after the other"),
        ("status", "--shell", "--shell is only for wheels-*, verify"),
        ("verify publish", "--test-args x", "publish takes neither"),
        ("verify", "-k one", "goes after --test-args"),
        ("verify", "--pyton 3.12", 'Did you mean "--python"'),
    ],
)
def test_a_misused_option_says_what_to_type(tiny, sessions, options, said):
    assert said in tiny(pythons=("3.12", "3.13")).nox(sessions, options, fails=True).stderr
