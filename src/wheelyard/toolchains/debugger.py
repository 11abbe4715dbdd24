"""conda-forge's gdb, installed when a crash or a shell first needs it, for this host or for a container."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from wheelyard.base import shell, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.toolchains.pinned import conda, glibc
from wheelyard.toolchains.pinned.toolbox import toolbox_of

_GLIBC_TO_BRING = (2, 28)


def script(run: Run, platform: Platform, locate: Callable[[Path], str], commands: Sequence[str]) -> str:
    """Return a script that starts gdb on a platform with some commands, or "" if gdb cannot be had.

    `locate` returns an installed folder's path as the script sees it.
    """
    native = Platform.of("linux", platform.target.wider_arch or platform.arch)
    if platform.system != "linux" or not native.target.conda_subdir:
        return ""
    client = toolbox_of(run).conda
    try:
        prefix = locate(client.install(conda.programs("gdb", subdir=native.target.conda_subdir)))
        start = []
        if platform.target != native.target or not conda.runs_on(platform):  # as with musl, or with 32 bits
            libraries = glibc.install(client, Platform(native.target, _GLIBC_TO_BRING))
            (loader,) = libraries.glob("lib64/ld-linux*")
            folder = f"{locate(libraries)}/lib64"
            start = [f"{folder}/{loader.name}", "--library-path", f"{prefix}/lib:{folder}"]
    except EXPECTED as error:
        terminal.warn_once(f"gdb is not installed: {explain(error).message}")
        return ""
    options = [word for command in commands for word in ("-iex", command)]
    return shell.script(f'exec {shell.words(*start, f"{prefix}/bin/gdb", *options)} "$@"')


def quoted(path: str) -> str:
    """Return a path as one argument of a gdb command."""
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
