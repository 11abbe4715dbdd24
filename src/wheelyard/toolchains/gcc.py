"""The local route's Linux toolchain: conda-forge's GCC and sysroot, made to build as manylinux does."""

from __future__ import annotations

from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.base import cache, files, host, shell
from wheelyard.jobs.builder import JobRequest
from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.records.keys import Key
from wheelyard.targets.platforms import Platform
from wheelyard.targets.table import LOCAL_GLIBCS
from wheelyard.toolchains import cuda, prefix_maps
from wheelyard.toolchains.pinned import conda, emulation
from wheelyard.toolchains.toolchain import NotLocalError, Toolchain, ToolchainRequest

# The static libstdc++ must not be exported, or two wheels' copies would mix. libgcc stays shared:
# with a static one, an exception that crosses from one library to another aborts.
_SPECS = "\n*link:\n+ --exclude-libs=libstdc++.a:libstdc++fs.a:libstdc++exp.a:libsupc++.a\n\n"
COMPILERS = ("gcc", "g++", "cc", "c++")
PROGRAMS = (
    *("ar", "as", "cpp", "gcc-ar", "gcc-nm", "gcc-ranlib", "ld"),
    *("nm", "objcopy", "objdump", "ranlib", "readelf", "strip"),
)


def select(request: ToolchainRequest) -> Gcc | None:
    platform = request.platform
    if request.route != "local" or platform.system != "linux":
        return None
    if host.arch() not in platform.target.gcc_hosts:
        raise NotLocalError(f"the local route has no compiler for {platform} on {host.arch()}", platform)
    if platform.version not in LOCAL_GLIBCS:
        raise NotLocalError(f"the local route has no glibc {platform.dotted_version}", platform)
    return Gcc(request.toolbox.conda, platform, _version(request))


def _version(request: ToolchainRequest) -> str:
    if pinned := request.toolbox.pins.get("gcc"):
        return pinned
    toolkit = cuda.select(request)
    usual_major = int(conda.GCC.partition(".")[0])
    if isinstance(toolkit, cuda.LocalCuda) and toolkit.newest_gcc < usual_major:
        return conda.GCC_FOR_OLD_CUDA
    return conda.GCC


def as_manylinux(prefix: Path) -> None:
    """Drop conda's RPATH from the specs, and leave the linker only the static libstdc++."""
    (builtin,) = prefix.glob("lib/gcc/*/*/builtin.specs")
    files.write_text(builtin.with_name("specs"), builtin.read_text().rstrip("\n") + "\n" + _SPECS)
    for link in list(prefix.rglob("libstdc++.so")):
        link.unlink()


class Gcc(Toolchain):
    def __init__(self, client: conda.Conda, platform: Platform, version: str) -> None:
        self._client = client
        self._platform = platform
        self._packages = conda.compilers(platform, version)
        self._triple = platform.target.gcc_triple

    def versions(self) -> dict[str, str]:
        gcc = self._client.version(self._packages, f"gcc_impl_{self._platform.target.conda_subdir}")
        return {"gcc": gcc, "sysroot": self._platform.dotted_version}

    def key(self) -> Key:
        return Key.of({"gcc": self._client.contents(self._packages)}, "packages")

    def install(self) -> Path:
        return self._client.install(self._packages, as_manylinux, _SPECS)

    def library_folders(self) -> list[Path]:
        sysroot = self._sysroot()
        return [sysroot / "lib64", sysroot / "usr/lib64", *self._compiler_library_folders()]

    def contribution(self, job: JobRequest) -> Contribution:
        wrappers = self._wrappers()
        lines: list[str] = []
        if job.prefixes:  # a prebuilt C++ library needs the shared libstdc++ when a program is linked
            lines += map(rpath_link, self._compiler_library_folders())
        if not self._platform.is_host:
            emulator = emulation.for_cmake(
                self._client, self._platform, self._sysroot(), self.library_folders()
            )
            lines += [
                "set(CMAKE_SYSTEM_NAME Linux)",
                f"set(CMAKE_SYSTEM_PROCESSOR {self._platform.arch})",
                f"set(CMAKE_CROSSCOMPILING_EMULATOR {cmake.quote(emulator)})",
            ]
        compilers = {"CC": "gcc", "CXX": "g++", "CUDAHOSTCXX": str(wrappers / "g++")}
        return Contribution(
            layer=Layer.TOOLCHAIN,
            path=[str(wrappers)],
            default_variables=compilers | prefix_maps.variables(job.tree),
            find_roots=[str(self._sysroot())],
            toolchain_lines=lines,
        )

    def _sysroot(self) -> Path:
        return self.install() / self._triple / "sysroot"

    def _compiler_library_folders(self) -> list[Path]:
        prefix = self.install()
        return [*prefix.glob(f"lib/gcc/{self._triple}/*"), prefix / self._triple / "lib"]

    def _wrappers(self) -> Path:
        """A folder with the programs under their usual names."""
        # They name the real program by a relative path, so their hash is the same in every cache.
        stem = f"${{0%/*}}/../{self.install().name}/bin/{self._triple}"
        scripts = {name: shell.script(f'exec "{stem}-{name}" {prefix_maps.FLAGS} "$@"') for name in COMPILERS}
        scripts |= {name: shell.script(f'exec "{stem}-{name}" "$@"') for name in PROGRAMS}
        # Toolchain files call cross compilers by Debian's names.
        scripts |= {f"{self._platform.arch}-linux-gnu-{name}": text for name, text in scripts.items()}
        return cache.scripts("compilers", scripts)


def rpath_link(folder: Path | str) -> str:
    """The toolchain file's line that lets the linker find what shared libraries need, and leaves no RPATH."""
    return f"add_link_options({cmake.quote(f'LINKER:-rpath-link,{folder}')})"
