"""Wheels of tiny real projects, on the local route."""

import re

import pytest

from support import languages, wheels
from support.projects import (
    CMAKE,
    CPU,
    FILES,
    MODULE,
    NO_SDIST,
    ROOT,
    THROUGH_THE_LAUNCHERS,
    UNITTEST,
    Project,
    empty_compiler_cache,
)
from support.runs import run_of
from wheelyard.toolchains import cibuildwheel

TAG = "manylinux2014_x86_64.manylinux_2_17_x86_64"


@pytest.mark.parametrize(
    "setting",
    [
        'defines.CMAKE_TOOLCHAIN_FILE = "{project}/own.cmake"',
        '[tool.scikit-build]\ncmake.define.CMAKE_TOOLCHAIN_FILE = "own.cmake"',
        'config-settings."cmake.toolchain-file" = "own.cmake"',
    ],
)
def test_the_projects_toolchain_file_joins_ours(tiny, setting):
    cmake = CMAKE.replace("EXTRA=${EXTRA}", '"EXTRA=${OWN} + ${SUM}"')
    # A value with a space reaches CMake only through our toolchain file.
    made = tiny(
        CPU,
        top=f'{NO_SDIST}defines.SUM = "3 + 4"\n{setting}',
        files={"own.cmake": "set(OWN 1)", "CMakeLists.txt": cmake},
    )
    made.build()
    assert made.evaluate() == "50"


def test_the_order_of_cibuildwheels_variables_counts(tiny):
    def environment(table):
        run = run_of(tiny(f"{CPU}[tool.cibuildwheel]\nenvironment = {{ {table} }}\n"))
        return cibuildwheel.settings(run, run.plan.cells[0]).environment

    assert environment('A = "1", B = "$A"').startswith("A=")
    assert environment('B = "$A", A = "1"').startswith("B=")


def test_a_new_release_of_a_build_requirement_rebuilds(quick, tmp_path):
    made = quick(top='build-requires = ["helper"]')
    (tmp_path / "pins.txt").write_text("helper>=1,<1.2")
    env = {"UV_FIND_LINKS": tmp_path / "links", "UV_CONSTRAINT": tmp_path / "pins.txt"}
    for version in ("1.0", "1.1"):
        wheels.wheel(tmp_path / "links", name="helper", version=version)
        assert made.build(env=env).cells["cp312-linux-cpu"]["tools"]["helper"] == version


def test_another_glibc_shares_no_object_and_replaces_the_wheel(quick):
    made, env = quick(files={"build.sh": THROUGH_THE_LAUNCHERS}), empty_compiler_cache()
    assert made.build(env=env).cell["details"]["compilations"] == 2
    made.replace("pyproject.toml", "manylinux2014", "manylinux_2_28")
    assert made.build(env=env).cells["cp312-linux-cpu"]["details"]["cache_hits"] == 0
    assert [wheel.name for wheel in made.wheels] == ["tiny-1.0-cp312-cp312-manylinux_2_28_x86_64.whl"]


def test_the_oldest_python_builds_and_passes(tiny):
    made = tiny(pythons=("3.8",))
    made.nox("wheels-linux verify(latest)")
    assert [wheel.name.split("-")[3] for wheel in made.wheels] == ["cp38"]


def test_the_newest_and_the_free_threaded_pythons_build_and_pass(tiny):
    made = tiny(pythons=("3.13t", "3.14t", "3.15"), top=NO_SDIST)
    made.nox("wheels-linux verify(latest)")
    assert [wheel.name.split("-")[3] for wheel in made.wheels] == ["cp313t", "cp314t", "cp315"]


LOOKS_FOR_THE_HOSTS_FILES = """
find_path(G leak.h)
find_library(Z z)
if(G OR Z)
  message(FATAL_ERROR "${G} ${Z}")
endif()
"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A project for two Pythons that is built in a cluttered shell, and its first run."""
    folder = tmp_path_factory.mktemp("plain")
    cmake = CMAKE + LOOKS_FOR_THE_HOSTS_FILES + "if(WITH_FORTRAN)\n  enable_language(Fortran)\nendif()\n"
    cmake += "target_sources(_tiny PRIVATE helper.c)\n"  # compiled with Python's folders, and no use of them
    files = {
        "CMakeLists.txt": cmake + 'message(STATUS "hello")',
        "helper.c": "#if defined(LEAK) || __has_include(<leak.h>) || __has_include(<zlib.h>)\n#error leak\n#endif\n",
        "extra/unused.f90": languages.FORTRAN,
        "extra/Cargo.toml": "",
        "../conda/include/leak.h": "",
    }
    made = Project.tiny(folder / "tiny", pythons=("3.12", "3.13"), top=NO_SDIST, files=files)
    made.env |= empty_compiler_cache() | {
        "CFLAGS": "-DLEAK",
        "CC": "false",
        "CPATH": folder / "conda/include",
    }
    made.env |= dict.fromkeys(("CONDA_PREFIX", "CMAKE_PREFIX_PATH"), folder / "conda")
    return made, made.build()


def test_the_host_does_not_leak_in(plain):
    _, run = plain
    assert [cell["outcome"] for cell in run.cells.values()] == ["passed"] * 2


def test_a_compiler_that_the_build_never_calls_is_left_alone(plain):
    _, run = plain
    assert not {"gfortran", "rust"} & set(run.cells["cp312-linux-cpu"]["tools"])


def test_without_verbose_the_tools_are_quiet(plain):
    _, run = plain
    assert "hello" not in run.stderr


def test_a_file_of_the_module_that_does_not_use_python_compiles_once(plain):
    _, run = plain
    assert run.hits == [0, 2]


def test_objects_outlive_every_edit_that_cannot_reach_them(plain):
    made, _ = plain
    made.write({"tiny/more.py": "", "core/unused.h": "", "first/value.h": "#define VALUE 5\n"})
    assert (made.build().hits, made.evaluate()) == ([2, 3], "5")


def test_a_python_that_the_channel_lacks_is_a_skip(quick):
    cell = quick(pythons=("3.12", "3.99")).build().cells["cp399-linux-cpu"]
    assert (cell["outcome"], cell["message"]) == ("skipped", "conda-forge has no Python 3.99 for linux-64")


def test_auto_says_why_it_takes_the_local_route(quick):
    run = quick().build("--route auto", env={"WHEELYARD_ENGINE": "no-such-engine"})
    assert "taking the local route: no container engine answers" in run.stderr


def test_an_abi3_wheel_is_built_once_and_verified_on_all_that_it_claims(tiny):
    made = tiny(
        f'{CPU}{UNITTEST}[tool.scikit-build]\nwheel.py-api = "cp312"\n',
        pythons=("3.11", "3.12", "3.13"),
        top=NO_SDIST,
    )
    run = made.nox("wheels-linux verify status")
    assert [cell["details"]["built_by"] for cell in run.cells.values()] == [
        f"cp3{n}-linux-cpu" for n in (11, 12, 12)
    ]
    assert len(made.wheels) == 2 and run.states["cp314-linux-cpu", "min"] == "passed"
    assert made.build("--reuse").built == made.build("--python 3.13 --reuse").built == []


SETUPTOOLS = """
import os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def run(self):
        subprocess.run(["cmake", "-S.", "-Bbuild/cmake"], check=True)
        subprocess.run(["cmake", "--build", "build/cmake"], check=True)
        super().run()

module = Extension("tiny._tiny", ["module.c"], extra_objects=["build/cmake/libcore.a"])
setup(name="tiny", version=open("VERSION").read(), packages=["tiny"], ext_modules=[module], cmdclass={"build_ext": Build})
"""
SCIKIT_BUILD = 'from skbuild import setup\nsetup(name="tiny", version="1.0", packages=["tiny"])\n'


@pytest.mark.parametrize(
    ("script", "requires"),
    [(SETUPTOOLS, "setuptools"), (SCIKIT_BUILD, "scikit-build")],
    ids=["setuptools", "scikit-build"],
)
def test_other_backends_get_the_defines_and_a_nightly_name(tmp_path, script, requires):
    config = f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "setuptools.build_meta"\n[tool.wheelyard]\npythons = ["3.12"]\ndefines.EXTRA = 3\n{CPU}'
    manifest = "include CMakeLists.txt *.c VERSION\ngraft core\n"
    made = Project(tmp_path / "tiny").write(
        FILES | {"pyproject.toml": config, "setup.py": script, "MANIFEST.in": manifest, "VERSION": "1.0"}
    )
    made.commit().build("--nightly")
    assert (
        made.wheels[0].name == f"tiny_nightly-1.0.dev20260305-cp312-cp312-{TAG}.whl"
        and made.evaluate() == "45"
    )


def test_one_failure_is_shown_and_costs_no_other_cell(quick):
    made = quick(
        pythons=("3.12", "3.13"),
        files={"module.c": MODULE + "#if PY_MINOR_VERSION == 12\nint x = undeclared;\n#endif\n"},
    )
    run = made.build(fails=True)
    assert (
        re.search(r"module.c:\d+:\d+: error: .undeclared", run.stderr)
        and "logs/wheel-cp312-linux-cpu.log" in run.stderr
    )
    assert [wheel.name.split("-")[2] for wheel in made.wheels] == ["cp313"] and "\x1b" not in run.stderr


def test_a_file_that_the_sdist_lacks_is_named(tiny):
    run = tiny(f'{CPU}[tool.scikit-build]\nsdist.exclude = ["*.h"]\n').build(fails=True)
    assert "has core/value.h, but the sdist" in run.stderr


def test_the_audit_rejects_our_own_faults_unless_accepted(tiny):
    faults = "target_compile_options(core PRIVATE -march=native)\nset_target_properties(_tiny PROPERTIES INSTALL_RPATH /opt/x)\n"
    made = tiny(top=NO_SDIST, files={"CMakeLists.txt": CMAKE + faults})
    findings = made.build(fails=True).cells["cp312-linux-cpu"]["details"]["findings"]
    assert {finding["id"] for finding in findings} == {"march-native", "absolute-rpath"} and not made.wheels
    made.append(
        "pyproject.toml", '[tool.wheelyard.audit]\naccept = ["march-native", "absolute-rpath:tiny/*"]'
    ).build()
    assert made.wheels


def test_the_hook_runs_before_the_audit(quick):
    made = quick(top="after-repair = 'truncate -s 100 {wheel}'")
    assert "truncated or corrupt" in made.build(fails=True).stderr


@pytest.fixture(scope="module")
def in_cxx(tmp_path_factory):
    """A project with two C++ libraries, built from its sdist. No build of it takes an object from the cache."""
    cmake = CMAKE.replace("tiny C", "tiny C CXX") + (
        "add_library(thrower SHARED thrower.cpp)\ntarget_sources(core PRIVATE catcher.cpp)\ntarget_link_libraries(core PRIVATE thrower)\n"
        "set_target_properties(_tiny PROPERTIES INSTALL_RPATH $ORIGIN)\ninstall(TARGETS thrower DESTINATION tiny)\n"
    )
    sources = {
        "thrower.cpp": '#include <stdexcept>\nvoid go() { throw std::out_of_range("7"); }',
        "catcher.cpp": '#include <stdexcept>\nvoid go();\nextern "C" int answer() { try { go(); } catch (const std::logic_error &e) { return std::stoi(e.what()); } return 0; }',
    }
    sources["thrower.cpp"] += "\nconst char *where = __FILE__, *when = __DATE__ __TIME__;\n"
    files = {"CMakeLists.txt": cmake, "core/core.c": "int unused;", **sources}
    made = Project.tiny(tmp_path_factory.mktemp("cxx"), top='environment.CCACHE_RECACHE = "1"', files=files)
    made.commit().build()
    return made


def test_an_exception_crosses_libraries(in_cxx):
    assert in_cxx.evaluate() == "7"


def test_a_wheel_is_the_same_from_another_folder_zone_and_umask(in_cxx, tmp_path):
    second = in_cxx.copy(tmp_path / "deeper/and longer", "wheelhouse")
    run = second.build(env={"TZ": "Asia/Tokyo"}, umask=0o077)
    assert run.hits == [0], "it must really compile again"
    assert second.wheel().sha256 == in_cxx.wheel().sha256


def test_the_example_passes_every_scenario(tmp_path):
    made = Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse").commit()
    run = made.nox("wheels-linux verify status", "--backend linux.cpu --python 3.12")
    assert list(run.states.values()) == ["passed"] * 5


@pytest.fixture
def lacking_tools(tiny):
    made = tiny(CPU + '[tool.wheelyard.linux.gpu]\ncuda = "10.1"\n')
    made.env["WHEELYARD_ENGINE"] = "no-such-engine"
    return made


def test_plan_says_what_this_host_cannot_build_and_writes_no_wheelhouse(lacking_tools):
    cpu, gpu = lacking_tools.nox("plan").report["cells"]
    assert (cpu["route"], gpu["route"]) == ("local", "")
    assert "10.1" in gpu["reason"]
    assert not lacking_tools.wheelhouse.exists()


def test_doctor_has_a_remedy_for_each_missing_tool(lacking_tools):
    checks = lacking_tools.nox("doctor").report["checks"]
    assert {"container engine", "linux.gpu"} <= {check["name"] for check in checks if check["remedy"]}


def test_an_external_project_sees_an_edit_even_in_an_incremental_build(tiny):
    outer = (
        "include(ExternalProject)\nExternalProject_Add(x SOURCE_DIR ${CMAKE_SOURCE_DIR}/x BINARY_DIR x INSTALL_COMMAND true BUILD_BYPRODUCTS x/libx.a)\n"
        "add_dependencies(core x)\ntarget_link_libraries(core PUBLIC ${CMAKE_BINARY_DIR}/x/libx.a)\n"
    )
    inner = "cmake_minimum_required(VERSION 3.21)\nproject(x C)\nadd_library(x x.c)\n"
    core = "int x(void);\nint answer(void) { return x(); }\n"
    made = tiny(
        top=NO_SDIST, files={"CMakeLists.txt": CMAKE + outer, "x/CMakeLists.txt": inner, "core/core.c": core}
    )
    for number in "12":
        made.write({"x/x.c": f"int x(void) {{ return {number}; }}"}).build("--incremental")
        assert made.evaluate() == number
