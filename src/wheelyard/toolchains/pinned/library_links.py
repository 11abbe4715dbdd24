"""Linux packages that are unpacked on Windows, for a container, lose their symbolic links."""

from __future__ import annotations

import contextlib
from pathlib import Path

from wheelyard.base import files


def restore(folder: Path) -> None:
    """Give each shared library its other names, as copies: the one for the loader, and the one for the linker."""
    for library in sorted(folder.glob("*.so.*")):
        soname = _soname(library)
        if not soname:
            continue
        for name in (soname, f"{library.name.partition('.so')[0]}.so"):
            if not (folder / name).exists():
                files.copy(library, folder / name)


def _soname(library: Path) -> str:
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    with contextlib.suppress(ELFError), library.open("rb") as file:
        for segment in ELFFile(file).iter_segments():
            if isinstance(segment, DynamicSegment):
                return "".join(vars(tag)["soname"] for tag in segment.iter_tags("DT_SONAME"))
    return ""
