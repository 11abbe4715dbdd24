"""The cache of link-time optimisation gives what GCC would, and only for the same inputs."""

from support.projects import CMAKE, CPU, empty_compiler_cache

CELL = "cp312-linux-cpu"
LTO = "set_target_properties(core _tiny PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)\n"
SHARED = """
add_library(other SHARED other.c)
target_link_libraries(_tiny PRIVATE other)
set_target_properties(_tiny PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS other DESTINATION tiny)
"""


def misses(made, options="", **more):
    details = made.build(options, **more).cells[CELL]["details"]
    return details["compilations"] - details["cache_hits"]


def test_it_is_repeated_only_when_its_own_objects_change(tiny, route):
    made = tiny(files={"CMakeLists.txt": CMAKE + LTO + SHARED, "other.c": "int other = 1;\n"})
    env = empty_compiler_cache()
    assert misses(made, route, env=env) == 4
    made.write({"other.c": "int other = 2;\n"})
    assert misses(made, route, env=env) == 1
    made.write({"core/value.h": "#define VALUE 7\n"})
    assert (misses(made, route, env=env), made.evaluate()) == (2, "7")


def test_another_checkout_takes_it_from_the_cache_with_its_debug_information(tiny, tmp_path):
    made = tiny(files={"CMakeLists.txt": CMAKE + LTO})
    env, options = empty_compiler_cache(), "--build-type RelWithDebInfo"
    assert misses(made, options, env=env) == 3
    clone = made.copy(tmp_path / "clone/tiny", "wheelhouse")
    assert misses(clone, options, env=env) == 0
    assert clone.wheels[0].read_bytes() == made.wheels[0].read_bytes()
    assert any(b".debug_info" in data for data in clone.members().values())


def test_the_wheel_is_the_one_that_no_cache_gives(tiny):
    made = tiny(files={"CMakeLists.txt": CMAKE + LTO})
    made.build()
    assert misses(made) == 0
    cached = made.wheels[0].read_bytes()
    made.replace("pyproject.toml", CPU, f'compiler-cache = "none"\n{CPU}').build()
    assert made.wheels[0].read_bytes() == cached


def test_a_links_options_count_and_so_does_what_it_exports(tiny):
    cmake = (
        CMAKE + LTO + "target_link_options(_tiny PRIVATE LINKER:--version-script=${CMAKE_SOURCE_DIR}/exports)"
    )
    made = tiny(files={"CMakeLists.txt": cmake, "exports": "{ global: *; };"})
    env = empty_compiler_cache()
    made.build(env=env)
    made.write({"exports": "{ global: PyInit_*; local: *; };"})
    assert misses(made, env=env) == 1
    made.append("CMakeLists.txt", "target_link_options(_tiny PRIVATE -fno-plt)")
    assert (misses(made, env=env), made.evaluate()) == (1, "42")


def test_a_link_that_writes_other_files_is_never_cached(tiny):
    made = tiny(files={"CMakeLists.txt": f"{CMAKE}{LTO}target_link_options(_tiny PRIVATE -fstack-usage)\n"})
    for _ in range(2):
        made.build()
        assert list(made.root.glob(f".wheelyard/cells/{CELL}/build/*.su"))


def test_its_warnings_come_again_and_its_errors_fail_the_build(tiny):
    made = tiny(files={"CMakeLists.txt": CMAKE + LTO, "core/core.c": "double answer(void) { return 1; }\n"})
    made.build()
    run = made.build("--verbose")
    assert "lto-type-mismatch" in run.stderr
    assert run.cells[CELL]["details"]["cache_hits"] == 3
    made.append("CMakeLists.txt", "target_link_options(_tiny PRIVATE -Werror)")
    assert "-Werror=lto-type-mismatch" in made.build(fails=True).stderr


def test_a_file_that_the_assembler_reads_at_link_time_is_not_stale(tiny):
    assembly = r'__asm__(".section .rodata\n.globl blob\n.hidden blob\nblob: .incbin \"" BLOB "\"\n.text");'
    core = f'{assembly}\nextern const char blob[] __attribute__((visibility("hidden")));\nint answer(void) {{ return *blob; }}\n'
    settings = 'target_compile_definitions(core PRIVATE BLOB="${CMAKE_SOURCE_DIR}/blob")\n'
    settings += (
        "target_compile_options(core PRIVATE -frandom-seed=1)\n"  # so the object is the same each time
    )
    made = tiny(files={"CMakeLists.txt": CMAKE + LTO + settings, "core/core.c": core})
    for letter in "AB":
        made.write({"blob": letter}).build()
        assert made.evaluate() == str(ord(letter))
