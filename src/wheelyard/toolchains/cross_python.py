"""Supply the target's Python to a cross build. The host's Python runs the build, and reports the target's `sysconfig`."""

from __future__ import annotations

from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.pinned import interpreters
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest


def select(request: ToolchainRequest) -> CrossPython | None:
    if request.route != "local" or request.platform.is_host:
        return None
    return CrossPython(request.toolbox, request.platform)


def install(toolbox: Toolbox, python: Python, platform: Platform) -> Path:
    """Install the Python whose headers a build for a platform uses, and return its prefix."""
    return interpreters.install_to_compile_for(
        toolbox.conda, python, source_of_headers(platform).target.conda_subdir
    )


def source_of_headers(platform: Platform) -> Platform:
    """Return the platform to take Python's headers from. Windows has the same headers on every architecture."""
    return Platform.of("windows", "x86_64") if platform.system == "windows" else platform


class CrossPython(Toolchain):
    def __init__(self, toolbox: Toolbox, platform: Platform) -> None:
        self._toolbox = toolbox
        self._platform = platform

    def prefetch(self, python: Python) -> None:
        install(self._toolbox, python, self._platform)

    def contribution(self, build: Build) -> Contribution:
        if not build.python:
            return Contribution(layer=Layer.TOOLCHAIN)
        is_windows = self._platform.system == "windows"
        headers = str(interpreters.headers(install(self._toolbox, build.python, self._platform)))
        soabi, sysconfig_platform = self._names(build.python)
        suffix = f".{soabi}.{'pyd' if is_windows else 'so'}"
        sysconfig = {"EXT_SUFFIX": suffix, "SOABI": soabi, "INCLUDEPY": headers, "CONFINCLUDEPY": headers}
        sysconfig["LIBPC"] = str(Path(headers).parent.parent / "lib/pkgconfig")  # Meson asks pkg-config there
        if self._platform.system != "linux":  # the host's libraries mean nothing there
            sysconfig |= dict.fromkeys(("LIBS", "SYSLIBS", "LINKFORSHARED"), "")
        hints = {"INCLUDE_DIR": headers, "SOABI": soabi, "SOSABI": "" if is_windows else "abi3"}
        # Without this policy, FindPython asks no interpreter in a cross build, and modules lose their ABI suffix.
        policy = {"CMAKE_POLICY_DEFAULT_CMP0190": "NEW"}
        return Contribution(
            layer=Layer.TOOLCHAIN,
            target_python=sysconfig,
            default_variables={"_PYTHON_HOST_PLATFORM": sysconfig_platform, "SETUPTOOLS_EXT_SUFFIX": suffix},
            defines=cmake.find_python_hints(hints) | policy,
        )

    def _names(self, python: Python) -> tuple[str, str]:
        """Return the target's SOABI, and the value of its `sysconfig.get_platform()`."""
        platform = self._platform
        version = python.short_name.removeprefix("cp")
        if platform.system == "linux":
            multiarch = platform.target.gcc_triple.replace("-conda", "")
            return f"cpython-{version}-{multiarch}", f"linux-{platform.machine}"
        if platform.system == "macos":
            return f"cpython-{version}-darwin", f"macosx-{platform.dotted_version}-{platform.machine}"
        return f"cp{version}-win_{platform.machine}", f"win-{platform.machine}"
