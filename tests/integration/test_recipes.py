"""The manual's recipes for workflows, run as far as a Linux host can. test_cmake_wheel.py has the first three."""

import pytest

from support import shapes, wheels, workflows


@pytest.mark.parametrize(
    "name", [name for name in shapes.RECIPES if name not in shapes.WITH_NO_BACKEND.values()]
)
def test_it_loads_and_gives_sound_workflows(tmp_path, name):
    made = shapes.recipe(tmp_path / "tiny", name).commit()
    made.nox("ci")
    workflows.lint(made.root)


def test_a_macos_release_with_a_weekly(tmp_path):
    cmake = "cmake_minimum_required(VERSION 3.5)\nproject(p C)\nadd_executable(protoc p.c)\ninstall(TARGETS protoc)"
    archive = wheels.tarred({"p/CMakeLists.txt": cmake, "p/p.c": "int main(void) { return 0; }"})
    made = shapes.recipe(
        tmp_path / "tiny", "A macOS release with protobuf and a weekly", (r"930c\w+", wheels.sha256(archive))
    )
    made.write({"third_party/protobuf_3.21.12.orig.tar.gz": archive}).append(
        "CMakeLists.txt", "execute_process(COMMAND protoc COMMAND_ERROR_IS_FATAL ANY)"
    )
    made.commit().nox(
        "wheels-macos sdist verify status",
        "--nightly --python 3.8 --check-later --waive x86_64 --waive universal2",
    )
    assert [wheel.name for wheel in made.wheels] == [
        f"tiny_weekly-1.0.dev20260305-cp38-cp38-macosx_10_15_{n}.whl" for n in ("universal2", "x86_64")
    ]


def test_windows_arm64_with_a_nuget_nightly(tmp_path):
    made = shapes.recipe(
        tmp_path / "tiny",
        "Windows arm64 with a NuGet nightly and .NET tests",
        (r'feed = ".*"', 'feed = "../feed"'),
    )
    package = wheels.nupkg(
        "Example.Engine",
        "1.0.0-dev",
        {"build/native/include/engine.h": "", "runtimes/win-arm64/native/engine.lib": ""},
    )
    made.write({"../feed/Example.Engine.1.0.0-dev.nupkg": package}).append(
        "CMakeLists.txt", "find_path(H engine.h PATHS ${ENGINE_HOME}/include REQUIRED)"
    )
    run = made.nox("wheels-windows verify status", "--python 3.12 --waive arm64")
    assert made.wheels[0].name == "tiny-1.0-cp312-cp312-win_arm64.whl" and run.report["waivers"] == [
        "windows.arm64"
    ]
