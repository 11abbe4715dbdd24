"""Reading requirements: a wheel's own for one Python and platform, requirements files, and dependency groups."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging import dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.audit import contents, metadata
from wheelyard.base import files, host, shell, terminal
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform

_FOR_DEVELOPERS = re.compile(
    r"(test(s|ing)?|dev(el(op(ment)?)?)?|docs?|lint|typing|ci|cov(erage)?|bench\w*)(-.+)?"
)
_IMPLEMENTATIONS = {"cpython": "CPython", "pypy": "PyPy", "graalpy": "GraalVM"}
_OPTION = re.compile(r"(--[\w-]+|-\w)[= ]?\s*(.*)")
_FILES = ("-r", "--requirement")
_CONSTRAINTS = ("-c", "--constraint")
_INDEXES = ("-i", "--index-url", "--extra-index-url")
_LINKS = ("-f", "--find-links")
_BINARY = ("--only-binary", "--no-binary")
_TAKE_A_VALUE = (*_FILES, *_CONSTRAINTS, *_INDEXES, *_LINKS, *_BINARY)
# In a new environment, these options of pip's do not change which releases the tests can run with.
_WITHOUT_EFFECT = (
    *("-U", "--upgrade", "--force-reinstall", "--prefer-binary", "--require-hashes"),
    *("-q", "--quiet", "-v", "--verbose", "--no-cache-dir", "--no-compile", "--disable-pip-version-check"),
)


@dataclass(frozen=True)
class WheelRequirements:
    """A wheel's `Requires-Dist` and extras, with the marker values of one Python and platform."""

    declared: list[Requirement]
    extras: list[str]
    own_names: frozenset[str]
    """The wheel's name and the project's, which differ for a nightly or a backend's `distribution`."""
    markers: Mapping[str, str]

    @classmethod
    def read(cls, wheel: Path, project_name: str, python: Python, platform: Platform) -> WheelRequirements:
        opened = contents.read_metadata(wheel)
        headers = opened.headers("METADATA")
        return cls(
            declared=metadata.requirements(opened),
            extras=[canonicalize_name(extra) for extra in headers.get_all("Provides-Extra", [])],
            own_names=frozenset(map(canonicalize_name, filter(None, (headers["Name"], project_name)))),
            markers=_marker_environment(python, platform),
        )

    def with_extras(self, extras: Iterable[str]) -> list[Requirement]:
        """Return the dependencies with the given extras. A requirement on the project itself only adds its extras."""
        chosen = set(extras)
        for extra in chosen:
            if canonicalize_name(extra) not in self.extras:
                remedy = (
                    f"Check `verify.extras` and `test-extras`. It has: {', '.join(self.extras) or 'none'}."
                )
                raise ConfigError(f'the wheel has no extra "{extra}"', remedy)
        while True:
            applying = self.applying(self.declared, chosen)
            implied = self.extras_named_in(applying)
            if implied <= chosen:
                return self.on_others(applying)
            chosen |= implied

    def for_users(self) -> list[Requirement]:
        """Return the dependencies with every extra, except extras for developers such as `test` and `docs`."""
        extras = [extra for extra in self.extras if not _FOR_DEVELOPERS.fullmatch(extra)]
        return self.on_others(self.applying(self.declared, extras))

    def names_for_users(self) -> set[str]:
        """Return the names of the dependencies that `for_users` gives, and of those for other systems with no extra."""
        anywhere = [item for item in self.declared if "extra" not in str(item.marker)]
        return set(map(canonical_name, [*self.for_users(), *self.on_others(anywhere)]))

    def applying(self, requirements: Iterable[Requirement], extras: Iterable[str] = ()) -> list[Requirement]:
        """Return the requirements whose markers hold for this Python and platform, with the markers removed."""
        environments = [{**self.markers, "extra": extra} for extra in ("", *extras)]
        found = []
        for requirement in requirements:
            if not requirement.marker or any(map(requirement.marker.evaluate, environments)):
                unconditional = copy.copy(requirement)
                unconditional.marker = None
                found.append(unconditional)
        return found

    def extras_named_in(self, requirements: Iterable[Requirement]) -> set[str]:
        """Return the wheel's own extras that any of `requirements` asks for, as in `PROJECT[test]`."""
        return {
            extra for item in requirements if canonical_name(item) in self.own_names for extra in item.extras
        }

    def on_others(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        """Return the requirements that are not on the project itself."""
        return [item for item in requirements if canonical_name(item) not in self.own_names]


@dataclass
class RequirementsFile:
    """The contents of a requirements file in pip's format, and of the files that it includes."""

    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    prereleases: bool = False
    binary_options: list[str] = field(default_factory=list)
    """Any `--only-binary` and `--no-binary`. They are for test requirements: a scenario installs only wheels."""
    with_dependencies: bool = True

    @classmethod
    def of_arguments(cls, words: Sequence[str], project: Project, own_name: str) -> RequirementsFile:
        """Read cibuildwheel's `test-requires`, which pip would get in the source's top folder.

        The project's own folder becomes a requirement on `own_name`.
        """
        top = project.source_root
        file = cls()
        remaining = iter(shell.fill(word, {"project": top, "package": project.root}) for word in words)
        for word in remaining:
            option, value = _split(word)
            folder, bracket, extras = word.partition("[")
            if option in _TAKE_A_VALUE:
                file._add_line(f"{option} {value or next(remaining, '')}", top, file.requirements, ())
            elif word == "--no-deps":
                file.with_dependencies = False
            elif option == "--group":
                file.requirements += dependency_group(project, value or next(remaining, ""))
            elif re.match(r"\.|/|\w:", folder) and (top / folder).resolve() == project.root.resolve():
                file.requirements.append(f"{own_name}{bracket}{extras}")
            else:
                file._add_line(word, top, file.requirements, ())
        return file

    @classmethod
    def read(cls, path: Path) -> RequirementsFile:
        file = cls()
        file._add(path, file.requirements, ())
        return file

    def _add(self, path: Path, lines: list[str], including: tuple[Path, ...]) -> None:
        """Read one file, adding its requirements to `lines`. `including` has the files that led to this file."""
        if path in including or not path.is_file():
            problem = "it includes itself" if path in including else "there is no such file"
            raise ConfigError(
                f"{terminal.short(path)}: {problem}", "Check the setting, or the -r line, that names it."
            )
        for line in _logical_lines(path):
            self._add_line(line, path.parent, lines, (*including, path))

    def _add_line(self, line: str, folder: Path, lines: list[str], including: tuple[Path, ...]) -> None:
        option, value = _split(line)
        if option in _FILES:
            self._add((folder / value).resolve(), lines, including)
        elif option in _CONSTRAINTS:
            self._add((folder / value).resolve(), self.constraints, including)
        elif option in _INDEXES:
            self.indexes.append(value)
        elif option in _LINKS:
            self.find_links.append(value if "://" in value else str(folder / value))
        elif option in _BINARY:
            self.binary_options += [f"{option}={name}" for name in value.split(",")]
        elif option == "--pre":
            self.prereleases = True
        elif option not in _WITHOUT_EFFECT:
            lines.append(_requirement(line, including))


def canonical_name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def dependency_group(project: Project, name: str) -> list[str]:
    """Return the requirements of a group in `[dependency-groups]`, and of the groups that it includes."""
    groups = project.table("dependency-groups")
    try:
        return list(dependency_groups.resolve_dependency_groups(groups, name))
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
    remedy = "List requirements and {include-group = NAME} tables."
    if isinstance(first, LookupError):
        remedy = suggest(name, groups)
    where = terminal.short(project.root / "pyproject.toml")
    raise ConfigError(f"{where}: dependency-groups.{name}: {str(first).splitlines()[0]}", remedy)


def _marker_environment(python: Python, platform: Platform) -> dict[str, str]:
    """Return the values of PEP 508's markers for a Python and platform."""
    is_windows = platform.system == "windows"
    return {
        "python_version": python.version,
        "python_full_version": f"{python.version}.99",
        "implementation_version": f"{python.version}.99",
        "implementation_name": python.implementation,
        "platform_python_implementation": _IMPLEMENTATIONS[python.implementation],
        "os_name": "nt" if is_windows else "posix",
        "sys_platform": {"linux": "linux", "macos": "darwin", "windows": "win32"}[platform.system],
        "platform_system": host.CMAKE_SYSTEM[platform.system],
        "platform_machine": _windows_machine(platform) if is_windows else platform.machine,
    }


def _windows_machine(platform: Platform) -> str:
    """Return `platform_machine` on Windows, where a 32-bit Python reports the 64-bit processor."""
    return Platform.of("windows", platform.target.wider_arch or platform.arch).machine.upper()


def _logical_lines(path: Path) -> Iterator[str]:
    """Yield a requirements file's lines, with continuations joined and without comments, hashes or blanks."""
    text = re.sub(r"\r\n?", "\n", files.read_user_text(path))
    text = re.sub(r"(?m)(^|\s)#.*$", "", text).replace("\\\n", " ")
    for line in text.split("\n"):
        if stripped := re.sub(r"\s+--hash[= ]\S+", "", line).strip():
            yield stripped


def _split(line: str) -> tuple[str, str]:
    """Return a line's option and its value. Both are empty for a requirement."""
    match = _OPTION.fullmatch(line)
    return (match[1], match[2]) if match else ("", "")


def _requirement(line: str, including: Sequence[Path]) -> str:
    try:
        return str(Requirement(os.path.expandvars(line)))
    except InvalidRequirement:
        if not including:
            message = f'cibuildwheel\'s test-requires has "{line}", which wheelyard cannot honour'
            raise ConfigError(
                message, "Move it to `before-test`, or set `verify.requires` instead."
            ) from None
        message = f'{terminal.short(including[-1])}: "{line}" is not a requirement'
        raise ConfigError(message, 'Write it like "numpy==1.26.0".') from None
