"""What both routes promise. One project is built, built again, edited and rebuilt, and each stage keeps its results."""

from dataclasses import dataclass

import pytest

from support import wheels
from support.projects import CELL, CMAKE, CPU, UNITTEST, Project, Run, Wheel, empty_compiler_cache, presets

TAG = "manylinux2014_x86_64.manylinux_2_17_x86_64"
ONE_PYTHON = "--python 3.12"
TABLES = f"""{CPU}preset = "release"
build-requires = ["wheelyard-test-a"]
{UNITTEST}
[tool.scikit-build]
sdist.exclude = ["tests"]

[tool.cibuildwheel]
environment = {{ FIRST = "1", SECOND = "$FIRST-$(echo 2)", CMAKE_BUILD_PARALLEL_LEVEL = "7" }}
environment-pass = ["GIVEN"]
before-all = "yum install -y nothing || true"
before-build = "echo $SECOND $GIVEN > {{package}}/hook.txt"

[[tool.cibuildwheel.overrides]]
select = "cp312-*"
config-settings = {{ "cmake.define.OVERRIDDEN" = "8" }}
"""
# What the build sees goes into the wheel, under `seen/`.
REPORTS = """
target_precompile_headers(core PRIVATE <stddef.h>)
message(STATUS "hello hunter2hunter2 ##vso[x]")
set(seen ${CMAKE_BINARY_DIR}/seen)
foreach(folder . core)
  execute_process(COMMAND git describe --tags --dirty WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/${folder} OUTPUT_VARIABLE answer)
  file(APPEND ${seen}/described "${answer}")
endforeach()
execute_process(COMMAND git status --porcelain WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE status)
file(WRITE ${seen}/status "${status}")
file(WRITE ${seen}/overridden "${OVERRIDDEN}")
file(WRITE ${seen}/parallel "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
install(DIRECTORY ${seen} DESTINATION tiny)
install(FILES hook.txt DESTINATION tiny/seen)
"""


@dataclass
class Stage:
    run: Run
    wheel: Wheel

    def seen(self, name):
        return self.wheel.members[f"tiny/seen/{name}"].decode().split()


@pytest.fixture(scope="module")
def made(tmp_path_factory, route):
    """It is in a subfolder of a repository with an awkward path, and its core is a submodule."""
    folder = tmp_path_factory.mktemp("routes")
    repository = Project(folder / "prójet with spaces").write({".gitignore": "__pycache__\nhook.txt\n"})
    files = {"CMakeLists.txt": CMAKE + REPORTS, "CMakePresets.json": presets(EXTRA="100"), "tiny/old.py": ""}
    made = Project.tiny(repository.root / "bindings/python", TABLES, ("3.12", "3.13"), files=files)
    repository.make_submodule("bindings/python/core", folder / "core", "core-7").git("tag", "v1.0")
    wheels.wheel(folder / "links", name="wheelyard_test_a", version="7")
    made.env |= empty_compiler_cache() | {"PIP_FIND_LINKS": folder / "links", "GIVEN": "3"}
    return made


@pytest.fixture(scope="module")
def first(made, route):
    return Stage(made.build(f"{route} --jobs 2 --verbose", env={"MY_TOKEN": "hunter2hunter2"}), made.wheel())


@pytest.fixture(scope="module")
def status_after_the_first(made, first):
    return made.git("status", "--porcelain")


@pytest.fixture(scope="module")
def second(made, route, status_after_the_first):
    return Stage(made.build(f"{route} {ONE_PYTHON}"), made.wheel())


@pytest.fixture(scope="module")
def incremental(made, route, second):
    made.write({"core/value.h": "#define VALUE 7\n"})
    return Stage(
        made.nox("wheels-linux verify status", f"{route} {ONE_PYTHON} --incremental", fails=True),
        made.wheel(),
    )


@pytest.fixture(scope="module")
def rebuilt(made, route, incremental):
    (made.root / "tiny/old.py").unlink()
    return Stage(made.nox("wheels-linux verify status", f"{route} {ONE_PYTHON} -DEXTRA=5"), made.wheel())


def test_each_python_gets_a_wheel_by_the_chosen_route(first, route):
    cells = first.run.cells.values()
    assert [cell["artifacts"][0]["name"] for cell in cells] == [
        f"tiny-1.0-cp3{n}-cp3{n}-{TAG}.whl" for n in (12, 13)
    ]
    assert {cell["details"]["route"] for cell in cells} == {route.split()[1]}


def test_a_core_with_a_precompiled_header_compiles_once(first):
    assert first.run.hits == [0, 1]
    assert [cell["details"]["compilations"] for cell in first.run.cells.values()] == [2, 2]


def test_a_presets_variable_reaches_cmake(first):
    assert first.wheel.evaluate() == "142"


def test_a_build_leaves_the_checkout_clean(status_after_the_first, made):
    assert status_after_the_first == ""
    assert not (made.root / "hook.txt").exists()


def test_a_build_gets_gits_answers_about_the_checkout_and_its_submodule(first):
    assert (first.seen("described"), first.seen("status")) == (["v1.0", "core-7"], [])


def test_a_build_takes_its_requirements_from_a_folder_that_pip_names(first):
    assert first.run.cells[CELL]["tools"]["wheelyard-test-a"] == "7"


def test_before_build_runs_with_cibuildwheels_variables(first):
    assert first.seen("hook.txt") == ["1-2", "3"]


def test_cibuildwheels_overrides_apply(first):
    assert first.seen("overridden") == ["8"]


def test_cibuildwheels_environment_wins_over_our_defaults(first):
    assert first.seen("parallel") == ["7"]


def test_only_the_local_route_leaves_before_all_out_and_it_says_so(first, route):
    is_local = route.endswith("local")
    assert ("does not run cibuildwheel's before-all: yum install" in first.run.stderr) == is_local
    assert bool(first.run.cells[CELL]["details"]["hooks_left_out"]) == is_local


def test_verbose_streams_the_tools_output_without_secrets(first):
    lines = [line for line in first.run.stderr.splitlines() if "-- hello" in line]
    assert [line.partition(" | ")[0] for line in lines] == [CELL, "cp313-linux-cpu"]
    assert [line for line in lines if "hunter2hunter2" in line or "##vso[" in line] == []


def test_a_second_run_builds_the_same_bytes_and_compiles_nothing(first, second):
    assert (second.run.built, second.run.hits) == ([CELL], [2])
    assert second.wheel.sha256 == first.wheel.sha256


def test_an_incremental_build_compiles_only_what_an_edit_reaches(incremental):
    assert (incremental.run.cell["details"]["compilations"], incremental.wheel.evaluate()) == (1, "107")


def test_an_incremental_wheel_is_tested_and_blocks_the_gate(incremental):
    assert incremental.run.reports[1]["passed"]
    assert incremental.run.states == {(CELL, "build"): "incremental"}


def test_an_ordinary_build_replaces_an_incremental_wheel(rebuilt):
    assert rebuilt.run.built == [CELL]
    assert set(rebuilt.run.states.values()) == {"passed"}


def test_a_rebuild_has_the_edits_and_not_what_was_deleted(rebuilt):
    assert rebuilt.wheel.evaluate() == "12"
    assert "tiny/old.py" not in rebuilt.wheel.members


def test_a_build_sees_that_the_checkout_and_its_submodule_are_dirty(rebuilt):
    assert rebuilt.seen("described") == ["v1.0-dirty", "core-7-dirty"]
