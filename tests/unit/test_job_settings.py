"""How a job's settings are merged, and how they reach CMake."""

import itertools
from pathlib import Path

import pytest

from support import fake_builder
from support.projects import presets
from support.runs import run_of
from wheelyard.agent import cmake
from wheelyard.agent.job import Job, JobSettings, Task
from wheelyard.building import routes, sdist
from wheelyard.building.settings import backend_layer
from wheelyard.project.targets import Platform
from wheelyard.toolchains.jobs import Contribution, Layer, merge
from wheelyard.toolchains.worktree import WorkTree

CELL = "cp312-linux-cpu"


@pytest.mark.parametrize(
    ("field", "earlier", "later", "merged"),
    [
        ("variables", {"A": "1", "B": "1"}, {"B": "2"}, {"A": "1", "B": "2"}),
        ("defines", {"A:BOOL": "ON", "B": "1"}, {"A": "2"}, {"A": "2", "B": "1"}),
        ("toolchain_lines", ["one"], ["two"], ("one", "two")),
        ("path", ["one"], ["two"], ("two", "one")),
        ("toolchain_file", "one", "two", "two"),
        ("toolchain_file", "one", "", "one"),
    ],
)
def test_a_later_layer_wins_whatever_the_order_of_the_calls(field, earlier, later, merged):
    contributions = [
        Contribution(layer=Layer.TOOLCHAIN, **{field: earlier}),
        Contribution(layer=Layer.BACKEND, **{field: later}),
    ]
    for order in itertools.permutations(contributions):
        assert getattr(merge(order), field) == merged


@pytest.mark.parametrize(
    ("top", "options", "value"),
    [
        ("", "", "preset"),
        ('defines.A = "top"', "", "top"),
        ('defines.A = "top"\nlinux.cpu.defines.A = "backend"', "", "backend"),
        ('linux.cpu.defines.A = "backend"', "-DA=option", "option"),
        ('defines."A:STRING" = "top"\nlinux.cpu.defines.A = "backend"', "", "backend"),
        ("", "-DA=1 -DA:BOOL=2 -DA=3", "3"),
        ('defines.A = "top"', "--cmake-arg=-D --cmake-arg=A=split", "split"),
        ("defines.A = true", "", "ON"),
        ("defines.A = 3", "", "3"),
    ],
)
def test_which_value_a_define_takes(fake_builds, top, options, value):
    builds = fake_builds(
        f'linux.cpu.preset = "release"\n{top}', files={"CMakePresets.json": presets(A="preset")}
    )
    builds.run(options)
    assert builds.jobs[CELL].settings.defines == {"A": value}


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ('defines.CMAKE_TOOLCHAIN_FILE = "own.cmake"', ""),
        ('defines.CMAKE_TOOLCHAIN_FILE = "other.cmake"', "-DCMAKE_TOOLCHAIN_FILE:FILEPATH=own.cmake"),
        ('config-settings."cmake.toolchain-file" = "own.cmake"', ""),
        ('[tool.scikit-build]\ncmake.define.CMAKE_TOOLCHAIN_FILE = "own.cmake"', ""),
    ],
)
def test_a_projects_toolchain_file_is_included_and_never_a_define(fake_builds, top, options):
    builds = fake_builds(top)
    builds.run(options)
    settings = builds.jobs[CELL].settings
    assert (settings.toolchain_file, settings.defines) == ("own.cmake", {})


def test_a_placeholder_in_a_define_is_a_path_in_the_work_tree(fake_builds):
    builds = fake_builds('defines.A = "{project}/a"')
    builds.run()
    job = builds.jobs[CELL]
    assert job.settings.defines["A"] == f"{job.source}/a"


def test_the_build_type_reaches_scikit_build_core_too(fake_builds):
    builds = fake_builds()
    builds.run("--build-type MinSizeRel")
    settings = builds.jobs[CELL].settings
    assert (
        settings.defines["CMAKE_BUILD_TYPE"] == settings.variables["SKBUILD_CMAKE_BUILD_TYPE"] == "MinSizeRel"
    )


def test_a_job_reaches_the_agent_unchanged(fake_builds, tmp_path):
    builds = fake_builds('defines.A = "é \\" $"')
    builds.run()
    builds.jobs[CELL].save(tmp_path / "job.json")
    assert Job.take(tmp_path / "job.json").settings.defines == {"A": 'é " $'}


def test_credentials_are_not_in_the_jobs_file_and_are_gone_once_the_agent_has_them(tmp_path):
    settings = JobSettings(sccache_variables={"KEY": "marker"}, installer_files={"FILE": "marker"})
    Job("folder", "source", settings, Task()).save(tmp_path / "job.json")
    taken = Job.take(tmp_path / "job.json").settings
    assert (taken.sccache_variables, taken.installer_files) == ({"KEY": "marker"}, {"FILE": "marker"})
    assert [path.name for path in tmp_path.iterdir() if "marker" in path.read_text()] == []


def test_a_secret_that_a_preset_reads_reaches_cmake_only_through_a_variable(fake_builds, monkeypatch):
    monkeypatch.setenv("SDK_TOKEN", "tok-123456")
    files = {"CMakePresets.json": presets(LOGIN="me:$env{SDK_TOKEN}")}
    builds = fake_builds('linux.cpu.preset = "release"', files=files)
    builds.run()
    env = {}
    arguments = cmake.prepare(builds.jobs[CELL], {}, env, [])
    toolchain = Path(env["CMAKE_TOOLCHAIN_FILE"]).read_text()
    assert 'set("LOGIN" "$ENV{WHEELYARD_DEFINE_0}" CACHE' in toolchain
    assert env.pop("WHEELYARD_DEFINE_0") == "me:tok-123456"
    assert "tok-123456" not in f"{arguments} {env} {toolchain}"


def test_a_define_is_kept_in_a_project_under_a_folder_named_env(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))
    made = fake_builder.project(tmp_path / "env/tiny", 'defines.DATA = "{project}/data"')
    run = run_of(made)
    builder = fake_builder.FakeBuilder(fake_builder.FakeBuilds(made), Platform.of("linux", "x86_64"))
    build = routes.new_build(run, run.plan.cells[0], builder, sdist.users_tree(run), WorkTree(made.root))
    layer = backend_layer(build, for_wheel=False)
    assert layer.defines["DATA"].endswith("/env/tiny/src/data")


@pytest.mark.parametrize(
    ("name", "value", "line", "in_cmake_args"),
    [
        ("A", "1", 'set("A" "1" CACHE STRING "" FORCE)', True),
        ("A:BOOL", "ON", 'set("A" "ON" CACHE BOOL "" FORCE)', True),
        ("A", 'a "b" ${c}', r'set("A" "a \"b\" \${c}" CACHE STRING "" FORCE)', False),
    ],
)
def test_the_agent_hands_a_define_to_cmake(tmp_path, name, value, line, in_cmake_args):
    env = {}
    job = Job(str(tmp_path), str(tmp_path), JobSettings(defines={name: value}), Task())
    arguments = cmake.prepare(job, {}, env, [])
    assert env["CMAKE_TOOLCHAIN_FILE"] == (tmp_path / "toolchain.cmake").as_posix()
    assert line in (tmp_path / "toolchain.cmake").read_text()
    assert f"-D{name}={value}" in arguments
    assert env["CMAKE_ARGS"] == (f"-D{name}={value}" if in_cmake_args else "")
