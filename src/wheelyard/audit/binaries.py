"""What an ELF, Mach-O or PE file says of itself."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from wheelyard.base.host import System

_MACHO = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_ELF_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_386": "i686", "EM_ARM": "armv7l"}
_ELF_MACHINES |= {
    "EM_PPC64": "ppc64le",
    "EM_S390": "s390x",
    "EM_RISCV": "riscv64",
    "EM_LOONGARCH": "loongarch64",
}
_ELF_ACCELERATORS = ("EM_CUDA", "EM_AMDGPU", "EM_BPF")
_MACHO_MACHINES = {0x1000007: "x86_64", 0x100000C: "aarch64", 7: "i686"}
_PE_MACHINES = {0x8664: "x86_64", 0xAA64: "aarch64", 0x14C: "i686"}
_FATBIN_MAGIC = 0xBA55ED50


@dataclass
class Binary:
    """One loadable file, or one slice of a fat one."""

    system: System
    arch: str
    program: bool
    own_name: str = ""
    needed: list[str] = field(default_factory=list)
    search_paths: list[str] = field(default_factory=list)
    symbol_versions: list[tuple[str, str]] = field(default_factory=list)
    """Each library, and a version that it must define."""
    minimum_macos: tuple[int, int] = (0, 0)
    executable_stack: bool = False
    misaligned: bool = False
    gpu_code: set[str] = field(default_factory=set)
    """As CMake names it: `80-real` for machine code, `80-virtual` for PTX."""


def reader_for(head: bytes) -> Callable[[Path], list[Binary]] | None:
    """How to read a file that starts with these bytes, if it is a binary."""
    if head.startswith(b"\x7fELF"):
        return _elf
    if head.startswith(_MACHO):
        is_java = head[0] == 0xCA and int.from_bytes(head[4:8], "big") > 30
        return None if is_java else _macho
    offset = int.from_bytes(head[60:64], "little")
    return _pe if head.startswith(b"MZ") and head[offset : offset + 4] == b"PE\0\0" else None


def _elf(path: Path) -> list[Binary]:
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] in _ELF_ACCELERATORS:
            return []
        arch = _ELF_MACHINES.get(elf["e_machine"], str(elf["e_machine"]))
        segments = list(elf.iter_segments())
        kinds = {segment["p_type"]: segment for segment in segments}
        binary = Binary("linux", arch, program="PT_INTERP" in kinds or elf["e_type"] == "ET_EXEC")
        # On x86, no word on the stack means an executable one.
        stack = kinds.get("PT_GNU_STACK")
        binary.executable_stack = (
            bool(stack["p_flags"] & 1) if stack else arch in ("x86_64", "i686") and "PT_DYNAMIC" in kinds
        )
        loads = [segment for segment in segments if segment["p_type"] == "PT_LOAD"]
        binary.misaligned = any(
            (load["p_vaddr"] - load["p_offset"]) % max(load["p_align"], 4096) for load in loads
        )
        if "PT_DYNAMIC" in kinds:
            _elf_dynamic(elf, kinds["PT_DYNAMIC"], binary)
        for name in (".nv_fatbin", "__nv_relfatbin"):
            if section := elf.get_section_by_name(name):
                binary.gpu_code |= _fatbin(
                    file, section["sh_offset"], section["sh_offset"] + section["sh_size"]
                )
        return [binary]


def _elf_dynamic(elf: Any, dynamic: Any, binary: Binary) -> None:
    for tag in dynamic.iter_tags():
        if tag["d_tag"] == "DT_NEEDED":
            binary.needed.append(tag.needed)
        elif tag["d_tag"] == "DT_SONAME":
            binary.own_name = tag.soname
        elif tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH"):
            binary.search_paths += getattr(tag, tag["d_tag"][3:].lower()).split(":")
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
        image, position = position + header_size, position + header_size + size
        while image + 32 <= min(position, end):
            file.seek(image)
            kind, _, image_header, image_size, architecture = struct.unpack("<HHIQ12xI", file.read(32))
            found.add(f"{architecture}-{'virtual' if kind == 1 else 'real'}")
            image += max(image_header + image_size, 32)
    return found


def _macho(path: Path) -> list[Binary]:
    from macholib import MachO, mach_o

    found = []
    for header in MachO.MachO(str(path), allow_unknown_load_commands=True).headers:
        if header.header.filetype not in (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE):
            continue
        arch = _MACHO_MACHINES.get(header.header.cputype, f"CPU type {header.header.cputype}")
        binary = Binary("macos", arch, program=header.header.filetype == mach_o.MH_EXECUTE)
        for command, body, data in header.commands:
            if command.cmd in (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB, mach_o.LC_RPATH):
                text = data.partition(b"\0")[0].decode(errors="replace")
                (binary.search_paths if command.cmd == mach_o.LC_RPATH else binary.needed).append(text)
            elif command.cmd in (mach_o.LC_BUILD_VERSION, mach_o.LC_VERSION_MIN_MACOSX):
                version = int(body.minos if command.cmd == mach_o.LC_BUILD_VERSION else body.version)
                binary.minimum_macos = (version >> 16, version >> 8 & 0xFF)
        found.append(binary)
    return found


def _pe(path: Path) -> list[Binary]:
    import pefile

    with contextlib.closing(pefile.PE(str(path), fast_load=True)) as pe:
        directories = pe.OPTIONAL_HEADER.DATA_DIRECTORY
        if len(directories) > 14 and directories[14].VirtualAddress:  # a .NET assembly, for any machine
            return []
        pe.parse_data_directories(
            [pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]], import_dllnames_only=True
        )
        machine = pe.FILE_HEADER.Machine
        needed = [entry.dll.decode(errors="replace") for entry in getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])]
        return [
            Binary("windows", _PE_MACHINES.get(machine, hex(machine)), program=not pe.is_dll(), needed=needed)
        ]
