"""Read Windows PE files."""

from __future__ import annotations

import contextlib
from pathlib import Path, PureWindowsPath

import pefile

from wheelyard.audit.binaries import Binary
from wheelyard.project.targets import ARCHITECTURES

_MACHINES = {item.pe_machine: item.name for item in ARCHITECTURES if item.pe_machine}
_DOTNET_DIRECTORY = 14


def read(path: Path) -> list[Binary]:
    with contextlib.closing(pefile.PE(str(path), fast_load=True)) as pe:
        directories = pe.OPTIONAL_HEADER.DATA_DIRECTORY
        if len(directories) > _DOTNET_DIRECTORY and directories[_DOTNET_DIRECTORY].VirtualAddress:
            return []  # a .NET assembly runs on any machine
        pe.parse_data_directories(
            [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{name}"] for name in ("IMPORT", "DEBUG")]
        )
        libraries = getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])
        needed = [library.dll.decode(errors="replace") for library in libraries]
        symbols = {item.name.decode() for library in libraries for item in library.imports if item.name}
        arch = _MACHINES.get(pe.FILE_HEADER.Machine, hex(pe.FILE_HEADER.Machine))
        binary = Binary("windows", arch, is_program=not pe.is_dll(), needed=needed, imports=symbols)
        for item in getattr(pe, "DIRECTORY_ENTRY_DEBUG", []):
            if hasattr(item.entry, "Signature_String"):  # the entry that names a .pdb file
                binary.build_id = item.entry.Signature_String
                binary.pdb = PureWindowsPath(
                    item.entry.PdbFileName.partition(b"\0")[0].decode(errors="replace")
                ).name
        return [binary]
