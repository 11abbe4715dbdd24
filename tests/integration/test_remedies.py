"""A failure gets the remedy that its evidence fits, or none."""

import pytest

from support import languages
from support.projects import NO_SDIST, Project, backends

CMAKE_ALONE = "cmake -B build -G Ninja && cmake --build build"
INCLUDES_THE_CASE = """\
cmake_minimum_required(VERSION 3.21...4.0)
project(tiny C)
add_library(_tiny MODULE check.c)
include(${CMAKE_SOURCE_DIR}/$ENV{CASE})
"""


def remedy(made):
    return made.build(fails=True).cells["cp312-linux-cpu"]["remedy"]


CASES = [
    ("find_package(ZLIB REQUIRED)", 'Add `zlib.conda = ["zlib"]` to [tool.wheelyard.dependencies].'),
    ("find_package(Eigen3 CONFIG REQUIRED)", 'Add `eigen.conda = ["eigen"]`'),
    ("find_package(PkgConfig)\npkg_check_modules(Z REQUIRED libzstd)", 'Add `zstd.conda = ["zstd"]`'),
    (
        "find_package(NoSuchThing REQUIRED)",
        "Declare NoSuchThing in [tool.wheelyard.dependencies], from `source`",
    ),
    ("find_package(nanobind CONFIG REQUIRED)", 'Add "nanobind" to `build-system.requires`'),
    ("target_link_libraries(_tiny PRIVATE png)", 'Add `libpng.conda = ["libpng"]`'),
    ("target_link_libraries(_tiny PRIVATE ZLIB::ZLIB)", 'Add `zlib.conda = ["zlib"]`'),
    ('add_custom_target(a ALL COMMAND "$<TARGET_FILE:protobuf::protoc>")', "Add `libprotobuf.conda"),
    ("target_link_libraries(_tiny PRIVATE OurOwnProject::core)", ""),
    ('message(FATAL_ERROR "nanobind not found")', 'Add "nanobind" to `build-system.requires`'),
    ("find_package(Python REQUIRED COMPONENTS Development.Embed)\nnonsense()", ""),
    ("find_package(ZLIB)\nmessage(FATAL_ERROR other)", ""),
]


@pytest.fixture(scope="module")
def remedies(tmp_path_factory):
    """The remedy for each case, from one run in which a backend's real CMake meets that case's lines."""
    names = {f"case{number}": lines for number, (lines, _) in enumerate(CASES)}
    made = Project.quick(
        tmp_path_factory.mktemp("remedies"),
        backends(**{name: f'environment.CASE = "{name}"' for name in names}),
        files={"build.sh": CMAKE_ALONE, "CMakeLists.txt": INCLUDES_THE_CASE, **names},
    )
    cells = made.build(fails=True).cells
    assert {cell["outcome"] for cell in cells.values()} == {"failed"}
    return {lines: cells[f"cp312-linux-{name}"]["remedy"] for name, lines in names.items()}


@pytest.mark.parametrize(("lines", "expected"), CASES)
def test_what_cmake_lacks(remedies, lines, expected):
    assert remedies[lines].startswith(expected) if expected else "dependencies" not in remedies[lines]


def test_the_remedy_for_meson_mends_its_build(tmp_path):
    source = "#include <zlib.h>\nint answer(void) { return *zlibVersion() - '1' + 42; }\n"
    made = languages.meson(tmp_path / "tiny", text=source, dependencies="dependency('zlib')", top=NO_SDIST)
    line = remedy(made).split("`")[1]
    made.append("pyproject.toml", f"[tool.wheelyard.dependencies]\n{line}").build()
    assert made.evaluate() == "42"


def test_it_adds_what_before_all_would_have_installed(tiny):
    made = tiny(top=NO_SDIST).append("CMakeLists.txt", "find_package(ZLIB REQUIRED)")
    made.append("pyproject.toml", '[tool.cibuildwheel]\nbefore-all = "dnf -y install zlib-devel qhull-devel"')
    assert '`zlib.conda = ["zlib"]` and `qhull.conda = ["qhull"]` to' in remedy(made)


def test_a_folder_that_only_before_all_fills_is_named_with_its_setting(tiny):
    made = tiny(top=NO_SDIST).append("CMakeLists.txt", 'message(FATAL_ERROR "nothing is in $ENV{SDK}")')
    made.append(
        "pyproject.toml", '[tool.cibuildwheel]\nbefore-all = "./get-sdk"\nenvironment.SDK = "/opt/sdk"'
    )
    assert "`environment.SDK`" in remedy(made)


def test_the_remedy_for_a_compiler_that_only_before_all_installs_mends_the_build(tiny):
    settings = """
        [tool.cibuildwheel]
        before-all = "./get-clang"
        environment = { CC = "/opt/absent/clang", LDFLAGS = "-fuse-ld=absent -Wl,-O1" }
    """
    made = tiny(top=NO_SDIST).append("pyproject.toml", settings)
    line = remedy(made).split("`")[-2]
    assert line == 'environment = { CC = "gcc", LDFLAGS = "-Wl,-O1" }'
    made.replace(
        "pyproject.toml", "[tool.wheelyard.linux.cpu]", f"[tool.wheelyard.linux.cpu]\n{line}"
    ).build()
    assert made.evaluate() == "42"


def test_an_sdists_failure_blames_an_ignored_file_only_if_it_names_one(tmp_path):
    made = languages.meson(tmp_path / "tiny").write({".gitignore": "core.c"}).commit()
    assert remedy(made) == "core.c is no part of the source, as git ignores it. Add it to `source.include`."
    assert remedy(made.write({"meson.build": "project('tiny', version: '1.0')\nerror('no')"})) == ""


def test_an_undefined_symbol_is_not_taken_for_a_missing_dependency(quick):
    made = quick(files={"core/core.c": "int absent(void);\nint answer(void) { return absent(); }\n"})
    made.depend_on("packaging>=20")  # which might define it, for all that the audit knows
    result = made.nox("wheels-linux verify(latest)", fails=True).report["results"][0]
    assert result["remedy"] == "Link the module with the library or the source file that defines absent."
