"""Wheels that hold the wrong things, or were built in the wrong way, each beside its sound twin."""

import pytest

from support import languages
from support.projects import CMAKE, CPU
from wheelyard.audit.findings import Rules

PURE = "py3-none-any"
BIG_TYPES = "".join(f"struct a_structure_{number} {{ int a, b; }};" for number in range(4000))


@pytest.mark.parametrize(
    ("required", "tag", "is_sound"),
    [
        (">=3.12.4", "cp312-cp312", True),
        (">=3.13", "cp312-cp312", False),
        ("<3.12", "cp312-cp312", False),
        (">=3.13", "cp310-abi3", True),
        ("<3.10", "cp310-abi3", False),
        (">=3.13", "py3-none", True),
    ],
)
def test_requires_python_must_admit_the_tag(ids, compile_c, required, tag, is_sound):
    found = ids(
        {"a.so": compile_c()}, f"{tag}-manylinux2014_x86_64", metadata=f"Requires-Python: {required}\n"
    )
    assert found == (set() if is_sound else {"requires-python"})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo/other.py", set()),
        ("demo/Core.py", {"case-collision"}),
        ("demo/tests/a.py", set()),
        ("demo-1.0.data/data/include/a.h", set()),
        ("tests/a.py", {"stray-folder warning"}),
        ("demo-1.0.data/platlib/include/a.h", {"stray-folder warning"}),
    ],
)
def test_a_files_name(ids, name, expected):
    assert ids({"demo/core.py": "", name: ""}, PURE) == expected


def test_a_platform_wheel_needs_a_binary(ids, compile_c):
    assert ids({"demo/core.py": ""}) == {"no-binary warning"}
    assert ids({"demo/core.py": "", "demo/a.so": compile_c()}) == set()


@pytest.mark.parametrize(
    ("executable", "expected"), [(["demo/tool"], set()), ([], {"not-executable warning"})]
)
def test_a_program_needs_its_executable_bit(ids, compile_c, executable, expected):
    program = compile_c("int main(void) { return 0; }", program=True)
    assert ids({"demo/tool": program}, executable=executable) == expected


def test_a_library_that_was_three_symlinks(ids, compile_c):
    library = compile_c()
    assert ids({"demo/libg.so.1": library}) == set()
    assert ids({f"demo/libg.so{end}": library for end in ("", ".1", ".1.2")}) == {"duplicate-library warning"}


@pytest.mark.parametrize(
    ("flag", "rules", "expected"),
    [
        ("-g0", Rules(), set()),
        ("-g", Rules(), {"debug-information warning"}),
        ("-g", Rules(keeps_debug_information=True), set()),
    ],
)
def test_a_wheel_that_is_mostly_debug_information(ids, compile_c, flag, rules, expected):
    assert (
        ids({"a.so": compile_c(BIG_TYPES, flag, "-fno-eliminate-unused-debug-types")}, rules=rules)
        == expected
    )


@pytest.mark.parametrize(
    ("licence", "expected"),
    [("Ours.", {"unlicensed-library warning"}), ("Ours. It bundles zlib, under these terms.", set())],
)
def test_a_bundled_library_needs_its_licence(ids, compile_c, licence, expected):
    files = {"demo.libs/libz-1a2b3c4d.so.1.3": compile_c(), "demo-1.0.dist-info/licenses/LICENSE": licence}
    assert ids(files, rules=Rules(own_build=True)) == expected


def findings_of(made, options=""):
    found = made.build(options).cells["cp312-linux-cpu"]["details"].get("findings", [])
    return {finding["id"]: finding["message"] for finding in found}


@pytest.mark.parametrize(
    ("targets", "expected"), [(["core"], []), (["core", "_tiny"], ["cpu-baseline"])], ids=["one", "all"]
)
def test_a_flag_above_the_baseline_on_every_file(tiny, targets, expected):
    lines = "".join(f"target_compile_options({target} PRIVATE -mavx2)\n" for target in targets)
    assert list(findings_of(tiny(files={"CMakeLists.txt": CMAKE + lines}))) == expected


def by_setuptools(root):
    extension = "Extension('tiny._tiny', ['module.c', 'core/core.c'])"
    files = {
        "setup.py": f"from setuptools import Extension, setup\nsetup(packages=['tiny'], ext_modules=[{extension}])",
        "core/core.c": "int answer(void) { return 42; }",
    }
    return languages.with_backend(root, "setuptools", "setuptools.build_meta", files)


@pytest.mark.parametrize("make", [languages.meson, by_setuptools])
def test_the_flags_of_other_build_systems(tmp_path, make):
    made = make(tmp_path / "tiny")
    assert findings_of(made) == {}
    made.replace("pyproject.toml", "[tool.wheelyard]", '[tool.wheelyard]\nenvironment.CFLAGS = "-O2 -mavx2"')
    assert list(findings_of(made)) == ["cpu-baseline"]


@pytest.mark.parametrize(
    ("build_type", "expected"),
    [
        (
            "Relase",
            {
                "not-optimised": 'no file is compiled with optimisation, since CMake knows no build type "Relase"'
            },
        ),
        ("Debug", {}),
    ],
)
def test_a_misspelt_build_type(tiny, build_type, expected):
    found = findings_of(tiny(f'{CPU}[tool.scikit-build]\ncmake.build-type = "{build_type}"\n'))
    assert found == expected


@pytest.mark.parametrize(("left_out", "expected"), [("*.pyi", ["missing-stubs"]), ("*.txt", [])])
def test_stubs_that_the_wheel_lacks(tiny, left_out, expected):
    files = {"tiny/py.typed": "", "tiny/_tiny.pyi": "def answer() -> int: ..."}
    made = tiny(f'{CPU}[tool.scikit-build]\nwheel.exclude = ["{left_out}"]\n', files=files)
    assert list(findings_of(made)) == expected
