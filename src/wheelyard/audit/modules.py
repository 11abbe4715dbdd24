"""Are the extension modules for the Pythons that the tags name?"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from wheelyard.audit.contents import Contents
from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import Rules
from wheelyard.base import process
from wheelyard.base.errors import CommandError
from wheelyard.toolchains.pinned import pypi

_SUFFIX = re.compile(r"\.(?:cpython-|cp)(3\d+t?)[dm]*(?:-[\w-]+)?\.(?:so|pyd)$")
_PYTHON_DLL = re.compile(r"python(3\d+t?)\.dll", re.IGNORECASE)


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    abis = {tag.abi.rstrip("dm") for tag in contents.tags}
    pythons = abis | {tag.interpreter for tag in contents.tags if tag.abi == "none"}
    for_one_python = list(_for_one_python(contents))
    for name, python in for_one_python:
        if "abi3" in abis:
            yield Finding("abi3-module", name, f"it is for {python} only")
        elif python not in pythons:
            yield Finding("foreign-module", name, f"it is for {python}, but the wheel's ABI is {min(abis)}")
    if "abi3" in abis and not for_one_python and contents.binaries:
        yield from _check_stable_abi(contents, rules)


def _for_one_python(contents: Contents) -> Iterator[tuple[str, str]]:
    """Each file whose suffix, or whose Python DLL, ties it to one ABI, and that ABI."""
    for name in contents.names:
        if match := _SUFFIX.search(name):
            yield name, f"cp{match[1]}"
    for name, binary in contents.slices():
        for library in binary.needed:
            if match := _PYTHON_DLL.fullmatch(library):
                yield name, f"cp{match[1]}"


def _check_stable_abi(contents: Contents, rules: Rules) -> Iterator[Finding]:
    abi3audit = pypi.install("abi3audit", rules.pins).module("abi3audit")
    result = process.run([*abi3audit, "--report", contents.path.resolve()], capture=True, check=False)
    try:
        (report,) = json.loads(result.text)["specs"].values()
    except (ValueError, KeyError):
        raise CommandError(
            f"abi3audit gave no report on {contents.path.name}",
            "Choose another version with `pins.abi3audit`.",
            excerpt=result.output[-1000:],
        ) from None
    for module in report["wheel"]:
        symbols = list(module["result"]["non_abi3_symbols"])
        for symbol, version in module["result"]["future_abi3_objects"].items():
            symbols.append(f"{symbol} (from {version})")
        if symbols:
            paths = (name for name in contents.names if f"/{name}".endswith(f"/{module['name']}"))
            yield Finding(
                "abi3-symbol", next(paths, module["name"]), f"it uses {', '.join(sorted(symbols)[:6])}"
            )
