"""Taking out of a Linux wheel the files that its repair would only unpack and pack again."""

from __future__ import annotations

import csv
import io
import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

WHOLE_WHEEL = "whole-wheel.zip"
"""A file in the job's folder: the wheel as the build backend made it."""
# auditwheel edits and moves files in these folders, and a new name or version renames them.
_MAY_CHANGE = re.compile(r"[^/]+\.(dist-info|data)/")
RECORD = re.compile(r"[^/]+\.dist-info/RECORD")


def apply(job_folder: Path, wheel: Path) -> list[str]:
    """Leave only the binaries and the metadata in the wheel, uncompressed. Gives the names of the other files."""
    whole = job_folder / WHOLE_WHEEL
    shutil.move(str(wheel), whole)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(wheel, "w") as new:
        members = {member.filename: member for member in old.infolist() if not member.is_dir()}
        kept = {name for name, member in members.items() if _is_kept(old, member)}
        for name in sorted(kept):
            with old.open(members[name]) as reader, new.open(stored_like(members[name]), "w") as writer:
                if RECORD.fullmatch(name):
                    writer.write(_record_of(reader.read().decode(), kept).encode())
                else:
                    shutil.copyfileobj(reader, writer)
    return [name for name in members if name not in kept]


def stored_like(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """An entry for an uncompressed copy."""
    copy = zipfile.ZipInfo(member.filename, member.date_time)
    copy.external_attr, copy.file_size = member.external_attr, member.file_size
    return copy


def _is_kept(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Unpacking also mends or refuses an odd path."""
    path = PurePosixPath(member.filename)
    is_odd = str(path) != member.filename or path.is_absolute() or ".." in path.parts
    if is_odd or _MAY_CHANGE.match(member.filename):
        return True
    with archive.open(member) as stream:
        return stream.read(4) == b"\x7fELF"


def _record_of(record: str, names: set[str]) -> str:
    text = io.StringIO()
    rows = filter(None, csv.reader(record.splitlines()))
    csv.writer(text, lineterminator="\n").writerows(row for row in rows if row[0] in names)
    return text.getvalue()
