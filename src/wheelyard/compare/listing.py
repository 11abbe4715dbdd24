"""What a wheel holds, by names that stay the same from one release to the next."""

from __future__ import annotations

import collections
import configparser
import email.message
import email.parser
import os
import posixpath
import re
import zipfile
from dataclasses import dataclass
from typing import Self

from wheelyard.audit import library_names
from wheelyard.audit.contents import installed_path
from wheelyard.base import archives
from wheelyard.building import sbom

INFO = ".dist-info/"
SCRIPTS = ".data/scripts/"
COMMAND_GROUPS = ("console_scripts", "gui_scripts")
_MODULE_SUFFIX = re.compile(r"(\.(cpython-|cp3|abi3|pypy|graalpy)[\w-]*)?\.(so|pyd)$")
_INFO_FOLDER = re.compile(r"[^/]+\.dist-info/")
_LICENCE = re.compile(r"(?i)licen[cs]e|copying|notice")
_LARGEST_METADATA = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Listing:
    """It needs only the archive's table of contents, and two small members."""

    name: str
    size: int
    files: dict[str, int]
    """The space that each takes in the wheel."""
    libraries: set[str]
    """Those of the files that a repair tool put in."""
    programs: set[str]
    metadata: email.message.Message
    entry_points: set[tuple[str, str]]
    """Each one's group and name."""

    @classmethod
    def of(cls, name: str, archive: zipfile.ZipFile) -> Self:
        members = [member for member in archive.infolist() if not member.is_dir()]
        bundled = set(library_names.bundled(archive.namelist()))
        files: collections.Counter[str] = collections.Counter()
        programs = set()
        for member in members:
            path = member.filename
            lasting = library_names.original(path) if path in bundled else _lasting_name(path)
            files[lasting] += member.compress_size
            if _is_program(member):
                programs.add(lasting)
        return cls(
            name=name,
            metadata=email.parser.Parser().parsestr(_info_file(archive, "METADATA")),
            entry_points=_entry_points(_info_file(archive, "entry_points.txt")),
            files=dict(files),
            libraries=set(map(library_names.original, bundled)),
            programs=programs,
            size=_size(archive),
        )

    @property
    def commands(self) -> set[str]:
        """What it puts on the PATH, in either way."""
        scripts = {
            posixpath.basename(name).removesuffix(".exe") for name in self.files if name.startswith(SCRIPTS)
        }
        return scripts | {name for group, name in self.entry_points if group in COMMAND_GROUPS}


def _size(archive: zipfile.ZipFile) -> int:
    assert archive.fp
    archive.fp.seek(0, os.SEEK_END)
    return archive.fp.tell()


def _lasting_name(path: str) -> str:
    """Licence files have moved within `.dist-info` as the format has grown, so only their names count.

    A third party's keeps its folder, which says whose it is.
    """
    if _INFO_FOLDER.match(path):
        if f"/{sbom.LICENSES}/" in path:
            return _INFO_FOLDER.sub(INFO, path, count=1)
        return f"{INFO}{posixpath.basename(path)}"
    path = re.sub(r"^[^/]+\.data/", ".data/", installed_path(path))
    return _MODULE_SUFFIX.sub(r".\3", path)


def is_for_users(name: str) -> bool:
    """Not what a build backend or an interpreter leaves for itself."""
    if name.startswith(INFO):
        return bool(_LICENCE.search(name))
    return "__pycache__/" not in name and ".load-order-" not in name


def _is_program(member: zipfile.ZipInfo) -> bool:
    """Some backends mark every file as executable."""
    has_no_suffix = "." not in posixpath.basename(member.filename)
    is_script = ".data/scripts/" in member.filename
    is_outside_info = not _INFO_FOLDER.match(member.filename)
    return (
        is_script
        or member.filename.endswith(".exe")
        or (archives.is_executable(member) and has_no_suffix and is_outside_info)
    )


def _info_file(archive: zipfile.ZipFile, name: str) -> str:
    for path in archive.namelist():
        if re.fullmatch(_INFO_FOLDER.pattern + re.escape(name), path):
            with archive.open(path) as stream:
                return stream.read(_LARGEST_METADATA).decode(errors="replace")
    return ""


def _entry_points(text: str) -> set[tuple[str, str]]:
    parser = configparser.RawConfigParser(delimiters=("=",), strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(text)
    return {(group, name) for group in parser.sections() for name in parser[group]}
