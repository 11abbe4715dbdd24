"""Adding to a user's file without changing how the rest of it is saved."""

from __future__ import annotations

import codecs
import shutil
from pathlib import Path

from wheelyard.base import files


def with_line_endings_of(original: str, text: str) -> str:
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def append(original: str, addition: str, blank_lines: int) -> str:
    """The two texts, with at least so many blank lines between them."""
    if original.strip():
        line_breaks = original[len(original.rstrip()) :].count("\n")
        addition = "\n" * (blank_lines + 1 - line_breaks) + addition
    return original + with_line_endings_of(original, addition)


def write_as_before(path: Path, text: str) -> None:
    """Keep the file's encoding and mode, and any link to it."""
    path = path.resolve()
    head = path.read_bytes()[:3] if path.exists() else b""
    encoding = "utf-8"
    if head == codecs.BOM_UTF8:
        encoding = "utf-8-sig"
    elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    with files.replacing(path) as partial:
        partial.write_bytes(text.encode(encoding))
        if path.exists():
            shutil.copymode(path, partial)
