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
    built_for = [(name, match[1]) for name in contents.names if (match := _SUFFIX.search(name))]
    for name, binary in contents.binaries:
        built_for += [
            (name, match[1]) for library in binary.needed if (match := _PYTHON_DLL.fullmatch(library))
        ]
    pythons = abis | {tag.interpreter for tag in contents.tags if tag.abi == "none"}
    for name, version in built_for:
        if "abi3" in abis:
            yield Finding("abi3-module", name, f"it is for cp{version} only")
        elif f"cp{version}" not in pythons:
            yield Finding(
                "foreign-module", name, f"it is for cp{version}, but the wheel's ABI is {min(abis)}"
            )
    if "abi3" in abis and not built_for and contents.binaries:
        yield from _stable_abi(contents, rules)


def _stable_abi(contents: Contents, rules: Rules) -> Iterator[Finding]:
    command = [
        *pypi.install("abi3audit", rules.pins).module("abi3audit"),
        "--report",
        contents.path.resolve(),
    ]
    result = process.run(command, capture=True, check=False)
    try:
        (report,) = json.loads(result.text)["specs"].values()
    except (ValueError, KeyError):
        raise CommandError("abi3audit gave no report", excerpt=result.output[-1000:]) from None
    for module in report["wheel"]:
        outcome = module["result"]
        symbols = [
            *outcome["non_abi3_symbols"],
            *(f"{s} (from {v})" for s, v in outcome["future_abi3_objects"].items()),
        ]
        if symbols:
            name = next(
                (name for name in contents.names if f"/{name}".endswith(f"/{module['name']}")), module["name"]
            )
            yield Finding("abi3-symbol", name, f"it uses {', '.join(sorted(symbols)[:6])}")
