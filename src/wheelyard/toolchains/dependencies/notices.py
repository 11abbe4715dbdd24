"""Find the version and the licence of each native dependency, whether it is declared or FetchContent fetched it.

No build says which of a dependency's files went into the wheel. So each counts as linked, unless it is only a tool.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from wheelyard.agent import notices
from wheelyard.base import files
from wheelyard.project.config import Dependency
from wheelyard.records.record import PinnedDependency
from wheelyard.toolchains import components
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.worktree import WorkTree

_FOLDER = ".notices"
"""The folder in a prefix that keeps a dependency's notices, since its unpacked archive is deleted."""
_COMPILED_IN = re.compile(r"(Library/)?(include/.*|lib/.*\.(a|lib))")
_PROGRAM = re.compile(r"(Library/)?(bin|libexec)/.*")
# What a tool has beside its programs. The hidden files are wheelyard's own.
_BESIDE_A_TOOL = re.compile(
    rf"(?i)(Library/)?(share|doc|man)/.*|\..*|readme[^/]*|{notices.LICENSE_FILE.pattern}"
)
# CMake's names for hash algorithms, and CycloneDX's.
_ALGORITHMS = {
    "MD5": "MD5",
    **{f"SHA{size}": f"SHA-{size}" for size in (1, 256, 384, 512)},
    **{f"SHA3_{size}": f"SHA3-{size}" for size in (256, 384, 512)},
}


def keep(unpacked: Path, prefix: Path, built_in: WorkTree | None = None) -> None:
    """Save the notices of an unpacked archive, and of whatever its build fetched, in the prefix that is made from it."""
    facts = {}
    if built_in:
        facts["version"] = built_in.cached("CMAKE_PROJECT_VERSION")
        for folder in built_in.folder.glob(notices.FETCHED):
            shutil.copytree(folder, prefix / _FOLDER / notices.FETCHED)
    for nuspec in unpacked.glob("*.nuspec"):
        facts["license"] = ElementTree.parse(nuspec).findtext(
            "{*}metadata/{*}license[@type='expression']", ""
        )
    notices.keep(unpacked, prefix / _FOLDER, facts)


def components_of(
    name: str, dependency: Dependency, pinned: PinnedDependency, prefix: Path
) -> list[Component]:
    """Return a declared dependency's components."""
    if dependency.conda:
        return _conda_components(dependency, prefix.parent if prefix.name == "Library" else prefix)
    facts = files.read_state(prefix / _FOLDER / notices.FACTS)
    file_name = (dependency.source or dependency.archive).rpartition("/")[2]
    version = pinned.get("version") or dependency.version or facts.get("version") or _version_in(file_name)
    component = Component(
        name=dependency.nuget or name,
        version=version,
        license=dependency.license or facts.get("license", ""),
        license_files=notices.license_files(prefix / _FOLDER),
        purl=f"pkg:nuget/{dependency.nuget}@{version}" if dependency.nuget else "",
        hashes={"SHA-256": pinned["sha256"]},
    )
    component = _with_files(component, files.sizes(prefix))
    also_fetched = [
        replace(item, linked=item.linked and component.linked) for item in fetched(prefix / _FOLDER)
    ]
    return [component, *also_fetched]


def fetched(job_folder: Path) -> list[Component]:
    """Return a component for each piece of content that FetchContent fetched in a job."""
    found = []
    for folder in sorted((job_folder / notices.FETCHED).glob("*")):
        facts = files.read_state(folder / notices.FACTS)
        algorithm, _, value = facts["hash"].partition("=")
        component = Component(
            name=facts["name"],
            version=_version_in(facts["label"]) or facts["commit"],
            license_files=notices.license_files(folder),
            hashes={_ALGORITHMS[algorithm]: value.lower()} if algorithm in _ALGORITHMS else {},
            commit=facts["commit"],
        )
        found.append(_with_files(component, facts["paths"]))
    return found


def _version_in(text: str) -> str:
    match = re.search(r"\d+(\.\d+)+", text)
    return match[0] if match else ""


def _with_files(component: Component, paths: Collection[str]) -> Component:
    """Mark a component as linked unless its files are only a tool's. A wheel holds a tool if it has one of the programs."""
    programs = set(filter(_PROGRAM.fullmatch, paths))
    libraries = components.shared_libraries(paths)
    others = [path for path in paths if path not in programs and not _BESIDE_A_TOOL.fullmatch(path)]
    is_only_a_tool = bool(programs) and not libraries and not others
    names = {path.rpartition("/")[2] for path in programs}
    return replace(component, libraries=libraries | names, linked=not is_only_a_tool)


def _conda_components(dependency: Dependency, prefix: Path) -> list[Component]:
    """Return a conda prefix's components. An indirect dependency counts as linked only if it is all headers and archives."""
    named = set(map(conda.spec_name, dependency.conda))
    found = []
    for name, package in components.conda_packages(prefix).items():
        if name in named:
            found.append(_with_files(package.component, package.paths))
        else:
            is_compiled_in = any(map(_COMPILED_IN.fullmatch, package.paths))
            found.append(
                replace(package.component, linked=is_compiled_in and not package.component.libraries)
            )
    return found
