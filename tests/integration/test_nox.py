"""Through real Nox."""

import subprocess
import sys

import pytest

from support.projects import CPU, PYPROJECT, ROOT
from wheelyard import cli


def test_listing_starts_no_process_and_imports_none_of_the_work():
    code = (
        "import sys, nox\n"
        "sys.addaudithook(lambda event, args: event == 'subprocess.Popen' and sys.exit(f'started {args}'))\n"
        "try: nox.main()\n"
        "finally: print([name for name in sys.modules if name.startswith(('wheelyard.building', 'rich'))])"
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


def test_a_suggested_command_has_the_prefix(tiny):
    made = tiny(files={"noxfile.py": "import wheelyard\nwheelyard.register(prefix='wy-')\n"})
    assert "Run `nox -s wy-wheels-linux`." in made.nox("wy-status", fails=True).stderr


@pytest.fixture
def made(tiny):
    """A project that has not yet met wheelyard."""
    project = tiny().write({"pyproject.toml": PYPROJECT})
    (project.root / "noxfile.py").unlink()
    return project


def test_init_takes_a_prefix_when_a_sessions_name_is_taken(made):
    noxfile = "import nox\n\n@nox.session(python=False)\ndef docs(session):\n    print('theirs')\n"
    init(made.write({"noxfile.py": noxfile}))
    assert made.nox("docs").stdout.split() == ["theirs"]
    assert made.nox("wy-status", fails=True).report["session"] == "status"


def test_ci_warns_of_a_noxfile_that_works_only_here(made):
    cli.main(["init", "--offline", str(made.root), "--requirement", "wheelyard @ file:///somewhere"])
    made.replace("pyproject.toml", "pull-requests", 'install = ["./wheelyard"]\npull-requests')
    assert "so Nox cannot start in CI" in made.nox("ci").stderr


def init(made):
    assert (
        cli.main(["init", "--offline", str(made.root), "--requirement", "wheelyard @ file:///somewhere"]) == 0
    )
