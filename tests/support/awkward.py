"""Projects whose builds read things that they never declare, and the changes that a developer makes to them.

Each input has a C file of its own, so that a change to one cannot hide a stale object of another.
"""

import itertools
import os
import random
import time

from support.projects import CPU, MODULE, Project

BUILD_SYSTEMS = {
    "CMake": ("scikit-build-core", "scikit_build_core.build"),
    "setuptools": ("setuptools", "setuptools.build_meta"),
    "Meson": ("meson-python", "mesonpy"),
}
PYPROJECT = """\
[build-system]
requires = ["{}"]
build-backend = "{}"

[project]
name = "tiny"
version = "1.0"

[tool.wheelyard]
pythons = {}
environment-pass = ["GIVEN"]
"""
# Every build runs this before it compiles.
PREPARE = """\
import os, pathlib, shutil, subprocess, sys

output = pathlib.Path(sys.argv[1])
output.mkdir(parents=True, exist_ok=True)
os.chdir(os.path.dirname(os.path.abspath(__file__)))
asked = lambda *command: subprocess.check_output(command, text=True).strip()
texts = {
    "described": asked("git", "describe", "--tags", "--always", "--dirty"),
    "generated": asked("sh", "OUTSIDE/generator"),
    "given": os.environ["GIVEN"],
}
for name, text in texts.items():
    (output / name).write_text(f'#define TEXT "{text}"\\n')
if pathlib.Path("data/hidden-for").read_text() == "3.%d" % sys.version_info.minor:
    (output / "table").write_text("#define TABLE 1\\n")
if os.path.getmtime("data/message.in") > os.path.getmtime("tiny/message.py"):
    shutil.copyfile("data/message.in", "tiny/message.py")
"""
_NUMBER = "#include <{header}>\nint {name}(void) {{ return {macro}; }}\n"
_TEXT = "#include <{name}>\nconst char *{name}(void) {{ return TEXT; }}\n"
PARTS = {
    "answer": _NUMBER.format(name="answer", header="value.h", macro="VALUE"),
    "outside": _NUMBER.format(name="outside", header="outside.h", macro="OUTSIDE"),
    "linked": _NUMBER.format(name="linked", header="linked.h", macro="LINKED"),
    "table": _NUMBER.format(name="table", header="table", macro="TABLE"),
    "optional": "#if __has_include(<optional.h>)\nint optional = 2;\n#else\nint optional = 1;\n#endif\n",
    "precompiled": "int precompiled(void) { return PRECOMPILED; }\n",
    "embedded": '__asm__(".section .rodata\\n.inc" "bin \\"" DATA "/blob\\"\\n.text");\n',
    "included": '__asm__(".include \\"" DATA "/numbers\\"\\n.section .rodata\\n.long NUMBER\\n.text");\n',
    "stamped": "const char *stamped(void) { return __TIMESTAMP__ __DATE__; }\n",
    **{name: _TEXT.format(name=name) for name in ("described", "generated", "given")},
}
CMAKE = """\
cmake_minimum_required(VERSION 3.21...4.0)
project(tiny C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/prepare.py ${CMAKE_BINARY_DIR}/made COMMAND_ERROR_IS_FATAL ANY)
include(FetchContent)
FetchContent_Declare(branch GIT_REPOSITORY OUTSIDE/branch GIT_TAG main)
FetchContent_MakeAvailable(branch)
file(GLOB sources core/*.c)
add_library(core OBJECT ${sources} ${branch_SOURCE_DIR}/fetched.c)
target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR}/made first core shared OUTSIDE/sdk)
target_compile_definitions(core PRIVATE DATA="${CMAKE_SOURCE_DIR}/data")
target_precompile_headers(core PRIVATE pch/all.h)
python_add_library(_tiny MODULE module.c WITH_SOABI)
target_link_libraries(_tiny PRIVATE core)
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE ON)
install(TARGETS _tiny DESTINATION tiny)
"""
SETUP_PY = """\
import glob, os, subprocess, sys
from setuptools import Extension, setup
from setuptools.command.build import build

class Build(build):
    def run(self):
        subprocess.run([sys.executable, "prepare.py", os.path.abspath("build/made")], check=True)
        super().run()

module = Extension(
    "tiny._tiny",
    ["module.c", *sorted(glob.glob("core/*.c"))],
    include_dirs=["build/made", "first", "core", "shared", "OUTSIDE/sdk"],
    define_macros=[("DATA", '"data"')],
    extra_compile_args=["-include", "pch/all.h"],
)
setup(packages=["tiny"], ext_modules=[module], cmdclass={"build": Build})
"""
MESON = """\
project('tiny', 'c')
py = import('python').find_installation(pure: false)
made = meson.current_build_dir() / 'made'
run_command(py, 'prepare.py', made, check: true)
sources = run_command('sh', '-c', 'ls core/*.c', check: true).stdout().split()
core = static_library('core', sources, c_pch: 'pch/all.h', pic: true,
  c_args: ['-Imade', '-DDATA="../src/python/data"', '-IOUTSIDE/sdk'],
  include_directories: ['first', 'core', 'shared'])
py.extension_module('_tiny', 'module.c', link_whole: core, install: true, subdir: 'tiny')
install_subdir('tiny', install_dir: py.get_install_dir())
"""
BUILD_FILES = {
    "CMake": {"CMakeLists.txt": CMAKE},
    "setuptools": {
        "setup.py": SETUP_PY,
        "MANIFEST.in": "include *.py *.c\ngraft core\ngraft data\ngraft first\ngraft pch\ngraft shared\ngraft tiny\n",
    },
    "Meson": {"meson.build": MESON},
}


class Awkward:
    """A repository with one project in it, `made`. `changes` has a function for each kind of change."""

    def __init__(self, folder, build_system, seed, pythons):
        self.pythons = pythons
        self.seed = seed
        self.chance = chance = random.Random(seed)
        self.build_system = build_system
        self._numbers = itertools.count(chance.randrange(10**6))
        self._saved_header = None
        self.outside = Project(folder / "outside")
        self.branch = Project(folder / "outside/branch")
        self.repository = Project(folder / "repository")
        self.made = Project(folder / "repository/python")
        self.changes = {
            "a header": self._edit_header,
            "a precompiled header's macro": lambda: self._define(self.made, "pch/macros.h", "PRECOMPILED"),
            "an outside header": lambda: self._define(self.outside, "sdk/outside.h", "OUTSIDE"),
            "a header behind a link": lambda: self._define(self.repository, "shared/linked.h", "LINKED"),
            "a file that the assembler embeds": lambda: self.made.write({"data/blob": self._number()}),
            "a file that the assembler includes": self._set_assembler_constant,
            "a program of the host": lambda: self.outside.write({"generator": f"echo {self._number()}"}),
            "a passed variable": lambda: self.made.env.update(GIVEN=self._number()),
            "a fetched branch": self._move_branch,
            "a header for one Python": self._hide_for_one_python,
            "a generator's input": self._outdate_generated_file,
            "a file's time": self._touch,
            "an old file put back": self._restore_header,
            "a header that hides another": lambda: self._toggle(
                self.made, "first/value.h", "#define VALUE 5\n"
            ),
            "an outside header that appears": lambda: self._toggle(self.outside, "sdk/optional.h", ""),
            "a C file": lambda: self._toggle(self.made, "core/extra.c", "int extra = 1;\n"),
            "a Python file": lambda: self._toggle(self.made, "tiny/extra.py", "X = 1\n"),
            "an ignored file": lambda: self._toggle(self.made, "tiny/private.py", "X = 1\n"),
            "line endings": self._toggle_line_endings,
            "a commit": self.repository.commit,
            "a tag": lambda: self.repository.git("tag", "--annotate", "--message=tag", f"v{self._number()}"),
        }
        self._create()

    def _create(self):
        head = PYPROJECT.format(*BUILD_SYSTEMS[self.build_system], list(self.pythons))
        scripts = {"prepare.py": PREPARE, **BUILD_FILES[self.build_system]}
        for name, text in scripts.items():
            self.made.write({name: text.replace("OUTSIDE", str(self.outside.root))})
        self.made.write({f"core/{name}.c": text for name, text in PARTS.items()})
        self.made.write(
            {
                "noxfile.py": "import wheelyard\n\nwheelyard.register()\n",
                "pyproject.toml": head + CPU,
                "module.c": MODULE,
                "core/table": "#define TABLE 0\n",
                "first/README": "",
                "pch/all.h": '#ifndef ALL\n#define ALL\n#include <stddef.h>\n#include "macros.h"\n#endif\n',
                "tiny/__init__.py": "from ._tiny import answer\n",
                "tiny/message.py": "",
            }
        )
        self.repository.write({".gitignore": "private.py\n__pycache__\n"})
        for kind in list(self.changes)[:11]:
            self.changes[kind]()
        (self.made.root / "shared").symlink_to("../shared")
        self.repository.commit()

    def _number(self):
        return str(next(self._numbers))

    def _define(self, folder, name, macro):
        folder.write({name: f"#define {macro} {self._number()}\n"})

    def _toggle(self, folder, name, text):
        path = folder.root / name
        if path.exists():
            path.unlink()
        else:
            folder.write({name: text})

    def _set_assembler_constant(self):
        self.made.write({"data/numbers": f".set NUMBER, {self._number()}\n"})

    def _move_branch(self):
        self.branch.write({"fetched.c": f"int fetched = {self._number()};\n"}).commit()

    def _hide_for_one_python(self):
        self.made.write({"data/hidden-for": self.chance.choice([*self.pythons, "none"])})

    def _outdate_generated_file(self):
        self.made.write({"data/message.in": f"X = {self._number()}\n"})
        an_hour_ago = time.time() - 3600
        os.utime(self.made.root / "tiny/message.py", (an_hour_ago, an_hour_ago))

    def _touch(self):
        when = 1_700_000_000 + int(self._number())
        os.utime(self.made.root / "core/stamped.c", (when, when))

    def _toggle_line_endings(self):
        text = (self.made.root / "tiny/__init__.py").read_bytes()
        other = text.replace(b"\r", b"") if b"\r" in text else text.replace(b"\n", b"\r\n")
        self.made.write({"tiny/__init__.py": other})

    def _edit_header(self):
        header = self.made.root / "core/value.h"
        if header.exists():
            self._saved_header = self._saved_header or (header.read_bytes(), header.stat())
        self._define(self.made, "core/value.h", "VALUE")

    def _restore_header(self):
        if not self._saved_header:
            self._edit_header()
            return
        (data, status), self._saved_header = self._saved_header, None
        (self.made.root / "core/value.h").write_bytes(data)
        os.utime(self.made.root / "core/value.h", ns=(status.st_atime_ns, status.st_mtime_ns))
