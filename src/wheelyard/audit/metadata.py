"""Does the metadata say what is true, in a form that an index takes?"""

from __future__ import annotations

import contextlib
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import Rules
from wheelyard.base import cache, excerpt, files, process
from wheelyard.base.errors import CommandError
from wheelyard.toolchains.pinned import pypi

# Markers under which a plain install on CPython does not get a requirement.
_UNUSED = re.compile(r'extra|^(?!.* or ).*== "pypy"', re.IGNORECASE)


def requirements(contents: Contents) -> list[Requirement]:
    found = []
    for line in contents.headers("METADATA").get_all("Requires-Dist", []):
        with contextlib.suppress(InvalidRequirement):  # `check` reports it
            found.append(Requirement(line))
    return found


def floor(requirement: Requirement) -> Version | None:
    bounds = []
    for specifier in requirement.specifier:
        if specifier.operator in (">=", ">", "==", "~=", "==="):
            with contextlib.suppress(InvalidVersion):
                bounds.append(Version(specifier.version.removesuffix(".*")))
    return max(bounds, default=None)


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    yield from _names(contents)
    declared = requirements(contents)
    file = f"{contents.info}/METADATA"
    for requirement in declared:
        if not floor(requirement) and not requirement.url and not _UNUSED.search(str(requirement.marker)):
            yield Finding("no-lower-bound", file, f"{requirement.name} has no lower bound", "warning")
    yield from _protobuf(contents, [item for item in declared if canonicalize_name(item.name) == "protobuf"])
    if problem := _twine_check(contents, rules):
        yield Finding("bad-metadata", file, problem)


def _names(contents: Contents) -> Iterator[Finding]:
    try:
        tags = {
            tag for line in contents.headers("WHEEL").get_all("Tag", []) for tag in parse_tag(line.strip())
        }
    except ValueError:
        tags = set()
    if tags != contents.tags:
        listed = ", ".join(sorted(map(str, tags))) or "no tags"
        yield Finding("tag-mismatch", f"{contents.info}/WHEEL", f"it has {listed}, unlike the file name")
    name, version, _, _ = parse_wheel_filename(contents.path.name)
    headers = contents.headers("METADATA")
    given = headers.get("Name", ""), headers.get("Version", "")
    if (canonicalize_name(given[0]), canonicalize_version(given[1])) != (name, canonicalize_version(version)):
        yield Finding(
            "tag-mismatch", f"{contents.info}/METADATA", f"it says {' '.join(given)}, unlike the file name"
        )


def _protobuf(contents: Contents, declared: list[Requirement]) -> Iterator[Finding]:
    """protobuf runs generated code only if the library is at least as new as the generator."""
    # Lines with no marker all apply. Of those with markers, the lowest floor applies to someone.
    always = [floor(item) or Version("0") for item in declared if not item.marker]
    oldest = max(always) if always else min((floor(item) or Version("0") for item in declared), default=None)
    for name, head in contents.generated_protobuf.items():
        stated = re.search(rb"# Protobuf Python Version: (\d+\.\d+\.\d+)", head)
        needs = stated[1].decode() if stated else "3.20.0" if b"import builder as _builder" in head else "0"
        if oldest is not None and Version(needs) > oldest:
            yield Finding("protobuf-floor", name, f"it needs protobuf {needs}, but the wheel admits {oldest}")


def twine_check(paths: Iterable[Path], pins: dict[str, str], *options: str) -> str:
    """What twine has against some files."""
    command = [*pypi.install("twine", pins).module("twine"), "--no-color", "check", *options, *paths]
    result = process.run(command, check=False)
    if result.code and not re.search(r"(?m)^(ERROR|Checking) ", result.output):
        raise CommandError("`twine check` could not run", excerpt=excerpt.tail(result.output.splitlines()))
    return (
        " ".join(re.sub(r"(?s)^Checking .*?(FAILED|(?=ERROR))", "", result.output).split())[:600]
        if result.code
        else ""
    )


def _twine_check(contents: Contents, rules: Rules) -> str:
    """twine reads only METADATA, which every wheel of a release shares, so a pass is remembered."""
    text = contents.texts["METADATA"]
    passed = cache.root() / "twine-checks" / files.digest(text.hex(), pypi.versions("twine", rules.pins))[:32]
    if passed.exists():
        return ""
    with process.scratch() as scratch:
        with zipfile.ZipFile(scratch / contents.path.name, "w") as stub:
            stub.writestr(f"{contents.info}/METADATA", text)
        problem = twine_check([scratch / contents.path.name], rules.pins)
    if not problem:
        files.write_text(passed, "")
    return problem
