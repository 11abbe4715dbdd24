"""Choosing the versions under test, and then test requirements that leave them alone."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.base import files, process, shell
from wheelyard.base.errors import ConfigError
from wheelyard.config.project import Project
from wheelyard.plan.cells import Scenario
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.requirement_files import RequirementsFile
from wheelyard.verify.wheel_requirements import WheelRequirements, name_of

ONLY_WHEELS = "--only-binary=:all:"
LOWEST = "--resolution=lowest-direct"


@dataclass(frozen=True)
class Resolution:
    """Everything that a test's environment gets, pinned."""

    under_test: list[str]
    """The wheel's dependencies, and theirs."""
    for_tests: list[str]


@dataclass(frozen=True, kw_only=True)
class Question:
    """One call of the resolver. Equal questions get one answer in a run."""

    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    options: tuple[str | Path, ...]
    indexes: tuple[str, ...]
    what: str
    remedy: str


def index_variables(indexes: Sequence[str]) -> dict[str, str]:
    """Addresses may hold credentials, so uv gets them in its environment."""
    if not indexes:
        return {}
    return {"UV_INDEX": " ".join(indexes), "UV_INDEX_STRATEGY": "unsafe-best-match"}


def ask_uv(question: Question) -> list[str]:
    with process.scratch() as scratch:
        constraints = scratch / "constraints.txt"
        files.write_text(constraints, "".join(f"{line}\n" for line in question.constraints))
        return uv.resolve(
            question.requirements,
            *question.options,
            "--constraint",
            constraints,
            what=f"resolving {question.what}",
            remedy=question.remedy,
            env=index_variables(question.indexes),
        )


class Resolver:
    """Resolves for one wheel in one scenario. `target_options` describe the executor's Python to uv."""

    def __init__(
        self,
        project: Project,
        scenario: Scenario,
        wheel: WheelRequirements,
        python: Python,
        target_options: Sequence[str | Path],
        ask: Callable[[Question], list[str]],
    ) -> None:
        self._project = project
        self._scenario = scenario
        self._wheel = wheel
        self._target_options = target_options
        self._ask = ask
        settings = scenario.settings
        self._file = RequirementsFile()
        if settings.requirements_file:
            self._file = RequirementsFile.read(
                project.root / shell.fill(settings.requirements_file, {"python": python})
            )
        configured = (*project.config.verify.find_links, *settings.find_links)
        self.find_links = [link if "://" in link else str(project.root / link) for link in configured]
        self.find_links += self._file.find_links
        self.indexes = [os.path.expandvars(index) for index in (*settings.indexes, *self._file.indexes)]
        self.indexes += uv.user_settings().get("UV_INDEX", "").split()

    @property
    def find_links_options(self) -> list[str]:
        return [f"--find-links={link}" for link in self.find_links]

    def dependencies(self, extras: Iterable[str]) -> list[Requirement]:
        """The wheel's, less those that the scenario leaves out."""
        left_out = set(map(canonicalize_name, self._scenario.settings.without))
        return [item for item in self._wheel.with_extras(extras) if name_of(item) not in left_out]

    def pin(
        self,
        requirements: Iterable[Requirement | str],
        *options: str,
        constraints: Sequence[str] = (),
        what: str,
        remedy: str = "",
    ) -> list[str]:
        """Resolve with the scenario's sources and constraints. The project itself is never in the answer."""
        all_options = [*self._target_options, *self.find_links_options, *options]
        if self._scenario.settings.prereleases or self._file.prereleases:
            all_options.append("--prerelease=allow")
        all_options += [f"--no-emit-package={name}" for name in sorted(self._wheel.own_names)]
        question = Question(
            requirements=tuple(map(str, requirements)),
            constraints=(*self._file.constraints, *constraints),
            options=tuple(all_options),
            indexes=tuple(self.indexes),
            what=what,
            remedy=remedy,
        )
        return self._ask(question)

    def under_test(self, dependencies: Sequence[Requirement]) -> list[str]:
        """The versions that the scenario stands for."""
        wanted: list[Requirement | str] = [*dependencies, *self._scenario.settings.requires]
        wanted += self._file.requirements
        remedy = "Each dependency must have a wheel for this Python and platform, in the declared range."

        def newest() -> list[str]:
            afresh = [f"--refresh-package={item.name}" for item in dependencies]
            return self.pin(wanted, ONLY_WHEELS, *afresh, what="the newest versions", remedy=remedy)

        if not self._scenario.lowest:
            return newest()
        held_newest = []
        if name := self._newest_dependency(dependencies):
            held_newest = [line for line in newest() if name in uv.versions([line])]
        return self.pin(
            [*wanted, *held_newest], ONLY_WHEELS, LOWEST, what="the minimum versions", remedy=remedy
        )

    def _newest_dependency(self, dependencies: Sequence[Requirement]) -> str | None:
        """The one that a `latest-NAME` scenario holds at its newest, unless its marker leaves it out here."""
        if not self._scenario.newest_dependency:
            return None
        name = canonicalize_name(self._scenario.newest_dependency)
        if name not in map(name_of, self._wheel.declared):
            where = self._project.where("verify.latest-each")
            message = f"{where}: the wheel does not depend on {self._scenario.newest_dependency}"
            raise ConfigError(message, "Remove it from the list.")
        return name if name in map(name_of, dependencies) else None

    def with_test_requirements(
        self, under_test: list[str], test_requires: Sequence[str], test_extras: Sequence[str]
    ) -> Resolution:
        listed = self._parse_test_requires(test_requires)
        wanted = self._wheel.on_others(self._wheel.applying(listed))
        if extras := {*test_extras, *self._wheel.extras_named_in(listed)}:
            wanted += self.dependencies(extras)
        remedy = "Test requirements may not move a version under test: loosen them, or raise the floor."
        pins = self.pin(wanted, constraints=under_test, what="the test requirements", remedy=remedy)
        return Resolution(under_test, [line for line in pins if line not in under_test])

    def _parse_test_requires(self, words: Sequence[str]) -> list[Requirement]:
        """cibuildwheel hands these to pip, so they may name a file, or the project itself as `.`."""
        root = self._project.root
        own_folder = re.compile(rf"^(\./?|{re.escape(str(root))})(?=\[|$)")
        found: list[Requirement] = []
        remaining = iter(shell.fill(word, {"project": root, "package": root}) for word in words)
        for word in remaining:
            if match := re.fullmatch(r"(?:-r|--requirement)[= ]?(.*)", word):
                path = match[1].strip() or next(remaining, "")
                found += map(Requirement, RequirementsFile.read(root / path).requirements)
                continue
            try:
                found.append(Requirement(own_folder.sub(min(self._wheel.own_names), word)))
            except InvalidRequirement:
                message = f'cibuildwheel\'s test-requires has "{word}", which is not a requirement'
                raise ConfigError(message, "Set `verify.requires`, which overrides it.") from None
        return found
