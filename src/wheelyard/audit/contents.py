"""Read a wheel in one pass, a block at a time, and refuse one that is damaged or hostile."""

from __future__ import annotations

import base64
import contextlib
import csv
import email.message
import email.parser
import hashlib
import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelyard.audit import binaries
from wheelyard.audit.findings import Finding
from wheelyard.base import archives, process, terminal
from wheelyard.base.errors import WheelyardError

_BLOCK = 1 << 20
_LARGEST_METADATA = 64 << 20


@dataclass
class Contents:
    path: Path
    tags: frozenset[Tag]
    names: list[str]
    info: str
    """The `.dist-info` folder."""
    texts: dict[str, bytes]
    """METADATA, WHEEL and RECORD."""
    binaries: list[tuple[str, binaries.Binary]] = field(default_factory=list)
    generated_protobuf: dict[str, bytes] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def headers(self, name: str) -> email.message.Message:
        return email.parser.Parser().parsestr(self.texts[name].decode(errors="replace"))


def record_hash(digest: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"


def installed_path(name: str) -> str:
    """Where a member lands, relative to site-packages."""
    return re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", name)


def _refusal(path: Path, reason: str, remedy: str = "Build or download it again.") -> WheelyardError:
    return WheelyardError(f"{path.name} is refused: {reason}", remedy)


def read(path: Path, unpacked_limit: int | None = None) -> Contents:
    """Without a limit, only the list of files and the metadata are read."""
    try:
        tags = parse_wheel_filename(path.name)[3]
    except InvalidWheelFilename:
        raise _refusal(
            path, "that is not a wheel's name", "Give it the name that it was built with."
        ) from None
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                contents = _outline(path, tags, archive)
                if unpacked_limit is not None:
                    _read_members(contents, archive, unpacked_limit)
                return contents
        except (*archives.DAMAGED, NotImplementedError, RuntimeError, ValueError, csv.Error) as error:
            raise _refusal(path, f"it is truncated or corrupt ({error})") from None


def _outline(path: Path, tags: frozenset[Tag], archive: zipfile.ZipFile) -> Contents:
    for name in filter(archives.escapes, archive.namelist()):
        raise _refusal(path, f"the path {name!r} leaves the archive", "Do not install it.")
    names = [name for name in archive.namelist() if not name.endswith("/")]
    folders = {name.partition("/")[0] for name in names if re.match(r"[^/]+\.dist-info/", name)}
    if len(folders) != 1:
        raise _refusal(path, f"it has {len(folders)} .dist-info folders")
    info, texts = folders.pop(), {}
    for name in ("METADATA", "WHEEL", "RECORD"):
        if f"{info}/{name}" not in names or archive.getinfo(f"{info}/{name}").file_size > _LARGEST_METADATA:
            raise _refusal(path, f"its {name} is missing or absurdly large")
        texts[name] = archive.read(f"{info}/{name}")
    return Contents(path, tags, names, info, texts)


def _read_members(contents: Contents, archive: zipfile.ZipFile, limit: int) -> None:
    members = [member for member in archive.infolist() if not member.is_dir()]
    # zipfile reads no more than a member's stated size, so this bounds the work.
    if (total := sum(member.file_size for member in members)) > limit:
        reason = f"it unpacks to {terminal.size(total)}, past the limit of {terminal.size(limit)}"
        raise _refusal(contents.path, reason, "If that is right, raise `audit.max-unpacked-size`.")
    rows = csv.reader(io.StringIO(contents.texts["RECORD"].decode(errors="replace")))
    listed = {row[0]: [*row[1:], "", ""][:2] for row in rows if row and not row[0].endswith("/")}
    with process.scratch() as scratch:
        for member in members:
            name, row = member.filename, listed.pop(member.filename, None)
            algorithm = row[0].partition("=")[0] if row else ""
            algorithm = algorithm if algorithm in ("sha384", "sha512") else "sha256"
            found = record_hash(
                _read_member(contents, archive, member, algorithm, scratch / "member"), algorithm
            )
            if re.fullmatch(rf"{re.escape(contents.info)}/RECORD(\.jws|\.p7s)?", name):
                continue
            if not row:
                contents.findings.append(
                    Finding("record-mismatch", name, "RECORD does not list it, or it is there twice")
                )
            elif row[0].rstrip("=") != found or row[1] not in ("", str(member.file_size)):
                contents.findings.append(
                    Finding("record-mismatch", name, "its hash or size differs from RECORD's")
                )
    contents.findings += [
        Finding("record-mismatch", name, "RECORD lists it, but it is absent") for name in listed
    ]


def _read_member(
    contents: Contents, archive: zipfile.ZipFile, member: zipfile.ZipInfo, algorithm: str, spare: Path
) -> bytes:
    name, digest = member.filename, hashlib.new(algorithm)
    with archive.open(member) as stream:
        block = stream.read(_BLOCK)
        parse = None if name.endswith(".a") else binaries.reader_for(block)
        if name.endswith("_pb2.py"):
            contents.generated_protobuf[name] = block[:4096]
        with spare.open("wb") if parse else contextlib.nullcontext() as copy:
            while block:
                digest.update(block)
                if copy:
                    copy.write(block)
                block = stream.read(_BLOCK)
    try:
        contents.binaries += [(name, binary) for binary in (parse(spare) if parse else ())]
    except Exception as error:  # each parser has errors of its own for damaged input
        contents.findings.append(Finding("unreadable-binary", name, f"it cannot be parsed ({error})"))
    return digest.digest()
