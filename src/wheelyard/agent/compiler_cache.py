"""ccache in front of every compiler, and sccache behind it for what other machines have compiled."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Iterator

from .job import Job

_START_SECONDS = 20


@contextlib.contextmanager
def launchers(job: Job, env: dict[str, str], report: dict[str, Any]) -> Iterator[None]:
    with _sccache(job, env, report) as sccache:
        launcher = job.ccache or sccache
        languages = ["C", "CXX", "CUDA"] if launcher else []
        if job.ccache and sccache:
            env["CCACHE_PREFIX"] = Path(sccache).name  # ccache splits this value at spaces
            env["PATH"] += os.pathsep + str(Path(sccache).parent)
        if job.ccache and os.name != "nt" and "setuptools" in job.build_system.get("build-backend", ""):
            _masquerade(job, env)
            languages = ["CUDA"] if env.get("CC") in ("gcc", "clang") else languages
        for language in languages:
            env[f"CMAKE_{language}_COMPILER_LAUNCHER"] = Path(launcher).as_posix()
        yield


def _masquerade(job: Job, env: dict[str, str]) -> None:
    """setuptools compiles some files itself, and knows of no launcher."""
    folder = Path(job.folder, "masquerade")
    folder.mkdir(exist_ok=True)
    for name in ("clang", "clang++") if "clang" in env.get("CC", "") else ("gcc", "g++"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(job.ccache)
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"


@contextlib.contextmanager
def _sccache(job: Job, env: dict[str, str], report: dict[str, Any]) -> Iterator[str]:
    """Run a server of our own, which alone sees the storage's credentials and ends with the job."""
    if not job.sccache:
        yield ""
        return
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    env.update(SCCACHE_SERVER_PORT=str(port), SCCACHE_IGNORE_SERVER_IO_ERROR="1")
    foreground = {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1", "SCCACHE_IDLE_TIMEOUT": "0"}
    server = subprocess.Popen([job.sccache], env={**job.sccache_settings, **env, **foreground})
    try:
        if not _answers(server, port):
            report["warnings"].append("sccache could not reach its storage, so this build did without it")
            yield ""
            return
        yield job.sccache
        with contextlib.suppress(subprocess.SubprocessError, ValueError, KeyError):
            shown = subprocess.check_output(
                [job.sccache, "--show-stats", "--stats-format=json"], env=env, timeout=30
            )
            report["shared_hits"] = sum(json.loads(shown)["stats"]["cache_hits"]["counts"].values())
        with contextlib.suppress(subprocess.SubprocessError):  # it finishes its uploads first
            subprocess.run([job.sccache, "--stop-server"], env=env, timeout=60, check=False)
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
