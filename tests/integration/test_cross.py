"""Wheels for other machines."""

import os
import subprocess

import pytest

from support.projects import ROOT, UNITTEST, Project, program
from support.runs import services_of
from wheelyard.jobs.worktree import WorkTree
from wheelyard.wheels.builders import cibuildwheel

DESKTOPS = (
    "macos.x86_64 = {}\nmacos.arm64 = {}\nmacos.universal2 = {}\nwindows.x64 = {}\nwindows.arm64 = {}\n"
)
# Runs cibuildwheel only as far as reading its settings.
PRINT_SETTINGS = """
import sys
from cibuildwheel import __main__, options

def print_and_stop(self, identifiers):
    print(self.summary(identifiers))
    sys.exit(0)

options.Options.check_for_invalid_configuration = print_and_stop
__main__.main()
"""


def test_aarch64_is_cross_compiled_and_verified_under_qemu(tiny):
    made = tiny(f'[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\n{UNITTEST}')
    made.replace("pyproject.toml", "= []", '= ["markupsafe>=2"]')
    made.append(
        "tests/test_tiny.py", "import markupsafe._speedups, platform\nassert platform.machine() == 'aarch64'"
    )
    run = made.nox("wheels-linux verify status")
    assert "tiny/_tiny.cpython-312-aarch64-linux-gnu.so" in made.members()
    assert {result["details"]["executor"] for result in run.reports[1]["results"]} == {"emulated"}


@pytest.fixture(scope="module")
def desktop_wheels(tmp_path_factory):
    """A project with all five cross-built, and the run that verified them."""
    program("wine")
    made = Project.tiny(tmp_path_factory.mktemp("desktops") / "tiny", UNITTEST, top=DESKTOPS)
    return made, made.nox("wheels-macos wheels-windows verify")


def test_zig_builds_for_macos_and_windows(desktop_wheels):
    made, _ = desktop_wheels
    platforms = [
        "macosx_10_15_universal2",
        "macosx_10_15_x86_64",
        "macosx_11_0_arm64",
        "win_amd64",
        "win_arm64",
    ]
    assert [wheel.name for wheel in made.wheels] == [f"tiny-1.0-cp312-cp312-{name}.whl" for name in platforms]


def test_wine_tests_the_amd64_wheel(desktop_wheels):
    _, run = desktop_wheels
    passed = [result for result in run.report["results"] if result["outcome"] == "passed"]
    assert {(result["cell"], result["details"]["by"]) for result in passed} == {("cp312-windows-x64", "Wine")}


def test_the_wheels_that_nothing_ran_need_waivers(desktop_wheels):
    made, _ = desktop_wheels
    report = made.nox("status", "--waive arm64 --waive x86_64 --waive universal2").report
    assert report["waivers"] == ["macos.arm64", "macos.universal2", "macos.x86_64", "windows.arm64"]


def run_cibuildwheel(services, cell, folder, *, python_options=(), options=()):
    """Start cibuildwheel as a cell's build would, and give its output."""
    cibuildwheel.write_frontend(folder, "agent", "job")
    env = os.environ | cibuildwheel.variables(cell, services.cibuildwheel.settings(cell), ".", ["/a folder"])
    command = cibuildwheel.command(services.toolbox, services.inputs.project, cell, WorkTree(folder))
    if python_options:
        command[1 : command.index(cibuildwheel.FRONTEND)] = python_options
    return subprocess.check_output([*command, *options], cwd=folder, env=env, text=True)


def desktop_cells(services):
    cells = [cell for cell in services.inputs.plan.cells if cell.backend.platform.system != "linux"]
    assert cells
    return cells


@pytest.fixture
def with_own_settings(tiny):
    table = '[tool.cibuildwheel]\nskip = "*"\nbefore-build = "make -C {package}"\n'
    backends = DESKTOPS.replace("windows.arm64 = {}", 'windows.arm64.pythons = ["3.11", "3.14t"]')
    return tiny(table, top=backends, pythons=("3.8", "3.14"))


def test_cibuildwheel_selects_exactly_each_cell(with_own_settings, tmp_path):
    example = Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse")
    for services in map(services_of, (with_own_settings, example)):
        for cell in desktop_cells(services):
            listed = run_cibuildwheel(services, cell, tmp_path, options=["--print-build-identifiers"])
            assert listed.split() == [cell.identifier]


def test_cibuildwheel_reads_our_settings_with_the_projects(with_own_settings, tmp_path):
    services = services_of(with_own_settings)
    for cell in desktop_cells(services):
        summary = run_cibuildwheel(services, cell, tmp_path, python_options=["-c", PRINT_SETTINGS])
        assert "make -C {project}" in summary
        assert "--no-isolation" in summary
        assert ("--require-archs x86_64,arm64" in summary) == (cell.backend.name == "universal2")
