"""The local route's toolchain for macOS and Windows targets: zig, wrapped in scripts named `clang`, `ar` and so on."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from wheelyard.agent import cmake
from wheelyard.base import cache, files, process, shell
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains import cross_python, toolchain
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.toolchain import NotLocalError, Toolchain, ToolchainRequest

# Flags for Apple's linker, and for GNU's, that zig refuses or crashes on.
_TRANSLATE_FLAGS = """\
skip=
no_debug=-g0
strip=$WHEELYARD_STRIP
for word do
    case $word in
        -c|-E|-S) strip= ;;
        -g|-g[123]) no_debug=; [ "$strip" != auto ] || strip= ;;
    esac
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
done
# zig strips as it links. That also leaves out the name of a .pdb file, which would differ on every run.
case $strip in
    auto|debug) set -- "$@" -Wl,-S ;;
    all) set -- "$@" -s ;;
esac"""


def select(request: ToolchainRequest) -> Zig | None:
    if request.route != "local" or request.platform.system == "linux":
        return None
    if not request.platform.target.zig_triple:
        raise NotLocalError(f"the local route has no compiler for {request.platform}", request.platform)
    return Zig(request.toolbox, request.platform)


def apple_tools(client: conda.Conda) -> Path:
    """Install otool, codesign and Apple's other tools for a Linux host, and return their folder."""
    folder = client.install(conda.programs("cctools_osx-64", "sigtool")) / "bin"

    def prefixed(name: str) -> Path:
        return next(folder.glob(f"*-apple-darwin*-{name}"))

    programs = {name: prefixed(name) for name in ("otool", "install_name_tool", "lipo")}
    programs |= {name: folder / name for name in ("codesign", "dsymutil", "llvm-strip")}
    allocate = shell.words(prefixed("codesign_allocate"))
    setup = f'export CODESIGN_ALLOCATE={allocate} PATH="$PATH":{shell.words(folder)}'
    scripts = {name: shell.script(setup, f'exec {shell.words(path)} "$@"') for name, path in programs.items()}
    return cache.scripts("apple-tools", scripts)


class Zig(Toolchain):
    def __init__(self, toolbox: Toolbox, platform: Platform) -> None:
        self._toolbox = toolbox
        self._platform = platform
        self._for_macos = platform.system == "macos"
        triple = platform.target.zig_triple
        self._target = f"{triple}.{platform.dotted_version}" if self._for_macos else triple

    def versions(self) -> dict[str, str]:
        return self._toolbox.versions("zig") | {"target": self._target}

    def components(self) -> list[Component]:
        """Return the run-time libraries that zig links in."""
        folder, version = self._program().parent, self._toolbox.versions("zig")["ziglang"]

        def part(name: str, spdx: str, *files: str, **evidence: Any) -> Component:
            paths = [folder / file for file in files]
            return Component(
                name=name, version=f"zig-{version}", license=spdx, license_files=paths, **evidence
            )

        llvm = [f"lib/{name}/LICENSE.TXT" for name in ("libcxx", "libcxxabi", "libunwind")]
        found = [
            part("compiler-rt", "MIT", "LICENSE", linked=True),
            part("libcxx", "Apache-2.0 WITH LLVM-exception", *llvm, marks=[b"__cxxabiv1"]),
        ]
        if not self._for_macos:
            found.append(part("mingw-w64", "ZPL-2.1", "lib/libc/mingw/COPYING", linked=True))
        return found

    def contribution(self, build: Build) -> Contribution:
        wrappers = self._wrappers()
        path = [str(wrappers)]
        defaults = {
            "CC": "clang",
            "CXX": "clang++",
            "WHEELYARD_STRIP": "none" if build.task.keeps_symbols else build.task.strip,
            **toolchain.prefix_map_variables(build.tree),
        }
        # zig's own libraries are shared. The project's objects stay in the work tree, as zig's key for them is unsound.
        defaults["ZIG_GLOBAL_CACHE_DIR"] = str(cache.subfolder("zig"))
        defaults["ZIG_LOCAL_CACHE_DIR"] = str(build.tree.folder / "zig")
        defines = {f"CMAKE_{name.upper()}": str(wrappers / name) for name in ("ar", "ranlib", "strip")}
        variables = {}
        if self._for_macos:
            path.append(str(apple_tools(self._toolbox.conda)))
            variables["MACOSX_DEPLOYMENT_TARGET"] = self._platform.dotted_version
        elif build.python:
            defines |= cmake.find_python_hints(self._import_libraries(build.python))
        return Contribution(
            layer=Layer.TOOLCHAIN,
            path=path,
            default_variables=defaults,
            variables=variables,
            defines=defines,
            find_roots=[str(wrappers)],
            toolchain_lines=self._toolchain_lines(wrappers),
        )

    def _program(self) -> Path:
        return self._toolbox.install("zig").site / "ziglang/zig"

    def _wrappers(self) -> Path:
        zig = shell.words(self._program())
        target = self._target if self._for_macos else f"{self._target} -DMS_WIN64"
        flags = f"-target {target} $no_debug -fno-sanitize=undefined {toolchain.PREFIX_MAP_FLAGS}"
        scripts = {
            "clang": shell.script(_TRANSLATE_FLAGS, f'exec {zig} cc {flags} "$@"'),
            "clang++": shell.script(_TRANSLATE_FLAGS, f'exec {zig} c++ {flags} "$@"'),
            "strip": shell.script(),
            "run": shell.script('exec "$@"'),
        }
        for name in ("ar", "ranlib", "rc", "dlltool"):
            scripts[name] = shell.script(f'exec {zig} {name} "$@"')
        return cache.scripts("compilers", scripts)

    def _toolchain_lines(self, wrappers: Path) -> list[str]:
        machine = self._platform.machine
        values = {
            "CMAKE_SYSTEM_NAME": "Darwin" if self._for_macos else "Windows",
            "CMAKE_SYSTEM_PROCESSOR": machine if self._for_macos else machine.upper(),
            # FindPython starts the host's Python through this.
            "CMAKE_CROSSCOMPILING_EMULATOR": wrappers / "run",
            "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",
            "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
        }
        if self._for_macos:
            values["CMAKE_OSX_ARCHITECTURES"] = machine
            # Editing a binary afterwards would break arm64's signature.
            values["CMAKE_BUILD_WITH_INSTALL_RPATH"] = "ON"
        else:
            values["CMAKE_RC_COMPILER"] = wrappers / "rc"
        return [f"set({name} {cmake.quote(value)})" for name, value in values.items()]

    def _import_libraries(self, python: Python) -> dict[str, str]:
        """Make Python's import libraries for Windows from the x64 DLLs' exports, and return them as FindPython hints."""
        prefix = cross_python.install(self._toolbox, python, self._platform)
        stems = {"LIBRARY": f"python{python.short_name.removeprefix('cp')}", "SABI_LIBRARY": "python3"}
        stems = {hint: stem for hint, stem in stems.items() if (prefix / f"{stem}.dll").exists()}
        machine = self._platform.target.dlltool_machine

        def fill(folder: Path) -> None:
            for stem in stems.values():
                lines = [f"LIBRARY {stem}.dll", "EXPORTS", *_exported_names(prefix / f"{stem}.dll")]
                files.write_text(folder / f"{stem}.def", "\n".join(lines) + "\n")
                dlltool = ["dlltool", "-m", machine, "-d", f"{stem}.def", "-l", f"{stem}.lib"]
                process.run([self._program(), *dlltool], cwd=folder)

        folder = cache.entry("import-libraries", [prefix.name, machine, self.versions()], fill)
        return {hint: str(folder / f"{stem}.lib") for hint, stem in stems.items()}


def _exported_names(dll: Path) -> list[str]:
    import pefile

    with contextlib.closing(pefile.PE(str(dll))) as pe:
        return [symbol.name.decode() for symbol in pe.DIRECTORY_ENTRY_EXPORT.symbols if symbol.name]
