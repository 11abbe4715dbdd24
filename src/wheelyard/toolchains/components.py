"""TODO."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files

# WAS Third-party code that a toolchain or a native dependency can put in a wheel.


@dataclass(frozen=True, kw_only=True)
class Component:
    """A wheel holds it if it bundles one of its `libraries`, or if it is `linked` or one of its `marks` is there."""

    name: str
    version: str = ""
    license: str = ""
    """As its package names it, which is mostly an SPDX expression."""
    license_files: Sequence[Path] = ()
    purl: str = ""
    sha256: str = ""
    libraries: Collection[str] = ()
    """The file names of its shared libraries."""
    linked: bool = False
    """Whether any build with it is taken to compile some of it in."""
    marks: Sequence[bytes] = ()
    """Texts that a binary has if some of it is linked in."""


# WAS Reading what installed packages say of their libraries and licences.


ABOUT = "conda-meta/about"
"""Within a conda prefix: a folder for each package, with its `index.json` and its `licenses`."""
_SHARED_LIBRARY = re.compile(r".*\.(so(\.[\w.]+)?|dylib|dll)", re.IGNORECASE)
_LICENSE_FILE = re.compile(
    r"(licen[cs]e|copying|copyright|notice|third.?party.?notices)s?([-._].*)?", re.IGNORECASE
)


@dataclass(frozen=True)
class CondaPackage:
    """One that is installed in a prefix."""

    component: Component
    paths: Sequence[str]


def shared_libraries(paths: Collection[str]) -> set[str]:
    """The file names of those among some paths."""
    return {path.rpartition("/")[2] for path in paths if _SHARED_LIBRARY.fullmatch(path)}


def license_files(folder: Path) -> list[Path]:
    """Those at the top of a folder, and all that are in a folder of licences there."""
    found = []
    for path in sorted(folder.glob("*")):
        if _LICENSE_FILE.fullmatch(path.name):
            found += [path / name for name in sorted(files.sizes(path))] if path.is_dir() else [path]
    return found


def conda_packages(prefix: Path) -> dict[str, CondaPackage]:
    """By their names."""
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
            sha256=record["sha256"],
            libraries=shared_libraries(paths),
        )
        packages[name] = CondaPackage(component, paths)
    return packages
