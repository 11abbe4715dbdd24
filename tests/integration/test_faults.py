"""Whatever goes wrong, the result is right or the error is clear, and the next run recovers."""

import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import servers
from support.projects import CMAKE, CPU, UNITTEST, Project, need


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stalled():
    return subprocess.run(["pgrep", "-fx", "sleep 987"], capture_output=True).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_running(tiny, route, number):
    made = tiny(
        files={
            "CMakeLists.txt": CMAKE + "if(STALL)\n  add_custom_target(stall ALL COMMAND sleep 987)\nendif()\n"
        }
    )
    child = made.start(
        "wheels-linux", f"{route} -DSTALL=1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_for(lambda: stalled() or child.poll() is not None)
    child.send_signal(number)
    assert "Traceback" not in child.communicate()[1] and child.returncode
    wait_for(lambda: not stalled())
    assert not made.wheels


def test_a_kill_in_any_phase_is_recovered_from(tiny):
    made = tiny()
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


def test_a_full_disk_is_named(tiny, tmp_path):
    (small := tmp_path / "small").mkdir()
    need(
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150k", "tmpfs", small]).returncode == 0,
        "the right to mount",
    )
    try:
        made = Project.tiny(small / "tiny")
        assert "Free some space" in made.build(fails=True).stderr and not made.wheels
        subprocess.run(["mount", "-o", "remount,size=200m", small], check=True)
        made.nox("wheels-linux verify status")
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)


def test_a_reader_that_goes_away_does_not_fail_the_build(tiny):
    made = tiny()
    child = made.start("wheels-linux")
    child.stderr.close()
    assert json.loads(child.stdout.read())["passed"]
    child.wait()


def test_two_runs_at_once_in_one_project_and_in_two(tiny, tmp_path):
    first = tiny()
    second = first.copy(tmp_path / "second")
    children = [made.start("wheels-linux", "--reuse") for made in (first, first, second)]
    reports = [json.loads(child.communicate()[0]) for child in children]
    assert sorted(report["cells"][0]["reused"] for report in reports) == [False, False, True]
    assert first.wheels[0].read_bytes() == second.wheels[0].read_bytes()


def test_damaged_records_and_work_trees_are_made_again(tiny):
    made = tiny()
    made.build()
    before = made.wheels[0].read_bytes()
    for path in [*made.root.glob(".wheelyard/**/*.json"), *made.wheelhouse.glob("records/*")]:
        path.write_text('{"half')
    assert made.build().built and made.wheels[0].read_bytes() == before


def test_an_ordinary_user_with_a_read_only_tree_a_new_cache_damage_and_no_network():
    """One test, since each of these needs a cache of its own."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        made, cache = Project.tiny(home / "tiny", CPU + UNITTEST), home / "own/cache"
        made.env |= {"HOME": str(home / "own"), "WHEELYARD_CACHE": str(cache)}
        (home / "own").mkdir()
        subprocess.run(["chmod", "-R", "a-w,a+rX", made.root], check=True)
        options = ["--wheelhouse", home / "own/wheelhouse"]
        if os.getuid() == 0:
            # The user may read root's files, as this Python may be among them, but can write only its own.
            home.chmod(0o755)
            os.chown(home / "own", 65534, 65534)
            reading = "+dac_read_search"
            made.launcher = [
                "setpriv",
                "--reuid=65534",
                "--regid=65534",
                "--clear-groups",
                f"--inh-caps={reading}",
                f"--ambient-caps={reading}",
            ]
        assert "--wheelhouse DIR" in made.build(fails=True).stderr
        made.nox("wheels-linux verify status", options)
        next(cache.glob("store/gcc-*/libexec/gcc/*/*/cc1")).write_bytes(b"")
        assert "was damaged" in made.build([*options, "--force", "-DCMAKE_C_FLAGS=-O1"]).stderr
        closed = f"http://127.0.0.1:{servers.free_port()}"
        offline = dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), closed) | {
            "NO_PROXY": "",
            "no_proxy": "",
            "UV_HTTP_RETRIES": "0",
        }
        made.nox("wheels-linux verify status", [*options, "--force"], env=offline)
        sizes = made.nox("clean", [*options, "--free", "objects", "--free", "tools"]).report["sizes"]
        assert sizes["tools"] > 1e8 and not list(cache.glob("store/*"))
        assert made.build([*options, "--force"]).built
        subprocess.run(["chmod", "-R", "u+w", made.root], check=True)
