"""Editing a finished wheel: its name, tags, requirements and files."""

from __future__ import annotations

import base64
import contextlib
import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename

from wheelyard.base import archives, files
from wheelyard.base.errors import WheelyardError
from wheelyard.project import nightly
from wheelyard.project.targets import Platform


def sole_wheel(folder: Path) -> Path:
    """Return the only wheel in a folder. Raise if there is not exactly one, or if it is misnamed or pure Python."""
    wheels = list(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise WheelyardError(f"the step succeeded, but left {len(wheels)} wheels in {folder}", "See the log.")
    (wheel,) = wheels
    try:
        parse_wheel_filename(wheel.name)
    except ValueError:
        remedy = "Name it NAME-VERSION-PYTHON-ABI-PLATFORM.whl."
        raise WheelyardError(f"{wheel.name} is not a wheel's name", remedy) from None
    if wheel.name.endswith("-any.whl"):
        raise WheelyardError(
            f"{wheel.name} is a pure-Python wheel", "Make sure that the build compiles something."
        )
    return wheel


def conform(wheel: Path, platform: Platform) -> Path:
    """Retag a wheel for its declared platform, and return its new path."""
    target = _new_path(wheel, platform)
    if target != wheel:
        with conformed(wheel, platform):
            pass
    return target


@contextlib.contextmanager
def conformed(
    wheel: Path,
    platform: Platform,
    *,
    name: str = "",
    nightly_tag: str = "",
    more_metadata: Sequence[str] = (),
) -> Iterator[Path]:
    """Yield a folder of a wheel's files, with its declared name, version and platform, and more lines in METADATA.

    After the block, the folder is packed as a new wheel that replaces the old file. The audit checks later that
    the binaries fit the platform.
    """
    target = _new_path(wheel, platform, name, nightly_tag)
    old_stem, old_version, *_ = wheel.name.split("-")
    stem, version, *_ = target.name.split("-")
    folder = files.empty_folder(wheel.with_name("unpacked"))
    archives.unpack(wheel, folder)
    if target != wheel or more_metadata:
        for path in [*folder.glob("*.dist-info"), *folder.glob("*-*.data")]:
            path.rename(folder / f"{stem}-{version}{path.suffix}")
        info_folder = folder / f"{stem}-{version}.dist-info"
        is_renamed = canonicalize_name(stem) != canonicalize_name(old_stem)
        _edit_metadata(info_folder / "METADATA", old_stem, name if is_renamed else "", version, more_metadata)
        _edit_tags(info_folder / "WHEEL", target.name)
    yield folder
    with zipfile.ZipFile(wheel) as archive:  # Windows has lost the modes in unpacking
        programs = {
            member.filename.replace(f"{old_stem}-{old_version}.data/", f"{stem}-{version}.data/", 1)
            for member in filter(archives.is_executable, archive.infolist())
        }
    wheel.unlink()
    _pack(folder, target, programs)
    files.remove(folder)


def _new_path(wheel: Path, platform: Platform, name: str = "", nightly_tag: str = "") -> Path:
    old_stem, version, *python_tags, _ = wheel.name.split("-")
    stem = canonicalize_name(name or old_stem).replace("-", "_")
    if nightly_tag:
        version = nightly.nightly_version(version, nightly_tag)
    return wheel.with_name("-".join([stem, version, *python_tags, ".".join(platform.tags)]) + ".whl")


def _edit_metadata(path: Path, old_name: str, new_name: str, version: str, more: Sequence[str]) -> None:
    head, _, body = path.read_text("utf-8").partition("\n\n")
    lines = []
    for line in head.rstrip("\n").split("\n"):
        header, _, value = line.partition(": ")
        if header == "Version":
            line = f"Version: {version}"
        elif header == "Name" and new_name:
            line = f"Name: {new_name}"
        elif header == "Requires-Dist" and new_name:
            line = f"Requires-Dist: {nightly.follow_rename(value, old_name, new_name)}"
        lines.append(line)
    files.write_text(path, "\n".join([*lines, *more]) + "\n\n" + body)


def _edit_tags(path: Path, wheel_name: str) -> None:
    other_lines = re.sub(r"(?m)^Tag:.*\n?", "", path.read_text("utf-8")).strip()
    tags = sorted(f"Tag: {tag}\n" for tag in parse_wheel_filename(wheel_name)[3])
    files.write_text(path, f"{other_lines}\n{''.join(tags)}")


def _pack(folder: Path, wheel: Path, programs: Collection[str]) -> None:
    """Pack a folder as a reproducible wheel, with a new RECORD and with `.dist-info` last.

    `wheel pack` would hold each file whole in memory, and lose the executable bits on Windows.
    """
    (info_folder,) = (path.name for path in folder.glob("*.dist-info"))
    record_name = f"{info_folder}/RECORD"
    names = files.sizes(folder).keys() - {record_name}
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in sorted(names, key=lambda name: (name.startswith(info_folder), name)):
            archives.add_to_zip(archive, folder / name, name, executable=name in programs)
            rows.writerow([name, _record_hash(folder / name), archive.getinfo(name).file_size])
        rows.writerow([record_name, "", ""])
        archive.writestr(archives.zip_member(record_name), record.getvalue())


def _record_hash(path: Path) -> str:
    digest = bytes.fromhex(files.sha256(path))
    return f"sha256={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"
