"""What an ELF, Mach-O or PE file says of itself."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from wheelyard.base.host import System
from wheelyard.targets.architectures import ARCHITECTURES

HEAD_SIZE = 4096
"""How much of a file's start `parser_for` needs."""
_FAT_MACHO_MAGIC = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_THIN_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
# A Java class starts as a fat Mach-O does. Where that has its number of slices, a class has its version, from 45.
_MOST_SLICES = 30
_ELF_ACCELERATORS = ("EM_CUDA", "EM_AMDGPU", "EM_BPF")
_ELF_MACHINES = {item.elf_machine: item.name for item in ARCHITECTURES if item.elf_machine}
_MACHO_MACHINES = {item.macho_cpu: item.name for item in ARCHITECTURES if item.macho_cpu}
_PE_MACHINES = {item.pe_machine: item.name for item in ARCHITECTURES if item.pe_machine}
_PE_DOTNET_DIRECTORY = 14
_FATBIN_MAGIC = 0xBA55ED50
_FATBIN_PTX = 1


@dataclass
class Binary:
    """One loadable file, or one slice of a fat one."""

    system: System
    arch: str
    is_program: bool
    soname: str = ""
    needed: list[str] = field(default_factory=list)
    search_paths: list[str] = field(default_factory=list)
    symbol_versions: list[tuple[str, str]] = field(default_factory=list)
    """Each library, and a version that it must define."""
    minimum_macos: tuple[int, int] = (0, 0)
    executable_stack: bool = False
    misaligned: bool = False
    gpu_code: set[str] = field(default_factory=set)
    """As CMake names it: `80-real` for machine code, `80-virtual` for PTX."""


def read(path: Path) -> list[Binary]:
    """The slices of a file. One that is no binary has none."""
    with path.open("rb") as file:
        parse = parser_for(file.read(HEAD_SIZE))
    return parse(path) if parse else []


def parser_for(head: bytes) -> Callable[[Path], list[Binary]] | None:
    """How to read a file that starts with these bytes, if it is a binary."""
    if head.startswith(b"\x7fELF"):
        return _elf
    if head.startswith(_THIN_MACHO_MAGIC):
        return _macho
    if head.startswith(_FAT_MACHO_MAGIC) and int.from_bytes(head[4:8], "big") <= _MOST_SLICES:
        return _macho
    pe_offset = int.from_bytes(head[60:64], "little")
    if head.startswith(b"MZ") and head[pe_offset : pe_offset + 4] == b"PE\0\0":
        return _pe
    return None


def _elf(path: Path) -> list[Binary]:
    from elftools.elf.constants import P_FLAGS
    from elftools.elf.elffile import ELFFile
    from elftools.elf.enums import ENUM_E_MACHINE

    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        machine = elf["e_machine"]
        if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or machine in _ELF_ACCELERATORS:
            return []
        numbers: Any = ENUM_E_MACHINE
        arch = _ELF_MACHINES.get(numbers.get(machine), str(machine))
        segments = list(elf.iter_segments())
        by_type = {segment["p_type"]: segment for segment in segments}
        binary = Binary("linux", arch, is_program="PT_INTERP" in by_type or elf["e_type"] == "ET_EXEC")
        if "PT_GNU_STACK" in by_type:
            binary.executable_stack = bool(by_type["PT_GNU_STACK"]["p_flags"] & P_FLAGS.PF_X)
        else:  # on x86, no word on the stack means an executable one
            binary.executable_stack = arch in ("x86_64", "i686") and "PT_DYNAMIC" in by_type
        binary.misaligned = any(
            _is_misaligned(segment) for segment in segments if segment["p_type"] == "PT_LOAD"
        )
        if "PT_DYNAMIC" in by_type:
            _elf_dynamic(elf, by_type["PT_DYNAMIC"], binary)
        for name in (".nv_fatbin", "__nv_relfatbin"):
            if section := elf.get_section_by_name(name):
                start = section["sh_offset"]
                binary.gpu_code |= _fatbin(file, start, start + section["sh_size"])
        return [binary]


def _is_misaligned(load: Any) -> bool:
    page = max(load["p_align"], 4096)
    return bool((load["p_vaddr"] - load["p_offset"]) % page)


def _elf_dynamic(elf: Any, dynamic: Any, binary: Binary) -> None:
    for tag in dynamic.iter_tags():
        if tag["d_tag"] == "DT_NEEDED":
            binary.needed.append(tag.needed)
        elif tag["d_tag"] == "DT_SONAME":
            binary.soname = tag.soname
        elif tag["d_tag"] == "DT_RPATH":
            binary.search_paths += tag.rpath.split(":")
        elif tag["d_tag"] == "DT_RUNPATH":
            binary.search_paths += tag.runpath.split(":")
    for section in elf.iter_sections("SHT_GNU_verneed"):
        for library, versions in section.iter_versions():
            binary.symbol_versions += [(library.name, version.name) for version in versions]


def _fatbin(file: IO[bytes], position: int, end: int) -> set[str]:
    """The architectures in a run of CUDA fat binaries, each a header and a list of images."""
    found = set()
    while position + 16 <= end:
        file.seek(position)
        magic, _, header_size, size = struct.unpack("<IHHQ", file.read(16))
        if magic != _FATBIN_MAGIC or not header_size:
            position += 8  # padding
            continue
        image = position + header_size
        position = image + size
        while image + 32 <= min(position, end):
            file.seek(image)
            kind, _, image_header, image_size, architecture = struct.unpack("<HHIQ12xI", file.read(32))
            found.add(f"{architecture}-{'virtual' if kind == _FATBIN_PTX else 'real'}")
            image += max(image_header + image_size, 32)
    return found


def _macho(path: Path) -> list[Binary]:
    from macholib import MachO, mach_o

    found = []
    for header in MachO.MachO(str(path), allow_unknown_load_commands=True).headers:
        if header.header.filetype not in (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE):
            continue
        arch = _MACHO_MACHINES.get(header.header.cputype, f"CPU type {header.header.cputype}")
        binary = Binary("macos", arch, is_program=header.header.filetype == mach_o.MH_EXECUTE)
        for command, body, data in header.commands:
            if command.cmd in (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB):
                binary.needed.append(_c_string(data))
            elif command.cmd == mach_o.LC_RPATH:
                binary.search_paths.append(_c_string(data))
            elif command.cmd == mach_o.LC_BUILD_VERSION:
                binary.minimum_macos = _macos_version(int(body.minos))
            elif command.cmd == mach_o.LC_VERSION_MIN_MACOSX:
                binary.minimum_macos = _macos_version(int(body.version))
        found.append(binary)
    return found


def _c_string(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


def _macos_version(packed: int) -> tuple[int, int]:
    return packed >> 16, (packed >> 8) & 0xFF


def _pe(path: Path) -> list[Binary]:
    import pefile

    with contextlib.closing(pefile.PE(str(path), fast_load=True)) as pe:
        directories = pe.OPTIONAL_HEADER.DATA_DIRECTORY
        if len(directories) > _PE_DOTNET_DIRECTORY and directories[_PE_DOTNET_DIRECTORY].VirtualAddress:
            return []  # a .NET assembly runs on any machine
        imports = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
        pe.parse_data_directories([imports], import_dllnames_only=True)
        needed = [entry.dll.decode(errors="replace") for entry in getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])]
        arch = _PE_MACHINES.get(pe.FILE_HEADER.Machine, hex(pe.FILE_HEADER.Machine))
        return [Binary("windows", arch, is_program=not pe.is_dll(), needed=needed)]
