"""Checking that the tests really tested the wheel, from its files, the installed packages and the probe's reports.

The tests must pass, and must take the project's code from the wheel. Only their helpers may come from the source.
"""

from __future__ import annotations

import collections
import contextlib
import importlib.metadata
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.audit import contents
from wheelyard.audit.findings import Finding
from wheelyard.audit.python_code import is_module_name
from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.project.ownership import Ownership
from wheelyard.project.source import SourceTree
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.executors.executor import Sandbox
from wheelyard.verify.requirements import WheelRequirements

# A plain `.so` in a package is as likely a library as a module, so only these suffixes count.
_EXTENSION_MODULE = re.compile(
    r"([\w/]+)(?:\.(?:(?:cpython-|cp3|pypy3|graalpy)[\w-]+|abi3t?)\.(?:so|pyd)|\.pyd)"
)
_TOP_LEVEL_EXTENSION = re.compile(r"(?!lib)(\w+)\.so")
PYTEST_PLUGIN = "wheelyard_probe"
_FAILURES = {
    "failed": "{} failed",
    "error": "{} ended in an error",
    "unfinished": "the runner stopped before the end",
}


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
            sorted(filter(is_module_name, top_level)), sorted(filter(is_module_name, extensions)), paths
        )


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


def unneeded_distributions(
    site_packages: Path, wheel: WheelRequirements, wanted: Iterable[Requirement]
) -> list[str]:
    """Return the installed distributions that `wanted` needs neither directly nor indirectly, except the wheel."""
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


def _requirements(distribution: importlib.metadata.Distribution) -> Iterator[Requirement]:
    for line in distribution.requires or ():
        with contextlib.suppress(InvalidRequirement):  # uv accepts some invalid lines in old releases
            yield Requirement(line)


def install_probe(site_packages: Path) -> None:
    files.copy(Path(__file__).with_name("probe.py"), site_packages / f"{PYTEST_PLUGIN}.py")
    files.write_text(site_packages / f"{PYTEST_PLUGIN}.pth", f"import {PYTEST_PLUGIN}\n")


@contextlib.contextmanager
def watching(sandbox: Sandbox, packages: Sequence[str], sources: Sequence[str]) -> Iterator[Observations]:
    """Turn the probe on within the block. The yielded observations are filled in when the block ends.

    `packages` are the wheel's top-level names. `sources` are the folders of the source and of its copies.
    """
    settings_file = sandbox.site_packages / f"{PYTEST_PLUGIN}.json"
    seen = Observations()
    with sandbox.scratch() as reports:
        settings = {"packages": packages, "sources": sources, "reports": sandbox.path(reports)}
        files.write_json(settings_file, settings)
        try:
            yield seen
        finally:
            files.remove(settings_file)
            for report in sorted(reports.glob("*.json")):
                seen.add(report)


@dataclass
class Observations:
    """What the probe saw, in all the Python processes of a command."""

    tally: collections.Counter[str] = field(default_factory=collections.Counter)
    imported_wheel: bool = False
    installed: list[str] = field(default_factory=list)
    """The files that were imported from the wheel's packages."""
    from_source: dict[str, str] = field(default_factory=dict)
    """The module's name for each file that was imported from the source."""
    elsewhere: list[str] = field(default_factory=list)
    """Files outside site-packages that were imported under one of the wheel's top-level names."""
    test_files: set[str] = field(default_factory=set)
    files_that_ran: set[str] = field(default_factory=set)
    wanted: dict[str, str] = field(default_factory=dict)
    """For each file of tests with a skip, a package that it asked for and that is not installed."""

    def add(self, report_file: Path) -> None:
        report = files.read_state(report_file)
        self.tally.update(report["counts"])
        self.imported_wheel |= report["imported"]
        self.installed += report["installed"]
        self.from_source |= report["from_source"]
        self.elsewhere += report["elsewhere"]
        self.test_files.update(filter(None, report["test_files"]))
        self.files_that_ran.update(report["files_that_ran"])
        self.wanted |= report["wanted"]

    def skipped_for_want_of_packages(self) -> Iterator[Finding]:
        for file, package in sorted(self.wanted.items()):
            if file not in self.files_that_ran:
                yield Finding("skipped-tests", file, f"none of its tests ran, for want of {package}")

    @property
    def counts(self) -> dict[str, int]:
        """The number of tests with each outcome. The dict is empty if neither pytest nor unittest ran."""
        shown = {name: count for name, count in sorted(self.tally.items()) if count or name == "passed"}
        shown.pop("unfinished", None)  # this counts runs of the test runner, not tests
        return shown

    def require_passing_tests(self, packages: Sequence[str]) -> None:
        """Raise unless tests passed against the installed wheel. Call this after a command that exited with 0."""
        if failures := [
            text.format(self.tally[name]) for name, text in _FAILURES.items() if self.tally[name]
        ]:
            raise WheelyardError(
                f"the tests failed, though their command exited with 0: {', '.join(failures)}",
                "See the log, and have the command pass its runner's exit code on.",
            )
        if self.elsewhere:
            raise WheelyardError(
                f"the tests imported {self.elsewhere[0]}, not the installed wheel",
                "Do not load the package by its path. For tests within it, use `pytest --pyargs`, or pytest's usual import mode.",
            )
        if self.counts.get("passed") == 0:
            raise WheelyardError("no test passed: none ran, or all were skipped", "Check `verify.command`.")
        if packages and not self.imported_wheel:
            raise WheelyardError(
                f"the test command never imported {packages[0]}",
                "Have `verify.command` run real tests, with the environment's `python`.",
            )

    def require_no_code_from_source(self, ownership: Ownership, tree: SourceTree, project: Path) -> None:
        """Raise if the tests imported the project's code from the source. Files that they generated do not count."""
        project_folder = project.relative_to(tree.root).as_posix()

        def from_project(path: str) -> str:
            return posixpath.relpath(f"/{path}", f"/{project_folder}")

        test_files = set(map(from_project, self.test_files))
        for path, module in sorted(self.from_source.items()):
            if path in tree.files and ownership.is_own_code(module, from_project(path), test_files, project):
                raise WheelyardError(
                    f"the tests imported {module} from the source's {path}, and not from the wheel",
                    "Put it in the wheel, and have the tests take it from there, as `pytest --pyargs` does. "
                    "If it is only for the tests, list it in `verify.helpers`.",
                )
