"""Wheels that are built and tested in containers, on Podman."""

import os
import subprocess

import pytest

from support import languages, wheels
from support.projects import BUILD_SH, CPU, NO_SDIST, ROOT, UNITTEST, Project, is_running, presets

CANNOT_RUN_LINUX = "from wheelyard.base import host\n\nhost.glibc = lambda: None\n"


def musl_project(root, image, tables=UNITTEST, **more):
    backend = f'[tool.wheelyard.linux.musl]\nplatform = "musllinux_1_2_x86_64"\nimage = "{image}"\n'
    made = Project.tiny(root, backend + tables, ("3.11",), **more)
    made.env = {"WHEELYARD_ENGINE": "podman"}
    return made


def executors(run):
    return {(result["details"]["executor"], result["details"]["by"]) for result in run.reports[1]["results"]}


@pytest.fixture(scope="module")
def musl(tmp_path_factory, musl_image):
    made = musl_project(tmp_path_factory.mktemp("musl") / "a folder", musl_image)
    made.depend_on("markupsafe>=2.1.2")
    made.append("tests/test_tiny.py", "import markupsafe._speedups")
    return made, made.nox("wheels-linux verify status")


def test_gdb_explains_a_crash_in_a_musl_image(tmp_path, musl_image):
    crashing = {"core/core.c": "int *volatile nowhere;\nint answer(void) { return *nowhere; }\n"}
    made = musl_project(tmp_path, musl_image, files=crashing)
    result = made.nox("wheels-linux verify(min)", fails=True).scenarios["min"]
    assert result["message"] == "the tests crashed in test_answer: Segmentation fault"
    assert "answer () from _tiny." in result["output"]


def test_the_musl_image_has_no_glibc(musl_image):
    found = subprocess.check_output(
        ["podman", "run", "--rm", musl_image, "find", "/", "-xdev", "-name", "ld-*.so*"]
    )
    assert found.split() == [b"/lib/ld-musl-x86_64.so.1"]


def test_a_musl_wheel_is_built_and_tested_in_its_image(musl):
    made, run = musl
    assert [wheel.name for wheel in made.wheels] == ["tiny-1.0-cp311-cp311-musllinux_1_2_x86_64.whl"]
    assert executors(run) == {("native", "container")}
    assert run.reports[1]["results"][0]["details"]["versions"] == {"markupsafe": "2.1.2"}


def test_the_compiler_cache_runs_where_there_is_no_glibc(musl):
    made, _ = musl
    again = made.copy(made.root.with_name("again"))
    assert again.build(env=made.env | {"WHEELYARD_ROUTE": "auto"}).hits == [2]


def test_only_what_can_run_in_the_image_is_mounted(musl):
    made, _ = musl
    log = made.read("wheelhouse/logs/wheel-cp311-linux-musl.log")
    assert "/wheelyard/cache/store/cmake-" in log
    assert ":/wheelyard/cache " not in log and "store/gcc" not in log


def test_an_image_of_another_libc_is_a_skip(musl, image):
    made, _ = musl
    assert "is for manylinux2014, and not for musllinux" in made.nox("plan", f"--image {image}").stderr


def test_doctor_tries_the_engine_and_its_mounts(musl):
    made, _ = musl
    (check,) = (check for check in made.nox("doctor").report["checks"] if check["name"] == "linux.musl route")
    assert check["found"] and "wrote in the cache and the work folder" in check["detail"]


def test_a_presets_other_tests_run_in_the_image(tmp_path, musl_image):
    table = "[tool.wheelyard.native.release.tests.shell]\ncommand = '{build}/check && echo 3 ok'\npassed-pattern = '(\\d+) ok'\n"
    made = musl_project(tmp_path, musl_image, table, files={"CMakePresets.json": presets()})
    assert made.nox("native").report["presets"][0]["details"]["tests"] == {"ctest": 1, "shell": 3}
    made.append("pyproject.toml", '[tool.wheelyard.native.release.tests.csharp]\ndotnet = "tests"')
    assert "has no dotnet" in made.nox("native", fails=True).stderr


def test_pypy_is_built_and_tested_in_the_image(tiny, image):
    made = tiny(pythons=("pypy3.9",), top=NO_SDIST)
    run = made.nox("wheels-linux verify status", f"--route auto --image {image}")
    assert made.wheels[0].name.startswith("tiny-1.0-pp39-pypy39_pp73-manylinux2014")
    assert executors(run) == {("native", "container")}


def test_a_python_that_the_image_cannot_install_is_a_skip(quick, image):
    cell = (
        quick(pythons=("graalpy3.12",))
        .build(f"--route auto --image {image}", fails=True)
        .cells["gp312-linux-cpu"]
    )
    assert (cell["outcome"], cell["message"]) == (
        "skipped",
        f"{image} cannot install graalpy312-graalpy250_312_native",
    )


def test_the_example_passes_on_a_host_that_cannot_run_linux_wheels(tmp_path, image):
    """One Python and two scenarios stand for the rest, which would take minutes."""
    made = Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse")
    made.write({"noxfile.py": CANNOT_RUN_LINUX + "import wheelyard\n\nwheelyard.register()\n"})
    made.replace("pyproject.toml", 'latest-each = ["numpy", "protobuf"]', "")
    made.env = {"WHEELYARD_IMAGE": image}
    run = made.nox("wheels-linux verify status", "--backend linux.cpu --python 3.10")
    assert {cell["details"]["route"] for cell in run.cells.values()} == {"cibuildwheel"}
    assert executors(run) == {("native", "container")}


@pytest.fixture(scope="module")
def built(tmp_path_factory, image):
    """A project whose wheel is built, for tests of how it is verified."""
    made = Project.quick(
        tmp_path_factory.mktemp("built") / "tiny", CPU, files={"tiny/_more.py": "import helper\n"}
    )
    made.depend_on("needed>=1")
    for name, version in [("needed", "1"), ("needed", "2"), ("needed", "3"), ("helper", "1")]:
        wheels.wheel(made.root / "links", {f"{name}.py": f"version = {version}"}, name=name, version=version)
    made.build()
    return made


@pytest.fixture
def verifying(built, image, tmp_path):
    def run(command, more="", sessions="verify(latest)", **keywords):
        made = built.copy(tmp_path / "tiny")
        table = f"[tool.wheelyard.verify]\ncommand = '''{command}'''\nrequires = ['helper']\nfind-links = ['links']\n"
        made.append("pyproject.toml", table + more)
        return made.nox(sessions, f"--test-in container --image {image}", **keywords)

    return run


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (
            "TINY_FAILS=1 python -m unittest discover -s {project}/tests || true",
            "though their command exited with 0",
        ),
        ("python -c pass", "never imported tiny"),
        ("python -c 'import tiny._more'", "tiny._more imports helper, which none of its dependencies brings"),
        (
            "python -c 'import tiny' && rm $VIRTUAL_ENV/lib/*/site-packages/tiny-*/RECORD",
            "was replaced or removed",
        ),
    ],
)
def test_a_container_makes_the_hosts_checks(verifying, command, complaint):
    assert complaint in verifying(command, fails=True).stderr


def test_a_container_has_only_the_variables_that_are_passed(verifying):
    command = 'test "$GIVEN-$STRAY-$WHEELYARD_SCENARIO" = a-secret-value--latest; test -f {wheel}; python -c "import tiny"'
    run = verifying(command, 'environment-pass = ["GIVEN"]', env={"GIVEN": "a-secret-value", "STRAY": "1"})
    assert run.report["passed"] and "a-secret-value" not in run.stderr


def test_a_test_that_hangs_leaves_no_container(verifying):
    assert "past its time limit" in verifying("sleep 986", "timeout = 3", fails=True).stderr
    assert not is_running("sleep", 986)


def test_before_test_may_change_a_containers_system(verifying):
    hook = '[tool.cibuildwheel]\nbefore-test = "yum install a || touch /usr/local/installed"'
    assert verifying("test -f /usr/local/installed; python -c 'import tiny'", hook).report["passed"]


def test_floors_searches_in_a_container(verifying):
    command = "test -d /opt/python; python -c 'import tiny, needed; assert needed.version > 1'"
    assert verifying(command, sessions="floors").report["requirements"] == ["needed>=2"]


def test_a_gpu_that_the_engine_cannot_pass_in_does_not_count(tiny, image, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla T4'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    made = tiny(f'{CPU}cuda = "11.8"\nimage = "{image}"\n')
    run = made.nox("plan", "--route cibuildwheel --here", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "cannot pass the GPU in" in run.stderr and "no GPU here can run its tests" in run.stderr


# It fails if it meets what it left before, as `git clone` does.
BEFORE_ALL = """
[tool.cibuildwheel]
environment = { NUMBER = "7" }
before-all = '''
set -e
mkdir {project}/vendored
echo "#define VENDORED $NUMBER" > vendored/vendored.h
mkdir -p /usr/local/lib64
echo "int only(void) { return 100; }" | gcc -xc -shared -fPIC -o /usr/local/lib64/libonly.so -
echo ran >> /host/$COUNTER
'''
environment-pass = ["COUNTER"]
"""


@pytest.fixture(scope="module")
def with_before_all(tmp_path_factory, image):
    folder = tmp_path_factory.mktemp("before-all")
    files = {
        "build.sh": f"LIBS='-L/usr/local/lib64 -lonly'\n{BUILD_SH}",
        "core/core.c": '#include "../vendored/vendored.h"\nint only(void);\nint answer(void) { return VENDORED + only(); }\n',
    }
    tables = f'{CPU}image = "{image}"\nexclude-libraries = ["libonly.so"]\n{UNITTEST}{BEFORE_ALL}'
    made = Project.quick(folder / "tiny", tables, ("3.12", "3.13"), files=files, sdist=True)
    made.env = {"COUNTER": str(folder / "counter").lstrip("/")}
    yield made, made.nox("wheels-linux verify(latest)"), lambda: (folder / "counter").read_text().count("ran")
    made.nox("clean", "--free work")


def test_before_all_runs_once_for_all_cells_and_their_tests(with_before_all):
    made, _, count = with_before_all
    assert (len(made.wheels), count()) == (2, 1)


def test_a_wheel_whose_library_is_only_in_the_image_is_tested_there(with_before_all):
    _, run, _ = with_before_all
    assert executors(run) == {("native", "container")}


def test_before_all_runs_again_for_every_build(with_before_all):
    made, _, count = with_before_all
    made.build("--python 3.12")
    assert count() == 2


def test_the_sdist_gets_before_all_if_it_cannot_do_without(quick, image):
    made = quick(sdist=True).append("backend.py", "open('/opt/made')")
    made.append("pyproject.toml", '[tool.cibuildwheel]\nbefore-all = "touch /opt/made"')
    made.nox("sdist", f"--route cibuildwheel --image {image} --check-later")
    assert (made.wheelhouse / "tiny-1.0.tar.gz").is_file()


def test_the_version_and_the_files_come_from_git_in_a_container_too(tmp_path, image):
    made = languages.with_scm(tmp_path / "tiny")
    made.build(f"--route cibuildwheel --image {image}")
    assert made.wheels[0].name.startswith("tiny-2.5-")
    assert "with the tools of linux.cpu" in made.read("wheelhouse/logs/sdist.log")


def test_before_all_and_before_build_can_ask_git_in_a_container(quick, image):
    hooks = (
        'before-all = "git describe --tags > tiny/all"\nbefore-build = "git describe --tags > tiny/build"\n'
    )
    made = quick(f"{CPU}[tool.cibuildwheel]\n{hooks}", sdist=True).commit()
    made.git("tag", "v1.0")
    made.build(f"--route cibuildwheel --image {image}")
    assert [made.members()[f"tiny/{name}"] for name in ("all", "build")] == [b"v1.0\n"] * 2
