"""Finding or installing the CUDA toolkit and the TensorRT SDK of a GPU backend.

CUDA 11.8 and TensorRT 8.6 come from NVIDIA's archives under NVIDIA's licences, so only `nox -s toolchains` installs them.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelyard.agent import gpu
from wheelyard.agent.job import JobError
from wheelyard.base import archives, cache, files, host, process, secrets, terminal, web
from wheelyard.base.errors import Unavailable, WheelyardError
from wheelyard.project.cells import Backend
from wheelyard.project.config import BackendSettings
from wheelyard.project.pyproject import Project
from wheelyard.records.keys import Key
from wheelyard.toolchains.components import ABOUT, Component
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest

CUDA_LICENSE = "the CUDA Toolkit End User License Agreement (https://docs.nvidia.com/cuda/eula/)"
_TENSORRT_LICENSE = (
    "the TensorRT Software License Agreement (https://docs.nvidia.com/deeplearning/tensorrt/sla/)"
)
# The compiler, the runtime, and the headers of Thrust and CUB.
_CUDA_PARTS = ("cuda_nvcc", "cuda_cudart", "cuda_cccl")
_CUDA_PLATFORMS = {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa"}
_FIRST_ON_CONDA_FORGE = Version("12")
_FIRST_FOR_GCC_14 = Version("12.8")
_CONDA_PACKAGES = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static")
_ANY_GCC = 99


@dataclass(frozen=True, kw_only=True)
class Sdk:
    """An SDK that can be downloaded from NVIDIA."""

    name: str
    version: str
    license: str
    address: str
    file: str
    """The name of the SDK's archive, or of NVIDIA's list of its archives and their hashes."""
    sha256: str

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"


CUDA_118 = Sdk(
    name="CUDA",
    version="11.8.89",
    license=CUDA_LICENSE,
    address="https://developer.download.nvidia.com/compute/cuda/redist",
    file="redistrib_11.8.0.json",
    sha256="941a950a4ab3b95311c50df7b3c8bca973e0cdda76fc2f4b456d2d5e4dac0281",
)
TENSORRT_86 = Sdk(
    name="TensorRT",
    version="8.6.1",
    license=_TENSORRT_LICENSE,
    address="https://developer.nvidia.com/downloads/compute/machine-learning/tensorrt/secure/8.6.1/tars",
    file="TensorRT-8.6.1.6.Linux.x86_64-gnu.cuda-11.8.tar.gz",
    sha256="15bfe6053d45feec45ecc7123a9106076b0b43fa0435f242d89dca0778337759",
)


def downloadable_cuda(wanted: str) -> Sdk | None:
    """Return the downloadable toolkit that matches a backend's `cuda`, if there is one."""
    return CUDA_118 if _is_version_of(CUDA_118, wanted) and host.arch() in _CUDA_PLATFORMS else None


def downloadable_tensorrt(wanted: str, cuda_version: str) -> Sdk | None:
    is_for_this_cuda = cuda_version.partition(".")[0] == "11" and host.arch() == "x86_64"
    return TENSORRT_86 if _is_version_of(TENSORRT_86, wanted) and is_for_this_cuda else None


def _is_version_of(sdk: Sdk, wanted: str) -> bool:
    return f"{sdk.version}.".startswith(f"{wanted}.")


class Nvidia:
    """An installer of SDKs from NVIDIA, or from the project's mirror."""

    def __init__(self, project: Project) -> None:
        self._settings = project.config.nvidia
        self._root = project.root

    def installed(self, sdk: Sdk | None) -> list[Path]:
        """Return the SDK's folder as a one-item list if it is installed, or else an empty list."""
        if sdk and cache.is_complete(cache.entry_folder(*self._entry(sdk))):
            return [self.install(sdk)]
        return []

    def install(self, sdk: Sdk) -> Path:
        def fill(folder: Path) -> None:
            with terminal.activity(sdk.title), process.scratch(cache.subfolder("jobs")) as scratch:
                file = self._fetch(sdk, sdk.file, self._sha256(sdk), scratch)
                if sdk is CUDA_118:
                    _lay_out_cuda(file, lambda name, sha256: self._fetch(sdk, name, sha256, scratch), folder)
                else:
                    _lay_out_tensorrt(file, folder)

        return cache.entry(*self._entry(sdk), fill)

    def _entry(self, sdk: Sdk) -> tuple[str, object]:
        return f"{sdk.name.lower()}-{sdk.version}", [self._sha256(sdk), host.arch()]

    def _sha256(self, sdk: Sdk) -> str:
        return self._settings.sha256.get(sdk.file, sdk.sha256).lower()

    def _fetch(self, sdk: Sdk, name: str, sha256: str, folder: Path) -> Path:
        origin = os.environ.get("WHEELYARD_NVIDIA_MIRROR") or self._settings.mirror or sdk.address
        target = folder / name.rpartition("/")[2]
        by_hand = (
            f"You can download {sdk.address}/{name} yourself, save it as {name} in a folder, "
            "and name that folder in WHEELYARD_NVIDIA_MIRROR."
        )
        terminal.step(f"fetching {target.name}")
        try:
            if "://" in origin:
                web.download(f"{origin.rstrip('/')}/{name}", target)
            else:
                files.copy(self._root / origin / name, target)
        except web.HttpError as error:
            raise WheelyardError(error.message, by_hand) from None
        except FileNotFoundError:
            raise WheelyardError(f"{origin} has no {name}", by_hand) from None
        if (found := files.sha256(target)) != sha256:
            message = (
                f"{name} from {secrets.without_credentials(origin)} has the SHA-256 {found}, not {sha256}"
            )
            raise WheelyardError(message, by_hand)
        return target


def _lay_out_cuda(manifest: Path, fetch: Callable[[str, str], Path], toolkit: Path) -> None:
    """Fetch the archives of the compiler, runtime and headers, and merge them into one toolkit."""
    for part in _CUDA_PARTS:
        try:
            listed = json.loads(manifest.read_bytes())[part][_CUDA_PLATFORMS[host.arch()]]
            name, sha256 = listed["relative_path"], listed["sha256"]
        except (KeyError, TypeError, ValueError):
            message = f"{manifest.name} lists no {part} for {host.arch()}"
            raise WheelyardError(
                message, "Check `nvidia.sha256`, or install CUDA and set CUDA_HOME."
            ) from None
        unpacked = manifest.with_name(part)
        archives.unpack(fetch(name, sha256), unpacked)
        shutil.copytree(archives.sole_folder(unpacked), toolkit, symlinks=True, dirs_exist_ok=True)
    (toolkit / "lib64").symlink_to("lib")  # where nvcc looks


def _lay_out_tensorrt(archive: Path, sdk: Path) -> None:
    """Unpack TensorRT without its static libraries, samples and data, which are most of its size."""
    unpacked = archive.with_name("unpacked")
    archives.unpack(archive, unpacked)
    for name in ("include", "lib"):
        folder = archives.sole_folder(unpacked) / name
        shutil.copytree(folder, sdk / name, symlinks=True, ignore=shutil.ignore_patterns("*.a"))


class SdkMissingError(Unavailable):
    """An SDK is not on this host, and `nox -s toolchains` can install it."""

    def __init__(self, message: str, sdk: Sdk, variable: str) -> None:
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
    """The CUDA toolchain of a container's image. It passes the settings on, and the agent finds the SDKs."""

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
    """The local route's CUDA toolchain, made of SDKs that are on this host or that conda-forge has."""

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
        """Return CUDA and any TensorRT. They are not bundled, but nvcc and the headers put their code in a wheel."""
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
            terminal.say(f"CUDA {self.cuda_version} is NVIDIA's. By using it you accept {CUDA_LICENSE}.")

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
    sdk = downloadable_cuda(wanted)
    in_the_cache = [*Nvidia(project).installed(sdk), cache.root() / f"cuda-{wanted}"]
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
    sdk = downloadable_tensorrt(settings.tensorrt, settings.cuda or "")
    in_the_cache = Nvidia(project).installed(sdk)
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
