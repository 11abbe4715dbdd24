"""The local route's toolchain for macOS and Windows targets: zig, behind the names that CMake expects."""

from __future__ import annotations

import contextlib
from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.agent.job import Job
from wheelyard.base import cache, files, process, shell
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.gcc import PREFIX_MAPS
from wheelyard.toolchains.pinned import conda, pypi

# Flags for Apple's linker, and for GNU's, that zig refuses or crashes on.
_TRANSLATE = """\
skip=
for word do
    shift
    if [ -n "$skip" ]; then skip=; continue; fi
    case $word in
        -arch|-isysroot) skip=1 ;;
        -bundle) set -- "$@" -shared ;;
        -Wl,@*.sym) set -- "$@" -Wl,-undefined,dynamic_lookup ;;
        -mmacosx-version-min=*|-Wl,-search_paths_first|-Wl,-no_fixup_chains|-Wl,-x|-Wl,-exported_symbol*) ;;
        -flto|-flto=*|-fno-fat-lto-objects) ;;
        *) set -- "$@" "$word" ;;
    esac
done"""


def apple_tools(client: conda.Conda) -> Path:
    """otool, install_name_tool, lipo and codesign, for Linux."""
    programs = client.install(conda.programs("cctools_osx-64", "sigtool")) / "bin"
    names = {
        name: next(programs.glob(f"*-apple-darwin*-{name}"))
        for name in ("otool", "install_name_tool", "lipo")
    }
    names["codesign"] = programs / "codesign"
    allocate = shell.words(next(programs.glob("*-apple-darwin*-codesign_allocate")))
    setup = f'export CODESIGN_ALLOCATE={allocate} PATH="$PATH":{shell.words(programs)}'
    return cache.scripts(
        "apple-tools", {n: shell.script(setup, f'exec {shell.words(p)} "$@"') for n, p in names.items()}
    )


class Zig:
    def __init__(self, client: conda.Conda, platform: Platform, pins: dict[str, str]) -> None:
        self._client, self._platform, self._pins = client, platform, pins
        self.tools = pypi.versions("zig", pins) | {"target": str(platform)}
        self.key = files.digest(self.tools)

    def install(self) -> Path:
        return pypi.install("zig", self._pins).site / "ziglang/zig"

    def libraries(self) -> list[Path]:
        return []

    def equip(self, job: Job) -> None:
        platform, zig = self._platform, shell.words(self.install())
        mac = platform.system == "macos"
        target = (
            f"{platform.arch}-macos.{platform.dotted_version}"
            if mac
            else f"{platform.arch}-windows-gnu -DMS_WIN64"
        )
        flags = f"-target {target} -g0 -fno-sanitize=undefined {PREFIX_MAPS}"
        compilers = {"clang": "cc", "clang++": "c++"}
        scripts = {
            name: shell.script(_TRANSLATE, f'exec {zig} {mode} {flags} "$@"')
            for name, mode in compilers.items()
        }
        scripts |= {
            name: shell.script(f'exec {zig} {name} "$@"') for name in ("ar", "ranlib", "rc", "dlltool")
        }
        scripts |= {"strip": shell.script(), "run": shell.script('exec "$@"')}
        folder = cache.scripts("compilers", scripts)
        job.path += [str(folder), *([str(apple_tools(self._client))] if mac else [])]
        job.defaults |= dict.fromkeys(
            ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(cache.root() / "zig")
        )
        job.defaults |= {"CC": "clang", "CXX": "clang++"}
        job.find_roots.append(str(folder))
        lines = {
            "CMAKE_SYSTEM_NAME": "Darwin" if mac else "Windows",
            "CMAKE_SYSTEM_PROCESSOR": platform.machine if mac else platform.machine.upper(),
            # FindPython starts the host's Python through this.
            "CMAKE_CROSSCOMPILING_EMULATOR": folder / "run",
            "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",
            "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
        }
        job.defines = {
            f"CMAKE_{name.upper()}": str(folder / name) for name in ("ar", "ranlib", "strip")
        } | job.defines
        if mac:
            job.defaults["MACOSX_DEPLOYMENT_TARGET"] = platform.dotted_version
            # Editing a binary afterwards would break arm64's signature.
            lines |= {"CMAKE_BUILD_WITH_INSTALL_RPATH": "ON", "CMAKE_OSX_ARCHITECTURES": platform.machine}
        else:
            lines["CMAKE_RC_COMPILER"] = folder / "rc"
        job.toolchain_lines += [f"set({name} {cmake.quote(value)})" for name, value in lines.items()]

    def import_libraries(self, prefix: Path, python: Python) -> dict[str, Path]:
        """FindPython's libraries for Windows, made from the names that the x64 Python exports."""
        import pefile

        stems = {"LIBRARY": f"python{python.abi[2:]}", "SABI_LIBRARY": "python3"}
        stems = {key: stem for key, stem in stems.items() if (prefix / f"{stem}.dll").exists()}
        machine = "arm64" if self._platform.arch == "aarch64" else "i386:x86-64"

        def fill(folder: Path) -> None:
            for stem in stems.values():
                with contextlib.closing(pefile.PE(str(prefix / f"{stem}.dll"))) as dll:
                    names = [
                        symbol.name.decode() for symbol in dll.DIRECTORY_ENTRY_EXPORT.symbols if symbol.name
                    ]
                files.write_text(
                    folder / f"{stem}.def", "\n".join([f"LIBRARY {stem}.dll", "EXPORTS", *names, ""])
                )
                process.run(
                    [self.install(), "dlltool", "-m", machine, "-d", f"{stem}.def", "-l", f"{stem}.lib"],
                    cwd=folder,
                )

        folder = cache.entry("import-libraries", [prefix.name, machine, self.key], fill)
        return {key: folder / f"{stem}.lib" for key, stem in stems.items()}
