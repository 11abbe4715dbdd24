"""Every release's names keep working, and what it stored opens whole."""

import json
import re

import pytest
import yaml

from support import releases, tour
from support.projects import Project
from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.base import files
from wheelyard.records import folder
from wheelyard.records.record import KINDS, WheelRecord

EACH_RELEASE = pytest.mark.parametrize("release", releases.RELEASES, ids=lambda path: path.name)
RECORDS = [path for release in releases.RELEASES for path in sorted(release.glob("**/records/*.json"))]


@pytest.fixture(scope="module")
def interface():
    return releases.interface()


def is_offered(line, lines):
    """A config key that took a choice of words may come to take any string."""
    key, is_choice, _ = line.partition(" = ")
    takes_any_string = f"{key}: string" in lines and not any(other.startswith(f"{key} = ") for other in lines)
    return line in lines or (is_choice and takes_any_string)


def test_the_first_release_is_pinned_with_every_kind_of_record():
    records = [json.loads(path.read_bytes()) for path in RECORDS if "release-1" in path.parts]
    kinds = {(record["step"], record["outcome"]) for record in records}
    assert kinds == {
        *((step, "passed") for step in ("dependency", "docs", "image", "native", "sdist")),
        *((step, outcome) for step in ("wheel", "verify") for outcome in ("passed", "failed", "skipped")),
    }


@EACH_RELEASE
@pytest.mark.parametrize("part", releases.read(releases.RELEASES[0], "interface.json"))
def test_nothing_has_left_the_interface(release, part, interface):
    released = releases.read(release, "interface.json")[part]
    assert released
    assert [line for line in released if not is_offered(line, interface[part])] == []


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_released_record_opens_whole(path):
    stored = json.loads(path.read_bytes())
    (kind,) = (kind for kind in KINDS if kind.step == stored["step"])
    opened = folder.load(kind, path).as_json()
    details = stored.pop("details")
    del stored["checksum"], stored["wheelyard"]
    assert stored.items() <= opened.items()
    assert details.items() <= opened["details"].items()


@pytest.mark.parametrize(
    ("release", "given"),
    [(release, given) for release in releases.RELEASES for given in releases.read(release, "status.json")],
    ids=lambda value: getattr(value, "name", value),
)
def test_no_build_of_an_earlier_release_passes_though_the_project_is_unchanged(release, given, tmp_path):
    released = releases.read(release, "status.json")[given]["checks"]
    then = {check["subject"]: check["state"] for check in released if check["check"] == "build"}
    made = Project(release / "project").copy(tmp_path / "tiny")
    selection = run_of(made, given).selection
    planned = [item.id for item in (*selection.cells, *selection.natives)]
    result = run_session(made, "status", given)
    now = {check["subject"]: check["state"] for check in result.data["checks"]}
    assert not result.passed
    assert now == {subject: re.sub("passed|failed", "stale", then[subject]) for subject in planned}


@EACH_RELEASE
def test_status_says_that_an_earlier_release_made_a_stale_build(release, tmp_path):
    result = run_session(Project(release / "project").copy(tmp_path / "tiny"), "status")
    reasons = {check["reason"] for check in result.data["checks"] if check["state"] == "stale"}
    assert reasons == {"an earlier wheelyard made it, whose results may be wrong"}


@EACH_RELEASE
def test_a_released_wheelhouse_gets_no_new_manifest_and_keeps_its_own(release, tmp_path):
    made = Project(release / "project").copy(tmp_path / "tiny")
    assert "has nothing from this source" in run_session(made, "manifest").data["error"]
    assert made.read("wheelhouse/manifest.yml") == Project(release / "project").read(
        "wheelhouse/manifest.yml"
    )


def rebuilt(made):
    """Give a released project a build of its `linux.cpu` by this release."""
    records = RecordFactory(made)
    for cell in ("cp312-linux-cpu", "cp313-linux-cpu"):
        released = run_of(made).workspace.records.read(WheelRecord, cell)
        records.tested_wheel(cell, tools=released.tools, dependencies=released.dependencies)
    return made


@EACH_RELEASE
@pytest.mark.needs_git
def test_a_manifest_has_every_field_of_a_released_one(release, tmp_path):
    made = Project(release / "project").copy(tmp_path / "tiny").commit()
    released = yaml.safe_load(made.read("wheelhouse/manifest.yml"))
    written = run_session(rebuilt(made), "manifest").data["manifest"]
    assert tour.fields(released) - tour.fields(written) == set()
    same = ("format", "name", "version", "product_type", "build_type", "build_event", "trigger")
    assert {name: written[name] for name in same} == {name: released[name] for name in same}


@EACH_RELEASE
@pytest.mark.needs_git
def test_a_released_store_takes_another_build_and_keeps_its_own(release, tmp_path):
    store = Project(release / "store").copy(tmp_path / "store").root
    made = Project(release / "project").copy(tmp_path / "tiny")
    rebuilt(made.commit(date="2020-01-01T00:00:00Z"))
    released = {name: files.sha256(store / name) for name in files.sizes(store)}
    result = run_session(made, "store", ["--store", store, "--backend=linux.cpu"])
    assert (result.passed, result.data["latest"]) == (True, False), "the released build is the newer one"
    assert {name: files.sha256(store / name) for name in released} == released
    for marker in store.glob("main/commit/*/wheels/complete.json"):
        listed = json.loads(marker.read_bytes())["files"]
        assert listed == {name: files.sha256(marker.parent / name) for name in listed}
    assert len(list(store.glob("main/commit/*/wheels/complete.json"))) == 2
