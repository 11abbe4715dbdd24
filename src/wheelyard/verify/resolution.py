"""Resolving the dependency versions to test with, and adding the tests' requirements without changing those versions."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelyard.base import files, process, secrets, shell
from wheelyard.base.errors import CommandError, ConfigError, PackageIndexError
from wheelyard.project.cells import Scenario
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned import package_sources, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.requirements import RequirementsFile, WheelRequirements, canonical_name

ONLY_WHEELS = "--only-binary=:all:"
LOWEST = "--resolution=lowest-direct"
_PRERELEASES = "--prerelease=allow"


@dataclass(frozen=True)
class Resolution:
    """The pinned requirements that a test's environment gets."""

    under_test: list[str]
    """The wheel's direct and indirect dependencies."""
    for_tests: list[str]
    asked_for: Sequence[Requirement] = ()
    """The test requirements that the project names, without their own dependencies."""


@dataclass(frozen=True, kw_only=True)
class Question:
    """The inputs of one call of uv's resolver. Within a run, equal questions share one answer."""

    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    target: uv.ResolverTarget
    options: tuple[str, ...]
    sources: PackageSources
    needs_network: bool
    what: str
    remedy: str


def ask_uv(question: Question) -> uv.Answer:
    with process.scratch() as scratch:
        constraints = scratch / "constraints.txt"
        files.write_text(constraints, "".join(f"{line}\n" for line in question.constraints))
        users = [name if "://" in name else Path(name) for name in uv.constraint_files()]
        return uv.resolve(
            question.requirements,
            question.target,
            *question.options,
            *(word for file in (constraints, *users) for word in ("--constraint", file)),
            what=f"resolving {question.what}",
            remedy=question.remedy,
            sources=question.sources,
            needs_network=question.needs_network,
        )


class Resolver:
    """Pins the requirements of one wheel in one scenario. `target` describes the Python that runs the tests."""

    def __init__(
        self,
        project: Project,
        scenario: Scenario,
        wheel: WheelRequirements,
        python: Python,
        target: uv.ResolverTarget,
        ask: Callable[[Question], uv.Answer],
    ) -> None:
        self._project = project
        self._scenario = scenario
        self._wheel = wheel
        self._target = target
        self._ask = ask
        settings = scenario.settings
        self._file = RequirementsFile()
        if settings.requirements_file:
            self._file = RequirementsFile.read(
                project.root / shell.fill(settings.requirements_file, {"python": python})
            )
        links = [self._source(link) for link in (*project.config.verify.find_links, *settings.find_links)]
        self.sources = package_sources.user_sources().adding(
            map(self._source, (*settings.indexes, *self._file.indexes)),
            [*links, *map(self._source, self._file.find_links)],
        )
        self.notes: list[str] = []
        """Notes for the test's record, from the resolutions so far."""

    def for_target(self, target: uv.ResolverTarget) -> Resolver:
        """Return a resolver like this one for another Python or platform."""
        other = copy.copy(self)
        other._target = target
        return other

    def for_any_platform(self, oldest: Python) -> Resolver:
        """Return a resolver like this one that takes a release if it has a wheel for any platform and Python."""
        options = (f"--python={uv.base_python()}", "--universal", f"--python-version={oldest.version}")
        return self.for_target(uv.ResolverTarget(options))

    def _source(self, written: str) -> str:
        """Return an index or find-links entry as an address with its variables filled in, or as a full path."""
        secrets.declare_variables(secrets.variables_in_logins([written]))
        if "://" not in written and not written.startswith("$"):
            return str(self._project.root / written)
        for name in re.findall(r"\$\{?(\w+)", written):
            if name not in os.environ:
                message = f"the index at {secrets.without_credentials(written)} needs the variable {name}"
                raise PackageIndexError(message, "Set it.")
        return os.path.expandvars(written)

    def dependencies(self, extras: Iterable[str]) -> list[Requirement]:
        """Return the wheel's dependencies with the given extras, except those in the scenario's `without`."""
        left_out = set(map(canonicalize_name, self._scenario.settings.without))
        return [item for item in self._wheel.with_extras(extras) if canonical_name(item) not in left_out]

    def added_by_scenario(self) -> list[Requirement]:
        return [Requirement(line) for line in (*self._scenario.settings.requires, *self._file.requirements)]

    def pin(
        self,
        requirements: Iterable[Requirement | str],
        *options: str,
        constraints: Sequence[str] = (),
        what: str,
        remedy: str = "",
        needs_network: bool = False,
    ) -> list[str]:
        """Return pins for requirements, by the scenario's sources and constraints. The project itself is left out."""
        all_options = list(options)
        if self._scenario.settings.prereleases or self._file.prereleases:
            all_options.append(_PRERELEASES)
        all_options += [f"--no-emit-package={name}" for name in sorted(self._wheel.own_names)]
        question = Question(
            requirements=tuple(map(str, requirements)),
            constraints=(*self._file.constraints, *constraints),
            target=self._target,
            options=tuple(dict.fromkeys(all_options)),
            sources=self.sources,
            needs_network=needs_network,
            what=what,
            remedy=remedy,
        )
        answer = self._ask(question)
        self.notes.append(answer.note(what))
        return answer.lines

    def under_test(self, dependencies: Sequence[Requirement]) -> list[str]:
        """Return the dependencies pinned to the versions that the scenario stands for, such as lowest or newest."""
        wanted = [*dependencies, *self.added_by_scenario()]

        def newest() -> list[str]:
            afresh = [f"--refresh-package={item.name}" for item in wanted]
            return self._pin_under_test(wanted, *afresh, what="the newest versions", needs_network=True)

        if not self._scenario.lowest:
            return newest()
        held_newest = []
        if name := self._newest_dependency(dependencies):
            held_newest = [line for line in newest() if name in uv.versions([line])]
        return self._pin_under_test([*wanted, *held_newest], LOWEST, what="the minimum versions")

    def _pin_under_test(
        self, wanted: Sequence[Requirement | str], *options: str, what: str, needs_network: bool = False
    ) -> list[str]:
        remedy = (
            "Each dependency must have a wheel for this Python and platform, in the declared range. "
            "Or set `verify.allow-sdists = true`."
        )
        try:
            return self.pin(
                wanted, ONLY_WHEELS, *options, what=what, remedy=remedy, needs_network=needs_network
            )
        except CommandError:
            if not self._project.config.verify.allow_sdists:
                raise
        self.notes.append(f"some dependency has no wheel, so {what} were chosen among sdists too")
        return self.pin(wanted, *options, what=what, needs_network=needs_network)

    def _newest_dependency(self, dependencies: Sequence[Requirement]) -> str | None:
        """Return the dependency that a `latest-NAME` scenario holds at its newest, unless a marker excludes it."""
        if not self._scenario.newest_dependency:
            return None
        name = canonicalize_name(self._scenario.newest_dependency)
        if name not in map(canonical_name, self._wheel.declared):
            where = self._project.where("verify.latest-each")
            message = f"{where}: the wheel does not depend on {self._scenario.newest_dependency}"
            raise ConfigError(message, "Remove it from the list.")
        return name if name in map(canonical_name, dependencies) else None

    def sources_with(self, file: RequirementsFile) -> PackageSources:
        return self.sources.adding(map(self._source, file.indexes), map(self._source, file.find_links))

    def with_test_requirements(
        self, under_test: list[str], test_requires: RequirementsFile, test_extras: Sequence[str]
    ) -> Resolution:
        """Resolve the test requirements without moving any version under test. Their options apply to them alone."""
        listed = list(map(Requirement, test_requires.requirements))
        wanted = self._wheel.on_others(self._wheel.applying(listed))
        if extras := {*test_extras, *self._wheel.extras_named_in(listed)}:
            wanted += self.dependencies(extras)
        self.notes += _notes_of_constraints(under_test)
        for_tests = copy.copy(self)
        for_tests.sources = self.sources_with(test_requires)
        pins = for_tests._pin_beside(wanted, under_test, test_requires)
        return Resolution(under_test, [line for line in pins if line not in under_test], wanted)

    def _pin_beside(
        self, wanted: Sequence[Requirement], under_test: list[str], given: RequirementsFile
    ) -> list[str]:
        """Pin the test requirements beside the versions under test.

        Minimum versions can drive the resolver back to an ancient release, which it would have to compile. So beside
        those, a requirement comes from an sdist only if none of its releases has a wheel.
        """
        remedy = "Test requirements may not move a version under test: loosen them, or raise the floor."
        if held := ", ".join(f"{name} {version}" for name, version in uv.versions(under_test).items()):
            remedy += f" Under test: {held}."
        options = list(given.binary_options)
        if given.prereleases:
            options.append(_PRERELEASES)
        if not given.with_dependencies:
            options.append("--no-deps")
        constraints = [*given.constraints, *under_test]
        pin = functools.partial(
            self.pin, wanted, *options, constraints=constraints, what="the test requirements", remedy=remedy
        )
        if not self._scenario.lowest or not under_test:
            return pin()
        with contextlib.suppress(CommandError):
            return pin(ONLY_WHEELS)
        return pin(*(f"--only-binary={item.name}" for item in wanted if self._has_a_wheel(item)))

    def _has_a_wheel(self, requirement: Requirement) -> bool:
        try:
            self.pin([requirement], ONLY_WHEELS, "--no-deps", what="the test requirements")
        except CommandError:
            return False
        return True


def _notes_of_constraints(under_test: Sequence[str]) -> Iterator[str]:
    """Yield a note for each of the user's uv settings that may restrict the versions under test."""
    if under_test and (date := os.environ.get("UV_EXCLUDE_NEWER")):
        yield f"UV_EXCLUDE_NEWER leaves out the releases after {date}"
    for name in uv.constraint_files():
        held = set(uv.versions(under_test))
        with contextlib.suppress(ConfigError):  # a file that only uv can read may constrain any package
            file = RequirementsFile.read(Path(name))
            held &= {canonical_name(Requirement(line)) for line in (*file.requirements, *file.constraints)}
        if held:
            yield f"the user's {secrets.without_credentials(name)} constrains {', '.join(sorted(held))}"
