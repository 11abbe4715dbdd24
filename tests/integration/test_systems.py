"""The glibc that each scenario really runs on, and the checks of `verify` that ask the resolver."""

import pytest

from support import servers, wheels
from support.projects import CPU, UNITTEST, Project
from wheelyard.base import host

VERIFY = UNITTEST + 'find-links = ["../links"]\n'
# Only glibc 2.25 and later have getrandom. With a dependency, the audit cannot tell that nothing else does.
PLUGIN = "echo 'int getrandom(); int f(void) { return getrandom(); }' | $CC -shared -fPIC -xc - -o tiny/libplugin.so"
CHILDREN = """
    def test_a_child_python_has_the_same_glibc_and_other_programs_start(self):
        import subprocess, sys
        code = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'), end='')"
        for python in (sys.executable, "python"):
            self.assertEqual(subprocess.check_output([python, "-c", code], text=True), os.confstr("CS_GNU_LIBC_VERSION"))
        subprocess.check_call(["git", "--version"])
"""
HOLDS_A_PORT = """
    def test_a_port_is_held_until_both_runs_have_tried_it(self):
        import socket, tempfile, time
        with socket.socket() as server:
            try:
                server.bind(("127.0.0.1", {port}))
            finally:
                tempfile.mkdtemp(dir="{tried}")
            while len(os.listdir("{tried}")) < 2:
                time.sleep(0.05)
"""
ACCEPT = "[tool.wheelyard.audit]\naccept = {}"


def release(made, name="a", version="1", platform="any", metadata=""):
    links = made.root.parent / "links"
    wheels.wheel(links, {}, f"py3-none-{platform}", f"wheelyard_test_{name}", version, metadata)


def project(folder, platform="any"):
    made = Project.quick(folder / "tiny", CPU + VERIFY).depend_on("wheelyard-test-a>=1")
    release(made, platform=platform)
    return made


def errors(result):
    return [
        (item["id"], item["file"]) for item in result["details"]["findings"] if item["severity"] == "error"
    ]


def test_min_runs_on_the_tags_glibc_and_latest_on_the_hosts(tmp_path):
    run = project(tmp_path).append("tests/test_tiny.py", CHILDREN).nox("wheels-linux verify status")
    libcs = {check["check"]: check["libc"] for check in run.report["checks"]}
    assert libcs == {"build": "", "min": "glibc 2.17", "latest": "glibc {}.{}".format(*host.glibc())}
    assert "passed (glibc 2.17)" in run.stderr


@pytest.mark.parametrize(
    ("platform", "finding"), [("any", "undefined-symbol"), ("manylinux_2_28_x86_64", "broken-library")]
)
def test_a_library_must_load_on_the_tags_glibc_even_where_a_dependency_cannot(tmp_path, platform, finding):
    made = project(tmp_path, platform).append("build.sh", PLUGIN)
    results = made.nox("wheels-linux verify", fails=True).scenarios
    assert errors(results["min"]) == [(finding, "tiny/libplugin.so")]
    assert results["latest"]["outcome"] == "passed"
    made.append("pyproject.toml", ACCEPT.format([f"{finding}:tiny/*"])).nox("verify(min)")


def test_tests_that_need_a_library_of_the_hosts_run_on_the_hosts_glibc(tmp_path, compile_c):
    code = "int getrandom(); int f(void) { return getrandom(); }"
    (library := tmp_path / "libhosts.so").write_bytes(compile_c(code, platform="manylinux_2_28_x86_64"))
    made = project(tmp_path).append("tests/test_tiny.py", f"import ctypes; ctypes.CDLL('{library}')")
    result = made.nox("wheels-linux verify(min)").scenarios["min"]
    assert result["details"]["libc"] != "glibc 2.17"
    assert any("libhosts.so" in note for note in result["notes"])


def test_every_extra_must_resolve(tmp_path):
    made = project(tmp_path)
    release(made, "windows", platform="win_amd64")
    extras = {"sound": "a>=1", "conflicting": "a<1", "misspelt": "absent", "elsewhere": "windows"}
    lines = [
        f"Provides-Extra: {name}\nRequires-Dist: wheelyard-test-{wanted}; extra == '{name}'"
        for name, wanted in extras.items()
    ]
    made.replace("backend.py", '    if "readme" in', f'    lines += {lines!r}\n    if "readme" in')
    result = made.nox("wheels-linux verify(latest)", fails=True).scenarios["latest"]
    severities = {item["file"]: item["severity"] for item in result["details"]["findings"]}
    assert severities == {"conflicting": "error", "misspelt": "error", "elsewhere": "warning"}


def test_guessed_requirements_must_not_leave_a_file_of_tests_skipped(tmp_path):
    needs = "import pytest\npytest.importorskip('tomli_w')\ndef test_more(): pass"
    made = Project.quick(tmp_path / "tiny", CPU, files={"tests/test_more.py": needs})
    result = made.nox("wheels-linux verify(latest)", fails=True).scenarios["latest"]
    assert errors(result) == [("skipped-tests", "tests/test_more.py")]
    assert result["details"]["tests"] == {"files skipped": 1, "passed": 1}
    made.append("pyproject.toml", '[dependency-groups]\ntest = ["tomli-w"]')
    assert made.nox("verify(latest)").scenarios["latest"]["details"]["tests"] == {"passed": 2}


@pytest.mark.skipif((host.glibc() or ()) >= (2, 40), reason="uv knows no newer system than this one")
@pytest.mark.parametrize(("platform", "is_held_back"), [("manylinux_2_40_x86_64", True), ("any", False)])
def test_latest_names_a_dependency_that_its_system_holds_back(tmp_path, platform, is_held_back):
    made = project(tmp_path)
    release(made, version="2", platform=platform)
    result = made.nox("wheels-linux verify(latest)").scenarios["latest"]
    assert any("1 was tested, and not 2" in note for note in result["notes"]) is is_held_back


def test_a_function_may_import_an_optional_package_but_not_one_that_is_there_by_accident(tmp_path):
    def importing(name):
        return f"def run():\n    import {name}"

    files = {
        "tiny/accident.py": importing("pluggy"),
        "tiny/optional.py": importing("absent") + "\n    import tomli_w",
        "tiny/cli.py": importing("report"),
        "tiny/report.py": "",
        "tiny/adapters/__init__.py": importing("torch"),
        "tiny/adapters/torch.py": importing("torch"),
    }
    tables = CPU + UNITTEST + 'requires = ["pytest", "tomli-w"]\n'
    run = Project.quick(tmp_path / "tiny", tables, files=files).nox("wheels-linux verify(latest)", fails=True)
    expected = [("broken-module", "tiny/cli.py"), ("undeclared-import", "tiny/accident.py")]
    assert sorted(errors(run.scenarios["latest"])) == expected


def test_the_tests_find_no_file_by_a_path_of_the_builds(tmp_path):
    made = Project.quick(tmp_path / "tiny", CPU + UNITTEST)
    made.append("build.sh", """echo "import os; os.stat('$PWD/build.sh')" >> tiny/__init__.py""")
    assert "FileNotFoundError" in made.nox("wheels-linux verify(latest)", fails=True).stderr


def test_the_first_import_may_not_need_to_write_to_the_package(tmp_path):
    writes = (
        "import os\nif not os.path.exists(__file__ + '.cache'):\n    open(__file__ + '.cache', 'w').close()"
    )
    made = Project.quick(tmp_path / "tiny", CPU + UNITTEST).append("tiny/__init__.py", writes)
    result = made.nox("wheels-linux verify(latest)", fails=True).scenarios["latest"]
    assert errors(result) == [("broken-module", "tiny/__init__.py")]


def test_under_qemu_too_min_runs_on_the_tags_glibc(tmp_path):
    made = Project.tiny(tmp_path / "tiny", CPU.replace("x86_64", "aarch64") + UNITTEST)
    made.depend_on("packaging>=20")
    results = made.nox("wheels-linux verify").scenarios
    assert [results[name]["details"]["libc"] for name in ("min", "latest")] == ["glibc 2.17", "glibc 2.28"]


def test_two_runs_that_want_one_port_take_turns(tmp_path):
    (tried := tmp_path / "tried").mkdir()
    made = project(tmp_path).append(
        "tests/test_tiny.py", HOLDS_A_PORT.format(port=servers.free_port(), tried=tried)
    )
    made.append("tests/test_tiny.py", "os.environ['WHEELYARD_SCENARIO']  # so that both scenarios run")
    run = made.nox("wheels-linux verify status", "--jobs 2")
    assert run.stderr.count("runs again alone") == 1
