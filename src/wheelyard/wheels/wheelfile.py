"""Editing a finished wheel: its name, tags, requirements and files."""

from __future__ import annotations

import base64
import contextlib
import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename

from wheelyard.base import archives, files
from wheelyard.source import stamp
from wheelyard.targets.platforms import Platform


@contextlib.contextmanager
def unpacked(wheel: Path, target: Path | None = None) -> Iterator[Path]:
    """Yield a wheel's files, and pack them again, reproducibly and with a true RECORD."""
    folder = files.empty_folder(wheel.with_name("unpacked"))
    archives.unpack(wheel, folder)
    yield folder
    (info,) = (path.name for path in folder.glob("*.dist-info"))
    record = f"{info}/RECORD"
    sizes = {name: size for name, size in files.sizes(folder).items() if name != record}
    names = sorted(sizes, key=lambda name: (name.startswith(info), name))
    rows = [(name, _record_hash(folder / name), sizes[name]) for name in names]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*rows, (record, "", "")])
    wheel.unlink()
    with zipfile.ZipFile(target or wheel, "w") as archive:
        for name in names:
            archives.add_to_zip(archive, folder / name, name)
        archive.writestr(archives.zip_member(record), text.getvalue())
    files.remove(folder)


def conform(
    wheel: Path, platform: Platform, name: str = "", nightly: str = "", requires: Sequence[str] = ()
) -> Path:
    """Give a wheel its declared name and platform. The audit then checks that the binaries keep that promise."""
    old_stem, old_version, *middle, _ = wheel.name.split("-")
    stem = canonicalize_name(name or old_stem).replace("-", "_")
    version = stamp.nightly_version(old_version, nightly) if nightly else old_version
    target = wheel.with_name("-".join([stem, version, *middle, ".".join(platform.tags)]) + ".whl")
    if target.name == wheel.name and not requires and _has_fixed_times(wheel):
        return wheel
    renamed = canonicalize_name(stem) != canonicalize_name(old_stem)

    def metadata(line: str) -> str:
        key, _, value = line.partition(": ")
        changed = {"Version": version, "Name": name if renamed else value}
        changed["Requires-Dist"] = stamp.follow_rename(value, old_stem, name) if renamed else value
        return f"{key}: {changed[key]}" if key in changed else line

    with unpacked(wheel, target) as folder:
        for path in [*folder.glob("*.dist-info"), *folder.glob("*-*.data")]:
            path.rename(folder / f"{stem}-{version}{path.suffix}")
        info = folder / f"{stem}-{version}.dist-info"
        head, _, body = (info / "METADATA").read_text("utf-8").partition("\n\n")
        lines = [
            *map(metadata, head.rstrip("\n").split("\n")),
            *(f"Requires-Dist: {item}" for item in requires),
        ]
        files.write_text(info / "METADATA", "\n".join(lines) + "\n\n" + body)
        kept = re.sub(r"(?m)^Tag:.*\n?", "", (info / "WHEEL").read_text("utf-8")).strip()
        tags = sorted(f"Tag: {tag}\n" for tag in parse_wheel_filename(target.name)[3])
        files.write_text(info / "WHEEL", f"{kept}\n{''.join(tags)}")
    return target


def _has_fixed_times(wheel: Path) -> bool:
    with zipfile.ZipFile(wheel) as archive:
        return all(
            member.date_time[:5] == archives.zip_member("").date_time[:5] for member in archive.infolist()
        )


def _record_hash(path: Path) -> str:
    digest = base64.urlsafe_b64encode(bytes.fromhex(files.sha256(path)))
    return f"sha256={digest.rstrip(b'=').decode()}"
