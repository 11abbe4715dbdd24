"""The cibuildwheel route on a Mac or on Windows, with the host's own compilers."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import child_env, files, host, process
from wheelyard.base.errors import Unavailable
from wheelyard.config.values import Route
from wheelyard.jobs import builder as site
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import pypi, pythons, uv
from wheelyard.wheels import project_settings
from wheelyard.wheels.builders import cibuildwheel


def visual_studio(platform: Platform) -> dict[str, str]:
    """The variables of a developer prompt for the target."""
    vswhere = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio/Installer/vswhere.exe")
    component = (
        f"Microsoft.VisualStudio.Component.VC.Tools.{'ARM64' if platform.arch == 'aarch64' else 'x86.x64'}"
    )
    query = ["-latest", "-utf8", "-products", "*", "-requires", component, "-property", "installationPath"]
    root = process.probe([vswhere, *query])
    if not root:
        raise Unavailable(f"no Visual Studio has compilers for {platform.machine}", f"Install {component}.")
    own = Platform.of("windows", host.arch()).machine
    pair = own if own == platform.machine else f"{own}_{platform.machine}"
    script = Path(root, "VC/Auxiliary/Build/vcvarsall.bat")
    command = f'cmd /u /s /c ""{script}" {pair} >nul && set"'  # /u: in UTF-16, whatever the code page
    listing = process.run(command, what="vcvarsall.bat", env=child_env.desktop_build(), capture=True).stdout
    lines = listing.decode("utf-16-le", "replace").splitlines()
    return {name.upper(): value for name, _, value in (line.partition("=") for line in lines) if name}


def target_settings(job: Job, platform: Platform, own_arch: str) -> None:
    """What CMake must be told about the target, for wheels, presets and dependencies alike."""
    job.defaults["CMAKE_GENERATOR"] = "Ninja"  # the IDEs' generators ignore compiler launchers
    if platform.system == "macos":
        machines = [part.machine for part in platform.slices]
        job.defaults |= {
            "MACOSX_DEPLOYMENT_TARGET": platform.dotted_version,
            "ARCHFLAGS": " ".join(f"-arch {m}" for m in machines),
        }
        defines = {
            "CMAKE_OSX_ARCHITECTURES": ";".join(machines),
            "CMAKE_OSX_DEPLOYMENT_TARGET": platform.dotted_version,
        }
    else:
        job.defaults |= {"CC": "cl", "CXX": "cl", "DISTUTILS_USE_SDK": "1"}
        # A compiler cache cannot store what goes into a shared .pdb file.
        defines = {
            "CMAKE_POLICY_DEFAULT_CMP0141": "NEW",
            "CMAKE_MSVC_DEBUG_INFORMATION_FORMAT": "$<$<CONFIG:Debug,RelWithDebInfo>:Embedded>",
        }
        if platform.arch != own_arch:
            job.toolchain_lines += [
                "set(CMAKE_SYSTEM_NAME Windows)",
                f"set(CMAKE_SYSTEM_PROCESSOR {platform.machine.upper()})",
            ]
            # FindPython starts the host's Python through this.
            job.toolchain_lines.append('set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_COMMAND};-E;env")')
    job.defines = defines | job.defines


class DesktopSite:
    route: Route = "cibuildwheel"

    def __init__(self, context: Context, platform: Platform) -> None:
        if platform.system != host.system():
            machine = "a Mac" if platform.system == "macos" else "Windows"
            raise Unavailable(f"cibuildwheel builds {platform} only on {machine}", f"Run it on {machine}.")
        self._context, self.platform, self.builder = (
            context,
            platform,
            Platform.of(platform.system, host.arch()),
        )
        if platform.system == "windows":
            self._env = context.once(("Visual Studio", platform.arch), lambda: visual_studio(platform))
            compiler = {
                "msvc": self._env.get("VCTOOLSVERSION", ""),
                "sdk": self._env.get("WINDOWSSDKVERSION", "").strip("\\"),
            }
        else:
            self._env = child_env.desktop_build()
            clang = context.once("clang", lambda: process.probe(["xcrun", "clang", "--version"]))
            if not clang:
                raise Unavailable("Xcode's compilers are missing", "Run `xcode-select --install`.")
            sdk = context.once("sdk", lambda: process.probe(["xcrun", "--show-sdk-version"]))
            compiler = {"clang": clang.splitlines()[0], "sdk": sdk or ""}
        pins = context.config.pins
        self.tools = compiler | pypi.versions("cibuildwheel", pins) | pypi.versions("cmake", pins)
        self.key = files.digest(self.tools, str(platform), site.recipe())

    def inside(self, path: Path, tree: WorkTree) -> str:
        return path.as_posix()

    def python_key(self, python: Python) -> str:
        return python.abi

    def prefetch(self, python: Python) -> None:
        pypi.cmake_folders(self._context.config.pins)

    def _equip(self, job: Job) -> None:
        job.path += map(str, pypi.cmake_folders(self._context.config.pins))
        job.uv, job.installer_settings = uv.executable(), uv.installer_variables()
        target_settings(job, self.platform, host.arch())

    def run(self, job: Job, tree: WorkTree, python: Python | None = None) -> site.Report:
        self._equip(job)
        interpreter = (
            pythons.executable(pythons.install(self._context.conda, python)) if python else sys.executable
        )
        return site.run_here(job, interpreter, self._env)

    def wheel(self, job: Job, tree: WorkTree, cell: Cell, libraries: Sequence[Path]) -> site.Report:
        self._equip(job)
        report, passed = site.Report(), project_settings.read(self._context, cell).environment_pass
        env = child_env.cibuildwheel(self._env) | child_env.passed(passed)
        env |= cibuildwheel.settings(
            self._context, cell, tree.project_folder, [str(folder) for folder in libraries]
        )
        with site.handed_over(job, report) as file:
            cibuildwheel.write_frontend(tree.source, str(site.agent_folder()), str(file))
            report.output = cibuildwheel.run(self._context, cell, tree, tree.source, env)
        return report
