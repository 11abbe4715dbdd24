"""Presets, wheels that CMake makes, dependencies, images and the shared compiler cache."""

import json
import os
import re
import subprocess
import tarfile
import urllib.request

import pytest

from support import feeds, servers, wheels
from support.projects import CMAKE, CPU, FILES, ROOT, UNITTEST, Project, presets
from support.shapes import openvino_shaped
from wheelyard.base import cache
from wheelyard.base.errors import CommandError
from wheelyard.project.config import Config
from wheelyard.project.presets import Presets
from wheelyard.toolchains.pinned import conda, pypi

LIBRARY = {
    "dep-1/CMakeLists.txt": "cmake_minimum_required(VERSION 3.1)\nproject(dep C)\nadd_library(dep dep.c)\nadd_executable(generate generate.c)\ninstall(TARGETS dep generate)\n",
    "dep-1/dep.c": "int base = 1000;\nint dep(void) { return base; }\n",
    "dep-1/generate.c": '#include <stdio.h>\nint main(void) { printf("7"); }\n',
}
USES_LIBRARY = "find_library(DEP dep REQUIRED)\ntarget_link_libraries(core PUBLIC ${DEP})\n"
CALLS_LIBRARY = "int dep(void);\nint answer(void) { return dep() + EXTRA; }\n"


def cmake(*arguments, cwd):
    folders = pypi.cmake_folders({})
    env = os.environ | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}
    return subprocess.check_output([folders[0] / "cmake", *arguments], cwd=cwd, env=env, text=True)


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


def test_the_root_presets_work_with_plain_cmake(tmp_path):
    cmake("--preset", "linux_x64_cpu_release", "-B", tmp_path, cwd=ROOT)
    cmake("--build", tmp_path, cwd=ROOT)
    assert "100% tests passed" in cmake("--build", tmp_path, "--target", "test", cwd=ROOT)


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


def test_a_cmake_target_makes_three_wheels_from_one_core(tmp_path, route):
    made = openvino_shaped(tmp_path / "tiny")
    run = made.nox("wheels-linux verify(latest)", route)
    assert [wheel.name.split("-")[2] for wheel in made.wheels] == ["cp311", "cp312", "cp313"]
    assert run.stderr.count("building the core") == 1 and {
        cell["details"]["compilations"] for cell in run.cells.values()
    } == {1}
    assert [name for name in made.members() if name.startswith("tiny.libs/libcore-")]


def test_a_source_dependency_is_built_once_and_its_program_runs_in_a_cross_build(tiny, route):
    archive = wheels.tarred(LIBRARY | {"dep-1/unique": os.urandom(8)})
    runs = "execute_process(COMMAND generate OUTPUT_VARIABLE EXTRA COMMAND_ERROR_IS_FATAL ANY)\nfile(GLOB"
    arm = (
        '[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\n'
        if route.endswith("local")
        else ""
    )
    table = f'[tool.wheelyard.dependencies.dep]\nsource = "../dep.tar"\nsha256 = "{wheels.sha256(archive)}"\nprograms = ["generate"]\n'
    files = {
        "../dep.tar": archive,
        "CMakeLists.txt": CMAKE.replace("file(GLOB", runs) + USES_LIBRARY,
        "core/core.c": CALLS_LIBRARY,
    }
    made = tiny(CPU + arm + table, pythons=("3.12", "3.13"), files=files)
    assert made.build(route).stderr.count("dep: building for") == (2 if arm else 1)
    assert made.evaluate(wheel=next(made.wheelhouse.glob("*cp312*x86_64.whl"))) == "1007"


def test_a_dependency_that_does_not_build_is_named_and_has_a_log(tiny):
    archive = wheels.tarred({"dep/CMakeLists.txt": 'message(FATAL_ERROR "no way")'})
    top = f'dependencies.dep = {{ source = "../dep.tar", sha256 = "{wheels.sha256(archive)}" }}'
    made = tiny(top=top, files={"../dep.tar": archive})
    cell = made.build(fails=True).cells["cp312-linux-cpu"]
    assert cell["message"] == "building the dependency dep failed" and "no way" in cell["output"]
    assert "no way" in made.read(f"wheelhouse/{cell['log']}")


def test_conda_and_prebuilt_dependencies_are_found_and_bundled(tiny, route, compile_c):
    archive = wheels.zipped(
        {"sdk/x86_64/libdep.so": compile_c("int dep(void) { return 5; }", "-Wl,-soname,libdep.so")}
    )
    table = f'[tool.wheelyard.dependencies]\nz.conda = ["zlib"]\ndep = {{ archive = "../d.zip", sha256 = "{wheels.sha256(archive)}", folders.lib = "{{arch}}" }}\n'
    cmake_text = (
        CMAKE + USES_LIBRARY + "find_package(ZLIB REQUIRED)\ntarget_link_libraries(core PUBLIC ZLIB::ZLIB)\n"
    )
    core = (
        "#include <zlib.h>\nint dep(void);\nint answer(void) { return dep() + (zlibVersion()[0] == '1'); }\n"
    )
    made = tiny(CPU + table, files={"../d.zip": archive, "CMakeLists.txt": cmake_text, "core/core.c": core})
    assert "zlib=" in made.build(route).cells["cp312-linux-cpu"]["details"]["dependencies"]["z"]["packages"]
    assert made.evaluate() == "6"


@pytest.mark.parametrize("fault", ["has the SHA-256", "cut short", "leaves it"])
def test_a_bad_download_is_refused_and_leaves_no_dependency(tiny, fault):
    body = wheels.tarred({"../x" if fault == "leaves it" else "x": os.urandom(8)})
    reply = (
        200,
        body + b"x" * (fault == "has the SHA-256"),
        {"Content-Length": len(body) + (fault != "leaves it")},
    )
    with servers.serving(lambda request: reply) as url:
        made = tiny(
            top=f'dependencies.refused = {{ archive = "{url}/a.tar", sha256 = "{wheels.sha256(body)}" }}'
        )
        assert fault in made.build(fails=True).stderr
    assert (
        not list(cache.root().glob("store/dependency-refused*"))
        and not cache.entry_folder("download", wheels.sha256(body)).exists()
    )


def test_a_nightly_package_then_ctest_then_dotnet_then_the_wheel(tmp_path, compile_c):
    def package(number):
        library = compile_c(f"int dep(void) {{ return {number}; }}", "-Wl,-soname,libdep.so")
        return {
            "build/native/include/dep.h": "int dep(void);",
            "runtimes/linux-x64/native/libdep.so": library,
        }

    feed, tokens = (
        feeds.nuget_feed("Dep.Core", {"1.0.0-dev.9": package(9), "1.0.0-dev.10": package(10)}),
        set(),
    )
    made = Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse")
    made.append(
        "core/CMakeLists.txt",
        "find_library(DEP dep REQUIRED)\nfind_path(H dep.h REQUIRED)\ntarget_link_libraries(tinyinfer PRIVATE ${DEP})",
    )
    made.append("core/src/api.cpp", 'extern "C" int dep();\nstatic int checked = dep() == 10 ? 0 : throw 1;')
    dotnet = servers.from_conda("dotnet-sdk") / "lib/dotnet"
    made.env |= {
        "PATH": f"{dotnet}{os.pathsep}{os.environ['PATH']}",
        "FEED_KEY": "a-feed-token",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    }
    with servers.serving(
        lambda request: tokens.add(request.headers["Authorization"]) or feed(request)
    ) as url:
        table = f'nuget = "Dep.Core"\nversion = "nightly"\nfeed = "{url}/v3/index.json"\ntoken-variable = "FEED_KEY"'
        made.append("pyproject.toml", f"[tool.wheelyard.dependencies.dep]\n{table}")
        options = "--backend linux.cpu --python 3.12"
        native, built, _ = made.nox("native wheels-linux verify(latest)", options).reports
    assert (
        native["presets"][0]["details"]["tests"] == {"ctest": 2, "csharp": 2}
        and len(tokens) == 1
        and None not in tokens
    )
    assert built["cells"][0]["details"]["dependencies"]["dep"]["version"] == "1.0.0-dev.10"
    made.replace("pyproject.toml", "csharp/TinyInfer.Tests", "csharp/TinyInfer").replace(
        "pyproject.toml", table, 'conda = ["zlib"]'
    )
    made.write(
        {name: (ROOT / "example" / name).read_text() for name in ("core/CMakeLists.txt", "core/src/api.cpp")}
    )
    assert "succeeded, but none ran" in made.nox("native", options, fails=True).stderr


def test_any_command_can_test_a_preset(tiny):
    table = "[tool.wheelyard.native.release.tests.shell]\ncommand = '{build}/check && echo $COUNT ok'\npassed-pattern = '(\\d+) ok'\n"
    table += '[tool.wheelyard.verify]\nenvironment-pass = ["COUNT"]\n'
    made = tiny(CPU + table, files={"CMakePresets.json": presets()})
    assert "none ran" in made.nox("native", env={"COUNT": 0}, fails=True).stderr
    assert made.nox("native", env={"COUNT": 3}).report["presets"][0]["details"]["tests"]["shell"] == 3


def test_an_image_is_built_once_for_its_inputs_and_used(tiny, image):
    dockerfile = f"FROM {image}\nARG WORD\nCOPY value.h /opt/extra/\nENV CPATH=/opt/extra WORD=$WORD\n"
    table = f'dockerfile = {{ file = "ci/Dockerfile", arguments.WORD = "{os.urandom(4).hex()}" }}\n'
    made = tiny(
        CPU + table + UNITTEST, files={"ci/Dockerfile": dockerfile, "ci/value.h": "#define VALUE 9\n"}
    )
    (made.root / "core/value.h").unlink()
    assert "nox -s images" in made.build("--route cibuildwheel", fails=True).stderr
    runs = [
        made.append(name, "").nox("images").report["images"][0]["details"]
        for name in ("module.c", "module.c", "ci/value.h")
    ]
    try:
        assert [run["built"] for run in runs] == [True, False, True] and runs[0]["image"] != runs[2]["image"]
        made.build("--route cibuildwheel")
        assert made.evaluate() == "9"
    finally:
        subprocess.run(["podman", "rmi", runs[0]["image"], runs[2]["image"]], check=False)


def test_a_dockerfile_can_start_from_the_image_that_cibuildwheel_pins(tiny, image):
    table = 'dockerfile = { file = "Dockerfile", arguments.BASE = "{pypa-image}" }\n'
    made = tiny(CPU + table, files={"Dockerfile": "FROM scratch\nARG BASE\nLABEL base=$BASE\n"})
    name = made.nox("images").report["images"][0]["details"]["image"]
    label = subprocess.check_output(
        ["podman", "image", "inspect", "--format={{.Labels.base}}", name], text=True
    )
    subprocess.run(["podman", "rmi", name], check=True)
    assert re.search(r"/manylinux2014_x86_64(:\d|@sha256:)", label)


def test_sccache_serves_another_machine_and_an_outage_fails_nothing(tiny, tmp_path, route):
    port, secret = servers.free_port(), "an-s3-secret-key"
    made = tiny(
        top='compiler-cache = "sccache"\nenvironment.CCACHE_RECACHE = "1"'
    )  # as if the local cache were empty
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


def test_a_conda_mirror_is_asked_for_the_locked_files(tmp_path):
    asked = []
    with servers.serving(lambda request: asked.append(request.path) or (404, b"")) as url:
        client, packages = conda.Conda(Config(conda_mirror=f"{url}/mirror")), conda.programs("ccache")
        with pytest.raises(CommandError, match="conda-mirror"):
            client.unpack(client.contents(packages), packages.subdir, tmp_path / "prefix")
    assert asked and set(asked) <= {f"/mirror/{line.split()[0]}" for line in client.contents(packages)}
