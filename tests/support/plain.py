"""The reference: the project's build backend, called in a `cp -a` of the checkout, with no cache.

Of wheelyard it uses only the installed compiler, CMake and Python.
"""

import io
import os
import subprocess
import zipfile

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from uv import find_uv_bin

from wheelyard.base import archives
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.gcc import Gcc
from wheelyard.toolchains.pinned import conda, pypi, uv
from wheelyard.toolchains.pinned.toolbox import Toolbox

PLATFORM = "manylinux2014_x86_64"


def compilers():
    """Return the folder with the local route's `gcc` and `g++`."""
    return Gcc(conda.Conda(Config()), Platform.parse(PLATFORM), conda.GCC)._wrappers()


class PlainBuilder:
    def __init__(self, folder, requirements):
        self._folder = folder
        self._requirements = requirements
        self._toolbox = Toolbox(Config())
        self._path = [compilers(), *self._toolbox.cmake_folders(), "/usr/bin", "/bin"]

    def build(self, checkout, project, python, backend, folder, variables):
        """Gives the wheel. `project` is the project's path within the checkout, and `folder` is new."""
        folder.mkdir(parents=True)
        subprocess.run(["cp", "-a", checkout, folder / "src"], check=True)
        subprocess.run(["git", "clean", "-dffqX"], cwd=folder / "src", check=True)
        programs = self._environment(python) / "bin"
        env = {
            "PATH": os.pathsep.join(map(str, [programs, *self._path])),
            "CC": "gcc",
            "SOURCE_DATE_EPOCH": str(archives.epoch()),
            "WHEELYARD_TREE": str(folder),  # the compiler's -ffile-prefix-map
            **variables,
        }
        settings = None if backend.startswith("setuptools") else {"build-dir": str(folder / "build")}
        code = f"import {backend} as backend; backend.build_wheel({str(folder)!r}, {settings!r})"
        command = [programs / "python", "-c", code]
        done = subprocess.run(command, cwd=folder / "src" / project, env=env, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr
        (wheel,) = folder.glob("*.whl")
        return wheel

    def _environment(self, python):
        folder = self._folder / python
        if not folder.exists():
            interpreter = self._toolbox.interpreter(Python.parse(python))
            subprocess.run([find_uv_bin(), "venv", "--quiet", f"--python={interpreter}", folder], check=True)
            uv.run("pip", "install", f"--python={folder}", *self._requirements, what="installing")
        return folder


def contents(wheel):
    """What a user gets: each file's bytes and, for a binary, those of each section that is loaded."""
    found = {"version": wheel.name.split("-")[1]}
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith("/") or ".dist-info/" in name:
                continue
            data = archive.read(name)
            if not data.startswith(b"\x7fELF"):
                found[name] = data
                continue
            for section in ELFFile(io.BytesIO(data)).iter_sections():
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section.name != ".note.gnu.build-id":
                    found[f"{name} {section.name}"] = section.data()
    return found


def cmake(*arguments, cwd):
    folders = pypi.cmake_folders({})
    env = os.environ | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}
    return subprocess.check_output([folders[0] / "cmake", *arguments], cwd=cwd, env=env, text=True)
