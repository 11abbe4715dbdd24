"""A mirror of NVIDIA's downloads, in their layout, made from the real programs and libraries that other registries have.

nvcc is from Debian's non-free package, and the rest from NVIDIA's Python packages. NVIDIA's licences apply to it all.
The hashes differ from those of NVIDIA's archives, so a project that uses it needs the table in `settings.toml`.
"""

from __future__ import annotations

import getpass
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

from wheelyard.base import archives, cache, files, process
from wheelyard.toolchains import cuda

from . import layout

_CUDA_PACKAGES = {
    "cuda_nvcc": "nvidia-cuda-nvcc-cu11==11.8.89",
    "cuda_cudart": "nvidia-cuda-runtime-cu11==11.8.89",
    "cuda_cccl": "nvidia-cuda-cccl-cu11>=11.8,<11.9",
}
# Debian's own names /usr.
_PROFILE = """\
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
"""
# No registry has TensorRT's headers. These declare the little that the example uses.
_TENSORRT_HEADERS = {
    "NvInferVersion.h": "#define NV_TENSORRT_MAJOR 8\n#define NV_TENSORRT_MINOR 6\n#define NV_TENSORRT_PATCH 0\n",
    "NvInferRuntime.h": '#include <cuda_runtime_api.h>\nextern "C" int getInferLibVersion() noexcept;\n',
}


def folder() -> Path:
    return cache.root() / "nvidia-stand-in"


def build() -> None:
    mirror = files.empty_folder(cache.subfolder(folder().name))
    with process.scratch() as scratch:
        manifest = {part: {"linux-x86_64": _add_cuda_part(part, mirror, scratch)} for part in _CUDA_PACKAGES}
        files.write_json(mirror / cuda.CUDA_118.file, manifest)
        _add_tensorrt(mirror, scratch)
    hashes = [
        f'"{sdk.file}" = "{files.sha256(mirror / sdk.file)}"' for sdk in (cuda.CUDA_118, cuda.TENSORRT_86)
    ]
    files.write_text(mirror / "settings.toml", "\n".join(["[tool.wheelyard.nvidia.sha256]", *hashes, ""]))


def _download(requirement: str, folder: Path) -> Path:
    options = [
        "--no-deps",
        "--only-binary=:all:",
        "--python-version=3.10",
        "--no-cache-dir",
        f"--dest={folder}",
    ]
    process.run(
        [sys.executable, "-m", "pip", "download", *options, requirement], what=f"downloading {requirement}"
    )
    return next(folder.glob("*.whl"))


def _add_cuda_part(part: str, mirror: Path, scratch: Path) -> dict[str, str]:
    """Gives its entry in the manifest."""
    package, top = scratch / part, scratch / f"{part}-linux-x86_64-11.8.89-archive"
    archives.unpack(_download(_CUDA_PACKAGES[part], scratch / f"{part}-wheel"), package)
    shutil.copytree(next(package.glob("nvidia/*/include")), top / "include")
    shutil.copy(next(package.glob("*.dist-info/License.txt")), top / "LICENSE")
    if part == "cuda_nvcc":
        _add_compiler(top, _debian_package("nvidia-cuda-toolkit", scratch))
    if part == "cuda_cudart":
        files.copy(next(package.glob("nvidia/*/lib/libcudart.so.11.0")), top / "lib/libcudart.so.11.0")
        (top / "lib/libcudart.so").symlink_to("libcudart.so.11.0")
        # nvcc links these two even where nothing uses them. The real ones are in a package of 774 MB.
        files.write_text(top / "lib/libcudadevrt.a", "!<arch>\n")
        files.write_text(top / "lib/libcudart_static.a", "INPUT(libcudart.so)\n")
    name = f"{part}/linux-x86_64/{top.name}.tar.xz"
    (mirror / name).parent.mkdir(parents=True)
    with tarfile.open(mirror / name, "w:xz", preset=0) as archive:
        archive.add(top, top.name)
    return {"relative_path": name, "sha256": files.sha256(mirror / name)}


def _debian_package(name: str, scratch: Path) -> Path:
    """From the machine's own mirror, with a private list of sources. Gives its `usr`."""
    work = scratch / "apt"
    for part in ("lists/partial", "none"):
        (work / part).mkdir(parents=True)
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    files.write_text(
        work / "sources.list", f"deb [signed-by={keyring}] {layout.debian_mirror()} bookworm non-free\n"
    )
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "none",
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work / "none",
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    process.run([*apt, "update"])
    process.run([*apt, "download", name], cwd=work)
    process.run(["dpkg", "-x", next(work.glob("*.deb")), work / "files"])
    return work / "files/usr"


def _add_compiler(top: Path, usr: Path) -> None:
    private = usr / "lib/nvidia-cuda-toolkit"
    shutil.copytree(private / "bin/crt", top / "bin/crt")
    shutil.copytree(private / "libdevice", top / "nvvm/libdevice")
    (top / "nvvm/bin").mkdir()
    shutil.copy(private / "bin/cicc", top / "nvvm/bin")
    shutil.copy(private / "bin/nvcc", top / "bin")
    for program in ("cudafe++", "ptxas", "fatbinary", "nvlink"):
        shutil.copy(usr / "bin" / program, top / "bin")
    files.write_text(top / "bin/nvcc.profile", _PROFILE)


def _add_tensorrt(mirror: Path, scratch: Path) -> None:
    """PyPI has the real library of 8.6.0, and of no later 8.6."""
    top = scratch / "TensorRT-8.6.1.6"
    libraries = top / "targets/x86_64-linux-gnu/lib"
    libraries.mkdir(parents=True)
    (top / "lib").symlink_to(libraries.relative_to(top))
    with zipfile.ZipFile(_download("tensorrt==8.6.0", scratch / "tensorrt-wheel")) as wheel:
        (libraries / "libnvinfer.so.8").write_bytes(wheel.read("tensorrt/libnvinfer.so.8"))
    (libraries / "libnvinfer.so").symlink_to("libnvinfer.so.8")
    for name, text in _TENSORRT_HEADERS.items():
        files.write_text(top / "include" / name, text)
    with tarfile.open(mirror / cuda.TENSORRT_86.file, "w:gz", compresslevel=1) as archive:
        archive.add(top, top.name)
