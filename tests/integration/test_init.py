"""`init` on projects that use cibuildwheel, which it really asks."""

import re

import pytest

from support.projects import FILES, PYPROJECT, Project
from support.runs import load_plan, run_of
from wheelyard import cli
from wheelyard.toolchains import cibuildwheel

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
    def run(table="", files=None):
        sources = {name: text for name, text in FILES.items() if name != "noxfile.py"}
        made = Project(tmp_path).write({**sources, "pyproject.toml": PYPROJECT + table, **(files or {})})
        assert cli.main(["init", str(made.root)]) == 0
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
    assert (
        "Kept 9 of cibuildwheel's 9 wheels: 4 for Linux, 2 for macOS, 3 for Windows."
        in capsys.readouterr().out
    )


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
    assert "Kept 6 of cibuildwheel's 8 wheels" in shown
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
    assert "Could not read CIBW_BEFORE_TEST in .github/workflows/wheels.yml" in shown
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
    assert cli.main(["init", str(tmp_path)]) == 1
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
