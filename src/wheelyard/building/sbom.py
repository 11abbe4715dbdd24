"""Record which toolchain parts and native dependencies a wheel holds, as a CycloneDX SBOM and licence files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import wheelyard
from wheelyard.audit import binaries, contents
from wheelyard.base import files
from wheelyard.toolchains.components import Component

LICENSES = "licenses/third-party"


def add(folder: Path, candidates: Iterable[Component]) -> None:
    """Add an SBOM and licence files to an unpacked wheel, for each of the `candidates` that the wheel holds.

    The SBOM has no time and no serial number, so equal builds give equal bytes.
    """
    (info_folder,) = folder.glob("*.dist-info")
    name, _, version = info_folder.stem.partition("-")
    binary_files = [path for path in sorted(files.sizes(folder)) if _is_binary(folder / path)]
    listed: dict[str, dict[str, Any]] = {}
    copied: dict[str, str] = {}
    unclaimed = list(binary_files)
    candidates = list(candidates)
    marks = _marks_in([folder / path for path in binary_files], candidates)
    for component in candidates:
        bundled = [path for path in unclaimed if _is_library_of(path, component)]
        unclaimed = [path for path in unclaimed if path not in bundled]
        if bundled or component.linked or marks.intersection(component.marks):
            licenses = _copy_licenses(component, info_folder, copied)
            entry = _describe(component, bundled, licenses)
            listed.setdefault(entry["bom-ref"], entry)

    own = f"pkg:pypi/{name.replace('_', '-').lower()}@{version.replace('+', '%2B')}"
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {
                "components": [{"type": "application", "name": "wheelyard", "version": wheelyard.__version__}]
            },
            "component": {"type": "library", "bom-ref": own, "name": name, "version": version, "purl": own},
        },
        "components": [listed[reference] for reference in sorted(listed)],
        "dependencies": [{"ref": own, "dependsOn": sorted(listed)}],
    }
    files.write_json(info_folder / contents.SBOM, document, indent=1)


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return binaries.parser_for(file.read(binaries.HEAD_SIZE)) is not None


def _marks_in(paths: Iterable[Path], components: Iterable[Component]) -> set[bytes]:
    wanted = {mark for component in components for mark in component.marks}
    return {mark for path in paths for mark in files.found_in(path, wanted)}


def _is_library_of(path: str, component: Component) -> bool:
    name = path.rpartition("/")[2]
    return name in component.libraries or contents.name_before_repair(name) in component.libraries


def _copy_licenses(component: Component, info_folder: Path, copied: dict[str, str]) -> list[str]:
    """Copy a component's licence files into `.dist-info`, and return their paths there.

    Each text is copied once: `copied` maps the hash of each earlier text to its path.
    """
    sources = component.license_files
    has_twins = len({path.name for path in sources}) < len(sources)
    names = []
    for path in sources:
        sha256 = files.sha256(path)
        if sha256 not in copied:
            name = path.relative_to(os.path.commonpath(sources)).as_posix() if has_twins else path.name
            copied[sha256] = f"{LICENSES}/{component.name}/{name}"
            files.copy(path, info_folder / copied[sha256])
        names.append(copied[sha256])
    return list(dict.fromkeys(names))


def _describe(component: Component, bundled: list[str], licenses: list[str]) -> dict[str, Any]:
    properties = [("wheelyard:bundled-file", path) for path in bundled]
    properties += [("wheelyard:license-file", path) for path in licenses]
    if component.commit:
        properties.append(("wheelyard:commit", component.commit))
    entry = {
        "type": "library",
        "bom-ref": component.purl or f"{component.name}@{component.version}",
        "name": component.name,
        "version": component.version,
        "purl": component.purl,
        "hashes": [{"alg": algorithm, "content": value} for algorithm, value in component.hashes.items()],
        "licenses": _licenses(component.license),
        "properties": [{"name": name, "value": value} for name, value in properties],
    }
    return {name: value for name, value in entry.items() if value}


def _licenses(text: str) -> list[dict[str, Any]]:
    from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

    if not text:
        return []
    try:
        return [{"expression": canonicalize_license_expression(text)}]
    except InvalidLicenseExpression:
        return [{"license": {"name": text}}]
