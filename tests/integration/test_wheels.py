"""What both routes promise, on tiny real projects."""

import re

import pytest

from support import servers, wheels
from support.projects import CMAKE, CPU, FILES, MODULE, ROOT, UNITTEST, Project, empty_compiler_cache, presets
from support.runs import run_of
from wheelyard.toolchains import cibuildwheel

TAG = "manylinux2014_x86_64.manylinux_2_17_x86_64"


@pytest.fixture(scope="module")
def two_pythons(tmp_path_factory, route):
    """A project with a preset and an awkward path, and the first run on each route."""
    made = Project.tiny(
        tmp_path_factory.mktemp("two") / "prójet with spaces",
        f'{CPU}preset = "release"\n',
        pythons=("3.12", "3.13"),
        files={"CMakePresets.json": presets(EXTRA="100")},
    )
    made.env |= {name: str(value) for name, value in empty_compiler_cache().items()}
    return made, made.commit().build(route)


def test_each_python_gets_a_wheel_by_the_chosen_route(two_pythons, route):
    made, run = two_pythons
    assert [wheel.name for wheel in made.wheels] == [f"tiny-1.0-cp3{n}-cp3{n}-{TAG}.whl" for n in (12, 13)]
    assert {cell["details"]["route"] for cell in run.cells.values()} == {route.split()[1]}


def test_the_core_compiles_once(two_pythons):
    _, run = two_pythons
    details = [cell["details"] for cell in run.cells.values()]
    assert [(cell["cache_hits"], cell["compilations"]) for cell in details] == [(0, 2), (1, 2)]


def test_a_presets_variable_reaches_cmake(two_pythons):
    made, _ = two_pythons
    assert made.evaluate() == "142"


def test_a_build_leaves_the_checkout_clean(two_pythons):
    made, _ = two_pythons
    assert made.git("status", "--porcelain", ":(exclude)__pycache__") == ""


def test_a_second_run_builds_the_same_bytes_and_compiles_nothing(two_pythons, route):
    made, first = two_pythons
    second = made.build(route)
    assert second.built == list(first.cells)
    for name, cell in second.cells.items():
        assert (cell["artifacts"], cell["details"]["cache_hits"]) == (first.cells[name]["artifacts"], 2)


def test_a_rebuild_has_the_edits_and_not_what_was_deleted(tiny, route):
    made = tiny(files={"tiny/old.py": ""})
    made.build(route)
    (made.root / "tiny/old.py").unlink()
    made.write({"core/value.h": "#define VALUE 1\n"}).build(f"{route} -DEXTRA=5")
    assert made.evaluate() == "6"
    assert "tiny/old.py" not in made.members()


def test_objects_outlive_every_edit_that_cannot_reach_them(tiny):
    cmake = (
        CMAKE + "target_sources(_tiny PRIVATE helper.c)\n"
    )  # compiled with Python's folders, and no use of them
    made = tiny(pythons=("3.12", "3.13"), files={"CMakeLists.txt": cmake, "helper.c": "int helper;\n"})
    env = empty_compiler_cache()

    def hits():
        return [cell["details"]["cache_hits"] for cell in made.build(env=env).cells.values()]

    assert hits() == [0, 2]
    made.write({"tiny/more.py": "", "core/unused.h": ""})
    assert hits() == [3, 3]
    made.write({"first/value.h": "#define VALUE 5\n"})
    assert (hits(), made.evaluate()) == ([2, 3], "5")


def test_the_projects_cibuildwheel_settings_keep_their_meaning(tiny, route):
    table = """
[tool.cibuildwheel]
environment = { FIRST = "1", SECOND = "$FIRST-$(echo 2)" }
environment-pass = ["GIVEN"]
before-all = "yum install -y nothing || true"
before-build = "echo \\"hook = '$SECOND $GIVEN'\\" >> {package}/tiny/__init__.py"
[[tool.cibuildwheel.overrides]]
select = "cp312-*"
config-settings = { "cmake.define.EXTRA" = "8" }
"""
    made = tiny(CPU + table)
    run = made.build(route, env={"GIVEN": "3"})
    assert made.evaluate("tiny.answer(), tiny.hook") == "50 1-2 3"
    assert ("does not run cibuildwheel's before-all: yum install" in run.stderr) == route.endswith("local")
    assert bool(run.cells["cp312-linux-cpu"]["details"]["hooks_left_out"]) == route.endswith("local")


def test_the_projects_cibuildwheel_environment_wins_over_our_defaults(tiny, route):
    table = '[tool.cibuildwheel]\nenvironment.CMAKE_BUILD_PARALLEL_LEVEL = "7"\n'
    cmake = CMAKE.replace("EXTRA=${EXTRA}", "EXTRA=$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
    made = tiny(CPU + table, files={"CMakeLists.txt": cmake})
    made.build(f"{route} --jobs 2")
    assert made.evaluate() == "49"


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
        top=f'defines.SUM = "3 + 4"\n{setting}',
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


def test_a_new_release_of_a_build_requirement_rebuilds(tiny, tmp_path):
    made = tiny(top='build-requires = ["helper"]')
    (tmp_path / "pins.txt").write_text("helper>=1,<1.2")
    env = {"UV_FIND_LINKS": tmp_path / "links", "UV_CONSTRAINT": tmp_path / "pins.txt"}
    for version in ("1.0", "1.1"):
        wheels.wheel(tmp_path / "links", name="helper", version=version)
        assert made.build(env=env).cells["cp312-linux-cpu"]["tools"]["helper"] == version


def test_another_glibc_shares_no_object_and_replaces_the_wheel(tiny):
    made, env = tiny(), empty_compiler_cache()
    made.build(env=env)
    made.replace("pyproject.toml", "manylinux2014", "manylinux_2_28")
    assert made.build(env=env).cells["cp312-linux-cpu"]["details"]["cache_hits"] == 0
    assert [wheel.name for wheel in made.wheels] == ["tiny-1.0-cp312-cp312-manylinux_2_28_x86_64.whl"]


def test_the_host_does_not_leak_in(tiny, tmp_path):
    probe = (
        'find_path(G leak.h)\nfind_library(Z z)\nif(G OR Z)\n  message(FATAL_ERROR "${G} ${Z}")\nendif()\n'
    )
    made = tiny(files={"CMakeLists.txt": CMAKE + probe, "../conda/include/leak.h": ""})
    made.append(
        "core/core.c",
        "#if defined(LEAK) || __has_include(<leak.h>) || __has_include(<zlib.h>)\n#error leak\n#endif",
    )
    prefix = tmp_path / "conda"
    made.build(
        env={
            "CFLAGS": "-DLEAK",
            "CC": "false",
            "CPATH": prefix / "include",
            "CONDA_PREFIX": prefix,
            "CMAKE_PREFIX_PATH": prefix,
        }
    )
    assert made.evaluate() == "42"


def test_the_oldest_and_the_free_threaded_pythons(tiny):
    made = tiny(pythons=("3.8", "3.13t", "3.14t"))
    made.nox("wheels-linux verify(latest)")
    assert [wheel.name.split("-")[3] for wheel in made.wheels] == ["cp313t", "cp314t", "cp38"]


def test_the_newest_python_passes_on_the_local_route(tiny):
    made = tiny(pythons=("3.15",))
    assert list(made.nox("wheels-linux verify status").states.values()) == ["passed"] * 3


def test_a_python_that_the_channel_lacks_is_a_skip(tiny):
    cell = tiny(pythons=("3.12", "3.99")).build().cells["cp399-linux-cpu"]
    assert (cell["outcome"], cell["message"]) == ("skipped", "conda-forge has no Python 3.99 for linux-64")


def test_python_38_takes_the_older_cibuildwheel(tiny, image):
    made = tiny(pythons=("3.8",))
    assert (
        made.build(f"--route auto --image {image}")
        .cells["cp38-linux-cpu"]["tools"]["cibuildwheel"]
        .startswith("3.")
    )


def test_auto_says_why_it_takes_the_local_route(tiny):
    run = tiny().build("--route auto", env={"WHEELYARD_ENGINE": "no-such-engine"})
    assert "taking the local route: no container engine answers" in run.stderr


def test_a_backends_own_image_that_cannot_be_pulled_is_not_built_locally(tiny, image):
    made = tiny(f'{CPU}image = "127.0.0.1:{servers.free_port()}/absent"\n')
    assert "cannot get 127.0.0.1" in made.build("--route auto", fails=True).stderr
    assert made.wheels == []


def test_plan_pulls_no_image(tiny, image):
    absent = f"127.0.0.1:{servers.free_port()}/absent"
    run = tiny().nox("plan", f"--route auto --image {absent}")
    assert "the first build will try to pull it" in run.stderr and "pulling" not in run.stderr
    assert run.report["cells"][0]["route"] == "cibuildwheel"


def test_an_abi3_wheel_is_built_once_and_verified_on_all_that_it_claims(tiny):
    made = tiny(
        f'{CPU}{UNITTEST}[tool.scikit-build]\nwheel.py-api = "cp312"\n', pythons=("3.11", "3.12", "3.13")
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


def test_one_failure_is_shown_and_costs_no_other_cell(tiny):
    made = tiny(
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
    made = tiny(files={"CMakeLists.txt": CMAKE + faults})
    findings = made.build(fails=True).cells["cp312-linux-cpu"]["details"]["findings"]
    assert {finding["id"] for finding in findings} == {"march-native", "absolute-rpath"} and not made.wheels
    made.append(
        "pyproject.toml", '[tool.wheelyard.audit]\naccept = ["march-native", "absolute-rpath:tiny/*"]'
    ).build()
    assert made.wheels


def test_the_hook_runs_before_the_audit(tiny):
    made = tiny(top="after-repair = 'truncate -s 100 {wheel}'")
    assert "truncated or corrupt" in made.build(fails=True).stderr


def test_an_exception_crosses_libraries(tiny):
    cmake = CMAKE.replace("tiny C", "tiny C CXX") + (
        "add_library(thrower SHARED thrower.cpp)\ntarget_sources(core PRIVATE catcher.cpp)\ntarget_link_libraries(core PRIVATE thrower)\n"
        "set_target_properties(_tiny PROPERTIES INSTALL_RPATH $ORIGIN)\ninstall(TARGETS thrower DESTINATION tiny)\n"
    )
    sources = {
        "thrower.cpp": '#include <stdexcept>\nvoid go() { throw std::out_of_range("7"); }',
        "catcher.cpp": '#include <stdexcept>\nvoid go();\nextern "C" int answer() { try { go(); } catch (const std::logic_error &e) { return std::stoi(e.what()); } return 0; }',
    }
    made = tiny(files={"CMakeLists.txt": cmake, "core/core.c": "int unused;", **sources})
    made.build()
    assert made.evaluate() == "7"


ONE_CELL = "--backend linux.cpu --python 3.12"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    made = Project(ROOT / "example").copy(tmp_path_factory.mktemp("example") / "a", "wheelhouse").commit()
    made.build(ONE_CELL)
    return made


def test_the_example_passes_every_scenario(example):
    assert list(example.nox("verify status", ONE_CELL).states.values()) == ["passed"] * 5


def test_the_examples_wheel_is_the_same_from_another_folder_zone_and_umask(example, tmp_path):
    second = example.copy(tmp_path / "deeper/and longer", "wheelhouse")
    second.replace(
        "pyproject.toml", 'pythons = ["3.10"', 'environment.CCACHE_RECACHE = "1"\npythons = ["3.10"'
    )
    run = second.build(ONE_CELL, env={"TZ": "Asia/Tokyo"}, umask=0o077)
    assert run.cells["cp312-linux-cpu"]["details"]["cache_hits"] == 0, "it must really compile again"
    assert example.wheels[0].read_bytes() == second.wheels[0].read_bytes()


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
    made = tiny(files={"CMakeLists.txt": CMAKE + outer, "x/CMakeLists.txt": inner, "core/core.c": core})
    for number in "12":
        made.write({"x/x.c": f"int x(void) {{ return {number}; }}"}).build("--incremental")
        assert made.evaluate() == number
