"""The audit's checks, on wheels that need no compiler."""

import re
from pathlib import Path

import pytest

from support import wheels
from wheelyard.audit import binaries, findings, uploading, wheel
from wheelyard.audit.binaries import Binary
from wheelyard.audit.findings import Rules
from wheelyard.audit.kinds import KINDS
from wheelyard.project.config import AuditSettings, Config


@pytest.fixture
def ids(tmp_path, monkeypatch):
    """Return a function that audits a wheel of some files, with some `audit` settings, and returns the findings' ids."""
    monkeypatch.setattr(uploading, "twine_check", lambda *arguments: "")
    monkeypatch.setattr(uploading, "objections_to_fields", lambda *arguments: [])
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))

    def audit(files, tag="py3-none-any", metadata="", **settings):
        path = wheels.wheel(tmp_path, files, tag, metadata=metadata)
        return {finding.id for finding in wheel.audit(path, Rules(Config(audit=AuditSettings(**settings))))}

    return audit


def test_names_that_differ_only_by_case_collide(ids):
    assert ids({"demo/a.py": "", "demo/A.py": ""}) == {"case-collision"}


def test_a_fault_in_loading_is_found_whatever_the_tag(ids, monkeypatch):
    binary = Binary("linux", "x86_64", is_program=False, executable_stack=True)
    monkeypatch.setattr(binaries, "_reader", lambda name: lambda path: [binary])
    assert ids({"demo/plugin": b"\x7fELF"}) == {"executable-stack"}


def test_every_finding_that_a_check_yields_is_a_known_kind():
    source = "".join(path.read_text("utf-8") for path in Path(findings.__file__).parents[1].rglob("*.py"))
    assert set(re.findall(r'\bFinding\(\s*"([\w-]+)"', source)) <= KINDS.keys()


@pytest.mark.parametrize(
    ("length", "tag", "is_too_long"),
    [(124, "win_amd64", False), (125, "win_amd64", True), (125, "macosx_11_0_arm64", False)],
)
def test_a_path_must_fit_within_windows_limit(ids, length, tag, is_too_long):
    assert ("long-path" in ids({"demo/".ljust(length, "a"): ""}, f"py3-none-{tag}")) is is_too_long


@pytest.mark.parametrize(
    ("marker", "expected"),
    [
        ('sys_platform == "Windows"', {"impossible-marker"}),
        ("platform_system != 'linux'", {"impossible-marker"}),
        ('sys_platform == "macos" and extra == "a"', {"impossible-marker"}),
        ('implementation_name == "CPython"', {"impossible-marker"}),
        ('sys_platform == "win32" or platform_system == "Darwin"', set()),
        ('sys_platform == "freebsd14" or extra == "windows"', set()),
    ],
)
def test_a_marker_must_spell_a_system_as_python_does(ids, marker, expected):
    assert ids({}, metadata=f"Requires-Dist: other>=1; {marker}\n") == expected


@pytest.mark.parametrize(
    ("text", "is_refused"),
    [
        ("[console_scripts]\ndemo-1.x = demo:main\n[plugins]\nany name = demo\n", False),
        ("[console_scripts]\n../demo = demo:main\n", True),
        ("[gui_scripts]\nmy demo = demo:main\n", True),
        ("demo = demo:main\n", True),
    ],
)
def test_pypi_refuses_some_names_of_scripts(ids, text, is_refused):
    assert ids({"demo-1.0.dist-info/entry_points.txt": text}) == ({"pypi-refuses"} if is_refused else set())


def test_pypi_refuses_a_wheel_that_is_compressed_too_well(ids):
    assert ids({"demo/zeros": bytes(65 << 20)}) == {"pypi-refuses"}
    assert ids({"demo/zeros": bytes(1 << 20)}) == set()


@pytest.mark.parametrize(
    ("version", "names", "is_refused"), [("2.4", ["LICENSE"], False), ("2.4", [], True), ("2.1", [], False)]
)
def test_pypi_refuses_a_license_file_that_is_not_packed(ids, version, names, is_refused):
    described = f"Metadata-Version: {version}\nLicense-File: LICENSE\n".encode()
    assert bool(list(uploading.check_sdist(described, names, {}))) is is_refused
