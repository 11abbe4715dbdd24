"""A folder of the build machine in a wheel makes it irreproducible, and may be searched on every user's machine."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelyard.audit.findings import Finding
from wheelyard.base import files


def check(path: Path, folders: Sequence[str]) -> Iterator[Finding]:
    if not folders:
        return
    wanted = [os.fsencode(folder) for folder in folders]
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as stream:
                found = files.found_in_stream(stream, wanted)
            if found:
                folder = os.fsdecode(min(found, key=wanted.index))
                yield Finding("builder-path", name, f"it names the build's folder {folder}", "warning")
