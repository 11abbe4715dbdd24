"""A stale result, and a test that runs again, name what changed."""

import dataclasses

import pytest

from support.runs import run_of, run_session
from wheelyard.records import staleness, step_keys, steps, workspace
from wheelyard.records.keys import Key
from wheelyard.records.record import DocsRecord, VerifyRecord
from wheelyard.release import gate

CELL = "cp312-linux-cpu"


def source(**files):
    return Key.of_source(str(files), files)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (source(a="1"), source(a="1"), ""),
        (source(a="1", b="1"), source(a="2", c="1"), "a and 2 more files changed"),
        (source(a="1", b="1"), source(a="2", b="2"), "a and b changed"),
        (Key({"source": "1"}), source(a="2"), "the source changed"),
        (Key({"dependency:numpy": "2.5.4"}), Key({"dependency:numpy": "2.5.5"}), "numpy 2.5.4 to 2.5.5"),
        (Key({"test-requirement:a": "1"}), Key({"test-requirement:b": "2"}), "b 2 is new, a is gone"),
        (Key.of({"zlib": 1}, "dependency"), Key.of({"zlib": 2}, "dependency"), "the dependency zlib changed"),
        (Key(), Key({"platform": "1", "setting:platform": "1"}), "the platform changed"),
        (Key(), Key({"passed:A": "1", "passed:B": "1"}), "the variable A and the variable B changed"),
        (Key(), Key({"define:{A}": "1"}), "the define {A} changed"),
        (Key(), Key({"from-a-later-release:x": "1"}), "from-a-later-release:x changed"),
    ],
)
def test_a_difference_is_put_in_words(old, new, expected):
    assert staleness.describe_changes(old, new) == expected


@pytest.fixture
def built(fake_builds):
    builds = fake_builds("defines.FAST = true")
    builds.run()
    return builds


def reason(made, options=""):
    return gate.evaluate(run_of(made, options)).checks[0].reason


def test_a_build_gives_no_reason_for_running_again(built):
    built.made.append("module.c", "")
    assert built.run()[CELL].why == ""


def test_a_stale_wheel_names_the_files(built):
    built.made.write({"core/a.c": "", "core/b.c": "", "core/c.c": ""})
    assert reason(built.made) == "core/a.c and 2 more files changed"


def test_a_stale_wheel_names_the_setting(built):
    assert reason(built.made, "-DOTHER=1") == "the -D options changed"
    built.made.replace("pyproject.toml", "FAST = true", "FAST = false")
    assert reason(built.made) == "pyproject.toml changed; the define FAST changed"


def test_another_machine_names_the_file_that_a_job_had(fake_builds, tmp_path):
    builds = fake_builds()
    elsewhere = builds.made.copy(tmp_path / "elsewhere")
    builds.made.write({"generated.h": ""})
    builds.run()
    (elsewhere.wheelhouse / "incoming").mkdir(parents=True)
    builds.made.wheelhouse.rename(elsewhere.wheelhouse / "incoming/job")
    workspace.merge_incoming(elsewhere.wheelhouse)
    assert reason(elsewhere) == "generated.h changed"


def test_what_made_a_wheel_stale_is_in_the_report(built):
    built.made.write({"reported.c": ""})
    assert run_session(built.made, "status").data["checks"][0]["reason"] == "reported.c changed"
    assert "reported.c changed" in built.made.read("wheelhouse/report.html")


def run_steps(made, kind, options=""):
    """Two steps that depend on the source alone. Gives the records of those that were not skipped."""
    run = run_of(made, options)

    def step(subject):
        record = kind(subject=subject).with_cache_key(step_keys.source_bytes(run))

        def work(_):
            earlier, why = steps.find_reusable(run, record)
            return earlier or dataclasses.replace(record, why=why).finish()

        return steps.record_step(run, record, work)

    return [record for record in map(step, "ab") if record.is_new]


MAY_BE_SKIPPED = pytest.mark.parametrize("kind", [VerifyRecord, DocsRecord], ids=lambda kind: kind.step)


@MAY_BE_SKIPPED
def test_a_step_that_has_passed_with_the_same_inputs_is_skipped(tiny, kind):
    made = tiny()
    assert [record.why for record in run_steps(made, kind)] == ["", ""]
    assert run_steps(made, kind) == []


@MAY_BE_SKIPPED
def test_a_step_that_runs_again_records_why_and_says_so_once(tiny, kind, capsys):
    made, name = tiny(), f"for-{kind.step}.c"
    run_steps(made, kind)
    again = run_steps(made.write({name: ""}), kind)
    assert [record.why for record in again] == [f"{name} changed"] * 2
    assert capsys.readouterr().err.count(f"{kind.repeating}: {name} changed") == 1


def test_force_repeats_a_test_that_has_passed(tiny):
    made = tiny()
    run_steps(made, VerifyRecord)
    assert [record.why for record in run_steps(made, VerifyRecord, "--force")] == ["--force was given"] * 2
