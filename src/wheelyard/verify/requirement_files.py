"""Requirements that a project keeps outside the wheel: in files, and in dependency groups."""

from __future__ import annotations

import os
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.base import files, terminal
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.config.project import Project

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[= ]?\s*(.+)")
_INDEX = re.compile(
    r"(-i|--index-url|--extra-index-url|-f|--find-links)[= ]?\s*(.+)|--pre|--(no|only|prefer)-binary.*"
)


class RequirementsFile:
    """A file in pip's format, with those that it includes."""

    def __init__(self, path: Path | None = None) -> None:
        self.requirements: list[str] = []
        self.constraints: list[str] = []
        self.indexes: list[str] = []
        self.find_links: list[str] = []
        self.prereleases = False
        if path:
            self._read(path, self.requirements, ())

    def _read(self, path: Path, into: list[str], chain: tuple[Path, ...]) -> None:
        if not path.is_file() or path in chain:
            problem = "it includes itself" if path in chain else "there is no such file"
            raise ConfigError(
                f"{terminal.short(path)}: {problem}", "Check `requirements-file` and its -r lines."
            )
        text = re.sub(r"\r\n?", "\n", files.read_user_text(path))
        for line in re.sub(r"(?m)(^|\s)#.*$", "", text).replace("\\\n", " ").split("\n"):
            line = re.sub(r"\s+--hash[= ]\S+", "", line).strip()
            if match := _INCLUDE.fullmatch(line):
                self._read(
                    (path.parent / match[2]).resolve(),
                    self.constraints if "-c" in match[1] else into,
                    (*chain, path),
                )
            elif match := _INDEX.fullmatch(line):
                self.prereleases |= line == "--pre"
                if match[1] in ("-f", "--find-links"):
                    self.find_links.append(match[2] if "://" in match[2] else str(path.parent / match[2]))
                elif match[1]:
                    self.indexes.append(match[2])
            elif line:
                try:
                    into.append(str(Requirement(os.path.expandvars(line))))
                except InvalidRequirement:
                    message = f'{terminal.short(path)}: "{line}" is not a requirement'
                    raise ConfigError(message, 'Write it like "numpy==1.26.0".') from None


def group(project: Project, name: str, chain: tuple[str, ...] = ()) -> list[str]:
    groups = {canonicalize_name(key): items for key, items in project.table("dependency-groups").items()}
    key = canonicalize_name(name)
    if key not in groups or key in chain:
        raise ConfigError(
            f'the dependency group "{name}" is unknown, or includes itself', suggest(name, groups)
        )
    listed = groups[key] if isinstance(groups[key], list) else [None]
    if not all(
        isinstance(item.get("include-group") if isinstance(item, dict) else item, str) for item in listed
    ):
        raise ConfigError(
            f'the dependency group "{name}" is malformed',
            "List requirements and {include-group = NAME} tables.",
        )
    return [
        line
        for item in groups[key]
        for line in (
            [item] if isinstance(item, str) else group(project, item["include-group"], (*chain, key))
        )
    ]
