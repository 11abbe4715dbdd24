"""Whom a project's last release serves, going by the names of its wheels on the user's package index."""

from __future__ import annotations

import ast
import contextlib
import email.parser
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from wheelyard.base import files, terminal
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.project import git, pyproject
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import DEFAULT_PYTHONS, Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import package_sources

_OLDEST = Python(8)
_NEWEST_DEFAULT = Python.parse(DEFAULT_PYTHONS[-1])


class UnknownError(Exception):
    """There is no release to start from. The message says why, and follows the word "since"."""


@dataclass(frozen=True)
class ReleasedWheel:
    name: str
    pythons: list[Python]
    """The Pythons that the wheel serves, among those that wheelyard can name."""
    platforms: list[Platform]
    """The wheel's tags that wheelyard can build for, oldest first. They all have one target."""


@dataclass(frozen=True)
class Release:
    name: str
    version: Version
    wheels: list[ReleasedWheel]


def read(project: Project) -> Release:
    """Return the project's last release, or raise `UnknownError`."""
    from wheelyard.base import index

    name = _name(project)
    if not name:
        raise UnknownError("only a build can tell the project's name")
    try:
        with terminal.activity("index") as activity:
            activity.step(f"reading the releases of {name}")
            offered = package_sources.user_sources().offered_files(name)
    except WheelyardError as error:
        raise UnknownError(f"wheelyard {error.message}") from None
    by_version: dict[Version, list[str]] = {}
    for file_name in offered:
        with contextlib.suppress(InvalidWheelFilename):
            owner, version, _, _ = parse_wheel_filename(file_name)
            if owner == canonicalize_name(name):
                by_version.setdefault(version, []).append(file_name)
    last = index.last_version(by_version, _own_version(project) or _tagged_version(project, by_version))
    if not last or all(file_name.endswith("-any.whl") for file_name in by_version[last]):
        raise UnknownError(f"the index has no release of {name} with compiled wheels")
    wheels = [
        ReleasedWheel(item, sorted(set(_pythons(item))), _platforms(item))
        for item in sorted(by_version[last])
    ]
    return Release(name, last, wheels)


def _pythons(wheel_name: str) -> Iterator[Python]:
    for tag in parse_wheel_filename(wheel_name)[3]:
        match = re.fullmatch(r"(cp|pp|graalpy|py)3(\d*)", tag.interpreter)
        if not match:
            continue
        minor = int(match[2] or 0)
        if tag.abi.startswith("abi3") or match[1] == "py":
            newest = max(minor, _NEWEST_DEFAULT.minor)
            yield from map(Python, range(max(minor, _OLDEST.minor), newest + 1))
        elif minor >= _OLDEST.minor:
            prefix = {"cp": "", "pp": "pypy", "graalpy": "graalpy"}[match[1]]
            yield Python.parse(f"{prefix}3.{minor}{'t' if tag.abi.endswith('t') else ''}")


def _platforms(wheel_name: str) -> list[Platform]:
    found = set()
    for tag in parse_wheel_filename(wheel_name)[3]:
        with contextlib.suppress(ConfigError):
            found.add(Platform.parse(tag.platform))
    # A universal2 wheel may have the tag of each half too, and a static one both manylinux's and musllinux's.
    target = min((item.target for item in found), key=lambda item: (not item.slices, item.libc), default=None)
    return sorted((item for item in found if item.target == target), key=lambda item: item.version)


def _sdist_header(project: Project, name: str) -> str:
    path = project.root / "PKG-INFO"
    return (
        email.parser.HeaderParser().parsestr(files.read_user_text(path))[name] or "" if path.is_file() else ""
    )


def _own_version(project: Project) -> Version | None:
    try:
        return Version(project.static_version or _sdist_header(project, "Version"))
    except InvalidVersion:
        return None


def _tagged_version(project: Project, released: Collection[Version]) -> Version | None:
    """Return the release that a tag of the checked-out commit names, if any does."""
    for tag in git.ask(project.root, "tag", "--points-at=HEAD").split():
        with contextlib.suppress(InvalidVersion):
            if (version := Version(re.sub(r"^\D+", "", tag))) in released:
                return version
    return None


def _name(project: Project) -> str:
    return project.name or _sdist_header(project, "Name") or _name_in_setup_py(project)


def _name_in_setup_py(project: Project) -> str:
    """Return the name that setup.py passes by a variable, if it assigns that variable only once."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        source = (project.root / "setup.py").read_bytes()
        call = pyproject.setup_call(source)
        given = [ast.unparse(item.value) for item in (call.keywords if call else ()) if item.arg == "name"]
        values = [
            node.value
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in given
        ]
        if len(values) == 1:
            return str(ast.literal_eval(values[0]))
    return ""
