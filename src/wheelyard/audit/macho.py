"""Read Mach-O files, and check that their code signatures still match their pages."""

from __future__ import annotations

import hashlib
import struct
import uuid
from pathlib import Path
from typing import IO, Any

from macholib import MachO, mach_o

from wheelyard.audit.binaries import Binary
from wheelyard.project.targets import ARCHITECTURES

_MACHINES = {item.macho_cpu: item.name for item in ARCHITECTURES if item.macho_cpu}

# A signature's layout is in XNU's `cs_blobs.h`.
_EMBEDDED_SIGNATURE = 0xFADE0CC0
_CODE_DIRECTORY = 0xFADE0C02
# Hash algorithms by their numbers, with the kernel's least preferred first.
_HASHES = {1: "sha1", 3: "sha256", 2: "sha256", 4: "sha384"}
_DIRECTORY = struct.Struct(">16xI8xIIBBxB")
_HASH_TYPE_OFFSET = 37


def read(path: Path) -> list[Binary]:
    found = []
    for header in MachO.MachO(str(path), allow_unknown_load_commands=True).headers:
        if header.header.filetype not in (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE):
            continue
        arch = _MACHINES.get(header.header.cputype, f"CPU type {header.header.cputype}")
        binary = Binary("macos", arch, is_program=header.header.filetype == mach_o.MH_EXECUTE)
        binary.build_id = _uuid(header)
        signature = None
        for command, body, data in header.commands:
            if command.cmd in (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB):
                binary.needed.append(_c_string(data))
            elif command.cmd == mach_o.LC_SYMTAB:
                _read_symbols(path, header, body, binary)
            elif command.cmd == mach_o.LC_ID_DYLIB:
                binary.soname = _c_string(data)
            elif command.cmd == mach_o.LC_CODE_SIGNATURE:
                signature = (body.dataoff, body.datasize)
            elif command.cmd == mach_o.LC_RPATH:
                binary.search_paths.append(_c_string(data))
            elif command.cmd == mach_o.LC_BUILD_VERSION:
                binary.minimum_macos = _macos_version(int(body.minos))
            elif command.cmd == mach_o.LC_VERSION_MIN_MACOSX:
                binary.minimum_macos = _macos_version(int(body.version))
        if arch == "aarch64":  # Intel Macs run code whatever its signature
            with path.open("rb") as file:
                binary.signature_fault = _signature_fault(file, header.offset, signature)
        found.append(binary)
    return found


def uuids(path: Path) -> list[str]:
    """Return the UUID of each slice of a binary, or of the DWARF file in its dSYM bundle."""
    return list(map(_uuid, MachO.MachO(str(path), allow_unknown_load_commands=True).headers))


def _uuid(header: Any) -> str:
    found = [body.uuid for command, body, _ in header.commands if command.cmd == mach_o.LC_UUID]
    return str(uuid.UUID(bytes=bytes(found[0]))).upper() if found else ""


def _read_symbols(path: Path, header: Any, table: Any, binary: Binary) -> None:
    """Note the C names of a slice's imports and exports. macholib's own reader takes minutes over a big table."""
    is_64_bit = header.MH_MAGIC in (mach_o.MH_MAGIC_64, mach_o.MH_CIGAM_64)
    symbol = struct.Struct(header.endian + ("IBxH8x" if is_64_bit else "IBxH4x"))
    with path.open("rb") as file:
        file.seek(header.offset + table.symoff)
        symbols = file.read(table.nsyms * symbol.size)
        file.seek(header.offset + table.stroff)
        names = file.read(table.strsize)
    for start, kind, flags in symbol.iter_unpack(symbols):
        if kind not in (mach_o.N_UNDF | mach_o.N_EXT, mach_o.N_SECT | mach_o.N_EXT):
            continue
        name = names[start : names.index(b"\0", start)].decode(errors="replace").removeprefix("_")
        if kind == mach_o.N_SECT | mach_o.N_EXT:
            binary.exports[name] = ""
        elif not flags & mach_o.N_WEAK_REF:
            binary.imports.add(name)


def _c_string(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


def _macos_version(packed: int) -> tuple[int, int]:
    return packed >> 16, (packed >> 8) & 0xFF


def _signature_fault(file: IO[bytes], start: int, place: tuple[int, int] | None) -> str:
    """Return what is wrong with a slice's signature, or "".

    `start` is the slice's offset in the file, and `place` is the signature's offset and size in the slice.
    """
    if not place:
        return "has no signature"
    offset, size = place
    file.seek(start + offset)
    directories = _directories(file.read(size))
    if not directories:
        return "has a damaged signature"
    best = max(directories, key=lambda directory: list(_HASHES).index(directory[_HASH_TYPE_OFFSET]))
    file.seek(start)
    return "" if _pages_match(file, best) else "was changed after it was signed"


def _directories(signature: bytes) -> list[bytes]:
    """Return a signature's code directories, of which there is one for each hash algorithm."""
    if int.from_bytes(signature[:4]) != _EMBEDDED_SIGNATURE:
        return []
    count = int.from_bytes(signature[8:12])
    blobs = [signature[offset:] for _, offset in struct.iter_unpack(">II", signature[12 : 12 + 8 * count])]
    return [blob for blob in blobs if int.from_bytes(blob[:4]) == _CODE_DIRECTORY]


def _pages_match(file: IO[bytes], directory: bytes) -> bool:
    first_hash, pages, remaining, hash_size, hash_type, page_bits = _DIRECTORY.unpack_from(directory)
    page_size = 1 << page_bits if page_bits else remaining
    for number in range(pages):
        page = file.read(min(page_size, remaining))
        remaining -= len(page)
        digest = hashlib.new(_HASHES[hash_type], page, usedforsecurity=False).digest()[:hash_size]
        if not directory.startswith(digest, first_hash + number * hash_size):
            return False
    return True
