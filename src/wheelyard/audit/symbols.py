"""Checks that every symbol and symbol version that a Linux binary needs is there when it is loaded.

The linker gives a version to each symbol that it finds in glibc or libstdc++, and portability.py judges those. A symbol
with no version must come from the wheel, from Python, or from a library that the process has loaded anyway.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from wheelyard.audit import binaries, metadata
from wheelyard.audit.binaries import Binary
from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding, Rules, Severity
from wheelyard.audit.loader import Load, Loader
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import terminal
from wheelyard.project.targets import SystemVersion
from wheelyard.toolchains.pinned import conda, glibc

_FROM_PYTHON = re.compile(r"_?(Graal)?P[yY]")
_LINKED_BY_PYTHON = ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "libutil.so.1")
_MOST_SYMBOLS = 4


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    for tag in contents.machines:
        if tag.system == "linux":
            loader = Loader(contents, tag)
            for load in loader.loads.values():
                yield from _check_versions(loader, load)
            yield from _check_symbols(contents, loader, tag, rules)


def not_among(by_name: Mapping[str, Binary]) -> dict[str, set[str]]:
    """Return each binary's unversioned imports that are not Python's, and that none of the binaries defines."""
    wanted = {
        name: {symbol for symbol in binary.unversioned_imports if not _FROM_PYTHON.match(symbol)}
        for name, binary in by_name.items()
    }
    undefined: set[str] = set().union(*wanted.values())
    for binary in by_name.values():
        undefined.difference_update(binary.exports)
    return {name: symbols & undefined for name, symbols in wanted.items() if symbols & undefined}


def _check_versions(loader: Loader, load: Load) -> Iterator[Finding]:
    present = {*load.loaded, *(library for _, library in load.not_found), *_LINKED_BY_PYTHON}
    for name in load.members:
        for library, version in loader.binaries[name].symbol_versions:
            bundled = loader.binaries.get(load.loaded.get(library, ""))
            if library not in present:
                message = f"it needs a version of {library}, but does not load that library"
                yield Finding("missing-version", name, message)
            elif bundled and bundled.defined_versions and version not in bundled.defined_versions:
                yield Finding(
                    "missing-version", name, f"it needs {version}, which the wheel's {library} lacks"
                )


def _check_symbols(contents: Contents, loader: Loader, tag: PlatformTag, rules: Rules) -> Iterator[Finding]:
    platform = glibc.nearest(tag.arches[0], tag.version) if tag.is_manylinux else None
    outside = not_among(loader.binaries)
    if not platform or not outside:
        return
    c_libraries = _symbols_by_library(glibc.install(conda.Conda(rules.config), platform), tag.version)
    for load in loader.loads.values():
        from_system = {library for _, library in load.not_found}
        in_process = from_system.union(_LINKED_BY_PYTHON)
        # Nothing is known of what another library defines, or of what it loads.
        unknown = from_system - c_libraries.keys()
        for name in outside.keys() & load.members:
            by_owner: dict[str, list[str]] = {}
            for symbol in sorted(outside[name]):
                owners = [library for library, symbols in c_libraries.items() if symbol in symbols]
                if in_process.isdisjoint(owners):
                    by_owner.setdefault(min(owners, default=""), []).append(symbol)
            for owner, symbols in by_owner.items():
                listed = terminal.join_truncated(symbols, _MOST_SYMBOLS)
                if owner:
                    message = f"it uses {listed} from {owner}, but is not linked to that"
                    yield Finding("undefined-symbol", name, message, "warning" if unknown else "error")
                elif not unknown:
                    message = f"it uses {listed}, which neither the wheel nor {tag} defines"
                    yield Finding("undefined-symbol", name, message, _severity_if_undefined(contents))


def _severity_if_undefined(contents: Contents) -> Severity:
    """Return "warning" if a dependency or the wheel's own code may load a library with the symbols. `verify` then tries."""
    return "warning" if metadata.requirements(contents) or contents.mentions("RTLD_GLOBAL") else "error"


@functools.cache
def _symbols_by_library(sysroot: Path, newest: SystemVersion) -> dict[str, frozenset[str]]:
    """Return the symbols that each library of a sysroot has, except those that came after glibc's release `newest`."""
    return {
        binary.soname: frozenset(
            symbol for symbol, version in binary.exports.items() if _release_of(version) <= newest
        )
        for path in sorted(sysroot.glob("lib64/*.so*"))
        for binary in binaries.read(path)
    }


def _release_of(symbol_version: str) -> tuple[int, ...]:
    match = re.match(r"GLIBC_(\d+)\.(\d+)", symbol_version)
    return tuple(map(int, match.groups())) if match else ()
