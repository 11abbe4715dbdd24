"""Building one project's five wheels, by wheelyard and by what it is compared with."""

from __future__ import annotations

import functools
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks import sources, timing
from benchmarks.timing import Row
from wheelyard.base import archives, cache, files, host, process, shell
from wheelyard.base.errors import WheelyardError
from wheelyard.building import routes
from wheelyard.project.config import Config
from wheelyard.toolchains import dependencies, engine
from wheelyard.toolchains.pinned import conda, pypi
from wheelyard.toolchains.worktree import WorkTree

PLAIN = "plain cibuildwheel"
_MOUNTED_CACHE = "/wheelyard/cache"
_BACKEND = '[tool.wheelyard.linux.cpu]\nplatform = "manylinux2014_x86_64"\n'


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    pythons: tuple[str, ...]
    core_file: str
    version_file: str
    """Empty if the version comes from git."""
    protobuf: bool = False
    """Whether it links protobuf, whose headers it expects on the compiler's own search path."""


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject(
            "awkward-cpp",
            "59",
            ("3.10", "3.11", "3.12", "3.13", "3.14"),
            "src/cpu-kernels/kernel-utils.cpp",
            "pyproject.toml",
        ),
        Subject("spglib", "2.8.0", ("3.11", "3.12", "3.13", "3.14"), "src/mathfunc.c", ""),
        Subject(
            "onnx",
            "1.16.2",
            ("3.9", "3.10", "3.11", "3.12", "3.13"),
            "onnx/common/status.cc",
            "VERSION_NUMBER",
            protobuf=True,
        ),
    )
}


@functools.cache
def _protobuf() -> tuple[Path, Path]:
    """The one build of protobuf that every way links: its prefix, and an archive of that."""
    folder = files.empty_folder(sources.WORK / "protobuf")
    files.write_text(folder / "pyproject.toml", _BACKEND + sources.dependency_table("protobuf"))
    run = sources.run_in(folder)
    plan = run.plan
    (builder,) = routes.builders(run, plan.cells[0])
    prefix = dependencies.prepare(run, plan.cells[0], builder)["protobuf"]
    archives.pack(
        prefix, folder / "protobuf.tar.gz", "protobuf", [n for n in files.sizes(prefix) if "/" in n]
    )
    return prefix, folder / "protobuf.tar.gz"


def _mounted(path: Path) -> str:
    """Where plain cibuildwheel's container sees something in wheelyard's cache."""
    return f"{_MOUNTED_CACHE}/{path.relative_to(cache.root())}"


def _empty_compiler_cache() -> dict[str, str]:
    """The compiler cache is kept apart for each epoch, so a new one finds it empty."""
    return {"SOURCE_DATE_EPOCH": str(int(time.time()))}


class Comparison:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._env = _empty_compiler_cache()

    def _project(self, name: str, pythons: tuple[str, ...] = ()) -> Path:
        subject = self._subject
        folder = sources.checkout(subject.name, subject.version, sources.WORK / f"{subject.name}-{name}")
        files.write_text(folder / "noxfile.py", sources.NOXFILE)
        table = f"[tool.wheelyard]\npythons = {list(pythons or subject.pythons)}\n"
        table += 'environment.CMAKE_GENERATOR = "Ninja"\n'
        table += _BACKEND
        if subject.protobuf:
            archive = _protobuf()[1]
            table += f'[tool.wheelyard.dependencies.protobuf]\narchive = "{archive}"\nsha256 = "{files.sha256(archive)}"\n'
        sources.append(folder / "pyproject.toml", table)
        sources.commit(folder)  # so that its sdist is made, as a checkout's is
        return folder

    def _build(self, folder: Path, route: str, *more: str, timed: bool = True) -> float:
        options = ["--route", route, "--image", sources.IMAGE, *more]
        took, (report,) = sources.nox(
            folder, "-s", "wheels-linux", "--", *options, env=self._env if timed else {}
        )
        if not report["passed"]:
            raise WheelyardError(f"the build failed: see {folder}.log")
        return took

    def _warm_up(self, route: str) -> None:
        """Install toolchains and native dependencies, by building a project that has nothing else."""
        folder = files.empty_folder(sources.WORK / "warm-up")
        real = self._project("warm-up")
        own = (real / "pyproject.toml").read_text("utf-8")
        head = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
        head += '[project]\nname = "empty"\nversion = "1"\n'
        files.write_text(folder / "pyproject.toml", head + own[own.index("[tool.wheelyard]") :])
        files.write_text(folder / "empty.c", "int empty;\n")
        cmake = "cmake_minimum_required(VERSION 3.21)\nproject(empty C)\nadd_library(empty MODULE empty.c)\n"
        files.write_text(folder / "CMakeLists.txt", cmake + "install(TARGETS empty DESTINATION .)\n")
        files.copy(real / "noxfile.py", folder / "noxfile.py")
        self._build(folder, route, timed=False)

    def wheelyard(self, route: str) -> Iterator[Row]:
        """The cibuildwheel route leaves out the cases that differ from an edit only in what is compiled."""
        name = f"wheelyard, {route} route"
        self._warm_up(route)
        folder = self._project(route)

        def after(change: Callable[[Path, int], None], *options: str) -> float:
            def measure(number: int) -> float:
                change(folder, number)
                return self._build(folder, route, *options)

            return timing.median(measure)

        def from_empty_cache(number: int) -> float:
            self._env = _empty_compiler_cache()
            files.remove(folder / ".wheelyard")
            return self._build(folder, route)

        def in_fresh_clone(number: int) -> float:
            clone = files.empty_folder(folder.with_name(f"{folder.name}-clone"))
            process.run(["git", "clone", "--quiet", folder, clone])
            return self._build(clone, route)

        yield name, "empty compiler cache", timing.median(from_empty_cache)
        if route == "local":
            headers = (
                {"CPLUS_INCLUDE_PATH": str(_protobuf()[0] / "include")} if self._subject.protobuf else {}
            )
            yield "bare Ninja", "empty compiler cache", timing.median(lambda _: _floor(folder, headers))
        yield name, "nothing changed", timing.median(lambda _: self._build(folder, route))
        yield name, "nothing changed, --reuse", timing.median(lambda _: self._build(folder, route, "--reuse"))
        yield name, "fresh clone", timing.median(in_fresh_clone)
        yield name, "one core file edited", after(self._edit_core)
        if route == "local":
            yield name, "one core file edited, --incremental", after(self._edit_core, "--incremental")
            yield name, "a header added", after(self._add_header)
            if self._subject.version_file:
                yield name, "the version raised", after(self._raise_version)

    def _edit_core(self, folder: Path, number: int) -> None:
        sources.append(folder / self._subject.core_file, f"int edit_{uuid.uuid4().hex} = {number};")

    def _add_header(self, folder: Path, number: int) -> None:
        core_file = folder / self._subject.core_file
        files.write_text(core_file.with_name(f"added_{number}.h"), f"int added_{number} = 1;\n")
        sources.append(core_file, f'#include "added_{number}.h"')

    def _raise_version(self, folder: Path, number: int) -> None:
        file, version = folder / self._subject.version_file, self._subject.version
        pattern = rf"{re.escape(version)}(\.\d+)?"
        files.write_text(file, re.sub(pattern, f"{version}.{number}", file.read_text("utf-8"), count=1))

    def cibuildwheel(self, *, ccache: bool) -> Iterator[Row]:
        """Its fastest documented settings, with no tests, in the image that has wheelyard's compiler."""
        subject = self._subject
        self._warm_up("cibuildwheel")
        folder, mounts = self._project("plain"), [f"--volume={cache.root()}:{_MOUNTED_CACHE}"]
        variables = {
            "CMAKE_BUILD_PARALLEL_LEVEL": str(host.cpus()),
            "CMAKE_GENERATOR": "Ninja",
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            "UV_CACHE_DIR": f"{_MOUNTED_CACHE}/uv-containers",
        }
        # The image has no Ninja, and setuptools does not ask for one.
        programs = ["$PATH", _mounted(pypi.cmake_folders({})[1])]
        if subject.protobuf:
            prefix = _mounted(_protobuf()[0])
            variables["CMAKE_PREFIX_PATH"] = prefix
            variables["CPLUS_INCLUDE_PATH"] = f"{prefix}/include"
            programs.append(f"{prefix}/bin")
        variables["PATH"] = ":".join(programs)
        objects = sources.WORK / "ccache"
        if ccache:
            program = conda.Conda(Config()).install(conda.programs("ccache"))
            mounts.append(f"--volume={objects}:/ccache")
            variables |= {
                f"CMAKE_{language}_COMPILER_LAUNCHER": _mounted(program / "bin/ccache")
                for language in ("C", "CXX")
            }
            variables |= {"CCACHE_DIR": "/ccache", "CCACHE_BASEDIR": "/tmp", "CCACHE_NOHASHDIR": "1"}
        env = {
            "CIBW_BUILD": " ".join(
                f"cp{python.replace('.', '')}-manylinux_x86_64" for python in subject.pythons
            ),
            "CIBW_CONTAINER_ENGINE": f"{engine.find().name}; create_args: {shell.words(*mounts)}",
            "CIBW_ENVIRONMENT_LINUX": " ".join(f'{name}="{value}"' for name, value in variables.items()),
            "CIBW_MANYLINUX_X86_64_IMAGE": sources.IMAGE,
            "CIBW_BUILD_FRONTEND": "build[uv]",
            "CIBW_DEPENDENCY_VERSIONS": "latest",
            "CIBW_TEST_SKIP": "*",
        }
        command = pypi.install("cibuildwheel", {}).module("cibuildwheel")

        def build() -> float:
            files.remove(folder / "wheelhouse")
            took = timing.seconds(command, folder, os.environ | env)
            assert len(list(folder.glob("wheelhouse/*.whl"))) == len(subject.pythons)
            return took

        def from_empty_cache(number: int) -> float:
            files.empty_folder(objects)
            return build()

        def after_an_edit(number: int) -> float:
            self._edit_core(folder, number)
            return build()

        name = "cibuildwheel with ccache" if ccache else PLAIN
        yield name, "empty compiler cache", timing.median(from_empty_cache)
        if ccache:
            yield name, "one core file edited", timing.median(after_an_edit)


def _floor(project: Path, variables: Mapping[str, str]) -> float:
    """Ninja alone, in the configured trees: everything for one Python, and what includes Python.h for the rest."""
    ninja = pypi.cmake_folders({})[1] / "ninja"
    cells = sorted(project.glob(".wheelyard/cells/*"))
    for cell in cells:
        WorkTree(cell).take_out()
    trees = [min(cell.rglob("build.ninja"), key=lambda path: len(path.parts)).parent for cell in cells]
    for tree in trees:
        listing = process.run([ninja, "-t", "deps"], cwd=tree, capture=True).text
        if not listing:
            raise WheelyardError(f"Ninja knows of no compilation in {tree}")
        for entry in listing.split("\n\n"):
            if tree == trees[0] or re.search(r"/Python\.h$", entry, re.MULTILINE):
                files.remove(tree / entry.partition(": #deps")[0])
    started = time.monotonic()
    process.map_in_threads(
        lambda tree: process.run(
            [ninja, f"-j{host.cpus()}"], cwd=tree, env={**os.environ, **variables, "CCACHE_DISABLE": "1"}
        ),
        trees,
        2,
    )
    return time.monotonic() - started
