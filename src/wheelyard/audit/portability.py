"""Will the binaries load on every machine that the tags promise?"""

from __future__ import annotations

import fnmatch
import functools
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelyard.audit.binaries import Binary
from wheelyard.audit.contents import Contents, installed_path
from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import DRIVER_LIBRARIES, Rules
from wheelyard.toolchains.pinned import pypi

_OLD_MANYLINUX = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}
_ARCHES = {"amd64": "x86_64", "arm64": "aarch64", "32": "i686", "ppc64": "ppc64le"}
_LOADER = re.compile(r"ld(-linux.*|64)\.so\.\d|(ld-musl|libc\.musl)-.*")
_HASHED = re.compile(r"-[0-9a-f]{8,}(?=[.-])")
# What Python's own Windows installer brings.
_WITH_PYTHON = re.compile(r"(api|ext)-ms-.*|python3\d*t?\.dll|vcruntime140(_1)?\.dll|ucrtbase\.dll")


@dataclass(frozen=True)
class _Promise:
    tag: str
    system: str
    arches: tuple[str, ...]
    version: tuple[int, int]

    @classmethod
    def parse(cls, tag: str) -> _Promise:
        family, _, rest = tag.partition("_")
        modern = f"{_OLD_MANYLINUX.get(family, family)}_{rest}".replace("win32_", "win_32")
        match = re.fullmatch(r"([a-z]+)(?:_(\d+)_(\d+))?_(.+)", modern)
        if not match:
            return cls(tag, "", (), (0, 0))
        system = {"macosx": "macos", "win": "windows"}.get(
            match[1], "linux" if "linux" in match[1] else match[1]
        )
        arches = ("x86_64", "aarch64") if match[4] == "universal2" else (_ARCHES.get(match[4], match[4]),)
        return cls(tag, system, arches, (int(match[2] or 0), int(match[3] or 0)))


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    promises = [_Promise.parse(tag) for tag in sorted({tag.platform for tag in contents.tags})]
    slices: dict[str, list[Binary]] = {}
    for name, binary in contents.binaries:
        slices.setdefault(name, []).append(binary)
    for name, found in slices.items():
        yield from _loadable(name, found, rules)
        for promise in promises:
            yield from _architecture(name, found, promise)
    for promise in promises:
        fitting = [
            (n, b) for n, b in contents.binaries if b.system == promise.system and b.arch in promise.arches
        ]
        yield from _libraries(contents, fitting, promise, rules)
        for name, binary in fitting:
            yield from _versions(name, binary, promise, rules)
    yield from _gpu_code(contents, rules)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _loadable(name: str, slices: list[Binary], rules: Rules) -> Iterator[Finding]:
    for binary in slices:
        if any(
            _matches(_HASHED.sub("", n), DRIVER_LIBRARIES)
            for n in (posixpath.basename(name), binary.own_name)
        ):
            yield Finding("driver-library", name, "it is part of the GPU driver")
        if binary.executable_stack:
            yield Finding("executable-stack", name, "it asks for an executable stack")
        if binary.misaligned:
            yield Finding("misaligned-segment", name, "a load segment is not aligned to a page")
        for path in binary.search_paths:
            if path.startswith("/") and path != "/usr/lib/swift":
                yield Finding(
                    "absolute-rpath", name, f"it searches {path}", "error" if rules.own_build else "warning"
                )


def _architecture(name: str, slices: list[Binary], promise: _Promise) -> Iterator[Finding]:
    held = {binary.arch for binary in slices if binary.system == promise.system}
    described = f"it is for {slices[0].system} on {' and '.join(binary.arch for binary in slices)}"
    if promise.system not in ("linux", "macos", "windows"):
        if re.search(r"\.(so|pyd)$", name) and promise.tag == "any":
            yield Finding("wrong-architecture", name, f"{described}, but the tag is `any`")
    elif not held & set(promise.arches):
        # Windows runs programs of other architectures, such as the launchers that packages carry.
        if not (slices[0].program and slices[0].system == "windows"):
            yield Finding("wrong-architecture", name, f"{described}, but the tag is {promise.tag}")
    elif missing := set(promise.arches) - held:
        yield Finding("missing-slice", name, f"it has no {missing.pop().replace('aarch64', 'arm64')} slice")


@functools.cache
def _policies(site: Path) -> list[dict[str, Any]]:
    return list(json.loads((site / "auditwheel/policy/manylinux-policy.json").read_bytes()))


def _policy(promise: _Promise, rules: Rules) -> dict[str, Any]:
    """auditwheel's policy for the tag. Between two policies, the later one's libraries apply."""
    policies = [
        item for item in _policies(pypi.install("auditwheel", rules.pins).site) if item["name"] != "linux"
    ]
    policies.sort(key=lambda item: _Promise.parse(f"{item['name']}_any").version)
    wanted = promise.version if promise.tag.startswith("many") else (99, 0)
    return next(
        (item for item in policies if _Promise.parse(f"{item['name']}_any").version >= wanted), policies[-1]
    )


def _versions(name: str, binary: Binary, promise: _Promise, rules: Rules) -> Iterator[Finding]:
    oldest = max(promise.version, (11, 0)) if binary.arch == "aarch64" else promise.version
    if binary.minimum_macos > oldest:
        needs = "{}.{}".format(*binary.minimum_macos)
        message = f"its {binary.arch} code needs macOS {needs}, but the tag is {promise.tag}"
        # From macOS 11 on, a tag cannot name a minor version.
        unsayable = binary.minimum_macos[0] == oldest[0] >= 11
        yield Finding("macos-too-new", name, message, "warning" if unsayable else "error")
    if not promise.tag.startswith("manylinux"):
        return
    policy = _policy(promise, rules)
    allowed = policy["symbol_versions"].get(binary.arch, {})
    too_new = []
    for library, version in binary.symbol_versions:
        family, _, number = version.partition("_")
        if (library in policy["lib_whitelist"] or _LOADER.fullmatch(library)) and family in allowed:
            past_tag = family == "GLIBC" and tuple(map(int, re.findall(r"\d+", number)[:2])) > promise.version
            too_new += [version] * (past_tag or number not in allowed[family])
    if too_new:
        yield Finding(
            "symbol-too-new", name, f"it needs {', '.join(sorted(set(too_new)))}, which {promise.tag} lacks"
        )


@functools.cache
def _windows_libraries(site: Path, arch: str) -> frozenset[str]:
    """The DLLs that delvewheel knows every Windows of this architecture to have."""
    text = (site / "delvewheel/_dll_list.py").read_text("utf-8")
    short = {"x86_64": "x64", "aarch64": "arm64"}.get(arch, "x86")
    block = re.search(rf"(?s)ignore_names_{short} = \{{(.*?)\n\}}", text)
    return frozenset(re.findall(r"'([^']+)'", block[1] if block else text))


def _libraries(
    contents: Contents, fitting: list[tuple[str, Binary]], promise: _Promise, rules: Rules
) -> Iterator[Finding]:
    paths = {installed_path(name).lower() for name in contents.names}
    bundled = {posixpath.basename(path) for path in paths} | {
        binary.own_name.lower() for _, binary in fitting
    }
    outside = (*rules.excluded, *rules.settings.allow_libraries, *DRIVER_LIBRARIES)

    def provided(name: str, library: str) -> bool:
        if promise.system == "linux":
            return (
                library in _policy(promise, rules)["lib_whitelist"]
                or bool(_LOADER.fullmatch(library))
                or library.lower() in bundled
            )
        if promise.system == "windows":
            system = _windows_libraries(pypi.install("delvewheel", rules.pins).site, promise.arches[0])
            return library.lower() in system | bundled or bool(_WITH_PYTHON.fullmatch(library.lower()))
        if library.startswith("@loader_path/"):
            beside = posixpath.dirname(installed_path(name)) or "."
            return posixpath.normpath(library.replace("@loader_path", beside)).lower() in paths
        inside = library.startswith("@") and posixpath.basename(library).lower() in bundled
        return inside or library.startswith(("/usr/lib/", "/System/Library/"))

    for name, binary in fitting:
        for library in binary.needed:
            if not provided(name, library) and not _matches(posixpath.basename(library), outside):
                yield Finding("missing-library", name, f"it needs {library}")


def _gpu_code(contents: Contents, rules: Rules) -> Iterator[Finding]:
    held = {code for _, binary in contents.binaries for code in binary.gpu_code}
    for architecture in rules.gpu_architectures:
        number, _, kind = architecture.partition("-")
        for wanted in [f"{number.rstrip('af')}-{each}" for each in ([kind] if kind else ["real", "virtual"])]:
            if wanted not in held:
                message = f"it has no {wanted} code; it has {', '.join(sorted(held)) or 'none'}"
                yield Finding("gpu-architecture", contents.path.name, message)
