"""Projects whose builds read things that they never declare, and the changes that a developer makes to them.

Each part adds a number to `tiny.answer()`, so any part that is stale shows in the wheel's bytes.
"""

import gzip
import os

from support import wheels
from support.projects import CMAKE, CPU, FILES, PYPROJECT, Project, presets

SETUP_PY = """
import subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def run(self):
        subprocess.run(["cmake", "-S.", "-Bbuild"], check=True)
        subprocess.run(["cmake", "--build", "build", "--target", "core"], check=True)
        super().run()

module = Extension("tiny._tiny", ["module.c"], extra_objects=["build/libcore.a"])
setup(packages=["tiny"], ext_modules=[module], cmdclass={"build_ext": Build})
"""
CORE = """\
#include <value.h>
#include <more.h>
#include <fetched.h>
#include <generated.h>
#include <outside.h>
#if __has_include("optional.h")
#include "optional.h"
#else
#define OPTIONAL 0
#endif
int answer(void) { return VALUE + EXTRA + MORE + FETCHED + GENERATED + OUTSIDE + OPTIONAL + READ + CHECKED + GIVEN; }
"""
READS = """
find_path(MORE more.h REQUIRED)
include(FetchContent)
FetchContent_Declare(vendor URL ${CMAKE_SOURCE_DIR}/vendor.tar.gz)
FetchContent_MakeAvailable(vendor)
file(STRINGS data/read.txt read)
include(CheckSymbolExists)
check_symbol_exists(FAST ${CMAKE_SOURCE_DIR}/data/feature.h HAVE_FAST)
add_custom_command(OUTPUT generated.h COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/data/template.txt generated.h)
target_sources(core PRIVATE generated.h)
target_include_directories(core PRIVATE ${MORE} ${vendor_SOURCE_DIR} ${CMAKE_BINARY_DIR} ${SDK})
if(SKBUILD)
  set_target_properties(core _tiny PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
target_compile_definitions(core PRIVATE READ=${read} CHECKED=$<BOOL:${HAVE_FAST}> GIVEN=$ENV{MAX_TOKENS})
"""
BUILD_BACKENDS = ("scikit-build-core", "setuptools")


class Awkward:
    """One project with every such part. `changes` has a function for each kind of change."""

    def __init__(self, root, build_backend, chance):
        self.chance = chance
        self._saved_header = None
        self._numbers = iter(chance.sample(range(10, 9999), 99))
        self.changes = {
            "FetchContent's archive": self._replace_fetched_archive,
            "a file that configuring reads": lambda: self.made.write({"data/read.txt": str(self._number())}),
            "a header that a check reads": self._toggle_feature,
            "a generator's undeclared input": lambda: self._define("data/template.txt", "GENERATED"),
            "an outside header": lambda: self._define("../sdk/outside.h", "OUTSIDE"),
            "a passed variable": lambda: self.made.env.update(MAX_TOKENS=str(self._number())),
            "a dependency": self._replace_dependency,
            "a header": self._edit_header,
            "the core": lambda: self.made.replace(self._core(), "return ", f"return {self._number()} + "),
            "an old file put back": self._restore_header,
            "a header that hides another": lambda: self._toggle("first/value.h", "#define VALUE 5\n"),
            "an outside header that hides none": lambda: self._toggle(
                "../sdk/optional.h", "#define OPTIONAL 3\n"
            ),
            "a C file": lambda: self._toggle("core/extra.c", "int extra = 1;\n"),
            "a Python file": lambda: self._toggle("tiny/extra.py", ""),
            "a rename": lambda: (root / self._core()).rename(root / f"core/core{self._number()}.c"),
            "a define": self._toggle_define,
            "the preset": self._change_preset,
            "a branch": self._switch_branch,
        }
        self.made = Project(root).write(self._files(root, build_backend))
        for kind in list(self.changes)[:7]:
            self.changes[kind]()
        self.made.commit()

    def _files(self, root, build_backend):
        head, files = PYPROJECT, {}
        if build_backend == "setuptools":
            head = head.replace("scikit-build-core", "setuptools").replace(
                "scikit_build_core.build", "setuptools.build_meta"
            )
            files = {
                "setup.py": SETUP_PY,
                "MANIFEST.in": "include *.txt *.c *.gz\ngraft core\ngraft data\ngraft first\n",
            }
        table = f"""
[tool.wheelyard]
pythons = ["3.12"]
environment-pass = ["MAX_TOKENS", "CCACHE_DIR"]
dependencies.more = {{ archive = "../more.zip", sha256 = "{"0" * 64}" }}
{CPU}preset = "release"
defines.SDK = "{root.parent}/sdk"
"""
        files |= {"pyproject.toml": head + table, "CMakePresets.json": presets(), "data/feature.h": ""}
        return FILES | files | {"CMakeLists.txt": CMAKE + READS, "core/core.c": CORE}

    def _number(self):
        return next(self._numbers)

    def _core(self):
        return next(self.made.root.glob("core/core*.c")).relative_to(self.made.root).as_posix()

    def _define(self, file, name):
        self.made.write({file: f"#define {name} {self._number()}\n"})

    def _toggle(self, name, text):
        path = self.made.root / name
        if path.exists():
            path.unlink()
        else:
            self.made.write({name: text})

    def _toggle_feature(self):
        self.made.write({"data/feature.h": "" if self.made.read("data/feature.h") else "#define FAST 1\n"})

    def _toggle_define(self):
        line = "defines.EXTRA = 7\n"
        text = self.made.read("pyproject.toml")
        self.made.write({"pyproject.toml": text.replace(line, "") if line in text else text + line})

    def _replace_fetched_archive(self):
        archive = wheels.tarred({"fetched.h": f"#define FETCHED {self._number()}\n", "README": ""})
        self.made.write({"vendor.tar.gz": gzip.compress(archive, mtime=0)})

    def _replace_dependency(self):
        archive = wheels.zipped({"include/more.h": f"#define MORE {self._number()}", "README": ""})
        old = self.made.read("pyproject.toml").split('sha256 = "')[1][:64]
        self.made.write({"../more.zip": archive}).replace("pyproject.toml", old, wheels.sha256(archive))

    def _edit_header(self):
        header = self.made.root / "core/value.h"
        self._saved_header = self._saved_header or (header.read_bytes(), header.stat())
        self._define("core/value.h", "VALUE")

    def _restore_header(self):
        if not self._saved_header:
            self._edit_header()
        (data, status), self._saved_header = self._saved_header, None
        (self.made.root / "core/value.h").write_bytes(data)
        os.utime(self.made.root / "core/value.h", ns=(status.st_atime_ns, status.st_mtime_ns))

    def _change_preset(self):
        variables = self.chance.choice([{"EXTRA": "3"}, {"CMAKE_BUILD_TYPE": "MinSizeRel"}])
        self.made.write({"CMakePresets.json": presets(**variables)})

    def _switch_branch(self):
        self._edit_header()
        self.made.commit().git("checkout", "--quiet", "-B", f"b{self._number()}")
        self.made.git("checkout", "HEAD~1", "--", "core/value.h")
