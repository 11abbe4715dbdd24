"""Evidence that tests really tested the wheel: what the wheel holds, and what is installed beside it."""

from __future__ import annotations

import contextlib
import importlib.metadata
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.audit import contents
from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.requirements import WheelRequirements

# A plain `.so` in a package is as likely a library as a module, so only these suffixes count.
_EXTENSION_MODULE = re.compile(
    r"([\w/]+)(?:\.(?:(?:cpython-|cp3|pypy3|graalpy)[\w-]+|abi3t?)\.(?:so|pyd)|\.pyd)"
)
_TOP_LEVEL_EXTENSION = re.compile(r"(?!lib)(\w+)\.so")


@dataclass(frozen=True)
class Importable:
    """The packages and modules that a wheel provides."""

    top_level: list[str]
    extension_modules: list[str]
    files: frozenset[str] = field(default=frozenset(), compare=False)
    """The installed path of every file in the wheel."""

    @classmethod
    def of(cls, wheel: Path) -> Importable:
        top_level, extensions = set(), set()
        paths = frozenset(map(contents.installed_path, contents.read_metadata(wheel).names))
        for path in paths:
            if match := _EXTENSION_MODULE.fullmatch(path):
                extensions.add(match[1].replace("/", "."))
                top_level.add(match[1].partition("/")[0])
            elif match := _TOP_LEVEL_EXTENSION.fullmatch(path):
                top_level.add(match[1])
            elif path.endswith(".py"):
                top_level.add(path.partition("/")[0].removesuffix(".py"))
        return cls(
            sorted(filter(_is_module_name, top_level)), sorted(filter(_is_module_name, extensions)), paths
        )


def module_name(path: str) -> str:
    """Return the name that imports an installed file, or an empty string if no name does."""
    *packages, file = path.split("/")
    stem = file.partition(".")[0]
    name = ".".join(packages if stem == "__init__" else [*packages, stem])
    return name if _is_module_name(name) else ""


def installed_versions(site_packages: Path) -> dict[str, str]:
    versions = {}
    for path in site_packages.glob("*.dist-info"):
        name, _, version = path.stem.rpartition("-")
        versions[str(canonicalize_name(name))] = version
    return dict(sorted(versions.items()))


def installation_fingerprint(site_packages: Path, wheel: Path) -> list[str]:
    """Return the hashes of the wheel's RECORD and direct_url.json, which change if the project is reinstalled."""
    name = canonicalize_name(wheel.name.partition("-")[0])
    notes = sorted(
        [*site_packages.glob("*.dist-info/RECORD"), *site_packages.glob("*.dist-info/direct_url.json")]
    )
    return [
        files.sha256(path) for path in notes if canonicalize_name(path.parent.name.partition("-")[0]) == name
    ]


def require_versions(under_test: Sequence[str], installed: Mapping[str, str]) -> None:
    """Raise unless each pinned version in `under_test` is the installed version."""
    for name, version in uv.versions(under_test).items():
        is_address = "/" in version
        if not is_address and canonicalize_version(installed.get(name, "")) != canonicalize_version(version):
            raise WheelyardError(
                f"{name} {version} is under test, but {installed.get(name, 'none')} is installed",
                "Do not install packages in `verify.command` or `before-test`.",
            )


def unneeded(site_packages: Path, wheel: WheelRequirements, wanted: Iterable[Requirement]) -> list[str]:
    """Return the installed distributions that `wanted` would not bring, apart from the wheel itself."""
    installed = {
        canonicalize_name(path.stem.rpartition("-")[0]): importlib.metadata.Distribution.at(path)
        for path in site_packages.glob("*.dist-info")
    }
    needed: set[tuple[str, frozenset[str]]] = set()
    pending = list(wanted)
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        if name in installed and (name, frozenset(requirement.extras)) not in needed:
            needed.add((name, frozenset(requirement.extras)))
            pending += wheel.applying(_requirements(installed[name]), requirement.extras)
    return sorted(installed.keys() - {name for name, _ in needed} - wheel.own_names)


def modules_left_out(importable: Importable, source_files: Iterable[str]) -> list[str]:
    """Return the Python files that the source has in one of the wheel's packages, but that the wheel lacks."""
    by_prefix: dict[str, list[str]] = {}
    for path in (path for path in source_files if path.endswith(".py")):
        parts = path.split("/")
        for depth, folder in enumerate(parts[:-1]):
            if folder in importable.top_level:
                by_prefix.setdefault("/".join(parts[:depth]), []).append("/".join(parts[depth:]))
    # A folder of the same name that shares no file with the wheel is not its package.
    packages = [paths for paths in by_prefix.values() if not importable.files.isdisjoint(paths)]
    offered = {"", *map(module_name, importable.files)}  # a module may have been compiled
    return sorted({path for paths in packages for path in paths if module_name(path) not in offered})


def _is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _requirements(distribution: importlib.metadata.Distribution) -> Iterator[Requirement]:
    for line in distribution.requires or ():
        with contextlib.suppress(InvalidRequirement):  # uv accepts some invalid lines in old releases
            yield Requirement(line)
