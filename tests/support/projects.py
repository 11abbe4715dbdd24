"""Tiny real projects, and running Nox in them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PYPROJECT = """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
name = "tiny"
version = "1.0"
readme = { text = "Tiny.", content-type = "text/markdown" }
requires-python = ">=3.8"
dependencies = []
"""
LINUX = 'linux.cpu.platform = "manylinux_2_28_x86_64"\n'  # the default backend would be the host's
CPU = '[tool.wheelyard.linux.cpu]\nplatform = "manylinux2014_x86_64"\n'
CMAKE = """\
cmake_minimum_required(VERSION 3.21...4.0)
project(tiny C)
set(EXTRA 0 CACHE STRING "")
file(GLOB sources core/*.c)
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC first core)
target_compile_definitions(core PRIVATE EXTRA=${EXTRA})
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  if(SKBUILD_SABI_COMPONENT)
    set(abi USE_SABI 3.12)
  endif()
  python_add_library(_tiny MODULE module.c WITH_SOABI ${abi})
  target_link_libraries(_tiny PRIVATE core)
  install(TARGETS _tiny DESTINATION tiny)
else()
  enable_testing()
  add_executable(check check.c)
  target_link_libraries(check core)
  add_test(NAME check COMMAND check)
  install(TARGETS core)
endif()
"""
MODULE = """\
#include <Python.h>
int answer(void);
static PyObject *call(PyObject *self, PyObject *none) { return PyLong_FromLong(answer()); }
static PyMethodDef methods[] = {{"answer", call, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_tiny", NULL, 0, methods, slots};
PyMODINIT_FUNC PyInit__tiny(void) { return PyModuleDef_Init(&module); }
"""
TEST = """\
import os
import unittest

import tiny


class Test(unittest.TestCase):
    def test_answer(self):
        self.assertGreater(tiny.answer(), 0)
        self.assertNotIn("TINY_FAILS", os.environ)
"""
UNITTEST = '[tool.wheelyard.verify]\ncommand = "python -m unittest discover -s {project}/tests"\n'
FILES = {
    "noxfile.py": "import wheelyard\n\nwheelyard.register()\n",
    "CMakeLists.txt": CMAKE,
    "module.c": MODULE,
    "check.c": "int answer(void);\nint main(void) { return answer() > 0 ? 0 : 1; }\n",
    "core/core.c": "#include <value.h>\nint answer(void) { return VALUE + EXTRA; }\n",
    "core/value.h": "#define VALUE 42\n",
    "tiny/__init__.py": "from ._tiny import answer\n",
    "tests/test_tiny.py": TEST,
}


def presets(**variables):
    release = {"name": "release", "binaryDir": "${sourceDir}/build", "cacheVariables": variables}
    return json.dumps({"version": 6, "configurePresets": [release]})


def empty_compiler_cache():
    """Objects are kept apart for each epoch."""
    return {"SOURCE_DATE_EPOCH": 1700000000 + int.from_bytes(os.urandom(3))}


def need(found, what):
    """A missing tool is a skip on a laptop, and a failure in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; .ci/run installs it")
    return found


def program(name):
    return need(shutil.which(name), name)


def stand_in(image):
    """One of those that scripts/stand_ins builds."""
    need(subprocess.run([program("podman"), "image", "exists", image]).returncode == 0, f"the image {image}")
    return image


def _copy_with_times(source, target):
    """`shutil.copy2` calls a Windows function that Wine 8 lacks."""
    shutil.copyfile(source, target)
    shutil.copystat(source, target)


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def reports(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def report(self):
        return self.reports[-1]

    @property
    def cells(self):
        return {cell["subject"]: cell for cell in self.reports[0]["cells"]}

    @property
    def built(self):
        return [name for name, cell in self.cells.items() if not cell["reused"]]

    @property
    def states(self):
        return {(check["subject"], check["check"]): check["state"] for check in self.report["checks"]}


class Project:
    def __init__(self, root):
        self.root = root
        self.launcher = []
        self.env = {"WHEELYARD_ROUTE": "local"}

    @classmethod
    def tiny(cls, root, tables=CPU + UNITTEST, pythons=("3.12",), top="", files=None):
        config = f"{PYPROJECT}\n[tool.wheelyard]\npythons = {list(pythons)}\n{top}\n{tables}"
        return cls(root).write({**FILES, "pyproject.toml": config, **(files or {})})

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return self

    def read(self, name):
        return (self.root / name).read_text("utf-8")

    def append(self, name, text):
        return self.write({name: f"{self.read(name)}\n{text}\n"})

    def replace(self, name, old, new):
        assert old in self.read(name)
        return self.write({name: self.read(name).replace(old, new)})

    def git(self, *arguments, date="2026-03-04T23:30:00-05:00"):
        who = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "protocol.file.allow=always",
        ]
        env = os.environ | {"GIT_COMMITTER_DATE": date, "GIT_AUTHOR_DATE": date}
        return subprocess.check_output(
            ["git", *who, *map(str, arguments)], cwd=self.root, env=env, text=True
        ).strip()

    def commit(self, **when):
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=change", **when)
        return self

    def copy(self, root, *without):
        left_out = shutil.ignore_patterns(".wheelyard", *without)
        shutil.copytree(self.root, root, symlinks=True, ignore=left_out, copy_function=_copy_with_times)
        return Project(root)

    def start(self, sessions, options="", env=None, **popen):
        words = sessions.split() if sessions.startswith("-") else ["-s", *sessions.split()]
        options = options.split() if isinstance(options, str) else list(map(str, options))
        command = [
            *self.launcher,
            sys.executable,
            "-m",
            "nox",
            "--script-mode=none",
            *words,
            "--",
            "--json",
            *options,
        ]
        variables = os.environ | self.env | {name: str(value) for name, value in (env or {}).items()}
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "replace",
        }
        return subprocess.Popen(command, cwd=self.root, env=variables, **pipes, **popen)

    def nox(self, sessions, options="", env=None, fails=False, typed=None, **popen):
        """`typed` is its standard input."""
        if typed is not None:
            popen["stdin"] = subprocess.PIPE
        child = self.start(sessions, options, env, **popen)
        stdout, stderr = child.communicate(typed, timeout=1200)
        run = Run(child.returncode, stdout, stderr)
        assert bool(run.code) == fails, stderr
        assert "raised exception" not in stderr, stderr
        return run

    def build(self, options="", **more):
        return self.nox("wheels-linux", options, **more)

    @property
    def wheelhouse(self):
        return self.root / "wheelhouse"

    @property
    def wheels(self):
        return sorted(self.wheelhouse.glob("*.whl"))

    def members(self, wheel=None):
        with zipfile.ZipFile(wheel or self.wheels[0]) as archive:
            return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}

    def evaluate(self, expression="tiny.answer()", wheel=None):
        """What the built wheel answers, on Python 3.12."""
        from wheelyard.project.config import Config
        from wheelyard.project.pythons import Python
        from wheelyard.toolchains.pinned import conda, interpreters

        folder = self.root.parent / f"{self.root.name}-unpacked"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.unpack_archive(wheel or self.wheels[0], folder, "zip")
        python = interpreters.executable(interpreters.install(conda.Conda(Config()), Python(12)))
        return subprocess.check_output(
            [python, "-c", f"import tiny; print({expression})"], cwd=folder, text=True
        ).strip()
