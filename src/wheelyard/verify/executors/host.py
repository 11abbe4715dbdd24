"""The host's own processor, with its GPU, and the translation that macOS and Windows do unasked."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import host, process
from wheelyard.records.kinds import ExecutorKind
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, Sandbox


def select(request: ExecutorRequest) -> Executor | None:
    platform = request.platform
    if platform.is_host:
        gpu = gpu_name() if request.backend.settings.cuda else ""
        return HostExecutor(request, "gpu" if gpu else "native", gpu)
    if platform.system != host.system() or host.arch() != "aarch64":
        return None
    if platform.system == "windows":
        return HostExecutor(request, "emulated", "Prism")
    if platform.system == "macos" and process.probe(["arch", "-x86_64", "true"]) is not None:
        return HostExecutor(request, "emulated", "Rosetta")
    return None


def gpu_name() -> str:
    """The first GPU that CUDA can see, or nothing."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    match = re.search(r"(?m)^GPU \d+: (.*?)(?: \(UUID.*)?$", process.probe(["nvidia-smi", "-L"]) or "")
    return match[1] if match else ""


@dataclass(frozen=True)
class HostExecutor:
    """The wheel's Python starts here as any program does."""

    request: ExecutorRequest
    kind: ExecutorKind
    name: str

    def resolver_options(self, python: Python) -> list[str | Path]:
        return ["--python", self._interpreter(python)]

    def create_sandbox(self, python: Python, folder: Path) -> Sandbox:
        uv.run(
            "venv",
            "--no-project",
            "--python",
            self._interpreter(python),
            folder,
            what="making an environment",
        )
        return Sandbox(folder, uv.site_of(folder), ["--python", uv.python_of(folder)])

    def _interpreter(self, python: Python) -> Path:
        return self.request.toolbox.interpreter(python, self.request.platform)
