"""Building one project's five wheels, by wheelyard and by what it is compared with."""

from __future__ import annotations

import functools
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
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

PLAIN, LOCAL, NINJA, FLOOR = "plain cibuildwheel", "local route", "bare Ninja", "warm floor"
COLD = "empty compiler cache"
_NO_DOWNLOADS = "FETCHCONTENT_FULLY_DISCONNECTED"
_CALL_THE_BACKEND = "import scikit_build_core.build as backend; backend.build_wheel('dist')"
_AT_A_TIME = 2  # as wheelyard builds on two cores
_MOUNTED_CACHE = "/wheelyard/cache"
_BACKEND = '[tool.wheelyard.linux.cpu]\nplatform = "manylinux2014_x86_64"\n'


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    """Empty for the example."""
    pythons: tuple[str, ...]
    core_file: str
    protobuf: bool = False
    """Whether it links protobuf, and needs nanobind. Otherwise it would download both."""


_FIVE = ("3.10", "3.11", "3.12", "3.13", "3.14")
SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject("example", "", _FIVE, "core/src/api.cpp"),
        Subject("awkward-cpp", "59", _FIVE, "src/cpu-kernels/kernel-utils.cpp"),
        Subject("onnx", "1.24.0", (*_FIVE[1:], "3.15"), "onnx/common/status.cc", protobuf=True),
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

    def _project(self, name: str) -> Path:
        subject = self._subject
        folder = sources.WORK / f"{subject.name}-{name}"
        if subject.version:
            sources.checkout(subject.name, subject.version, folder)
        else:
            sources.example(folder)
        text = (folder / "pyproject.toml").read_text("utf-8").partition("[tool.wheelyard]")[0]
        text += f"\n[tool.wheelyard]\npythons = {list(subject.pythons)}\n"
        text += f'environment.CMAKE_GENERATOR = "Ninja"\ndefines.{_NO_DOWNLOADS} = true\n{_BACKEND}'
        if subject.protobuf:
            archive = _protobuf()[1]
            text = text.replace(
                'requires = ["scikit-build-core', 'requires = ["nanobind", "scikit-build-core', 1
            )
            text += f'[tool.wheelyard.dependencies.protobuf]\narchive = "{archive}"\nsha256 = "{files.sha256(archive)}"\n'
        files.write_text(folder / "pyproject.toml", text)
        files.write_text(folder / "noxfile.py", sources.NOXFILE)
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

    def wheelyard(self, route: str, *, with_floors: bool = False) -> Iterator[Row]:
        """The floors use the trees and the environments that the local route leaves."""
        name = f"{route} route"
        self._warm_up(route)
        folder = self._project(route)

        def from_empty_cache(number: int) -> float:
            self._env = _empty_compiler_cache()
            files.remove(folder / ".wheelyard")
            return self._build(folder, route)

        def in_fresh_clone(number: int) -> float:
            clone = files.empty_folder(folder.with_name(f"{folder.name}-clone-{number}"))
            process.run(["git", "clone", "--quiet", folder, clone])
            return self._build(clone, route)

        def after_an_edit(number: int) -> float:
            self._edit_core(folder)
            return self._build(folder, route)

        yield name, COLD, timing.median(from_empty_cache)
        yield name, "nothing changed", timing.median(lambda _: self._build(folder, route))
        yield name, "fresh clone", timing.median(in_fresh_clone)
        yield name, "one core file edited", timing.median(after_an_edit)
        if with_floors:
            # An abi3 wheel serves later Pythons too, so no floor builds for those.
            pythons = sorted(wheel.name.split("-")[2] for wheel in folder.glob("wheelhouse/*.whl"))
            cells = [WorkTree(folder / f".wheelyard/cells/{python}-linux-cpu") for python in pythons]
            for tree in cells:
                tree.take_out()
            yield NINJA, COLD, timing.median(lambda _: _bare_ninja(cells, self._dependency_variables()))
            yield from self._warm_floor(folder, cells)

    def _dependency_variables(self) -> dict[str, str]:
        if not self._subject.protobuf:
            return {}
        prefix = _protobuf()[0]
        return {"CMAKE_PREFIX_PATH": str(prefix), "CPLUS_INCLUDE_PATH": str(prefix / "include")}

    def _warm_floor(self, project: Path, cells: Sequence[WorkTree]) -> Iterator[Row]:
        """The build backend alone, with ccache's defaults. Its environment and its copy of the source are ready."""
        floor = files.empty_folder(sources.WORK / "floor")
        ccache = str(conda.Conda(Config()).install(conda.programs("ccache")) / "bin/ccache")

        def build(cell: WorkTree) -> None:
            top = floor / cell.folder.name
            compilers = Path(cell.cached("CMAKE_CXX_COMPILER")).parent
            path = [cell.folder / "env/bin", compilers, *pypi.cmake_folders({}), "/usr/bin", "/bin"]
            env = self._dependency_variables() | {
                "PATH": ":".join(map(str, path)),
                "CMAKE_ARGS": f"-D{_NO_DOWNLOADS}=ON",
                "CMAKE_BUILD_PARALLEL_LEVEL": str(host.cpus()),
                "CMAKE_C_COMPILER_LAUNCHER": ccache,
                "CMAKE_CXX_COMPILER_LAUNCHER": ccache,
                "CCACHE_DIR": str(floor / "ccache"),
                "CCACHE_BASEDIR": str(top),
                "SKBUILD_BUILD_DIR": str(top / "build"),
            }
            process.run(["python", "-c", _CALL_THE_BACKEND], cwd=top / "src", env=env)

        def build_all(groups: Sequence[Sequence[WorkTree]]) -> float:
            for cell in cells:
                top = files.empty_folder(floor / cell.folder.name)
                process.run(["git", "clone", "--quiet", project, top / "src"])
            time.sleep(1)  # ccache's direct mode refuses files that are newer
            started = time.monotonic()
            for group in groups:
                process.map_in_threads(build, group, _AT_A_TIME)
            return time.monotonic() - started

        yield "the backend with ccache", COLD, build_all([cells[:1], cells[1:]])
        yield FLOOR, "nothing changed", timing.median(lambda _: build_all([cells]))

    def _edit_core(self, folder: Path) -> None:
        sources.append(folder / self._subject.core_file, f"int edit_{uuid.uuid4().hex} = 1;")

    def cibuildwheel(self, *, ccache: bool) -> Iterator[Row]:
        """Its fastest documented settings, with no tests or audit, in the image that has wheelyard's compiler."""
        subject = self._subject
        self._warm_up("cibuildwheel")
        folder, mounts = self._project("plain"), [f"--volume={cache.root()}:{_MOUNTED_CACHE}"]
        variables = {
            "CMAKE_BUILD_PARALLEL_LEVEL": str(host.cpus()),
            "CMAKE_ARGS": f"-D{_NO_DOWNLOADS}=ON",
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
        # The image has no other Pythons. cibuildwheel would build nothing for onnx's newest, which abi3 serves.
        pythons = [python.replace(".", "") for python in subject.pythons if python in _FIVE]
        env = {
            "CIBW_BUILD": " ".join(f"cp{python}-manylinux_x86_64" for python in pythons),
            "CIBW_CONTAINER_ENGINE": f"{engine.find().name}; create_args: {shell.words(*mounts)}",
            "CIBW_ENVIRONMENT_LINUX": " ".join(f'{name}="{value}"' for name, value in variables.items()),
            "CIBW_MANYLINUX_X86_64_IMAGE": sources.IMAGE,
            "CIBW_BUILD_FRONTEND": "build[uv]",
            "CIBW_DEPENDENCY_VERSIONS": "latest",
            "CIBW_TEST_SKIP": "*",
            "CIBW_AUDIT_COMMAND": "",
        }
        command = pypi.install("cibuildwheel", {}).module("cibuildwheel")

        def build() -> float:
            files.remove(folder / "wheelhouse")
            took = timing.seconds(command, folder, os.environ | env)
            assert list(folder.glob("wheelhouse/*.whl"))
            return took

        def from_empty_cache(number: int) -> float:
            files.empty_folder(objects)
            return build()

        def after_an_edit(number: int) -> float:
            self._edit_core(folder)
            return build()

        name = "cibuildwheel with ccache" if ccache else PLAIN
        yield name, COLD, timing.median(from_empty_cache)
        if ccache:  # it copies the project into a new container, so a fresh clone is no other case
            yield name, "nothing changed", timing.median(lambda _: build())
            yield name, "one core file edited", timing.median(after_an_edit)


def _bare_ninja(cells: Sequence[WorkTree], variables: Mapping[str, str]) -> float:
    """Ninja alone, in the configured trees: everything for one Python, and what includes Python.h for the rest."""
    ninja = pypi.cmake_folders({})[1] / "ninja"
    trees = [cell.build for cell in cells]
    for cell in cells:  # CMake has written the cache's launchers into Ninja's commands
        for launcher in ("cache/launcher", "lto/launcher"):
            files.write_text(cell.folder / launcher, shell.script('exec "$@"'), executable=True)
    for tree in trees:
        listing = process.run([ninja, "-t", "deps"], cwd=tree, capture=True).text
        if not listing:
            raise WheelyardError(f"Ninja knows of no compilation in {tree}")
        for entry in listing.split("\n\n"):
            if tree == trees[0] or re.search(r"/Python\.h$", entry, re.MULTILINE):
                files.remove(tree / entry.partition(": #deps")[0])
    started = time.monotonic()
    process.map_in_threads(
        lambda tree: process.run([ninja, f"-j{host.cpus()}"], cwd=tree, env={**os.environ, **variables}),
        trees,
        _AT_A_TIME,
    )
    return time.monotonic() - started
