"""The gate's answer for each kind of wheelhouse. Each case starts from a release that passed."""

import dataclasses
from collections.abc import Callable
from typing import get_args
from xml.etree import ElementTree

import pytest

from support.projects import LINUX, presets
from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.records.keys import Key
from wheelyard.records.record import Artifact
from wheelyard.release import gate
from wheelyard.release.status import State

TABLES = """
linux.cpu = {}
linux.gpu = { cuda = "11.8", distribution = "tiny-gpu" }
macos.universal2 = {}
native.release = {}
verify.scenarios.next.advisory = true
"""
CPU, GPU, MAC = "cp312-linux-cpu", "cp312-linux-gpu", "cp312-macos-universal2"
NATIVE = "native(release)"


@pytest.fixture
def records(tiny):
    made = tiny("", top=TABLES, files={"CMakePresets.json": presets()})
    return RecordFactory(made).everything()


def evaluate(records, options=""):
    return gate.evaluate(run_of(records.made, options))


def only_skipped_build(records):
    records.remove(f"records/wheel-{CPU}@*")
    records.wheel(CPU, outcome="skipped", message="no compiler")


def only(cell, **fields):
    """The one result of a cell's `min` is this."""

    def change(records):
        records.remove("records/verify-*-min-*")
        for other in {CPU, GPU, MAC} - {cell}:
            records.test(other, "min")
        records.test(cell, "min", **fields)

    return change


def nothing(records):
    pass


@dataclasses.dataclass
class Case:
    name: str
    change: Callable[[RecordFactory], object]
    check: tuple[str, str]
    state: State
    reason: str = ""
    options: str = ""
    blocks: bool = True


NO_HARDWARE = {"outcome": "skipped", "no_hardware": True}
BUILDS = [
    Case("untouched", nothing, (CPU, "build"), "passed", blocks=False),
    Case(
        "never built",
        lambda r: r.remove(f"records/wheel-{CPU}@*"),
        (CPU, "build"),
        "missing",
        "not been built",
    ),
    Case(
        "build failed", lambda r: r.wheel(CPU, outcome="failed", message="no"), (CPU, "build"), "failed", "no"
    ),
    Case("build skipped", only_skipped_build, (CPU, "build"), "skipped", "no compiler"),
    Case("a waiver excuses no build", only_skipped_build, (CPU, "build"), "skipped", options="--waive cpu"),
    Case(
        "skipped elsewhere", lambda r: r.wheel(CPU, outcome="skipped"), (CPU, "build"), "passed", blocks=False
    ),
    Case(
        "record damaged",
        lambda r: r.damage(f"records/wheel-{CPU}@*"),
        (CPU, "build"),
        "unreadable",
        "damaged",
    ),
    Case(
        "wheel deleted",
        lambda r: r.remove("tiny-*linux*.whl"),
        (CPU, "build"),
        "stale",
        "is not in wheelhouse/",
    ),
    Case("wheel altered", lambda r: r.damage("tiny-*linux*.whl"), (CPU, "build"), "stale", "SHA-256 differs"),
    Case(
        "source edited",
        lambda r: r.made.append("module.c", ""),
        (CPU, "build"),
        "stale",
        "the source has changed",
    ),
    Case("other defines", nothing, (CPU, "build"), "stale", "the -D options changed", "-DA=1"),
    Case(
        "another build type",
        nothing,
        (CPU, "build"),
        "stale",
        "it is a Release build, and Debug is asked for",
        "--build-type Debug",
    ),
    Case(
        "a define chose another build type",
        lambda r: r.wheel(CPU, build_type="MinSizeRel"),
        (CPU, "build"),
        "stale",
        "it is a MinSizeRel build, and Release is asked for",
        "--build-type Release",
    ),
    Case(
        "incremental",
        lambda r: r.wheel(CPU, incremental=True),
        (CPU, "build"),
        "incremental",
        "--incremental",
    ),
    Case(
        "incremental, and asked for",
        lambda r: r.wheel(CPU, incremental=True),
        (CPU, "build"),
        "incremental",
        options="--incremental",
    ),
    Case(
        "preset incremental",
        lambda r: r.native("release", incremental=True),
        (NATIVE, "build"),
        "incremental",
    ),
    Case(
        "preset never built",
        lambda r: r.remove("records/native-*"),
        (NATIVE, "build"),
        "missing",
        "not been built",
    ),
    Case("preset failed", lambda r: r.native("release", outcome="failed"), (NATIVE, "build"), "failed"),
]
TESTS = [
    Case("tested", nothing, (CPU, "min"), "passed", blocks=False),
    Case(
        "never tested",
        lambda r: r.remove("records/verify-*-min-*"),
        (CPU, "min"),
        "missing",
        "not been tested",
    ),
    Case(
        "rebuilt since",
        lambda r: r.wheel(CPU, files={"new.py": ""}),
        (CPU, "min"),
        "missing",
        "not been tested",
    ),
    Case(
        "a record of other bytes",
        only(CPU, artifacts=[Artifact("other.whl", "0" * 64, 1)]),
        (CPU, "min"),
        "missing",
        "not been tested",
    ),
    Case("tests failed", only(CPU, outcome="failed", message="no"), (CPU, "min"), "failed", "no"),
    Case(
        "a waiver excuses no failure",
        only(GPU, outcome="failed"),
        (GPU, "min"),
        "failed",
        options="--waive gpu",
    ),
    Case(
        "failed on one executor of two",
        lambda r: r.test(CPU, "min", outcome="failed", executor_kind="emulated"),
        (CPU, "min"),
        "failed",
    ),
    Case("only emulated", only(CPU, executor_kind="emulated"), (CPU, "min"), "passed", blocks=False),
    Case("advisory", lambda r: r.test(CPU, "next", outcome="failed"), (CPU, "next"), "failed", blocks=False),
    Case(
        "tests of another source",
        only(CPU, gate_key=Key({"rules": "2", "source": "older"})),
        (CPU, "min"),
        "stale",
        "the source has changed",
    ),
    Case(
        "tests by an earlier release",
        only(CPU, gate_key=Key({"source": "older"})),
        (CPU, "min"),
        "stale",
        "an earlier wheelyard made it",
    ),
    Case(
        "test record damaged",
        lambda r: r.damage("records/verify-*-min-*"),
        (CPU, "min"),
        "unreadable",
        "damaged",
    ),
    Case(
        "tests skipped",
        only(CPU, outcome="skipped", message="no Python"),
        (CPU, "min"),
        "skipped",
        "no Python",
    ),
    Case(
        "a waiver excuses no skip",
        only(CPU, outcome="skipped"),
        (CPU, "min"),
        "skipped",
        options="--waive cpu",
    ),
    Case(
        "no Mac",
        only(MAC, **NO_HARDWARE),
        (f"{MAC} (arm64)", "min"),
        "unrun",
        "nothing has run it on macos arm64",
    ),
    Case(
        "no Mac, waived",
        only(MAC, **NO_HARDWARE),
        (f"{MAC} (arm64)", "min"),
        "waived",
        options="--waive universal2",
        blocks=False,
    ),
    Case(
        "one half of universal2",
        lambda r: r.remove("records/verify-*-min-*-aarch64-*"),
        (f"{MAC} (arm64)", "min"),
        "missing",
    ),
    Case("no GPU", only(GPU, executor_kind="native"), (GPU, "min"), "unrun", "no GPU ran the tests"),
    Case(
        "no GPU, waived",
        only(GPU, executor_kind="native"),
        (GPU, "min"),
        "waived",
        options="--waive gpu",
        blocks=False,
    ),
    Case("another's waiver", only(GPU, executor_kind="native"), (GPU, "min"), "unrun", options="--waive cpu"),
    Case(
        "abi3 on a Python that is not declared",
        lambda r: r.tested_wheel(CPU, python_tags="cp312-abi3") or r.remove("records/verify-*-min-cp314-*"),
        ("cp314-linux-cpu", "min"),
        "missing",
    ),
]
AGREEMENT = [
    Case(
        "two versions",
        lambda r: r.tested_wheel(MAC, version="1.1"),
        ("tiny (version)", "build"),
        "failed",
        "disagree",
    ),
    Case(
        "two lists of dependencies",
        lambda r: r.tested_wheel(MAC, metadata="Requires-Dist: six\n"),
        ("tiny (dependencies)", "build"),
        "failed",
        f"{CPU} and {MAC} disagree",
    ),
    Case(
        "two NuGet packages",
        lambda r: [
            r.wheel(cell, dependencies={"ort": {"kind": "nuget", "sha256": cell}}) for cell in (CPU, GPU)
        ],
        ("ort (NuGet package)", "build"),
        "failed",
    ),
]
CASES = BUILDS + TESTS + AGREEMENT


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_gate_judges(records, case):
    case.change(records)
    status = evaluate(records, case.options)
    row, column = case.check
    check = status.rows[row][column]
    assert (check.state, check.blocks) == (case.state, case.blocks)
    assert case.reason in check.reason
    assert status.passed is not case.blocks


def test_the_cases_reach_every_state_but_that_of_affected():
    assert {case.state for case in CASES} == set(get_args(State)) - {"not affected"}


def narrowed(records, **changes):
    """The gate's answer for a selection as `--affected` leaves it."""
    run = run_of(records.made)
    selection = run.selection
    selection = dataclasses.replace(
        selection, **{name: change(selection) for name, change in changes.items()}
    )
    return gate.evaluate(dataclasses.replace(run, selection=selection))


def test_a_cell_that_is_not_affected_need_not_be_built(records):
    records.remove(f"records/wheel-{CPU}@*")
    status = narrowed(records, cells=lambda s: s.cells[1:], unaffected=lambda s: s.cells[:1])
    assert (status.rows[CPU]["build"].state, status.passed) == ("not affected", True)


def test_a_backend_that_is_only_built_need_not_be_tested(records):
    records.remove("records/verify-*")
    status = narrowed(records, untested_backends=lambda selection: frozenset(selection.backends))
    assert (status.rows[CPU]["build"].state, status.rows[CPU]["min"].state) == ("passed", "not affected")
    assert status.passed


@pytest.mark.needs_git
def test_a_release_build_is_no_nightly(records):
    records.made.commit()
    reason = evaluate(records, "--nightly").rows[CPU]["build"].reason
    assert reason == "it is no nightly, and nightly dev20260305 is asked for"


def test_a_cell_with_only_advisory_scenarios_is_blocked(tiny):
    made = tiny("", top=LINUX + "verify.scenarios = { min.advisory = true, latest.advisory = true }")
    check = evaluate(RecordFactory(made).everything()).rows[CPU]["tests"]
    assert (check.state, check.blocks) == ("missing", True)
    assert "without `advisory`" in check.remedy


def test_only_a_waiver_that_was_needed_is_reported(records):
    only(GPU, executor_kind="native")(records)
    assert (
        evaluate(records, "--waive gpu --waive cpu").verdict == "Nothing blocks, with waivers for linux.gpu"
    )


def test_a_filter_leaves_other_cells_out(records):
    records.remove(f"records/wheel-{GPU}@*")
    status = evaluate(records, "--backend cpu")
    assert (list(status.rows), status.passed) == ([CPU], True)


def test_options_that_select_nothing_are_an_error(tiny):
    made = tiny("", top=TABLES + "linux.arm64 = {}", files={"CMakePresets.json": presets()})
    result = run_session(made, "status", "--preset release --architecture aarch64")
    assert "select no cell and no preset" in result.data["error"]


def test_one_cause_is_one_line(records):
    records.remove("records/verify-*-latest-*")
    assert evaluate(records).reasons == [
        f"{CPU} latest and 3 more: missing: these bytes have not been tested. Run `nox -s verify`."
    ]


@pytest.fixture
def with_a_failure(records):
    records.test(CPU, "min", outcome="failed", message="the tests failed", output="<b>too old</b>")
    return records.made


def test_the_report_shows_a_tests_output_as_text(with_a_failure):
    run_session(with_a_failure, "status")
    assert "&lt;b&gt;too old" in with_a_failure.read("wheelhouse/report.html")


def test_the_junit_file_counts_what_blocks(with_a_failure):
    run_session(with_a_failure, "status")
    assert ElementTree.parse(with_a_failure.wheelhouse / "junit.xml").getroot().get("failures") == "1"


def test_the_step_summary_shows_a_failure(with_a_failure, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert not run_session(with_a_failure, "status").passed
    assert "❌ failed" in (tmp_path / "summary").read_text("utf-8")
