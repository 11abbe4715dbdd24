"""What keeps the jobs of one CI run in step: the artifacts that they merge, and the tags that they see."""

import itertools

import pytest

from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.project import git
from wheelyard.records import step_keys

CELL = "cp312-linux-cpu"


@pytest.fixture
def made(tiny):
    return tiny("", top="linux.cpu = {}")


def hand_on(made, folder):
    """Take the wheelhouse away, as a job's artifact."""
    return made.wheelhouse.rename(folder)


def receive(made, **artifacts):
    (made.wheelhouse / "incoming").mkdir(parents=True)
    for name, folder in artifacts.items():
        folder.rename(made.wheelhouse / "incoming" / name)


@pytest.mark.parametrize("names", list(itertools.permutations("ab")))
@pytest.mark.parametrize("outcomes", [("failed", "passed"), ("passed", "failed")])
def test_the_later_attempt_decides_whatever_the_artifacts_are_called(made, tmp_path, names, outcomes):
    artifacts = {}
    for name, outcome in zip(names, outcomes, strict=True):
        records = RecordFactory(made).everything()
        records.tested_wheel(CELL, files={"built": outcome})
        records.test(CELL, "min", outcome=outcome)
        artifacts[name] = hand_on(made, tmp_path / name)
    receive(made, **artifacts)
    assert run_session(made, "status").passed is (outcomes[-1] == "passed")
    assert made.members()["built"].decode() == outcomes[-1]
    assert not (made.wheelhouse / "incoming").exists()


def test_an_only_artifact_may_come_with_no_folder_of_its_own(made, tmp_path):
    RecordFactory(made).everything()
    artifact = hand_on(made, tmp_path / "artifact")
    made.wheelhouse.mkdir()
    artifact.rename(made.wheelhouse / "incoming")
    assert run_session(made, "status").passed


def test_what_a_job_was_given_and_never_merged_is_dropped(made, tmp_path):
    RecordFactory(made).everything()
    whole = hand_on(made, tmp_path / "whole")
    (tmp_path / "early/incoming/records").mkdir(parents=True)
    (tmp_path / "early/incoming/records/stray.json").touch()
    receive(made, whole=whole, early=tmp_path / "early")
    assert run_session(made, "status").passed
    assert list(made.wheelhouse.rglob("stray.json")) == []


@pytest.mark.needs_git
@pytest.mark.parametrize("earlier", [[], ["v0.9"]])
def test_a_tag_that_is_pushed_during_a_run_does_not_change_the_source(made, monkeypatch, earlier):
    made.replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    made.replace("pyproject.toml", '"scikit-build-core"', '"scikit-build-core", "setuptools-scm"')
    made.commit()
    for tag in earlier:
        made.git("tag", tag)
    made.commit()

    def identity():
        return step_keys.for_sdist(run_of(made))

    at_the_start, seen = identity(), git.describe_tags(made.root)
    made.git("tag", "v1.0")
    assert identity() != at_the_start
    monkeypatch.setenv(git.TAGS_VARIABLE, seen)
    assert identity() == at_the_start
