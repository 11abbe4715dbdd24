"""A clone that was made without Git LFS has small pointers in place of its large files."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from wheelyard.audit.findings import Finding

_POINTER = re.compile(rb"version \S+/spec/v1\r?\noid sha256:[0-9a-f]{64}\r?\nsize (\d+)\s*")
_POINTER_SIZES = range(100, 200)


def check(wheel: Path) -> Iterator[Finding]:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if member.file_size in _POINTER_SIZES and (match := _POINTER.fullmatch(archive.read(member))):
                yield Finding("lfs-pointer", member.filename, f"it stands for {int(match[1])} bytes")
