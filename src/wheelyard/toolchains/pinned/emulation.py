"""Running aarch64 programs on x86_64 with qemu, which needs neither root nor binfmt."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from wheelyard.base import cache, shell
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import conda


def command(client: conda.Conda, platform: Platform, sysroot: Path | None = None) -> str:
    prefix = client.install(conda.emulator(platform))
    return shell.words(
        prefix / "bin/qemu-execve-aarch64", "-L", sysroot or prefix / "aarch64-conda-linux-gnu/sysroot"
    )


def runner(client: conda.Conda, platform: Platform, sysroot: Path, libraries: Sequence[Path]) -> Path:
    """CMake's emulator. FindPython starts the host's Python through it too, so it looks before it emulates."""
    folders = shell.words(":".join(map(str, libraries)))
    text = shell.script(
        '[ "$(od -An -tx1 -j18 -N2 -- "$1" 2>/dev/null)" = " b7 00" ] || exec "$@"',
        f'exec {command(client, platform, sysroot)} -E LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:-/.}}":{folders} "$@"',
    )
    return cache.scripts("emulator", {"run": text}) / "run"
