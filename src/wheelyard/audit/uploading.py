"""Checks that PyPI would take a wheel or an sdist. They follow Warehouse's `forklift` package.

The rules that only PyPI and TestPyPI have reason for, such as no local version, are in release/publish.py.
"""

from __future__ import annotations

import configparser
import email.message
import email.parser
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding, Rules
from wheelyard.base import cache, errors, files, process
from wheelyard.base.errors import CommandError
from wheelyard.toolchains.pinned import pypi

_HELPER = Path(__file__).with_name("pypi_metadata.py")
_SCRIPT_NAME = re.compile(r"[\w.-]+")
_GREATEST_COMPRESSION = 50
_COMPRESSION_COUNTS_FROM = 64 << 20


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    file = f"{contents.info_folder}/METADATA"
    yield from _check_wheel_metadata(contents, file, rules.pins)
    licenses = f"{contents.info_folder}/licenses/"
    packed = {name.removeprefix(licenses) for name in contents.members if name.startswith(licenses)}
    yield from _check_license_files(contents.headers("METADATA"), packed, file)
    yield from _check_entry_points(contents)
    yield from _check_archive(contents)


def check_sdist(pkg_info: bytes, names: Collection[str], pins: Mapping[str, str]) -> Iterator[Finding]:
    """Yield PyPI's objections to an sdist, given its PKG-INFO and its files' paths within its top folder."""
    yield from _check_fields(pkg_info, "PKG-INFO", pins)
    yield from _check_license_files(email.parser.BytesParser().parsebytes(pkg_info), names, "PKG-INFO")


def twine_check(paths: Iterable[Path], pins: Mapping[str, str], *options: str) -> str:
    """Return the problems that `twine check` finds in some files, or ""."""
    command = [*pypi.install("twine", pins).module("twine"), "--no-color", "check", *options, *paths]
    result = process.run(command, check=False)
    if not result.code:
        return ""
    if not re.search(r"(?m)^(ERROR|Checking) ", result.output):
        remedy = "Choose another version with `pins.twine`."
        raise CommandError(
            "`twine check` could not run", remedy, excerpt=errors.last_lines(result.output.splitlines())
        )
    complaint = re.sub(r"(?s)^Checking .*?(FAILED|(?=ERROR))", "", result.output)
    return " ".join(complaint.split())[:600]


def objections_to_fields(metadata: bytes, pins: Mapping[str, str]) -> list[str]:
    """Return PyPI's objections to the fields of a METADATA or PKG-INFO file, beyond those of `twine check`."""
    result = process.run(
        [pypi.install("pypi-metadata", pins).python, *process.ISOLATED, _HELPER],
        what="checking the metadata",
        remedy="Check `pins` in [tool.wheelyard].",
        stdin=metadata,
        capture=True,
    )
    return result.text.splitlines()


def _check_fields(metadata: bytes, file: str, pins: Mapping[str, str]) -> Iterator[Finding]:
    for objection in objections_to_fields(metadata, pins):
        yield Finding("pypi-refuses", file, objection)


def _check_wheel_metadata(contents: Contents, file: str, pins: Mapping[str, str]) -> list[Finding]:
    """Return the objections to a wheel's METADATA. Every wheel of a release shares that, so a pass is remembered."""
    text = contents.info_files["METADATA"]
    tools = pypi.versions("twine", pins) | pypi.versions("pypi-metadata", pins)
    passed = cache.subfolder("twine-checks") / files.digest(text.hex(), tools, files.sha256(_HELPER))[:32]
    if passed.exists():
        return []
    with process.scratch() as scratch:
        with zipfile.ZipFile(scratch / contents.path.name, "w") as stub:
            stub.writestr(file, text)
        problem = twine_check([scratch / contents.path.name], pins)
    found = [Finding("bad-metadata", file, problem)] if problem else list(_check_fields(text, file, pins))
    if not found:
        files.write_text(passed, "")
    return found


def _check_license_files(
    headers: email.message.Message, packed: Collection[str], file: str
) -> Iterator[Finding]:
    version = tuple(map(int, re.findall(r"\d+", headers.get("Metadata-Version", ""))))
    if version < (2, 4):  # twine does not send this field from older metadata
        return
    for name in headers.get_all("License-File", []):
        if name not in packed:
            yield Finding("pypi-refuses", file, f"its License-File {name} is not packed")


def _check_entry_points(contents: Contents) -> Iterator[Finding]:
    file = f"{contents.info_folder}/entry_points.txt"
    try:
        groups = contents.entry_points()
    except configparser.Error as error:
        yield Finding("pypi-refuses", file, f"it cannot be read: {' '.join(error.message.split())}")
        return
    for name in (*groups.get("console_scripts", ()), *groups.get("gui_scripts", ())):
        if not _SCRIPT_NAME.fullmatch(name):
            message = f'the script\'s name "{name}" may have only letters, digits, `_`, `.` and `-`'
            yield Finding("pypi-refuses", file, message)


def _check_archive(contents: Contents) -> Iterator[Finding]:
    unpacked = sum(member.file_size for member in contents.members.values())
    if unpacked > max(_COMPRESSION_COUNTS_FROM, _GREATEST_COMPRESSION * contents.path.stat().st_size):
        message = f"it unpacks to over {_GREATEST_COMPRESSION} times its size"
        yield Finding("pypi-refuses", contents.path.name, message)
    for name, member in contents.members.items():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield Finding("pypi-refuses", name, "it is compressed by another method than deflate")
        if re.search(r"[\x00-\x1f\x7f]", name):
            yield Finding("pypi-refuses", ascii(name), "its name has a control character")
