"""Unpack archives that may be hostile, and pack reproducible archives."""

from __future__ import annotations

import gzip
import lzma
import os
import shutil
import stat
import sys
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError

if sys.hexversion >= 0x030B04F0:
    import tarfile
else:  # Extraction filters came with 3.11.4, and Debian 12 has 3.11.2.
    from backports import tarfile  # type: ignore[no-redef]

DAMAGED = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError)
# A constant and not the commit's time, so that equal sources give equal bytes on any branch.
_DEFAULT_EPOCH = 1767225600
_EARLIEST_ZIP_TIME = 315532800  # 1980
_BLOCK = 1 << 20
_GZIP_LEVEL = 6  # as for the gzip command; Python's default of 9 is slower


class _UnsafeMemberError(Exception):
    """An archive's member would be written outside the target folder."""


def epoch() -> int:
    """Return the timestamp that every packed file carries."""
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    return int(given) if given.isdigit() else _DEFAULT_EPOCH


def escapes(name: str) -> bool:
    """Return whether a member's path would leave the target folder on any system."""
    path = PureWindowsPath(name)
    return bool(path.drive or path.root) or ".." in path.parts


def unpack(archive: Path, folder: Path, label: str = "", *, without_absolute_links: bool = False) -> None:
    """Unpack a zip or tar file, but refuse one that would write outside `folder`. Errors call it `label`."""
    label = label or archive.name
    folder.mkdir(parents=True, exist_ok=True)
    is_zip = _is_zip(archive)
    try:
        if is_zip:
            _unzip(archive, folder)
        else:
            _untar(archive, folder, without_absolute_links)
    except (_UnsafeMemberError, tarfile.FilterError) as error:
        raise WheelyardError(f"{label} is unsafe to unpack: {error}", "Do not use this archive.") from None
    except DAMAGED as error:
        reason = str(error).splitlines()[0].rstrip(":")
        message = f"{label} is not a whole zip or tar archive: {reason}"
        raise WheelyardError(message, "Fetch it again.") from None


def is_executable(member: zipfile.ZipInfo) -> bool:
    """Return whether a zip member has any executable bit, which is how pip judges it."""
    return bool(member.external_attr >> 16 & 0o111)


def members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and the contents of each file in a `.tar.gz`, or in a zip file such as a wheel.

    Any other file is its own one member.
    """
    if archive.name.endswith(".tar.gz"):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (contents := tar.extractfile(member)):
                    yield member.name, contents
    elif _is_zip(archive):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                with zipped.open(entry) as stream:
                    yield entry.filename, stream
    else:
        with archive.open("rb") as file:
            yield archive.name, file


def sole_folder(folder: Path) -> Path:
    """Return the subfolder that is a folder's only child, as in most unpacked archives, or else `folder` itself."""
    children = list(folder.iterdir())
    if len(children) == 1 and children[0].is_dir():
        return children[0]
    return folder


def zip_member(name: str, mode: int = 0o644) -> zipfile.ZipInfo:
    """Return a zip entry that says nothing of when or where it was made."""
    member = zipfile.ZipInfo(name, time.gmtime(max(epoch(), _EARLIEST_ZIP_TIME))[:6])
    member.create_system = 3  # Unix
    member.external_attr = (stat.S_IFREG | mode) << 16
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def add_to_zip(target: zipfile.ZipFile, path: Path, name: str, *, executable: bool = False) -> None:
    """Add a file to a zip archive. With `executable`, the member is executable whatever the file's mode."""
    member = zip_member(name, 0o755 if executable else _mode(path))
    member.file_size = path.stat().st_size
    with path.open("rb") as reader, target.open(member, "w") as writer:
        shutil.copyfileobj(reader, writer, _BLOCK)


def pack(folder: Path, archive: Path, top: str, names: list[str] | None = None) -> None:
    """Pack a folder, or only `names` in it, under `top`, as `.zip` or `.tar.gz`. Equal files give equal bytes."""
    members = {str(PurePosixPath(top, name)): folder / name for name in sorted(names or files.sizes(folder))}
    with files.replacing(archive) as partial, partial.open("wb") as output:
        if archive.suffix == ".zip":
            _write_zip(output, members)
        else:
            _write_tar(output, members)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _refuse_escape(name: str) -> None:
    if escapes(name):
        raise _UnsafeMemberError(f"the path {name} leaves it")


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as source:
        for member in source.infolist():
            _refuse_escape(member.filename)
            path = Path(source.extract(member, folder))
            if is_executable(member):
                path.chmod(0o755)


def _untar(archive: Path, folder: Path, without_absolute_links: bool) -> None:
    links: set[PurePosixPath] = set()
    with tarfile.open(archive) as source:
        for member in source:
            _refuse_escape(member.name)
            path = PurePosixPath(member.name)
            # Older filters can be misled by a long chain of links (CVE-2025-4517), and no packer writes one.
            if not links.isdisjoint(path.parents):
                raise _UnsafeMemberError(f"the path {member.name} goes through a link")
            if member.issym() and without_absolute_links and PureWindowsPath(member.linkname).anchor:
                continue
            if member.issym():
                links.add(path)
            source.extract(member, folder, filter="data")


def _mode(path: Path) -> int:
    return 0o755 if path.lstat().st_mode & stat.S_IXUSR else 0o644


def _write_zip(output: IO[bytes], members: Mapping[str, Path]) -> None:
    with zipfile.ZipFile(output, "w") as zipped:
        for name, path in members.items():
            add_to_zip(zipped, path, name)


def _write_tar(output: IO[bytes], members: Mapping[str, Path]) -> None:
    with (
        gzip.GzipFile("", "wb", _GZIP_LEVEL, output, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w|", bufsize=_BLOCK) as tar,
    ):
        for name, path in members.items():
            _add_to_tar(tar, path, name)


def _add_to_tar(tar: tarfile.TarFile, path: Path, name: str) -> None:
    member = tarfile.TarInfo(name)
    member.mtime = epoch()
    member.mode = _mode(path)
    if path.is_symlink():
        member.type = tarfile.SYMTYPE
        member.linkname = path.readlink().as_posix()
        tar.addfile(member)
        return
    member.size = path.stat().st_size
    with path.open("rb") as file:
        tar.addfile(member, file)
