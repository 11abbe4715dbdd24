"""Will the binaries load on every machine that the tags promise?"""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Iterator

from wheelyard.audit import system_libraries
from wheelyard.audit.binaries import Binary
from wheelyard.audit.contents import Contents, installed_path
from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.platform_tags import PlatformTag
from wheelyard.audit.rules import DRIVER_LIBRARIES, Rules
from wheelyard.base import host

# The repair tools add a hash to the name of each library that they bundle.
_HASH_IN_NAME = re.compile(r"-[0-9a-f]{8,}(?=[.-])")
_FIRST_ARM_MACOS = (11, 0)


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    tags = [PlatformTag.parse(text) for text in sorted({tag.platform for tag in contents.tags})]
    for name, slices in contents.binaries.items():
        for binary in slices:
            yield from _check_loadable(name, binary, rules)
        for tag in tags:
            yield from _check_architecture(name, slices, tag)
    for tag in tags:
        for_this_tag = [
            (name, binary)
            for name, binary in contents.slices()
            if binary.system == tag.system and binary.arch in tag.arches
        ]
        yield from _check_libraries(contents, for_this_tag, tag, rules)
        for name, binary in for_this_tag:
            yield from _check_macos_version(name, binary, tag)
            yield from _check_symbol_versions(name, binary, tag, rules)
    yield from _check_gpu_code(contents, rules)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _check_loadable(name: str, binary: Binary, rules: Rules) -> Iterator[Finding]:
    original_names = (_HASH_IN_NAME.sub("", text) for text in (posixpath.basename(name), binary.soname))
    if any(_matches(original, DRIVER_LIBRARIES) for original in original_names):
        yield Finding("driver-library", name, "it is part of the GPU driver")
    if binary.executable_stack:
        yield Finding("executable-stack", name, "it asks for an executable stack")
    if binary.misaligned:
        yield Finding("misaligned-segment", name, "a load segment is not aligned to a page")
    for path in binary.search_paths:
        if path.startswith("/") and path != "/usr/lib/swift":
            severity: Severity = "error" if rules.own_build else "warning"
            yield Finding("absolute-rpath", name, f"it searches {path}", severity)


def _check_architecture(name: str, slices: list[Binary], tag: PlatformTag) -> Iterator[Finding]:
    first = slices[0]
    described = f"it is for {first.system} on {' and '.join(binary.arch for binary in slices)}"
    if tag.system not in host.SYSTEMS:
        if tag.text == "any" and name.endswith((".so", ".pyd")):
            yield Finding("wrong-architecture", name, f"{described}, but the tag is `any`")
        return
    present = {binary.arch for binary in slices if binary.system == tag.system}
    missing = [arch for arch in tag.arches if arch not in present]
    if len(missing) == len(tag.arches):
        # Windows runs programs of other architectures, such as the launchers that packages carry.
        if not (first.is_program and first.system == "windows"):
            yield Finding("wrong-architecture", name, f"{described}, but the tag is {tag}")
    elif missing:
        yield Finding("missing-slice", name, f"it has no {missing[0].replace('aarch64', 'arm64')} slice")


def _check_macos_version(name: str, binary: Binary, tag: PlatformTag) -> Iterator[Finding]:
    oldest = max(tag.version, _FIRST_ARM_MACOS) if binary.arch == "aarch64" else tag.version
    if binary.minimum_macos <= oldest:
        return
    major, minor = binary.minimum_macos
    message = f"its {binary.arch} code needs macOS {major}.{minor}, but the tag is {tag}"
    # From macOS 11 on, a tag cannot name a minor version.
    tag_cannot_say_it = major == oldest[0] and major >= 11
    yield Finding("macos-too-new", name, message, "warning" if tag_cannot_say_it else "error")


def _check_symbol_versions(name: str, binary: Binary, tag: PlatformTag, rules: Rules) -> Iterator[Finding]:
    if not tag.is_manylinux:
        return
    policy = system_libraries.linux_policy(tag, rules.pins)
    allowed = policy.symbol_versions.get(binary.arch, {})
    too_new = set()
    for library, version in binary.symbol_versions:
        family, _, number = version.partition("_")
        if not policy.provides(library) or family not in allowed:
            continue
        major_and_minor = tuple(int(part) for part in re.findall(r"\d+", number)[:2])
        if number not in allowed[family] or (family == "GLIBC" and major_and_minor > tag.version):
            too_new.add(version)
    if too_new:
        yield Finding("symbol-too-new", name, f"it needs {', '.join(sorted(too_new))}, which {tag} lacks")


def _check_libraries(
    contents: Contents, binaries: list[tuple[str, Binary]], tag: PlatformTag, rules: Rules
) -> Iterator[Finding]:
    paths = {installed_path(name).lower() for name in contents.names}
    bundled = {posixpath.basename(path) for path in paths} | {binary.soname.lower() for _, binary in binaries}
    left_to_the_user = (*rules.excluded, *rules.settings.allow_libraries, *DRIVER_LIBRARIES)

    def is_provided(library: str, needed_by: str) -> bool:
        if tag.system == "linux":
            return library.lower() in bundled or system_libraries.linux_policy(tag, rules.pins).provides(
                library
            )
        if tag.system == "windows":
            return library.lower() in bundled or system_libraries.windows_provides(
                library, tag.arches[0], rules.pins
            )
        if library.startswith("@loader_path/"):
            folder = posixpath.dirname(installed_path(needed_by)) or "."
            return posixpath.normpath(library.replace("@loader_path", folder)).lower() in paths
        if library.startswith("@"):
            return posixpath.basename(library).lower() in bundled
        return system_libraries.macos_provides(library)

    for name, binary in binaries:
        for library in binary.needed:
            if not is_provided(library, name) and not _matches(posixpath.basename(library), left_to_the_user):
                yield Finding("missing-library", name, f"it needs {library}")


def _check_gpu_code(contents: Contents, rules: Rules) -> Iterator[Finding]:
    present = {code for _, binary in contents.slices() for code in binary.gpu_code}
    for architecture in rules.gpu_architectures:
        number, _, named_kind = architecture.partition("-")
        for kind in [named_kind] if named_kind else ["real", "virtual"]:
            wanted = f"{number.rstrip('af')}-{kind}"
            if wanted not in present:
                message = f"it has no {wanted} code; it has {', '.join(sorted(present)) or 'none'}"
                yield Finding("gpu-architecture", contents.path.name, message)
