"""Recognise an ELF, Mach-O or PE file by its start, and describe it in one form for all three formats."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.base.host import System

HEAD_SIZE = 4096
"""The number of bytes from a file's start that `parser_for` needs."""
_FAT_MACHO_MAGIC = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_THIN_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
# A Java class starts as a fat Mach-O does. Where a Mach-O has its slice count, a class has its version, from 45.
_MOST_SLICES = 30


@dataclass
class Binary:
    """The facts that the audit needs about one program or shared library, or one slice of a fat Mach-O file."""

    system: System
    arch: str
    is_program: bool
    soname: str = ""
    """An ELF file's SONAME, or a Mach-O file's install name."""
    needed: list[str] = field(default_factory=list)
    search_paths: list[str] = field(default_factory=list)
    has_runpath: bool = False
    """Whether the search paths are a RUNPATH, which glibc does not apply to indirect dependencies."""
    imports: set[str] = field(default_factory=set)
    """The symbols that the binary cannot be loaded without."""
    unversioned_imports: set[str] = field(default_factory=set)
    """The imports of an ELF file that have no symbol version, so that the linker may not have found them anywhere."""
    exports: dict[str, str] = field(default_factory=dict)
    """The symbols that an ELF or Mach-O file defines, each with its oldest version, or "" if it has none."""
    defined_versions: set[str] = field(default_factory=set)
    symbol_versions: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a needed library and a symbol version that the library must define."""
    minimum_macos: tuple[int, int] = (0, 0)
    executable_stack: bool = False
    misaligned: bool = False
    page_size: int = 0
    """The largest page size that an ELF file's segments are aligned for."""
    flushes_to_zero: bool = False
    static_tls: int = 0
    """The bytes of thread-local data that must fit in the loader's fixed reserve."""
    debug_size: int = 0
    build_id: str = ""
    """What debuggers match symbols by: an ELF file's build id, a Mach-O file's UUID, or a .pdb file's GUID and age."""
    pdb: str = ""
    """The name of a Windows binary's .pdb file."""
    signature_fault: str = ""
    gpu_code: set[str] = field(default_factory=set)
    """The embedded GPU architectures, as CMake names them: `80-real` for machine code, `90a-virtual` for PTX."""


def read(path: Path) -> list[Binary]:
    """Return a `Binary` for each architecture in a file, or an empty list if it is no native program or library."""
    with path.open("rb") as file:
        parse = parser_for(file.read(HEAD_SIZE))
    return parse(path) if parse else []


def parser_for(head: bytes) -> Callable[[Path], list[Binary]] | None:
    """Return the function that reads a file which starts with these bytes, or None if the file is not a binary."""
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
    """Import a format's reader on first use, since each brings a library that is slow to import."""
    reader: Callable[[Path], list[Binary]] = pkgutil.resolve_name(f"wheelyard.audit.{name}:read")
    return reader
