"""Each kind of fault, in a wheel that really has it."""

import json
import struct
import subprocess
import sys
import zipfile

import pytest

from support.wheels import wheel
from wheelyard import cli
from wheelyard.audit.findings import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base.errors import WheelyardError
from wheelyard.project.config import AuditSettings, Config

LINUX = "cp312-cp312-manylinux2014_x86_64"
PURE = "py3-none-any"


def test_a_musl_wheel_may_not_need_glibc(ids, compile_c):
    needs_glibc = compile_c('int puts(const char *); int f(void) { return puts(""); }')
    assert ids({"a.so": needs_glibc}, "cp312-cp312-musllinux_1_2_x86_64") == {"wrong-libc"}


def test_a_sound_wheel_has_no_findings(ids, compile_c):
    assert (
        ids({"demo/a.cpython-312-x86_64-linux-gnu.so": compile_c()}, metadata="Requires-Dist: a>=1\n")
        == set()
    )


@pytest.mark.parametrize(
    ("platform", "expected"), [("manylinux2014", {"symbol-too-new"}), ("manylinux_2_28", set())]
)
def test_a_glibc_symbol_must_be_as_old_as_the_tag(ids, compile_c, platform, expected):
    text = "#include <sys/random.h>\nint f(char *b) { return getrandom(b, 1, 0); }"
    library = compile_c(text, platform="manylinux_2_28_x86_64")
    assert ids({"a.so": library}, f"cp312-cp312-{platform}_x86_64") == expected


def test_a_libstdcxx_symbol_must_be_as_old_as_the_tag(ids, compile_c, tmp_path):
    (tmp_path / "map").write_text("GLIBCXX_3.4.29 { global: g; };")
    compile_c(
        "void g(void) {}", f"-Wl,--version-script={tmp_path}/map,-soname,libstdc++.so.6", name="libnewer.so"
    )
    assert ids({"a.so": compile_c("void g(void); void f(void) { g(); }", "-lnewer")}) == {"symbol-too-new"}


def with_a_shifted_segment(library):
    second_segments_offset = 64 + 56 + 8
    shifted = bytearray(library)
    (offset,) = struct.unpack_from("<Q", library, second_segments_offset)
    struct.pack_into("<Q", shifted, second_segments_offset, offset + 16)
    return bytes(shifted)


@pytest.mark.parametrize(
    ("finding", "name", "make"),
    [
        ("wrong-architecture", "a.so", lambda cc: cc(platform="manylinux2014_aarch64")),
        ("foreign-module", "a.cpython-311-x86_64-linux-gnu.so", lambda cc: cc()),
        ("executable-stack", "a.so", lambda cc: cc("int f;", "-Wl,-z,execstack")),
        ("unreadable-binary", "a.so", lambda cc: cc()[:200]),
        ("driver-library", "demo.libs/libcuda-1a2b3c4d.so.535.1", lambda cc: cc()),
        ("driver-library", "other.so", lambda cc: cc("int f;", "-Wl,-soname,libnvidia-ml.so.1")),
        ("misaligned-segment", "a.so", lambda cc: with_a_shifted_segment(cc())),
        ("absolute-rpath warning", "a.so", lambda cc: cc("int f;", "-Wl,-rpath,/build")),
    ],
)
def test_a_faulty_linux_binary(ids, compile_c, finding, name, make):
    assert ids({name: make(compile_c)}) == {finding}


def test_the_tag_inside_must_be_that_of_the_name(ids, compile_c):
    assert ids({"a.so": compile_c()}, inner_tag="cp312-cp312-linux_x86_64") == {"tag-mismatch"}


def test_an_absolute_rpath_is_an_error_in_our_own_build(ids, compile_c):
    library = compile_c("int f;", "-Wl,-rpath,/build")
    assert ids({"a.so": library}, rules=Rules(own_build=True)) == {"absolute-rpath"}


def test_a_wheel_with_no_gpu_code_lacks_a_declared_architecture(ids, compile_c):
    assert ids({"a.so": compile_c()}, rules=Rules(gpu_architectures=("80",))) == {"gpu-architecture"}


@pytest.mark.parametrize(
    ("is_bundled", "rules", "expected"),
    [
        (False, Rules(), {"missing-library"}),
        (True, Rules(), set()),
        (False, Rules(excluded=("libother*",)), set()),
        (
            False,
            Rules(Config(audit=AuditSettings(accept=("missing-library:a.so",)))),
            {"missing-library accepted"},
        ),
    ],
    ids=["missing", "bundled", "excluded", "accepted"],
)
def test_a_needed_library(ids, compile_c, is_bundled, rules, expected):
    library = compile_c("void g(void) {}", "-Wl,-soname,libother.so", name="libother.so")
    files = {"a.so": compile_c("void g(void); void f(void) { g(); }", "-lother", "-Wl,-rpath,$ORIGIN")}
    if is_bundled:
        files["libother.so"] = library
    assert ids(files, rules=rules) == expected


@pytest.mark.parametrize(
    ("name", "function", "expected"),
    [
        ("a.abi3.so", "PyErr_Clear", set()),
        ("a.abi3.so", "PyFrame_GetBack", {"abi3-symbol"}),
        ("a.abi3.so", "PyType_GetName", {"abi3-symbol"}),
        ("a.cpython-310-x86_64-linux-gnu.so", "PyErr_Clear", {"abi3-module"}),
    ],
)
def test_a_module_in_an_abi3_wheel(ids, compile_c, name, function, expected):
    module = compile_c(f"void {function}(void); void PyInit_a(void) {{ {function}(); }}")
    assert ids({name: module}, "cp310-abi3-manylinux2014_x86_64") == expected


@pytest.mark.parametrize(
    ("built_for", "platform", "expected"),
    [
        ("10.15", "10_15_x86_64", set()),
        ("12.0", "10_15_x86_64", {"macos-too-new"}),
        ("12.3", "12_0_x86_64", {"macos-too-new warning"}),
        ("10.15", "10_15_universal2", {"missing-slice"}),
        ("10.15", "11_0_arm64", {"wrong-architecture"}),
    ],
)
def test_a_macos_binary_must_fit_the_tag(ids, zig, built_for, platform, expected):
    assert ids({"a.so": zig(f"x86_64-macos.{built_for}")}, f"cp312-cp312-macosx_{platform}") == expected


def test_a_macos_binary_that_needs_a_library_outside_the_wheel(ids, zig):
    target = "x86_64-macos.10.15"
    zig(target, "-install_name", "/opt/lib/libg.dylib", text="void g(void) {}", name="libg.dylib")
    needing = zig(target, "libg.dylib", text="void g(void); void f(void) { g(); }")
    assert "missing-library" in ids({"a.so": needing}, "cp312-cp312-macosx_10_15_x86_64")


@pytest.mark.parametrize(
    ("members", "platform", "expected"),
    [
        ({"a.pyd": "needing", "other.dll": "plain"}, "win_amd64", set()),
        ({"a.pyd": "needing"}, "win_amd64", {"missing-library"}),
        ({"a.pyd": "plain"}, "win_arm64", {"wrong-architecture"}),
        ({"a.cp311-win_amd64.pyd": "plain"}, "win_amd64", {"foreign-module"}),
    ],
)
def test_windows_binaries(ids, zig, members, platform, expected):
    exporting = "__declspec(dllexport) int g(void) { return 1; } int f(void) { return 1; }"
    importing = "int g(void); int f(void) { return g(); }"
    binaries = {
        "plain": zig("x86_64-windows", "-femit-implib=other.lib", text=exporting, name="other.dll"),
        "needing": zig("x86_64-windows", "other.lib", text=importing, name="a.dll"),
    }
    assert (
        ids({name: binaries[kind] for name, kind in members.items()}, f"cp312-cp312-{platform}") == expected
    )


@pytest.mark.parametrize("tamper", [{"a.py": b"2"}, {"a.py": None}, {"extra.py": b""}])
def test_record_must_match(ids, tamper):
    assert ids({"a.py": "1"}, PURE, tamper=tamper) == {"record-mismatch"}


@pytest.mark.parametrize(("floor", "expected"), [("4.25", {"protobuf-floor"}), ("5.29", set())])
def test_protobufs_floor_must_be_that_of_the_generated_code(ids, floor, expected):
    generated = {"a_pb2.py": "# Protobuf Python Version: 5.29.0\n"}
    assert ids(generated, PURE, metadata=f"Requires-Dist: protobuf>={floor}\n") == expected


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ("Requires-Dist: numpy<3\n", {"no-lower-bound warning"}),
        ("Requires-Dist: cffi; implementation_name == 'pypy'\n", set()),
        ("Requires-Dist: a; implementation_name != 'pypy'\n", {"no-lower-bound warning"}),
        ("Description-Content-Type: text/x-rst\n\n`broken\n", {"bad-metadata"}),
    ],
)
def test_metadata(ids, metadata, expected):
    assert ids({}, PURE, metadata=metadata) == expected


def test_a_wheel_over_the_size_limit(ids):
    assert ids({}, PURE, rules=Rules(Config(audit=AuditSettings(max_size="100 B")))) == {"too-large"}


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-30], lambda data: data[:60] + bytes(40) + data[100:], lambda data: b""],
    ids=["cut short", "overwritten", "empty"],
)
def test_a_damaged_archive_is_refused(tmp_path, damage):
    path = wheel(tmp_path, {"a.py": bytes(range(256)) * 99})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(WheelyardError, match="truncated or corrupt"):
        audit(path, Rules())


@pytest.mark.parametrize(
    ("files", "message"), [({"../a.py": ""}, "leaves the archive"), ({"a": bytes(2000)}, "past the limit")]
)
def test_a_hostile_archive_is_refused(tmp_path, files, message):
    with pytest.raises(WheelyardError, match=message):
        audit(wheel(tmp_path, files), Rules(Config(audit=AuditSettings(max_unpacked_size="1 kB"))))


def test_memory_does_not_grow_with_a_500_mb_wheel(tmp_path, compile_c):
    path = wheel(tmp_path, tag=LINUX)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("big.so", "w", force_zip64=True) as member,
    ):
        member.write(compile_c())
        for _ in range(500):
            member.write(bytes(1 << 20))
    code = "import sys, wheelyard.cli; wheelyard.cli.main(sys.argv[1:]); print(*[l for l in open('/proc/self/status') if 'VmHWM' in l])"
    output = subprocess.check_output([sys.executable, "-c", code, "audit", path], text=True)
    assert "[record-mismatch] big.so" in output and int(output.split()[-2]) < 150_000


@pytest.mark.parametrize(
    ("faults", "options", "status"),
    [
        ({"metadata": "Requires-Dist: a\n"}, [], 0),
        ({"tamper": {"x": b""}}, [], 1),
        ({"tamper": {"x": b""}}, ["--accept", "record-mismatch"], 0),
    ],
    ids=["a warning", "an error", "accepted"],
)
def test_the_command_exits_1_for_errors_only(tmp_path, monkeypatch, faults, options, status):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["audit", str(wheel(tmp_path, **faults)), *options]) == status


def test_the_commands_json_has_an_entry_for_a_wheel_that_it_cannot_read(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli.main(["audit", str(wheel(tmp_path, tamper={"x": b""})), "missing-1-py3-none-any.whl", "--json"])
    faulty, missing = json.loads(capsys.readouterr().out)["wheels"]
    assert [finding["id"] for finding in faulty["findings"]] == ["record-mismatch"]
    assert "missing-1-py3-none-any.whl" in missing["refusal"]


@pytest.mark.parametrize(("flags", "expected"), [(0x11, set()), (0x100011, {"gpu-architecture"})])
def test_ptx_for_one_gpu_is_not_the_ptx_that_later_gpus_take(ids, compile_c, flags, expected):
    """nvcc marks `90a` with the second flags."""
    image = struct.pack("<HHIQ12xI8xQ", 1, 0x101, 48, 0, 90, flags)
    fat_binary = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(image)) + image
    code = (
        f'__attribute__((section(".nv_fatbin"))) const char code[] = {{{", ".join(map(str, fat_binary))}}};'
    )
    assert ids({"a.so": compile_c(code)}, rules=Rules(gpu_architectures=("90-virtual",))) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("demo/paths.txt", {"builder-path warning"}), ("demo-1.0.dist-info/sboms/demo.cyclonedx.json", set())],
)
def test_only_an_sbom_may_name_the_builds_folder(ids, name, expected):
    assert ids({name: "/work/cell/src"}, PURE, rules=Rules(builder_folders=("/work/cell",))) == expected
