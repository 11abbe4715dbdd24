"""Find or install the CUDA toolkit and the TensorRT SDK of a GPU backend."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelyard.agent import gpu
from wheelyard.agent.job import JobError
from wheelyard.base import cache, host, terminal
from wheelyard.base.errors import Unavailable, WheelyardError
from wheelyard.project.cells import Backend
from wheelyard.project.config import BackendSettings
from wheelyard.project.pyproject import Project
from wheelyard.records.keys import Key
from wheelyard.toolchains.components import ABOUT, Component
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.pinned import conda, nvidia
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest

_FIRST_ON_CONDA_FORGE = Version("12")
_FIRST_FOR_GCC_14 = Version("12.8")
_CONDA_PACKAGES = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static")
_ANY_GCC = 99


class SdkMissingError(Unavailable):
    """An SDK is not on this host, and `nox -s toolchains` can install it."""

    def __init__(self, message: str, sdk: nvidia.Sdk, variable: str) -> None:
        super().__init__(
            message, f"Run `nox -s toolchains`, which downloads it from NVIDIA, or set {variable}."
        )
        self.sdk = sdk


def select(request: ToolchainRequest) -> Toolchain | None:
    backend = request.backend
    if not backend or not backend.settings.cuda:
        return None
    if request.route != "local":
        return ImageCuda(backend.settings)
    return locate(backend, request.project, request.toolbox.conda)


def locate(backend: Backend, project: Project, client: conda.Conda) -> LocalCuda:
    """Find a GPU backend's SDKs for the local route. Raise `Unavailable` if an SDK is missing."""
    platform = backend.platform
    if platform.arch != host.arch():
        raise Unavailable(
            "CUDA is not cross-compiled", f"Build it on {platform.arch}, or give it an `image`."
        )
    try:
        toolkit, cuda_version, newest_gcc = _find_toolkit(backend.settings, project, client)
        tensorrt_root, tensorrt_version = _find_tensorrt(backend.settings, project, toolkit)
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


@dataclass(frozen=True)
class ImageCuda(Toolchain):
    """The SDKs in a container's image, which the agent looks for there."""

    settings: BackendSettings

    def contribution(self, build: Build) -> Contribution:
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
    """The newest major version of GCC that the toolkit's nvcc accepts."""
    tensorrt_root: Path | None
    tensorrt_version: str

    def versions(self) -> dict[str, str]:
        if self.tensorrt_version:
            return {"cuda": self.cuda_version, "tensorrt": self.tensorrt_version}
        return {"cuda": self.cuda_version}

    def key(self) -> Key:
        return Key.of({"cuda": self.toolkit, "tensorrt": self.tensorrt_root}, "folder")

    def components(self) -> list[Component]:
        """Return CUDA and TensorRT. Their libraries are not bundled, but nvcc and the headers put NVIDIA's code in a
        wheel.
        """
        root = self._root()
        licenses = [
            *root.glob("LICENSE"),
            *root.glob("EULA.txt"),
            *root.glob(f"{ABOUT}/cuda-nvcc-impl/licenses/*"),
        ]
        found = [
            Component(
                name="cuda",
                version=self.cuda_version,
                license="LicenseRef-NVIDIA-CUDA-EULA",
                license_files=licenses,
                linked=True,
            )
        ]
        if self.tensorrt_version:
            found.append(
                Component(
                    name="tensorrt",
                    version=self.tensorrt_version,
                    license="LicenseRef-NVIDIA-TensorRT-SLA",
                    marks=[b"libnvinfer"],
                )
            )
        return found

    def _root(self) -> Path:
        if isinstance(self.toolkit, Path):
            return self.toolkit

        def name_the_license(prefix: Path) -> None:
            terminal.say(
                f"CUDA {self.cuda_version} is NVIDIA's. By using it you accept {nvidia.CUDA_LICENSE}."
            )

        return self.client.install(self.toolkit, name_the_license, ABOUT)

    def contribution(self, build: Build) -> Contribution:
        cuda_root = str(self._root())
        tensorrt_root = str(self.tensorrt_root or "")
        return Contribution(
            layer=Layer.TOOLCHAIN,
            cuda=self.cuda_version,
            cuda_root=cuda_root,
            tensorrt=self.tensorrt_version,
            tensorrt_root=tensorrt_root,
            find_roots=[root for root in (cuda_root, tensorrt_root) if root],
        )


def _find_toolkit(
    settings: BackendSettings, project: Project, client: conda.Conda
) -> tuple[Path | conda.Packages, str, int]:
    """Return the CUDA toolkit, its full version, and the newest GCC that it accepts."""
    wanted = settings.cuda
    assert wanted
    configured = _absolute(settings.cuda_root, project.root)
    sdk = nvidia.cuda(wanted)
    in_the_cache = [*nvidia.Nvidia(project).installed(sdk), cache.root() / f"cuda-{wanted}"]
    try:
        root, version = gpu.find_cuda(wanted, configured, os.environ, in_the_cache)
        return root, version, gpu.newest_gcc(root) or _ANY_GCC
    except gpu.SdkNotFoundError as error:
        if sdk and not configured:
            raise SdkMissingError(str(error), sdk, "CUDA_HOME") from None
        if configured or Version(wanted) < _FIRST_ON_CONDA_FORGE:
            raise Unavailable(str(error), "Install it, then set CUDA_HOME or `cuda-root`.") from None
    packages = conda.Packages(
        "cuda", conda.host_subdir(), (*_CONDA_PACKAGES, f"cuda-version {wanted}.*"), "2.28"
    )
    version = client.version(packages, _CONDA_PACKAGES[0])
    return packages, version, 14 if Version(version) >= _FIRST_FOR_GCC_14 else 11


def _find_tensorrt(
    settings: BackendSettings, project: Project, toolkit: Path | conda.Packages
) -> tuple[Path | None, str]:
    if not settings.tensorrt:
        return None, ""
    configured = _absolute(settings.tensorrt_root, project.root)
    beside = toolkit if isinstance(toolkit, Path) else Path("/usr")
    sdk = nvidia.tensorrt(settings.tensorrt, settings.cuda or "")
    in_the_cache = nvidia.Nvidia(project).installed(sdk)
    try:
        return gpu.find_tensorrt(settings.tensorrt, configured, os.environ, beside, in_the_cache)
    except gpu.SdkNotFoundError as error:
        if sdk and not configured:
            raise SdkMissingError(str(error), sdk, "TENSORRT_ROOT") from None
        file = f"TensorRT-{settings.tensorrt}.*.Linux.{host.arch()}-gnu.cuda-{(settings.cuda or '').partition('.')[0]}.*.tar.gz"
        remedy = f"Download {file} from developer.nvidia.com/tensorrt, unpack it, then set TENSORRT_ROOT or `tensorrt-root`."
        raise Unavailable(str(error), remedy) from None


def _absolute(folder: str, project_root: Path) -> str:
    """Expand `~` and variables in a configured folder, and resolve it against the project."""
    if not folder:
        return ""
    return str(project_root / os.path.expanduser(os.path.expandvars(folder)))  # noqa: PTH111 (pathlib's can raise)
