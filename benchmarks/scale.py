"""Projects of ten times the usual size: many cells, many files, one large file and one long line."""

from __future__ import annotations

import statistics
import sys
import time
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import sources, timing
from benchmarks.timing import Row
from wheelyard.base import files, process
from wheelyard.project.cells import Backend
from wheelyard.project.pythons import DEFAULT_PYTHONS
from wheelyard.records import step_keys
from wheelyard.records.record import VerifyRecord, WheelRecord
from wheelyard.records.run import Run
from wheelyard.verify import subjects

_WITH_PEAK = """
import atexit, resource, nox
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
nox.main()
"""
_PYPROJECT = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "wide"
version = "1"
[tool.scikit-build]
wheel.py-api = "py3"
sdist.exclude = ["unpacked-data"]
[tool.wheelyard]
route = "local"
audit.accept = ["pypi-refuses"] # the large file is all zeros, which compress too well
verify.command = "python -m unittest discover -s {project}/tests"
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(wide C)
add_library(wide MODULE wide.c)
install(TARGETS wide DESTINATION wide)
"""
_TEST = """
import ctypes, unittest, wide

class Test(unittest.TestCase):
    def test_library(self):
        self.assertEqual(ctypes.CDLL(wide.__path__[0] + "/libwide.so").answer(), 42)
"""
_PRINTS_A_LINE = "execute_process(COMMAND head -c {size} /dev/zero COMMAND tr \\\\0 -)"
_FILES_FOR_EACH_BACKEND = 500


def _project(name: str, backends: int, pythons: tuple[str, ...] = DEFAULT_PYTHONS) -> Path:
    """Each backend has one py3-none wheel, which serves all its cells."""
    folder = files.empty_folder(sources.WORK / name)
    tables = [
        f"[tool.wheelyard.linux.b{number}]\ndistribution = 'wide{number}'\nplatform = 'manylinux2014_x86_64'\n"
        for number in range(backends)
    ]
    texts = {
        "pyproject.toml": f"{_PYPROJECT}pythons = {list(pythons)}\n{''.join(tables)}",
        "noxfile.py": sources.NOXFILE,
        "CMakeLists.txt": _CMAKE,
        "wide.c": "int answer(void) { return 42; }\n",
        "wide/__init__.py": "",
        "tests/test_wide.py": _TEST,
    }
    for file, text in texts.items():
        files.write_text(folder / file, text)
    return folder


def _wide_project(name: str, backends: int, data_folder: str) -> tuple[Path, str]:
    """And its size, in words."""
    folder, count = _project(f"{name}-{backends}", backends), backends * _FILES_FOR_EACH_BACKEND
    for number in range(count):
        files.write_text(folder / f"{data_folder}/{number // 100}/{number}.txt", f"{number}\n")
    sources.commit(folder)
    return folder, f"{backends * len(DEFAULT_PYTHONS)} cells, {count} files"


def _medians(folder: Path, size: str, case: str, *arguments: str) -> Iterator[Row]:
    """The time of a run of Nox, and the peak memory of wheelyard's own process."""
    megabytes = []

    def measure(number: int) -> float:
        started = time.monotonic()
        peak = process.run(
            [sys.executable, "-c", _WITH_PEAK, "-s", *arguments], cwd=folder, capture=True
        ).text
        megabytes.append(int(peak.split()[-1]) / 1000)
        return time.monotonic() - started

    yield size, f"{case} (s)", timing.median(measure)
    yield size, f"{case} (MB)", statistics.median(megabytes)


def cells() -> Iterator[Row]:
    """Every wheel is really built. The many files are not in the sdist."""
    for backends in (10, 100):
        folder, size = _wide_project("cells", backends, "unpacked-data")
        process.run([sys.executable, "-m", "nox", "-s", "wheels-linux"], cwd=folder)
        yield from _medians(folder, size, "plan", "plan")
        yield from _medians(folder, size, "nothing changed, --reuse", "wheels-linux", "--", "--reuse")


def status() -> Iterator[Row]:
    """The many files are in every wheel. To build and test them all would take hours, so only the first backend is."""
    for backends in (10, 100):
        folder, size = _wide_project("status", backends, "wide/data")
        for session in ("wheels-linux", "verify"):
            yield from _medians(folder, size, session, session, "--", "--backend=linux.b0", "--force")
        run = sources.run_in(folder)
        first, *others = run.plan.backends
        for backend in others:
            _copy_results(run, first, backend)
        yield from _medians(folder, size, "status", "status")


def _copy_results(run: Run, original: Backend, backend: Backend) -> None:
    """Give a backend the other's wheel under its own name, and the other's records of building and testing it."""
    workspace = run.workspace
    pairs = list(zip(run.plan.cells_of(original), run.plan.cells_of(backend), strict=True))
    built = workspace.records.read(WheelRecord, pairs[0][0].id)
    assert built
    wheel = workspace.deliver(_renamed(workspace.wheelhouse / built.wheel.name, backend.distribution))
    key = step_keys.for_wheel(run, backend)
    for old_cell, cell in pairs:
        workspace.records.write(
            replace(built, subject=cell.id, built_by=pairs[0][1].id, gate_key=key, artifacts=[wheel])
        )
        (old,), (new,) = (
            subjects.of_cell(run, old_cell, built.wheel),
            subjects.of_cell(run, cell, wheel),
        )
        for scenario in run.plan.scenarios:
            tested = workspace.records.read(VerifyRecord, old.record_subject(scenario, "native"))
            assert tested
            subject = new.record_subject(scenario, "native")
            workspace.records.write(replace(tested, subject=subject, artifacts=[wheel]))


def _renamed(wheel: Path, name: str) -> Path:
    """Only the file's name and the archive's comment differ, which gives it a hash of its own."""
    copy = files.empty_folder(sources.WORK / "renamed") / f"{name}-{wheel.name.partition('-')[2]}"
    files.copy(wheel, copy)
    with zipfile.ZipFile(copy, "a") as archive:
        archive.comment = name.encode()
    return copy


def modules() -> Iterator[Row]:
    """Half of the files are modules that `verify` imports, and the others are their stubs."""
    for count in (5_000, 50_000):
        folder = _project(f"modules-{count}", 1, ("3.12",))
        files.write_text(folder / "wide/py.typed", "")
        for number in range(count // 2):
            package = folder / f"wide/part{number // 100}"
            files.write_text(package / "__init__.py", "")
            files.write_text(package / f"module{number}.py", f"import wide\n\nNUMBER = {number}\n")
            files.write_text(package / f"module{number}.pyi", "NUMBER: int\n")
        sources.commit(folder)
        for session in ("wheels-linux", "verify(min)"):
            yield from _medians(folder, f"{count} files", session, session, "--", "--force")


def large() -> Iterator[Row]:
    """One file in the wheel, and one line of the build's output, each of that size."""
    for size in (10**8, 10**9):
        folder = _project("large", 1, ("3.12",))
        with (folder / "wide/large.bin").open("wb") as file:
            file.truncate(size)
        sources.append(folder / "CMakeLists.txt", _PRINTS_A_LINE.format(size=size))
        arguments = ("wheels-linux", "verify", "status", "--", "--force")
        yield from _medians(folder, f"{size // 10**6} MB", "build, verify and status", *arguments)
        assert max(files.sizes(folder / "wheelhouse/logs").values()) > size
        files.remove(folder)
