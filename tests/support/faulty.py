"""A tiny C++ project with planted faults. Each has a function, a test and a scenario of its own name."""

from support.projects import CPU, Project

SOURCE = """\
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <thread>

int *volatile nowhere;
volatile int largest = INT_MAX;
int shared;

__attribute__((noinline)) static int read_null() {
    return *nowhere;  // null
}
struct Last { bool armed; ~Last() { if (armed) largest = read_null(); } } last;

extern "C" {
int null() { return read_null() + 1; }
int thrown() {
    throw std::runtime_error("nobody catches this");  // thrown
}
int threaded() { std::thread([] { largest = read_null(); }).join(); return 0; }
int late() { return last.armed = true; }
int overrun() {
    volatile char *block = static_cast<char *>(std::malloc(largest % 9));
    return block[largest % 9];  // overrun
}
int overflow() {
    return largest + 1;  // overflow
}
int race() {
    std::thread other([] { shared++; });  // race
    shared++;
    other.join();
    return shared;
}
int harmless() {
    try { throw std::runtime_error("caught"); } catch (const std::exception &) {}
    return 1;
}
}
"""
FAULTS = ("null", "thrown", "threaded", "late", "overrun", "overflow", "race")
_CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(tiny CXX)
set(CMAKE_CXX_FLAGS "-g0 -pthread")
add_library(faults MODULE core/faults.cpp)
target_link_options(faults PRIVATE -Wl,--gc-sections,-s)
add_custom_command(TARGET faults POST_BUILD COMMAND ${CMAKE_STRIP} $<TARGET_FILE:faults>)
install(TARGETS faults DESTINATION tiny)
"""
_PACKAGE = 'import ctypes\n\nnative = ctypes.CDLL(__path__[0] + "/libfaults.so")\n'
_TESTS = """\
import os
import subprocess
import sys

import tiny


def test_a_child_crashes_on_purpose():
    assert subprocess.run([sys.executable, "-c", "import os; os.abort()"]).returncode


def test_fault():
    getattr(tiny.native, os.environ.get("FAULT", "harmless"))()
"""


def place(fault):
    """Return the file and line that a fault is planted at."""
    (number,) = (n for n, line in enumerate(SOURCE.splitlines(), 1) if line.endswith(f"// {fault}"))
    return f"core/faults.cpp:{number}"


def project(root, top=""):
    """Its build overwrites the flags and strips twice, as real ones do."""
    scenarios = "".join(f'verify.scenarios.{name}.environment.FAULT = "{name}"\n' for name in FAULTS)
    files = {
        "CMakeLists.txt": _CMAKE,
        "core/faults.cpp": SOURCE,
        "tiny/__init__.py": _PACKAGE,
        "tests/test_tiny.py": _TESTS,
    }
    return Project.tiny(root, CPU, top=f"{scenarios}{top}", files=files)
