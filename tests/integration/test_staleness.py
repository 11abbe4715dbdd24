"""After any change, an ordinary build gives the wheel that a build with nothing kept would give."""

import os
import random
import shutil

import pytest

from support.awkward import BUILD_BACKENDS, Awkward
from support.projects import CMAKE, CPU, UNITTEST, Project
from wheelyard.base import cache, files

CELL = "cp312-linux-cpu"
SEEDS = int(os.environ.get("WHEELYARD_TEST_SEEDS", "2"))
CHANGES_FOR_EACH_SEED = 4


def built_with_nothing_kept(made, folder):
    """Only the pinned toolchains are left. The project's own dependency is unpacked again for `made` too."""
    clean = made.copy(folder / "tiny", "wheelhouse")
    shutil.copy(made.root.parent / "more.zip", folder)
    for prefix in cache.root().glob("store/dependency-more-*"):
        cache.evict(prefix)
    clean.env = made.env | {"CCACHE_DIR": str(folder / "ccache"), "UV_CACHE_DIR": str(folder / "uv")}
    assert clean.build().cells[CELL]["details"]["cache_hits"] == 0
    return clean.wheels[0].read_bytes()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_after_any_changes_the_wheel_equals_one_built_with_every_cache_empty(tmp_path, seed):
    chance = random.Random(seed)
    project = Awkward(tmp_path / "tiny", BUILD_BACKENDS[seed % 2], chance)
    project.made.build()
    kinds = chance.sample(list(project.changes), CHANGES_FOR_EACH_SEED)
    for number, kind in enumerate(kinds, 1):
        project.changes[kind]()
        project.made.build()
        expected = built_with_nothing_kept(project.made, tmp_path / f"clean{number}")
        assert project.made.wheels[0].read_bytes() == expected, kinds[:number]


@pytest.fixture(scope="module", params=BUILD_BACKENDS)
def awkward(request, tmp_path_factory):
    project = Awkward(tmp_path_factory.mktemp("awkward") / "tiny", request.param, random.Random(0))
    project.made.build()
    return project


@pytest.mark.parametrize(
    "kind",
    [
        "FetchContent's archive",
        "a header that a check reads",
        "a generator's undeclared input",
        "an outside header",
        "an outside header that hides none",
        "a passed variable",
        "the core",
    ],
)
def test_a_change_that_a_kept_tree_would_miss_reaches_the_wheel(awkward, kind):
    before = awkward.made.evaluate()
    awkward.changes[kind]()
    awkward.made.build()
    assert awkward.made.evaluate() != before


def test_a_file_that_the_assembler_embeds_is_not_stale(tiny):
    assembly = r'__asm__(".section .rodata\nblob: .incbin\t\"" BLOB "\"\n.text");'.replace(r"\t", "\t")
    core = f'{assembly}\nextern const char blob[] __attribute__((visibility("hidden")));\nint answer(void) {{ return *blob; }}\n'
    cmake = CMAKE + 'target_compile_definitions(core PRIVATE BLOB="${CMAKE_SOURCE_DIR}/blob.txt")\n'
    made = tiny(files={"CMakeLists.txt": cmake, "core/core.c": core})
    for letter in "AB":
        made.write({"blob.txt": letter}).build()
        assert made.evaluate() == str(ord(letter))


@pytest.mark.parametrize(
    ("text", "newest_has_it"), [("#define VALUE 5", True), ("#define VALUE 5", False), ("#error", True)]
)
def test_a_header_that_is_generated_for_only_some_pythons_hides_another(tiny, text, newest_has_it):
    """The two runs have the same inputs, and the core has the same command line in both cells."""
    minor = 12 if newest_has_it else 11
    generated = f"""
    target_include_directories(core BEFORE PRIVATE ${{CMAKE_BINARY_DIR}})
    if(Python_VERSION_MINOR EQUAL {minor})
      file(WRITE ${{CMAKE_BINARY_DIR}}/value.h "{text}")
    endif()
    """
    made = tiny(pythons=("3.11", "3.12"), files={"CMakeLists.txt": CMAKE + generated})
    for options in ("", "--force"):
        run = made.build(options, fails=text == "#error")
        if text == "#error":
            assert [cell["outcome"] for cell in run.cells.values()] == ["passed", "failed"]
            continue
        modules = [made.members(wheel) for wheel in made.wheels]
        has_five = [any(b"\xb8\x05\0\0\0\xc3" in data for data in module.values()) for module in modules]
        assert has_five == [not newest_has_it, newest_has_it]  # x86-64 for "return 5"
        files.remove(made.root / ".wheelyard")


def test_an_incremental_wheel_is_tested_blocks_and_is_replaced(tiny, route):
    made = tiny(pythons=("3.12",))
    made.build(route)
    made.write({"core/value.h": "#define VALUE 7\n"})
    run = made.nox("wheels-linux verify status", f"{route} --incremental", fails=True)
    assert (run.cells[CELL]["details"]["compilations"], made.evaluate()) == (1, "7")
    assert run.reports[1]["passed"]
    assert run.states == {(CELL, "build"): "incremental"}
    assert made.nox("wheels-linux verify status", route).built == [CELL]


def test_an_edit_to_the_after_repair_script_rebuilds_though_the_sdist_lacks_it(tiny):
    sign = 'import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], "a") as wheel:\n    wheel.comment = b"key-1"\n'
    table = f'{CPU}[tool.scikit-build]\nsdist.exclude = ["tools"]\n'
    made = tiny(table, top='after-repair = "python3 tools/sign.py {wheel}"', files={"tools/sign.py": sign})
    made.build()
    made.replace("tools/sign.py", "key-1", "key-2").build()
    assert made.wheels[0].read_bytes().endswith(b"key-2")


def test_a_release_tag_beside_another_tag_is_seen(tiny):
    table = '[tool.scikit-build]\nmetadata.version.provider = "scikit_build_core.metadata.setuptools_scm"\n[tool.setuptools_scm]\n'
    made = tiny(CPU + UNITTEST + table).replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    made.replace("pyproject.toml", '["scikit-build-core"]', '["scikit-build-core", "setuptools-scm"]')
    made.write({".gitignore": "__pycache__"}).commit().git("tag", "v1.0")
    made.commit().git("tag", "nightly")
    made.nox("wheels-linux verify status")
    made.git("tag", "v2.0")
    assert made.nox("status", fails=True).states[CELL, "build"] == "stale"
    made.build()
    assert [wheel.name.split("-")[1] for wheel in made.wheels] == ["2.0"]


@pytest.mark.parametrize("name", ["a$b", "run-10:30"])
def test_a_project_is_built_and_tested_under_a_path_that_build_tools_cannot_take(tmp_path, name):
    made = Project.tiny(tmp_path / name)
    assert made.nox("wheels-linux verify status clean", "--free work").reports[2]["passed"]
