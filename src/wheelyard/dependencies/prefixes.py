"""Native dependencies: each becomes a prefix in the user cache, once for each toolchain."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.agent.job import CMAKE_ARGUMENTS
from wheelyard.base import archives, cache, files, host, process, shell, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.config.builds import Dependency
from wheelyard.dependencies import downloads
from wheelyard.jobs.builder import Site
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Backend
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import conda
from wheelyard.wheels import compiler_cache
from wheelyard.wheels import layers as jobs
from wheelyard.wheels.builders import routes

_NUGET_FOLDERS = {"include": "build/native/include", "lib": "runtimes/{runtime}/native"}


def _conda_packages(name: str, dependency: Dependency, platform: Platform) -> conda.Packages:
    if platform.arch == "universal2":
        raise WheelyardError(f"conda-forge has no universal2 packages for {name}", "Build it from `source`.")
    return conda.Packages(name, platform.target.conda_subdir, dependency.conda, platform.dotted_version)


def describe(context: Context, backend: Backend) -> dict[str, dict[str, str]]:
    """What exactly each dependency is, without preparing any."""
    found = {}
    for name, dependency in backend.dependencies.items():
        if dependency.conda:
            listed = [
                line
                for part in backend.platform.slices
                for line in context.conda.contents(_conda_packages(name, dependency, part))
            ]
            stems = dict.fromkeys(
                "=".join(line.split()[0].partition("/")[2].rsplit("-", 2)[:2]) for line in listed
            )
            found[name] = {"kind": "conda", "packages": " ".join(stems), "sha256": files.digest(listed)}
        else:
            found[name] = {"kind": dependency.kind, **downloads.pin(context, name)}
    return found


def prepare(context: Context, backend: Backend, site: Site) -> dict[str, Path]:
    prefixes: dict[str, Path] = {}
    for name, dependency in backend.dependencies.items():
        prefixes[name] = _Preparation(context, site, name, dependency, dict(prefixes)).prefix()
    return prefixes


def libraries(prefixes: Sequence[Path]) -> list[Path]:
    return [
        path for prefix in prefixes for name in ("lib", "lib64", "bin") if (path := prefix / name).is_dir()
    ]


@dataclass(frozen=True)
class _Preparation:
    context: Context
    site: Site
    name: str
    dependency: Dependency
    earlier: dict[str, Path]

    def prefix(self) -> Path:
        dependency, platform = self.dependency, self.site.platform
        if dependency.conda:
            packages = _conda_packages(self.name, dependency, platform)
            contents = self.context.conda.contents(packages)

            def install(folder: Path) -> None:
                terminal.step(f"installing {self.name}")
                self.context.conda.unpack(
                    contents, packages.subdir, folder, self.site.inside(folder, WorkTree(folder))
                )

            folder = cache.entry(f"dependency-{self.name}", [contents, self.site.route], install)
            return folder / "Library" if platform.system == "windows" else folder
        sha256 = downloads.pin(self.context, self.name)["sha256"]
        if not dependency.source:
            return cache.entry(
                f"dependency-{self.name}", [sha256, dependency.folders, platform], self._unpack
            )
        settings = [dependency.subdirectory, dependency.defines, dependency.programs, self._build_type]
        return cache.entry(
            f"dependency-{self.name}", [sha256, settings, self.site.key, self.earlier], self._compile
        )

    @property
    def _build_type(self) -> str:
        """Only MSVC cannot link a release library into a debug build."""
        return (
            "Debug"
            if self.site.platform.system == "windows" and self.context.options.build_type == "Debug"
            else "Release"
        )

    def _unpack(self, prefix: Path) -> None:
        platform, dependency = self.site.platform, self.dependency
        system = {"linux": "linux", "macos": "osx", "windows": "win"}[platform.system]
        processor = {"x86_64": "-x64", "aarch64": "-arm64"}.get(platform.arch, "")
        values = {"arch": platform.machine, "runtime": system + processor}
        with process.scratch() as scratch:
            downloads.unpack(self.context, self.name, scratch)
            tops = [scratch, archives.sole_folder(scratch)]
            folders = dependency.folders or (
                _NUGET_FOLDERS if dependency.nuget else {".": tops[1].relative_to(scratch).as_posix()}
            )
            for target, pattern in folders.items():
                inner = shell.fill(pattern, values)
                found = next((top / inner for top in tops if (top / inner).is_dir()), None)
                if not found:
                    near = sorted({Path(name).parent.as_posix() for name in files.sizes(scratch)} - {"."})[
                        :12
                    ]
                    raise WheelyardError(
                        f"the dependency {self.name} has no folder {inner}",
                        f"Set `folders`. It has: {', '.join(near)}.",
                    )
                shutil.copytree(found, prefix / target, symlinks=True, dirs_exist_ok=True)

    def _compile(self, prefix: Path) -> None:
        context, site, dependency = self.context, self.site, self.dependency
        tree = WorkTree(files.empty_folder(prefix.with_name(f"{prefix.name}.work")))
        with process.afterwards(folder=str(tree.folder)), terminal.activity(self.name) as activity:
            downloads.unpack(context, self.name, tree.folder / "unpacked")
            archives.sole_folder(tree.folder / "unpacked").rename(tree.source)
            activity.step(f"building for {site.platform}")
            job = jobs.bare(context, site, tree, [*self.earlier.values(), prefix])
            compiler_cache.equip(context, site, job, tree, {})
            job.first_fill = True  # its prefix is kept whole, so it is seldom compiled again
            job.defines = {
                "CMAKE_BUILD_TYPE": self._build_type,
                "CMAKE_INSTALL_PREFIX": site.inside(prefix, tree),
            }
            job.defines |= {"CMAKE_INSTALL_LIBDIR": "lib", "CMAKE_POSITION_INDEPENDENT_CODE": "ON"}
            job.defines |= {
                "BUILD_SHARED_LIBS": "OFF",
                "BUILD_TESTING": "OFF",
                **jobs.cmake_values(dependency.defines),
            }
            build = site.inside(tree.build, tree)
            job.step(
                "cmake", "-S", dependency.subdirectory or ".", "-B", build, "-G", "Ninja", CMAKE_ARGUMENTS
            )
            job.step("cmake", "--build", build)
            job.step("cmake", "--install", build)
            try:
                site.run(job, tree)
            except CommandError as error:
                remedy = error.remedy or f"Check [tool.wheelyard.dependencies.{self.name}]."
                raise CommandError(
                    f"building the dependency {self.name} failed", remedy, excerpt=error.excerpt
                ) from None
        self._take_host_programs(prefix)

    def _take_host_programs(self, prefix: Path) -> None:
        """They replace the target's, so both PATH and the package's imported targets find ones that run."""
        site = routes.for_host(self.context, self.site) if self.dependency.programs else self.site
        own = prefix
        if site is not self.site:
            earlier: dict[str, Path] = {}
            for name in [*self.earlier, self.name]:
                if (dependency := self.context.config.dependencies[name]).source:
                    earlier[name] = _Preparation(self.context, site, name, dependency, dict(earlier)).prefix()
            own = earlier[self.name]
        for program in self.dependency.programs:
            built = own / "bin" / f"{program}{host.EXE if site.platform.system == 'windows' else ''}"
            if not built.is_file():
                raise WheelyardError(
                    f"the dependency {self.name} installs no bin/{program}", "Check `programs` and `defines`."
                )
            for target in (
                {prefix / "bin" / built.name, *prefix.glob(f"bin/{program}.exe")} if own != prefix else ()
            ):
                target.parent.mkdir(exist_ok=True)
                shutil.copy(built, target)
