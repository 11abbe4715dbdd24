"""Checks that a wheel's extension modules are for the Pythons and platforms that its tags name."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator

from wheelyard.audit import metadata, tags
from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding, Rules
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import host, process, terminal
from wheelyard.project import targets
from wheelyard.project.pythons import admits_minor
from wheelyard.toolchains.pinned import pypi

_SUFFIX = re.compile(r"\.(?:cpython-|cp)(3\d+t?)[dm]*(?:-[\w-]+)?\.(?:so|pyd)$")
_PLATFORM_IN_SUFFIX = re.compile(r"\.(?:cpython-|cp)3(?P<minor>\d+)[tdm]*-(?P<platform>[\w-]+)\.(?:so|pyd)$")
_TRIPLET = re.compile(r"(\w+)-linux-(gnu|musl)\w*")
_IN_TRIPLETS = {"arm": "armv7l", "powerpc64le": "ppc64le", "powerpc64": "ppc64le"}
_FIRST_MINOR_TO_NAME_MUSL = 11
_OLDEST_MINOR = 8
_PYTHONS_SYMBOL = re.compile(r"_?Py(?!Init_)")
_LIST_STABLE_ABI = """
import abi3info, json
items = [*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values()]
print(json.dumps({item.symbol.name: item.added.minor for item in items}))
"""
_PYTHON_DLL = re.compile(r"python(3\d+t?)\.dll", re.IGNORECASE)


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    abis = {tag.abi.rstrip("dm") for tag in contents.tags}
    pythons = abis | {tag.interpreter for tag in contents.tags if tag.abi == "none"}
    is_abi3 = any(abi.startswith("abi3") for abi in abis)
    is_for_any_python = all(tag.abi == "none" and tag.interpreter.startswith("py") for tag in contents.tags)
    for_one_python = list(_for_one_python(contents))
    for name, python in for_one_python:
        if is_abi3:
            yield Finding("abi3-module", name, f"it is for {python} only")
        elif python not in pythons:
            yield Finding("foreign-module", name, f"it is for {python}, but the wheel's ABI is {min(abis)}")
    yield from _check_suffixes(contents)
    if (is_abi3 or is_for_any_python) and not for_one_python:
        yield from _check_stable_abi(contents, rules)


def _for_one_python(contents: Contents) -> Iterator[tuple[str, str]]:
    """Yield the name and ABI of each file whose suffix or Python DLL ties it to one ABI."""
    for name in contents.names:
        if match := _SUFFIX.search(name):
            yield name, f"cp{match[1]}"
    for name, binary in contents.slices():
        for library in binary.needed:
            if match := _PYTHON_DLL.fullmatch(library):
                yield name, f"cp{match[1]}"


def _check_suffixes(contents: Contents) -> Iterator[Finding]:
    tags = [tag for tag in contents.platforms if tag.system in host.SYSTEMS]
    for name in contents.members:
        match = _PLATFORM_IN_SUFFIX.search(name)
        if match and tags and not any(_fits(match["platform"], int(match["minor"]), tag) for tag in tags):
            yield Finding("module-suffix", name, f"only a Python for {match['platform']} imports it")


def _fits(platform: str, minor: int, tag: PlatformTag) -> bool:
    """Return whether Python 3.`minor`, on the tag's machines, has `platform` in its module suffix."""
    if tag.system == "macos":
        return platform == "darwin"
    if tag.system == "windows":
        return platform == tag.text
    triplet = _TRIPLET.fullmatch(platform)
    if not triplet:
        return False
    machine, libc = triplet.groups()
    arch = targets.canonical_architecture(_IN_TRIPLETS.get(machine, machine))
    arch_differs = arch not in tag.arches and all(map(targets.architecture_named, [arch, *tag.arches]))
    says_which_libc = tag.libc == "glibc" or (tag.libc == "musl" and minor >= _FIRST_MINOR_TO_NAME_MUSL)
    libc_differs = says_which_libc and (libc == "musl") != (tag.libc == "musl")
    return not arch_differs and not libc_differs


def _check_stable_abi(contents: Contents, rules: Rules) -> Iterator[Finding]:
    """Yield a finding for each binary that needs more of the Python that imports it than the stable ABI."""
    oldest = _oldest_minor(contents)
    own = {
        symbol for _, binary in contents.slices() for symbol in filter(_PYTHONS_SYMBOL.match, binary.exports)
    }
    for name, binary in contents.slices():
        symbols = []
        for symbol in sorted(filter(_PYTHONS_SYMBOL.match, binary.imports - own)):
            added_in = _stable_abi(rules.pins.get("abi3audit"))
            if symbol not in added_in:
                symbols.append(symbol)
            elif added_in[symbol] > oldest:
                symbols.append(f"{symbol} (from 3.{added_in[symbol]})")
        if symbols:
            yield Finding("abi3-symbol", name, f"it uses {terminal.join_truncated(symbols, 6)}")


def _oldest_minor(contents: Contents) -> int:
    """Return the oldest Python that can install a wheel. A `py3` tag leaves that to `Requires-Python`."""
    required = metadata.requires_python(contents.headers("METADATA"))
    minors = [
        minor
        for tag in contents.tags
        for minor in tags.python_minors(tag)
        if tag.abi != "none" or (minor >= _OLDEST_MINOR and admits_minor(required, minor))
    ]
    return min(minors, default=0)


@functools.cache
def _stable_abi(pin: str | None) -> dict[str, int]:
    """Return the minor version that added each symbol to the stable ABI. `pin` is a version of abi3audit.

    Only abi3audit's data is used, since abi3audit itself takes a minute over a big binary.
    """
    abi3audit = pypi.install("abi3audit", {"abi3audit": pin} if pin else {})
    result = process.run(
        [abi3audit.python, *process.ISOLATED, "-c", _LIST_STABLE_ABI],
        what="listing the stable ABI",
        remedy="Choose another version with `pins.abi3audit`.",
        capture=True,
    )
    return dict(json.loads(result.text))
