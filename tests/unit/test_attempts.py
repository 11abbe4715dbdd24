"""Many attempts at one thing, from many places, and what the gate says beside a pass."""

import datetime
import itertools
import shutil

import pytest

from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.records.folder import Attempts
from wheelyard.records.record import Place, VerifyRecord
from wheelyard.release import gate

CELL = "cp312-linux-cpu"
LAPTOP, OTHER, RELEASED = Place("laptop"), Place("other"), Place()
JOB, ITS_TWIN, ITS_RERUN = Place("job", "1.1", "a"), Place("job", "1.1", "b"), Place("job", "1.2", "c")


@pytest.mark.parametrize(
    ("first_failed", "then_passed", "blocks"),
    [
        (LAPTOP, LAPTOP, False),
        (LAPTOP, OTHER, True),
        (JOB, JOB, False),
        (JOB, ITS_RERUN, False),
        (JOB, ITS_TWIN, True),
        (JOB, LAPTOP, True),
        (RELEASED, LAPTOP, False),
    ],
)
def test_only_its_own_place_overrules_a_failure(first_failed, then_passed, blocks):
    failure = VerifyRecord(subject="x", place=first_failed)
    attempts = Attempts([VerifyRecord(subject="x", outcome="passed", place=then_passed), failure])
    assert (attempts.failures, attempts.earlier_failures) == (([failure], []) if blocks else ([], [failure]))


@pytest.fixture
def made(tiny):
    return RecordFactory(tiny()).everything().made


@pytest.fixture
def at(made, monkeypatch):
    """A record factory for another place, which may have a wheelhouse of its own."""

    def factory(place, wheelhouse=None):
        if wheelhouse:
            shutil.copytree(made.wheelhouse, wheelhouse, copy_function=shutil.copyfile)
        with monkeypatch.context() as patch:
            patch.setenv("WHEELYARD_PLACE", place)
            return RecordFactory(made, ["--wheelhouse", wheelhouse] if wheelhouse else "")

    return factory


def check(made, column="min", options=""):
    return gate.evaluate(run_of(made, options)).rows[CELL][column]


def test_the_order_of_a_merge_never_matters(made, at, tmp_path):
    folders = [tmp_path / name for name in ("fails", "passes", "skips")]
    for folder, outcome in zip(folders, ("failed", "passed", "skipped"), strict=True):
        at(folder.name, folder).test(CELL, "min", outcome=outcome)
    for number, order in enumerate(itertools.permutations(folders)):
        for folder in order:
            shutil.copytree(folder, tmp_path / str(number), dirs_exist_ok=True, copy_function=shutil.copyfile)
        merged = check(made, options=["--wheelhouse", tmp_path / str(number)])
        assert (merged.state, merged.record.place.name) == ("failed", "fails")


def test_a_failure_elsewhere_says_where_and_which_file(made, at):
    at("old laptop").test(CELL, "min", outcome="failed")
    failed = check(made)
    assert "That was in old laptop" in failed.remedy
    (made.wheelhouse / failed.remedy.rpartition("delete ")[2].removesuffix(".")).unlink()
    assert check(made).state == "passed"


def test_a_build_that_failed_elsewhere_blocks(made, at):
    at("other").wheel(CELL, outcome="failed")
    RecordFactory(made).wheel(CELL)
    assert check(made, "build").state == "failed"


def test_a_failure_of_an_earlier_source_does_not_block(made, at):
    at("other").test(CELL, "min", outcome="failed")
    RecordFactory(made.append("module.c", "")).everything()
    assert check(made).label == "passed"


def test_of_two_places_wheels_the_one_that_is_there_counts(made, at, tmp_path):
    at("other", tmp_path / "other").wheel(CELL, files={"differs.py": ""})
    shutil.copytree(
        tmp_path / "other/records",
        made.wheelhouse / "records",
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    assert gate.evaluate(run_of(made)).passed


@pytest.mark.parametrize(("again_in", "state"), [("other", "passed"), ("a third", "unreadable")])
def test_a_damaged_record_blocks_until_its_place_has_run_again(made, at, again_in, state):
    other = at("other")
    other.test(CELL, "min")
    other.files("records/verify-*-min-*")[-1].write_text("{")
    at(again_in).test(CELL, "min")
    assert check(made).state == state


def test_a_rerun_of_a_ci_job_goes_green_and_is_flaky(made, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    for attempt, outcome in (("1", "failed"), ("2", "passed")):
        monkeypatch.setenv("GITHUB_RUN_ATTEMPT", attempt)
        monkeypatch.setenv("RUNNER_NAME", f"runner {attempt}")
        RecordFactory(made).test(CELL, "min", outcome=outcome)
    assert (check(made).label, check(made).blocks) == ("passed (flaky)", False)


def days_ago(days):
    return (datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days)).isoformat()


def flaky(records):
    records.test(CELL, "min", outcome="failed", message="the tests failed")
    records.test(CELL, "min")


ACCEPTED = {"id": "too-large", "file": "a", "message": "", "severity": "accepted", "remedy": ""}
SHOWN = {
    "flaky: it passed only after an attempt in which the tests failed": flaky,
    "tests: 2 skipped, 1 deselected": lambda r: r.test(
        CELL, "min", tests={"passed": 1, "skipped": 2, "deselected": 1}
    ),
    "it took another route": lambda r: r.wheel(CELL, notes=["it took another route"]),
    "too-large is accepted": lambda r: r.wheel(CELL, findings=[ACCEPTED]),
    "a later attempt was skipped: no network": lambda r: r.test(
        CELL, "latest", outcome="skipped", message="no network"
    ),
    "result is 3 days old": lambda r: r.test(CELL, "latest", finished=days_ago(3)),
    "result is 730 days old. Newer releases may break": lambda r: r.test(
        CELL, "latest", finished=days_ago(730)
    ),
}


@pytest.mark.parametrize("text", SHOWN)
def test_status_the_report_and_the_summary_show_what_a_pass_leaves_out(
    made, text, capsys, monkeypatch, tmp_path
):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    SHOWN[text](RecordFactory(made))
    assert run_session(made, "status").passed
    assert text in capsys.readouterr().err
    assert text in made.read("wheelhouse/report.html")
    assert text in (tmp_path / "summary").read_text("utf-8")


@pytest.mark.parametrize(
    ("scenario", "days", "warns"), [("latest", 6, False), ("latest", 8, True), ("min", 99, False)]
)
def test_only_a_result_with_the_newest_releases_grows_old(made, scenario, days, warns):
    RecordFactory(made).test(CELL, scenario, finished=days_ago(days))
    assert bool(gate.evaluate(run_of(made)).age_warning) is warns
