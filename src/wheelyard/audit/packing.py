"""Checks that a wheel holds the right files, each once and in the right place."""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.audit.contents import Contents, installed_path, is_library
from wheelyard.audit.findings import Finding, Rules, Severity
from wheelyard.base import archives, files, secrets, terminal
from wheelyard.project.reader import size_in_bytes

_COMMON_FOLDERS = re.compile(r"tests?|examples?|docs?|benchmarks?|include|lib(64)?|share|src|build")
_DEBUG_FILE = re.compile(r"\.dSYM/|\.pdb$")
_LEAST_DEBUG_SIZE = 100_000
# Windows allows 259 characters, and the site-packages of the Microsoft Store's Python takes about 135.
_LONGEST_WINDOWS_PATH = 124
_COMPILED_BUT_NOT_LOADED = (".a", ".lib", ".o", ".obj")

_POINTER = re.compile(rb"version \S+/spec/v1\r?\noid sha256:[0-9a-f]{64}\r?\nsize (\d+)\s*")
_POINTER_SIZES = range(100, 200)

SECRET_FINDING = "secret"


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    yield from _check_size(contents, rules)
    yield from _check_case(contents)
    yield from _check_path_lengths(contents)
    yield from _check_top_folders(contents)
    yield from _check_has_binary(contents)
    yield from _check_programs(contents)
    yield from _check_copies(contents)
    if not rules.keeps_debug_information:
        yield from _check_debug_information(contents)
    yield from check_lfs_pointers(contents.path)
    yield from check_secrets(contents.path)


def check_lfs_pointers(wheel: Path) -> Iterator[Finding]:
    """Yield a finding for each Git LFS pointer, which a clone made without LFS has in place of a large file."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if member.file_size in _POINTER_SIZES and (match := _POINTER.fullmatch(archive.read(member))):
                yield Finding("lfs-pointer", member.filename, f"it stands for {int(match[1])} bytes")


def check_secrets(archive: Path) -> list[Finding]:
    """Return a finding for each secret in a wheel or another archive.

    A finding names the variable, never its value.
    """
    owners = {value.encode(errors="surrogateescape"): name for value, name in secrets.known().items()}
    if not owners:
        return []
    return [
        Finding(SECRET_FINDING, member, f"it holds the value of {owners[value]}")
        for member, stream in archives.members(archive)
        for value in sorted(files.found_in_stream(stream, owners))
    ]


def _check_size(contents: Contents, rules: Rules) -> Iterator[Finding]:
    size, limit = contents.path.stat().st_size, rules.settings.max_size
    if size > size_in_bytes(limit):
        yield Finding("too-large", contents.path.name, f"it is {terminal.size(size)}; the limit is {limit}")


def _check_case(contents: Contents) -> Iterator[Finding]:
    first_spelling: dict[str, str] = {}
    for name in contents.members:
        first = first_spelling.setdefault(name.casefold(), name)
        if first != name:
            yield Finding("case-collision", name, f"it differs from {first} only by case")


def _check_path_lengths(contents: Contents) -> Iterator[Finding]:
    if any(tag.system == "windows" for tag in contents.platforms):
        for name in contents.members:
            if len(installed_path(name)) > _LONGEST_WINDOWS_PATH:
                yield Finding("long-path", name, f"it has over {_LONGEST_WINDOWS_PATH} characters", "warning")


def _check_top_folders(contents: Contents) -> Iterator[Finding]:
    distribution = canonicalize_name(contents.path.name.partition("-")[0])
    paths = map(installed_path, contents.members)
    for folder in sorted({path.partition("/")[0] for path in paths if "/" in path}):
        if _COMMON_FOLDERS.fullmatch(folder) and folder != distribution:
            yield Finding("stray-folder", f"{folder}/", "it lands straight in site-packages", "warning")


def _check_has_binary(contents: Contents) -> Iterator[Finding]:
    is_for_a_platform = any(tag.system for tag in contents.platforms)
    has_damaged_binary = any(finding.id == "unreadable-binary" for finding in contents.findings)
    has_other_code = any(name.endswith(_COMPILED_BUT_NOT_LOADED) for name in contents.members)
    if is_for_a_platform and not (contents.binaries or has_damaged_binary or has_other_code):
        yield Finding(
            "no-binary", contents.path.name, "it is for one platform, and has nothing compiled", "warning"
        )


def _check_programs(contents: Contents) -> Iterator[Finding]:
    for name, binary in contents.slices():
        is_program = binary.is_program and binary.system != "windows" and not is_library(name)
        if is_program and not archives.is_executable(contents.members[name]):
            severity: Severity = "error" if _is_run_as_installed(contents, name) else "warning"
            yield Finding("not-executable", name, "it is a program with no executable bit", severity)


def _is_run_as_installed(contents: Contents, program: str) -> bool:
    if ".data/scripts/" in program:
        return True
    as_a_path = rf"""["'/]{re.escape(posixpath.basename(program))}["']"""
    return contents.mentions(as_a_path) and not contents.mentions("chmod")


def _check_copies(contents: Contents) -> Iterator[Finding]:
    by_content: dict[tuple[int, int], list[str]] = {}
    for name in filter(is_library, contents.binaries):
        member = contents.members[name]
        by_content.setdefault((member.CRC, member.file_size), []).append(name)
    for first, *copies in by_content.values():
        if copies:
            yield Finding("duplicate-library", first, f"it is there again as {', '.join(copies)}", "warning")


def _check_debug_information(contents: Contents) -> Iterator[Finding]:
    sizes = {name: binary.debug_size for name, binary in contents.slices()}
    sizes |= {name: member.file_size for name, member in contents.members.items() if _DEBUG_FILE.search(name)}
    debug_size = sum(sizes.values())
    total = sum(member.file_size for member in contents.members.values())
    if debug_size > max(total / 2, _LEAST_DEBUG_SIZE):
        message = f"{terminal.size(debug_size)} of the wheel's {terminal.size(total)} is debug information"
        yield Finding("debug-information", max(sizes, key=sizes.__getitem__), message, "warning")
