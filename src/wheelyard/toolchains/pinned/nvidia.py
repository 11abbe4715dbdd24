"""Install CUDA 11.8 and TensorRT 8.6 from NVIDIA's archives. They have NVIDIA's licences, so only `nox -s toolchains`
does.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import archives, cache, files, host, process, secrets, terminal, web
from wheelyard.base.errors import WheelyardError
from wheelyard.project.pyproject import Project

CUDA_LICENSE = "the CUDA Toolkit End User License Agreement (https://docs.nvidia.com/cuda/eula/)"
_TENSORRT_LICENSE = (
    "the TensorRT Software License Agreement (https://docs.nvidia.com/deeplearning/tensorrt/sla/)"
)
# The compiler, the runtime, and the headers of Thrust and CUB.
_CUDA_PARTS = ("cuda_nvcc", "cuda_cudart", "cuda_cccl")
_CUDA_PLATFORMS = {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa"}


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


def cuda(wanted: str) -> Sdk | None:
    """Return the downloadable toolkit that matches a backend's `cuda`, if there is one."""
    return CUDA_118 if _is_version_of(CUDA_118, wanted) and host.arch() in _CUDA_PLATFORMS else None


def tensorrt(wanted: str, cuda_version: str) -> Sdk | None:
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
        """Return a list of the SDK's folder if it is installed, or else an empty list."""
        if sdk and cache.is_complete(cache.place(*self._entry(sdk))):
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
