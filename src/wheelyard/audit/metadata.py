"""Checks that a wheel's metadata is true, and that its requirements say what their author meant."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from email.message import Message

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.audit import tags
from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding, Rules
from wheelyard.project.pythons import admits_minor

# Markers under which a plain install on CPython does not get a requirement.
_UNUSED = re.compile(r'extra|^(?!.* or ).*== "pypy"', re.IGNORECASE)
_COMPARISON = re.compile(r'(\w+) [=!]= "([^"]*)"')
_MARKER_VALUES = {
    "sys_platform": ("linux", "darwin", "win32"),
    "platform_system": ("Linux", "Darwin", "Windows"),
    "os_name": ("posix", "nt"),
    "implementation_name": ("cpython", "pypy"),
    "platform_python_implementation": ("CPython", "PyPy"),
}
_NICKNAMES = ("mac", "macos", "macosx", "osx", "win", "win64")


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    yield from _check_names(contents)
    declared = requirements(contents)
    file = f"{contents.info_folder}/METADATA"
    for requirement in declared:
        if not floor(requirement) and not requirement.url and not _UNUSED.search(str(requirement.marker)):
            yield Finding("no-lower-bound", file, f"{requirement.name} has no lower bound", "warning")
        yield from _check_marker(requirement, file)
    yield from _check_requires_python(contents)
    yield from _check_protobuf(
        contents, [item for item in declared if canonicalize_name(item.name) == "protobuf"]
    )


def requirements(contents: Contents) -> list[Requirement]:
    """Return the valid requirements in a wheel's `Requires-Dist`."""
    found = []
    for line in contents.headers("METADATA").get_all("Requires-Dist", []):
        with contextlib.suppress(InvalidRequirement):  # `check` reports it
            found.append(Requirement(line))
    return found


def floor(requirement: Requirement) -> Version | None:
    """Return the version in a requirement's lower bound, even one that `>` excludes, or None if it has no such bound."""
    bounds = []
    for specifier in requirement.specifier:
        if specifier.operator in (">=", ">", "==", "~=", "==="):
            with contextlib.suppress(InvalidVersion):
                bounds.append(Version(specifier.version.removesuffix(".*")))
    return max(bounds, default=None)


def has_ceiling(requirement: Requirement) -> bool:
    """Return whether a requirement has an upper bound."""
    return any(item.operator in ("<", "<=", "==", "~=", "===") for item in requirement.specifier)


def requires_python(headers: Message) -> SpecifierSet:
    """Return METADATA's `Requires-Python`. An invalid one admits any Python, since installers ignore it."""
    try:
        return SpecifierSet(headers.get("Requires-Python", ""))
    except InvalidSpecifier:
        return SpecifierSet()


def _check_marker(requirement: Requirement, file: str) -> Iterator[Finding]:
    """Yield a finding if a marker names a usual system or Python in a way that its variable never does."""
    meant = {*_NICKNAMES, *(value.lower() for values in _MARKER_VALUES.values() for value in values)}
    for variable, value in _COMPARISON.findall(str(requirement.marker)):
        values = _MARKER_VALUES.get(variable)
        if values and value not in values and value.lower() in meant:
            message = f'for {requirement.name}, {variable} is never "{value}", but {" or ".join(values)}'
            yield Finding("impossible-marker", file, message, "warning")


def _check_names(contents: Contents) -> Iterator[Finding]:
    try:
        tags = {
            tag for line in contents.headers("WHEEL").get_all("Tag", []) for tag in parse_tag(line.strip())
        }
    except ValueError:
        tags = set()
    if tags != contents.tags:
        listed = ", ".join(sorted(map(str, tags))) or "no tags"
        yield Finding(
            "tag-mismatch", f"{contents.info_folder}/WHEEL", f"it has {listed}, unlike the file name"
        )
    name, version, _, _ = parse_wheel_filename(contents.path.name)
    headers = contents.headers("METADATA")
    stated_name, stated_version = headers.get("Name", ""), headers.get("Version", "")
    same_version = canonicalize_version(stated_version) == canonicalize_version(version)
    if canonicalize_name(stated_name) != name or not same_version:
        message = f"it says {stated_name} {stated_version}, unlike the file name"
        yield Finding("tag-mismatch", f"{contents.info_folder}/METADATA", message)


def _check_requires_python(contents: Contents) -> Iterator[Finding]:
    required = requires_python(contents.headers("METADATA"))
    minors = {minor for tag in contents.tags for minor in tags.python_minors(tag)}
    if minors and not any(admits_minor(required, minor) for minor in minors):
        named = ".".join(sorted({tag.interpreter for tag in contents.tags}))
        message = f"Requires-Python is {required}, but the tag is {named}"
        yield Finding("requires-python", f"{contents.info_folder}/METADATA", message)


def _check_protobuf(contents: Contents, declared: list[Requirement]) -> Iterator[Finding]:
    """Yield a finding for generated code that is newer than the oldest allowed protobuf, which would refuse it."""
    if not declared:
        return
    # Lines with no marker all apply. Of those with markers, the lowest floor applies to some user.
    unconditional = [floor(item) or Version("0") for item in declared if not item.marker]
    oldest = max(unconditional) if unconditional else min(floor(item) or Version("0") for item in declared)
    for name, head in contents.protobuf_heads.items():
        needed = _generator_version(head)
        if needed > oldest:
            admitted = "any" if oldest == Version("0") else oldest
            yield Finding(
                "protobuf-floor", name, f"it needs protobuf {needed}, but the wheel admits {admitted}"
            )


def _generator_version(head: bytes) -> Version:
    if stated := re.search(rb"# Protobuf Python Version: (\d+\.\d+\.\d+)", head):
        return Version(stated[1].decode())
    return Version("3.20.0" if b"import builder as _builder" in head else "0")
