"""What `init` makes of a project's own GitHub workflows."""

import textwrap

import pytest

from support.projects import Project
from wheelyard.adopt import workflows
from wheelyard.adopt.workflows import Run

ACTION = "steps: [{uses: pypa/cibuildwheel@v4.0.0}]"


@pytest.fixture
def read(tmp_path):
    def of_job(job, head=""):
        text = f"{head}\njobs:\n  wheels:\n{textwrap.indent(textwrap.dedent(job), '    ')}"
        return workflows.read(Project(tmp_path).write({".github/workflows/wheels.yml": text}).root)

    return of_job


def test_a_steps_variable_wins_over_the_jobs_and_the_workflows(read):
    job = """
        runs-on: ubuntu-24.04-arm
        env: {CIBW_SKIP: job, CIBW_BUILD: job, OTHER: no}
        steps: [{run: pipx run cibuildwheel, env: {CIBW_SKIP: 3.10}}]
    """
    found = read(job, "env: {CIBW_BUILD: workflow, CIBW_ENABLE: pypy}")
    assert found.runs == [
        Run("linux", True, {"CIBW_BUILD": "job", "CIBW_ENABLE": "pypy", "CIBW_SKIP": "3.10"})
    ]


def test_a_matrix_gives_a_run_for_each_of_its_jobs(read):
    job = """
        strategy:
          matrix:
            os: [ubuntu-latest, windows-latest]
            arch: [[auto, 1], [aarch64, 2]]
            exclude: [{os: windows-latest, arch: [aarch64, 2]}]
            include: [{os: macos-15, arch: [universal2]}]
        runs-on: ${{ matrix.os }}
        steps:
          - run: python -m cibuildwheel --archs ${{ matrix.arch[0] }}
    """
    assert [(run.system, run.variables["CIBW_ARCHS"]) for run in read(job).runs] == [
        ("linux", "auto"),
        ("linux", "aarch64"),
        ("windows", "auto"),
        ("macos", "universal2"),
    ]


def test_a_value_that_is_not_plain_is_named(read):
    found = read(f"env:\n  CIBW_BUILD: ${{{{ inputs.build }}}}\n{ACTION}")
    assert found.runs == [Run()]
    assert found.unread == ["CIBW_BUILD in .github/workflows/wheels.yml, which has no plain value"]


@pytest.mark.parametrize(
    "command", ["pip install cibuildwheel", "cibuildwheel --print-build-identifiers", "cat cibuildwheel.toml"]
)
def test_a_step_that_builds_nothing_is_no_run(read, command):
    assert read(f"steps: [{{run: {command}}}]").runs == []


@pytest.mark.parametrize("job", ["cibuildwheel: [", "steps: cibuildwheel", "steps: [cibuildwheel]\nenv: 1"])
def test_a_malformed_workflow_stops_nothing(read, job):
    assert read(job).runs == []


@pytest.mark.parametrize(
    ("job", "is_older"),
    [
        (ACTION, False),
        (ACTION.replace("v4", "v3"), True),
        ("steps: [{run: pip install cibuildwheel==2.23}]", True),
    ],
)
def test_an_older_release_is_seen(read, job, is_older):
    assert read(job).use_older_release == is_older


def test_settings_become_the_broadest_overrides():
    shared = {"CIBW_TEST_COMMAND": "pytest", "CIBW_BEFORE_ALL_LINUX": "yum install a", "CIBW_SKIP": "pp*"}
    runs = {
        "cp312-manylinux_x86_64": Run(
            "linux", False, shared | {"CIBW_MANYLINUX_X86_64_IMAGE": "manylinux2014"}
        ),
        "cp312-musllinux_x86_64": Run("linux", False, shared),
        "cp312-win32": Run("windows", False, shared | {"CIBW_ENVIRONMENT": "A=1", "CIBW_TEST_SKIP": "*"}),
        "cp313-win32": Run("windows", False, shared),
    }
    carried = workflows.carried_settings(runs)
    assert {override.pop("select"): override for override in carried.overrides} == {
        "*": {"test-command": "pytest"},
        "*linux*": {"before-all": "yum install a"},
        "*-manylinux_x86_64": {"manylinux-x86_64-image": "manylinux2014"},
        "cp312-win32": {"environment": "A=1"},
    }
    assert carried.left == ["CIBW_TEST_SKIP"]
