"""Each recipe of the manual, run as far as a Linux host can on a small project of its shape."""

import pytest

from support import shapes, wheels, workflows


@pytest.mark.parametrize("name", shapes.RECIPES)
def test_it_loads_and_gives_sound_workflows(tmp_path, name):
    made = shapes.recipe(tmp_path / "tiny", name).commit()
    made.nox("ci")
    workflows.lint(made.root)


def test_onnx(tmp_path):
    cmake = "cmake_minimum_required(VERSION 3.5)\nproject(p C)\nadd_executable(protoc p.c)\ninstall(TARGETS protoc)"
    archive = wheels.tarred({"p/CMakeLists.txt": cmake, "p/p.c": "int main(void) { return 0; }"})
    made = shapes.recipe(tmp_path / "tiny", "ONNX", (r"930c\w+", wheels.sha256(archive)))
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


def test_genai(tmp_path):
    made = shapes.recipe(tmp_path / "tiny", "ONNX Runtime GenAI", (r'feed = ".*"', 'feed = "../feed"'))
    package = wheels.nupkg(
        "Microsoft.ML.OnnxRuntime",
        "1.0.0-dev",
        {"build/native/include/ort.h": "", "runtimes/win-arm64/native/onnxruntime.lib": ""},
    )
    made.write({"../feed/Microsoft.ML.OnnxRuntime.1.0.0-dev.nupkg": package}).append(
        "CMakeLists.txt", "find_path(H ort.h PATHS ${ORT_HOME}/include REQUIRED)"
    )
    run = made.nox("wheels-windows verify status", "--python 3.12 --waive arm64")
    assert made.wheels[0].name == "tiny-1.0-cp312-cp312-win_arm64.whl" and run.report["waivers"] == [
        "windows.arm64"
    ]
