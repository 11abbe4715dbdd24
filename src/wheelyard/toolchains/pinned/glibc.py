"""The real libraries of old releases of glibc, from the same sysroots as the local route compiles with."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from wheelyard.base import cache, files, process, shell, terminal
from wheelyard.project import targets
from wheelyard.project.targets import LOCAL_GLIBCS, Platform, SystemVersion
from wheelyard.toolchains.pinned import conda

_HAS_LIBRARIES = re.compile(r"/(sysroot_|libstdcxx-\d|libgcc-\d)")
_CXX_RUNTIME = ("libstdc++.so.6.*", "libgcc_s.so.1")


def nearest(arch: str, version: SystemVersion) -> Platform | None:
    """Return the platform with the oldest available glibc that is at least `version`, or None if there is none."""
    for target in targets.TARGETS:
        if (target.arch, target.libc) == (arch, "glibc") and target.conda_subdir:
            return next((Platform(target, offered) for offered in LOCAL_GLIBCS if offered >= version), None)
    return None


def install(client: conda.Conda, platform: Platform) -> Path:
    """Install a small sysroot for a platform, on any host, and return it.

    Its `lib64` has glibc's loader and libraries, and a C++ runtime that runs on that glibc, each under its SONAME.
    """
    packages = conda.sysroot(platform)
    contents = [line for line in client.contents(packages) if _HAS_LIBRARIES.search(line)]

    def fill(folder: Path) -> None:
        with terminal.activity("glibc") as activity, process.scratch(cache.subfolder("trials")) as scratch:
            activity.step(f"installing {platform.dotted_version} for {platform.machine}")
            client.unpack(contents, packages.subdir, scratch / "prefix")
            _keep_libraries(scratch / "prefix", platform, folder / "lib64")
        for loader in folder.glob("lib64/ld-linux-aarch64*"):  # its programs name it in /lib
            (folder / "lib").mkdir()
            shutil.copy(loader, folder / "lib")

    return cache.entry(f"glibc-{platform}", contents, fill)


def with_own_libraries(client: conda.Conda, program: Path, arch: str) -> Path:
    """Return a script that runs a conda-forge program with a glibc of its own, in a folder that has all that it needs.

    So it starts in any image: one with musl, a 32-bit one, or an emulated one, where it runs at full speed.
    """
    # Started as a command, the loader of 2.17 makes ccache free its static objects twice, and abort.
    libraries = install(client, Platform.of("linux", arch, (2, 28))) / "lib64"
    (loader,) = libraries.glob("ld-linux*")
    script = shell.script(
        'here="${0%/*}"',
        f'exec "$here/lib/{loader.name}" --library-path "$here/lib" "$here/bin/{program.name}" "$@"',
    )

    def fill(folder: Path) -> None:
        shutil.copytree(libraries, folder / "lib", ignore=shutil.ignore_patterns("gconv"))
        for library in program.parent.with_name("lib").glob("*.so.*"):
            if library.name == conda.soname(library):
                shutil.copy(library, folder / "lib")
        (folder / "bin").mkdir()
        shutil.copy(program, folder / "bin")
        files.write_text(folder / program.name, script, executable=True)

    return cache.entry(f"{program.name}-anywhere", [program, libraries, script], fill) / program.name


def _keep_libraries(prefix: Path, platform: Platform, folder: Path) -> None:
    in_sysroot = prefix / platform.target.gcc_triple / "sysroot"
    cxx_runtime = [path for name in _CXX_RUNTIME for path in prefix.glob(f"lib/{name}")]
    shutil.copytree(in_sysroot / "usr/lib64/gconv", folder / "gconv")
    for library in (*in_sysroot.glob("lib64/*.so*"), *cxx_runtime):
        if not library.is_symlink() and (name := conda.soname(library)):
            shutil.copy(library, folder / name)
