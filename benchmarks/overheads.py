"""What wheelyard costs on the example: a first run, listing its sessions, keeping its wheels, and testing them."""

from __future__ import annotations

import os
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import sources, timing
from benchmarks.timing import Row
from wheelyard.base import files, process
from wheelyard.base.errors import WheelyardError
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned import conda, interpreters

_CPU = ("--", "--backend=linux.cpu", "--route=local")


def _example(name: str) -> Path:
    return sources.example(sources.WORK / name)


def first_run() -> Iterator[Row]:
    """The README's first command, with nothing in the user cache."""
    folder, user_cache = _example("first-run"), files.empty_folder(sources.WORK / "empty-cache")
    env = {"WHEELYARD_CACHE": str(user_cache)}
    took, (report,) = sources.nox(folder, "-s", "wheels-linux", "--", "--route=local", env=env)
    if not report["passed"]:
        raise WheelyardError(f"the build failed: see {folder}.log")
    yield "wheelyard", "first run", took
    yield (
        "wheelyard",
        "user cache (GB)",
        int(process.run(["du", "-sB1", user_cache], capture=True).text.split()[0]) / 1e9,
    )
    files.remove(user_cache)


def reuse() -> Iterator[Row]:
    folder = _example("reuse")
    sources.nox(folder, "-s", "wheels-linux", *_CPU)
    for session, *options in (["plan"], ["wheels-linux", "--reuse"]):
        tries = [sources.nox(folder, "-s", session, *_CPU, *options)[0] for _ in range(9)]
        yield "wheelyard", " ".join([session, *options]), statistics.median(tries)


def listing() -> Iterator[Row]:
    bare = files.empty_folder(sources.WORK / "bare")
    files.write_text(bare / "noxfile.py", "import nox\n\n\n@nox.session\ndef one(session): ...\n")
    for name, folder in (("bare Nox", bare), ("wheelyard", _example("listing"))):
        tries = [timing.seconds([sys.executable, "-m", "nox", "-l"], folder) for _ in range(15)]
        yield name, "nox -l", statistics.median(tries)


def verify() -> Iterator[Row]:
    """Cold means that the installer's cache of packages is empty. The Pythons are installed already."""
    folder, packages = _example("verify"), sources.WORK / "packages"
    sources.nox(folder, "-s", "wheels-linux", *_CPU)
    results: list[dict[str, Any]] = []

    def with_wheelyard(*options: str, is_cold: bool = False) -> float:
        if is_cold:
            files.remove(packages)
        took, (report,) = sources.nox(
            folder, "-s", "verify", *_CPU, *options, env={"UV_CACHE_DIR": str(packages)}
        )
        if not report["passed"]:
            raise WheelyardError(f"the tests failed: see {folder}.log")
        results[:] = report["results"]
        return took

    def with_pip(*, is_cold: bool = False) -> float:
        if is_cold:
            files.remove(packages)
        return _pip_loop(folder, results, os.environ | {"PIP_CACHE_DIR": str(packages)})

    yield "wheelyard", "cold", timing.median(lambda _: with_wheelyard("--force", is_cold=True))
    yield "wheelyard", "warm", timing.median(lambda _: with_wheelyard("--force"))
    yield "wheelyard", "nothing changed", timing.median(lambda _: with_wheelyard())
    yield "wheelyard", "test runs", len(results)
    yield "pip's loop", "cold", timing.median(lambda _: with_pip(is_cold=True))
    yield "pip's loop", "warm", timing.median(lambda _: with_pip())


def _pip_loop(folder: Path, results: Sequence[Mapping[str, Any]], env: Mapping[str, str]) -> float:
    """One environment for each Python, in which each scenario's versions replace the last one's."""
    took = 0.0
    for version in dict.fromkeys(result["details"]["python"] for result in results):
        base = interpreters.executable(interpreters.install(conda.Conda(Config()), Python.parse(version)))
        environment = files.empty_folder(sources.WORK / "pip-environment")
        pip, pytest = environment / "bin/pip", environment / "bin/pytest"
        commands: list[list[str | Path]] = [[base, "-m", "venv", environment], [pip, "install", "pytest"]]
        for result in results:
            if result["details"]["python"] != version:
                continue
            versions = result["details"]["versions"]
            wheel = folder / "wheelhouse" / result["artifacts"][0]["name"]
            commands += [
                [pip, "uninstall", "--yes", "tinyinfer", *versions],
                [pip, "install", wheel, *(f"{name}=={pinned}" for name, pinned in versions.items())],
                [pytest, folder / "tests"],
            ]
        test_env = {**env, "WHEELYARD_EXECUTOR": "native"}
        took += sum(timing.seconds(command, environment, test_env) for command in commands)
    return took
