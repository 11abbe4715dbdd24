"""Describe the third-party code that a toolchain or a native dependency can put in a wheel, and its licences."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.agent.notices import license_files
from wheelyard.base import files

ABOUT = "conda-meta/about"
"""The folder in a conda prefix where wheelyard keeps each package's `index.json` and `licenses`."""
_SHARED_LIBRARY = re.compile(r".*\.(so(\.[\w.]+)?|dylib|dll)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Component:
    """A piece of third-party code, for a wheel's SBOM and licence files.

    A wheel holds the component if it is `linked`, or if the wheel has one of its `libraries` or `marks`.
    """

    name: str
    version: str = ""
    license: str = ""
    """The licence as the component's package names it, which is usually an SPDX expression."""
    license_files: Sequence[Path] = ()
    purl: str = ""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """The hashes of the component's download, by CycloneDX's names for their algorithms."""
    commit: str = ""
    libraries: Collection[str] = ()
    """The file names of the component's shared libraries, and of any programs that a wheel may carry."""
    linked: bool = False
    """Whether every build that uses the component is assumed to compile some of it in."""
    marks: Sequence[bytes] = ()
    """Byte strings that show in a binary that has the component linked in."""


@dataclass(frozen=True)
class CondaPackage:
    """A package that is installed in a conda prefix, and the paths of its files."""

    component: Component
    paths: Sequence[str]


def shared_libraries(paths: Collection[str]) -> set[str]:
    """Return the file names of the shared libraries among some paths."""
    return {path.rpartition("/")[2] for path in paths if _SHARED_LIBRARY.fullmatch(path)}


def conda_packages(prefix: Path) -> dict[str, CondaPackage]:
    """Return the packages that are installed in a conda prefix, by name."""
    packages = {}
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        name, version, paths = record["name"], record["version"], record["files"]
        about = prefix / ABOUT / name
        in_prefix = [prefix / path for path in sorted(paths) if path.startswith("share/licenses/")]
        component = Component(
            name=name,
            version=version,
            license=files.read_state(about / "index.json").get("license") or "",
            license_files=license_files(about) or in_prefix,
            purl=f"pkg:conda/{name}@{version}?build={record['build']}&channel=conda-forge&subdir={record['subdir']}",
            hashes={"SHA-256": record["sha256"]},
            libraries=shared_libraries(paths),
        )
        packages[name] = CondaPackage(component, paths)
    return packages
