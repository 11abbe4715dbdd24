"""Find the CUDA toolkit and the TensorRT SDK, and read their real versions."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from pathlib import Path
from typing import Callable, Iterable, Mapping

from .job import JobError, JobSettings

_CUDA_VARIABLES = ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")
_TENSORRT_VARIABLES = ("TensorRT_ROOT", "TENSORRT_ROOT", "TENSORRT_HOME", "TENSORRT_DIR", "TRT_ROOT")


class SdkNotFoundError(JobError):
    """No folder that was searched has the wanted version of the CUDA toolkit or TensorRT."""


def apply(settings: JobSettings, env: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Point the environment at the SDKs, and return their CMake defines and their versions."""
    root, version = find_cuda(settings.cuda, settings.cuda_root, env)
    env.update(dict.fromkeys(_CUDA_VARIABLES, str(root)), CUDACXX=str(root / "bin/nvcc"))
    env["PATH"] += f"{os.pathsep}{root / 'bin'}"
    defines = {"CUDAToolkit_ROOT": str(root)}
    versions = {"cuda": version}
    if settings.tensorrt:
        sdk, versions["tensorrt"] = find_tensorrt(settings.tensorrt, settings.tensorrt_root, env, root)
        env.update(dict.fromkeys(_TENSORRT_VARIABLES, str(sdk)))
        defines["TensorRT_ROOT"] = str(sdk)
    return defines, versions


def find_cuda(
    wanted: str, configured: str, env: Mapping[str, str], more: Iterable[Path] = ()
) -> tuple[Path, str]:
    """Return the folder and full version of the `wanted` CUDA toolkit, or raise `JobError`.

    Look only in `configured` if it is set, or else where `env` and its PATH point, in /usr/local and in `more`.
    """
    usual = [Path(env[name]) for name in _CUDA_VARIABLES if env.get(name)]
    programs = [
        env.get("CUDACXX", ""),
        *(f"{folder}/nvcc" for folder in env.get("PATH", "").split(os.pathsep)),
    ]
    usual += [Path(program).resolve().parent.parent for program in programs if Path(program).is_file()]
    usual += [Path(f"/usr/local/cuda-{wanted}"), Path("/usr/local/cuda"), *more]
    return _search("CUDA", wanted, configured, [root.resolve() for root in usual], _nvcc_version)


def find_tensorrt(
    wanted: str, configured: str, env: Mapping[str, str], cuda: Path, more: Iterable[Path] = ()
) -> tuple[Path, str]:
    """Return the folder and full version of the `wanted` TensorRT. Search as `find_cuda` does, and in `cuda` and /usr."""
    usual = [Path(env[name]) for name in _TENSORRT_VARIABLES if env.get(name)]
    usual += [
        Path(folder).parent
        for folder in env.get("PATH", "").split(os.pathsep)
        if Path(folder, "trtexec").is_file()
    ]
    usual += [cuda, Path("/usr"), *sorted(Path("/usr/local").glob("[Tt]ensor[Rr][Tt]*")), *more]
    return _search("TensorRT", wanted, configured, usual, tensorrt_version)


def tensorrt_version(root: Path) -> str:
    """Return the version of the TensorRT SDK in a folder, or "" if there is none."""
    for header in [root / "include/NvInferVersion.h", *root.glob("include/*-linux-gnu/NvInferVersion.h")]:
        with contextlib.suppress(OSError, KeyError):
            macros = dict(
                re.findall(r"(?m)^\s*#\s*define\s+(\w+)\s+(\w+)", header.read_text("utf-8", "replace"))
            )
            # From 10.11 on, each part is defined through another macro.
            parts = [macros[f"NV_TENSORRT_{part}"] for part in ("MAJOR", "MINOR", "PATCH")]
            return ".".join(macros.get(part, part) for part in parts)
    return ""


def newest_gcc(root: Path) -> int | None:
    """Return the newest major version of GCC that a CUDA toolkit accepts."""
    for header in [root / "include/crt/host_config.h", *root.glob("targets/*/include/crt/host_config.h")]:
        with contextlib.suppress(OSError, IndexError):
            return int(re.findall(r"#if __GNUC__ > (\d+)", header.read_text("utf-8", "replace"))[0])
    return None


def _nvcc_version(root: Path) -> str:
    """Return the version of the CUDA toolkit in a folder, or "" if there is none."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        text = subprocess.check_output([str(root / "bin/nvcc"), "--version"], timeout=60).decode()
        return "".join(re.findall(r"release [\d.]+, V([\d.]+)", text))
    return ""


def _search(
    name: str, wanted: str, configured: str, usual: Iterable[Path], read: Callable[[Path], str]
) -> tuple[Path, str]:
    others = []
    for root in dict.fromkeys([Path(configured)] if configured else usual):
        version = read(root)
        if f"{version}.".startswith(f"{wanted}."):
            return root, version
        if version:
            others.append(f"{root} has {version}")
    if configured and others:
        raise JobError(f"{name} {wanted} is required, but {others[0]}")
    message = f"{name} {wanted} was not found"
    if configured:
        message += f" in {configured}"
    if others:
        message += f" ({others[0]})"
    raise SdkNotFoundError(message)
