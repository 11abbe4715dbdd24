"""What scientific packages are made of, on the local route and with no table."""

import shutil
from pathlib import Path

import pytest

from support import languages
from support.projects import CELL, CPU, NO_SDIST, UNITTEST, Project
from wheelyard.base import files

ARM = '[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\n'
BOTH = CPU + ARM + UNITTEST
MIXED = {
    "core/core.c": "int parse(void);\n" + languages.OPENMP.replace("21", "parse() / 2"),
    "core/parse.f90": languages.FORTRAN.replace("answer", "parse"),
}
ON_ARM = """
import ctypes, platform, markupsafe._speedups
assert tiny.answer() == 42
if os.environ["WHEELYARD_EXECUTOR"] == "emulated":
    assert platform.machine() == "aarch64"
    # AT_HWCAP, and its bit for SVE, which qemu's own default processor has.
    assert not ctypes.CDLL(None).getauxval(16) & 1 << 22
"""


def passes(made):
    """Gives the cells' records."""
    run = made.nox("wheels-linux verify status")
    assert set(run.states.values()) == {"passed"}
    return run.cells


def bundled(wheel):
    return {name.split("/")[1].split("-")[0] for name in wheel.members if ".libs/" in name}


@pytest.fixture(scope="module")
def by_cmake(tmp_path_factory):
    """OpenMP and Fortran for both processors, built, tested and through the gate."""
    made = Project.tiny(tmp_path_factory.mktemp("cmake"), BOTH, top=NO_SDIST, files=MIXED)
    made.replace("CMakeLists.txt", "tiny C", "tiny C Fortran").replace("CMakeLists.txt", "core/*.c", "core/*")
    made.append(
        "CMakeLists.txt",
        "find_package(OpenMP REQUIRED C)\ntarget_link_libraries(core PUBLIC OpenMP::OpenMP_C)",
    )
    made.depend_on("markupsafe>=2").append("tests/test_tiny.py", ON_ARM)
    return made, made.nox("wheels-linux verify status")


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_runtimes_of_openmp_and_fortran_are_bundled(by_cmake, arch):
    made, _ = by_cmake
    assert bundled(made.wheel(f"*{arch}")) - {"libquadmath"} == {"libgomp", "libgfortran"}


def test_openmp_and_fortran_run_on_both_processors(by_cmake):
    _, run = by_cmake
    assert list(run.states.values()) == ["passed"] * 6


def test_the_records_name_the_fortran_compiler(by_cmake):
    _, run = by_cmake
    assert all("gfortran" in cell["tools"] for cell in run.cells.values())


def test_aarch64_is_cross_compiled_and_verified_under_qemu(by_cmake):
    made, run = by_cmake
    assert "tiny/_tiny.cpython-312-aarch64-linux-gnu.so" in made.wheel("*aarch64").members
    executors = {(result["cell"], result["details"]["executor"]) for result in run.reports[1]["results"]}
    assert executors == {(CELL, "native"), ("cp312-linux-arm64", "emulated")}


def test_the_toolchains_own_libraries_are_listed(by_cmake):
    wheel = by_cmake[0].wheel("*x86_64")
    assert set(wheel.components) - {"libgomp"} == {"libgcc-devel_linux-64", "libgcc", "libgfortran5"}
    assert "COPYING.LIB" in wheel.licenses("libgcc")  # for libquadmath


def test_mesons_fortran_wheel_is_the_same_from_another_folder(tmp_path):
    made = languages.meson(tmp_path / "one", source="core.f90", text=languages.FORTRAN, top=NO_SDIST)
    elsewhere = made.copy(tmp_path / "and another")
    made.build()
    elsewhere.build()
    assert elsewhere.wheel().sha256 == made.wheel().sha256


def test_meson_builds_openmp_and_fortran_for_both_processors(tmp_path):
    openmp = "dependency('openmp', language: 'c')"
    made = languages.meson(tmp_path, "core.f90", dependencies=openmp, tables=BOTH)
    made.write(MIXED).replace("meson.build", "'core.f90'", "'core/core.c', 'core/parse.f90'")
    made.append("tests/test_tiny.py", "assert tiny.answer() == 42")
    cells = made.nox("wheels-linux verify(min)").cells
    assert [bool(cell["details"]["sdist"]) for cell in cells.values()] == [True, True]


def test_a_compiler_that_the_target_lacks_is_a_note_or_if_the_build_needs_it_a_skip(quick):
    made = quick(ARM).append("build.sh", "cargo --version || true")
    assert "did without a compiler" in made.build().stderr
    cell = made.replace("build.sh", " || true", "").build(fails=True).cell
    assert (cell["outcome"], "does not cross-compile Rust" in cell["message"]) == ("skipped", True)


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
    made = tiny(top=NO_SDIST, files={"CMakeLists.txt": SWIG_CMAKE, "tiny.i": interface})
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
    made = tiny(top=NO_SDIST + top).replace("core/core.c", "value.h", "fmt.h")
    made.append(
        "CMakeLists.txt",
        "include(FetchContent)\nFetchContent_Declare(fmt URL file:///nowhere/fmt.tar.gz)\n"
        "FetchContent_MakeAvailable(fmt)\ntarget_link_libraries(core PRIVATE fmt)",
    )
    made.build()
    assert made.evaluate() == "7"
