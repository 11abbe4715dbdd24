"""The host's own compilers, for the cibuildwheel route: Visual Studio's on Windows, and Xcode's on a Mac."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import child_env, files, process
from wheelyard.base.errors import Unavailable
from wheelyard.project.targets import Platform
from wheelyard.toolchains import toolchain
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest

# A compiler cache cannot store what goes into a shared .pdb file.
_EMBED_DEBUG_INFORMATION = {
    "CMAKE_POLICY_DEFAULT_CMP0141": "NEW",
    "CMAKE_MSVC_DEBUG_INFORMATION_FORMAT": "$<$<CONFIG:Debug,RelWithDebInfo>:Embedded>",
}


def select_msvc(request: ToolchainRequest) -> Msvc | None:
    if request.route != "cibuildwheel" or request.platform.system != "windows":
        return None
    host_platform = Platform.of_host()
    return Msvc(request.platform, host_platform, _developer_prompt(request.platform, host_platform))


def select_xcode(request: ToolchainRequest) -> Xcode | None:
    if request.route != "cibuildwheel" or request.platform.system != "macos":
        return None
    clang = process.probe(["xcrun", "clang", "--version"])
    if not clang:
        raise Unavailable("Xcode's compilers are missing", "Run `xcode-select --install`.")
    sdk = process.probe(["xcrun", "--show-sdk-version"]) or ""
    return Xcode(request.platform, clang.splitlines()[0], sdk)


@dataclass(frozen=True)
class Msvc(Toolchain):
    platform: Platform
    host_platform: Platform
    prompt_variables: dict[str, str]

    def versions(self) -> dict[str, str]:
        return {
            "msvc": self.prompt_variables.get("VCTOOLSVERSION", ""),
            "sdk": self.prompt_variables.get("WINDOWSSDKVERSION", "").strip("\\"),
        }

    def host_variables(self) -> dict[str, str]:
        return self.prompt_variables

    def library_folders(self) -> list[Path]:
        """Return the folders of the target's redistributable DLLs. The DLLs on PATH are for the host's processor."""
        redistributables = self.prompt_variables.get("VCTOOLSREDISTDIR")
        if not redistributables:
            return []
        return sorted(
            Path(redistributables, self.platform.machine.replace("amd64", "x64")).glob("Microsoft.*")
        )

    def contribution(self, build: Build) -> Contribution:
        lines = []
        if self.host_platform.arch not in (self.platform.arch, self.platform.target.wider_arch):
            lines = [
                "set(CMAKE_SYSTEM_NAME Windows)",
                f"set(CMAKE_SYSTEM_PROCESSOR {self.platform.machine.upper()})",
                # FindPython starts the host's Python through this.
                'set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_COMMAND};-E;env")',
            ]
        return Contribution(
            layer=Layer.TOOLCHAIN,
            default_variables={
                "CC": "cl",
                "CXX": "cl",
                "DISTUTILS_USE_SDK": "1",
                # The job's own mspdbsrv.exe ends with the job, so no other build may share it.
                "_MSPDBSRV_ENDPOINT_": files.digest(build.tree.folder)[:16],
            },
            defines=_EMBED_DEBUG_INFORMATION,
            toolchain_lines=lines,
        )


@dataclass(frozen=True)
class Xcode(Toolchain):
    platform: Platform
    clang_version: str
    sdk_version: str

    def versions(self) -> dict[str, str]:
        return {"clang": self.clang_version, "sdk": self.sdk_version}

    def contribution(self, build: Build) -> Contribution:
        machines = [part.machine for part in self.platform.slices]
        oldest_macos = self.platform.dotted_version
        return Contribution(
            layer=Layer.TOOLCHAIN,
            default_variables={"ARCHFLAGS": " ".join(f"-arch {machine}" for machine in machines)},
            toolchain_lines=[toolchain.prefix_map_for_cmake(build.tree)],
            variables={"MACOSX_DEPLOYMENT_TARGET": oldest_macos},
            defines={
                "CMAKE_OSX_ARCHITECTURES": ";".join(machines),
                "CMAKE_OSX_DEPLOYMENT_TARGET": oldest_macos,
            },
        )


def _installation(platform: Platform) -> Path:
    vswhere = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio/Installer/vswhere.exe")
    component = f"Microsoft.VisualStudio.Component.VC.Tools.{platform.target.msvc_tools}"
    query = ["-latest", "-utf8", "-products", "*", "-requires", component, "-property", "installationPath"]
    root = process.probe([vswhere, *query])
    if not root:
        raise Unavailable(f"no Visual Studio has compilers for {platform.machine}", f"Install {component}.")
    return Path(root)


def _developer_prompt(platform: Platform, host_platform: Platform) -> dict[str, str]:
    """Return the variables that Visual Studio's developer prompt sets for a target."""
    script = _installation(platform) / "VC/Auxiliary/Build/vcvarsall.bat"
    machines = "_".join(dict.fromkeys([host_platform.machine, platform.machine]))
    command = f'cmd /u /s /c ""{script}" {machines} >nul && set"'  # /u: in UTF-16, whatever the code page
    listing = process.run(command, what="vcvarsall.bat", env=child_env.desktop_build(), capture=True).stdout
    assignments = (line.partition("=") for line in listing.decode("utf-16-le", "replace").splitlines())
    return {name.upper(): value for name, _, value in assignments if name}
