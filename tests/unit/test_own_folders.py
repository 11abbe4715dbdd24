"""wheelyard, and the hooks that it runs, write only in its own folders."""

import subprocess
import sys

import pytest

from support.projects import Project
from support.records import RecordFactory
from support.runs import run_session
from wheelyard.base import landlock
from wheelyard.base.errors import Unavailable
from wheelyard.project import options
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings

CELL = "cp312-linux-cpu"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("session", ["status", "wheels-linux", "clean"])
@pytest.mark.parametrize("name", ["index.html", "records/2026.json", "logs/a.log", ".gitignore"])
def test_a_wheelhouse_with_someone_elses_files_is_refused_untouched(fake_builds, tmp_path, session, name):
    theirs = Project(tmp_path / "theirs").write({name: "{}"}).root
    before = contents(theirs)
    result = run_session(fake_builds().made, session, ["--wheelhouse", theirs])
    assert f"has files that wheelyard did not write: {name.partition('/')[0]}" in result.data["error"]
    assert contents(theirs) == before


@pytest.mark.parametrize("exists", [False, True], ids=["new", "empty"])
def test_a_new_or_empty_folder_becomes_a_wheelhouse_though_no_record_is_in_it(tiny, tmp_path, exists):
    made, folder = tiny(), tmp_path / "out"
    if exists:
        folder.mkdir()
    results = [run_session(made, "status", ["--wheelhouse", folder]) for _ in range(2)]
    assert [result.data.get("error") for result in results] == [None, None]


def test_a_wheelhouse_that_came_without_its_hidden_files_is_known_by_its_records(tiny, tmp_path):
    made, given = tiny(), ["--wheelhouse", tmp_path / "out"]
    RecordFactory(made, given).everything()
    assert run_session(made, "status", given).passed


@pytest.mark.parametrize("folder", ["tiny/wheelhouse", "elsewhere"])
@pytest.mark.parametrize("name", ["notes.txt", "from-bob/a.whl", "records/2026.json"])
def test_someone_elses_incoming_folder_is_refused_untouched(tiny, tmp_path, folder, name):
    made, wheelhouse = tiny(), Project(tmp_path / folder).write({f"incoming/{name}": "theirs"}).root
    before = contents(wheelhouse)
    result = run_session(made, "status", ["--wheelhouse", wheelhouse])
    assert "is no job's wheelhouse" in result.data.get("error", "")
    assert contents(wheelhouse) == before


def test_no_job_is_merged_while_someone_elses_files_are_beside_it(tiny):
    made = tiny(files={"wheelhouse/incoming/theirs/a.txt": ""})
    RecordFactory(made, ["--wheelhouse", made.wheelhouse / "incoming/job"]).everything()
    before = contents(made.wheelhouse)
    assert not run_session(made, "status").passed
    assert contents(made.wheelhouse) == before


@pytest.mark.parametrize("part", ["incoming", "incoming/job"])
def test_a_jobs_wheelhouse_is_merged(tiny, tmp_path, part):
    made, wheelhouse = tiny(), tmp_path / "out"
    RecordFactory(made, ["--wheelhouse", wheelhouse / part]).everything()
    assert run_session(made, "status", ["--wheelhouse", wheelhouse]).passed
    assert not (wheelhouse / "incoming").exists()


@pytest.mark.parametrize("folder", ["tiny/wheelhouse", "elsewhere"])
def test_an_ignore_file_in_the_wheelhouse_is_never_overwritten(tiny, tmp_path, folder):
    made, wheelhouse = tiny(), Project(tmp_path / folder).write({".gitignore": "*.whl\n"})
    RecordFactory(made, ["--wheelhouse", wheelhouse.root]).everything()
    assert run_session(made, "status", ["--wheelhouse", wheelhouse.root]).passed
    assert wheelhouse.read(".gitignore") == "*.whl\n"


@pytest.mark.needs_git
def test_git_ignores_all_that_a_run_writes(tiny):
    made = tiny().commit()
    run_session(made, "status")
    assert (made.wheelhouse / "report.html").exists()
    assert made.git("status", "--porcelain") == ""


@pytest.fixture
def without_landlock(monkeypatch):
    monkeypatch.setattr(landlock, "is_available", lambda: False)


def test_without_landlock_a_hook_is_unavailable(without_landlock, tmp_path):
    with pytest.raises(Unavailable, match=r"(?s)before-test was written for a container.*--unconfined-hooks"):
        cibuildwheel.confinement(options.parse([]), "before-test", [tmp_path])


@pytest.mark.parametrize("has_landlock", [False, True])
def test_unconfined_hooks_runs_a_hook_as_it_is(monkeypatch, tmp_path, has_landlock):
    monkeypatch.setattr(landlock, "is_available", lambda: has_landlock)
    assert cibuildwheel.confinement(options.parse(["--unconfined-hooks"]), "before-test", [tmp_path]) == []


@pytest.mark.skipif(sys.platform != "linux", reason="the local route needs Linux")
@pytest.mark.parametrize(
    ("settings", "given", "outcome"),
    [
        ({"before_build": "make"}, "", "skipped"),
        ({"environment": "A=$(make)"}, "", "skipped"),
        ({"environment": "A=`make`"}, "", "skipped"),
        ({"environment": "A=$HOME"}, "", "passed"),
        ({"before_build": "make"}, "--unconfined-hooks", "passed"),
    ],
)
def test_without_landlock_a_cell_that_would_run_a_command_is_skipped(
    fake_builds, without_landlock, monkeypatch, settings, given, outcome
):
    monkeypatch.setattr(cibuildwheel, "settings", lambda run, cell: CibuildwheelSettings(**settings))
    builds = fake_builds()
    assert builds.run(given)[CELL].outcome == outcome
    assert bool(builds.jobs) is (outcome == "passed")


@pytest.fixture
def confined(tmp_path):
    """Runs Python code as a hook in `own/`, which has `theirs/kept` beside it."""
    if not landlock.is_available():
        pytest.skip("this system has no Landlock")
    own = Project(tmp_path).write({"own/a": "", "theirs/kept": "kept"}).root / "own"

    def run(code):
        words = cibuildwheel.confinement(options.parse([]), "before-build", [own])
        command = [*words, sys.executable, "-S", "-c", f"import os, tempfile; {code}"]
        return subprocess.run(command, cwd=own, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "code",
    [
        "open('../theirs/new', 'w')",
        "open('../theirs/kept', 'a').write('more')",
        "os.remove('../theirs/kept')",
        "os.mkdir('../theirs/folder')",
    ],
)
def test_a_confined_hook_cannot_write_outside_its_folders(confined, tmp_path, code):
    done = confined(code)
    assert (done.returncode, "PermissionError" in done.stderr) == (1, True)
    assert contents(tmp_path / "theirs") == {tmp_path / "theirs/kept": b"kept"}


def test_a_confined_hook_reads_anywhere_and_writes_in_its_folders(confined, tmp_path):
    confined("open(os.devnull, 'w'); open('new', 'w').write(open('../theirs/kept').read())")
    assert (tmp_path / "own/new").read_text() == "kept"


def test_a_confined_hook_has_a_temporary_folder_within_its_own(confined, tmp_path):
    assert confined("print(tempfile.mkdtemp())").stdout.startswith(str(tmp_path / "own/tmp-"))


def test_a_confined_hook_that_fails_keeps_its_exit_code_and_names_the_way_out(confined):
    done = confined("raise SystemExit(7)")
    assert (done.returncode, "--unconfined-hooks" in done.stderr) == (7, True)
