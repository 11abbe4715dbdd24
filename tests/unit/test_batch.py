"""Which cells are built, which `--reuse` keeps, and which share a wheel."""

import os

import pytest

from support import fake_builder, wheels
from support.projects import LINUX, presets
from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.audit.findings import Finding
from wheelyard.base import cache, host, terminal
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.building import routes, sdist
from wheelyard.records import step_keys
from wheelyard.records.record import WheelRecord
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


def damage_the_record(builds, monkeypatch):
    (record,) = builds.made.wheelhouse.glob("records/wheel-*")
    record.write_text("{")


def test_a_cell_is_built_though_nothing_has_changed(built):
    assert built.run()[CELL].passed
    assert list(built.jobs) == [CELL]


REFUSED_BY_THE_GATE = {
    "an edit": (edit("core/value.h", "42", "43"), ""),
    "a new file": (lambda builds, _: builds.made.write({"new.c": ""}), ""),
    "a define": (edit("pyproject.toml", "FAST = true", "FAST = false"), ""),
    "a passed variable": (variable("GIVEN", "OFF"), ""),
    "a -D option": (nothing, "-DOTHER=1"),
    "another build type": (nothing, "--build-type Debug"),
    "wheel deleted": (lambda builds, _: builds.made.wheels[0].unlink(), ""),
    "wheel altered": (lambda builds, _: builds.made.wheels[0].write_bytes(b"other"), ""),
    "record damaged": (damage_the_record, ""),
    "an incremental wheel": (lambda builds, _: builds.run("--incremental"), ""),
}


@pytest.mark.parametrize(("change", "options"), REFUSED_BY_THE_GATE.values(), ids=REFUSED_BY_THE_GATE)
def test_reuse_builds_a_cell_that_the_gate_would_refuse(built, monkeypatch, change, options):
    change(built, monkeypatch)
    assert built.run(f"--reuse {options}")[CELL].passed
    assert list(built.jobs) == [CELL]


def test_reuse_with_force_is_an_error(fake_builds):
    result = run_session(fake_builds().made, "wheels-linux", "--reuse --force")
    assert result.data["error"] == "--reuse keeps what --force repeats"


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
def test_reuse_keeps_a_cell_after_a_change_that_cannot_reach_it(built, monkeypatch, change, options):
    change(built, monkeypatch)
    assert built.run(f"--reuse {options}")[CELL].passed
    assert built.jobs == {}


@pytest.mark.parametrize(
    ("error", "outcome"), [(CommandError("no"), "failed"), (Unavailable("no"), "skipped")]
)
def test_one_cells_error_costs_no_other_cell(fake_builds, error, outcome):
    builds = fake_builds(pythons=("3.11", "3.12", "3.13"))
    builds.errors[cell(11)] = error
    assert [record.outcome for record in builds.run().values()] == [outcome, "passed", "passed"]


def test_reuse_builds_only_the_cell_that_failed(fake_builds):
    builds = fake_builds(pythons=("3.12", "3.13"))
    builds.errors[cell(13)] = CommandError("no")
    builds.run()
    builds.errors.clear()
    builds.run("--reuse")
    assert list(builds.jobs) == [cell(13)]


def test_a_failed_rebuild_overrules_the_old_record_and_leaves_no_wheel(built):
    built.errors[CELL] = CommandError("no")
    built.run()
    assert Workspace(built.made.root).records.read(WheelRecord, CELL).outcome == "failed"
    assert built.made.wheels == []


def test_a_new_version_replaces_the_old_wheel(built):
    built.made.replace("pyproject.toml", 'version = "1.0"', 'version = "1.1"')
    built.run()
    assert [wheel.name.split("-")[1] for wheel in built.made.wheels] == ["1.1"]


def leave_a_file_in_the_build_tree(builds):
    stale = builds.made.root / f".wheelyard/cells/{CELL}/build.kept/stale.o"
    builds.made.write({stale: ""}).append("core/core.c", "")
    return stale


@pytest.mark.parametrize(
    ("options", "is_kept"), [("", False), ("--incremental", True), ("--incremental --force", False)]
)
def test_only_an_incremental_build_keeps_its_tree(built, options, is_kept):
    stale = leave_a_file_in_the_build_tree(built)
    assert built.run(options)[CELL].incremental is bool(options)
    assert stale.exists() is is_kept


def test_the_next_ordinary_run_replaces_an_incremental_wheel(built):
    stale = leave_a_file_in_the_build_tree(built)
    built.run("--incremental")
    assert not built.run()[CELL].incremental
    assert (list(built.jobs), stale.exists()) == ([CELL], False)


def test_an_incremental_run_with_reuse_keeps_an_ordinary_wheel(built):
    assert not built.run("--incremental --reuse")[CELL].incremental
    assert built.jobs == {}


@pytest.mark.parametrize(
    "change",
    [
        lambda builds, _: builds.tools.update(gcc="15"),
        lambda _, monkeypatch: monkeypatch.setattr(
            "wheelyard.base.installation.code_digest", lambda: "upgraded"
        ),
        variable("USE_TOKENIZERS", "OFF"),
    ],
    ids=["the compiler", "wheelyard", "a passed variable"],
)
def test_an_incremental_build_empties_its_tree_after_a_change_of(built, monkeypatch, change):
    stale = leave_a_file_in_the_build_tree(built)
    change(built, monkeypatch)
    built.run("--incremental")
    assert not stale.exists()


def test_reuse_builds_a_cell_that_failed_here_though_it_has_passed_elsewhere(built, monkeypatch):
    built.errors[CELL] = CommandError("no")
    built.run()
    built.errors.clear()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("WHEELYARD_PLACE", "elsewhere")
        built.run()
    built.run("--reuse")
    assert list(built.jobs) == [CELL]


def test_an_optional_extension_that_failed_fails_the_cell(fake_builds):
    builds = fake_builds()
    builds.output = 'warning: build_ext: building extension "tiny._fast" failed: no zstd.h'
    record = builds.run()[CELL]
    assert not record.passed
    assert [(finding["id"], finding["file"]) for finding in record.findings] == [
        ("extension-failed", "tiny._fast")
    ]


def test_a_failures_log_outlives_the_next_attempt(built):
    built.errors[CELL] = CommandError("no")
    built.while_building = lambda cell, job: terminal.current().log("the first attempt")
    failed = built.run()[CELL]
    built.errors.clear()
    built.while_building = lambda cell, job: None
    built.run()
    assert "the first attempt" in built.made.read(f"wheelhouse/{failed.kept_log}")


@pytest.mark.skipif(os.name == "nt", reason="unpacking it calls a Windows function that Wine 8 lacks")
def test_a_local_archive_that_was_replaced_is_refused_though_the_cache_has_the_old_one(fake_builds):
    archive = wheels.zipped({"include/a.h": "1"})
    table = f'dependencies.sdk = {{ archive = "../sdk.zip", sha256 = "{wheels.sha256(archive)}" }}'
    builds = fake_builds(table, files={"../sdk.zip": archive})
    assert builds.run()[CELL].passed
    builds.made.write({"../sdk.zip": wheels.zipped({"include/a.h": "2"})})
    assert "the dependency sdk has the SHA-256" in builds.run()[CELL].message


def test_a_wheelhouse_that_another_project_uses_is_refused(built, tmp_path):
    other = fake_builder.project(tmp_path / "other").replace("pyproject.toml", '"tiny"', '"other"')
    result = run_session(other, "wheels-linux", ["--wheelhouse", built.made.wheelhouse])
    assert "has the results of tiny" in result.data["error"]
    assert len(built.made.wheels) == 1


def test_a_wheel_that_another_project_left_in_our_wheelhouse_stays(fake_builds, tmp_path):
    builds = fake_builds()
    other = fake_builder.project(tmp_path / "other", 'linux.cpu.distribution = "other"')
    other.replace("pyproject.toml", '"tiny"', '"other"')
    fake_builder.FakeBuilds(other).run(["--wheelhouse", builds.made.wheelhouse])
    builds.run()
    assert [wheel.name.split("-")[0] for wheel in builds.made.wheels] == ["other", "tiny"]


def test_a_wheel_that_fails_the_audit_is_set_aside(fake_builds):
    builds = fake_builds()
    builds.findings = [Finding("absolute-rpath", "a.so", "it has /opt")]
    assert builds.run()[CELL].message == "the audit found absolute-rpath"
    assert [path.parent.name for path in builds.made.wheelhouse.rglob("*.whl")] == ["rejected"]


def test_a_wheel_with_a_secret_is_not_even_set_aside(fake_builds):
    builds = fake_builds()
    builds.findings = [Finding("secret", "tiny/.env", "it holds the value of A_TOKEN")]
    assert builds.run()[CELL].message == "the audit found secret"
    assert list(builds.made.wheelhouse.rglob("*.whl")) == []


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


def test_a_first_run_starts_no_build_that_a_finished_abi3_wheel_would_serve(fake_builds, monkeypatch):
    monkeypatch.setattr(host, "cpus", lambda: 2)
    monkeypatch.setattr(host, "memory", lambda: 8 * 10**9)
    builds = fake_builds(pythons=["3.11", "3.12", "3.13", "3.14", "3.15"])
    builds.abi3_from = 12
    assert {record.built_by for record in builds.run().values()} == {cell(11), cell(12)}
    assert set(builds.jobs) <= {cell(11), cell(12), cell(13)}  # two followers start together


def test_cells_that_shared_a_wheel_wait_for_it_after_an_edit(abi3):
    abi3.run()
    abi3.made.append("module.c", "")
    abi3.run()
    assert set(abi3.jobs) == {cell(11), cell(12), cell("14t")}


def test_a_cell_does_not_share_the_wheel_of_an_earlier_run(abi3):
    abi3.run("--python 3.12")
    assert abi3.run("--python 3.14")[cell(14)].built_by == cell(14)
    assert list(abi3.jobs) == [cell(14)]


def test_with_reuse_a_cell_shares_the_wheel_of_one_that_is_not_selected(abi3):
    abi3.run("--python 3.12")
    assert abi3.run("--python 3.14 --reuse")[cell(14)].built_by == cell(12)
    assert abi3.jobs == {}


def test_even_with_reuse_a_stale_wheel_is_not_shared(abi3):
    abi3.run("--python 3.12")
    abi3.made.append("module.c", "")
    assert abi3.run("--python 3.14 --reuse")[cell(14)].built_by == cell(14)


@pytest.fixture
def passed_before(tiny, monkeypatch):
    """A project whose preset and sdist have passed. Any new work on them ends as "built again"."""

    def build(*arguments):
        raise CommandError("built again")

    monkeypatch.setattr(sdist, "obtain", build)
    monkeypatch.setattr(routes, "builders", build)
    made = tiny("", top=LINUX + "native.release = {}", files={"CMakePresets.json": presets()})
    return RecordFactory(made).everything().made


@pytest.mark.parametrize(("session", "options"), [("sdist", "--check-later"), ("native", "")])
@pytest.mark.parametrize("reuse", ["", "--reuse"])
def test_an_sdist_or_a_preset_is_kept_only_with_reuse(passed_before, capsys, session, options, reuse):
    result = run_session(passed_before, session, f"{options} {reuse}")
    assert (result.passed, "built again" in capsys.readouterr().err) == (bool(reuse), not reuse)


@pytest.mark.parametrize("options", ["", "--reuse"])
def test_a_backend_whose_preset_cannot_be_resolved_stops_no_other(fake_builds, options):
    other = 'linux.other = { platform = "manylinux_2_34_x86_64", preset = "release" }'
    records = fake_builds(other, files={"CMakePresets.json": presets(A="${nonsense}")}).run(options)
    assert [record.outcome for record in records.values()] == ["passed", "failed"]


def test_a_build_that_is_repeated_after_damage_has_the_key_of_the_source_that_it_used(
    fake_builds, monkeypatch
):
    builds, damaged = fake_builds(), ["gcc"]

    def fail_once(cell, job):
        if damaged:
            builds.made.append("module.c", "// edited meanwhile")
            raise CommandError("a tool is damaged")

    builds.while_building = fail_once
    monkeypatch.setattr(cache, "discard_damaged", lambda: [damaged.pop()])
    record = builds.run()[CELL]
    assert record.passed
    run = run_of(builds.made)
    assert record.gate_key == step_keys.for_wheel(run, run.plan.backends[0])
