"""Read ELF files, and the GPU code that nvcc embeds in them.

Symbol and relocation tables are unpacked with `struct`, since pyelftools takes minutes over them.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_DT_FLAGS, ENUM_DT_FLAGS_1, ENUM_E_MACHINE, ENUM_ST_INFO_BIND

from wheelyard.audit.binaries import Binary
from wheelyard.project.targets import ARCHITECTURES

_ACCELERATORS = ("EM_CUDA", "EM_AMDGPU", "EM_BPF")
_MACHINES = {item.elf_machine: item.name for item in ARCHITECTURES if item.elf_machine}
_DEBUG_SECTIONS = (".debug_", ".zdebug_")
# These layouts read only a symbol's name offset, its binding and type, and its section's number.
_SYMBOL = {32: "I8xBxH", 64: "IBxH16x"}
_NO_VERSION = 1
_VERSION_MASK = 0x7FFF
# The constructor that linking with -ffast-math adds: stmxcsr, or 0x8040, ldmxcsr; or mov 1 << 24, msr fpcr.
# Either may start with a landing pad for indirect calls.
_SETS_FLUSH_TO_ZERO = {
    "x86_64": re.compile(
        rb"(?s)(\xf3\x0f\x1e\xfa)?.{1,2}\xae[\x58-\x5f].{1,12}\x40\x80\0\0.{0,12}\xae[\x50-\x57]"
    ),
    "aarch64": re.compile(rb"(\x5f\x24\x03\xd5)?[\0-\x1f]\x20\xa0[\x52\xd2][\0-\x1f]\x44\x1b\xd5"),
}
_CONSTRUCTOR_SIZE = 40

_FAT_BINARY_MAGIC = 0xBA55ED50
_PTX = 1
# An image's kind, the sizes of its header and its code, its architecture and its flags.
_IMAGE = struct.Struct("<H2xIQ12xI8xQ")
# The flags of code for one GPU or one family, which no later GPU takes, and their letters in an architecture's name.
_SPECIFIC = {0x100000: "a", 0x200000: "f"}


def read(path: Path) -> list[Binary]:
    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        machine = elf["e_machine"]
        if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or machine in _ACCELERATORS:
            return []
        numbers: Any = ENUM_E_MACHINE
        arch = _MACHINES.get(numbers.get(machine), str(machine))
        segments = list(elf.iter_segments())
        by_type = {segment["p_type"]: segment for segment in segments}
        binary = Binary("linux", arch, is_program="PT_INTERP" in by_type or elf["e_type"] == "ET_EXEC")
        if "PT_GNU_STACK" in by_type:
            binary.executable_stack = bool(by_type["PT_GNU_STACK"]["p_flags"] & P_FLAGS.PF_X)
        else:  # on x86, the stack is executable unless PT_GNU_STACK says otherwise
            binary.executable_stack = arch in ("x86_64", "i686") and "PT_DYNAMIC" in by_type
        loads = [segment for segment in segments if segment["p_type"] == "PT_LOAD"]
        binary.misaligned = any(map(_is_misaligned, loads))
        binary.page_size = min((load["p_align"] for load in loads), default=0)
        sections = list(elf.iter_sections())
        binary.debug_size = sum(item["sh_size"] for item in sections if item.name.startswith(_DEBUG_SECTIONS))
        binary.build_id = _build_id(elf)
        if "PT_DYNAMIC" in by_type:
            _read_dynamic(elf, by_type["PT_DYNAMIC"], binary)
            _read_symbols(elf, binary)
            binary.flushes_to_zero = _flushes_to_zero(elf, arch)
        for name in (".nv_fatbin", "__nv_relfatbin"):
            if section := elf.get_section_by_name(name):
                start = section["sh_offset"]
                binary.gpu_code |= _gpu_architectures(file, start, start + section["sh_size"])
        return [binary]


def build_id(path: Path) -> str:
    """Return the build id of a binary or of its separate debug file, or ""."""
    with path.open("rb") as file:
        return _build_id(ELFFile(file))


def _build_id(elf: Any) -> str:
    section = elf.get_section_by_name(".note.gnu.build-id")
    return "".join(note["n_desc"] for note in section.iter_notes()) if section else ""


def _is_misaligned(load: Any) -> bool:
    page = max(load["p_align"], 4096)
    return bool((load["p_vaddr"] - load["p_offset"]) % page)


def _read_dynamic(elf: Any, dynamic: Any, binary: Binary) -> None:
    for tag in dynamic.iter_tags():
        if tag["d_tag"] == "DT_NEEDED":
            binary.needed.append(tag.needed)
        elif tag["d_tag"] == "DT_SONAME":
            binary.soname = tag.soname
        elif tag["d_tag"] == "DT_RPATH":
            binary.search_paths += tag.rpath.split(":")
        elif tag["d_tag"] == "DT_RUNPATH":
            binary.search_paths += tag.runpath.split(":")
            binary.has_runpath = True
        elif tag["d_tag"] == "DT_FLAGS_1" and tag["d_val"] & ENUM_DT_FLAGS_1["DF_1_PIE"]:
            binary.is_program = True
        elif tag["d_tag"] == "DT_FLAGS" and tag["d_val"] & ENUM_DT_FLAGS["DF_STATIC_TLS"]:
            binary.static_tls = sum(segment["p_memsz"] for segment in elf.iter_segments("PT_TLS"))
    for section in elf.iter_sections("SHT_GNU_verneed"):
        for library, versions in section.iter_versions():
            binary.symbol_versions += [(library.name, version.name) for version in versions]


def _read_symbols(elf: Any, binary: Binary) -> None:
    defined = {
        version["vd_ndx"]: next(names).name
        for section in elf.iter_sections("SHT_GNU_verdef")
        for version, names in section.iter_versions()
        if version["vd_ndx"] > _NO_VERSION
    }
    binary.defined_versions = set(defined.values())
    # A library lists its versions from the oldest, so the oldest definition of a name is read last.
    for name, binding, is_defined, version in sorted(_symbols(elf), key=lambda symbol: -symbol[3]):
        if is_defined and binding != ENUM_ST_INFO_BIND["STB_LOCAL"]:
            binary.exports[name] = defined.get(version, "")
        elif not is_defined and binding == ENUM_ST_INFO_BIND["STB_GLOBAL"]:
            binary.imports.add(name)
            if version <= _NO_VERSION:
                binary.unversioned_imports.add(name)


def _symbols(elf: Any) -> Iterator[tuple[str, int, bool, int]]:
    """Yield each dynamic symbol's name, its binding, whether the file defines it, and the number of its version."""
    order = "<" if elf.little_endian else ">"
    versions = b"".join(section.data() for section in elf.iter_sections("SHT_GNU_versym"))
    numbers = (number & _VERSION_MASK for (number,) in struct.iter_unpack(f"{order}H", versions))
    for table in elf.iter_sections("SHT_DYNSYM"):
        names = table.stringtable.data()
        for start, info, section_number in struct.iter_unpack(order + _SYMBOL[elf.elfclass], table.data()):
            name = names[start : names.index(b"\0", start)].decode(errors="replace")
            yield name, info >> 4, bool(section_number), next(numbers, _NO_VERSION)


def _flushes_to_zero(elf: Any, arch: str) -> bool:
    if arch not in _SETS_FLUSH_TO_ZERO or elf.elfclass != 64:
        return False
    loads = [(load["p_vaddr"], load["p_filesz"], load["p_offset"]) for load in elf.iter_segments("PT_LOAD")]
    for address in _constructors(elf):
        for start, size, offset in loads:
            if start <= address < start + size:
                elf.stream.seek(offset + address - start)
                if _SETS_FLUSH_TO_ZERO[arch].match(elf.stream.read(_CONSTRUCTOR_SIZE)):
                    return True
    return False


def _constructors(elf: Any) -> set[int]:
    """Return the addresses of a binary's constructors.

    A linker puts each address in the init array itself, or in the relocation for its slot there.
    """
    found: set[int] = set()
    relocations = elf.get_section_by_name(".rela.dyn")
    for array in elf.iter_sections("SHT_INIT_ARRAY"):
        found.update(address for (address,) in struct.iter_unpack("<Q", array.data()))
        places = range(array["sh_addr"], array["sh_addr"] + array["sh_size"])
        if relocations and relocations["sh_type"] == "SHT_RELA":
            entries = struct.iter_unpack("<Q8xq", relocations.data())
            found.update(addend for place, addend in entries if place in places)
    return found - {0}


def _gpu_architectures(file: IO[bytes], position: int, end: int) -> set[str]:
    """Return the architectures in a run of CUDA fat binaries, each of which is a header and a list of images."""
    found = set()
    while position + 16 <= end:
        file.seek(position)
        magic, _, header_size, size = struct.unpack("<IHHQ", file.read(16))
        if magic != _FAT_BINARY_MAGIC or not header_size:
            position += 8  # padding
            continue
        image = position + header_size
        position = image + size
        while image + _IMAGE.size <= min(position, end):
            file.seek(image)
            kind, image_header, image_size, architecture, flags = _IMAGE.unpack(file.read(_IMAGE.size))
            letter = "".join(letter for flag, letter in _SPECIFIC.items() if flags & flag)
            found.add(f"{architecture}{letter}-virtual" if kind == _PTX else f"{architecture}-real")
            image += max(image_header + image_size, _IMAGE.size)
    return found
