"""The real twine and pypi-attestations, against a stand-in for PyPI on loopback."""

import datetime
import hashlib

import pytest

from support import warehouse
from support.projects import ROOT
from support.records import RecordFactory
from support.runs import run_session
from support.warehouse import WORKFLOW
from wheelyard.toolchains.pinned import pypi

ONE_NAME = "linux.cpu = {}\nwindows.cpu = {}"
TWO_NAMES = 'linux.cpu = {}\nwindows.cpu.distribution = "tiny-windows"'


@pytest.fixture(autouse=True)
def offline_signer(monkeypatch):
    pypi.install("attestations", {})
    real = pypi.Tool.module

    def module(tool, name):
        is_signer = name == "pypi_attestations"
        return (
            [tool.python, "-I", ROOT / "tests/support/offline_signer.py"] if is_signer else real(tool, name)
        )

    monkeypatch.setattr(pypi.Tool, "module", module)


@pytest.fixture
def index(offline_signer, tmp_path, monkeypatch):
    index = warehouse.Warehouse()
    with index.in_place_of_pypi(tmp_path) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield index


@pytest.fixture
def publish(tiny, index):
    def run(top=ONE_NAME, options=""):
        made = RecordFactory(tiny("", top=top)).everything().made
        return run_session(made, "publish", f"--yes --allow-dirty --check-later {options}").data

    return run


def test_a_trusted_upload_carries_an_attestation_for_each_file(publish, index, tmp_path, capsys):
    index.projects["tiny"] = {WORKFLOW}
    report = publish()
    assert report["uploaded"] == report["attested"] == list(index.files)
    assert len(index.files) == 3
    for name, file in index.files.items():
        (attestation,) = file.attestations
        digest = hashlib.sha256(file.data).hexdigest()
        assert warehouse.statement_of(attestation)["subject"] == [
            {"name": name, "digest": {"sha256": digest}}
        ]
    logs = [path.read_text() for path in (tmp_path / "tiny/wheelhouse/logs").glob("publish*")]
    assert "Minted upload token" in "".join(logs)
    shown = "".join([*logs, *capsys.readouterr()])
    assert [secret for secret in index.secrets if secret in shown] == []


def test_an_upload_with_a_token_has_no_attestations_and_may_create_projects(
    publish, index, monkeypatch, capsys
):
    monkeypatch.setenv("TWINE_PASSWORD", warehouse.API_TOKEN)
    assert publish(TWO_NAMES)["attested"] == []
    assert [file.attestations for file in index.files.values()] == [[], [], []]
    assert "does not know tiny, tiny-windows yet" in capsys.readouterr().err


def test_a_pending_publisher_creates_its_project(publish, index):
    index.projects["tiny"] = {WORKFLOW}
    index.pending[WORKFLOW] = "tiny-windows"
    assert len(publish(TWO_NAMES, "--no-attestations")["uploaded"]) == 3
    assert [file.attestations for file in index.files.values()] == [[], [], []]


def test_a_new_project_with_no_pending_publisher_leaves_no_half_release(publish, index, capsys):
    index.projects["tiny"] = {WORKFLOW}
    assert "Add a pending trusted publisher" in publish(TWO_NAMES)["remedy"]
    assert "Non-user identities cannot create new projects." in capsys.readouterr().err
    assert index.files == {}


def test_a_workflow_that_is_not_trusted_is_told_what_to_register(publish, index, capsys):
    index.projects["tiny"] = {"someone/tiny/.github/workflows/other.yml"}
    assert "the environment `pypi`" in publish()["remedy"]
    assert "no corresponding publisher" in capsys.readouterr().err


def test_a_refusal_shows_the_indexs_reason_once(publish, index, capsys):
    index.projects["tiny"] = {WORKFLOW}
    index.size_limit = 1
    assert "higher file size limit" in publish()["remedy"]
    shown, _, _ = capsys.readouterr().err.partition("::error")
    assert shown.count("File too large. Limit for project 'tiny' is 0 MB.") == 1
    assert index.uploads_tried == 1


def test_a_release_that_is_too_old_is_refused_before_any_upload(publish, index):
    index.projects["tiny"] = {WORKFLOW}
    long_ago = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=15)
    index.files["tiny-1.0-cp38-cp38-win32.whl"] = warehouse.File("tiny", "1.0", b"old", [], long_ago)
    assert "takes no more files after 14 days" in publish()["error"]
    assert index.uploads_tried == 0


def test_nothing_goes_up_if_signing_fails(publish, index, monkeypatch):
    index.projects["tiny"] = {WORKFLOW}
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "a-token-that-has-expired")
    assert "--no-attestations" in publish()["remedy"]
    assert index.uploads_tried == 0


def test_an_outage_of_the_token_service_is_retried(publish, index):
    index.projects["tiny"] = {WORKFLOW}
    index.token_outages = 1
    assert len(publish(options="--no-attestations")["uploaded"]) == 3
