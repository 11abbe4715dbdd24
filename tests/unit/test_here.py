"""What `plan` says of each cell on some host, and what `--here` keeps."""

import pytest

from support import events, hosts
from support.records import RecordFactory
from support.runs import load_plan, run_session
from wheelyard.sessions import runner
from wheelyard.sessions.results import NoxCommand
from wheelyard.toolchains import cibuildwheel

MATRIX = """
macos.arm64 = {}
windows.win32 = {}
[tool.wheelyard.linux]
cpu.pythons = ["3.12", "3.99", "pypy3.11", "graalpy3.12"]
musl.platform = "musllinux_1_2_x86_64"
s390x = {}
"""


@pytest.fixture
def made(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))
    return tiny("", top=MATRIX)


def cells(made, options=""):
    return {cell["cell"]: cell for cell in run_session(made, "plan", options).data["cells"]}


def test_plan_gives_cibuildwheels_identifiers(made, monkeypatch):
    hosts.pretend(monkeypatch, "linux", "x86_64")
    assert {cell["identifier"] for cell in cells(made).values()} >= {
        "cp312-musllinux_x86_64",
        "cp312-win32",
        "gp312_250-manylinux_x86_64",
        "pp311-manylinux_x86_64",
    }


@pytest.mark.parametrize(
    ("system", "programs", "options", "cell", "reason", "remedy"),
    [
        ("linux", "", "", "cp312-linux-musl", "no compiler for musllinux", "Start Docker"),
        ("linux", "", "", "pp311-linux-cpu", "has no pypy3.11, and no container engine", "Start Docker"),
        ("linux", "", "", "cp312-windows-win32", "no compiler for win32", "Run it on Windows"),
        ("linux", "", "--route local", "cp312-linux-s390x", "no compiler", "needs Docker or Podman"),
        ("linux", "docker", "", "cp399-linux-cpu", "has no Python 3.99", "`pins.cibuildwheel`"),
        ("linux", "docker", "", "gp312-linux-cpu", "has no Python graalpy3.12", "another `image`"),
        ("macos", "", "", "cp312-linux-cpu", "no container engine", "Start Docker"),
        (
            "macos",
            "xcrun pkgutil",
            "",
            "cp312-macos-arm64",
            "lacks python.org's Python 3.12",
            "python.org's installer",
        ),
    ],
)
def test_a_cell_that_no_route_can_build_says_why(
    made, monkeypatch, system, programs, options, cell, reason, remedy
):
    monkeypatch.delenv("CI", raising=False)
    hosts.pretend(monkeypatch, system, "x86_64", programs.split())
    listed = cells(made, options)[cell]
    assert reason in listed["reason"]
    assert remedy in listed["remedy"]


@pytest.mark.parametrize(
    ("programs", "kept"),
    [
        ("", ["cp312-linux-cpu"]),
        ("docker", ["cp312-linux-cpu", "pp311-linux-cpu", "cp312-linux-musl", "cp312-linux-s390x"]),
    ],
)
def test_here_keeps_what_the_host_can_build_and_test(made, monkeypatch, programs, kept):
    hosts.pretend(monkeypatch, "linux", "x86_64", programs.split())
    assert list(cells(made, "--here")) == kept


def test_here_keeps_what_test_skip_matches_though_it_cannot_run(tiny, monkeypatch):
    made = tiny("", top='macos.arm64.release-routes = ["local"]\nmacos.x86_64.release-routes = ["local"]')
    hosts.pretend(monkeypatch, "linux", "x86_64")
    monkeypatch.setattr(
        cibuildwheel, "_settings_by_identifier", lambda run: {"cp312-macosx_arm64": {"test_skipped": True}}
    )
    assert list(cells(made, "--here")) == ["cp312-macos-arm64"]
    RecordFactory(made).wheel("cp312-macos-arm64", route="local")
    run_session(made, "verify", "--backend arm64")
    assert run_session(made, "status", "--backend arm64").data["waivers"] == ["macos.arm64"]


SAMPLED = """
[tool.wheelyard.linux]
cpu.pythons = ["3.9", "3.12", "3.14", "3.14t", "pypy3.11"]
arm64 = {}
i686.pythons = ["pypy3.11"]
s390x = {}
"""
NATIVE = ["cp39-linux-cpu", "cp314-linux-cpu", "pp311-linux-i686"]


@pytest.mark.parametrize(("programs", "cross_compiled"), [(["docker"], []), ([], ["cp312-linux-arm64"])])
def test_a_sample_has_the_oldest_and_newest_pythons_and_no_emulated_build(
    tiny, monkeypatch, programs, cross_compiled
):
    hosts.pretend(monkeypatch, "linux", "x86_64", programs)
    assert sorted(cells(tiny("", top=SAMPLED), "--sample")) == sorted(NATIVE + cross_compiled)


def test_in_ci_a_sample_goes_by_the_machine_that_builds_each_backend(tiny, monkeypatch, tmp_path):
    made = tiny("", top=SAMPLED)
    events.pull_request(monkeypatch, tmp_path)
    monkeypatch.chdir(made.root)
    assert sorted(cells(made, "--sample")) == sorted([*NATIVE, "cp312-linux-arm64"])


@pytest.mark.parametrize(("command", "has_macos"), [([], True), (["wheels-linux"], False)])
def test_here_wants_only_the_systems_that_the_command_builds(made, monkeypatch, command, has_macos):
    monkeypatch.setenv("CI", "true")
    hosts.pretend(monkeypatch, "macos", "aarch64", ["docker", "xcrun"])
    listed = runner.run(
        load_plan(made), "plan", ["--here"], command=lambda: NoxCommand(frozenset(command))
    ).data["cells"]
    assert ("macos.arm64" in {cell["backend"] for cell in listed}) == has_macos


def test_status_says_what_here_left_out(made, monkeypatch, capsys):
    hosts.pretend(monkeypatch, "linux", "x86_64")
    RecordFactory(made).tested_wheel("cp312-linux-cpu")
    assert not run_session(made, "status").passed
    result = run_session(made, "status", "--here")
    assert result.passed
    assert len(result.data["left_out"]) == 7
    shown = capsys.readouterr().err
    assert "--here leaves out cp312-linux-musl" in shown
    assert result.closing.done == "Nothing blocks here, and 7 of 8 cells are left out."


def test_publish_takes_no_part_of_a_release_unasked(made, monkeypatch):
    pytest.importorskip("pypi_simple", exc_type=ImportError)  # its Rust module does not load under Wine 8
    hosts.pretend(monkeypatch, "linux", "x86_64")
    RecordFactory(made).tested_wheel("cp312-linux-cpu")
    assert "--partial" in run_session(made, "publish", "--here --allow-dirty").data["remedy"]


@pytest.mark.parametrize(("table", "is_noted"), [("", True), ('pythons = ["3.12"]', False)])
def test_plan_notes_newer_pythons_where_none_are_listed(tiny, monkeypatch, capsys, table, is_noted):
    made = tiny("").replace("pyproject.toml", "pythons = ['3.12']", table)
    hosts.pretend(monkeypatch, "linux", "x86_64")
    assert "cp315-linux-cpu" not in cells(made)
    assert ("also admits 3.15" in capsys.readouterr().err) == is_noted
