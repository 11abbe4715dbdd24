"""Planted faults in native code, each of which must be reported at its line."""

import re
import resource
import shlex
import subprocess
import zipfile

import pytest
import yaml

from support import faulty
from support.projects import CELL, CPU, ROOT, UNITTEST, Project
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned import conda, interpreters

CRASHES = "verify(null) verify(thrown) verify(threaded) verify(late)"
SETUPTOOLS = {
    "setup.py": 'from setuptools import *\nsetup(packages=["tiny"], ext_modules=[Extension("tiny._tiny", ["module.c", "core/core.c"])])',
    "core/core.c": "volatile int largest = 2147483647;\nint answer(void) {\n    return largest + 1;\n}\n",
}


def in_place(route):
    return f"{route} --test-in container" if "cibuildwheel" in route else route


@pytest.fixture(scope="module")
def separate(tmp_path_factory, route):
    made = faulty.project(tmp_path_factory.mktemp("separate"), 'strip = "separate"').commit()
    made.build(route)
    return made


def test_a_crash_names_its_signal_test_and_lines(separate, route):
    results = separate.nox(CRASHES, in_place(route), fails=True).scenarios
    test = "tests/test_tiny.py::test_fault"
    assert {name: result["message"] for name, result in results.items()} == {
        "null": f"the tests crashed in {test}: Segmentation fault",
        "thrown": f"the tests crashed in {test}: Aborted",
        "threaded": f"the tests crashed in {test}: Segmentation fault",
        "late": "the tests crashed: Segmentation fault",
    }
    for name in ("null", "threaded", "late"):
        assert f"at {faulty.place('null')}\n      return *nowhere;" in results[name]["output"]
    assert f"thrown () at {faulty.place('thrown')}" in results["thrown"]["output"]
    assert "nobody catches this" in results["thrown"]["output"]
    assert "\n  tests/test_tiny.py:13 in test_fault\nNative" in results["null"]["output"]


def test_gdb_in_the_tests_shell_lists_the_source_and_steps(separate, route):
    commands = "-ex 'set breakpoint pending on' -ex 'break harmless' -ex run -ex next -ex 'list null'"
    typed = f"gdb -batch {commands} --args python -c 'import tiny; tiny.native.harmless()' </dev/null 2>&1\n"
    shown = separate.nox("verify(latest)", f"{in_place(route)} --shell", typed=typed).stdout
    assert re.search(r'\n\d+\t +try \{ throw std::runtime_error\("caught"\)', shown)
    assert "int null() { return read_null() + 1; }" in shown


def test_gdb_in_the_builds_shell_lists_the_source(separate, route):
    typed = "gdb -batch -ex 'list null' $WHEELYARD_BUILD_DIR/libfaults.so </dev/null\n"
    assert "int null() {" in separate.build(f"{route} --shell", typed=typed).stdout


def test_a_core_file_is_read_with_the_kept_symbols_by_the_steps_in_the_docs(separate, tmp_path):
    assert b".debug_info" not in separate.members()["tiny/libfaults.so"]
    assert b"read_null" not in separate.members()["tiny/libfaults.so"]
    zipfile.ZipFile(separate.wheels[0]).extractall(tmp_path)
    client = conda.Conda(Config())
    python = interpreters.executable(interpreters.install(client, Python(12)))
    gdb = client.install(conda.programs("gdb")) / "bin/gdb"
    crash = [python, "-c", "import tiny; tiny.native.null()"]

    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    subprocess.run(crash, cwd=tmp_path, preexec_fn=allow_cores)
    if not list(tmp_path.glob("core*")):  # this system sends them elsewhere
        subprocess.run([gdb, "-batch", "-ex", "run", "-ex", "gcore core", "--args", *crash], cwd=tmp_path)
    (line,) = re.findall(r"(?m)^gdb .*debug-file-directory.*", (ROOT / "docs/debugging.md").read_text())
    given = {"gdb": gdb, "PYTHON": python, "CORE": min(tmp_path.glob("core*"))}
    words = [given.get(word, word.replace("$PWD", str(separate.root))) for word in shlex.split(line)]

    def backtrace(command):
        return subprocess.run([*command, "-batch"], cwd=separate.root, capture_output=True, text=True).stdout

    assert re.search(rf"#0 .*read_null \(\) at \S*{faulty.place('null')}\n", backtrace(words))
    assert "faults.cpp" not in backtrace([str(word).replace("symbols", "nothing") for word in words])


def test_symbols_travel_to_the_store_and_the_gate_misses_them(separate, route, tmp_path):
    made = separate.copy(tmp_path / "copy")
    stored = made.nox("store", f"--store {tmp_path}").report["path"]
    artifacts = yaml.safe_load((made.wheelhouse / "manifest.yml").read_text())["artifacts"]
    (name,) = (item["name"] for item in artifacts if item["kind"] == "symbols")
    assert re.fullmatch(r"symbols/\.build-id/[0-9a-f]{2}/[0-9a-f]{38}\.debug", name)
    assert (tmp_path / stored / name).read_bytes() == (made.wheelhouse / name).read_bytes()
    (made.wheelhouse / name).unlink()
    assert made.nox("status", fails=True).states == {(CELL, "build"): "stale"}


@pytest.mark.parametrize("top", ["", 'strip = "all"'])
def test_without_symbols_the_last_line_gets_them(tmp_path, top):
    made = faulty.project(
        tmp_path,
        f'{top}\nverify.command = "pytest -n 1 {{project}}/tests"\nverify.requires = ["pytest-xdist"]',
    )
    run = made.nox("wheels-linux verify(null)", fails=True)
    assert "crashed in tests/test_tiny.py::test_fault" in run.stderr and " from libfaults.so" in run.stderr
    words = shlex.split(run.stderr.splitlines()[-1])
    again = made.nox(" ".join(words[2:4]), words[5:], fails=True)
    assert faulty.place("null") in again.stderr and "To reproduce it" in again.stderr


def test_a_crash_in_an_import_is_explained(quick):
    crashing = "__attribute__((constructor)) static void early(void) { *(volatile int *)0 = 1; }\nint answer(void) { return 1; }"
    made = quick(CPU + UNITTEST, files={"core/core.c": crashing})
    result = made.nox("wheels-linux verify(min)", "--build-type Debug", fails=True).scenarios["min"]
    assert result["message"] == "the import crashed: Segmentation fault"
    assert (
        "tiny/__init__.py:1 in <module>" in result["output"]
        and "early () at core/core.c:1" in result["output"]
    )


def test_sanitizers_report_their_lines_apart_from_the_release(tmp_path, route):
    made = faulty.project(tmp_path / "tiny").commit()
    made.nox("wheels-linux verify(min)", route)
    released = {path: path.read_bytes() for path in made.wheelhouse.rglob("*") if path.is_file()}

    sessions = "wheels-linux verify(min) verify(overrun) verify(overflow) verify(null)"
    results = made.nox(sessions, f"{in_place(route)} --sanitize undefined,address", fails=True).scenarios
    assert results["min"]["outcome"] == "passed"
    assert f"heap-buffer-overflow {faulty.place('overrun')} in overrun" in results["overrun"]["output"]
    assert "crashed in tests/test_tiny.py::test_fault" in results["overrun"]["message"]
    assert re.match(
        rf"{faulty.place('overflow')}:\d+: runtime error: signed integer overflow",
        results["overflow"]["output"],
    )
    assert faulty.place("null") in results["null"]["output"]

    assert all(path.read_bytes() == content for path, content in released.items())
    assert made.nox("status", fails=True).states[CELL, "min"] == "passed"
    (wheel,) = made.wheelhouse.glob("sanitized/address-undefined/*.whl")
    assert b"Private :: Do Not Upload" in zipfile.ZipFile(wheel).read("tiny-1.0.dist-info/METADATA")
    assert made.nox("status", f"--wheelhouse {wheel.parent}", fails=True).states == {(CELL, "build"): "stale"}
    for session in ("publish", "store"):
        env = {"WHEELYARD_OPTIONS": "--sanitize address,undefined", "WHEELYARD_STORE": tmp_path}
        assert "only for testing" in made.nox(session, env=env, fails=True).stderr


def test_the_thread_sanitizer_finds_a_race(tmp_path):
    made = faulty.project(tmp_path)
    results = made.nox("wheels-linux verify(min) verify(race)", "--sanitize thread", fails=True).scenarios
    assert results["min"]["outcome"] == "passed"
    assert "data race" in results["race"]["output"] and faulty.place("race") in results["race"]["output"]


def test_setuptools_is_sanitized_too_and_may_import_its_module_as_it_builds(tmp_path):
    made = Project.tiny(tmp_path, files=SETUPTOOLS)
    made.replace("pyproject.toml", "scikit-build-core", "setuptools")
    made.replace("pyproject.toml", "scikit_build_core.build", "setuptools.build_meta")
    made.append(
        "setup.py", 'import ctypes, glob\nfor path in glob.glob("build/lib*/tiny/*.so"): ctypes.CDLL(path)'
    )
    result = made.nox("wheels-linux verify(min)", "--sanitize address,undefined", fails=True).scenarios["min"]
    assert result["output"].startswith("core/core.c:3:")


def test_a_sanitizer_in_the_projects_own_flags_blocks_the_wheel(quick):
    run = quick(CPU + 'environment.CFLAGS = "-fsanitize=address"\n' + UNITTEST).build(fails=True)
    assert "[sanitizer]" in run.stderr and "--sanitize" in run.stderr


@pytest.mark.parametrize(
    ("platform", "kept"),
    [
        ("windows.cpu.platform = 'win_amd64'", r"symbols/(_tiny.*\.pdb)/[0-9A-F]{33}/\1"),
        (
            "macos.cpu.platform = 'macosx_11_0_arm64'",
            r"symbols/[0-9A-F-]{36}/(.*)\.dSYM/Contents/Resources/DWARF/\1",
        ),
    ],
)
def test_other_systems_keep_their_own_kind_of_symbols(tiny, platform, kept):
    made = tiny(f'strip = "separate"\n{platform}\n')
    names = [item["name"] for item in made.nox(f"wheels-{platform.partition('.')[0]}").cell["artifacts"]]
    (name,) = (name for name in names if re.fullmatch(kept, name))
    assert b"core.c" in (made.wheelhouse / name).read_bytes()
    assert not any(
        b"core.c" in data
        for name, data in made.members().items()
        if "/_tiny" in name and "RECORD" not in name
    )
