"""The local route's Linux toolchain: conda-forge's GCC and sysroot, edited to build as manylinux does.

C++ is linked with the user's own libstdc++, and only stateless parts that are too new for it are linked in. A link
that needs any other new symbol gets the whole static libstdc++ instead. That is larger, but parts that hold state,
such as locales, must not be mixed with another version's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.base import cache, files, host, process, shell
from wheelyard.project.targets import Platform, SystemVersion
from wheelyard.records.keys import Key
from wheelyard.toolchains import components, cuda, toolchain
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.toolchain import NotLocalError, Toolchain, ToolchainRequest

_NONSHARED = "libstdc++_nonshared.a"
# The newest symbols that auditwheel admits, from each glibc on. Before the first, libstdc++ has no C++11 strings, so
# there it is always static.
NEWEST_SYMBOLS: dict[SystemVersion, dict[str, str]] = {
    (2, 24): {"GLIBCXX": "3.4.22", "CXXABI": "1.3.10"},
    (2, 27): {"GLIBCXX": "3.4.24", "CXXABI": "1.3.11"},
    (2, 31): {"GLIBCXX": "3.4.28", "CXXABI": "1.3.12"},
    (2, 34): {"GLIBCXX": "3.4.29", "CXXABI": "1.3.13"},
}
# The members of libstdc++.a that hold no state, and so work beside any version of the rest.
_STATELESS = re.compile(
    r"(lt\d+-)?(assert_fail|condition_variable|cow-stdexcept|eh_ptr|floating_to_chars|functexcept|futex|shared_ptr"
    r"|(w?string|[ios]stream)-inst)\.o"
)
# Two functions that almost any program calls, and whose own members reach into the library's state.
_REPLACEMENTS = {
    # From GCC 13 on, <iostream> leaves it to the library to set up std::cout, which an older library does not do.
    "streams": """
        #include <ios>
        static std::ios_base::Init streams __attribute__((init_priority(101)));
        namespace std { void ios_base_library_init() {} }
    """,
    # From GCC 14 on, it is called when an exception meets `noexcept`.
    "terminate": """
        #include <cxxabi.h>
        #include <exception>
        extern "C" void __cxa_call_terminate(void *thrown) noexcept {
            if (thrown) abi::__cxa_begin_catch(thrown);
            std::terminate();
        }
    """,
}
# The linker that GCC calls. It tries the shared libstdc++, and links again with the static library if that fails.
_LINKER = shell.script(
    'prefix="${0%/*}/../../../.."',
    'case " $* " in *" -lstdc++ "*)',
    '    if said=$("$prefix/bin/TRIPLE-ld" -L"$prefix/lib/nonshared" "$@" 2>&1 >&3); then',
    """        [ -z "$said" ] || printf '%s\\n' "$said" >&2""",
    "        exit 0",
    "    fi 3>&1",
    "esac",
    'exec "$prefix/bin/TRIPLE-ld" "$@"',
)
# The static libstdc++ must not be exported, or two wheels' copies would mix. libgcc stays shared:
# with a static one, an exception that crosses from one library to another aborts.
_SPECS = f"\n*link:\n+ --exclude-libs=libstdc++.a:libstdc++fs.a:libstdc++exp.a:libsupc++.a:{_NONSHARED}\n\n"
_RUNTIME = re.compile(
    r"crt\w+\.o|lib(atomic|gcc|gcc_eh|gfortran|gomp|quadmath|stdc\+\+\w*|supc\+\+)\.a"
    r"|lib(atomic|gfortran|gomp|quadmath)\.so\.\d+"
)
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
    return Gcc(request.toolbox.conda, platform, version(request))


def version(request: ToolchainRequest) -> str:
    """Return the version of GCC to use: the project's pin, or else the default, or an older one that CUDA needs."""
    if pinned := request.toolbox.pins.get("gcc"):
        return pinned
    toolkit = cuda.select(request)
    usual_major = int(conda.default_gcc().partition(".")[0])
    if isinstance(toolkit, cuda.LocalCuda) and toolkit.newest_gcc < usual_major:
        return conda.GCC_FOR_OLD_CUDA
    return conda.default_gcc()


class Gcc(Toolchain):
    def __init__(self, client: conda.Conda, platform: Platform, version: str) -> None:
        self._client = client
        self._platform = platform
        self._packages = conda.compilers(platform, version)
        self._triple = platform.target.gcc_triple

    def versions(self) -> dict[str, str]:
        gcc = self._client.version(self._packages, f"gcc_impl_{self._platform.target.conda_subdir}")
        return {"gcc": gcc, "sysroot": self._platform.sysroot.dotted_version}

    def key(self) -> Key:
        return Key.of({"gcc": self._client.contents(self._packages)}, "packages")

    def install(self) -> Path:
        return install(self._client, self._packages, self._platform)

    def library_folders(self) -> list[Path]:
        sysroot = self.sysroot()
        return [sysroot / "lib64", sysroot / "usr/lib64", *self._compiler_library_folders()]

    def components(self) -> list[Component]:
        packages = _components(self.install())
        subdir = self._platform.target.conda_subdir
        # GCC's runtime exception asks for no licence text for what the compiler links in.
        start_up_code = replace(packages[f"libgcc-devel_{subdir}"], linked=True, license_files=())
        cxx_marks = [b"__cxxabiv1", b"GLIBCXX_"]
        cxx = replace(packages[f"libstdcxx-devel_{subdir}"], marks=cxx_marks, license_files=())
        return [start_up_code, cxx, *packages.values()]

    def contribution(self, build: Build) -> Contribution:
        wrappers = self._wrappers()
        lines: list[str] = []
        if build.prefixes:  # a prebuilt C++ library needs the shared libstdc++ when a program is linked
            lines += map(rpath_link, self._compiler_library_folders())
        emulator = ""
        if not self._platform.is_host:
            libraries = self.library_folders()
            emulator = str(conda.emulator_for_builds(self._client, self._platform, self.sysroot(), libraries))
            lines += [
                "set(CMAKE_SYSTEM_NAME Linux)",
                f"set(CMAKE_SYSTEM_PROCESSOR {self._platform.arch})",
                f"set(CMAKE_CROSSCOMPILING_EMULATOR {cmake.quote(emulator)})",
            ]
        compilers = {"CC": "gcc", "CXX": "g++", "FC": "gfortran", "CUDAHOSTCXX": str(wrappers / "g++")}
        return Contribution(
            layer=Layer.TOOLCHAIN,
            path=[str(wrappers)],
            default_variables=compilers | toolchain.prefix_map_variables(build.tree),
            find_roots=[str(self.sysroot())],
            toolchain_lines=lines,
            emulator=emulator,
            loader_path=[str(self.install() / "lib/runtimes")],
        )

    def sysroot(self) -> Path:
        return self.install() / self._triple / "sysroot"

    def _compiler_library_folders(self) -> list[Path]:
        return runtime_folders(self.install(), self._platform)

    def _wrappers(self) -> Path:
        """Return a folder of scripts that run GCC's programs under their usual names."""
        # The scripts name the real program by a relative path, so their hash is the same in every cache.
        stem = f"${{0%/*}}/../{self.install().name}/bin/{self._triple}"
        scripts = {
            name: shell.script(f'exec "{stem}-{name}" {toolchain.PREFIX_MAP_FLAGS} "$@"')
            for name in COMPILERS
        }
        scripts |= {name: shell.script(f'exec "{stem}-{name}" "$@"') for name in PROGRAMS}
        # Toolchain files call cross compilers by Debian's names.
        scripts |= {f"{self._platform.arch}-linux-gnu-{name}": text for name, text in scripts.items()}
        return cache.scripts("compilers", scripts)


def install(client: conda.Conda, packages: conda.Packages, platform: Platform) -> Path:
    """Install a GCC that builds as manylinux does, and return its prefix."""
    revision = [files.sha256(Path(__file__)), _newest_symbols(platform)]
    return client.install(packages, lambda prefix: as_manylinux(prefix, platform), revision)


def as_manylinux(prefix: Path, platform: Platform) -> None:
    """Edit an installed GCC to link as manylinux does: no conda RPATH, stripped runtimes, the system's libstdc++."""
    (builtin,) = prefix.glob("lib/gcc/*/*/builtin.specs")
    files.write_text(builtin.with_name("specs"), builtin.read_text().rstrip("\n") + "\n" + _SPECS)
    for link in list(prefix.rglob("libstdc++.so")):
        link.unlink()
    runtimes = {
        path.resolve()
        for folder in runtime_folders(prefix, platform)
        for path in folder.glob("*")
        if _RUNTIME.fullmatch(path.name) and path.exists()
    }
    strip = prefix / f"bin/{platform.target.gcc_triple}-strip"
    process.run([strip, "-D", "--strip-debug", *(path for path in runtimes if ".so" not in path.name)])
    process.run([strip, "--strip-unneeded", *(path for path in runtimes if ".so" in path.name)])
    _prefer_shared_libstdcxx(prefix, platform)
    link_runtimes(prefix, platform, prefix / "lib/runtimes")


def link_runtimes(prefix: Path, platform: Platform, target: Path) -> None:
    """Fill a folder with links to GCC's run-time libraries, so that the programs that a build makes can start.

    Libraries that every host has are left out.
    """
    libraries = {
        path.name: path
        for folder in runtime_folders(prefix, platform)
        for path in folder.glob("*.so.*")
        if _RUNTIME.fullmatch(path.name) and path.exists()
    }
    target.mkdir()
    for name, path in libraries.items():
        (target / name).symlink_to(os.path.relpath(path, target))


def runtime_folders(prefix: Path, platform: Platform) -> list[Path]:
    """Return the folders of the target's run-time libraries. A cross compiler's `lib` is the host's, and is left out."""
    triple = platform.target.gcc_triple
    folders = [*prefix.glob(f"lib/gcc/{triple}/*"), prefix / triple / "lib"]
    return [*folders, prefix / "lib"] if platform.is_host else folders


def bundled_runtimes(prefix: Path) -> list[Component]:
    """Return a GCC's packages, as components that count only if the repair bundles one of their libraries."""
    return list(_components(prefix).values())


def rpath_link(folder: Path | str) -> str:
    """Return the toolchain file's line that lets the linker find what shared libraries need, and leaves no RPATH."""
    return f"add_link_options({cmake.quote(f'LINKER:-rpath-link,{folder}')})"


@dataclass(frozen=True)
class _Programs:
    """A runner of one GCC's programs in a scratch folder."""

    stem: Path
    folder: Path

    def run(self, program: str, *arguments: str | Path) -> list[str]:
        command: process.Argv = [f"{self.stem}-{program}", *arguments]
        return process.run(command, cwd=self.folder, capture=True).text.splitlines()

    def defined_in(self, *arguments: str | Path) -> set[str]:
        lines = self.run("nm", "--defined-only", "--extern-only", "--format=posix", *arguments)
        return {line.split()[0] for line in lines if line and not line.endswith(":")}


def _prefer_shared_libstdcxx(prefix: Path, platform: Platform) -> None:
    """Edit an installed GCC so that a link tries the shared libstdc++ first, and falls back to the static library."""
    static = next(prefix.rglob("libstdc++.a"), None)
    newest = _newest_symbols(platform)
    if not static or not newest:
        return
    triple = platform.target.gcc_triple
    shared = min(prefix.rglob("libstdc++.so.6"), key=lambda path: path.parent != static.parent)
    folder = files.empty_folder(prefix / "lib/nonshared")
    with process.scratch() as scratch:
        programs = _Programs(prefix / "bin" / triple, scratch)
        exported = programs.defined_in("--dynamic", "--with-symbol-versions", shared)
        admitted = _admitted(exported, newest)
        too_new = {symbol.partition("@")[0] for symbol in exported} - admitted
        members = [*_replacements(programs), *_new_parts(programs, static, too_new)]
        refused = (programs.defined_in(static) | too_new) - admitted - programs.defined_in(*members)
        members.append(_refusal(programs, refused))
        programs.run("ar", "rcsD", folder / _NONSHARED, *members)
    (folder / "libstdc++.so.6").symlink_to(Path("../..", shared.relative_to(prefix)))
    files.write_text(folder / "libstdc++.so", f"INPUT({_NONSHARED} libstdc++.so.6)\n")
    (libexec,) = prefix.glob(f"libexec/gcc/{triple}/*")
    files.remove(libexec / "ld")
    files.write_text(libexec / "ld", _LINKER.replace("TRIPLE", triple), executable=True)


def _newest_symbols(platform: Platform) -> dict[str, str]:
    admitted = [symbols for glibc, symbols in NEWEST_SYMBOLS.items() if glibc <= platform.version]
    return admitted[-1] if admitted else {}


def _admitted(exported: Iterable[str], newest: dict[str, str]) -> set[str]:
    """Return the names of the symbols, written like `NAME@@GLIBCXX_3.4.21`, whose versions are at most `newest`."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    matches = (re.fullmatch(r"(.+)@@(GLIBCXX|CXXABI)_([\d.]+)", symbol) for symbol in exported)
    return {match[1] for match in matches if match and numbers(match[3]) <= numbers(newest[match[2]])}


def _replacements(programs: _Programs) -> list[str]:
    for name, text in _REPLACEMENTS.items():
        files.write_text(programs.folder / f"{name}.cpp", text)
        programs.run("gcc", "-c", "-O2", "-fPIC", f"{name}.cpp")
    return [f"{name}.o" for name in _REPLACEMENTS]


def _new_parts(programs: _Programs, static: Path, too_new: set[str]) -> list[str]:
    """Cut each stateless member of libstdc++.a down to its too-new symbols, and return the object files."""
    members = list(filter(_STATELESS.fullmatch, programs.run("ar", "t", static)))
    programs.run("ar", "x", static, *members)
    parts = []
    for member in members:
        wanted = sorted(programs.defined_in(member) & too_new)
        if not wanted:
            continue
        part = f"new-{member}"
        roots = [f"--undefined={name}" for name in wanted]
        programs.run("ld", "-r", "--gc-sections", "--force-group-allocation", *roots, member, "-o", part)
        kept = [f"--{option}-symbol={name}" for name in wanted for option in ("keep-global", "weaken")]
        programs.run("objcopy", "--strip-unneeded", *kept, part)
        parts.append(part)
    return parts


def _refusal(programs: _Programs, names: Iterable[str]) -> str:
    """Assemble an object file that defines some symbols and fails any link that uses it, and return its name."""
    definitions = [f'.weak "{name}"\n"{name}":' for name in sorted(names)]
    lines = [".data", *definitions, ".hidden needs_static_libstdcxx", ".quad needs_static_libstdcxx", ""]
    files.write_text(programs.folder / "refusal.s", "\n".join(lines))
    programs.run("as", "refusal.s", "-o", "refusal.o")
    return "refusal.o"


def _components(prefix: Path) -> dict[str, Component]:
    """Return a GCC's packages by name. GCC's own have no licence files, so they borrow those of binutils."""
    found = {name: package.component for name, package in components.conda_packages(prefix).items()}
    every_file = {path.name: path for component in found.values() for path in component.license_files}
    for name, component in found.items():
        if "GCC-exception" in component.license:
            wanted = ["COPYING3", "RUNTIME.LIBRARY.EXCEPTION"]
            if "libquadmath.so.0" in component.libraries:
                wanted.append("COPYING.LIB")
            found[name] = replace(
                component, license_files=[every_file[file] for file in wanted if file in every_file]
            )
    return found
