"""Symbols and their versions, resolved against the real libraries of a tag's glibc."""

import subprocess

import pytest

from wheelyard.toolchains.pinned import pypi

CALLS = "void {0}(void); void f(void) {{ {0}(); }}"
NO_BUILTINS = "-fno-builtin"
BESIDE = "-Wl,-rpath,$ORIGIN"
DEPENDENCY = "Requires-Dist: other>=1\n"


def tag(glibc):
    return f"cp312-cp312-manylinux_{glibc}_x86_64"


@pytest.mark.parametrize(
    ("symbol", "flags", "glibc", "is_sound"),
    [
        ("shm_unlink", [], "2_17", False),
        ("shm_unlink", ["-lrt"], "2_17", True),
        ("shm_unlink", [], "2_34", True),
        ("getrandom", [], "2_24", False),
        ("getrandom", [], "2_26", True),
        ("__gxx_personality_v0", [], "2_17", False),
        ("cbrt", [], "2_17", True),
        ("PyLong_FromLong", [], "2_17", True),
        ("nowhere", [], "2_17", False),
    ],
)
def test_a_symbol_must_be_in_a_library_that_is_loaded(ids, compile_c, symbol, flags, glibc, is_sound):
    files = {"demo/a.so": compile_c(CALLS.format(symbol), NO_BUILTINS, *flags)}
    assert ids(files, tag(glibc)) == (set() if is_sound else {"undefined-symbol"})


def test_a_symbol_may_come_from_elsewhere(ids, compile_c):
    files = {"demo/a.so": compile_c(CALLS.format("elsewhere"))}
    assert ids(files | {"demo/libhost.so": compile_c("void elsewhere(void) {}")}) == set()
    assert ids(files, metadata=DEPENDENCY) == {"undefined-symbol warning"}


@pytest.fixture
def versioned(compile_c, tmp_path):
    def library(version):
        (tmp_path / "map").write_text(f"{version} {{ global: *; }};")
        return compile_c(
            "void g(void) {}",
            f"-Wl,--version-script={tmp_path / 'map'}",
            "-Wl,-soname,libv.so",
            name="libv.so",
        )

    return library


def test_a_bundled_library_must_have_the_version_that_is_needed(ids, compile_c, versioned):
    older, newer = versioned("V_1"), versioned("V_2")
    module = compile_c(CALLS.format("g"), "-lv", BESIDE)
    assert ids({"demo/a.so": module, "demo/libv.so": newer}) == set()
    assert ids({"demo/a.so": module, "demo/libv.so": older}) == {"missing-version"}


def test_a_version_need_must_not_outlive_its_library(ids, compile_c, versioned, tmp_path):
    versioned("V_1")
    module = tmp_path / "a.so"
    module.write_bytes(compile_c(CALLS.format("g"), "-lv"))
    subprocess.run(
        [pypi.install("auditwheel", {}).bin / "patchelf", "--remove-needed", "libv.so", module], check=True
    )
    assert ids({"demo/a.so": module.read_bytes()}) == {"missing-version"}


@pytest.mark.parametrize("abi", ["cp315-abi3t", "py3-none"])
@pytest.mark.parametrize(
    ("symbol", "expected"), [("PyFrame_GetBack", {"abi3-symbol"}), ("PyLong_FromLong", set())]
)
def test_a_wheel_for_many_pythons_must_keep_to_the_stable_abi(ids, compile_c, abi, symbol, expected):
    assert ids({"demo/a.so": compile_c(CALLS.format(symbol))}, f"{abi}-manylinux2014_x86_64") == expected


@pytest.mark.parametrize(
    ("size", "model", "expected"),
    [
        (1200, "initial-exec", {"static-tls warning"}),
        (100, "initial-exec", set()),
        (1200, "global-dynamic", set()),
    ],
)
def test_a_library_may_take_only_a_little_static_tls(ids, compile_c, size, model, expected):
    code = f"__thread char arena[{size}]; char f(void) {{ return arena[5]; }}"
    assert ids({"demo/a.so": compile_c(code, f"-ftls-model={model}")}) == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("libstdc++.so.6", {"system-library warning"}), ("libstdc++-1a2b3c4d.so.6", set())]
)
def test_a_library_must_not_have_the_name_of_the_systems(ids, compile_c, name, expected):
    assert ids({f"demo/{name}": compile_c("void f(void) {}", f"-Wl,-soname,{name}")}) == expected


@pytest.mark.parametrize(
    ("requirement", "is_bounded"), [("other>=1", False), ("other>=1,<2", True), ("other~=1.0", True)]
)
def test_a_dependency_whose_library_is_needed_by_version_wants_an_upper_bound(
    ids, compile_c, requirement, is_bounded
):
    compile_c("void g(void) {}", "-Wl,-soname,libother.so.100", name="libother.so")
    module = compile_c(CALLS.format("g"), "-lother", "-Wl,-rpath,$ORIGIN/../other")
    found = ids({"demo/a.so": module}, metadata=f"Requires-Dist: {requirement}\n")
    assert ("no-upper-bound warning" not in found) is is_bounded


@pytest.mark.parametrize(
    ("code", "expected"), [("import engine", "missing-library warning"), ("", "missing-library")]
)
def test_importing_a_package_may_load_its_library(ids, compile_c, code, expected):
    compile_c("void g(void) {}", "-Wl,-soname,libengine.so.1", name="libengine.so")
    files = {"demo/a.so": compile_c(CALLS.format("g"), "-lengine"), "demo/__init__.py": code}
    assert ids(files, metadata=DEPENDENCY) == {expected}
