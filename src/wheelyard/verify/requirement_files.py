"""Requirements that a project keeps outside the wheel: in files, and in dependency groups."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging import dependency_groups
from packaging.requirements import InvalidRequirement, Requirement

from wheelyard.base import files, terminal
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.config.project import Project

_OPTION = re.compile(r"(--[\w-]+|-\w)[= ]?\s*(.*)")
# Every scenario installs only wheels.
_IGNORED_OPTIONS = ("--no-binary", "--only-binary", "--prefer-binary")


@dataclass
class RequirementsFile:
    """What a file in pip's format says, with those that it includes."""

    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    prereleases: bool = False

    @classmethod
    def read(cls, path: Path) -> RequirementsFile:
        file = cls()
        file._add(path, file.requirements, ())
        return file

    def _add(self, path: Path, lines: list[str], including: tuple[Path, ...]) -> None:
        """Add one file. Its requirements go to `lines`, which for a constraints file are the constraints."""
        if path in including or not path.is_file():
            problem = "it includes itself" if path in including else "there is no such file"
            raise ConfigError(
                f"{terminal.short(path)}: {problem}", "Check `requirements-file` and its -r lines."
            )
        for line in _logical_lines(path):
            match = _OPTION.fullmatch(line)
            option, value = match.groups() if match else ("", "")
            if option in ("-r", "--requirement"):
                self._add((path.parent / value).resolve(), lines, (*including, path))
            elif option in ("-c", "--constraint"):
                self._add((path.parent / value).resolve(), self.constraints, (*including, path))
            elif option in ("-i", "--index-url", "--extra-index-url"):
                self.indexes.append(value)
            elif option in ("-f", "--find-links"):
                self.find_links.append(value if "://" in value else str(path.parent / value))
            elif option == "--pre":
                self.prereleases = True
            elif option not in _IGNORED_OPTIONS:
                lines.append(_requirement(line, path))


def _logical_lines(path: Path) -> Iterator[str]:
    """Without comments, continuations, hashes and blank lines."""
    text = re.sub(r"\r\n?", "\n", files.read_user_text(path))
    text = re.sub(r"(?m)(^|\s)#.*$", "", text).replace("\\\n", " ")
    for line in text.split("\n"):
        if stripped := re.sub(r"\s+--hash[= ]\S+", "", line).strip():
            yield stripped


def _requirement(line: str, path: Path) -> str:
    try:
        return str(Requirement(os.path.expandvars(line)))
    except InvalidRequirement:
        message = f'{terminal.short(path)}: "{line}" is not a requirement'
        raise ConfigError(message, 'Write it like "numpy==1.26.0".') from None


def dependency_group(project: Project, name: str) -> list[str]:
    """The requirements of one of `[dependency-groups]`, with those of the groups that it includes."""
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
