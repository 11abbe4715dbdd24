"""Checks that a wheel's binaries load and run on every machine that its tags promise."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wheelyard.audit import libraries
from wheelyard.audit.binaries import Binary
from wheelyard.audit.contents import Contents, is_library, library_matches, name_before_repair
from wheelyard.audit.findings import Finding, Rules, Severity
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import host
from wheelyard.project.targets import with_modern_name

# These libraries hand calls to the machine's graphics driver, which only the machine's own copies can find.
_GRAPHICS_DISPATCHERS = (
    "libGL.so.1*",
    "libEGL.so.1*",
    "libGLX.so.0*",
    "libOpenGL.so.0*",
    "libGLdispatch.so.0*",
)
_LARGEST_ARM_PAGE = 65536
# glibc reserves about 1,700 bytes for all the libraries that a process loads after its start.
_MOST_STATIC_TLS = 512


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    for name, binary in contents.slices():
        yield from _check_loading(name, binary, rules)
    for tag in contents.platforms:
        for name, slices in contents.binaries.items():
            yield from _check_architecture(name, slices, tag)
        for name, binary in contents.slices_for(tag):
            yield from _check_macos_version(name, binary, tag)
            yield from _check_symbol_versions(name, binary, tag, rules)
            yield from _check_forbidden_symbols(name, binary, tag, rules)
    yield from _check_gpu_code(contents, rules)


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
    oldest = tag.oldest_system(binary.arch)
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
    policy = libraries.linux_policy(tag, rules.pins)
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
        modern = with_modern_name(str(tag))  # so that a tag's two spellings give one finding
        yield Finding("symbol-too-new", name, f"it needs {', '.join(sorted(too_new))}, which {modern} lacks")


def _check_forbidden_symbols(name: str, binary: Binary, tag: PlatformTag, rules: Rules) -> Iterator[Finding]:
    if not tag.libc:
        return
    blacklist = libraries.linux_policy(tag, rules.pins).blacklist
    for library in binary.needed:
        if symbols := sorted(binary.imports.intersection(blacklist.get(library, ()))):
            yield Finding(
                "forbidden-symbol", name, f"it uses {', '.join(symbols)}, which not every {library} has"
            )


def _check_gpu_code(contents: Contents, rules: Rules) -> Iterator[Finding]:
    present = {code for _, binary in contents.slices() for code in binary.gpu_code}
    for architecture in rules.gpu_architectures:
        number, _, named_kind = architecture.partition("-")
        for kind in [named_kind] if named_kind else ["real", "virtual"]:
            wanted = f"{number}-{kind}"
            # Plain code also runs wherever code for `90a` or `100f` does.
            if present.isdisjoint([wanted, f"{number.rstrip('af')}-{kind}"]):
                message = f"it has no {wanted} code; it has {', '.join(sorted(present)) or 'none'}"
                yield Finding("gpu-architecture", contents.path.name, message)


def _check_loading(name: str, binary: Binary, rules: Rules) -> Iterator[Finding]:
    """Yield the faults that show when a binary is loaded, whatever the wheel's tags."""
    yield from _check_drivers(name, binary)
    yield from _check_segments(name, binary)
    yield from _check_search_paths(name, binary, rules)
    if binary.signature_fault:
        yield Finding("bad-signature", name, f"its arm64 code {binary.signature_fault}")
    if binary.static_tls > _MOST_STATIC_TLS and not binary.is_program:
        yield Finding("static-tls", name, f"it takes {binary.static_tls} bytes of static TLS", "warning")
    if binary.flushes_to_zero and is_library(name):
        yield Finding("flush-to-zero", name, "loading it sets flush-to-zero", "warning")


def _check_drivers(name: str, binary: Binary) -> Iterator[Finding]:
    for original in map(name_before_repair, (name, binary.soname)):
        if library_matches(original, libraries.DRIVER_LIBRARIES):
            yield Finding("driver-library", name, "it is part of the GPU driver")
        if library_matches(original, _GRAPHICS_DISPATCHERS):
            yield Finding("graphics-library", name, "it is the system's way to its graphics driver")


def _check_segments(name: str, binary: Binary) -> Iterator[Finding]:
    if binary.executable_stack:
        yield Finding("executable-stack", name, "it asks for an executable stack")
    if binary.misaligned:
        yield Finding("misaligned-segment", name, "a load segment is not aligned to a page")
    if binary.arch == "aarch64" and 0 < binary.page_size < _LARGEST_ARM_PAGE:
        yield Finding(
            "small-pages", name, f"it is aligned for pages of {binary.page_size // 1024}K", "warning"
        )


def _check_search_paths(name: str, binary: Binary, rules: Rules) -> Iterator[Finding]:
    severity: Severity = "error" if rules.own_build else "warning"
    for path in binary.search_paths:
        if path.startswith("/") and path != "/usr/lib/swift":
            yield Finding("absolute-rpath", name, f"it searches {path}", severity)
