"""Comparing two wheels as a user would see them: files, commands, bundled libraries, size and requirements."""

from __future__ import annotations

import collections
import configparser
import contextlib
import email.parser
import os
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from email.message import Message
from typing import Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard.audit import contents, tags
from wheelyard.audit.contents import installed_path
from wheelyard.audit.metadata import requires_python
from wheelyard.base import archives, terminal
from wheelyard.building import sbom
from wheelyard.release.compare.changes import Change, Severity

_INFO = ".dist-info/"
_SCRIPTS = ".data/scripts/"
_COMMAND_GROUPS = ("console_scripts", "gui_scripts")
_MODULE_SUFFIX = re.compile(r"(\.(cpython-|cp3|abi3|pypy|graalpy)[\w-]*)?\.(so|pyd)$")
_INFO_FOLDER = re.compile(r"[^/]+\.dist-info/")
_LICENCE = re.compile(r"(?i)licen[cs]e|copying|notice")
_LARGEST_METADATA = 64 << 20
_NOTABLE_SHARE = 0.1
_NOTABLE_BYTES = 10_000
_MOST_FILES = 3


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A wheel's contents, under names that stay the same from one release to the next.

    Making a listing reads only the archive's table of contents and two small members.
    """

    name: str
    size: int
    files: dict[str, int]
    """The compressed size of each file."""
    libraries: set[str]
    """The files that a repair tool bundled."""
    programs: set[str]
    metadata: Message
    entry_points: set[tuple[str, str]]
    """The group and name of each entry point."""

    @classmethod
    def of(cls, name: str, archive: zipfile.ZipFile) -> Self:
        members = [member for member in archive.infolist() if not member.is_dir()]
        bundled = set(contents.bundled_libraries(archive.namelist()))
        files: collections.Counter[str] = collections.Counter()
        programs = set()
        for member in members:
            path = member.filename
            lasting = contents.name_before_repair(path) if path in bundled else _lasting_name(path)
            files[lasting] += member.compress_size
            if _is_program(member):
                programs.add(lasting)
        return cls(
            name=name,
            metadata=email.parser.Parser().parsestr(_info_file(archive, "METADATA")),
            entry_points=_entry_points(_info_file(archive, "entry_points.txt")),
            files=dict(files),
            libraries=set(map(contents.name_before_repair, bundled)),
            programs=programs,
            size=_size(archive),
        )

    @property
    def commands(self) -> set[str]:
        """The commands that the wheel puts on PATH, as scripts or as entry points."""
        scripts = {
            posixpath.basename(name).removesuffix(".exe") for name in self.files if name.startswith(_SCRIPTS)
        }
        return scripts | {name for group, name in self.entry_points if group in _COMMAND_GROUPS}


def differences(old: Listing, new: Listing) -> Iterator[Change]:
    yield from _file_changes(old, new)
    yield from _entry_point_changes(old, new)
    yield from _library_changes(old, new)
    yield from _requirement_changes(old.metadata, new.metadata)


def size_change(old: Listing, new: Listing, subject: str) -> Iterator[Change]:
    """Yield a change if a wheel's size moved notably, naming the files that account for most of the difference."""
    growth = new.size - old.size
    if abs(growth) <= max(old.size * _NOTABLE_SHARE, _NOTABLE_BYTES):
        return
    old_sizes, new_sizes = _sizes(old), _sizes(new)
    by_file = {name: new_sizes[name] - old_sizes[name] for name in sorted({*old_sizes, *new_sizes})}
    shares = {name: difference / growth for name, difference in by_file.items()}
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_FILES]
    causes = [f"{name} {_signed(by_file[name])}" for name in largest if shares[name] >= _NOTABLE_SHARE]
    description = f"{terminal.size(new.size)}, was {terminal.size(old.size)} ({growth / old.size:+.0%})"
    description += f": {', '.join(causes) or 'many small files'}"
    yield Change("size", subject, description, "warning" if growth > 0 else "note")


def _size(archive: zipfile.ZipFile) -> int:
    assert archive.fp
    archive.fp.seek(0, os.SEEK_END)
    return archive.fp.tell()


def _lasting_name(path: str) -> str:
    """Return a member's name without the parts that depend on the version or the Python.

    Licence files have moved within `.dist-info` as the format has grown, so only their base names count. A third
    party's licence keeps its folder, which says whose it is.
    """
    if _INFO_FOLDER.match(path):
        if f"/{sbom.LICENSES}/" in path:
            return _INFO_FOLDER.sub(_INFO, path, count=1)
        return f"{_INFO}{posixpath.basename(path)}"
    path = re.sub(r"^[^/]+\.data/", ".data/", installed_path(path))
    return _MODULE_SUFFIX.sub(r".\3", path)


def _is_program(member: zipfile.ZipInfo) -> bool:
    """Return whether a member is a program. Its mode is not enough, as some backends mark every file executable."""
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


def _file_changes(old: Listing, new: Listing) -> Iterator[Change]:
    for name in sorted(filter(_is_for_users, old.files.keys() - new.files.keys() - old.libraries)):
        if name.startswith(_SCRIPTS) and posixpath.basename(name).removesuffix(".exe") in new.commands:
            continue
        if name in old.programs:
            yield Change("program", name, "gone")
        else:
            yield Change("stub" if name.endswith((".pyi", "/py.typed")) else "file", name, "gone")
    for name in sorted((old.programs - new.programs) & new.files.keys()):
        yield Change("program", name, "no longer executable")
    for name in sorted(filter(_is_for_users, new.files.keys() - old.files.keys() - new.libraries)):
        yield Change("file", name, "new", "note")


def _is_for_users(name: str) -> bool:
    """Return whether a file matters to users. Bytecode, load-order files and `.dist-info` (except licences) do not."""
    if name.startswith(_INFO):
        return bool(_LICENCE.search(name))
    return "__pycache__/" not in name and ".load-order-" not in name


def _entry_point_changes(old: Listing, new: Listing) -> Iterator[Change]:
    for group, name in sorted(old.entry_points - new.entry_points):
        if group not in _COMMAND_GROUPS or name not in new.commands:
            yield Change("entry-point", name, f"gone from {group}")
    for group, name in sorted(new.entry_points - old.entry_points):
        yield Change("entry-point", name, f"new in {group}", "note")


def _library_changes(old: Listing, new: Listing) -> Iterator[Change]:
    added = new.libraries - old.libraries
    for name in sorted(old.libraries - new.libraries):
        successors = sorted(
            other for other in added if contents.library_stem(other) == contents.library_stem(name)
        )
        added.difference_update(successors)
        if successors:
            yield Change("library", name, f"now {' and '.join(successors)}", "note")
        else:
            yield Change("library", name, "no longer bundled")
    for name in sorted(added):
        yield Change("library", name, "now bundled", "note")


def _sizes(listing: Listing) -> collections.Counter[str]:
    """Return each file's size, with libraries named by their stems so that a new version is not a new file."""
    sizes: collections.Counter[str] = collections.Counter()
    for name, size in listing.files.items():
        key = contents.library_stem(name) if name in listing.libraries else name
        sizes[key] += size
    return sizes


def _signed(difference: int) -> str:
    return f"{'+' if difference > 0 else '-'}{terminal.size(abs(difference))}"


def _requirement_changes(old: Message, new: Message) -> Iterator[Change]:
    yield from _python_floor(requires_python(old), requires_python(new))
    for extra in sorted(_extras(old) - _extras(new)):
        yield Change("dependency", f"[{extra}]", "the extra is gone")
    before, after = _by_name_and_marker(old), _by_name_and_marker(new)
    for name, marker in sorted({*before, *after}):
        condition = f", if {marker}" if marker else ""
        was, now = before.get((name, marker)), after.get((name, marker))
        if now is None:
            yield Change("dependency", name, f"no longer needed{condition}", "note")
        elif was is None:
            is_optional = "extra ==" in marker
            yield Change(
                "dependency", name, f"new: {_shown(now)}{condition}", "note" if is_optional else "warning"
            )
        elif was != now:
            description = f"{_shown(now)}, was {_shown(was)}{condition}"
            yield Change("dependency", name, description, "warning" if _is_narrower(was, now) else "note")


def _python_floor(was: SpecifierSet, now: SpecifierSet) -> Iterator[Change]:
    if was != now:
        versions = [f"3.{minor}" for minor in tags.ALL_MINORS]
        severity: Severity = "warning" if _is_narrower(was, now, versions) else "note"
        yield Change("python-floor", "Requires-Python", f"{_shown(now)}, was {_shown(was)}", severity)


def _extras(metadata: Message) -> set[str]:
    return set(map(canonicalize_name, metadata.get_all("Provides-Extra", [])))


def _by_name_and_marker(metadata: Message) -> dict[tuple[str, str], SpecifierSet]:
    found: dict[tuple[str, str], SpecifierSet] = {}
    for line in metadata.get_all("Requires-Dist", []):
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(line)
            key = (canonicalize_name(requirement.name), str(requirement.marker or ""))
            found[key] = found.get(key, SpecifierSet()) & requirement.specifier
    return found


def _is_narrower(was: SpecifierSet, now: SpecifierSet, more_versions: Sequence[str] = ()) -> bool:
    """Return whether `now` excludes a version that `was` allows, by trying versions at and around each bound."""
    versions = ["0", "99999", *more_versions]
    for specifier in (*was, *now):
        with contextlib.suppress(InvalidVersion):
            bound = Version(specifier.version.removesuffix(".*")).base_version
            versions += [bound, f"{bound}.0.0.1", f"{bound}.99999"]
    return any(version in was and version not in now for version in versions)


def _shown(specifiers: SpecifierSet) -> str:
    return str(specifiers) or "any version"
