"""Checks that a wheel's metadata is true, and is in a form that an index accepts."""

from __future__ import annotations

import contextlib
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.audit import tags
from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding, Rules
from wheelyard.base import cache, errors, files, process
from wheelyard.base.errors import CommandError
from wheelyard.project.pythons import admits_minor
from wheelyard.toolchains.pinned import pypi

# Markers under which a plain install on CPython does not get a requirement.
_UNUSED = re.compile(r'extra|^(?!.* or ).*== "pypy"', re.IGNORECASE)


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    yield from _check_names(contents)
    declared = requirements(contents)
    file = f"{contents.info_folder}/METADATA"
    for requirement in declared:
        if not floor(requirement) and not requirement.url and not _UNUSED.search(str(requirement.marker)):
            yield Finding("no-lower-bound", file, f"{requirement.name} has no lower bound", "warning")
    yield from _check_requires_python(contents)
    yield from _check_protobuf(
        contents, [item for item in declared if canonicalize_name(item.name) == "protobuf"]
    )
    if problem := _twine_problem(contents, rules):
        yield Finding("bad-metadata", file, problem)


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


def twine_check(paths: Iterable[Path], pins: dict[str, str], *options: str) -> str:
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
    try:
        required = SpecifierSet(contents.headers("METADATA").get("Requires-Python", ""))
    except InvalidSpecifier:
        return  # twine reports it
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


def _twine_problem(contents: Contents, rules: Rules) -> str:
    """Return twine's complaint about a wheel, or "".

    twine reads only METADATA, which every wheel of a release shares, so a pass is remembered.
    """
    text = contents.info_files["METADATA"]
    passed = (
        cache.subfolder("twine-checks") / files.digest(text.hex(), pypi.versions("twine", rules.pins))[:32]
    )
    if passed.exists():
        return ""
    with process.scratch() as scratch:
        with zipfile.ZipFile(scratch / contents.path.name, "w") as stub:
            stub.writestr(f"{contents.info_folder}/METADATA", text)
        problem = twine_check([scratch / contents.path.name], rules.pins)
    if not problem:
        files.write_text(passed, "")
    return problem
