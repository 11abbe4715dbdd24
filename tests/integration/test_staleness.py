"""What is kept from one run to the next, and what is not. `test_differential.py` has the inputs of an ordinary build."""

import pytest

from support import wheels
from support.projects import CMAKE, CPU, UNITTEST, Project, presets

CELL = "cp312-linux-cpu"


def test_an_incremental_wheel_is_tested_blocks_and_is_replaced(tiny, route):
    made = tiny(pythons=("3.12",))
    made.build(route)
    made.write({"core/value.h": "#define VALUE 7\n"})
    run = made.nox("wheels-linux verify status", f"{route} --incremental", fails=True)
    assert (run.cells[CELL]["details"]["compilations"], made.evaluate()) == (1, "7")
    assert run.reports[1]["passed"]
    assert run.states == {(CELL, "build"): "incremental"}
    assert made.nox("wheels-linux verify status", route).built == [CELL]


def test_an_edit_to_the_after_repair_script_rebuilds_though_the_sdist_lacks_it(tiny):
    sign = 'import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], "a") as wheel:\n    wheel.comment = b"key-1"\n'
    table = f'{CPU}[tool.scikit-build]\nsdist.exclude = ["tools"]\n'
    made = tiny(table, top='after-repair = "python3 tools/sign.py {wheel}"', files={"tools/sign.py": sign})
    made.build()
    made.replace("tools/sign.py", "key-1", "key-2").build()
    assert made.wheels[0].read_bytes().endswith(b"key-2")


def test_a_release_tag_beside_another_tag_is_seen(tiny):
    table = '[tool.scikit-build]\nmetadata.version.provider = "scikit_build_core.metadata.setuptools_scm"\n[tool.setuptools_scm]\n'
    made = tiny(CPU + UNITTEST + table).replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    made.replace("pyproject.toml", '["scikit-build-core"]', '["scikit-build-core", "setuptools-scm"]')
    made.write({".gitignore": "__pycache__"}).commit().git("tag", "v1.0")
    made.commit().git("tag", "nightly")
    made.nox("wheels-linux verify status")
    made.git("tag", "v2.0")
    assert made.nox("status", fails=True).states[CELL, "build"] == "stale"
    made.build()
    assert [wheel.name.split("-")[1] for wheel in made.wheels] == ["2.0"]


@pytest.mark.parametrize("name", ["a$b", "run-10:30"])
def test_a_project_is_built_and_tested_under_a_path_that_build_tools_cannot_take(tmp_path, name):
    made = Project.tiny(tmp_path / name)
    assert made.nox("wheels-linux verify status clean", "--free work").reports[2]["passed"]


def test_reuse_keeps_what_the_gate_accepts_and_builds_the_rest(tiny):
    made = tiny(CPU + UNITTEST + "[tool.wheelyard.native.release]", ("3.12", "3.13"))
    made.write({"CMakePresets.json": presets()}).nox(
        "wheels-linux native sdist", "--python 3.12 --check-later"
    )
    built, native, sdist = made.nox("wheels-linux native sdist", "--reuse --check-later").reports
    reused = [record["reused"] for record in (*built["cells"], *native["presets"], *sdist["steps"])]
    assert reused == [True, False, True, True]


def test_verify_skips_bytes_that_have_passed_though_they_were_built_again(tiny):
    made = tiny()
    first, second = (made.nox("wheels-linux verify(min)") for _ in range(2))
    assert second.built == [CELL]
    assert second.report["results"][0]["finished"] == first.report["results"][0]["finished"]


DEPENDENCY = """
cmake_minimum_required(VERSION 3.21)
project(more NONE)
{}
install(FILES ${{FROM}}/more.h DESTINATION include)
"""
FETCHES = """
include(FetchContent)
FetchContent_Declare(more GIT_REPOSITORY {} GIT_TAG main)
FetchContent_MakeAvailable(more)
set(FROM ${{more_SOURCE_DIR}})
"""


@pytest.mark.parametrize("how", ["a define", "a branch", "a download", "a command"])
def test_a_dependency_that_no_hash_fixes_is_built_on_every_run(tiny, tmp_path, how):
    outside = Project(tmp_path / "outside")
    fetching = {
        "a define": "",
        "a branch": FETCHES.format(outside.root),
        "a download": f"set(FROM ${{CMAKE_BINARY_DIR}})\nfile(DOWNLOAD {outside.root.as_uri()}/more.h ${{FROM}}/more.h)",
        "a command": f"set(FROM ${{CMAKE_BINARY_DIR}})\nexecute_process(COMMAND cp {outside.root}/more.h ${{FROM}})",
    }
    script = DEPENDENCY.format(fetching[how])
    archive = wheels.zipped({"CMakeLists.txt": script, "README": str(tmp_path)})
    table = f'[tool.wheelyard.dependencies.more]\nsource = "more.zip"\nsha256 = "{wheels.sha256(archive)}"\n'
    if how == "a define":
        table += f'defines.FROM = "{outside.root}"\n'
    core = "#include <more.h>\nint answer(void) { return MORE; }\n"
    made = tiny(CPU + table, files={"more.zip": archive, "core/core.c": core})
    for number in "12":
        outside.write({"more.h": f"#define MORE {number}\n"}).commit()
        made.build()
        assert made.evaluate() == number


def test_a_build_requirement_in_a_folder_is_built_again(tiny, tmp_path):
    helper = Project(tmp_path / "helper").write(
        {"setup.py": "import setuptools\nsetuptools.setup(name='helper', py_modules=['helper'])"}
    )
    asks = (
        "execute_process(COMMAND python -m helper OUTPUT_VARIABLE EXTRA OUTPUT_STRIP_TRAILING_WHITESPACE)\n"
    )
    cmake = CMAKE.replace("file(GLOB", asks + "file(GLOB")
    made = tiny(top=f'build-requires = ["helper @ {helper.root.as_uri()}"]', files={"CMakeLists.txt": cmake})
    for number in (1, 2):
        helper.write({"helper.py": f"print({number})"})
        made.build()
        assert made.evaluate() == str(42 + number)


def test_a_dependency_that_its_hash_fixes_is_built_once(tiny, tmp_path):
    script = DEPENDENCY.format("enable_language(C)\nset(FROM .)")
    archive = wheels.zipped({"CMakeLists.txt": script, "more.h": f"// {tmp_path}"})
    table = f'[tool.wheelyard.dependencies.more]\nsource = "more.zip"\nsha256 = "{wheels.sha256(archive)}"\n'
    made = tiny(CPU + table, files={"more.zip": archive})
    runs = [made.nox("sdist", "--check-later") for _ in range(2)]
    assert ["more: building" in run.stderr for run in runs] == [True, False]


def test_a_build_that_edits_a_dependency_fails_and_the_edit_reaches_no_later_build(tiny, tmp_path):
    archive = wheels.zipped({"include/more.h": "#define MORE 1\n", "README": str(tmp_path)})
    table = f'defines.MORE = "{{dependency-more}}"\n[tool.wheelyard.dependencies.more]\narchive = "more.zip"\nsha256 = "{wheels.sha256(archive)}"\n'
    patch = 'file(WRITE ${MORE}/include/more.h "#define MORE 22")'
    core = "#include <more.h>\nint answer(void) { return MORE; }\n"
    made = tiny(
        CPU + table, files={"more.zip": archive, "core/core.c": core, "CMakeLists.txt": CMAKE + patch}
    )
    assert "changed the files of the dependency more" in made.build(fails=True).stderr
    made.write({"CMakeLists.txt": CMAKE}).build()
    assert made.evaluate() == "1"
