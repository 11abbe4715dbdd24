"""Read a wheel a block at a time, and refuse one that is damaged or hostile."""

from __future__ import annotations

import contextlib
import csv
import email.message
import email.parser
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelyard.audit import binaries, record_file
from wheelyard.audit.findings import Finding
from wheelyard.audit.formats.binary import Binary
from wheelyard.audit.platform_tags import PlatformTag
from wheelyard.base import archives, process, terminal
from wheelyard.base.errors import WheelyardError

_LARGEST_METADATA = 64 << 20
_CORRUPT = (*archives.DAMAGED, NotImplementedError, RuntimeError, ValueError, csv.Error)


@dataclass
class Contents:
    """What is in a wheel. The last three fields are filled in only by `read_whole`."""

    path: Path
    tags: frozenset[Tag]
    members: dict[str, zipfile.ZipInfo]
    """The files, by their names."""
    info_folder: str
    info_files: dict[str, bytes]
    """METADATA, WHEEL and RECORD."""
    binaries: dict[str, list[Binary]] = field(default_factory=dict)
    """The slices of each binary, by its name."""
    protobuf_heads: dict[str, bytes] = field(default_factory=dict)
    """The start of each module that protoc generated."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(self.members)

    @property
    def platforms(self) -> list[PlatformTag]:
        return [PlatformTag.parse(text) for text in sorted({tag.platform for tag in self.tags})]

    def first_files(self) -> list[str]:
        """For each top-level name that it installs, the first file."""
        paths = sorted(map(installed_path, self.members), reverse=True)
        return sorted({path.partition("/")[0]: path for path in paths}.values())

    def headers(self, name: str) -> email.message.Message:
        """METADATA or WHEEL, parsed."""
        return email.parser.Parser().parsestr(self.info_files[name].decode(errors="replace"))

    def slices(self) -> list[tuple[str, Binary]]:
        return [(name, binary) for name, slices in self.binaries.items() for binary in slices]

    def slices_for(self, tag: PlatformTag) -> list[tuple[str, Binary]]:
        return [
            (name, binary)
            for name, binary in self.slices()
            if binary.system == tag.system and binary.arch in tag.arches
        ]

    def texts(self, names: Iterable[str]) -> Iterator[str]:
        """Of some small members, one at a time."""
        with zipfile.ZipFile(self.path) as archive:
            for name in names:
                with archive.open(name) as stream:
                    yield stream.read(_LARGEST_METADATA).decode(errors="replace")


def installed_path(name: str) -> str:
    """Where a member lands, relative to site-packages."""
    return re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", name)


def read_metadata(path: Path) -> Contents:
    """Only the list of files, and the `.dist-info` folder."""
    with _opened(path) as (_, contents):
        return contents


def read_whole(path: Path, unpacked_limit: int) -> Contents:
    with _opened(path) as (archive, contents), process.scratch() as scratch:
        members = [member for member in archive.infolist() if not member.is_dir()]
        # zipfile reads no more than a member's stated size, so this bounds the work.
        total = sum(member.file_size for member in members)
        if total > unpacked_limit:
            reason = (
                f"it unpacks to {terminal.size(total)}, past the limit of {terminal.size(unpacked_limit)}"
            )
            raise _refusal(path, reason, "If that is right, raise `audit.max-unpacked-size`.")
        contents.findings += record_file.check(archive, contents.info_folder, contents.info_files["RECORD"])
        for member in members:
            _inspect(archive, member, contents, scratch / "member")
        return contents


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
    """Note what a member holds. The parsers need a real file, so a binary is first written to `copy`."""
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
