"""Read a wheel into the `Contents` that checks look at, and tell what a file's name in a wheel means.

A wheel is read a block at a time, and is refused if it is damaged or hostile. RECORD is checked on the way.
"""

from __future__ import annotations

import configparser
import contextlib
import csv
import email.message
import email.parser
import fnmatch
import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, cast

from installer.records import InvalidRecordEntry, RecordEntry, parse_record_file
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelyard.audit import binaries
from wheelyard.audit.binaries import Binary
from wheelyard.audit.findings import Finding
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import archives, host, process, terminal
from wheelyard.base.errors import WheelyardError

SBOM = "sboms/wheelyard.cdx.json"
"""The path of wheelyard's list of a wheel's components, within `.dist-info` as PEP 770 says."""
_LARGEST_METADATA = 64 << 20
_CORRUPT = (*archives.DAMAGED, NotImplementedError, RuntimeError, ValueError, csv.Error)

# The wheel format forbids weaker hashes.
_STRONG_HASHES = ("sha256", "sha384", "sha512")

# auditwheel and delvewheel add a hash to the name of each library that they bundle, perhaps more than once.
_HASH = re.compile(r"-([0-9a-f]{8}|[0-9a-f]{32})(?=[.-])")
_LIBRARY = re.compile(r"(?i)\.(so(\.\w+)*|dylib|dll|pyd)$")
_IN_A_REPAIR_TOOLS_FOLDER = re.compile(r"(^|/)([^/]*\.libs|\.dylibs)/[^/]+$")


@dataclass
class Contents:
    """The files and metadata of a wheel. `read_metadata` leaves `binaries`, `protobuf_heads` and `findings` empty."""

    path: Path
    tags: frozenset[Tag]
    members: dict[str, zipfile.ZipInfo]
    """The wheel's files, by their paths in the archive."""
    info_folder: str
    info_files: dict[str, bytes]
    """The bytes of METADATA, WHEEL and RECORD, by those names."""
    binaries: dict[str, list[Binary]] = field(default_factory=dict)
    """The slices of each binary, by its name."""
    protobuf_heads: dict[str, bytes] = field(default_factory=dict)
    """The start of each module that protoc generated."""
    findings: list[Finding] = field(default_factory=list)
    """The faults that showed while the wheel was read."""

    @property
    def names(self) -> list[str]:
        return list(self.members)

    @property
    def platforms(self) -> list[PlatformTag]:
        return [PlatformTag.parse(text) for text in sorted({tag.platform for tag in self.tags})]

    @property
    def machines(self) -> list[PlatformTag]:
        """The distinct Linux, macOS and Windows platforms that the tags name, each with one architecture."""
        distinct = {
            (tag.system, tag.libc, tag.version, arch): replace(tag, arches=(arch,))
            for tag in self.platforms
            if tag.system in host.SYSTEMS
            for arch in tag.arches
        }
        return list(distinct.values())

    def first_files(self) -> list[str]:
        """Return, for each top-level name that the wheel installs, the installed path that sorts first."""
        paths = sorted(map(installed_path, self.members), reverse=True)
        return sorted({path.partition("/")[0]: path for path in paths}.values())

    def headers(self, name: str) -> email.message.Message:
        """Return the parsed headers of METADATA or WHEEL."""
        return email.parser.Parser().parsestr(self.info_files[name].decode(errors="replace"))

    def entry_points(self) -> dict[str, dict[str, str]]:
        """Return each entry point's target, by group and name. Raise `configparser.Error` if their file is invalid."""
        parser = configparser.ConfigParser(delimiters=("=",), interpolation=None)
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        for text in self.texts({f"{self.info_folder}/entry_points.txt"} & self.members.keys()):
            parser.read_string(text, "entry_points.txt")
        return {group: dict(parser[group]) for group in parser.sections()}

    def slices(self) -> list[tuple[str, Binary]]:
        """Return each slice of each binary, with its file's name."""
        return [(name, binary) for name, slices in self.binaries.items() for binary in slices]

    def slices_for(self, tag: PlatformTag) -> list[tuple[str, Binary]]:
        """Return the slices that are for a tag's system and architectures, each with its file's name."""
        return [
            (name, binary)
            for name, binary in self.slices()
            if binary.system == tag.system and binary.arch in tag.arches
        ]

    def mentions(self, pattern: str) -> bool:
        """Return whether a regular expression matches anywhere in the wheel's Python code."""
        sources = [name for name in self.members if name.endswith((".py", ".pth"))]
        return any(map(re.compile(pattern).search, self.texts(sources)))

    def texts(self, names: Iterable[str]) -> Iterator[str]:
        """Yield the text of some small members, one at a time."""
        with zipfile.ZipFile(self.path) as archive:
            for name in names:
                with archive.open(name) as stream:
                    yield stream.read(_LARGEST_METADATA).decode(errors="replace")


def read_metadata(path: Path) -> Contents:
    """Read only a wheel's list of files, and its METADATA, WHEEL and RECORD."""
    with _opened(path) as (_, contents):
        return contents


def read_whole(path: Path, unpacked_limit: int) -> Contents:
    """Read every file of a wheel. Refuse a wheel that unpacks to more than `unpacked_limit` bytes."""
    with _opened(path) as (archive, contents), process.scratch() as scratch:
        members = [member for member in archive.infolist() if not member.is_dir()]
        # zipfile reads no more than a member's stated size, so this bounds the work.
        total = sum(member.file_size for member in members)
        if total > unpacked_limit:
            reason = (
                f"it unpacks to {terminal.size(total)}, past the limit of {terminal.size(unpacked_limit)}"
            )
            raise _refusal(path, reason, "If that is right, raise `audit.max-unpacked-size`.")
        contents.findings += _check_record_file(archive, contents.info_folder, contents.info_files["RECORD"])
        for member in members:
            _inspect(archive, member, contents, scratch / "member")
        return contents


def read_binaries(path: Path) -> Contents:
    """Read the binaries of a wheel that has passed its audit, or that wheelyard has just packed."""
    with _opened(path) as (archive, contents), process.scratch() as scratch:
        for member in contents.members.values():
            _inspect(archive, member, contents, scratch / "member")
        return contents


def installed_path(name: str) -> str:
    """Return the path where a member is installed, relative to site-packages."""
    return re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", name)


def name_before_repair(path: str) -> str:
    """Return the file name that a library had before it was bundled."""
    return _HASH.sub("", posixpath.basename(path))


def library_stem(path: str) -> str:
    """Return a library's name without hash, suffix or version, as `libz` for `libz-1a2b3c4d.so.1.3`."""
    return name_before_repair(path).partition(".")[0]


def is_library(path: str) -> bool:
    """Return whether a path names a shared library or an extension module."""
    return bool(_LIBRARY.search(path))


def bundled_libraries(paths: Iterable[str]) -> list[str]:
    """Return the paths of the libraries that a repair tool put in a wheel."""
    return [path for path in paths if _IN_A_REPAIR_TOOLS_FOLDER.search(path) and is_library(path)]


def library_matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _refusal(path: Path, reason: str, remedy: str = "Build or download it again.") -> WheelyardError:
    return WheelyardError(f"{path.name} is refused: {reason}", remedy)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Contents]]:
    try:
        tags = parse_wheel_filename(path.name)[3]
    except InvalidWheelFilename:
        raise _refusal(
            path, "that is not a wheel's name", "Give it the name that it was built with."
        ) from None
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _outline(path, tags, archive)
        except _CORRUPT as error:
            raise _refusal(path, f"it is truncated or corrupt ({error})") from None


def _outline(path: Path, tags: frozenset[Tag], archive: zipfile.ZipFile) -> Contents:
    for name in archive.namelist():
        if archives.escapes(name):
            raise _refusal(path, f"the path {name!r} leaves the archive", "Do not install it.")
    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    info_folders = {name.partition("/")[0] for name in members if re.match(r"[^/]+\.dist-info/", name)}
    if len(info_folders) != 1:
        raise _refusal(path, f"it has {len(info_folders)} .dist-info folders")
    (info_folder,) = info_folders
    info_files = {}
    for name in ("METADATA", "WHEEL", "RECORD"):
        member = f"{info_folder}/{name}"
        if member not in members or members[member].file_size > _LARGEST_METADATA:
            raise _refusal(path, f"its {name} is missing or absurdly large")
        info_files[name] = archive.read(member)
    return Contents(path, tags, members, info_folder, info_files)


def _inspect(archive: zipfile.ZipFile, member: zipfile.ZipInfo, contents: Contents, copy: Path) -> None:
    """Add a member's binaries or protobuf header to `contents`. Parsers need a real file, so `copy` gets a binary."""
    name = member.filename
    with archive.open(member) as stream:
        head = stream.read(binaries.HEAD_SIZE)
        if name.endswith("_pb2.py"):
            contents.protobuf_heads[name] = head
        parse = binaries.parser_for(head)
        if not parse or name.endswith(".a"):
            return
        with copy.open("wb") as output:
            output.write(head)
            shutil.copyfileobj(stream, output)
    try:
        if slices := parse(copy):
            contents.binaries[name] = slices
    except Exception as error:  # each parser has errors of its own for damaged input
        contents.findings.append(Finding("unreadable-binary", name, f"it cannot be parsed ({error})"))


def _check_record_file(archive: zipfile.ZipFile, info_folder: str, record: bytes) -> Iterator[Finding]:
    """Yield a finding for each difference between RECORD and the wheel's files."""
    try:
        listed = _entries(record)
    except InvalidRecordEntry as error:
        yield Finding("record-mismatch", f"{info_folder}/RECORD", f"it has an invalid line ({error})")
        return
    exempt = {f"{info_folder}/{name}" for name in ("RECORD", "RECORD.jws", "RECORD.p7s")}
    for member in archive.infolist():
        entry = listed.pop(member.filename, None)
        if member.is_dir() or member.filename in exempt:
            continue
        if not entry:
            yield Finding("record-mismatch", member.filename, "RECORD does not list it, or it is there twice")
        elif not _matches(archive, member, entry):
            yield Finding("record-mismatch", member.filename, "its hash or size differs from RECORD's")
    for name in listed:
        yield Finding("record-mismatch", name, "RECORD lists it, but it is absent")


def _entries(record: bytes) -> dict[str, RecordEntry]:
    lines = filter(None, record.decode(errors="replace").splitlines())
    return {
        path: RecordEntry.from_elements(path, digest.rstrip("="), size)
        for path, digest, size in parse_record_file(lines)
        if not path.endswith("/")
    }


def _matches(archive: zipfile.ZipFile, member: zipfile.ZipInfo, entry: RecordEntry) -> bool:
    if not entry.hash_ or entry.hash_.name not in _STRONG_HASHES:
        return False
    with archive.open(member) as stream:
        return entry.validate_stream(cast(BinaryIO, stream))
