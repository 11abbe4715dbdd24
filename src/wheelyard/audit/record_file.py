"""Does a wheel's RECORD list exactly its files?"""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from typing import BinaryIO, cast

from installer.records import InvalidRecordEntry, RecordEntry, parse_record_file

from wheelyard.audit.findings import Finding

# The wheel format forbids the weaker ones.
_STRONG_HASHES = ("sha256", "sha384", "sha512")


def check(archive: zipfile.ZipFile, info_folder: str, record: bytes) -> Iterator[Finding]:
    """This reads every member, a block at a time."""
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
