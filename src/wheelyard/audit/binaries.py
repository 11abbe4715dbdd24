"""TODO."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.base.host import System

# WAS What a binary says of itself, whatever its format.


@dataclass
class Binary:
    """One loadable file, or one slice of a fat one."""

    system: System
    arch: str
    is_program: bool
    soname: str = ""
    """Or a Mach-O's install name."""
    needed: list[str] = field(default_factory=list)
    search_paths: list[str] = field(default_factory=list)
    has_runpath: bool = False
    """Whether those are a RUNPATH, which glibc does not apply to the libraries' own libraries."""
    imports: set[str] = field(default_factory=set)
    """The symbols that it cannot be loaded without."""
    symbol_versions: list[tuple[str, str]] = field(default_factory=list)
    """Each library, and a version that it must define."""
    minimum_macos: tuple[int, int] = (0, 0)
    executable_stack: bool = False
    misaligned: bool = False
    page_size: int = 0
    """The largest that an ELF's segments are aligned for."""
    flushes_to_zero: bool = False
    debug_size: int = 0
    signature_fault: str = ""
    gpu_code: set[str] = field(default_factory=set)
    """As CMake names it: `80-real` for machine code, `80-virtual` for PTX."""


# WAS Telling an ELF, Mach-O or PE file by its start, and reading it.


HEAD_SIZE = 4096
"""How much of a file's start `parser_for` needs."""
_FAT_MACHO_MAGIC = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_THIN_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
# A Java class starts as a fat Mach-O does. Where that has its number of slices, a class has its version, from 45.
_MOST_SLICES = 30


def read(path: Path) -> list[Binary]:
    """The slices of a file. One that is no binary has none."""
    with path.open("rb") as file:
        parse = parser_for(file.read(HEAD_SIZE))
    return parse(path) if parse else []


def parser_for(head: bytes) -> Callable[[Path], list[Binary]] | None:
    """How to read a file that starts with these bytes, if it is a binary."""
    if head.startswith(b"\x7fELF"):
        return _reader("elf")
    if head.startswith(_THIN_MACHO_MAGIC):
        return _reader("macho")
    if head.startswith(_FAT_MACHO_MAGIC) and int.from_bytes(head[4:8], "big") <= _MOST_SLICES:
        return _reader("macho")
    pe_offset = int.from_bytes(head[60:64], "little")
    if head.startswith(b"MZ") and head[pe_offset : pe_offset + 4] == b"PE\0\0":
        return _reader("pe")
    return None


def _reader(name: str) -> Callable[[Path], list[Binary]]:
    """It is imported only now, since each brings a slow library."""
    reader: Callable[[Path], list[Binary]] = pkgutil.resolve_name(f"wheelyard.audit.{name}:read")
    return reader
