"""Presets, wheels that CMake makes, and dependencies."""

import json
import os
import re
import tarfile
import urllib.request

import pytest

from support import servers, wheels
from support.plain import cmake
from support.projects import CMAKE, CPU, FILES, NO_SDIST, THROUGH_THE_LAUNCHERS, Project, presets
from wheelyard.base import cache
from wheelyard.base.errors import CommandError
from wheelyard.project.config import Config
from wheelyard.project.presets import Presets
from wheelyard.toolchains.pinned import conda

LIBRARY = {
    "dep-1/CMakeLists.txt": "cmake_minimum_required(VERSION 3.1)\nproject(dep C)\nadd_library(dep dep.c)\nadd_executable(generate generate.c)\ninstall(TARGETS dep generate)\n",
    "dep-1/dep.c": "int base = 1000;\nint dep(void) { return base; }\n",
    "dep-1/generate.c": '#include <stdio.h>\nint main(void) { printf("7"); }\n',
}
USES_LIBRARY = "find_library(DEP dep REQUIRED)\ntarget_link_libraries(core PUBLIC ${DEP})\n"
CALLS_LIBRARY = "int dep(void);\nint answer(void) { return dep() + EXTRA; }\n"


def test_presets_resolve_as_cmake_does(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTER", "out")
    first = {
        "name": "first",
        "cacheVariables": {"A": "first", "B": True, "GONE": "x", "DIR": "${fileDir}"},
        "environment": {"E": "$env{F}-$penv{OUTER}", "F": "f"},
    }
    second = {
        "name": "second",
        "hidden": True,
        "generator": "Ninja",
        "cacheVariables": {"A": "second", "C": {"type": "PATH", "value": "${sourceDir}/${presetName}"}},
    }
    child = {
        "name": "child",
        "inherits": ["first", "second"],
        "cacheVariables": {"GONE": None, "D": "$env{E}${dollar}${generator}${hostSystemName}"},
    }
    never = {
        "name": "never",
        "inherits": "second",
        "condition": {
            "type": "not",
            "condition": {"type": "matches", "string": "${hostSystemName}", "regex": "^Lin"},
        },
    }
    mine = {"name": "mine", "inherits": "child", "environment": {"F": "g"}, "toolchainFile": "cmake/t.cmake"}
    documents = {
        "cmake/inner.json": {"version": 6, "configurePresets": [first]},
        "cmake/outer.json": {"version": 6, "include": ["inner.json"], "configurePresets": [second]},
        "CMakePresets.json": {
            "version": 6,
            "include": ["cmake/outer.json"],
            "configurePresets": [child, never],
        },
        "CMakeUserPresets.json": {"version": 6, "configurePresets": [mine]},
    }
    Project(tmp_path).write(
        {name: json.dumps(document) for name, document in documents.items()} | {"CMakeLists.txt": ""}
    )
    ours = Presets.load(tmp_path)
    enabled = [name for name in ours.names() if ours.resolve(name, "linux").enabled]
    assert sorted(enabled) == sorted(re.findall(r'"(\w+)"', cmake("--list-presets", cwd=tmp_path)))
    for name in enabled:
        theirs = dict(
            re.findall(
                r'(?m)^  (\S+)="(.*)"$', cmake("--preset", name, "-N", "--log-level=VERBOSE", cwd=tmp_path)
            )
        )
        preset = ours.resolve(name, "linux")
        assert (
            tmp_path / theirs.pop("CMAKE_TOOLCHAIN_FILE:FILEPATH", "")
        ) == tmp_path / preset.toolchain_file
        assert preset.variables | preset.environment == theirs


def test_the_newest_presets_macros_resolve_as_cmake_does(tmp_path):
    inner = {
        "version": 13,
        "configurePresets": [{"name": "a", "hidden": True, "cacheVariables": {"A": "${fileDir}"}}],
    }
    child = {
        "name": "b",
        "inherits": "a",
        "generator": "Ninja",
        "cacheVariables": {"B": "${configurePresetName}"},
    }
    outer = {"version": 13, "include": ["cmake/inner.json"], "configurePresets": [child]}
    files = {
        "cmake/inner.json": json.dumps(inner),
        "CMakePresets.json": json.dumps(outer),
        "CMakeLists.txt": "",
    }
    Project(tmp_path).write(files)
    printed = cmake("--preset", "b", "-N", "--log-level=VERBOSE", cwd=tmp_path)
    assert Presets.load(tmp_path).resolve("b", "linux").variables == dict(
        re.findall(r'(?m)^  (\S+)="(.*)"$', printed)
    )


def test_a_preset_in_a_subfolder_is_built_there(tiny):
    document = json.loads(presets()) | {"testPresets": [{"name": "release", "configurePreset": "release"}]}
    files = {f"cpp/{name}": text for name, text in FILES.items() if name.endswith((".c", ".h", ".txt"))}
    made = tiny(
        CPU, files={**files, "cpp/CMakePresets.json": json.dumps(document), "CMakeLists.txt": "unusable("}
    )
    assert made.nox("native").report["presets"][0]["details"]["tests"] == {"ctest": 1}


SMALL = "--build-type MinSizeRel"


@pytest.fixture(scope="module")
def preset_built(tmp_path_factory, route):
    """A project whose preset, which has a toolchain file of its own, has been built, and its record."""
    document = json.loads(presets())
    document["configurePresets"][0]["toolchainFile"] = "${sourceDir}/own.cmake"
    files = {
        "CMakePresets.json": json.dumps(document),
        "own.cmake": "set(OWN 1)",
        "CMakeLists.txt": CMAKE + "if(NOT OWN)\nmessage(FATAL_ERROR)\nendif()",
    }
    tables = CPU + "[tool.wheelyard.native.release]\nkeep-tests = true\n"
    made = Project.tiny(tmp_path_factory.mktemp("preset") / "tiny", tables, files=files)
    (record,) = made.nox("native", f"{route} {SMALL}").report["presets"]
    return made, record


def test_a_preset_is_built_as_asked_and_tested(preset_built):
    _, record = preset_built
    assert (record["details"]["tests"], record["details"]["build_type"]) == ({"ctest": 1}, "MinSizeRel")


def test_a_built_preset_passes_the_gate(preset_built):
    made, _ = preset_built
    assert made.nox("status", f"--preset release {SMALL}").states == {("native(release)", "build"): "passed"}


@pytest.mark.parametrize(
    ("name", "member"), [("tiny-release", "lib/libcore.a"), ("tiny-release-tests", "check")]
)
def test_a_presets_files_and_tests_are_packed(preset_built, name, member):
    made, _ = preset_built
    with tarfile.open(made.wheelhouse / f"native/{name}.tar.gz") as archive:
        assert archive.getnames() == [f"{name}/{member}"]


def test_a_presets_packages_are_the_same_from_another_folder(preset_built, route, tmp_path):
    made, record = preset_built
    again = made.copy(tmp_path / "other", "wheelhouse").nox("native", f"{route} {SMALL}")
    assert again.report["presets"][0]["artifacts"] == record["artifacts"]


def test_a_failed_ctest_is_named_and_the_log_lists_what_was_built(preset_built, route, tmp_path):
    made = preset_built[0].copy(tmp_path / "other", "wheelhouse")
    assert "check (Failed)" in made.nox("native(release)", f"{route} -DEXTRA=-99", fails=True).stderr
    assert "libcore.a" in made.read("wheelhouse/logs/native-release.log").partition("the build's files")[2]


USES_DEPENDENCIES = """
find_library(PREBUILT prebuilt REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(core PUBLIC ${PREBUILT} ZLIB::ZLIB)
"""
CALLS_DEPENDENCIES = """\
#include <zlib.h>
int dep(void), prebuilt(void);
int answer(void) { return dep() + EXTRA + prebuilt() + 100 * (zlibVersion()[0] == '1'); }
"""


def with_a_source_dependency(root, backend, pythons=("3.12",)):
    """The dependency is new to the cache. Its library gives 1000, and its program, which the build runs, 7."""
    archive = wheels.tarred(LIBRARY | {"dep-1/unique": os.urandom(8)})
    runs = "execute_process(COMMAND generate OUTPUT_VARIABLE EXTRA COMMAND_ERROR_IS_FATAL ANY)\nfile(GLOB"
    table = f'[tool.wheelyard.dependencies]\ndep = {{ source = "../dep.tar", sha256 = "{wheels.sha256(archive)}", programs = ["generate"] }}\n'
    files = {
        "../dep.tar": archive,
        "CMakeLists.txt": CMAKE.replace("file(GLOB", runs) + USES_LIBRARY,
        "core/core.c": CALLS_LIBRARY,
    }
    return Project.tiny(root, backend + table, pythons, NO_SDIST, files)


@pytest.fixture(scope="module")
def with_dependencies(tmp_path_factory, route, compile_c):
    """Two wheels with a dependency of each kind: from source, from conda and prebuilt."""
    made = with_a_source_dependency(tmp_path_factory.mktemp("dependencies") / "tiny", CPU, ("3.12", "3.13"))
    library = compile_c("int prebuilt(void) { return 50; }", "-Wl,-soname,libprebuilt.so")
    archive = wheels.zipped({"sdk/x86_64/libprebuilt.so": library})
    table = f'z.conda = ["zlib"]\nprebuilt = {{ archive = "../d.zip", sha256 = "{wheels.sha256(archive)}", folders.lib = "{{arch}}" }}'
    made.write({"../d.zip": archive, "core/core.c": CALLS_DEPENDENCIES})
    return made, made.append("pyproject.toml", table).append("CMakeLists.txt", USES_DEPENDENCIES).build(route)


def test_each_kind_of_dependency_is_found_and_reaches_the_wheel(with_dependencies):
    made, _ = with_dependencies
    assert made.evaluate() == "1157"


def test_a_source_dependency_is_built_once_for_all_pythons(with_dependencies):
    _, run = with_dependencies
    assert run.stderr.count("dep: building for") == 1


def test_the_record_lists_a_conda_dependencys_packages(with_dependencies):
    _, run = with_dependencies
    assert "zlib=" in run.cells["cp312-linux-cpu"]["details"]["dependencies"]["z"]["packages"]


def test_a_source_dependencys_program_is_built_for_the_host_too_in_a_cross_build(tmp_path):
    made = with_a_source_dependency(tmp_path / "tiny", CPU.replace("x86_64", "aarch64"))
    assert made.build().stderr.count("dep: building for") == 2


def test_a_conda_dependency_takes_folders(quick):
    top = 'dependencies.z = { conda = ["zlib"], folders = { "include/nested" = "include" } }'
    core = "#include <nested/zlib.h>\nint answer(void) { return ZLIB_VER_MAJOR; }\n"
    made = quick(top=top, files={"core/core.c": core})
    made.build()
    assert made.evaluate() == "1"


def test_a_mistyped_conda_package_is_named(quick):
    cell = quick(top='dependencies.z.conda = ["libzlibb 1.*"]').build(fails=True).cell
    assert cell["message"] == 'dependencies.z.conda: conda-forge has no "libzlibb" for linux-64'
    assert cell["remedy"] == 'Did you mean "libzlib"?'


def test_the_sbom_lists_headers_in_any_folder_and_what_a_dependency_fetched_but_no_tool(quick):
    headers = wheels.tarred({"knob/knob.h": "", "knob/LICENSE": "Knob's."})
    tool = wheels.tarred({"tool/bin/generate": "", "tool/LICENSE": "Tool's."})
    fetches = "include(FetchContent)\nFetchContent_Declare(inner URL ${CMAKE_SOURCE_DIR}/inner-2.1.tar)\n"
    outer = wheels.tarred(
        {
            "outer/CMakeLists.txt": f"cmake_minimum_required(VERSION 3.24)\nproject(outer NONE)\n{fetches}"
            "FetchContent_MakeAvailable(inner)\ninstall(FILES ${inner_SOURCE_DIR}/inner.h DESTINATION include)",
            "outer/inner-2.1.tar": wheels.tarred({"inner/inner.h": "", "inner/COPYING": "Inner's."}),
        }
    )
    declared = {"knob": ("archive", headers), "tool": ("archive", tool), "outer": ("source", outer)}
    top = "".join(
        f'dependencies.{name} = {{ {kind} = "{name}.tar", sha256 = "{wheels.sha256(data)}" }}\n'
        for name, (kind, data) in declared.items()
    )
    made = quick(top=top, files={f"{name}.tar": data for name, (_, data) in declared.items()})
    made.build()
    wheel = made.wheel()
    assert {"knob", "outer", "inner", "tool"} - wheel.components.keys() == {"tool"}
    assert (wheel.licenses("knob"), wheel.licenses("inner")) == ({"LICENSE"}, {"COPYING"})


def test_a_dependency_that_does_not_build_is_named_and_has_a_log(quick):
    archive = wheels.tarred({"dep/CMakeLists.txt": 'message(FATAL_ERROR "no way")'})
    top = f'dependencies.dep = {{ source = "../dep.tar", sha256 = "{wheels.sha256(archive)}" }}'
    made = quick(top=top, files={"../dep.tar": archive})
    cell = made.build(fails=True).cells["cp312-linux-cpu"]
    assert cell["message"] == "building the dependency dep failed" and "no way" in cell["output"]
    assert "no way" in made.read(f"wheelhouse/{cell['log']}")


@pytest.mark.parametrize("fault", ["has the SHA-256", "cut short", "leaves it"])
def test_a_bad_download_is_refused_and_leaves_no_dependency(quick, fault):
    body = wheels.tarred({"../x" if fault == "leaves it" else "x": os.urandom(8)})
    reply = (
        200,
        body + b"x" * (fault == "has the SHA-256"),
        {"Content-Length": len(body) + (fault != "leaves it")},
    )
    with servers.serving(lambda request: reply) as url:
        made = quick(
            top=f'dependencies.refused = {{ archive = "{url}/a.tar", sha256 = "{wheels.sha256(body)}" }}'
        )
        assert fault in made.build(fails=True).stderr
    assert (
        not list(cache.root().glob("store/dependency-refused*"))
        and not cache.entry_folder("download", wheels.sha256(body)).exists()
    )


def test_a_conda_mirror_is_asked_for_the_locked_files(tmp_path):
    asked = []
    with servers.serving(lambda request: asked.append(request.path) or (404, b"")) as url:
        client, packages = conda.Conda(Config(conda_mirror=f"{url}/mirror")), conda.programs("ccache")
        with pytest.raises(CommandError, match="conda-mirror"):
            client.unpack(client.contents(packages), packages.subdir, tmp_path / "prefix")
    assert asked and set(asked) <= {f"/mirror/{line.split()[0]}" for line in client.contents(packages)}


def test_any_command_can_test_a_preset(tiny):
    table = "[tool.wheelyard.native.release.tests.shell]\ncommand = '{build}/check && echo $COUNT ok'\npassed-pattern = '(\\d+) ok'\n"
    table += '[tool.wheelyard.verify]\nenvironment-pass = ["COUNT"]\n'
    made = tiny(CPU + table, files={"CMakePresets.json": presets()})
    assert "none ran" in made.nox("native", env={"COUNT": 0}, fails=True).stderr
    assert made.nox("native", env={"COUNT": 3}).report["presets"][0]["details"]["tests"]["shell"] == 3


def test_sccache_serves_another_machine_and_an_outage_fails_nothing(quick, tmp_path, route):
    port, secret = servers.free_port(), "an-s3-secret-key"
    made = quick(
        top='compiler-cache = "sccache"\nenvironment.CCACHE_RECACHE = "1"'
    )  # as if the local cache were empty
    made.write({"build.sh": THROUGH_THE_LAUNCHERS})
    env = {"SCCACHE_BUCKET": "objects", "SCCACHE_REGION": "us-east-1", "SCCACHE_S3_USE_SSL": "false"}
    env |= {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": secret,
        "SCCACHE_ENDPOINT": f"http://127.0.0.1:{port}",
    }
    with servers.running(
        [servers.from_pypi("moto[s3]", "flask", "flask-cors") / "moto_server", "-H127.0.0.1", f"-p{port}"],
        port,
    ) as url:
        urllib.request.urlopen(urllib.request.Request(f"{url}/objects", method="PUT")).close()
        runs = [
            project.build(route, env=env) for project in (made, made.copy(tmp_path / "second", "wheelhouse"))
        ]
    assert [run.cells["cp312-linux-cpu"]["details"]["shared_cache_hits"] for run in runs] == [0, 2]
    assert "did without it" in made.build(f"{route} --force", env=env).stderr
    assert not [
        path for path in made.root.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]
