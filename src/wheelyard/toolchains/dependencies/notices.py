"""Find the version and the licence of each kind of native dependency."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from wheelyard.base import files
from wheelyard.project.config import Dependency
from wheelyard.records.record import PinnedDependency
from wheelyard.toolchains import components
from wheelyard.toolchains.components import Component

_FOLDER = ".notices"
"""The folder in a prefix that keeps a dependency's notices, since its unpacked archive is deleted."""
_COMPILED_IN = re.compile(r"(Library/)?(include/.*|lib/.*\.(a|lib))")


def keep(unpacked: Path, prefix: Path, build_tree: Path | None = None) -> None:
    """Save the licences and the version of an unpacked archive in the prefix that is made from it."""
    for path in components.license_files(unpacked):
        files.copy(path, prefix / _FOLDER / "licenses" / path.relative_to(unpacked))
    facts = {}
    if build_tree:
        cache = (build_tree / "CMakeCache.txt").read_text("utf-8", "replace")
        facts["version"] = "".join(re.findall(r"(?m)^CMAKE_PROJECT_VERSION:\w+=(.+)", cache))
    for nuspec in unpacked.glob("*.nuspec"):
        facts["license"] = ElementTree.parse(nuspec).findtext(
            "{*}metadata/{*}license[@type='expression']", ""
        )
    files.write_json(prefix / _FOLDER / "facts.json", facts)


def components_of(
    name: str, dependency: Dependency, pinned: PinnedDependency, prefix: Path
) -> list[Component]:
    """Return a dependency's components. No build says which headers it read, so any with headers counts as linked."""
    if dependency.conda:
        return _conda_components(dependency, prefix.parent if prefix.name == "Library" else prefix)
    facts = files.read_state(prefix / _FOLDER / "facts.json")
    paths = list(files.sizes(prefix))
    in_file_name = re.search(r"\d+(\.\d+)+", os.path.basename(dependency.source or dependency.archive))  # noqa: PTH119
    version = (
        pinned.get("version")
        or dependency.version
        or facts.get("version")
        or (in_file_name and in_file_name[0])
    )
    component = Component(
        name=dependency.nuget or name,
        version=version or "",
        license=dependency.license or facts.get("license", ""),
        license_files=components.license_files(prefix / _FOLDER),
        purl=f"pkg:nuget/{dependency.nuget}@{version}" if dependency.nuget else "",
        sha256=pinned["sha256"],
        libraries=components.shared_libraries(paths),
        linked=any(map(_COMPILED_IN.fullmatch, paths)),
    )
    return [component]


def _conda_components(dependency: Dependency, prefix: Path) -> list[Component]:
    """Return a conda prefix's components. An indirect dependency counts as linked only if it has no shared library."""
    named = {re.split(r"[^\w.+-]", spec)[0] for spec in dependency.conda}
    found = []
    for name, package in components.conda_packages(prefix).items():
        is_compiled_in = any(map(_COMPILED_IN.fullmatch, package.paths))
        may_be_used = name in named or not package.component.libraries
        found.append(replace(package.component, linked=is_compiled_in and may_be_used))
    return found
