"""What each build system needs to find the compiler, the cache and the target.

To support another, write a function like those here, and add it to `SYSTEMS`.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from wheelyard.agent.job import JobSettings
from wheelyard.base import cache
from wheelyard.project.targets import Platform
from wheelyard.toolchains import gcc
from wheelyard.toolchains.jobs import Build, Contribution, Layer, define_value

MESON_BACKEND = "mesonpy"
POLICY_MINIMUM = {"CMAKE_POLICY_VERSION_MINIMUM": "3.5"}
"""The variable without which CMake 4 refuses a project that declares an older minimum."""

_STARTS_CARGO = re.compile(r"(maturin|setuptools[-_.]rust)\b", re.IGNORECASE)
_DETERMINISTIC_ARCHIVES = [
    f'set(CMAKE_{language}_ARCHIVE_{step} "{command}")'
    for language in ("C", "CXX", "CUDA")
    for step, command in (
        ("CREATE", "<CMAKE_AR> qcD <TARGET> <LINK_FLAGS> <OBJECTS>"),
        ("APPEND", "<CMAKE_AR> qD <TARGET> <LINK_FLAGS> <OBJECTS>"),
        ("FINISH", "<CMAKE_RANLIB> -D <TARGET>"),
    )
]
_MESON_CROSS_FILE = "meson-cross.ini"
_MESON_SYSTEMS = {"linux": "linux", "macos": "darwin", "windows": "windows"}
# In a cross build, Meson takes none of these from PATH unless it is told to.
_MESON_PROGRAMS = ("ar", "cmake", "cython", "numpy-config", "pkg-config", "pybind11-config", "strip")


def contributions(build: Build, settings: JobSettings) -> list[Contribution]:
    """Return each build system's contribution, given the `settings` that all the other contributions merge to."""
    return [contribution for system in SYSTEMS if (contribution := system(build, settings))]


def _processors(build: Build) -> int:
    return build.processors or build.run.processors


def _cargo(build: Build, settings: JobSettings) -> Contribution | None:
    if not any(map(_STARTS_CARGO.match, build.task.build_system.get("requires", []))):
        return None
    defaults = {"CARGO_BUILD_JOBS": str(_processors(build))}
    return Contribution(layer=Layer.DEFAULTS, default_variables=defaults, wrap_compilers=True)


def _cmake(build: Build, settings: JobSettings) -> Contribution:
    """Set up CMake for every job, since any build backend may start it."""
    lines = ["set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)"]
    if build.builder.platform.system == "linux":
        lines += _DETERMINISTIC_ARCHIVES
        # A linker with a sysroot ignores a library's own RUNPATH when it looks for what that library needs.
        lines += [gcc.rpath_link(f"{prefix}/lib") for prefix in settings.prefixes]
    defaults = POLICY_MINIMUM | {"CMAKE_BUILD_PARALLEL_LEVEL": str(_processors(build))}
    if settings.library_path:
        # CMake would take these folders for the system's, and give them no RPATH.
        for language in ("C", "CXX", "CUDA", "Fortran"):
            defaults[f"CMAKE_{language}_IMPLICIT_LINK_DIRECTORIES_EXCLUDE"] = ";".join(settings.library_path)
    if build.builder.build_platform.system != "linux":
        defaults["CMAKE_GENERATOR"] = "Ninja"  # the IDEs' generators ignore compiler launchers
    downloads = build.job_path(cache.subfolder("fetch-content"))
    return Contribution(
        layer=Layer.DEFAULTS, toolchain_lines=lines, default_variables=defaults, downloads=downloads
    )


def _make(build: Build, settings: JobSettings) -> Contribution | None:
    """Set up Make, which a setup.py or an ExternalProject may start."""
    if build.builder.build_platform.system == "windows":  # nmake reads the same variable, and has no -j
        return None
    return Contribution(layer=Layer.DEFAULTS, default_variables={"MAKEFLAGS": f"-j{_processors(build)}"})


def _meson(build: Build, settings: JobSettings) -> Contribution | None:
    if build.task.build_system.get("build-backend") != MESON_BACKEND:
        return None
    given = settings.config_settings
    added: dict[str, str | list[str]] = {}
    if "builddir" not in given and "build-dir" not in given:
        # A temporary build tree would defeat the compiler cache.
        added["build-dir"] = build.job_path(build.tree.build)
    if "compile-args" not in given and "compile" not in build.run.project.table(
        "tool", "meson-python", "args"
    ):
        added["compile-args"] = f"-j{_processors(build)}"
    job_files = {}
    if settings.target_python:
        job_files[_MESON_CROSS_FILE] = _meson_cross_file(build.builder.platform, settings.emulator)
        arguments = given.get("setup-args", [])
        own_arguments = [arguments] if isinstance(arguments, str) else arguments
        cross_file = f"{build.job_path(build.tree.folder)}/{_MESON_CROSS_FILE}"
        added["setup-args"] = [f"--cross-file={cross_file}", *own_arguments]
    return Contribution(layer=Layer.REQUIRED, config_settings=added, files=job_files, wrap_compilers=True)


def _meson_cross_file(platform: Platform, emulator: str) -> str:
    """Return a Meson cross file that names no compiler, so that `CC` and `CXX` decide as in any other build."""
    programs = {name: name for name in _MESON_PROGRAMS}
    if emulator:
        programs["exe_wrapper"] = emulator
    lines = [
        "[host_machine]",
        f"system = '{_MESON_SYSTEMS[platform.system]}'",
        f"cpu_family = '{platform.arch}'",
        f"cpu = '{platform.arch}'",
        "endian = 'little'",
        "[properties]",
        "needs_exe_wrapper = true",
        "[binaries]",
        *(f"{name} = '''{program}'''" for name, program in programs.items()),
    ]
    return "\n".join(lines) + "\n"


def _scikit_build(build: Build, settings: JobSettings) -> Contribution | None:
    """Set up scikit-build-core for every wheel, since some build backends wrap it and the rest ignore this."""
    if build.task.hook != "wheel":
        return None
    variables = {"SKBUILD_BUILD_DIR": build.job_path(build.tree.build)}
    build_type = define_value(settings.defines, "CMAKE_BUILD_TYPE")
    if build_type is not None:  # scikit-build-core also decides by this whether to strip
        variables["SKBUILD_CMAKE_BUILD_TYPE"] = build_type
    # A toolchain file in scikit-build-core's settings would displace wheelyard's, so wheelyard's includes it.
    candidates = [
        settings.toolchain_file or None,
        settings.config_settings.get("cmake.toolchain-file"),
        settings.config_settings.get("cmake.define.CMAKE_TOOLCHAIN_FILE"),
        build.run.project.table("tool", "scikit-build", "cmake", "define").get("CMAKE_TOOLCHAIN_FILE"),
    ]
    toolchain_file = next((file for file in candidates if isinstance(file, str)), "")
    return Contribution(layer=Layer.REQUIRED, variables=variables, toolchain_file=toolchain_file)


def _setuptools(build: Build, settings: JobSettings) -> Contribution | None:
    """Wrap the compilers if the build backend is or requires setuptools, which takes no compiler launcher."""
    build_system = build.task.build_system
    names = [build_system.get("build-backend", ""), *build_system.get("requires", [])]
    if not any("setuptools" in name for name in names):
        return None
    return Contribution(layer=Layer.DEFAULTS, wrap_compilers=True)


SYSTEMS: list[Callable[[Build, JobSettings], Contribution | None]] = [
    _cargo,
    _cmake,
    _make,
    _meson,
    _scikit_build,
    _setuptools,
]
"""A function for each build system, which returns None if the job cannot be using that system."""
