"""`init` on projects that use cibuildwheel, which it really asks."""

import re

import pytest

from support import servers
from support.projects import FILES, PYPROJECT, Project
from support.runs import load_plan, run_of
from wheelyard import cli
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.pinned import catalogue, package_sources, pypi
from wheelyard.toolchains.pinned.package_sources import PackageSources

WORKFLOW = """
jobs:
  wheels:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: pypa/cibuildwheel@v4.0.0
        env:
          CIBW_BUILD: cp312-*
          CIBW_SKIP: "*musllinux* *-win32"
          CIBW_MANYLINUX_X86_64_IMAGE: manylinux2014
          CIBW_ENVIRONMENT_MACOS: MACOSX_DEPLOYMENT_TARGET=13.3
          CIBW_TEST_COMMAND: python -m unittest discover -s {project}/tests
          CIBW_BEFORE_TEST: ${{ inputs.before }}
"""


@pytest.fixture
def init(tmp_path):
    def run(table="", files=None, options=("--offline",)):
        sources = {name: text for name, text in FILES.items() if name != "noxfile.py"}
        made = Project(tmp_path).write({**sources, "pyproject.toml": PYPROJECT + table, **(files or {})})
        assert cli.main(["init", *options, str(made.root)]) == 0
        return made

    return run


def wheels(made):
    return {f"{cell.python.short_name}-{cell.backend.platform}" for cell in load_plan(made).cells}


def test_it_carries_every_system_libc_and_architecture(init, capsys):
    table = """
[tool.cibuildwheel]
build = "cp315t-* pp311-*"
skip = "*-musllinux_s390x *-macosx_x86_64"
enable = ["pypy"]
linux.archs = ["auto", "s390x"]
"""
    assert wheels(init(table)) == {
        "cp315t-manylinux_2_28_x86_64",
        "cp315t-manylinux_2_28_s390x",
        "cp315t-musllinux_1_2_x86_64",
        "cp315t-macosx_11_0_arm64",
        "cp315t-win_amd64",
        "cp315t-win32",
        "pp311-manylinux_2_28_x86_64",
        "pp311-macosx_11_0_arm64",
        "pp311-win_amd64",
    }
    assert "The matrix has 9 cells: 4 for Linux, 2 for macOS, 3 for Windows." in capsys.readouterr().out


def test_the_table_has_a_line_for_each_backend(init):
    made = init('[tool.cibuildwheel]\nbuild = "cp31[23]-*linux* cp312-win_amd64"\ntest-command = "true"\n')
    lines = made.read("pyproject.toml").partition("[tool.wheelyard]\n")[2].splitlines()
    assert [line for line in lines if line and not line.startswith("#")] == [
        'pythons = ["3.12", "3.13"]',
        "[tool.wheelyard.linux]",
        'cpu.platform = "manylinux_2_28_x86_64"',
        'musl.platform = "musllinux_1_2_x86_64"',
        "[tool.wheelyard.windows]",
        'x64.platform = "win_amd64"',
        'x64.pythons = ["3.12"]',
        "[tool.wheelyard.ci]",
        'pull-requests = "sample"',
    ]


def test_images_and_deployment_targets_decide_the_platforms(init):
    settings = """
[tool.cibuildwheel]
build = "cp31[23]-manylinux* cp312-macosx_x86_64"
macos.environment.MACOSX_DEPLOYMENT_TARGET = "10.13"
[[tool.cibuildwheel.overrides]]
select = "cp312-*"
manylinux-x86_64-image = "manylinux2014"
"""
    assert wheels(init(files={"cibuildwheel.toml": settings})) == {
        "cp312-manylinux2014_x86_64",
        "cp313-manylinux_2_28_x86_64",
        "cp312-macosx_10_13_x86_64",
    }


@pytest.mark.parametrize("setting", ['enable = ["cpython-freethreading"]', "free-threaded-support = true"])
def test_pythons_that_cibuildwheel_has_dropped_are_kept(init, setting):
    made = init(f'[tool.cibuildwheel]\nbuild = "cp3{{8,13t,14}}-win_amd64"\n{setting}\n')
    assert wheels(made) == {"cp38-win_amd64", "cp313t-win_amd64", "cp314-win_amd64"}


def test_what_is_left_out_is_named(init, capsys):
    init(
        '[tool.cibuildwheel]\nbuild = "cp313-*"\npyodide.test-command = "true"\nios.archs = "arm64_iphoneos"\n'
    )
    shown = capsys.readouterr().out
    assert "Left out, since wheelyard does not build for Pyodide: cp313-pyodide_wasm32." in shown
    assert "iOS: cp313-ios_arm64_iphoneos." in shown


def test_the_workflows_choose_wheels_too(init, capsys):
    assert wheels(init(files={".github/workflows/wheels.yml": WORKFLOW})) == {
        "cp312-manylinux2014_x86_64",
        "cp312-manylinux_2_28_aarch64",
        "cp312-macosx_13_0_x86_64",
        "cp312-macosx_13_0_arm64",
        "cp312-win_amd64",
    }
    shown = capsys.readouterr().out
    assert ".github/workflows/wheels.yml:16: CIBW_BEFORE_TEST" in shown
    assert "Left out, since a CIBW_* variable in the workflows skips them: cp39-manylinux_x86_64" in shown


def test_a_workflow_that_builds_a_sample_takes_no_wheel_away(init, capsys):
    sample = "jobs: {a: {runs-on: ubuntu-24.04, steps: [{run: cibuildwheel --only cp312-manylinux_s390x}]}}"
    made = init('[tool.cibuildwheel]\nbuild = "cp313-manylinux*"\n', {".github/workflows/a.yml": sample})
    assert wheels(made) == {"cp312-manylinux_2_28_s390x", "cp313-manylinux_2_28_x86_64"}
    assert "select cp313-manylinux_x86_64, which no workflow builds" in capsys.readouterr().out


def test_the_workflows_settings_outlive_them(init):
    run = run_of(init(files={".github/workflows/wheels.yml": WORKFLOW}))
    settings = {cell.id: cibuildwheel.settings(run, cell) for cell in run.plan.cells}
    assert settings["cp312-macos-arm64"].deployment_target == "13.3"
    assert settings["cp312-linux-cpu"].environment == ""
    assert settings["cp312-linux-cpu"].test_command.startswith("python -m unittest")


def test_its_next_step_passes_with_no_container_engine(init, capsys):
    made = init('[tool.cibuildwheel]\nbuild = "cp312-* pp311-*"\nenable = ["pypy"]\n')
    assert "nox -s wheels-linux verify status -- --here" in capsys.readouterr().out
    made.env = {"WHEELYARD_ENGINE": "no-such-engine"}
    run = made.nox("wheels-linux verify status", "--here")
    assert {cell for cell, _ in run.states} == {"cp312-linux-cpu"}
    assert len(run.report["left_out"]) == len(load_plan(made).cells) - 1


def test_settings_that_cibuildwheel_refuses_change_no_file(tmp_path, capsys):
    text = PYPROJECT + '[tool.cibuildwheel]\narchs = ["vax"]\n'
    made = Project(tmp_path).write({"pyproject.toml": text})
    assert cli.main(["init", "--offline", str(tmp_path)]) == 1
    assert "Invalid architecture 'vax'" in capsys.readouterr().err
    assert made.read("pyproject.toml") == text


def test_it_proposes_dependencies_for_what_before_all_installs(init, capsys):
    table = """
[tool.cibuildwheel]
build = "cp312-*linux_x86_64"
linux.before-all = "yum install -y zlib-devel wget no-such-library-devel && bash {project}/tools/more.sh"
"""
    made = init(
        table, {"tools/more.sh": "curl -LO https://example.invalid/qhull/qhull/archive/v8.0.2.tar.gz"}
    )
    assert "takes zlib, qhull from conda-forge" in capsys.readouterr().out
    made.write({"pyproject.toml": re.sub(r"(?m)^# (?=\[tool|\w+\.conda)", "", made.read("pyproject.toml"))})
    assert [list(backend.dependencies) for backend in load_plan(made).backends] == [["zlib", "qhull"], []]


@pytest.mark.parametrize(
    "setting",
    [
        'environment.AUDITWHEEL_PLAT = "manylinux2014_${AUDITWHEEL_ARCH}"',
        'repair-wheel-command = "auditwheel repair --plat manylinux_2_17_x86_64 -w {dest_dir} {wheel}"',
    ],
)
def test_a_tag_that_auditwheel_is_asked_for_is_the_floor_and_the_image_stays(init, setting):
    (backend,) = load_plan(init(f'[tool.cibuildwheel]\nbuild = "cp312-manylinux_x86_64"\n{setting}')).backends
    assert (str(backend.platform), backend.settings.image) == ("manylinux2014_x86_64", "manylinux_2_28")


def test_intel_macs_keep_cibuildwheels_own_floors(init):
    assert wheels(init('[tool.cibuildwheel]\nbuild = "cp31[124]-macosx_x86_64"')) == {
        "cp311-macosx_10_9_x86_64",
        "cp312-macosx_10_13_x86_64",
        "cp314-macosx_10_15_x86_64",
    }


def test_a_macs_plain_variables_are_under_its_environment(init):
    job = (
        "{runs-on: macos-15, env: {MACOSX_DEPLOYMENT_TARGET: '13.0', A: step}, steps: [{run: cibuildwheel}]}"
    )
    table = '[tool.cibuildwheel]\nbuild = "cp312-macosx_arm64"\nenvironment = {A = "own", B = "1"}'
    run = run_of(init(table, {".github/workflows/a.yml": f"jobs: {{a: {job}}}"}))
    (cell,) = run.plan.cells
    assert str(cell.backend.platform) == "macosx_13_0_arm64"
    assert cibuildwheel.settings(run, cell).environment_values == {
        "MACOSX_DEPLOYMENT_TARGET": "13.0",
        "A": "own",
        "B": "1",
    }


def test_in_a_monorepo_it_points_to_the_package_and_keeps_cibuildwheels_start(tmp_path, capsys):
    workflow = "jobs: {a: {runs-on: ubuntu-24.04, steps: [{run: cibuildwheel python}]}}"
    files = {"CMakeLists.txt": "", ".github/workflows/a.yml": workflow, "python/pyproject.toml": PYPROJECT}
    Project(tmp_path).write(files).commit()
    assert cli.main(["init", "--offline", str(tmp_path)]) == 1
    assert re.search(r"Run `wheelyard init \S*python`", capsys.readouterr().err)
    assert cli.main(["init", "--offline", str(tmp_path / "python")]) == 0
    assert load_plan(Project(tmp_path / "python")).project.source_root == tmp_path


RELEASED = [
    "0.8-cp312-cp312-win32",
    "1.0rc1-cp312-cp312-win32",
    "0.9-cp311-cp311-manylinux_2_24_x86_64.manylinux_2_28_x86_64",
    "0.9-cp312-cp312-manylinux1_x86_64.manylinux_2_28_x86_64",
    "0.9-pp311-pypy311_pp73-manylinux2014_aarch64",
    "0.9-cp314-cp314t-macosx_10_9_x86_64.macosx_11_0_arm64.macosx_10_9_universal2",
    "0.9-cp313-abi3-win_arm64",
    "0.9-cp27-cp27m-win32",
    "0.9-cp313-cp313-ios_13_0_arm64_iphoneos",
]
SERVED = {
    "cp311-manylinux_2_24_x86_64",
    "cp312-manylinux1_x86_64",
    "pp311-manylinux2014_aarch64",
    "cp314t-macosx_10_9_universal2",
    "cp313-win_arm64",
    "cp314-win_arm64",
}


@pytest.fixture
def index(tmp_path_factory, monkeypatch):
    """The index that pip is told to use, which has only the release. cibuildwheel is installed first."""
    for tool in catalogue.TOOLS:
        pypi.install(tool, {})
    index = servers.Index(tmp_path_factory.mktemp("index"))
    for name in RELEASED:
        (index.folder / f"tiny-{name}.whl").touch()
    with servers.serving(index) as url:
        monkeypatch.setattr(
            package_sources, "user_sources", lambda: PackageSources((f"{url}/simple/",), uses_pypi=False)
        )
        yield index


def test_the_last_release_gives_the_matrix_even_without_cibuildwheel(init, index, capsys):
    made = init(options=())
    assert wheels(made) == SERVED
    assert [backend.settings.image for backend in load_plan(made).backends[:2]] == ["manylinux_2_28", ""]
    shown = capsys.readouterr().out
    assert "It serves 5 of the 7 wheels of tiny 0.9" in shown
    assert "3.8 and later: cp27-cp27m-win32." in shown and "iOS: cp313-cp313-ios" in shown
    assert "Guessed: the tests are `pytest tests`" in shown


def test_the_settings_add_to_the_release_and_a_new_python_keeps_the_floor(init, index, capsys):
    made = init('[tool.cibuildwheel]\nbuild = "cp314-manylinux_x86_64"', options=())
    assert wheels(made) == SERVED | {"cp314-manylinux1_x86_64"}
    assert "select cp314-manylinux_x86_64, which the last release lacks" in capsys.readouterr().out


def test_a_floor_that_the_settings_have_raised_is_named(init, index, capsys):
    init(
        '[tool.cibuildwheel]\nbuild = "cp313-win_arm64"\nmacos.environment.MACOSX_DEPLOYMENT_TARGET = "12.0"',
        options=(),
    )
    assert (
        "Not served, since MACOSX_DEPLOYMENT_TARGET is 12.0: cp314-cp314t-macosx" in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("status", "reason"), [(404, "the index has no release"), (400, "wheelyard cannot read")]
)
def test_without_a_release_it_says_why_and_claims_no_total(init, index, capsys, status, reason):
    index.status = status
    init(options=())
    shown = capsys.readouterr().out
    assert f"The last release is not known, since {reason}" in shown
    assert "Guessed: the matrix" in shown and "It serves" not in shown


def test_at_a_releases_tag_it_reads_that_release(index, tmp_path):
    made = Project(tmp_path).write(
        {"pyproject.toml": PYPROJECT.replace('version = "1.0"', 'dynamic = ["version"]')}
    )
    made.commit().git("tag", "tiny-v0.8")
    assert cli.main(["init", str(tmp_path)]) == 0
    assert wheels(made) == {"cp312-win32"}


def test_of_two_wheels_for_one_python_the_older_keeps_its_own_image(init, index):
    for tag in ("manylinux2014", "manylinux_2_28"):
        (index.folder / f"tiny-0.9-cp313-cp313-{tag}_s390x.whl").touch()
    made = init(
        '[tool.cibuildwheel]\nbuild = "cp313-win_arm64"\nmanylinux-s390x-image = "manylinux_2_28"', options=()
    )
    (backend,) = load_plan(made).find_backends("s390x", "")
    assert (str(backend.platform), backend.settings.image) == ("manylinux2014_s390x", "")
