"""Read Windows PE files."""

from __future__ import annotations

import contextlib
from pathlib import Path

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
        imports = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
        pe.parse_data_directories([imports])
        libraries = getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])
        needed = [library.dll.decode(errors="replace") for library in libraries]
        symbols = {item.name.decode() for library in libraries for item in library.imports if item.name}
        arch = _MACHINES.get(pe.FILE_HEADER.Machine, hex(pe.FILE_HEADER.Machine))
        return [Binary("windows", arch, is_program=not pe.is_dll(), needed=needed, imports=symbols)]
