"""The local route's Linux toolchain: conda-forge's GCC and sysroot, made to build as manylinux does."""

from __future__ import annotations

from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.agent.job import Job
from wheelyard.base import cache, files, host, shell
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import conda, emulation

# The static libstdc++ must not be exported, or two wheels' copies would mix. libgcc stays shared:
# with a static one, an exception that crosses from one library to another aborts.
_SPECS = "\n*link:\n+ --exclude-libs=libstdc++.a:libstdc++fs.a:libstdc++exp.a:libsupc++.a\n\n"
COMPILERS = ("gcc", "g++", "cc", "c++")
PROGRAMS = (
    "ar",
    "as",
    "cpp",
    "gcc-ar",
    "gcc-nm",
    "gcc-ranlib",
    "ld",
    "nm",
    "objcopy",
    "objdump",
    "ranlib",
    "readelf",
    "strip",
)
# Paths in `__FILE__` and in debug information, which would differ from one checkout to the next.
PREFIX_MAPS = (
    '"-ffile-prefix-map=${WHEELYARD_TREE:-/.}=." "-ffile-prefix-map=${WHEELYARD_STORE_ROOT:-/.}=/cache"'
)


def as_manylinux(prefix: Path) -> None:
    """Drop conda's RPATH from the specs, and leave the linker only the static libstdc++."""
    (builtin,) = prefix.glob("lib/gcc/*/*/builtin.specs")
    files.write_text(builtin.with_name("specs"), builtin.read_text().rstrip("\n") + "\n" + _SPECS)
    for link in list(prefix.rglob("libstdc++.so")):
        link.unlink()


class Gcc:
    def __init__(self, client: conda.Conda, platform: Platform, version: str) -> None:
        self._client, self._platform = client, platform
        self._packages = conda.compilers(platform, version)
        self._triple = platform.target.gcc_triple
        target = platform.target.conda_subdir
        self.tools = {
            "gcc": client.version(self._packages, f"gcc_impl_{target}"),
            "sysroot": platform.dotted_version,
        }
        self.key = files.digest(client.contents(self._packages))

    def install(self) -> Path:
        return self._client.install(self._packages, as_manylinux, _SPECS)

    def libraries(self) -> list[Path]:
        """Where the repair finds the compiler's and the system's libraries."""
        prefix = self.install()
        sysroot = prefix / self._triple / "sysroot"
        folders = [sysroot / "lib64", sysroot / "usr/lib64", *prefix.glob(f"lib/gcc/{self._triple}/*")]
        return [*folders, prefix / self._triple / "lib"]

    def _wrappers(self) -> Path:
        prefix = self.install()
        # They name the compiler by a relative path, so their hash is the same in every cache.
        real = f'"${{0%/*}}/../{prefix.name}/bin/{self._triple}-{{}}"'
        scripts = {
            name: shell.script(f'exec {real.replace("{}", name)} {PREFIX_MAPS} "$@"') for name in COMPILERS
        }
        scripts |= {name: shell.script(f'exec {real.replace("{}", name)} "$@"') for name in PROGRAMS}
        # Toolchain files call cross compilers by Debian's names.
        scripts |= {f"{self._platform.arch}-linux-gnu-{name}": text for name, text in scripts.items()}
        return cache.scripts("compilers", scripts)

    def equip(self, job: Job) -> None:
        sysroot, wrappers = self.install() / self._triple / "sysroot", self._wrappers()
        job.path.append(str(wrappers))
        job.defaults |= {"CC": "gcc", "CXX": "g++", "CUDAHOSTCXX": str(wrappers / "g++")}
        job.find_roots.append(str(sysroot))
        if job.prefixes:  # a prebuilt C++ library needs the shared libstdc++ when a program is linked
            job.toolchain_lines += [
                f"add_link_options({cmake.quote(f'LINKER:-rpath-link,{folder}')})"
                for folder in self.libraries()[2:]
            ]
        if self._platform.arch != host.arch():
            runner = emulation.for_cmake(self._client, self._platform, sysroot, self.libraries())
            job.toolchain_lines += [
                "set(CMAKE_SYSTEM_NAME Linux)",
                f"set(CMAKE_SYSTEM_PROCESSOR {self._platform.arch})",
                f"set(CMAKE_CROSSCOMPILING_EMULATOR {cmake.quote(runner)})",
            ]
