"""Unpack archives that may be hostile, and pack reproducible ones."""

from __future__ import annotations

import gzip
import lzma
import os
import shutil
import stat
import struct
import tarfile
import time
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, cast

from wheelyard.base import files, host
from wheelyard.base.errors import WheelyardError

DAMAGED = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError)
# A constant and not the commit's time, so that equal sources give equal bytes on any branch.
_DEFAULT_EPOCH = 1767225600
_BLOCK = 1 << 20


def epoch() -> int:
    """The time that every packed file carries."""
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    return int(given) if given.isdigit() else _DEFAULT_EPOCH


def escapes(name: str) -> bool:
    """Whether a member's path leaves the folder that it is unpacked into, on any system."""
    path = PureWindowsPath(name)
    return bool(path.drive or path.root) or ".." in path.parts


def unpack(archive: Path, folder: Path, label: str = "") -> None:
    label = label or archive.name
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with archive.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        for name in (_unzip if is_zip else _untar)(archive, folder):
            if escapes(name):
                raise WheelyardError(
                    f"{label} holds a path that leaves it: {name}", "Do not use this archive."
                )
    except tarfile.FilterError as error:
        raise WheelyardError(f"{label} is unsafe to unpack: {error}", "Do not use this archive.") from None
    except DAMAGED as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise WheelyardError(
            f"{label} is not a whole zip or tar archive: {reason}", "Fetch it again."
        ) from None


def _unzip(archive: Path, folder: Path) -> Iterator[str]:
    """Yield each name for approval, then unpack it."""
    with zipfile.ZipFile(archive) as source:
        for member in source.infolist():
            yield member.filename
            path = Path(source.extract(member, folder))
            if member.external_attr >> 16 & stat.S_IXUSR:
                path.chmod(0o755)


def _untar(archive: Path, folder: Path) -> Iterator[str]:
    if not hasattr(tarfile, "data_filter"):
        raise WheelyardError("this Python cannot unpack archives safely", "Use Python 3.11.4 or later.")
    with tarfile.open(archive) as source:
        for member in source:
            yield member.name
            source.extract(member, folder, filter="data")


def sole_folder(folder: Path) -> Path:
    """The one top folder that most archives have, or else the folder itself."""
    children = list(folder.iterdir())
    return children[0] if len(children) == 1 and children[0].is_dir() else folder


def _mode(path: Path) -> int:
    return 0o755 if path.lstat().st_mode & stat.S_IXUSR else 0o644


def zip_member(name: str, mode: int = 0o644) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, time.gmtime(max(epoch(), 315532800))[:6])
    member.create_system = 3
    member.external_attr = (stat.S_IFREG | mode) << 16
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def add_to_zip(target: zipfile.ZipFile, path: Path, name: str) -> None:
    member = zip_member(name, _mode(path))
    member.file_size = path.stat().st_size
    with path.open("rb") as reader, target.open(member, "w") as writer:
        shutil.copyfileobj(reader, writer, _BLOCK)


def pack(folder: Path, archive: Path, top: str, names: list[str] | None = None) -> None:
    """Pack a folder under `top`, as `.zip` or `.tar.gz`. Equal contents give equal bytes."""
    members = {str(PurePosixPath(top, name)): folder / name for name in sorted(names or files.sizes(folder))}
    with files.replacing(archive) as partial, partial.open("wb") as output:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(output, "w") as zipped:
                for name, path in members.items():
                    add_to_zip(zipped, path, name)
            return
        with ThreadPoolExecutor(host.cpus()) as pool:
            stream = _ParallelGzip(output, pool)
            with tarfile.open(fileobj=cast("IO[bytes]", stream), mode="w|", bufsize=_BLOCK) as tar:
                for name, path in members.items():
                    _add_to_tar(tar, path, name)
            stream.finish()


def _add_to_tar(tar: tarfile.TarFile, path: Path, name: str) -> None:
    member = tarfile.TarInfo(name)
    member.mtime, member.mode = epoch(), _mode(path)
    if path.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, path.readlink().as_posix()
        tar.addfile(member)
        return
    member.size = path.stat().st_size
    with path.open("rb") as file:
        tar.addfile(member, file)


class _ParallelGzip:
    """One gzip member whose blocks are deflated side by side. The result does not depend on the threads."""

    def __init__(self, output: IO[bytes], pool: ThreadPoolExecutor) -> None:
        self._output, self._pool = output, pool
        self._pending: deque[Future[bytes]] = deque()
        self._crc = self._length = 0
        output.write(b"\x1f\x8b\x08" + bytes(6) + b"\xff")

    @staticmethod
    def _deflate(block: bytes, ending: int = zlib.Z_SYNC_FLUSH) -> bytes:
        deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        return deflater.compress(block) + deflater.flush(ending)

    def write(self, block: bytes) -> None:
        self._crc, self._length = zlib.crc32(block, self._crc), self._length + len(block)
        self._pending.append(self._pool.submit(self._deflate, block))
        if len(self._pending) > 2 * host.cpus():
            self._output.write(self._pending.popleft().result())

    def finish(self) -> None:
        self._output.writelines(future.result() for future in self._pending)
        self._output.write(self._deflate(b"", zlib.Z_FINISH))
        self._output.write(struct.pack("<II", self._crc, self._length & 0xFFFFFFFF))
