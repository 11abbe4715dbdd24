import json
from pathlib import Path

import pytest
import yaml

from support import wheels
from support.projects import LINUX, presets
from support.records import RecordFactory
from support.runs import run_session

pytestmark = pytest.mark.needs_git


@pytest.fixture
def records(tiny):
    return RecordFactory(tiny().commit()).everything()


@pytest.fixture
def root(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


def manifest(records):
    run_session(records.made, "manifest")
    return yaml.safe_load(records.made.read("wheelhouse/manifest.yml"))


def store(records, root):
    return run_session(records.made, "store", ["--store", root]).data


def test_the_manifest_lists_each_file_with_its_hash(records):
    listed = {artifact["name"]: artifact["sha256"] for artifact in manifest(records)["artifacts"]}
    assert listed == {path.name: wheels.sha256(path.read_bytes()) for path in records.files("tiny-*")}


def test_the_manifest_has_the_gates_answer(records):
    assert manifest(records)["passed"] is True
    records.remove("records/verify-*")
    assert manifest(records)["passed"] is False


def test_the_manifest_has_the_build_type_that_cmake_really_had(records):
    records.wheel("cp312-linux-cpu", build_type="MinSizeRel")
    assert manifest(records)["build_type"] == "MinSizeRel"


def test_the_manifest_has_this_runs_build_number(records, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_RUN_NUMBER", "12")
    monkeypatch.setenv("GITHUB_REF", "refs/heads/topic")
    commit = records.made.git("rev-parse", "HEAD")[:11]
    assert manifest(records)["variables"]["CI_BUILD_NUMBER"] == f"1.0.0-12-{commit}-topic"


def test_the_manifest_names_the_remote_without_its_password(records):
    records.made.git("remote", "add", "origin", "https://user:password@example.invalid/tiny.git")
    assert manifest(records)["repositories"][0]["url"] == "https://example.invalid/tiny.git"


def test_a_build_that_did_not_pass_is_stored_but_is_not_the_latest(records, root):
    store(records, root)
    records.remove("records/verify-*")
    failed = store(records, root)
    latest = root / json.loads((root / "main/latest_wheels.json").read_text())["path"]
    markers = [
        json.loads((folder / "complete.json").read_text()) for folder in (latest, Path(failed["path"]))
    ]
    assert [marker["passed"] for marker in markers] == [True, False]
    assert failed["latest"] is False


def test_a_branchs_name_cannot_lead_out_of_the_store(records, root, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_REF", "refs/heads/../../x")
    assert Path(store(records, root)["path"]).resolve().is_relative_to(root)


@pytest.mark.parametrize(
    ("options", "is_latest"),
    [
        ("", True),
        ("--build-type RelWithDebInfo", True),
        ("--build-type Debug", False),
        ("--python 3.12", False),
        ("--backend cpu", False),
    ],
)
def test_only_a_whole_release_build_is_the_latest(tiny, root, options, is_latest):
    made = tiny(top="native.release = {}", files={"CMakePresets.json": presets()}).commit()
    RecordFactory(made, options).everything()
    assert run_session(made, "store", ["--store", root, *options.split()]).data["latest"] is is_latest


def test_a_build_that_a_define_made_debug_is_not_the_latest(records, root):
    records.wheel("cp312-linux-cpu", build_type="debug")
    assert store(records, root)["latest"] is False


def test_an_incremental_wheel_is_not_stored(records, root):
    records.wheel("cp312-linux-cpu", incremental=True)
    assert "built with --incremental" in store(records, root)["error"]
    assert list(root.iterdir()) == []


@pytest.mark.needs_git
def test_nothing_of_an_attempt_with_uncommitted_files_is_stored(tiny, tmp_path):
    made = tiny(LINUX, ("3.12", "3.13")).commit().write({"private.h": "", "wheelhouse/logs/a.log": "private"})
    RecordFactory(made).wheel("cp312-linux-cpu", outcome="failed", message="private", log="logs/a.log")
    (made.root / "private.h").unlink()
    RecordFactory(made).wheel("cp313-linux-cpu", log="logs/b.log")
    made.write({"wheelhouse/logs/b.log": "", "../store/.keep": ""})
    stored = Path(run_session(made, "store", ["--store", tmp_path / "store"]).data["path"])
    assert [path.name for path in stored.glob("logs/*")] == ["b.log"]
    assert [path.name for path in stored.rglob("*.*") if b"private" in path.read_bytes()] == []
