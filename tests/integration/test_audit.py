"""Each kind of fault, in a wheel that really has it."""

import json
import struct
import subprocess
import sys
import zipfile

import pytest

from support.wheels import wheel
from wheelyard import cli
from wheelyard.audit.rules import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base.errors import WheelyardError
from wheelyard.config.checks import AuditSettings
from wheelyard.toolchains.pinned import pypi

LINUX = "cp312-cp312-manylinux2014_x86_64"


@pytest.fixture
def ids(tmp_path):
    def run(files, tag=LINUX, rules=None, **more):
        return {
            (f.id if f.severity == "error" else f"{f.id} {f.severity}")
            for f in audit(wheel(tmp_path, files, tag, **more), rules or Rules())
        }

    return run


@pytest.fixture
def zig(tmp_path):
    def run(target, *flags, text="int f(void) { return 1; }", name="a.dylib"):
        (tmp_path / "a.c").write_text(text)
        program = pypi.install("zig", {}).site / "ziglang/zig"
        subprocess.run(
            [
                program,
                "build-lib",
                "-dynamic",
                "-fno-compiler-rt",
                "-OReleaseSmall",
                "-fentry=f" if "windows" in target else "-fstrip",
                "-target",
                target,
                "a.c",
                f"-femit-bin={name}",
                *flags,
            ],
            cwd=tmp_path,
            check=True,
        )
        return (tmp_path / name).read_bytes()

    return run


def test_a_sound_wheel_has_no_findings(ids, compile_c):
    assert (
        ids({"demo/a.cpython-312-x86_64-linux-gnu.so": compile_c()}, metadata="Requires-Dist: a>=1\n")
        == set()
    )


def test_symbols_newer_than_the_tag(ids, compile_c, tmp_path):
    glibc = compile_c(
        "#include <sys/random.h>\nint f(char *b) { return getrandom(b, 1, 0); }",
        platform="manylinux_2_28_x86_64",
    )
    assert ids({"a.so": glibc}) == {"symbol-too-new"}
    assert ids({"a.so": glibc}, "cp312-cp312-manylinux_2_28_x86_64") == set()
    (tmp_path / "map").write_text("GLIBCXX_3.4.29 { global: g; };")
    compile_c(
        "void g(void) {}", f"-Wl,--version-script={tmp_path}/map,-soname,libstdc++.so.6", name="libnewer.so"
    )
    assert ids({"a.so": compile_c("void g(void); void f(void) { g(); }", "-lnewer")}) == {"symbol-too-new"}


def test_linux_faults(ids, compile_c):
    sound = compile_c()
    assert ids({"a.so": compile_c(platform="manylinux2014_aarch64")}) == {"wrong-architecture"}
    assert ids({"a.so": sound}, inner_tag="cp312-cp312-linux_x86_64") == {"tag-mismatch"}
    assert ids({"a.cpython-311-x86_64-linux-gnu.so": sound}) == {"foreign-module"}
    assert ids({"a.so": compile_c("int f;", "-Wl,-z,execstack")}) == {"executable-stack"}
    assert ids({"a.so": sound[:200]}) == {"unreadable-binary"}
    assert ids({"demo.libs/libcuda-1a2b3c4d.so.535.1": sound}) == {"driver-library"}
    assert ids({"other.so": compile_c("int f;", "-Wl,-soname,libnvidia-ml.so.1")}) == {"driver-library"}
    shifted = bytearray(sound)
    struct.pack_into("<Q", shifted, 64 + 56 + 8, struct.unpack_from("<Q", sound, 64 + 56 + 8)[0] + 16)
    assert ids({"a.so": bytes(shifted)}) == {"misaligned-segment"}
    searching = {"a.so": compile_c("int f;", "-Wl,-rpath,/build")}
    assert (ids(searching), ids(searching, rules=Rules(own_build=True))) == (
        {"absolute-rpath warning"},
        {"absolute-rpath"},
    )
    assert ids({"a.so": sound}, rules=Rules(gpu_architectures=("80",))) == {"gpu-architecture"}


def test_a_needed_library_is_bundled_allowed_or_excluded(ids, compile_c):
    library = compile_c("void g(void) {}", "-Wl,-soname,libother.so", name="libother.so")
    needing = {"a.so": compile_c("void g(void); void f(void) { g(); }", "-lother")}
    assert ids(needing) == {"missing-library"}
    assert (
        ids(needing | {"libother.so": library}) == ids(needing, rules=Rules(excluded=("libother*",))) == set()
    )
    assert ids(needing, rules=Rules(AuditSettings(accept=("missing-library:a.so",)))) == {
        "missing-library accepted"
    }


def test_abi3_faults(ids, compile_c):
    tag, module = "cp310-abi3-manylinux2014_x86_64", "void {0}(void); void PyInit_a(void) {{ {0}(); }}"
    assert ids({"a.abi3.so": compile_c(module.format("PyErr_Clear"))}, tag) == set()
    assert ids({"a.abi3.so": compile_c(module.format("PyFrame_GetBack"))}, tag) == {"abi3-symbol"}
    assert ids({"a.abi3.so": compile_c(module.format("PyType_GetName"))}, tag) == {"abi3-symbol"}
    assert ids({"a.cpython-310-x86_64-linux-gnu.so": compile_c()}, tag) == {"abi3-module"}


def test_macos_faults(ids, zig):
    old, new = zig("x86_64-macos.10.15"), zig("x86_64-macos.12.0")
    assert ids({"a.so": old}, "cp312-cp312-macosx_10_15_x86_64") == set()
    assert ids({"a.so": new}, "cp312-cp312-macosx_10_15_x86_64") == {"macos-too-new"}
    assert ids({"a.so": old}, "cp312-cp312-macosx_10_15_universal2") == {"missing-slice"}
    assert ids({"a.so": old}, "cp312-cp312-macosx_11_0_arm64") == {"wrong-architecture"}
    assert ids({"a.so": zig("x86_64-macos.12.3")}, "cp312-cp312-macosx_12_0_x86_64") == {
        "macos-too-new warning"
    }
    zig(
        "x86_64-macos.10.15",
        "-install_name",
        "/opt/lib/libg.dylib",
        text="void g(void) {}",
        name="libg.dylib",
    )
    needing = zig("x86_64-macos.10.15", "libg.dylib", text="void g(void); void f(void) { g(); }")
    assert "missing-library" in ids({"a.so": needing}, "cp312-cp312-macosx_10_15_x86_64")


def test_windows_faults(ids, zig):
    plain = zig(
        "x86_64-windows",
        "-femit-implib=other.lib",
        text="__declspec(dllexport) int g(void) { return 1; } int f(void) { return 1; }",
        name="other.dll",
    )
    needing = zig(
        "x86_64-windows", "other.lib", text="int g(void); int f(void) { return g(); }", name="a.dll"
    )
    assert ids({"a.pyd": needing, "other.dll": plain}, "cp312-cp312-win_amd64") == set()
    assert ids({"a.pyd": needing}, "cp312-cp312-win_amd64") == {"missing-library"}
    assert ids({"a.pyd": plain}, "cp312-cp312-win_arm64") == {"wrong-architecture"}
    assert ids({"a.cp311-win_amd64.pyd": plain}, "cp312-cp312-win_amd64") == {"foreign-module"}


@pytest.mark.parametrize("tamper", [{"a.py": b"2"}, {"a.py": None}, {"extra.py": b""}])
def test_record_must_match(ids, tamper):
    assert ids({"a.py": "1"}, tamper=tamper) == {"record-mismatch"}


def test_metadata_faults(ids):
    generated = {"a_pb2.py": "# Protobuf Python Version: 5.29.0\n"}
    assert ids(generated, metadata="Requires-Dist: protobuf>=4.25\n") == {"protobuf-floor"}
    assert ids(generated, metadata="Requires-Dist: protobuf>=5.29\n") == set()
    assert ids({}, metadata="Requires-Dist: numpy<3\n") == {"no-lower-bound warning"}
    assert ids({}, metadata="Requires-Dist: cffi; implementation_name == 'pypy'\n") == set()
    assert ids({}, metadata="Requires-Dist: a; implementation_name != 'pypy'\n") == {"no-lower-bound warning"}
    assert ids({}, metadata="Description-Content-Type: text/x-rst\n\n`broken\n") == {"bad-metadata"}
    assert ids({}, rules=Rules(AuditSettings(max_size="100 B"))) == {"too-large"}


def test_damaged_and_hostile_archives_are_refused(tmp_path):
    whole = wheel(tmp_path, {"a.py": bytes(range(256)) * 99}).read_bytes()
    for data in (whole[:-30], whole[:60] + bytes(40) + whole[100:], b""):
        (tmp_path / "demo-1.0-py3-none-any.whl").write_bytes(data)
        with pytest.raises(WheelyardError, match="truncated or corrupt"):
            audit(tmp_path / "demo-1.0-py3-none-any.whl", Rules())
    with pytest.raises(WheelyardError, match="leaves the archive"):
        audit(wheel(tmp_path, {"../a.py": ""}), Rules())
    with pytest.raises(WheelyardError, match="past the limit"):
        audit(wheel(tmp_path, {"a": bytes(2000)}), Rules(AuditSettings(max_unpacked_size="1 kB")))


def test_memory_does_not_grow_with_a_2_gb_wheel(tmp_path, compile_c):
    path = wheel(tmp_path, tag=LINUX)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("big.so", "w", force_zip64=True) as member,
    ):
        member.write(compile_c())
        for _ in range(2000):
            member.write(bytes(1 << 20))
    code = "import sys, wheelyard.cli; wheelyard.cli.main(sys.argv[1:]); print(*[l for l in open('/proc/self/status') if 'VmHWM' in l])"
    output = subprocess.check_output([sys.executable, "-c", code, "audit", path], text=True)
    assert "[record-mismatch] big.so" in output and int(output.split()[-2]) < 150_000


def test_the_command_exits_1_for_errors_only(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warned, broken = (
        wheel(tmp_path, metadata="Requires-Dist: a\n"),
        wheel(tmp_path, name="bad", tamper={"x": b""}),
    )
    assert (
        cli.main(["audit", str(warned)])
        == cli.main(["audit", str(broken), "--accept", "record-mismatch"])
        == 0
    )
    capsys.readouterr()
    assert cli.main(["audit", str(broken), "missing-1-py3-none-any.whl", "--json"]) == 1
    first, second = json.loads(capsys.readouterr().out)["wheels"]
    assert (
        first["findings"][0].keys() == {"id", "file", "message", "severity", "remedy"} and second["refusal"]
    )
