"""Wheels for macOS and Windows, cross-built, and tested under Wine."""

import pytest

from support.projects import UNITTEST, Project, program

DESKTOPS = (
    "macos.x86_64 = {}\nmacos.arm64 = {}\nmacos.universal2 = {}\nwindows.x64 = {}\nwindows.arm64 = {}\n"
)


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
