"""Meson, through meson-python."""

from __future__ import annotations

from wheelyard.building.systems.request import SystemRequest
from wheelyard.jobs.contribution import Contribution, Layer

BUILD_BACKEND = "mesonpy"
_CROSS_FILE = "meson-cross.ini"
_SYSTEMS = {"linux": "linux", "macos": "darwin", "windows": "windows"}
# In a cross build, Meson takes none of these from PATH unless it is told to.
_PROGRAMS = ("ar", "cmake", "cython", "numpy-config", "pkg-config", "pybind11-config", "strip")


def contribution(request: SystemRequest) -> Contribution | None:
    if request.task.build_system.get("build-backend") != BUILD_BACKEND:
        return None
    given = request.settings.config_settings
    settings: dict[str, str | list[str]] = {}
    if "builddir" not in given and "build-dir" not in given:
        settings["build-dir"] = request.build_folder  # a temporary one would defeat the compiler cache
    if "compile-args" not in given and "compile" not in request.project.table("tool", "meson-python", "args"):
        settings["compile-args"] = f"-j{request.processors}"
    job_files = {}
    if request.settings.target_python:
        job_files[_CROSS_FILE] = _cross_file(request)
        arguments = given.get("setup-args", [])
        own_arguments = [arguments] if isinstance(arguments, str) else arguments
        settings["setup-args"] = [f"--cross-file={request.job_folder}/{_CROSS_FILE}", *own_arguments]
    return Contribution(layer=Layer.REQUIRED, config_settings=settings, files=job_files, wrap_compilers=True)


def _cross_file(request: SystemRequest) -> str:
    """It names no compiler, so that `CC` and its kin decide, as they do in any other build."""
    programs = {name: name for name in _PROGRAMS}
    if request.settings.emulator:
        programs["exe_wrapper"] = request.settings.emulator
    platform = request.platform
    lines = [
        "[host_machine]",
        f"system = '{_SYSTEMS[platform.system]}'",
        f"cpu_family = '{platform.arch}'",
        f"cpu = '{platform.arch}'",
        "endian = 'little'",
        "[properties]",
        "needs_exe_wrapper = true",
        "[binaries]",
        *(f"{name} = '''{program}'''" for name, program in programs.items()),
    ]
    return "\n".join(lines) + "\n"
