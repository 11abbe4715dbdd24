"""Wheels that hold the wrong things, or were built in the wrong way, each beside its sound twin."""

import pytest

from support import languages
from support.projects import CMAKE, NO_SDIST, Project, backends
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
    ("name", "code", "expected"),
    [
        ("demo-1.0.data/scripts/tool", "", "not-executable"),
        ("demo/tool", "run(here / 'tool')", "not-executable"),
        ("demo/tool", "(here / 'tool').chmod(0o755)", "not-executable warning"),
    ],
)
def test_a_program_that_is_run_as_installed_cannot_do_without_its_bit(ids, compile_c, name, code, expected):
    program = compile_c("int main(void) { return 0; }", program=True)
    assert ids({name: program, "demo/__init__.py": code}) == {expected}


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


TWINS = backends(
    faulty="""
defines.FAULTY = true
config-settings = { "cmake.build-type" = "Relase", "wheel.exclude" = "*.pyi" }""",
    sound='config-settings = { "cmake.build-type" = "Debug", "wheel.exclude" = "*.txt" }',
)
FAULTS = """
target_compile_options(core PRIVATE -mavx2)
if(FAULTY)
  target_compile_options(_tiny PRIVATE -mavx2)
  target_compile_definitions(core PRIVATE WHERE="${CMAKE_SOURCE_DIR}")
endif()
"""


def findings_of(cell):
    return {finding["id"]: finding for finding in cell["details"]["findings"]}


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """The findings of two backends of one project. Only one of them has faults."""
    files = {
        "CMakeLists.txt": CMAKE + FAULTS,
        "tiny/py.typed": "",
        "tiny/_tiny.pyi": "def answer() -> int: ...",
    }
    made = Project.tiny(tmp_path_factory.mktemp("twins"), TWINS, top=NO_SDIST, files=files)
    made.append("core/core.c", "#ifdef WHERE\nconst char *where = WHERE;\n#endif")
    return {name.rpartition("-")[2]: findings_of(cell) for name, cell in made.build().cells.items()}


def test_a_debug_build_with_its_stubs_and_a_flag_on_one_file_is_sound(twins):
    assert twins["sound"] == {}


def test_a_flag_above_the_baseline_on_every_file(twins):
    assert "cpu-baseline" in twins["faulty"]


def test_a_misspelt_build_type(twins):
    expected = 'no file is compiled with optimisation, since CMake knows no build type "Relase"'
    assert twins["faulty"]["not-optimised"]["message"] == expected


def test_stubs_that_the_wheel_lacks(twins):
    assert "missing-stubs" in twins["faulty"]


def test_a_path_that_the_project_compiles_in_is_a_warning(twins):
    assert twins["faulty"]["builder-path"]["severity"] == "warning"


def test_each_fault_gives_only_one_finding(twins):
    assert len(twins["faulty"]) == 4


@pytest.mark.parametrize("make", [languages.meson, languages.setuptools])
def test_the_flags_of_other_build_systems(tmp_path, make):
    """`test_differential.py` has the sound twins."""
    made = make(tmp_path / "tiny", top=NO_SDIST + 'environment.CFLAGS = "-O2 -mavx2"')
    assert list(findings_of(made.build().cell)) == ["cpu-baseline"]
