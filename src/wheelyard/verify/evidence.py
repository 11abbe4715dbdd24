"""What shows that tests really tested the wheel: what is in it, what is installed, and what the probe saw."""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.audit import contents
from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.toolchains.pinned import uv

# A plain `.so` in a package is as likely a library as a module, so only these suffixes count.
_EXTENSION_MODULE = re.compile(r"([\w/]+)(?:\.(?:cpython-[\w-]+|cp3[\w-]+|abi3)\.(?:so|pyd)|\.pyd)")
_TOP_LEVEL_EXTENSION = re.compile(r"(?!lib)(\w+)\.so")


@dataclass(frozen=True)
class Importable:
    """What a wheel offers to import."""

    top_level: list[str]
    extension_modules: list[str]

    @classmethod
    def of(cls, wheel: Path) -> Importable:
        top_level, extensions = set(), set()
        for member in contents.read_metadata(wheel).names:
            path = contents.installed_path(member)
            if match := _EXTENSION_MODULE.fullmatch(path):
                extensions.add(match[1].replace("/", "."))
                top_level.add(match[1].partition("/")[0])
            elif match := _TOP_LEVEL_EXTENSION.fullmatch(path):
                top_level.add(match[1])
            elif path.endswith(".py"):
                top_level.add(path.partition("/")[0].removesuffix(".py"))
        return cls(sorted(filter(_is_module_name, top_level)), sorted(filter(_is_module_name, extensions)))


def _is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def installed_versions(site_packages: Path) -> dict[str, str]:
    versions = {}
    for path in site_packages.glob("*.dist-info"):
        name, _, version = path.stem.rpartition("-")
        versions[str(canonicalize_name(name))] = version
    return dict(sorted(versions.items()))


def installation_fingerprint(site_packages: Path, wheel: Path) -> list[str]:
    """The hashes of the installer's notes on the wheel, which change if anything installs the project anew."""
    name = canonicalize_name(wheel.name.partition("-")[0])
    notes = sorted(
        [*site_packages.glob("*.dist-info/RECORD"), *site_packages.glob("*.dist-info/direct_url.json")]
    )
    return [
        files.sha256(path) for path in notes if canonicalize_name(path.parent.name.partition("-")[0]) == name
    ]


def require_versions(under_test: Sequence[str], installed: Mapping[str, str]) -> None:
    for name, version in uv.versions(under_test).items():
        is_address = "/" in version
        if not is_address and canonicalize_version(installed.get(name, "")) != canonicalize_version(version):
            raise WheelyardError(
                f"{name} {version} is under test, but {installed.get(name, 'none')} is installed",
                "Do not install packages in `verify.command` or `before-test`.",
            )


def install_probe(site_packages: Path) -> None:
    files.copy(Path(__file__).with_name("probe.py"), site_packages / "wheelyard_probe.py")
    files.write_text(site_packages / "wheelyard_probe.pth", "import wheelyard_probe\n")


@dataclass(frozen=True)
class Observations:
    """What the probe saw, in all the Python processes of a test command."""

    counts: dict[str, int]
    """Tests by outcome. It is empty if no runner that the probe knows has run."""
    imported_wheel: bool
    imported_elsewhere: list[str]
    """Files outside site-packages that were imported under one of the wheel's names."""

    @classmethod
    def read(cls, folder: Path) -> Observations:
        reports = [files.read_state(path) for path in folder.iterdir()]
        counts: collections.Counter[str] = collections.Counter()
        for report in reports:
            counts.update(report.get("counts", {}))
        return cls(
            counts=dict(sorted(counts.items())),
            imported_wheel=any(report.get("imported") for report in reports),
            imported_elsewhere=[path for report in reports for path in report.get("elsewhere", [])],
        )

    def require_real_tests(self, packages: Sequence[str]) -> None:
        if self.imported_elsewhere:
            raise WheelyardError(
                f"the tests imported {self.imported_elsewhere[0]}, not the installed wheel",
                "Do not load the package by its path.",
            )
        if self.counts.get("passed") == 0:
            raise WheelyardError("no test passed: none ran, or all were skipped", "Check `verify.command`.")
        if packages and not self.imported_wheel:
            raise WheelyardError(
                f"the test command never imported {packages[0]}",
                "Have `verify.command` run real tests, with the environment's `python`.",
            )
