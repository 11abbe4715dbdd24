"""What wheelyard itself costs: listing sessions, preparing a scenario, and a project ten times the usual size."""

from __future__ import annotations

import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import sources
from benchmarks.builds import Row
from wheelyard.base import files, process
from wheelyard.config.model import Config
from wheelyard.targets.pythons import DEFAULT_PYTHONS, Python
from wheelyard.toolchains.pinned import conda, pythons

EXAMPLE = Path(__file__).resolve().parent.parent / "example"
_PEAK = "import atexit, resource, nox; atexit.register(lambda: print('peak', resource.getrusage(0).ru_maxrss)); nox.main()"


def _seconds(command: process.Argv, cwd: Path) -> float:
    started = time.monotonic()
    process.run(command, cwd=cwd)
    return time.monotonic() - started


def _example(name: str) -> Path:
    files.remove(sources.WORK / name)
    return Path(
        shutil.copytree(
            EXAMPLE, sources.WORK / name, ignore=shutil.ignore_patterns(".wheelyard", "wheelhouse")
        )
    )


def listing() -> Iterator[Row]:
    bare = files.empty_folder(sources.WORK / "bare")
    files.write_text(bare / "noxfile.py", "import nox\n\n\n@nox.session\ndef one(session): ...\n")
    for name, folder in (("bare Nox", bare), ("wheelyard", _example("listing"))):
        yield (
            name,
            "nox -l",
            statistics.median(_seconds([sys.executable, "-m", "nox", "-l"], folder) for _ in range(15)),
        )


def scenario() -> Iterator[Row]:
    folder = _example("scenario")
    options = ["--", "--backend=linux.cpu", "--python=3.12", "--route=local"]
    sources.nox(folder, "-s", "wheels-linux", "verify(latest)", *options)
    runs = [
        sources.nox(folder, "-s", "verify(latest)", *options, "--force")[1][0]["results"][0] for _ in range(5)
    ]
    yield "wheelyard", "prepare a scenario", statistics.median(run["details"]["preparation"] for run in runs)
    process.run(
        [
            pythons.executable(pythons.install(conda.Conda(Config()), Python(12))),
            "-m",
            "venv",
            folder / "venv",
        ]
    )
    pip: list[str | Path] = [folder / "venv/bin/pip"]
    (wheel,) = folder.glob("wheelhouse/*.whl")
    process.run([*pip, "install", wheel])
    rounds = (
        _seconds([*pip, "uninstall", "-y", "tinyinfer", "numpy", "protobuf"], folder)
        + _seconds([*pip, "install", wheel], folder)
        for _ in range(3)
    )
    yield "pip uninstall and install", "prepare a scenario", statistics.median(rounds)


def scale() -> Iterator[Row]:
    """Each backend's one py3-none wheel is really built, and serves its five cells."""
    for backends in (10, 100):
        folder, name = (
            files.empty_folder(sources.WORK / f"scale-{backends}"),
            f"{backends * 5} cells, {backends * 500} files",
        )
        text = '[project]\nname = "wide"\nversion = "1"\n'
        text += f"[tool.wheelyard]\npythons = {list(DEFAULT_PYTHONS)}\nroute = 'local'\n"
        text += "".join(
            f"[tool.wheelyard.linux.b{number}]\ndistribution = 'wide{number}'\nplatform = 'manylinux2014_x86_64'\n"
            for number in range(backends)
        )
        head = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
        tail = '[tool.scikit-build]\nwheel.py-api = "py3"\nsdist.exclude = ["data"]\n'
        files.write_text(folder / "pyproject.toml", head + text + tail)
        files.write_text(folder / "wide.c", "int wide;\n")
        cmake = "cmake_minimum_required(VERSION 3.21)\nproject(wide C)\nadd_library(wide MODULE wide.c)\n"
        files.write_text(folder / "CMakeLists.txt", cmake + "install(TARGETS wide DESTINATION .)\n")
        files.copy(EXAMPLE / "noxfile.py", folder / "noxfile.py")
        for number in range(backends * 500):
            files.write_text(folder / f"data/{number // 100}/{number}.txt", f"{number}\n")
        for command in (["init", "-q"], ["add", "."]):
            process.run(["git", *command], cwd=folder)
        process.run([sys.executable, "-m", "nox", "-s", "wheels-linux"], cwd=folder)
        for session in ("plan", "wheels-linux", "status"):
            started = time.monotonic()
            output = process.run(
                [sys.executable, "-c", _PEAK, "-s", session], cwd=folder, capture=True, check=False
            ).text
            yield name, f"{session} (s)", time.monotonic() - started
            yield name, f"{session} (MB)", int(output.split()[-1]) / 1000
