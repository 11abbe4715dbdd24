"""What `init` makes of a project's own GitHub workflows."""

import textwrap

import pytest

from support.projects import Project
from wheelyard.adopt import expressions, overrides, uploads, workflows
from wheelyard.adopt.workflows import Run

ACTION = "steps: [{uses: pypa/cibuildwheel@v4.0.0}]"
FILE = ".github/workflows/wheels.yml"


@pytest.fixture
def read(tmp_path):
    """The job's own text starts on line 4."""

    def of_job(job, head=""):
        text = f"{head}\njobs:\n  wheels:\n{textwrap.indent(textwrap.dedent(job).strip(), '    ')}"
        return workflows.read(Project(tmp_path).write({FILE: text}).root)

    return of_job


def named(omissions):
    return [(omission.place.line, omission.what) for omission in sorted(set(omissions))]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("matrix.image || 'manylinux2014'", "manylinux2014"),
        ("matrix.os == 'Linux' && matrix.my-list[1] || 'no'", "b"),
        ("!matrix.flag && !matrix.absent", "true"),
        ("!matrix.os == 'linux'", "false"),
        ("format('{0}-it''s', matrix.os)", "linux-it's"),
        ("contains(matrix.my-list, 'A') && startsWith(matrix.os, 'lin') && endsWith(matrix.os, 'x')", "true"),
        ("matrix.os != 'linux' && inputs.name", "false"),
        ("inputs.name || 'default'", None),
        ("matrix.computed.id || 'default'", None),
        ("env.UNSET || 'default'", None),
        ("fromJSON(matrix.os)", None),
        ("matrix.os ==", None),
    ],
)
def test_an_expression_is_filled_in_only_if_the_workflow_decides_it(expression, value):
    matrix = {"os": "linux", "my-list": ["a", "b"], "flag": "false", "computed": "${{ needs.a.outputs.b }}"}
    text = f"${{{{ {expression} }}}}"
    assert expressions.fill(text, {"matrix": matrix, "env": {}}) == (value or text)


def test_a_steps_variable_wins_over_the_jobs_and_the_workflows(read):
    job = """
        runs-on: ubuntu-24.04-arm
        env: {CIBW_SKIP: job, CIBW_BUILD: job}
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


def test_scripts_set_variables_too(read):
    job = """
        runs-on: ubuntu-latest
        steps:
          - run: echo "A=1 2" >> "$GITHUB_ENV"
          - run: echo "FOR_A_MAC=1" >> $GITHUB_ENV
            if: runner.os == 'macOS'
          - run: |
              pip install cibuildwheel
              export B=3
              C="4 5" python -m cibuildwheel --output-dir dist
    """
    (run,) = read(job).runs
    assert (run.variables, run.package, run.omissions) == ({"A": "1 2", "B": "3", "C": "4 5"}, ".", [])


def test_what_only_a_run_can_tell_is_named_with_its_line(read):
    job = """
        runs-on: ubuntu-latest
        steps:
          - uses: actions/checkout@v7
          - run: echo "A=$(date)" >> $GITHUB_ENV
          - run: echo "B=1" >> $GITHUB_ENV
            if: github.event_name == 'push'
          - run: if test -e x; then echo "C=1" >> $GITHUB_ENV; fi
          - uses: someone/setup-fortran@v1
          - run: make generate
          - uses: pypa/cibuildwheel@v4.0.0
            env:
              D: ${{ secrets.D }}
    """
    (run,) = read(job).runs
    assert run.variables == {}
    assert named(run.omissions) == [
        (7, "A, whose value only a run can tell"),
        (8, "B, whose value only a run can tell"),
        (10, "C, whose value only a run can tell"),
        (11, 'the step "someone/setup-fortran@v1"'),
        (12, 'the step "make generate"'),
        (15, "D, whose value only a run can tell"),
    ]


@pytest.mark.parametrize(
    "job",
    [
        "env: {CIBW_BUILD: '${{ inputs.build }}', CIBW_ARCHS_LINUX: all}",
        "strategy: {matrix: '${{ fromJSON(needs.a.outputs.b) }}'}\nruns-on: ${{ matrix.os }}",
        "strategy: {matrix: {id: '${{ fromJSON(needs.a.outputs.b) }}'}}\nenv: {CIBW_BUILD: '${{ matrix.id }}'}",
    ],
)
def test_a_computed_selection_selects_nothing(read, job):
    assert read(f"{job}\n{ACTION}").runs == [Run(is_computed=True)]


@pytest.mark.parametrize(
    ("step", "folder", "package"),
    [
        ("{uses: pypa/cibuildwheel@v4.0.0, with: {package-dir: ./python/}}", ".", "python"),
        ("{run: cibuildwheel --output-dir dist python}", ".", "python"),
        ("{run: pipx run cibuildwheel~=2.16.0 a > log}", ".", "a"),
        ("{run: pipx run 'cibuildwheel>=2.16' a 2>&1 | tee log}", ".", "a"),
        ("{run: uvx cibuildwheel@4.0, working-directory: python}", "python", "python"),
        ('{run: "cd a\\npipx run --spec cibuildwheel==4.0 cibuildwheel b"}', "a", "a/b"),
    ],
)
def test_a_run_knows_where_it_starts_and_what_it_builds(read, step, folder, package):
    assert [(run.folder, run.package) for run in read(f"steps: [{step}]").runs] == [(folder, package)]


@pytest.mark.parametrize(
    "command", ["pip install cibuildwheel", "cibuildwheel --print-build-identifiers", "cat cibuildwheel.toml"]
)
def test_a_step_that_builds_nothing_is_no_run(read, command):
    assert read(f"steps: [{{run: {command}}}]").runs == []


@pytest.mark.parametrize("job", ["cibuildwheel: [", "steps: cibuildwheel", "steps: [cibuildwheel]\nenv: 1"])
def test_a_malformed_workflow_stops_nothing(read, job):
    assert read(job).runs == []


@pytest.mark.parametrize(
    ("job", "release"),
    [(ACTION, 4), (ACTION.replace("v4", "v3"), 3), ("steps: [{run: pip install cibuildwheel==2.23}]", 2)],
)
def test_an_older_release_is_seen(read, job, release):
    assert read(job).oldest_release == release


def test_the_jobs_before_and_after_are_named(tmp_path):
    text = "jobs: {a: {}, b: {needs: a}, wheels: {needs: [b]}, sign: {needs: wheels}, lint: {needs: a}}"
    jobs = workflows.read(Project(tmp_path).write({FILE: text}).root).jobs
    found = workflows.connected_jobs(jobs, [jobs[2]])
    assert [omission.what for omission in found] == ["the job a", "the job b", "the job sign"]


@pytest.mark.needs_git
def test_variables_in_other_files_are_named(tmp_path):
    files = {
        "azure.yml": "a:\n  CIBW_SKIP: x\n  CIBW_BUILD: y",
        "README.md": "CIBW_SKIP=x",
        FILE: "jobs: {a: {env: {CIBW_SKIP: x}, steps: [{run: cibuildwheel}]}}",
    }
    top = Project(tmp_path).write(files).commit().root
    (found,) = workflows.variables_elsewhere(top, workflows.read(top).runs)
    assert (str(found.place), found.what.partition(", which")[0]) == ("azure.yml:2", "CIBW_SKIP, CIBW_BUILD")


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
    assert {override.pop("select"): override for override in overrides.of(runs, dict.fromkeys(runs, ()))} == {
        "*": {"test-command": "pytest"},
        "*linux*": {"before-all": "yum install a"},
        "*-manylinux_x86_64": {"manylinux-x86_64-image": "manylinux2014"},
        "cp312-win32": {"environment": "A=1", "test-skip": "*"},
    }


def test_a_container_inherits_only_the_variables_that_are_passed():
    variables = {"A": "1 $2", "B": "3"}
    runs = {
        "cp312-manylinux_x86_64": Run("linux", False, variables),
        "cp312-win32": Run("windows", False, variables),
    }
    found = overrides.of(runs, {"cp312-manylinux_x86_64": ["B"], "cp312-win32": []})
    assert {item["select"]: item["environment"] for item in found} == {
        "*linux*": "B=3",
        "*-win*": "A='1 $2' B=3",
    }


def test_a_variable_that_no_override_holds_is_named(read):
    job = """
        strategy: {matrix: {flags: [-O2, -O3]}}
        runs-on: macos-15
        env:
          CFLAGS: ${{ matrix.flags }}
          CIBW_XBUILD_TOOLS: cmake
          CIBW_BEFORE_ALL_LINUX: yum
        steps: [{run: cibuildwheel}]
    """
    runs = read(job).runs
    assert [line for line, _ in named(overrides.left_over(runs, runs[:1]))] == [7, 8]


PUBLISH = "steps: [{uses: pypa/gh-action-pypi-publish@release/v1}]"
ON_TAGS = "on: {push: {tags: [v*]}}"


@pytest.mark.parametrize(
    ("head", "job", "keys"),
    [
        (ON_TAGS, PUBLISH, {"tags": ["v*"], "publish": "pypi"}),
        (
            "on: push",
            f"if: startsWith(github.ref, 'refs/tags/r')\n{PUBLISH}",
            {"tags": ["r*"], "publish": "pypi"},
        ),
        (
            "on: [push, release]",
            f"if: github.event_name == 'release'\n{PUBLISH}",
            {"release-on": "github-release", "tags": ["**"], "publish": "pypi"},
        ),
        (
            ON_TAGS,
            "steps: [{run: twine upload dist/*, env: {TWINE_PASSWORD: '${{ secrets.PYPI }}'}}]",
            {"tags": ["v*"], "publish": "pypi", "jobs.publish.secrets": ["TWINE_PASSWORD"]},
        ),
        (ON_TAGS, "steps: [{run: gh release upload v1 dist/*}]", {"tags": ["v*"], "github-release": True}),
    ],
)
def test_an_upload_is_carried_over_with_its_occasion(read, head, job, keys):
    found = uploads.read(read(job, head).jobs)
    assert (found.keys, found.omissions) == (keys, [])


@pytest.mark.parametrize(
    ("head", "job"),
    [
        ("on: workflow_dispatch", PUBLISH),
        (ON_TAGS, f"if: github.event_name == 'workflow_dispatch'\n{PUBLISH}"),
        (ON_TAGS, "steps: [{run: twine upload -r testpypi dist/*}]"),
        (ON_TAGS, "steps: [{run: twine upload --repository-url https://example.invalid dist/*}]"),
    ],
)
def test_an_upload_by_hand_or_to_another_index_is_only_named(read, head, job):
    found = uploads.read(read(job, head).jobs)
    assert (found.keys, len(found.omissions)) == ({}, 1)


def test_an_uploads_own_environment_and_a_schedule_are_named(read):
    jobs = read(f"environment: {{name: release}}\n{PUBLISH}", "on: {push: {tags: [v*]}, schedule: []}").jobs
    found = named([*uploads.read(jobs).omissions, *workflows.schedules(jobs)])
    assert [(line, what.partition(":")[0]) for line, what in found] == [
        (1, "the schedule"),
        (4, "the environment release"),
    ]
