"""Stripping, the C++ library, the builder's paths and the SBOM."""

import io
import json
import re
import subprocess
import tarfile

import pytest
from elftools.elf.elffile import ELFFile

from support import languages
from support.projects import CPU, UNITTEST
from wheelyard.audit import libraries
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import cache, files
from wheelyard.project.config import Config
from wheelyard.toolchains import gcc
from wheelyard.toolchains.pinned import conda

KEEPS_SYMBOLS = 'environment.CFLAGS = "-g"\nconfig-settings."install.strip" = "false"\n'
USUAL_CXX = """\
#include <future>
#include <iostream>
#include <sstream>
#include <vector>
static int printed = bool(std::cout << "");
extern "C" int answer() {
    std::stringstream stream;
    std::string text = "4";
    stream << text.replace(0, 1, text + "2");
    try {
        std::async(std::launch::async, [&] { throw std::runtime_error(stream.str()); }).get();
    } catch (const std::runtime_error &error) {
        return printed * std::vector<int>(std::stoi(error.what())).size();
    }
    return 0;
}
"""
NEWER_CXX = '#include <filesystem>\nextern "C" int answer() { return std::filesystem::exists("/") * 42; }\n'


def binaries(made):
    return {name: data for name, data in made.members().items() if data.startswith(b"\x7fELF")}


def sections(data):
    return {section.name for section in ELFFile(io.BytesIO(data)).iter_sections()} & {
        ".debug_info",
        ".symtab",
    }


def components(made):
    (text,) = (data for name, data in made.members().items() if name.endswith("/sboms/wheelyard.cdx.json"))
    return {component["name"]: component for component in json.loads(text)["components"]}


def licenses(made, component):
    """The names of the files that its entry points to, each of which must be in the wheel."""
    listed = components(made)[component]["properties"]
    paths = [item["value"] for item in listed if item["name"] == "wheelyard:license-file"]
    assert all(made.members()[f"tiny-1.0.dist-info/{path}"] for path in paths)
    return {path.rpartition("/")[2] for path in paths}


@pytest.fixture
def with_library(tiny, compile_c):
    """A project that bundles a prebuilt library, which has debug information."""

    def make(top):
        made = tiny(top=top, files={"core/core.c": "int f(void);\nint answer(void) { return f(); }\n"})
        members = {
            "lib/libf.so": compile_c("int f(void) { return 42; }", "-g", "-Wl,-soname,libf.so"),
            "LICENSE": b"Free.",
        }
        with tarfile.open(made.root / "f-1.2.3.tar", "w") as archive:
            for name, data in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        sha256 = files.sha256(made.root / "f-1.2.3.tar")
        table = (
            f'[tool.wheelyard.dependencies.f]\narchive = "f-1.2.3.tar"\nsha256 = "{sha256}"\nlicense = "mit"'
        )
        return made.append("pyproject.toml", table).append(
            "CMakeLists.txt", "target_link_libraries(core PUBLIC f)"
        )

    return make


@pytest.mark.parametrize(("setting", "left"), [("", {".symtab"}), ('strip = "all"', set())])
def test_the_module_and_what_is_bundled_are_stripped(with_library, route, setting, left):
    made = with_library(KEEPS_SYMBOLS + setting)
    made.build(route)
    assert list(map(sections, binaries(made).values())) == [left, left]
    assert made.evaluate() == "42"


@pytest.mark.parametrize("setting", ['strip = "none"', 'defines.CMAKE_BUILD_TYPE = "RelWithDebInfo"'])
def test_debug_information_stays_where_it_is_wanted(with_library, setting):
    made = with_library(KEEPS_SYMBOLS + setting)
    made.build()
    assert [".debug_info" in sections(data) for data in binaries(made).values()] == [True, True]


def test_a_repair_command_that_strips_is_honoured_by_the_local_route(with_library):
    made = with_library(KEEPS_SYMBOLS)
    made.append(
        "pyproject.toml",
        '[tool.cibuildwheel]\nrepair-wheel-command = "auditwheel repair --strip -w {dest_dir} {wheel}"',
    )
    assert made.build().cells["cp312-linux-cpu"]["details"].get("hooks_left_out", []) == []
    assert list(map(sections, binaries(made).values())) == [set(), set()]


def test_an_archives_version_and_licence_are_in_the_wheel(with_library, route):
    made = with_library("")
    made.build(route)
    listed = components(made)["f"]
    assert (listed["version"], listed["licenses"]) == ("1.2.3", [{"expression": "MIT"}])
    assert listed["properties"][0]["value"] in binaries(made)
    assert licenses(made, "f") == {"LICENSE"}


def cxx_project(tiny, text, platform="manylinux_2_28_x86_64"):
    made = tiny(
        f'[tool.wheelyard.linux.cpu]\nplatform = "{platform}"\n{UNITTEST}', files={"core/core.cpp": text}
    )
    made.replace("CMakeLists.txt", "project(tiny C)", "project(tiny C CXX)")
    return made.replace("CMakeLists.txt", "core/*.c", "core/*.cpp")


def test_usual_cxx_uses_the_systems_libstdcxx_and_runs_on_that_of_the_oldest_system(tiny, tmp_path):
    made = cxx_project(tiny, USUAL_CXX)
    made.build()
    ((name, module),) = binaries(made).items()
    assert b"libstdc++.so.6" in module and len(module) < 100_000
    assert licenses(made, "libstdcxx-devel_linux-64") == {"COPYING3", "RUNTIME.LIBRARY.EXCEPTION"}

    oldest = conda.Conda(Config()).install(conda.programs("libstdcxx-ng 8.5.*")) / "lib/libstdc++.so.6"
    assert made.evaluate() == "42"
    script = f"import ctypes; ctypes.CDLL('{oldest}'); print(ctypes.CDLL('./{name}', 1).answer())"
    assert subprocess.check_output(["python3", "-c", script], cwd=tmp_path / "tiny-unpacked") == b"42\n"


def test_usual_cxx_uses_the_systems_libstdcxx_on_arm_too(tiny):
    made = cxx_project(tiny, USUAL_CXX, "manylinux_2_28_aarch64")
    made.nox("wheels-linux verify status")
    assert [len(module) < 200_000 for module in binaries(made).values()] == [True]


def test_cxx_that_needs_more_gets_the_static_libstdcxx(tiny):
    made = cxx_project(tiny, NEWER_CXX)
    made.build()
    assert [b"libstdc++.so.6" in module for module in binaries(made).values()] == [False]
    assert made.evaluate() == "42"


@pytest.mark.parametrize(("glibc", "newest"), gcc.NEWEST_SYMBOLS.items())
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_newest_symbols_are_those_of_auditwheel(glibc, newest, arch):
    policy = libraries.linux_policy(PlatformTag.parse(f"manylinux_2_{glibc[1]}_{arch}"), {})
    for family, version in newest.items():
        head, _, last = version.rpartition(".")
        admitted = policy.symbol_versions[arch][family]
        assert version in admitted and f"{head}.{int(last) + 1}" not in admitted


def test_a_conda_library_ships_with_its_licence_and_no_path_of_the_builders(tiny):
    source = (
        "#include <openssl/crypto.h>\nint answer(void) { return *OPENSSL_info(OPENSSL_INFO_CONFIG_DIR); }\n"
    )
    made = tiny(
        CPU + '[tool.wheelyard.dependencies]\nssl.conda = ["openssl 3.*"]', files={"core/core.c": source}
    )
    made.append("CMakeLists.txt", "target_link_libraries(core PUBLIC crypto)")
    made.build()
    everything = b"".join(made.members().values())
    assert b"/usr/local/ssl\0" in everything and bytes(cache.root()) not in everything
    assert components(made)["openssl"]["licenses"] == [{"expression": "Apache-2.0"}]
    assert licenses(made, "openssl") and made.evaluate() == str(ord("/"))


def test_the_toolchains_own_libraries_are_listed_and_the_wheel_is_the_same_from_any_folder(tmp_path):
    made = languages.meson(tmp_path / "one", source="core.f90", text=languages.FORTRAN)
    elsewhere = made.copy(tmp_path / "and another")
    made.build()
    elsewhere.build()
    assert set(components(made)) == {"libgcc-devel_linux-64", "libgcc", "libgfortran5"}
    assert "COPYING.LIB" in licenses(made, "libgcc")  # for libquadmath
    assert made.wheels[0].read_bytes() == elsewhere.wheels[0].read_bytes()


def test_the_builds_table_says_what_was_bundled(with_library):
    run = with_library("").build()
    details = run.cells["cp312-linux-cpu"]["details"]
    assert (details["bundled"], details.get("findings", [])) == (["libf.so"], [])
    assert re.search(r"bundled.*\n.* kB +libf ", run.stderr)


def test_a_path_that_the_project_compiles_in_is_a_warning(tiny):
    made = tiny(files={"core/core.c": "const char *where = WHERE;\nint answer(void) { return 42; }\n"})
    made.append("CMakeLists.txt", 'target_compile_definitions(core PRIVATE WHERE="${CMAKE_SOURCE_DIR}")')
    found = made.build().cells["cp312-linux-cpu"]["details"]["findings"]
    assert [(finding["id"], finding["severity"]) for finding in found] == [("builder-path", "warning")]


def test_a_program_that_the_build_runs_finds_a_dependencys_library(with_library):
    made = with_library("").replace("CMakeLists.txt", "PUBLIC f)", "PUBLIC ${F})")
    made.replace("CMakeLists.txt", "set(EXTRA", "find_library(F f REQUIRED)\nset(EXTRA")
    lines = "add_executable(tool check.c)\ntarget_link_libraries(tool core)\nadd_custom_target(run ALL COMMAND tool)"
    made.append("CMakeLists.txt", lines).build()
    assert made.evaluate() == "42"
