"""Make a build compile through ccache and, on a miss, through sccache, which shares results between machines."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

from . import commands, launcher, lookups, lto
from .job import Job, JobReport, JobSettings

_START_SECONDS = 20
# On Windows only MSVC is cached: other compilers' assemblers can read files, which no cache would see.
_FOR_MSVC_ONLY = """\
import os, pathlib, subprocess, sys
os.environ.pop("CCACHE_DISABLE", None)
cache = [{cache!a}] if pathlib.Path(sys.argv[1]).stem.lower() == "cl" else []
sys.exit(subprocess.call([*cache, *sys.argv[1:]]))
"""


@contextlib.contextmanager
def launchers(job: Job, env: dict[str, str], report: JobReport) -> Iterator[None]:
    """Edit `env` so that builds within the block compile through the caches."""
    settings = job.settings
    ccache = _program_that_starts(settings.ccache, env, report)
    with _sccache(settings, env, report) as sccache:
        if (ccache or sccache) and os.name == "nt":
            _launch_on_windows(job, ccache, sccache, env)
        elif ccache or sccache:
            _launch(job, install_launcher(Path(job.folder), ccache, sccache), env)
        if ccache and settings.caches_lto:
            _cache_lto(job, ccache, env)
        yield


def install_launcher(job_folder: Path, ccache: str, sccache: str) -> Path:
    """Write the launcher's scripts, and return the one that goes in front of a compiler. Either cache may be ""."""
    script = job_folder / "cache/launcher"
    calling = functools.partial(commands.script_calling, job_folder, launcher.__name__)
    commands.write_script(script, calling("launch", str(job_folder), ccache, sccache))
    commands.write_script(job_folder / launcher.ON_MISS, calling("on-miss"))
    return script


def watch_lookups(job: Job, env: dict[str, str]) -> None:
    """Compile `lookups.c`, and edit `env` so that the launcher uses it. Without it, every file is preprocessed."""
    if not job.settings.lookups or not shutil.which("gcc", path=env["PATH"]):
        return
    library = Path(job.folder, "cache/lookups.so")
    library.parent.mkdir(exist_ok=True)
    source = Path(__file__).with_name("lookups.c")
    if commands.succeeds(["gcc", "-shared", "-fPIC", str(source), "-ldl", "-o", str(library)], env):
        env.update({lookups.FOLDER: job.settings.lookups, lookups.LIBRARY: str(library)})


def _launch(job: Job, script: Path, env: dict[str, str]) -> None:
    languages = ["C", "CXX", "CUDA"]
    if job.settings.wrap_compilers:
        _wrap_compilers(job, script, env)
        if env.get("CC") in ("gcc", "clang"):  # CMake finds the wrappers too, and needs no launcher
            languages = ["CUDA"]
    for language in languages:
        env[f"CMAKE_{language}_COMPILER_LAUNCHER"] = str(script)


def _launch_on_windows(job: Job, ccache: str, sccache: str, env: dict[str, str]) -> None:
    """Cache MSVC by its preprocessor's output. In that mode, the caches skip precompiled headers and modules."""
    env.update(CCACHE_NODIRECT="1", CCACHE_BASEDIR=job.folder, SCCACHE_DIRECT="false")
    env["SCCACHE_C_CUSTOM_CACHE_BUSTER"] = env.get("CCACHE_NAMESPACE", "")
    if ccache and sccache:
        env["CCACHE_PREFIX"] = Path(sccache).name  # ccache splits this value at spaces
        env["PATH"] += os.pathsep + str(Path(sccache).parent)
    script = Path(job.folder, "cache/launcher.py")
    commands.write(script, _FOR_MSVC_ONLY.format(cache=ccache or sccache))
    for language in ("C", "CXX"):
        words = [Path(sys.executable).as_posix(), "-I", "-S", script.as_posix()]
        env[f"CMAKE_{language}_COMPILER_LAUNCHER"] = ";".join(words)


def _program_that_starts(given: str, env: dict[str, str], report: JobReport) -> str:
    """Return a program's path, searching PATH for a bare name. If it does not start, warn and return ""."""
    if not given:
        return ""
    program = shutil.which(given, path=env["PATH"])
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        if program:
            subprocess.run([program, "--version"], env=env, capture_output=True, timeout=60, check=True)
            return program
    report.warnings.append(f"no {Path(given).stem} runs where it was built, so the build did without")
    return ""


def _wrap_compilers(job: Job, script: Path, env: dict[str, str]) -> None:
    folder = Path(job.folder, "compilers")
    for name in ("gcc", "g++", "clang", "clang++"):  # with no CC, setuptools calls what Python was built with
        if real := shutil.which(name, path=env["PATH"]):
            commands.write_script(folder / name, f'#!/bin/sh\nexec {shlex.join([str(script), real])} "$@"\n')
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"


def _cache_lto(job: Job, ccache: str, env: dict[str, str]) -> None:
    folder = lto.folder(Path(job.folder))
    for name, text in lto.scripts(Path(job.folder), ccache).items():
        commands.write_script(folder / name, text)
    for language in ("C", "CXX"):
        env.setdefault(f"CMAKE_{language}_LINKER_LAUNCHER", str(folder / "launcher"))


@contextlib.contextmanager
def _sccache(settings: JobSettings, env: dict[str, str], report: JobReport) -> Iterator[str]:
    """Run a private sccache server during the block, and yield the program, or "" if there is no server.

    Only the server sees the storage's credentials.
    """
    program = _program_that_starts(settings.sccache, env, report)
    if not program:
        yield ""
        return
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    env.update(SCCACHE_SERVER_PORT=str(port), SCCACHE_IGNORE_SERVER_IO_ERROR="1")
    foreground = {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1", "SCCACHE_IDLE_TIMEOUT": "0"}
    server = subprocess.Popen([program], env={**settings.sccache_variables, **env, **foreground})
    try:
        if not _answers(server, port):
            report.warnings.append("sccache could not reach its storage, so this build did without it")
            yield ""
            return
        yield program
        with contextlib.suppress(subprocess.SubprocessError, ValueError, KeyError):
            shown = subprocess.check_output(
                [program, "--show-stats", "--stats-format=json"], env=env, timeout=30
            )
            report.shared_cache_hits = sum(json.loads(shown)["stats"]["cache_hits"]["counts"].values())
        with contextlib.suppress(subprocess.SubprocessError):  # it finishes its uploads first
            subprocess.run([program, "--stop-server"], env=env, timeout=60, check=False)
            server.wait(60)
    finally:
        server.kill()
        server.wait()


def _answers(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return True
        time.sleep(0.05)
    return False
