"""The audit's checks, on wheels that need no compiler."""

import re
from pathlib import Path

import pytest

from support import wheels
from wheelyard.audit import binaries, findings, metadata, wheel
from wheelyard.audit.binaries import Binary
from wheelyard.audit.findings import Rules
from wheelyard.project.config import AuditSettings


@pytest.fixture
def ids(tmp_path, monkeypatch):
    """Return a function that audits a wheel of some files, with some `audit` settings, and returns the findings' ids."""
    monkeypatch.setattr(metadata, "twine_check", lambda *arguments: "")
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))

    def audit(files, **settings):
        path = wheels.wheel(tmp_path, files, "py3-none-any")
        return {finding.id for finding in wheel.audit(path, Rules(AuditSettings(**settings)))}

    return audit


def test_names_that_differ_only_by_case_collide(ids):
    assert ids({"demo/a.py": "", "demo/A.py": ""}) == {"case-collision"}


def test_a_fault_in_loading_is_found_whatever_the_tag(ids, monkeypatch):
    binary = Binary("linux", "x86_64", is_program=False, executable_stack=True)
    monkeypatch.setattr(binaries, "_reader", lambda name: lambda path: [binary])
    assert ids({"demo/plugin": b"\x7fELF"}) == {"executable-stack"}


def test_every_finding_that_a_check_yields_is_a_known_kind():
    source = "".join(path.read_text("utf-8") for path in Path(findings.__file__).parent.glob("*.py"))
    assert set(re.findall(r'\bFinding\(\s*"([\w-]+)"', source)) <= findings.KINDS.keys()
