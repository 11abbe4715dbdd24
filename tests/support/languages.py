"""The tiny project in other languages and build systems. Each one's `answer()` is 42."""

from support.projects import CPU, UNITTEST, Project

OPENMP = """\
#include <omp.h>
int answer(void) {
    int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    sum += 21;
    return sum;
}
"""
FORTRAN = """\
integer(4) function answer() bind(c)
  character(2) :: text = "42"
  read (text, *) answer
end function
"""
MESON = """\
project('tiny', {languages}, version: '1.0')
py = import('python').find_installation(pure: false)
py.extension_module('_tiny', 'module.c', '{source}', dependencies: [{dependencies}], install: true, subdir: 'tiny')
py.install_sources('tiny/__init__.py', subdir: 'tiny')
"""
SETUP = """\
from setuptools import Extension, setup

{first}
setup(packages=["tiny"], ext_modules=[Extension("tiny._tiny", ["module.c", "core/core.c"], include_dirs=["core"], define_macros=[("EXTRA", "0")])])
"""
CARGO = """\
[package]
name = "tiny"
version = "1.0.0"
edition = "2021"

[dependencies]
part = { path = "part" }
"""
RUST = 'fn main() { println!("{}", part::parse(std::hint::black_box("42"))); }\n'
RUNS_THE_PROGRAM = """\
import os
import subprocess
import sys


def answer():
    return int(subprocess.check_output([os.path.join(os.path.dirname(sys.executable), "tiny")]))
"""


def with_backend(root, requirement, backend, files, tables=CPU + UNITTEST, **more):
    made = Project.tiny(root, tables, files=files, **more)
    made.replace("pyproject.toml", '"scikit-build-core"', f'"{requirement}"')
    return made.replace("pyproject.toml", "scikit_build_core.build", backend)


def meson(root, source="core.c", text="int answer(void) { return 42; }\n", dependencies="", **more):
    languages = "'c', 'fortran'" if source.endswith(".f90") else "'c'"
    build = MESON.format(languages=languages, source=source, dependencies=dependencies)
    return with_backend(root, "meson-python", "mesonpy", {"meson.build": build, source: text}, **more)


def setuptools(root, first="", requirement="setuptools", **more):
    files = {"setup.py": SETUP.format(first=first), "MANIFEST.in": "include core/*.h"}
    return with_backend(root, requirement, "setuptools.build_meta", files, **more)


def rust(root, **more):
    files = {
        "Cargo.toml": CARGO,
        "src/main.rs": RUST,
        "tiny/__init__.py": RUNS_THE_PROGRAM,
        "part/Cargo.toml": '[package]\nname = "part"\nversion = "1.0.0"\nedition = "2021"\n',
        "part/src/lib.rs": "pub fn parse(text: &str) -> i64 { text.parse().unwrap() }\n",
    }
    made = with_backend(root, "maturin", "maturin", files, **more)
    return made.append("pyproject.toml", '[tool.maturin]\nbindings = "bin"')


def with_scm(root):
    made = setuptools(root, requirement='setuptools", "setuptools-scm').write({"MANIFEST.in": ""})
    made.replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    made.append("pyproject.toml", "[tool.setuptools_scm]").commit().git("tag", "v2.5")
    return made
