"""`github-release`, against a stand-in on loopback."""

import hashlib
import io
import sys
import tarfile

import pytest

if sys.platform == "win32":  # pydantic's Rust module does not load under Wine 8
    pytest.importorskip("pypi_simple", exc_type=ImportError)

from support import github_api, servers
from support.projects import LINUX
from support.records import RecordFactory
from support.runs import run_session
from wheelyard.records.record import Artifact

pytestmark = pytest.mark.needs_git
FILES = ["tiny-1.0-cp312-cp312-manylinux_2_28_x86_64.whl", "tiny-1.0.tar.gz", "SHA256SUMS"]


@pytest.fixture
def github(monkeypatch):
    releases = github_api.Releases("someone/tiny")
    with servers.serving(releases) as url:
        monkeypatch.setenv("GITHUB_API_URL", url)
        monkeypatch.setenv("GITHUB_REPOSITORY", "someone/tiny")
        monkeypatch.setenv("GITHUB_TOKEN", github_api.TOKEN)
        yield releases


@pytest.fixture
def records(tiny):
    made = tiny("", top=LINUX).commit()
    made.git("tag", "v1.0")
    return RecordFactory(made).everything()


def attach(records, options="--yes"):
    return run_session(records.made, "github-release", options).data


def test_a_new_release_is_published_once_it_has_every_file_and_its_checksum(records, github):
    for number in range(3):
        github.add(f"v0.{number}", draft=False)
    assert attach(records)["attached"] == FILES
    assert github.releases[-1] == {
        "id": 4,
        "tag_name": "v1.0",
        "draft": False,
        "prerelease": False,
        "body": "",
    }
    lines = [f"{hashlib.sha256(github.contents[name]).hexdigest()}  {name}" for name in FILES[:2]]
    assert github.contents["SHA256SUMS"].decode().splitlines() == lines
    assert attach(records)["attached"] == []


def test_a_wheels_symbols_are_attached_as_one_archive(records, github):
    name = "symbols/.build-id/ab/cdef.debug"
    wheelhouse = records.made.write({f"wheelhouse/{name}": "lines"}).wheelhouse
    artifacts = [Artifact.of(wheelhouse / FILES[0]), Artifact.of(wheelhouse / name, name)]
    records.wheel("cp312-linux-cpu", artifacts=artifacts)
    archive = FILES[0].replace(".whl", ".symbols.tar.gz")
    assert attach(records)["attached"] == [*FILES[:2], archive, "SHA256SUMS"]
    with tarfile.open(fileobj=io.BytesIO(github.contents[archive])) as packed:
        assert packed.extractfile(name).read() == b"lines"


def test_nothing_is_sent_without_yes(records, github):
    assert (attach(records, "")["files"], github.releases) == (FILES[:2], [])


def test_a_second_run_finishes_an_upload_that_broke_off(records, github):
    github.breaks_on = FILES[1]
    assert "502" in attach(records)["error"]
    assert github.releases[0]["draft"]
    assert attach(records)["attached"] == FILES[1:]
    assert not github.releases[0]["draft"]


@pytest.mark.parametrize("draft", [True, False])
def test_a_maintainers_own_release_only_gets_the_files(records, github, draft):
    github.immutable = False
    github.add("v1.0", draft=draft, body="Notes")
    assert attach(records)["attached"] == FILES
    assert github.releases == [{"id": 1, "tag_name": "v1.0", "draft": draft, "body": "Notes"}]


def test_a_file_that_github_renamed_is_known_again(records, github):
    records.tested_wheel("cp312-linux-cpu", version="1.0+cpu")
    records.sdist("1.0+cpu")
    assert [len(attach(records)["attached"]) for _ in range(2)] == [3, 0]


def test_other_bytes_are_never_replaced(records, github):
    attach(records)
    before = dict(github.contents)
    records.tested_wheel("cp312-linux-cpu", files={"tiny/new.py": ""})
    assert "the GitHub release has other bytes under these names" in attach(records)["error"]
    assert github.contents == before


def test_a_closed_gate_or_a_sample_attaches_nothing(records, github):
    assert "--sample leaves part of the matrix out" in attach(records, "--yes --sample")["error"]
    records.test("cp312-linux-cpu", "min", outcome="failed")
    assert "the gate is closed" in attach(records)["error"]
    assert github.releases == []


def test_it_needs_a_tag(tiny, github):
    records = RecordFactory(tiny("", top=LINUX).commit()).everything()
    assert "a GitHub release needs exactly one release tag" in attach(records)["error"]
