"""Whatever goes wrong, the result is right or the error is clear, and the next run recovers."""

import json
import signal
import time

import pytest

from support.projects import is_running

# As Ninja starts each command.
IN_A_GROUP_OF_ITS_OWN = 'python -c \'import subprocess; subprocess.run(["sleep", "987"], process_group=0)\''


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_running(quick, route, number):
    made = quick(files={"build.sh": IN_A_GROUP_OF_ITS_OWN})
    child = made.start("wheels-linux", route, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: is_running("sleep", 987) or child.poll() is not None)
    assert child.poll() is None, child.communicate()[1]
    child.send_signal(number)
    assert "Traceback" not in child.communicate()[1] and child.returncode
    wait_for(lambda: not is_running("sleep", 987))
    assert not made.wheels


def test_a_kill_in_any_phase_is_recovered_from(quick):
    made = quick(sdist=True)
    for phase in (
        "sdist: building",
        "building (local)",
        "repairing",
        "auditing",
        "sdist: packing",
        ": testing",
    ):
        child = made.start(
            "wheels-linux sdist verify", "--force" if phase in ("repairing", "auditing") else ""
        )
        assert any(phase in line for line in child.stderr), phase
        time.sleep(0.01 if phase in ("auditing", "sdist: packing") else 0.2)
        child.kill()
        child.communicate()
    made.nox("wheels-linux sdist verify status")
    assert made.evaluate() == "42" and not list(made.wheelhouse.rglob("*.partial"))


def test_a_reader_that_goes_away_does_not_fail_the_build(quick):
    made = quick()
    child = made.start("wheels-linux")
    child.stderr.close()
    assert json.loads(child.stdout.read())["passed"]
    child.wait()


def test_two_runs_at_once_in_one_project_and_in_two(quick, tmp_path):
    first = quick(sdist=True)
    second = first.copy(tmp_path / "second")
    children = [made.start("wheels-linux", "--reuse") for made in (first, first, second)]
    reports = [json.loads(child.communicate()[0]) for child in children]
    assert sorted(report["cells"][0]["reused"] for report in reports) == [False, False, True]
    assert first.wheels[0].read_bytes() == second.wheels[0].read_bytes()


def test_damaged_records_and_work_trees_are_made_again(quick):
    made = quick(sdist=True)
    made.build()
    before = made.wheels[0].read_bytes()
    for path in [*made.root.glob(".wheelyard/**/*.json"), *made.wheelhouse.glob("records/*")]:
        path.write_text('{"half')
    assert made.build().built and made.wheels[0].read_bytes() == before
