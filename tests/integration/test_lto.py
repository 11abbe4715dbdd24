"""The cache of link-time optimisation gives what GCC would, and only for the same inputs."""

import pytest

from support.projects import CMAKE, CPU, NO_SDIST, THROUGH_THE_LAUNCHERS, Project, empty_compiler_cache

LTO = "set_target_properties(core _tiny PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)\n"
WITH_DEBUG_INFORMATION = "--build-type RelWithDebInfo"
SCRIPT = THROUGH_THE_LAUNCHERS.replace("gcc -O2", "gcc -O2 -flto")


def misses(made, options=""):
    details = made.build(options).cell["details"]
    return details["compilations"] - details["cache_hits"]


@pytest.fixture(scope="module")
def by_cmake(tmp_path_factory, route):
    """A CMake project after its first build, and how many of that build's steps the cache lacked."""
    made = Project.tiny(tmp_path_factory.mktemp("lto"), top=NO_SDIST, files={"CMakeLists.txt": CMAKE + LTO})
    made.env |= empty_compiler_cache()
    return made, misses(made, f"{route} {WITH_DEBUG_INFORMATION}")


def clone_of(made, folder):
    clone = made.copy(folder / "clone/tiny", "wheelhouse")
    clone.env = made.env
    return clone


def test_cmakes_link_goes_through_the_cache(by_cmake):
    _, missed = by_cmake
    assert missed == 3


def test_another_checkout_takes_it_from_the_cache_with_its_debug_information(by_cmake, route, tmp_path):
    made, _ = by_cmake
    clone = clone_of(made, tmp_path)
    assert misses(clone, f"{route} {WITH_DEBUG_INFORMATION}") == 0
    assert clone.wheel().sha256 == made.wheel().sha256
    assert any(b".debug_info" in data for data in clone.members().values())


@pytest.fixture
def made(quick):
    made = quick(files={"build.sh": SCRIPT})
    made.env |= empty_compiler_cache()
    return made


def test_it_is_repeated_only_when_its_own_objects_change(made):
    first = "gcc -shared -fPIC other.c -o tiny/libother.so\nLIBS='-Ltiny -lother -Wl,-rpath,$ORIGIN'\n"
    assert misses(made.write({"build.sh": first + SCRIPT, "other.c": "int other = 1;\n"})) == 3
    assert misses(made.write({"other.c": "int other = 2;\n"})) == 0
    assert misses(made.write({"core/value.h": "#define VALUE 7\n"})) == 2
    assert made.evaluate() == "7"


def test_the_wheel_is_the_one_that_no_cache_gives(made):
    assert [misses(made), misses(made)] == [3, 0]
    cached = made.wheel().sha256
    made.replace("pyproject.toml", CPU, f'compiler-cache = "none"\n{CPU}').build()
    assert made.wheel().sha256 == cached


def test_a_links_options_count_and_so_does_what_it_exports(made):
    made.replace("build.sh", "$LIBS", "-Wl,--version-script=exports $LIBS")
    made.write({"exports": "{ global: *; };"}).build()
    assert misses(made.write({"exports": "{ global: PyInit_*; local: *; };"})) == 1
    assert misses(made.replace("build.sh", "$LIBS", "-fno-plt")) == 1
    assert made.evaluate() == "42"


def test_a_link_that_writes_other_files_is_never_cached(made):
    made.replace("build.sh", "$LIBS", "-fstack-usage")
    for _ in range(2):
        made.build()
        assert [name for name in made.members() if name.endswith(".su")]


def test_its_warnings_come_again_and_its_errors_fail_the_build(made):
    made.write({"core/core.c": "double answer(void) { return 1; }\n"}).build()
    run = made.build("--verbose")
    assert "lto-type-mismatch" in run.stderr
    assert run.hits == [3]
    made.replace("build.sh", "$LIBS", "-Werror")
    assert "-Werror=lto-type-mismatch" in made.build(fails=True).stderr


def test_a_file_that_the_assembler_reads_at_link_time_is_not_stale(made):
    assembly = r'__asm__(".section .rodata\n.globl blob\n.hidden blob\nblob: .incbin \"blob\"\n.text");'
    core = f'{assembly}\nextern const char blob[] __attribute__((visibility("hidden")));\nint answer(void) {{ return *blob; }}\n'
    made.write({"core/core.c": core})
    made.replace("build.sh", "$CFLAGS", "-frandom-seed=$name")  # so the object is the same each time
    for letter in "AB":
        made.write({"blob": letter}).build()
        assert made.evaluate() == str(ord(letter))
