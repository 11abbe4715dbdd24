"""Which cells are built, which are up to date, and which share a wheel."""

import pytest

from support.projects import presets
from wheelyard.audit.findings import Finding
from wheelyard.base import own_code
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.records.kinds import WheelRecord
from wheelyard.records.workspace import Workspace

CELL = "cp312-linux-cpu"
SETTINGS = """
defines.FAST = true
environment.MODE = "a"
environment-pass = ["GIVEN", "USE_TOKENIZERS", "DECLARED"]
ci.jobs.default.secrets = ["DECLARED"]
linux.cpu.preset = "release"
"""


def cell(minor):
    return f"cp3{minor}-linux-cpu"


@pytest.fixture
def built(fake_builds):
    builds = fake_builds(SETTINGS, files={"CMakePresets.json": presets(A="1")})
    builds.run()
    return builds


def edit(name, old, new):
    return lambda builds, monkeypatch: builds.made.replace(name, old, new)


def variable(name, value):
    return lambda builds, monkeypatch: monkeypatch.setenv(name, value)


def nothing(builds, monkeypatch):
    pass


PYPROJECT = "source:pyproject.toml"


@pytest.mark.parametrize(
    ("change", "options", "inputs"),
    [
        (edit("core/value.h", "42", "43"), "", "source:core/value.h"),
        (lambda builds, _: builds.made.write({"new.c": ""}), "", "source:new.c"),
        (edit("pyproject.toml", "FAST = true", "FAST = false"), "", f"{PYPROJECT}, define:FAST"),
        (edit("pyproject.toml", 'MODE = "a"', 'MODE = "b"'), "", f"{PYPROJECT}, environment:MODE"),
        (edit("CMakePresets.json", '"1"', '"2"'), "", "source:CMakePresets.json, preset:release"),
        (variable("GIVEN", "1"), "", "passed:GIVEN"),
        (variable("USE_TOKENIZERS", "OFF"), "", "passed:USE_TOKENIZERS"),
        (lambda _, monkeypatch: monkeypatch.setattr(own_code, "digest", lambda: "upgraded"), "", "wheelyard"),
        (variable("SOURCE_DATE_EPOCH", "1700000000"), "", "epoch"),
        (lambda builds, _: builds.tools.update(gcc="15"), "", "tool:gcc"),
        (nothing, "-DOTHER=1", "option:cmake-arg"),
        (nothing, "--build-type Debug", "option:build-type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_changed_input_rebuilds_the_cell_and_is_named_in_its_log(
    built, monkeypatch, change, options, inputs
):
    change(built, monkeypatch)
    record = built.run(options)[CELL]
    assert list(built.jobs) == [CELL]
    assert f"these inputs changed: {inputs}\n" in built.made.read(f"wheelhouse/{record.log}").replace(
        "\r", ""
    )


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (nothing, "--force", "--force was given"),
        (lambda builds, _: builds.made.wheels[0].unlink(), "", "is not in wheelhouse/"),
        (lambda builds, _: builds.made.wheels[0].write_bytes(b"other"), "", "changed after it was built"),
    ],
    ids=["forced", "wheel deleted", "wheel altered"],
)
def test_a_cell_is_rebuilt_with_no_changed_input(built, monkeypatch, change, options, reason):
    change(built, monkeypatch)
    record = built.run(options)[CELL]
    assert list(built.jobs) == [CELL]
    assert reason in built.made.read(f"wheelhouse/{record.log}")


def test_a_cell_whose_record_is_damaged_is_rebuilt(built):
    built.made.write({f"wheelhouse/records/wheel-{CELL}.json": "{"})
    built.run()
    assert list(built.jobs) == [CELL]


def test_a_passed_variables_hash_is_of_no_use_on_another_machine(built, monkeypatch, tmp_path):
    monkeypatch.setenv("GIVEN", "1234")
    here = built.run()[CELL].cache_key.inputs["passed:GIVEN"]
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "another"))
    assert built.run()[CELL].cache_key.inputs["passed:GIVEN"] != here


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (nothing, ""),
        (nothing, "--jobs 7"),
        (variable("NOT_PASSED", "1"), ""),
        (variable("DECLARED", "new on every run"), ""),
        (lambda builds, _: (builds.made.root / "module.c").touch(), ""),
    ],
    ids=["nothing", "processors", "another variable", "a declared secret", "a file's time"],
)
def test_a_cell_is_up_to_date_after_a_change_that_cannot_reach_it(built, monkeypatch, change, options):
    change(built, monkeypatch)
    assert built.run(options)[CELL].passed
    assert built.jobs == {}


@pytest.mark.parametrize(
    ("error", "outcome"), [(CommandError("no"), "failed"), (Unavailable("no"), "skipped")]
)
def test_one_cells_error_costs_no_other_cell(fake_builds, error, outcome):
    builds = fake_builds(pythons=("3.11", "3.12", "3.13"))
    builds.errors[cell(11)] = error
    assert [record.outcome for record in builds.run().values()] == [outcome, "passed", "passed"]


def test_only_the_cell_that_failed_is_built_again(fake_builds):
    builds = fake_builds(pythons=("3.12", "3.13"))
    builds.errors[cell(13)] = CommandError("no")
    builds.run()
    builds.errors.clear()
    builds.run()
    assert list(builds.jobs) == [cell(13)]


def test_a_failed_rebuild_leaves_neither_the_old_record_nor_its_wheel(built):
    built.errors[CELL] = CommandError("no")
    built.run("--force")
    assert Workspace(built.made.root).records.read(WheelRecord, CELL).outcome == "failed"
    assert built.made.wheels == []


def test_a_new_version_replaces_the_old_wheel(built):
    built.made.replace("pyproject.toml", 'version = "1.0"', 'version = "1.1"')
    built.run()
    assert [wheel.name.split("-")[1] for wheel in built.made.wheels] == ["1.1"]


def test_a_wheel_that_fails_the_audit_is_set_aside(fake_builds):
    builds = fake_builds()
    builds.findings = [Finding("absolute-rpath", "a.so", "it has /opt")]
    assert builds.run()[CELL].message == "the audit found absolute-rpath"
    assert [path.parent.name for path in builds.made.wheelhouse.rglob("*.whl")] == ["rejected"]


@pytest.fixture
def abi3(fake_builds):
    builds = fake_builds(pythons=("3.11", "3.12", "3.13", "3.14", "3.14t"))
    builds.abi3_from = 12
    return builds


@pytest.mark.parametrize("jobs", [1, 8])
def test_an_abi3_wheel_serves_the_pythons_that_its_tags_admit(abi3, jobs):
    records = abi3.run(f"--jobs {jobs}")
    assert [record.built_by for record in records.values()] == [
        cell(11),
        cell(12),
        cell(12),
        cell(12),
        cell("14t"),
    ]
    assert len(abi3.made.wheels) == 3


def test_cells_that_shared_a_wheel_wait_for_it_after_an_edit(abi3):
    abi3.run()
    abi3.made.append("module.c", "")
    abi3.run()
    assert set(abi3.jobs) == {cell(11), cell(12), cell("14t")}


def test_a_cell_shares_the_wheel_of_one_that_is_not_selected(abi3):
    abi3.run("--python 3.12")
    assert abi3.run("--python 3.14")[cell(14)].built_by == cell(12)
    assert abi3.jobs == {}


def test_a_wheel_that_is_out_of_date_is_not_shared(abi3):
    abi3.run("--python 3.12")
    abi3.made.append("module.c", "")
    assert abi3.run("--python 3.14")[cell(14)].built_by == cell(14)
