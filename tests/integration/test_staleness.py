"""What is kept from one run to the next, and what is not. `test_differential.py` has the inputs of an ordinary build."""

import pytest

from support import wheels
from support.projects import BUILD_SH, CELL, CPU, UNITTEST, Project, presets


def test_an_edit_to_the_after_repair_script_rebuilds_though_the_sdist_lacks_it(quick):
    sign = 'import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], "a") as wheel:\n    wheel.comment = b"key-1"\n'
    made = quick(
        sdist=True, top='after-repair = "python3 tools/sign.py {wheel}"', files={"tools/sign.py": sign}
    )
    made.replace("backend.py", '".git"', '"tools"').build()  # so the sdist leaves that folder out
    made.replace("tools/sign.py", "key-1", "key-2").build()
    assert made.wheels[0].read_bytes().endswith(b"key-2")


@pytest.mark.parametrize(("name", "make"), [("a$b", Project.tiny), ("run-10:30", Project.quick)])
def test_a_project_is_built_and_tested_under_a_path_that_build_tools_cannot_take(tmp_path, name, make):
    """CMake cannot take the one, nor PATH the other."""
    assert make(tmp_path / name).nox("wheels-linux verify status clean", "--free work").reports[2]["passed"]


def test_reuse_keeps_what_the_gate_accepts_and_builds_the_rest(quick):
    made = quick(CPU + UNITTEST + "[tool.wheelyard.native.release]", ("3.12", "3.13"), sdist=True)
    made.write({"CMakePresets.json": presets()}).nox(
        "wheels-linux native sdist", "--python 3.12 --check-later"
    )
    built, native, sdist = made.nox("wheels-linux native sdist", "--reuse --check-later").reports
    reused = [record["reused"] for record in (*built["cells"], *native["presets"], *sdist["steps"])]
    assert reused == [True, False, True, True]


def test_verify_skips_bytes_that_have_passed_though_they_were_built_again(quick):
    made = quick()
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
def test_a_dependency_that_no_hash_fixes_is_built_on_every_run(quick, tmp_path, how):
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
    made = quick(CPU + table, files={"more.zip": archive, "core/core.c": core})
    for number in "12":
        outside.write({"more.h": f"#define MORE {number}\n"}).commit()
        made.build()
        assert made.evaluate() == number


def test_a_build_requirement_in_a_folder_is_built_again(quick, tmp_path):
    helper = Project(tmp_path / "helper").write(
        {"setup.py": "import setuptools\nsetuptools.setup(name='helper', py_modules=['helper'])"}
    )
    script = f"EXTRA=$(python -m helper)\n{BUILD_SH}"
    made = quick(top=f'build-requires = ["helper @ {helper.root.as_uri()}"]', files={"build.sh": script})
    for number in (1, 2):
        helper.write({"helper.py": f"print({number})"})
        made.build()
        assert made.evaluate() == str(42 + number)


def test_a_dependency_that_its_hash_fixes_is_built_once(quick, tmp_path):
    script = DEPENDENCY.format("enable_language(C)\nset(FROM .)")
    archive = wheels.zipped({"CMakeLists.txt": script, "more.h": f"// {tmp_path}"})
    table = f'[tool.wheelyard.dependencies.more]\nsource = "more.zip"\nsha256 = "{wheels.sha256(archive)}"\n'
    made = quick(CPU + table, files={"more.zip": archive}, sdist=True)
    runs = [made.nox("sdist", "--check-later") for _ in range(2)]
    assert ["more: building" in run.stderr for run in runs] == [True, False]


def test_a_build_that_edits_a_dependency_fails_and_the_edit_reaches_no_later_build(quick, tmp_path):
    archive = wheels.zipped({"include/more.h": "#define MORE 1\n", "README": str(tmp_path)})
    table = f'environment.MORE = "{{dependency-more}}"\n[tool.wheelyard.dependencies.more]\narchive = "more.zip"\nsha256 = "{wheels.sha256(archive)}"\n'
    patch = 'echo "#define MORE 22" > $MORE/include/more.h'
    core = "#include <more.h>\nint answer(void) { return MORE; }\n"
    made = quick(CPU + table, files={"more.zip": archive, "core/core.c": core, "build.sh": BUILD_SH + patch})
    assert "changed the files of the dependency more" in made.build(fails=True).stderr
    made.write({"build.sh": BUILD_SH}).build()
    assert made.evaluate() == "1"
