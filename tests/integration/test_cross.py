"""Wheels for other machines."""

import subprocess

import pytest

from support.projects import ROOT, UNITTEST, Project, program
from wheelyard.agent.job import Job
from wheelyard.jobs.worktree import WorkTree
from wheelyard.targets.platforms import Platform
from wheelyard.wheels.builders import cibuildwheel, desktop

DESKTOPS = (
    "macos.x86_64 = {}\nmacos.arm64 = {}\nmacos.universal2 = {}\nwindows.x64 = {}\nwindows.arm64 = {}\n"
)


def test_aarch64_is_cross_compiled_and_verified_under_qemu(tiny):
    made = tiny(f'[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\n{UNITTEST}')
    made.replace("pyproject.toml", "= []", '= ["markupsafe>=2"]')
    made.append(
        "tests/test_tiny.py", "import markupsafe._speedups, platform\nassert platform.machine() == 'aarch64'"
    )
    run = made.nox("wheels-linux verify status")
    assert "tiny/_tiny.cpython-312-aarch64-linux-gnu.so" in made.members()
    assert {result["details"]["executor"] for result in run.reports[1]["results"]} == {"emulated"}


def test_zig_builds_all_five_and_the_gate_knows_which_nothing_ran(tiny):
    program("wine")
    made = tiny(
        UNITTEST,
        top=DESKTOPS
        + 'repositories.none = { upload-url = "http://127.0.0.1:1/", index-url = "http://127.0.0.1:1/" }',
    )
    run = made.nox("wheels-macos wheels-windows verify")
    platforms = [
        "macosx_10_15_universal2",
        "macosx_10_15_x86_64",
        "macosx_11_0_arm64",
        "win_amd64",
        "win_arm64",
    ]
    assert [wheel.name for wheel in made.wheels] == [f"tiny-1.0-cp312-cp312-{name}.whl" for name in platforms]
    assert {r["details"].get("by") for r in run.report["results"] if r["outcome"] == "passed"} == {"Wine"}
    states = made.nox("status", fails=True).states
    assert states["cp312-macos-universal2 (arm64)", "min"] == states["cp312-windows-arm64", "min"] == "unrun"
    waivers = "--waive arm64 --waive x86_64 --waive universal2"
    assert len(made.nox("status", waivers).report["waivers"]) == 4
    assert "came by the local route" in made.nox("publish", f"{waivers} --repository none", fails=True).stderr


def test_cibuildwheel_accepts_our_settings_and_selects_exactly_each_cell(tiny, context_of, tmp_path):
    table = '[tool.cibuildwheel]\nskip = "*"\nbefore-build = "make -C {package}"\n'
    made = tiny(
        table,
        top=DESKTOPS.replace("windows.arm64 = {}", 'windows.arm64.pythons = ["3.11", "3.14t"]'),
        pythons=("3.8", "3.14"),
    )
    example = context_of(Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse"))
    check = "import sys, cibuildwheel.options as o; o.Options.check_for_invalid_configuration = lambda s, i: print(s.summary(i)) or sys.exit(0); import cibuildwheel.__main__ as m; m.main()"
    for context in (context_of(made), example):
        for cell in (cell for cell in context.plan.cells if cell.backend.platform.system != "linux"):
            cibuildwheel.write_frontend(tmp_path, "agent", "job")
            env = cibuildwheel.settings(context, cell, ".", ["/a folder"])
            command = cibuildwheel.command(context, cell, WorkTree(tmp_path))
            listed = subprocess.run(
                [*command, "--print-build-identifiers"], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert listed.stdout.split() == [cell.identifier], listed.stderr
            if context is not example:
                summary = subprocess.check_output(
                    [command[0], "-c", check, *command[4:]], cwd=tmp_path, env=env, text=True
                )
                assert "make -C {project}" in summary and "--no-isolation" in summary
                assert ("--require-archs x86_64,arm64" in summary) == (cell.backend.name == "universal2")


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("macosx_10_15_universal2", "x86_64;arm64"),
        ("macosx_10_15_arm64", "'11.0'"),
        ("win_arm64", "CMAKE_SYSTEM_PROCESSOR ARM64"),
    ],
)
def test_the_hosts_own_compilers_are_told_the_target(platform, expected):
    desktop.target_settings(job := Job("", ""), Platform.parse(platform), "x86_64")
    assert expected in str(job)
