"""TODO."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from wheelyard.agent.job import JobSettings, Task
from wheelyard.project.platforms import Platform
from wheelyard.project.pyproject import Project
from wheelyard.toolchains import gcc
from wheelyard.toolchains.jobs import Contribution, Layer, define_value

# WAS What a build system is told about a job.


@dataclass(frozen=True, kw_only=True)
class SystemRequest:
    """Paths are as the job sees them."""

    project: Project
    task: Task
    settings: JobSettings
    """Merged from all the other contributions."""
    platform: Platform
    build_platform: Platform
    job_folder: str
    build_folder: str
    processors: int


# WAS Cargo, through maturin or setuptools-rust.


_STARTS_CARGO = re.compile(r"(maturin|setuptools[-_.]rust)\b", re.IGNORECASE)


def _cargo(request: SystemRequest) -> Contribution | None:
    if not any(map(_STARTS_CARGO.match, request.task.build_system.get("requires", []))):
        return None
    defaults = {"CARGO_BUILD_JOBS": str(request.processors)}
    return Contribution(layer=Layer.DEFAULTS, default_variables=defaults, wrap_compilers=True)


# WAS CMake, which any build backend may start.


# CMake 4 would refuse a project that declares an older minimum.
POLICY_MINIMUM = {"CMAKE_POLICY_VERSION_MINIMUM": "3.5"}
_DETERMINISTIC_ARCHIVES = [
    f'set(CMAKE_{language}_ARCHIVE_{step} "{command}")'
    for language in ("C", "CXX", "CUDA")
    for step, command in (
        ("CREATE", "<CMAKE_AR> qcD <TARGET> <LINK_FLAGS> <OBJECTS>"),
        ("APPEND", "<CMAKE_AR> qD <TARGET> <LINK_FLAGS> <OBJECTS>"),
        ("FINISH", "<CMAKE_RANLIB> -D <TARGET>"),
    )
]


def _cmake(request: SystemRequest) -> Contribution:
    lines = ["set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)"]
    if request.platform.system == "linux":
        lines += _DETERMINISTIC_ARCHIVES
        # A linker with a sysroot ignores a library's own RUNPATH when it looks for what that library needs.
        lines += [gcc.rpath_link(f"{prefix}/lib") for prefix in request.settings.prefixes]
    defaults = POLICY_MINIMUM | {"CMAKE_BUILD_PARALLEL_LEVEL": str(request.processors)}
    if (
        folders := request.settings.library_path
    ):  # CMake would take them for the system's, and give no RPATH to them
        languages = ("C", "CXX", "CUDA", "Fortran")
        defaults |= {
            f"CMAKE_{language}_IMPLICIT_LINK_DIRECTORIES_EXCLUDE": ";".join(folders) for language in languages
        }
    if request.build_platform.system != "linux":
        defaults["CMAKE_GENERATOR"] = "Ninja"  # the IDEs' generators ignore compiler launchers
    return Contribution(layer=Layer.DEFAULTS, toolchain_lines=lines, default_variables=defaults)


# WAS Make, which a setup.py or an ExternalProject may start.


def _make(request: SystemRequest) -> Contribution | None:
    if request.build_platform.system == "windows":  # nmake reads the same variable, and has no -j
        return None
    return Contribution(layer=Layer.DEFAULTS, default_variables={"MAKEFLAGS": f"-j{request.processors}"})


# WAS Meson, through meson-python.


MESON_BACKEND = "mesonpy"
_CROSS_FILE = "meson-cross.ini"
_SYSTEMS = {"linux": "linux", "macos": "darwin", "windows": "windows"}
# In a cross build, Meson takes none of these from PATH unless it is told to.
_PROGRAMS = ("ar", "cmake", "cython", "numpy-config", "pkg-config", "pybind11-config", "strip")


def _meson(request: SystemRequest) -> Contribution | None:
    if request.task.build_system.get("build-backend") != MESON_BACKEND:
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


# WAS scikit-build-core. Other build backends ignore its variables, and some wrap it, so every wheel gets them.


def _scikit_build(request: SystemRequest) -> Contribution | None:
    if request.task.hook != "wheel":
        return None
    variables = {"SKBUILD_BUILD_DIR": request.build_folder}
    build_type = define_value(request.settings.defines, "CMAKE_BUILD_TYPE")
    if build_type is not None:  # it also chooses by this whether to strip
        variables["SKBUILD_CMAKE_BUILD_TYPE"] = build_type
    toolchain_file = request.settings.toolchain_file or _own_toolchain_file(request)
    return Contribution(layer=Layer.REQUIRED, variables=variables, toolchain_file=toolchain_file)


def _own_toolchain_file(request: SystemRequest) -> str:
    """The one that its settings name, which ours must include or be displaced by."""
    given = request.settings.config_settings
    candidates = [
        given.get("cmake.toolchain-file"),
        given.get("cmake.define.CMAKE_TOOLCHAIN_FILE"),
        request.project.table("tool", "scikit-build", "cmake", "define").get("CMAKE_TOOLCHAIN_FILE"),
    ]
    return next((file for file in candidates if isinstance(file, str)), "")


# WAS setuptools, which compiles some files itself and knows of no compiler launcher.


def _setuptools(request: SystemRequest) -> Contribution | None:
    build_system = request.task.build_system  # a project's own build backend may wrap it
    if not any(
        "setuptools" in text
        for text in [build_system.get("build-backend", ""), *build_system.get("requires", [])]
    ):
        return None
    return Contribution(layer=Layer.DEFAULTS, wrap_compilers=True)


def optional_extensions_left_out(output: str) -> list[str]:
    """An extension that is declared optional may fail, and the build goes on without it."""
    names = re.findall(r'building extension "([\w.]+)" failed', output)
    return [f"the optional extension {name} did not build, and is left out" for name in dict.fromkeys(names)]


# WAS Every build system.


# Each gives what that system needs to know, or None if the job cannot be using it.
SYSTEMS: list[Callable[[SystemRequest], Contribution | None]] = [
    _cargo,
    _cmake,
    _make,
    _meson,
    _scikit_build,
    _setuptools,
]


def contributions(request: SystemRequest) -> list[Contribution]:
    return [contribution for system in SYSTEMS if (contribution := system(request))]
