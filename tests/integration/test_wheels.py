"""What both routes promise, on tiny real projects."""

import re

import pytest

from support import servers, wheels
from support.projects import CMAKE, CPU, FILES, MODULE, ROOT, UNITTEST, Project, empty_compiler_cache, presets
from support.runs import services_of

TAG = "manylinux2014_x86_64.manylinux_2_17_x86_64"


def test_the_core_compiles_once_and_only_changes_rebuild(tmp_path, route):
    made = Project.tiny(
        tmp_path / "prójet with spaces",
        pythons=("3.12", "3.13"),
        files={"tiny/old.py": "", "CMakePresets.json": presets(EXTRA="100")},
    )
    made.replace("pyproject.toml", CPU, f'{CPU}preset = "release"\n').commit()
    epoch = empty_compiler_cache()
    cells = made.build(route, env=epoch).cells
    assert [wheel.name for wheel in made.wheels] == [f"tiny-1.0-cp3{n}-cp3{n}-{TAG}.whl" for n in (12, 13)]
    assert [(cell["details"]["cache_hits"], cell["details"]["compilations"]) for cell in cells.values()] == [
        (0, 2),
        (1, 2),
    ]
    assert {cell["details"]["route"] for cell in cells.values()} == {route.split()[1]}
    assert made.evaluate() == "142" and made.git("status", "--porcelain", ":(exclude)__pycache__") == ""
    assert made.build(route, env=epoch).built == []
    (made.root / "tiny/old.py").unlink()
    made.write({"core/value.h": "#define VALUE 1\n"}).build(f"{route} --python 3.12 -DEXTRA=5", env=epoch)
    assert made.evaluate() == "6" and "tiny/old.py" not in made.members()


def test_a_first_build_preprocesses_only_what_pythons_could_not_otherwise_share(tiny):
    cmake = (
        CMAKE + "target_sources(_tiny PRIVATE helper.c)\n"
    )  # compiled with Python's folders, and no use of them
    made = tiny(pythons=("3.12", "3.13"), files={"CMakeLists.txt": cmake, "helper.c": "int helper;\n"})
    env = empty_compiler_cache()

    def hits():
        return [cell["details"]["cache_hits"] for cell in made.build(env=env).cells.values()]

    assert hits() == [0, 2]
    entries = made.read(".wheelyard/cells/cp312-linux-cpu/ccache.log").split("# ")
    preprocessed = [
        entry.split()[0].rpartition("/")[2] for entry in entries if "preprocessed_cache_miss" in entry
    ]
    assert set(preprocessed) & {"core.c", "module.c", "helper.c"} == {"helper.c"}
    made.write({"tiny/more.py": ""})
    assert hits() == [3, 3]
    made.write({"first/value.h": "#define VALUE 5\n"})
    assert hits() == [1, 2] and made.evaluate() == "5"
    made.write({"core/unused.h": ""})
    assert hits() == [3, 3]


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


def test_the_order_of_cibuildwheels_variables_counts(tiny):
    def environment(table):
        services = services_of(tiny(f"{CPU}[tool.cibuildwheel]\nenvironment = {{ {table} }}\n"))
        return services.cibuildwheel.settings(services.inputs.plan.cells[0]).environment

    assert environment('A = "1", B = "$A"').startswith("A=")
    assert environment('B = "$A", A = "1"').startswith("B=")


def test_flags_tools_and_build_requirements_all_rebuild(tiny, tmp_path):
    made = tiny(top='environment-pass = ["CFLAGS"]\nbuild-requires = ["helper"]')
    wheels.wheel(tmp_path / "links", name="helper")
    env = {"UV_FIND_LINKS": tmp_path / "links", "UV_CONSTRAINT": tmp_path / "pins.txt"}
    env |= empty_compiler_cache()
    (tmp_path / "pins.txt").write_text("helper>=1,<1.2")
    assert made.build(env=env).built and not made.build(env=env).built
    env["CFLAGS"] = "-O1"
    run = made.build(env=env)
    assert run.built and "sdist: building" in run.stderr
    wheels.wheel(tmp_path / "links", name="helper", version="1.1")
    assert made.build(env=env).cells["cp312-linux-cpu"]["tools"]["helper"] == "1.1"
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


def test_the_oldest_and_a_free_threaded_python(tiny):
    made = tiny(pythons=("3.8", "3.14t"))
    made.nox("wheels-linux verify(latest)")
    assert [wheel.name.split("-")[3] for wheel in made.wheels] == ["cp314t", "cp38"]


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
    assert made.build().built == made.build("--python 3.13").built == []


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


def test_the_example_passes_and_is_the_same_from_two_folders(tmp_path):
    first = Project(ROOT / "example").copy(tmp_path / "a", "wheelhouse").commit()
    second = first.copy(tmp_path / "deeper/and longer")
    options = "--backend linux.cpu --python 3.12"
    assert list(first.nox("wheels-linux verify status", options).states.values()) == ["passed"] * 5
    second.replace(
        "pyproject.toml", 'pythons = ["3.10"', 'environment.CCACHE_RECACHE = "1"\npythons = ["3.10"'
    )
    run = second.build(options, env={"TZ": "Asia/Tokyo"}, umask=0o077)
    assert run.cells["cp312-linux-cpu"]["details"]["cache_hits"] == 0, "it must really compile again"
    assert first.wheels[0].read_bytes() == second.wheels[0].read_bytes()


def test_plan_and_doctor_say_what_this_host_lacks(tiny):
    made = tiny(CPU + '[tool.wheelyard.linux.gpu]\ncuda = "10.1"\n')
    planned, examined = made.nox("plan doctor", env={"WHEELYARD_ENGINE": "no-such-engine"}).reports
    assert [(cell["route"], "10.1" in cell["reason"]) for cell in planned["cells"]] == [
        ("local", False),
        ("", True),
    ]
    assert {"container engine", "linux.gpu"} <= {
        check["name"] for check in examined["checks"] if check["remedy"]
    }
    assert not made.wheelhouse.exists()


def test_an_external_project_sees_an_edit(tiny):
    outer = (
        "include(ExternalProject)\nExternalProject_Add(x SOURCE_DIR ${CMAKE_SOURCE_DIR}/x BINARY_DIR x INSTALL_COMMAND true BUILD_BYPRODUCTS x/libx.a)\n"
        "add_dependencies(core x)\ntarget_link_libraries(core PUBLIC ${CMAKE_BINARY_DIR}/x/libx.a)\n"
    )
    inner = "cmake_minimum_required(VERSION 3.21)\nproject(x C)\nadd_library(x x.c)\n"
    core = "int x(void);\nint answer(void) { return x(); }\n"
    made = tiny(files={"CMakeLists.txt": CMAKE + outer, "x/CMakeLists.txt": inner, "core/core.c": core})
    for number in "12":
        made.write({"x/x.c": f"int x(void) {{ return {number}; }}"}).build()
        assert made.evaluate() == number
