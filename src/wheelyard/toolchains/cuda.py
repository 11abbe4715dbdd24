"""The CUDA toolkit and the TensorRT SDK of a backend on the local route."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from wheelyard.agent import gpu
from wheelyard.agent.job import Failure
from wheelyard.base import cache, host
from wheelyard.base.errors import Unavailable, WheelyardError
from wheelyard.plan.cells import Backend
from wheelyard.run.context import Context
from wheelyard.toolchains.pinned import conda


@dataclass(frozen=True)
class Toolkit:
    versions: dict[str, str]
    root: Path | conda.Packages
    """Where it is, or what to install."""
    tensorrt_root: Path | None
    newest_gcc: int

    def install(self, client: conda.Conda) -> Path:
        return self.root if isinstance(self.root, Path) else client.install(self.root)


def _configured(context: Context, folder: str) -> str:
    return folder and str(
        context.project.root / os.path.expandvars(folder).replace("~", str(Path.home()), folder[0] == "~")
    )


def locate(context: Context, backend: Backend) -> Toolkit:
    settings = backend.settings
    assert settings.cuda
    if backend.platform.arch != host.arch():
        raise Unavailable(
            "CUDA is not cross-compiled", f"Build it on {backend.platform.arch}, or in an image."
        )
    wanted = tuple(int(part) for part in settings.cuda.split("."))
    root: Path | conda.Packages
    remedy = "Install it, then set CUDA_HOME or `cuda-root`. On Debian, wheelyard's scripts/cuda118.sh assembles 11.8."
    try:
        try:
            assembled = [cache.root() / f"cuda-{settings.cuda}"]
            root, version = gpu.find_cuda(
                settings.cuda, _configured(context, settings.cuda_root), os.environ, assembled
            )
            newest_gcc = gpu.newest_gcc(root) or 99
        except gpu.Absent:
            if wanted < (12,) or settings.cuda_root:
                raise
            names = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static")
            root = conda.Packages(
                "cuda", conda.host_subdir(), (*names, f"cuda-version {settings.cuda}.*"), "2.28"
            )
            version = context.conda.version(root, names[0])
            newest_gcc = 14 if tuple(map(int, version.split("."))) >= (12, 8) else 11
        versions, sdk = {"cuda": version}, None
        if settings.tensorrt:
            remedy = "Unpack NVIDIA's SDK, then set TENSORRT_ROOT or `tensorrt-root`."
            beside = root if isinstance(root, Path) else Path("/usr")
            configured = _configured(context, settings.tensorrt_root)
            sdk, versions["tensorrt"] = gpu.find_tensorrt(settings.tensorrt, configured, os.environ, beside)
    except gpu.Absent as error:
        raise Unavailable(str(error), remedy) from None
    except Failure as error:
        raise WheelyardError(
            str(error), f"Correct the version or the folder in [tool.wheelyard.{backend.id}]."
        ) from None
    return Toolkit(versions, root, sdk, newest_gcc)
