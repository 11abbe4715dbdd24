"""The CUDA toolkit and the TensorRT SDK of a GPU backend."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelyard.agent import gpu
from wheelyard.agent.job import JobError
from wheelyard.base import cache, host
from wheelyard.base.errors import Unavailable, WheelyardError
from wheelyard.config.builds import BackendSettings
from wheelyard.jobs.builder import JobRequest
from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.plan.cells import Backend
from wheelyard.records.keys import Key
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest

_FIRST_ON_CONDA_FORGE = Version("12")
_FIRST_FOR_GCC_14 = Version("12.8")
_CONDA_PACKAGES = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static")
_ANY_GCC = 99


def select(request: ToolchainRequest) -> Toolchain | None:
    backend = request.backend
    if not backend or not backend.settings.cuda:
        return None
    if request.route != "local":
        return ImageCuda(backend.settings)
    return locate(backend, request.project.root, request.toolbox.conda)


@dataclass(frozen=True)
class ImageCuda(Toolchain):
    """The SDKs in a container's image, which the agent looks for there."""

    settings: BackendSettings

    def contribution(self, job: JobRequest) -> Contribution:
        return Contribution(
            layer=Layer.TOOLCHAIN,
            cuda=self.settings.cuda or "",
            cuda_root=self.settings.cuda_root,
            tensorrt=self.settings.tensorrt or "",
            tensorrt_root=self.settings.tensorrt_root,
        )


@dataclass(frozen=True, kw_only=True)
class LocalCuda(Toolchain):
    """The SDKs that were found on this host, or that conda-forge has."""

    client: conda.Conda
    toolkit: Path | conda.Packages
    cuda_version: str
    newest_gcc: int
    """The last major version that its nvcc accepts."""
    tensorrt_root: Path | None
    tensorrt_version: str

    def versions(self) -> dict[str, str]:
        if self.tensorrt_version:
            return {"cuda": self.cuda_version, "tensorrt": self.tensorrt_version}
        return {"cuda": self.cuda_version}

    def key(self) -> Key:
        return Key.of({"cuda": self.toolkit, "tensorrt": self.tensorrt_root}, "folder")

    def contribution(self, job: JobRequest) -> Contribution:
        cuda_root = str(self.toolkit if isinstance(self.toolkit, Path) else self.client.install(self.toolkit))
        tensorrt_root = str(self.tensorrt_root or "")
        return Contribution(
            layer=Layer.TOOLCHAIN,
            cuda=self.cuda_version,
            cuda_root=cuda_root,
            tensorrt=self.tensorrt_version,
            tensorrt_root=tensorrt_root,
            find_roots=[root for root in (cuda_root, tensorrt_root) if root],
        )


def locate(backend: Backend, project_root: Path, client: conda.Conda) -> LocalCuda:
    """Find a GPU backend's SDKs for the local route. One that is missing raises `Unavailable`."""
    platform = backend.platform
    if platform.arch != host.arch():
        raise Unavailable(
            "CUDA is not cross-compiled", f"Build it on {platform.arch}, or give it an `image`."
        )
    try:
        toolkit, cuda_version, newest_gcc = _find_toolkit(backend.settings, project_root, client)
        tensorrt_root, tensorrt_version = _find_tensorrt(backend.settings, project_root, toolkit)
    except JobError as error:
        remedy = f"Correct the version or the folder in [tool.wheelyard.{backend.id}]."
        raise WheelyardError(str(error), remedy) from None
    return LocalCuda(
        client=client,
        toolkit=toolkit,
        cuda_version=cuda_version,
        newest_gcc=newest_gcc,
        tensorrt_root=tensorrt_root,
        tensorrt_version=tensorrt_version,
    )


def _find_toolkit(
    settings: BackendSettings, project_root: Path, client: conda.Conda
) -> tuple[Path | conda.Packages, str, int]:
    """The toolkit, its full version, and the newest GCC that it accepts."""
    wanted = settings.cuda
    assert wanted
    configured = _absolute(settings.cuda_root, project_root)
    try:
        root, version = gpu.find_cuda(wanted, configured, os.environ, [cache.root() / f"cuda-{wanted}"])
        return root, version, gpu.newest_gcc(root) or _ANY_GCC
    except gpu.SdkNotFoundError as error:
        if configured or Version(wanted) < _FIRST_ON_CONDA_FORGE:
            remedy = (
                "Install it, then set CUDA_HOME or `cuda-root`. "
                "On Debian, wheelyard's scripts/cuda118.sh assembles 11.8."
            )
            raise Unavailable(str(error), remedy) from None
    packages = conda.Packages(
        "cuda", conda.host_subdir(), (*_CONDA_PACKAGES, f"cuda-version {wanted}.*"), "2.28"
    )
    version = client.version(packages, _CONDA_PACKAGES[0])
    return packages, version, 14 if Version(version) >= _FIRST_FOR_GCC_14 else 11


def _find_tensorrt(
    settings: BackendSettings, project_root: Path, toolkit: Path | conda.Packages
) -> tuple[Path | None, str]:
    if not settings.tensorrt:
        return None, ""
    configured = _absolute(settings.tensorrt_root, project_root)
    beside = toolkit if isinstance(toolkit, Path) else Path("/usr")
    try:
        return gpu.find_tensorrt(settings.tensorrt, configured, os.environ, beside)
    except gpu.SdkNotFoundError as error:
        raise Unavailable(
            str(error), "Unpack NVIDIA's SDK, then set TENSORRT_ROOT or `tensorrt-root`."
        ) from None


def named_folders(settings: BackendSettings, project_root: Path) -> list[str]:
    """The SDKs' folders, where the project or the caller names them."""
    folders = []
    if settings.cuda:
        folders.append(_absolute(settings.cuda_root, project_root) or _first_set(gpu.CUDA_VARIABLES))
    if settings.tensorrt:
        folders.append(_absolute(settings.tensorrt_root, project_root) or _first_set(gpu.TENSORRT_VARIABLES))
    return folders


def _first_set(variables: Sequence[str]) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def _absolute(folder: str, project_root: Path) -> str:
    """A configured folder, which may use `~` and variables."""
    if not folder:
        return ""
    return str(project_root / os.path.expanduser(os.path.expandvars(folder)))  # noqa: PTH111 (pathlib's can raise)
