"""The local route: pinned compilers and Pythons from the user cache, on a Linux host."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import cache, child_env, files, host, terminal
from wheelyard.base.errors import Unavailable
from wheelyard.config.values import Route
from wheelyard.jobs import builder as site
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Backend, Cell
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains import cuda
from wheelyard.toolchains.gcc import Gcc
from wheelyard.toolchains.pinned import conda, pypi, pythons, uv
from wheelyard.toolchains.zig import Zig
from wheelyard.wheels import repair

_REPAIRERS = {"linux": "auditwheel", "macos": "delocate", "windows": "delvewheel"}


class LocalSite:
    route: Route = "local"

    def __init__(self, context: Context, platform: Platform, backend: Backend | None = None) -> None:
        glibc = host.glibc()
        if not glibc:
            raise Unavailable("the local route needs Linux with glibc", "Use --route cibuildwheel.")
        if platform.system == "linux" and host.arch() not in platform.target.gcc_hosts:
            raise Unavailable(
                "this host has no compiler for x86_64", "Build it on x86_64, or in a container."
            )
        self._context, self._backend, pins = context, backend, context.config.pins
        self.platform, self.builder = platform, Platform.of("linux", host.arch(), glibc)
        self._toolkit = cuda.locate(context, backend) if backend and backend.settings.cuda else None
        too_new = self._toolkit and self._toolkit.newest_gcc < int(conda.GCC.partition(".")[0])
        gcc = pins.get("gcc") or (conda.GCC_FOR_OLD_CUDA if too_new else conda.GCC)
        self._compiler = (
            Gcc(context.conda, platform, gcc)
            if platform.system == "linux"
            else Zig(context.conda, platform, pins)
        )
        self.tools = (
            self._compiler.tools
            | pypi.versions("cmake", pins)
            | pypi.versions(_REPAIRERS[platform.system], pins)
        )
        self.tools |= self._toolkit.versions if self._toolkit else {}
        self.key = files.digest(self.tools, self._compiler.key, self._toolkit, site.recipe())

    @property
    def _cross(self) -> bool:
        return (self.platform.system, self.platform.arch) != ("linux", host.arch())

    def inside(self, path: Path, tree: WorkTree) -> str:
        return str(path)

    def python_key(self, python: Python) -> str:
        return files.digest(self._context.conda.contents(conda.python(python)))

    def prefetch(self, python: Python) -> None:
        pythons.install(self._context.conda, python)
        if self._cross:
            self._target_python(python)
        pypi.install(_REPAIRERS[self.platform.system], self._context.config.pins)

    def _target_python(self, python: Python) -> Path:
        # Windows has the same headers on both architectures.
        arch = "x86_64" if self.platform.system == "windows" else self.platform.arch
        return pythons.install(
            self._context.conda, python, Platform.of(self.platform.system, arch).target.conda_subdir
        )

    def run(self, job: Job, tree: WorkTree, python: Python | None = None) -> site.Report:
        client, root = self._context.conda, cache.root()
        job.path += map(str, pypi.cmake_folders(self._context.config.pins))
        self._compiler.equip(job)
        job.path.append(str(client.install(conda.programs("make", "pkg-config")) / "bin"))
        job.find_roots += [str(tree.folder), str(root), str(self._context.workspace.work)]
        packages = [f"{prefix}/{folder}/pkgconfig" for prefix in job.prefixes for folder in ("lib", "share")]
        job.defaults |= {"WHEELYARD_TREE": job.folder, "WHEELYARD_STORE_ROOT": str(root)}
        job.defaults["PKG_CONFIG_LIBDIR"] = ":".join(packages) or "/."
        job.uv, job.installer_settings = uv.executable(), uv.installer_variables()
        if self._toolkit:
            toolkit, sdk = self._toolkit.install(client), self._toolkit.tensorrt_root
            job.gpu |= {"cuda_root": str(toolkit), "tensorrt_root": str(sdk or "")}
            job.find_roots += [str(folder) for folder in (toolkit, sdk) if folder]
        interpreter = pythons.executable(pythons.install(client, python)) if python else Path(sys.executable)
        if python and self._cross:
            self._describe_target(job, python)
        return site.run_here(job, interpreter, child_env.local_build())

    def _describe_target(self, job: Job, python: Python) -> None:
        """The host's Python runs the build, and answers as the target's would."""
        platform, prefix = self.platform, self._target_python(python)
        version, headers = python.abi[2:], str(pythons.headers(prefix))
        names = {
            "linux": (f"cpython-{version}-{platform.arch}-linux-gnu", f"linux-{platform.arch}"),
            "macos": (f"cpython-{version}-darwin", f"macosx-{platform.dotted_version}-{platform.machine}"),
            "windows": (f"cp{version}-win_{platform.machine}", f"win-{platform.machine}"),
        }
        abi, name = names[platform.system]
        suffix = f".{abi}.{'pyd' if platform.system == 'windows' else 'so'}"
        job.target_python = {
            "EXT_SUFFIX": suffix,
            "SOABI": abi,
            "INCLUDEPY": headers,
            "CONFINCLUDEPY": headers,
        }
        if platform.system != "linux":
            job.target_python |= dict.fromkeys(("LIBS", "SYSLIBS", "LINKFORSHARED"), "")
        job.defaults |= {"_PYTHON_HOST_PLATFORM": name, "SETUPTOOLS_EXT_SUFFIX": suffix}
        found = {
            "INCLUDE_DIR": headers,
            "SOABI": abi,
            "SOSABI": "" if platform.system == "windows" else "abi3",
        }
        if isinstance(self._compiler, Zig) and platform.system == "windows":
            found |= {key: str(path) for key, path in self._compiler.import_libraries(prefix, python).items()}
        hints = {f"{module}_{key}": value for module in ("Python", "Python3") for key, value in found.items()}
        # Without this policy, FindPython asks no interpreter in a cross build, and modules lose their ABI suffix.
        job.defines = hints | {"CMAKE_POLICY_DEFAULT_CMP0190": "NEW"} | job.defines

    def wheel(self, job: Job, tree: WorkTree, cell: Cell, libraries: Sequence[Path]) -> site.Report:
        report = self.run(job, tree, cell.python)
        terminal.step("repairing")
        repair.locally(self._context, cell, self.platform, tree, [*libraries, *self._compiler.libraries()])
        return report
