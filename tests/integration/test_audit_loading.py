"""Binaries that fail or misbehave as they are loaded, each beside its sound twin."""

import subprocess
import sys

import pytest

from support.projects import Project
from support.wheels import wheel
from wheelyard.audit import findings
from wheelyard.audit.findings import Rules
from wheelyard.audit.wheel import audit

LINUX = "cp312-cp312-manylinux2014_x86_64"
MUSL = "cp312-cp312-musllinux_1_2_x86_64"
ARM_MAC = "cp312-cp312-macosx_11_0_arm64"
HAS_G = "void g(void) {}"
CALLS_G = "void g(void); void f(void) { g(); }"
RPATH, RUNPATH = "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"


def in_python(folder, files, code):
    """The real loader's verdict."""
    Project(folder).write(files)
    return subprocess.run(
        [sys.executable, "-c", f"import ctypes; {code}"], cwd=folder, capture_output=True, text=True
    )


def loads(folder, files):
    return in_python(folder / "installed", files, "ctypes.CDLL('./demo/a.so')").returncode == 0


@pytest.fixture
def libg(compile_c):
    return compile_c(HAS_G, "-Wl,-soname,libg.so.1", name="libg.so")


@pytest.mark.parametrize(
    ("place", "path", "is_sound"),
    [
        ("demo/libg.so.1", "$ORIGIN", True),
        ("demo.libs/libg.so.1", "${ORIGIN}/../demo.libs", True),
        ("demo/libg.so.1", "", False),
        ("demo/lib/libg.so.1", "$ORIGIN", False),
        ("demo/libg.so.1.2", "$ORIGIN", False),
    ],
)
def test_a_library_must_be_where_a_search_path_leads(ids, compile_c, libg, tmp_path, place, path, is_sound):
    files = {"demo/a.so": compile_c(CALLS_G, "-lg", *([f"-Wl,-rpath,{path}"] if path else [])), place: libg}
    assert loads(tmp_path, files) is is_sound
    assert ids(files) == (set() if is_sound else {"unreachable-library"})


@pytest.mark.parametrize(("kind", "is_sound"), [(RPATH, True), (RUNPATH, False)])
def test_only_an_rpath_serves_a_librarys_own_libraries(ids, compile_c, libg, tmp_path, kind, is_sound):
    middle = compile_c(CALLS_G, "-lg", "-Wl,-soname,libmiddle.so", name="libmiddle.so")
    module = compile_c("void f(void); void h(void) { f(); }", "-lmiddle", kind, "-Wl,-rpath,$ORIGIN/lib")
    files = {"demo/a.so": module, "demo/lib/libmiddle.so": middle, "demo/lib/libg.so.1": libg}
    assert loads(tmp_path, files) is is_sound
    assert ids(files) == (set() if is_sound else {"unreachable-library"})


def test_a_library_that_something_else_may_load_first_is_only_a_warning(ids, compile_c, libg):
    files = {"demo/a.so": compile_c(CALLS_G, "-lg"), "demo/libg.so.1": libg}
    by_python = {"demo/__init__.py": "ctypes.CDLL(library)"}
    by_a_module = {"demo/b.so": compile_c(CALLS_G, "-lg", "-Wl,-rpath,$ORIGIN")}
    assert ids(files | by_python) == ids(files | by_a_module) == {"unreachable-library warning"}


def test_a_program_finds_site_packages_from_the_scripts_folder(ids, compile_c, libg):
    path = "-Wl,-rpath,$ORIGIN/../lib/python3.12/site-packages/demo"
    assert ids({"demo-1.0.data/scripts/a": compile_c(CALLS_G, "-lg", path), "demo/libg.so.1": libg}) == set()


@pytest.mark.parametrize(
    ("metadata", "rules", "expected"),
    [
        ("Requires-Dist: other>=1,<2\n", Rules(), "missing-library warning"),
        ("Requires-Dist: other>=1\n", Rules(own_build=True), "missing-library"),
        ("", Rules(), "missing-library"),
    ],
)
def test_a_library_that_a_dependency_may_have(ids, compile_c, libg, metadata, rules, expected):
    module = compile_c(CALLS_G, "-lg", "-Wl,-rpath,$ORIGIN/../other")
    assert ids({"demo/a.so": module}, rules=rules, metadata=metadata) == {expected}


@pytest.mark.parametrize(
    ("path", "expected"), [("@loader_path/lib", set()), ("@loader_path", {"unreachable-library"})]
)
def test_a_macos_library_must_be_on_an_rpath(ids, zig, path, expected):
    target = "aarch64-macos.11.0"
    library = zig(target, "-install_name", "@rpath/libg.dylib", text=HAS_G, name="libg.dylib")
    module = zig(target, "libg.dylib", "-rpath", path, "-fno-each-lib-rpath", text=CALLS_G)
    assert ids({"demo/a.so": module, "demo/lib/libg.dylib": library}, ARM_MAC) == expected


@pytest.mark.parametrize(
    ("place", "code", "expected"),
    [
        ("demo/OTHER.dll", "", set()),
        ("demo/bin/other.dll", "os.add_dll_directory(folder)", set()),
        ("demo/bin/other.dll", "", {"unreachable-library"}),
    ],
)
def test_a_dll_must_be_beside_its_module_or_be_added(ids, zig, place, code, expected):
    exporting = "__declspec(dllexport) int g(void) { return 1; } int f(void) { return 1; }"
    library = zig("x86_64-windows", "-femit-implib=other.lib", text=exporting, name="other.dll")
    module = zig("x86_64-windows", "other.lib", text="int g(void); int f(void) { return g(); }", name="a.dll")
    assert (
        ids({"demo/a.pyd": module, place: library, "demo/__init__.py": code}, "cp312-cp312-win_amd64")
        == expected
    )


@pytest.mark.parametrize(
    ("library", "tag", "expected"),
    [
        ("libc.so", MUSL, set()),
        ("libc.musl-x86_64.so.1", MUSL, set()),
        ("libc.so.6", MUSL, {"wrong-libc"}),
        ("libc.musl-x86_64.so.1", LINUX, {"wrong-libc"}),
        ("libstdc++.so.6", MUSL, {"missing-library"}),
        ("libstdc++.so.6", LINUX, set()),
    ],
)
def test_each_tag_has_its_own_system_libraries(ids, compile_c, library, tag, expected):
    compile_c(HAS_G, "-nostdlib", f"-Wl,-soname,{library}", name="libsystem.so")
    assert ids({"a.so": compile_c(HAS_G, "-nostdlib", "-Wl,--no-as-needed", "-lsystem")}, tag) == expected


@pytest.mark.parametrize(
    ("symbol", "attribute", "expected"),
    [
        ("inflate", "", set()),
        ("inflate_fast", "", {"forbidden-symbol"}),
        ("inflate_fast", "__attribute__((weak))", set()),
    ],
)
def test_a_symbol_that_not_every_system_has(ids, compile_c, symbol, attribute, expected):
    compile_c(f"void {symbol}(void) {{}}", "-Wl,-soname,libz.so.1", name="libzed.so")
    text = f"{attribute} void {symbol}(void); void f(void) {{ {symbol}(); }}"
    assert ids({"a.so": compile_c(text, "-Wl,--no-as-needed", "-lzed")}) == expected


@pytest.mark.parametrize(
    ("suffix", "tag", "is_sound"),
    [
        ("cpython-312-x86_64-linux-gnu", LINUX, True),
        ("cpython-312-aarch64-linux-gnu", LINUX, False),
        ("cpython-312-x86_64-linux-musl", LINUX, False),
        ("cpython-312-darwin", LINUX, False),
        ("cpython-312-x86_64-linux-musl", MUSL, True),
        ("cpython-312-x86_64-linux-gnu", MUSL, False),
        ("cpython-310-x86_64-linux-gnu", "cp310-cp310-musllinux_1_2_x86_64", True),
    ],
)
def test_a_modules_suffix_must_name_the_tags_platform(ids, compile_c, suffix, tag, is_sound):
    assert ids({f"a.{suffix}.so": compile_c(HAS_G, "-nostdlib")}, tag) == (
        set() if is_sound else {"module-suffix"}
    )


@pytest.mark.parametrize(("suffix", "expected"), [("win_arm64", set()), ("win_amd64", {"module-suffix"})])
def test_a_cross_built_windows_module_needs_the_targets_suffix(ids, zig, suffix, expected):
    assert (
        ids({f"a.cp312-{suffix}.pyd": zig("aarch64-windows", name="a.dll")}, "cp312-cp312-win_arm64")
        == expected
    )


@pytest.mark.parametrize(
    ("function", "expected"), [("PyErr_Clear", set()), ("PyFrame_GetBack", {"abi3-symbol"})]
)
def test_the_stable_abi_on_macos_and_windows(ids, zig, function, expected):
    calling = f"void {function}(void); int f(void) {{ {function}(); return 1; }}"
    for_macos = zig("aarch64-macos.11.0", "-fallow-shlib-undefined", text=calling)
    assert ids({"a.abi3.so": for_macos}, "cp310-abi3-macosx_11_0_arm64") == expected
    exporting = f"__declspec(dllexport) void {function}(void) {{}} int f(void) {{ return 1; }}"
    zig("x86_64-windows", "-femit-implib=python3.lib", text=exporting, name="python3.dll")
    for_windows = zig("x86_64-windows", "python3.lib", text=calling, name="a.dll")
    assert ids({"a.pyd": for_windows}, "cp310-abi3-win_amd64") == expected


def test_an_edit_breaks_an_arm64_signature(ids, zig):
    signed = zig("aarch64-macos.11.0", "-install_name", "@rpath/before.dylib")
    assert ids({"a.so": signed}, ARM_MAC) == set()
    assert ids({"a.so": signed.replace(b"before", b"edited", 1)}, ARM_MAC) == {"bad-signature"}


def test_only_arm64_code_needs_a_signature(ids, zig):
    unsigned = zig("x86_64-macos.11.0")
    assert ids({"a.so": unsigned}, "cp312-cp312-macosx_11_0_x86_64") == set()
    as_arm64 = unsigned[:4] + (0x100000C).to_bytes(4, "little") + unsigned[8:]
    assert ids({"a.so": as_arm64}, ARM_MAC) == {"bad-signature"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("libEGL-1a2b3c4d.so.1.1.0", {"graphics-library"}),
        ("libGL-1a2b3c4d.so.1.7.0", {"graphics-library"}),
        ("libGLU-1a2b3c4d.so.1.3.1", set()),
        ("libEGL.so", set()),
    ],
    ids=["EGL", "GL", "an ordinary library", "ANGLE's own"],
)
def test_a_graphics_dispatcher_must_not_be_bundled(ids, compile_c, name, expected):
    assert ids({f"demo.libs/{name}": compile_c(HAS_G, f"-Wl,-soname,{name}")}) == expected


@pytest.mark.parametrize(
    ("second", "expected"), [("libgomp-1a2b3c4d.so.1", set()), ("libomp.so", {"two-openmp warning"})]
)
def test_two_openmp_runtimes(ids, compile_c, second, expected):
    files = {}
    for module, runtime in (("a.so", "libgomp-1a2b3c4d.so.1"), ("b.so", second)):
        files[runtime] = compile_c(HAS_G, f"-Wl,-soname,{runtime}", name="libruntime.so")
        files[module] = compile_c(f"{CALLS_G} int {module[0]};", "-lruntime", "-Wl,-rpath,$ORIGIN")
    assert ids(files) == expected


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize(("flags", "flushes"), [([], False), (["-xnone", "-l:crtfastmath.o"], True)])
def test_a_module_that_sets_flush_to_zero(ids, compile_c, tmp_path, arch, flags, flushes):
    """Before GCC 13, -ffast-math linked that object into a library too."""
    files = {"demo/a.so": compile_c(HAS_G, "-s", *flags, platform=f"manylinux2014_{arch}")}
    assert ids(files, f"cp312-cp312-manylinux2014_{arch}") == (
        {"flush-to-zero warning"} if flushes else set()
    )
    if arch == "x86_64":
        code = "tiny = 1e-308; ctypes.CDLL('./demo/a.so'); print(tiny / 100 == 0)"
        assert in_python(tmp_path / "installed", files, code).stdout.strip() == str(flushes)


def test_a_function_that_sets_flush_to_zero_when_it_is_called_is_no_fault(ids, compile_c):
    text = "#include <xmmintrin.h>\nvoid f(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }"
    assert ids({"a.so": compile_c(text, "-O2")}) == set()


@pytest.mark.parametrize(
    ("arch", "size", "expected"),
    [("aarch64", 65536, set()), ("aarch64", 4096, {"small-pages warning"}), ("x86_64", 4096, set())],
)
def test_the_page_size_on_aarch64(ids, compile_c, arch, size, expected):
    library = compile_c(HAS_G, f"-Wl,-z,max-page-size={size}", platform=f"manylinux2014_{arch}")
    assert ids({"a.so": library}, f"cp312-cp312-manylinux2014_{arch}") == expected


def test_repeats_are_one_line_with_a_count(compile_c, tmp_path):
    files = {f"{name}.so": compile_c(f"int {name};", "-Wl,-rpath,/build") for name in "abc"}
    found = audit(wheel(tmp_path, files, LINUX), Rules())
    line, _remedy = findings.lines(found)
    assert line == "warning [absolute-rpath] a.so and 2 more: it searches /build"
    assert [finding.file for finding in found] == ["a.so", "b.so", "c.so"]
