"""What scientific packages are made of, on the local route and with no table."""

import shutil
from pathlib import Path

import pytest

from support import languages
from support.projects import CPU, UNITTEST, Project, empty_compiler_cache
from wheelyard.base import files

BOTH = CPU + '[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\n' + UNITTEST


def bundled(made, wheel=None):
    return sorted(name.split("/")[1].split("-")[0] for name in made.members(wheel) if ".libs/" in name)


def passes(made):
    """Gives the cells' records."""
    run = made.nox("wheels-linux verify status")
    assert set(run.states.values()) == {"passed"}
    return run.cells


def test_openmp_is_bundled_and_runs_on_both_processors(tiny):
    made = tiny(BOTH, files={"core/core.c": languages.OPENMP})
    made.append(
        "CMakeLists.txt", "find_package(OpenMP REQUIRED)\ntarget_link_libraries(core PUBLIC OpenMP::OpenMP_C)"
    )
    passes(made)
    assert [bundled(made, wheel) for wheel in made.wheels] == [["libgomp"], ["libgomp"]]
    assert made.evaluate(wheel=made.wheels[1]) == "42"


def test_fortran_builds_through_cmake_for_both_processors(tiny):
    made = tiny(BOTH, files={"core/core.f90": languages.FORTRAN})
    made.replace("CMakeLists.txt", "project(tiny C)", "project(tiny C Fortran)")
    made.replace("CMakeLists.txt", "core/*.c", "core/*.f90")
    cells = passes(made)
    assert all("gfortran" in cell["tools"] for cell in cells.values())
    assert all("libgfortran" in bundled(made, wheel) for wheel in made.wheels)


def test_a_compiler_that_the_build_never_calls_is_left_alone(tiny):
    made = tiny(files={"extra/unused.f90": languages.FORTRAN, "extra/Cargo.toml": ""})
    made.append("CMakeLists.txt", "if(WITH_FORTRAN)\n  enable_language(Fortran)\nendif()")
    assert not {"gfortran", "rust"} & set(made.build().cells["cp312-linux-cpu"]["tools"])


def test_a_compiler_that_the_target_lacks_is_a_note_or_if_the_build_needs_it_a_skip(tiny):
    made = tiny('[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\n')
    made.append("CMakeLists.txt", "execute_process(COMMAND cargo --version)")
    assert "did without a compiler" in made.build().stderr
    made.replace("CMakeLists.txt", "--version", "--version COMMAND_ERROR_IS_FATAL ANY")
    cell = made.build(fails=True).cells["cp312-linux-arm64"]
    assert (cell["outcome"], "does not cross-compile Rust" in cell["message"]) == ("skipped", True)


@pytest.mark.parametrize(
    "more",
    [
        {"text": languages.OPENMP, "dependencies": "dependency('openmp')"},
        {"source": "core.f90", "text": languages.FORTRAN},
    ],
    ids=["OpenMP", "Fortran"],
)
def test_meson_builds_from_its_sdist_for_both_processors(tmp_path, more):
    cells = passes(languages.meson(tmp_path / "tiny", tables=BOTH, **more))
    assert all(cell["details"]["sdist"] for cell in cells.values())


def test_meson_shares_objects_between_pythons(tmp_path):
    made = languages.meson(tmp_path / "tiny", pythons=("3.12", "3.13"))
    second = made.build(env=empty_compiler_cache()).cells["cp313-linux-cpu"]["details"]
    assert 0 < second["cache_hits"] < second["compilations"]


@pytest.mark.parametrize("version", ["'1.0'", "run_command('sh', 'version.sh').stdout().strip()"])
def test_mesons_sdist_has_the_edits_that_are_not_committed(tmp_path, version):
    made = languages.meson(tmp_path / "tiny").replace("meson.build", "'1.0'", version)
    made.write({"version.sh": "sed -n 's/^Version: //p' PKG-INFO || git describe --tags"})
    made.replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]').commit().git("tag", "1.0")
    made.write({"core.c": '#include "new.h"\nint answer(void) { return NEW; }\n', "new.h": "#define NEW 7\n"})
    made.build()
    assert (made.wheels[0].name.split("-")[1], made.evaluate()) == ("1.0", "7")


def test_rust_builds_from_its_sdist(tmp_path):
    (cell,) = passes(languages.rust(tmp_path / "tiny")).values()
    assert cell["tools"]["rust"] and cell["details"]["sdist"]


SWIG_CMAKE = """\
cmake_minimum_required(VERSION 3.21...4.0)
project(tiny C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(SWIG REQUIRED)
include(UseSWIG)
swig_add_library(tiny LANGUAGE python SOURCES tiny.i)
target_link_libraries(tiny PRIVATE Python::Module)
install(TARGETS tiny DESTINATION tiny)
"""


def test_swig_comes_from_the_build_requirements(tiny):
    interface = "%module tiny\n%inline %{ int answer(void) { return 42; } %}\n"
    made = tiny(files={"CMakeLists.txt": SWIG_CMAKE, "tiny.i": interface})
    passes(made.replace("pyproject.toml", '["scikit-build-core"]', '["scikit-build-core", "swig"]'))
    assert made.evaluate() == "42"


def test_an_archive_takes_the_place_of_a_download_by_fetch_content(tiny, tmp_path):
    library = {
        "fmt-1/CMakeLists.txt": "add_library(fmt INTERFACE)\ntarget_include_directories(fmt INTERFACE api)\n",
        "fmt-1/api/fmt.h": "#define VALUE 7\n",
    }
    archive = Path(
        shutil.make_archive(tmp_path / "fmt-1", "gztar", Project(tmp_path / "fmt").write(library).root)
    )
    top = (
        'defines.FETCHCONTENT_SOURCE_DIR_FMT = "{dependency-fmt}"\ndefines.FETCHCONTENT_FULLY_DISCONNECTED = true\n'
        f'dependencies.fmt = {{ archive = "{archive}", sha256 = "{files.sha256(archive)}" }}'
    )
    made = tiny(top=top).replace("core/core.c", "value.h", "fmt.h")
    made.append(
        "CMakeLists.txt",
        "include(FetchContent)\nFetchContent_Declare(fmt URL file:///nowhere/fmt.tar.gz)\n"
        "FetchContent_MakeAvailable(fmt)\ntarget_link_libraries(core PRIVATE fmt)",
    )
    made.build()
    assert made.evaluate() == "7"
