"""Hashing, reading and atomic writing of files."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import json
import os
import re
import shutil
import stat
import threading
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from wheelyard.base.errors import ConfigError

_BLOCK = 1 << 20


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def found_in(path: Path, wanted: Collection[bytes]) -> set[bytes]:
    """Return the byte strings of `wanted` that occur in a file."""
    with path.open("rb") as file:
        return found_in_stream(file, wanted)


def found_in_stream(stream: IO[bytes], wanted: Collection[bytes]) -> set[bytes]:
    """Return the byte strings of `wanted` that occur in a stream, reading a block at a time."""
    overlap = max(map(len, wanted), default=1)
    text = b""
    found: set[bytes] = set()
    while not found.issuperset(wanted) and (block := stream.read(_BLOCK)):
        text = text[-overlap:] + block
        found |= {part for part in wanted if part in text}
    return found


def digest(*values: object) -> str:
    """Return a SHA-256 of JSON-like values that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def read_user_text(path: Path) -> str:
    """Read a file that a person wrote: UTF-8, or UTF-16 with a byte order mark. Line endings are kept."""
    data = path.read_bytes()
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line} is not UTF-8", "Save the file as UTF-8.") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. The file is renamed to `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Delete what `replacing` left under a folder when its process was killed."""
    for path in folder.rglob(".*.partial"):
        if re.fullmatch(r"\.\d+-\d+\.partial", path.name):
            path.unlink()


def write_text(path: Path, text: str, *, executable: bool = False) -> None:
    """Write a text file atomically. A file that already has this text keeps its modification time."""
    data = text.encode(errors="surrogateescape")
    with contextlib.suppress(OSError):
        if path.read_bytes() == data:
            return
    with replacing(path) as partial:
        partial.write_bytes(data)
        if executable:
            partial.chmod(0o755)


def write_json(path: Path, value: object, *, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent) + "\n")


def read_state(path: Path) -> dict[str, Any]:
    """Read a JSON object that wheelyard left for itself. A missing or damaged file reads as empty."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def copy(source: Path, target: Path) -> None:
    """Copy a file's bytes atomically."""
    with replacing(target) as partial:
        shutil.copyfile(source, partial)


def remove(path: Path) -> None:
    """Delete a file, link or folder if it exists, even if it is read-only."""
    if path.is_symlink() or not path.is_dir():
        with contextlib.suppress(NotADirectoryError):
            path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for folder, folders, names in os.walk(path):
            for name in folders + names:
                if not (child := Path(folder, name)).is_symlink():
                    child.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def empty_folder(path: Path) -> Path:
    """Create a folder or delete its contents, and return its path."""
    remove(path)
    path.mkdir(parents=True)
    return path


def sizes(root: Path) -> dict[str, int]:
    """Return the size of every file and link under a folder, by relative POSIX path."""
    found: dict[str, int] = {}
    pending = [(str(root), "")]
    while pending:
        folder, prefix = pending.pop()
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
                else:
                    found[prefix + entry.name] = entry.stat(follow_symlinks=False).st_size
    return found
