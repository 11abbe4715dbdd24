"""Tiny real projects, and running Nox in them."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import forked_nox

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
BUILD_SH = (
    '$CC $CFLAGS -shared -fPIC -DEXTRA=${EXTRA:-0} -Icore -I"$INCLUDE" module.c core/*.c -o "$MODULE" $LIBS\n'
)
# Another `build.sh`, which calls the compiler cache's launchers as CMake does.
THROUGH_THE_LAUNCHERS = """\
for name in module core/core; do
    $CMAKE_C_COMPILER_LAUNCHER gcc -O2 -fPIC $CFLAGS -DEXTRA=0 -Icore -I"$INCLUDE" -c $name.c -o $name.o
done
gcc-ar qcs libcore.a core/core.o
$CMAKE_C_LINKER_LAUNCHER gcc -O2 -fPIC -shared module.o libcore.a -o "$MODULE" $LIBS
"""
NO_SDIST = "source.sdist = false\n"
CELL = "cp312-linux-cpu"
_TIME_LIMIT = 1200


def backends(**bodies):
    """Return tables for Linux backends that differ only in their settings, so that one run builds them all."""
    return "".join(
        f'[tool.wheelyard.linux.{name}]\nplatform = "manylinux2014_x86_64"\ndistribution = "tiny-{name}"\n{body}\n'
        for name, body in bodies.items()
    )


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


def is_running(*command):
    """Whether a process on this Linux machine has exactly this command line."""
    wanted = "".join(f"{word}\0" for word in command).encode()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cmdline").read_bytes() == wanted:
                return True
    return False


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
    def cell(self):
        (only,) = self.cells.values()
        return only

    @property
    def hits(self):
        return [cell["details"]["cache_hits"] for cell in self.cells.values()]

    @property
    def scenarios(self):
        """The result of each scenario, where `verify` tested one wheel."""
        (report,) = (report for report in self.reports if report["session"] == "verify")
        return {result["details"]["scenario"]: result for result in report["results"]}

    @property
    def built(self):
        return [name for name, cell in self.cells.items() if not cell["reused"]]

    @property
    def states(self):
        return {(check["subject"], check["check"]): check["state"] for check in self.report["checks"]}


class Wheel:
    """A wheel as it was when it was read, whatever later builds do to the wheelhouse."""

    def __init__(self, path):
        self.name = path.name
        self.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        with zipfile.ZipFile(path) as archive:
            self.members = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}

    @property
    def binaries(self):
        return {name: data for name, data in self.members.items() if data.startswith(b"\x7fELF")}

    @property
    def components(self):
        """The entries of its SBOM, by name."""
        (text,) = (data for name, data in self.members.items() if name.endswith("/sboms/wheelyard.cdx.json"))
        return {component["name"]: component for component in json.loads(text)["components"]}

    def licenses(self, component):
        """Return the names of the files that a component's entry points to, each of which must be in the wheel."""
        listed = self.components[component]["properties"]
        paths = [item["value"] for item in listed if item["name"] == "wheelyard:license-file"]
        assert all(self.members[f"tiny-1.0.dist-info/{path}"] for path in paths)
        return {path.rpartition("/")[2] for path in paths}

    def evaluate(self, expression="tiny.answer()", first="pass"):
        """Return what an expression prints on Python 3.12. The statement `first` runs before the import."""
        from wheelyard.project.config import Config
        from wheelyard.project.pythons import Python
        from wheelyard.toolchains.pinned import conda, interpreters

        python = interpreters.executable(interpreters.install(conda.Conda(Config()), Python(12)))
        with tempfile.TemporaryDirectory() as folder:
            Project(Path(folder)).write(self.members)
            code = f"{first}; import tiny; print({expression})"
            return subprocess.check_output([python, "-c", code], cwd=folder, text=True).strip()


class Project:
    def __init__(self, root):
        self.root = root
        self.launcher = []
        self.python = sys.executable
        self.env = {"WHEELYARD_ROUTE": "local"}

    @classmethod
    def tiny(cls, root, tables=CPU + UNITTEST, pythons=("3.12",), top="", files=None):
        config = f"{PYPROJECT}\n[tool.wheelyard]\npythons = {list(pythons)}\n{top}\n{tables}"
        return cls(root).write({**FILES, "pyproject.toml": config, **(files or {})})

    @classmethod
    def quick(cls, root, tables=CPU + UNITTEST, pythons=("3.12",), top="", files=None, sdist=False):
        """The tiny project, built by `build.sh` in a third of the time: one call of the compiler, and no CMake."""
        backend = Path(__file__).with_name("shell_backend.py").read_text("utf-8")
        files = {"backend.py": backend, "build.sh": BUILD_SH, **(files or {})}
        made = cls.tiny(root, tables, pythons, top if sdist else NO_SDIST + top, files)
        made.replace("pyproject.toml", '["scikit-build-core"]', "[]")
        return made.replace("pyproject.toml", '"scikit_build_core.build"', '"backend"\nbackend-path = ["."]')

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

    def depend_on(self, *requirements):
        return self.replace(
            "pyproject.toml", "dependencies = []", f"dependencies = {json.dumps(requirements)}"
        )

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

    def make_submodule(self, name, origin, tag):
        """Move a folder to a new repository at `origin`, tag that, and commit it as a submodule in the same place."""
        Project((self.root / name).rename(origin)).commit().git("tag", tag)
        self.commit().git("submodule", "add", origin, name)
        return self.commit()

    def copy(self, root, *without):
        left_out = shutil.ignore_patterns(".wheelyard", *without)
        shutil.copytree(self.root, root, symlinks=True, ignore=left_out, copy_function=_copy_with_times)
        return Project(root)

    def copy_with_neighbours(self, folder):
        """Copy the project's parent folder, for what it reaches through `..`."""
        return Project(Project(self.root.parent).copy(folder / "all").root / self.root.name)

    def _arguments(self, sessions, options):
        words = sessions.split() if sessions.startswith("-") else ["-s", *sessions.split()]
        options = options.split() if isinstance(options, str) else list(map(str, options))
        return ["--script-mode=none", *words, "--", "--json", *options]

    def _variables(self, env):
        return os.environ | {name: str(value) for name, value in (self.env | (env or {})).items()}

    def start(self, sessions, options="", env=None, **popen):
        return subprocess.Popen(
            [*self.launcher, self.python, "-m", "nox", *self._arguments(sessions, options)],
            cwd=self.root,
            env=self._variables(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            **popen,
        )

    def run(self, sessions, options="", env=None, typed=None, **popen):
        """Run Nox, whether it passes or not. `typed` is its standard input."""
        if typed is not None:
            popen["stdin"] = subprocess.PIPE
        if forked_nox.IS_AVAILABLE and not popen and not self.launcher:
            arguments = self._arguments(sessions, options)
            return Run(*forked_nox.run(arguments, self.root, self._variables(env), _TIME_LIMIT))
        child = self.start(sessions, options, env, **popen)
        stdout, stderr = child.communicate(typed, timeout=_TIME_LIMIT)
        return Run(child.returncode, stdout, stderr)

    def nox(self, sessions, options="", env=None, fails=False, **more):
        run = self.run(sessions, options, env, **more)
        assert bool(run.code) == fails, run.stderr
        assert "raised exception" not in run.stderr, run.stderr
        return run

    def build(self, options="", **more):
        return self.nox("wheels-linux", options, **more)

    @property
    def wheelhouse(self):
        return self.root / "wheelhouse"

    @property
    def wheels(self):
        return sorted(self.wheelhouse.glob("*.whl"))

    def wheel(self, pattern="*"):
        """Return the first wheel whose name, less `.whl`, matches."""
        return Wheel(min(self.wheelhouse.glob(f"{pattern}.whl")))

    def members(self):
        return self.wheel().members

    def evaluate(self, expression="tiny.answer()"):
        return self.wheel().evaluate(expression)
