"""Stripping, the C++ library, the builder's paths and the SBOM."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from support import wheels
from support.projects import CPU, NO_SDIST, UNITTEST, Project, backends
from wheelyard.audit import libraries
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import cache
from wheelyard.project.config import Config
from wheelyard.toolchains import gcc
from wheelyard.toolchains.pinned import conda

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
KEPT_SECTIONS = {".debug_info", ".symtab"}


def sections(wheel):
    """Return, for each binary, which of `KEPT_SECTIONS` it has."""
    binaries = [ELFFile(io.BytesIO(data)) for data in wheel.binaries.values()]
    return [{section.name for section in binary.iter_sections()} & KEPT_SECTIONS for binary in binaries]


@pytest.fixture(scope="module")
def with_library(tmp_path_factory, compile_c):
    """Makes a project that bundles a prebuilt library. That and the module both have debug information."""
    library = compile_c("int f(void) { return 42; }", "-g", "-Wl,-soname,libf.so")
    archive = wheels.tarred({"lib/libf.so": library, "LICENSE": "Free."})
    files = {"f-1.2.3.tar": archive, "core/core.c": "int f(void);\nint answer(void) { return f(); }\n"}
    top = (
        'environment = { CFLAGS = "-g", LIBS = "-lf" }\n'
        f'dependencies.f = {{ archive = "f-1.2.3.tar", sha256 = "{wheels.sha256(archive)}", license = "mit" }}'
    )
    return lambda tables: Project.quick(tmp_path_factory.mktemp("library"), tables, top=top, files=files)


@pytest.fixture(scope="module")
def bundling(with_library, route):
    made = with_library(CPU + backends(all='strip = "all"'))
    return made, made.build(route)


@pytest.mark.parametrize(("name", "left"), [("tiny", {".symtab"}), ("tiny_all", set())])
def test_the_module_and_what_is_bundled_are_stripped(bundling, name, left):
    wheel = bundling[0].wheel(f"{name}-*")
    assert sections(wheel) == [left, left]
    assert wheel.evaluate() == "42"


def test_an_archives_version_and_licence_are_in_the_wheel(bundling):
    wheel = bundling[0].wheel("tiny-*")
    listed = wheel.components["f"]
    assert (listed["version"], listed["licenses"]) == ("1.2.3", [{"expression": "MIT"}])
    assert listed["properties"][0]["value"] in wheel.binaries
    assert wheel.licenses("f") == {"LICENSE"}


def test_the_builds_table_says_what_was_bundled(bundling):
    _, run = bundling
    details = run.cells["cp312-linux-cpu"]["details"]
    assert (details["bundled"], details["findings"]) == (["libf.so"], [])
    assert re.search(r"bundled.*\n.* kB +libf ", run.stderr)


def test_debug_information_stays_where_it_is_wanted(with_library):
    made = with_library(CPU + 'strip = "none"')
    made.build()
    assert sections(made.wheel()) == [KEPT_SECTIONS] * 2


def test_a_repair_command_that_strips_is_honoured_by_the_local_route(with_library):
    made = with_library(
        CPU + '[tool.cibuildwheel]\nrepair-wheel-command = "auditwheel repair --strip -w {dest_dir} {wheel}"'
    )
    assert made.build().cell["details"]["hooks_left_out"] == []
    assert sections(made.wheel()) == [set(), set()]


RUNS_A_PROGRAM = """
find_library(F f REQUIRED)
target_link_libraries(core PUBLIC ${F})
add_executable(tool check.c)
target_link_libraries(tool core)
add_custom_target(run ALL COMMAND tool)
"""


@pytest.fixture(scope="module")
def by_cmake(with_library):
    """The wheel of a RelWithDebInfo build that runs a program of its own, which needs the library."""
    made = with_library(
        CPU + 'defines.CMAKE_BUILD_TYPE = "RelWithDebInfo"\nconfig-settings."install.strip" = "false"'
    )
    made.replace("pyproject.toml", "requires = []", 'requires = ["scikit-build-core"]')
    made.write({"backend.py": "from scikit_build_core.build import *"})
    made.append("CMakeLists.txt", RUNS_A_PROGRAM).build()
    return made.wheel()


def test_a_program_that_the_build_runs_finds_a_dependencys_library(by_cmake):
    assert by_cmake.evaluate() == "42"


def test_a_build_type_with_debug_information_keeps_it(by_cmake):
    assert sections(by_cmake) == [KEPT_SECTIONS] * 2


def cxx_project(root, text, arch="x86_64", minor=28):
    tables = f'[tool.wheelyard.linux.cpu]\nplatform = "manylinux_2_{minor}_{arch}"\n{UNITTEST}'
    made = Project.tiny(root, tables, top=NO_SDIST, files={"core/core.cpp": text})
    return made.replace("CMakeLists.txt", "tiny C", "tiny C CXX").replace("CMakeLists.txt", "*.c)", "*.cpp)")


def test_usual_cxx_uses_the_systems_libstdcxx_and_runs_on_that_of_the_oldest_system(tmp_path):
    made = cxx_project(tmp_path, USUAL_CXX)
    made.build()
    wheel = made.wheel()
    (module,) = wheel.binaries.values()
    assert b"libstdc++.so.6" in module and len(module) < 100_000
    assert "libstdcxx-devel_linux-64" in wheel.components

    oldest = conda.Conda(Config()).install(conda.programs("libstdcxx-ng 8.5.*")) / "lib/libstdc++.so.6"
    assert wheel.evaluate() == wheel.evaluate(first=f"import ctypes; ctypes.CDLL('{oldest}')") == "42"


def test_usual_cxx_uses_the_systems_libstdcxx_on_arm_too(tmp_path):
    made = cxx_project(tmp_path, USUAL_CXX, "aarch64")
    made.nox("wheels-linux verify(min)")
    assert [len(module) < 200_000 for module in made.wheel().binaries.values()] == [True]


def test_cxx_uses_the_systems_libstdcxx_for_a_floor_between_two_sysroots(tmp_path):
    text = '#include <string>\nextern "C" int answer() { return std::stoi(std::string(40, \' \') + "42"); }'
    made = cxx_project(tmp_path, text, minor=24)
    made.build()
    assert [b"libstdc++.so.6" in module for module in made.wheel().binaries.values()] == [True]
    assert made.evaluate() == "42"


def test_cxx_that_needs_more_gets_the_static_libstdcxx(tmp_path):
    made = cxx_project(tmp_path, NEWER_CXX)
    made.build()
    assert [b"libstdc++.so.6" in module for module in made.wheel().binaries.values()] == [False]
    assert made.evaluate() == "42"


@pytest.mark.parametrize(("glibc", "newest"), gcc.NEWEST_SYMBOLS.items())
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_newest_symbols_are_those_of_auditwheel(glibc, newest, arch):
    policy = libraries.linux_policy(PlatformTag.parse(f"manylinux_2_{glibc[1]}_{arch}"), {})
    for family, version in newest.items():
        head, _, last = version.rpartition(".")
        admitted = policy.symbol_versions[arch][family]
        assert version in admitted and f"{head}.{int(last) + 1}" not in admitted


def test_a_conda_library_ships_with_its_licence_and_no_path_of_the_builders(quick):
    source = (
        "#include <openssl/crypto.h>\nint answer(void) { return *OPENSSL_info(OPENSSL_INFO_CONFIG_DIR); }\n"
    )
    top = 'environment.LIBS = "-lcrypto"\ndependencies.ssl.conda = ["openssl 3.*"]'
    made = quick(top=top, files={"core/core.c": source})
    made.build()
    wheel = made.wheel()
    everything = b"".join(wheel.members.values())
    assert b"/usr/local/ssl\0" in everything and bytes(cache.root()) not in everything
    assert b"/etc/ssl/certs/ca-certificates.crt\0" in everything and b"/usr/local/ssl/cert" not in everything
    assert wheel.components["openssl"]["licenses"] == [{"expression": "Apache-2.0"}]
    assert wheel.licenses("openssl") and wheel.evaluate() == str(ord("/"))
