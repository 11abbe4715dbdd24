"""Hashing a file of any size, on Pythons that have no `hashlib.file_digest`."""

from __future__ import annotations

import hashlib
from pathlib import Path


def sha256(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()
