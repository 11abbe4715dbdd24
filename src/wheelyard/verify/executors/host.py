"""The host's own processor, with its GPU, and the translation that macOS and Windows do unasked."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import host, process
from wheelyard.records.record import ExecutorKind
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, Sandbox


def select(request: ExecutorRequest) -> Executor | None:
    platform = request.platform
    if platform.system != host.system():
        return None
    if platform.system == "linux" and not _can_load(request):
        return None
    if platform.is_host:
        gpu = gpu_name() if request.cell.backend.settings.cuda else ""
        return HostExecutor(request, "gpu" if gpu else "native", gpu)
    if platform.target.wider_arch == host.arch():
        return HostExecutor(request, "native", "")
    if host.arch() != "aarch64":
        return None
    if platform.system == "windows":
        return HostExecutor(request, "emulated", "Prism")
    if process.probe(["arch", "-x86_64", "true"]) is not None:
        return HostExecutor(request, "emulated", "Rosetta")
    return None


def _can_load(request: ExecutorRequest) -> bool:
    """Return whether this Linux host has a glibc as new as the wheel's, and can get its Python from conda-forge."""
    platform, glibc = request.platform, host.glibc()
    if not glibc or not platform.is_host or glibc < platform.version:
        return False
    return request.toolbox.conda_has(request.python, platform)


def gpu_name() -> str:
    """Return the name of the first GPU that CUDA can see, or ""."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    match = re.search(r"(?m)^GPU \d+: (.*?)(?: \(UUID.*)?$", process.probe(["nvidia-smi", "-L"]) or "")
    return match[1] if match else ""


class HostExecutor(Executor):
    """The executor for a Python that this host starts like any other program."""

    def __init__(self, request: ExecutorRequest, kind: ExecutorKind, name: str) -> None:
        self._request = request
        self.kind = kind
        self.name = name

    def resolver_target(self) -> uv.ResolverTarget:
        return uv.ResolverTarget(("--python", self._interpreter()))

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        uv.run("venv", "--no-project", "--python", self._interpreter(), folder, what="making an environment")
        yield Sandbox(folder, uv.site_of(folder), ["--python", uv.python_of(folder)])

    def _interpreter(self) -> Path:
        return self._request.toolbox.interpreter(self._request.python, self._request.platform)
