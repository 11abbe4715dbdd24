"""Choosing the versions under test, and then test requirements that leave them alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.audit import contents, metadata
from wheelyard.base import files, host, process, shell
from wheelyard.base.errors import ConfigError
from wheelyard.plan.cells import Scenario
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.requirement_files import RequirementsFile


def markers(python: Python, platform: Platform) -> dict[str, str]:
    windows = platform.system == "windows"
    return {
        "python_version": python.version,
        "python_full_version": f"{python.version}.99",
        "implementation_version": f"{python.version}.99",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "os_name": "nt" if windows else "posix",
        "sys_platform": {"linux": "linux", "macos": "darwin", "windows": "win32"}[platform.system],
        "platform_system": host.CMAKE_SYSTEM[platform.system],
        "platform_machine": platform.machine.upper() if windows else platform.machine,
    }


def applicable(
    requirements: Iterable[Requirement], own_names: set[str], extras: Iterable[str], env: Mapping[str, str]
) -> list[Requirement]:
    """The requirements that apply here, without their markers. One on the project itself stands for more extras."""
    listed, chosen = list(requirements), {"", *extras}
    while True:
        found = [
            r
            for r in listed
            if not r.marker or any(r.marker.evaluate({**env, "extra": extra}) for extra in chosen)
        ]
        more = {
            extra for item in found if canonicalize_name(item.name) in own_names for extra in item.extras
        } - chosen
        if not more:
            others = [item for item in found if canonicalize_name(item.name) not in own_names]
            return [
                Requirement(re.split(r"; (?=[(\"]|\w+ )", str(item))[0].strip() if item.marker else str(item))
                for item in others
            ]
        chosen |= more


@dataclass(frozen=True)
class Resolution:
    under_test: list[str]
    for_tests: list[str]
    direct: list[str]


class Resolver:
    def __init__(
        self,
        context: Context,
        scenario: Scenario,
        wheel: Path,
        python: Python,
        platform: Platform,
        choosing: Sequence[str | Path],
    ) -> None:
        self._context, self._scenario, self._python = context, scenario, python
        read = contents.read_metadata(wheel)
        self._declared, self._markers = metadata.requirements(read), markers(python, platform)
        self._own = {
            str(canonicalize_name(name)) for name in (read.headers("METADATA")["Name"], context.project.name)
        }
        self._extras = [
            str(canonicalize_name(name)) for name in read.headers("METADATA").get_all("Provides-Extra", [])
        ]
        settings, root = scenario.settings, context.project.root
        named = shell.fill(settings.requirements_file, {"python": python})
        self._file = RequirementsFile(root / named if named else None)
        links = [
            link if "://" in link else str(root / link)
            for link in (*context.config.verify.find_links, *settings.find_links)
        ]
        self.links = [*links, *self._file.find_links]
        # Addresses may hold credentials, so they go in the environment.
        indexes = [
            *map(os.path.expandvars, [*settings.indexes, *self._file.indexes]),
            *uv.user_settings().get("UV_INDEX", "").split(),
        ]
        self.env = (
            {"UV_INDEX": " ".join(indexes), "UV_INDEX_STRATEGY": "unsafe-best-match"} if indexes else {}
        )
        self.sources = [f"--find-links={link}" for link in self.links]
        self._options = [
            *choosing,
            *self.sources,
            *(["--prerelease=allow"] if settings.prereleases or self._file.prereleases else []),
        ]

    def dependencies(self, extras: Sequence[str]) -> list[Requirement]:
        for extra in extras:
            if canonicalize_name(extra) not in self._extras:
                raise ConfigError(
                    f'the wheel has no extra "{extra}"', f"It has: {', '.join(self._extras) or 'none'}."
                )
        without = set(map(canonicalize_name, self._scenario.settings.without))
        found = applicable(self._declared, self._own, extras, self._markers)
        return [item for item in found if canonicalize_name(item.name) not in without]

    def compile(
        self,
        requirements: Iterable[object],
        *options: str | Path,
        constraints: Sequence[str] = (),
        what: str,
        remedy: str = "",
    ) -> list[str]:
        lines = [str(item) for item in requirements]

        def ask() -> list[str]:
            with process.scratch() as scratch:
                files.write_text(
                    scratch / "constraints.txt", "\n".join([*self._file.constraints, *constraints, ""])
                )
                hidden = [f"--no-emit-package={name}" for name in sorted(self._own)]
                arguments = [*self._options, *options, *hidden, "--constraint", scratch / "constraints.txt"]
                return uv.resolve(lines, *arguments, what=f"resolving {what}", remedy=remedy, env=self.env)

        return self._context.once(
            ("resolution", str([lines, self._options, options, constraints, self.env])), ask
        )

    def under_test(self, declared: Sequence[Requirement]) -> list[str]:
        scenario = self._scenario
        added = [*scenario.settings.requires, *self._file.requirements]
        remedy = "Each dependency must have a wheel for this Python and platform, in the declared range."
        afresh = [f"--refresh-package={item.name}" for item in declared]

        def pins(requirements: Sequence[object], *options: str) -> list[str]:
            return self.compile(
                requirements,
                "--only-binary=:all:",
                *options,
                what=f"the {scenario.name} versions",
                remedy=remedy,
            )

        if not scenario.lowest:
            return pins([*declared, *added], *afresh)
        newest = [
            item
            for item in declared
            if canonicalize_name(item.name) == canonicalize_name(scenario.newest_dependency)
        ]
        if scenario.newest_dependency and not any(
            canonicalize_name(item.name) == canonicalize_name(scenario.newest_dependency)
            for item in self._declared
        ):
            where = self._context.project.where("verify.latest-each")
            raise ConfigError(
                f"{where}: the wheel does not depend on {scenario.newest_dependency}",
                "Remove it from the list.",
            )
        held = (
            [
                line
                for line in pins([*declared, *added], *afresh)
                if uv.versions([line]).keys() & {canonicalize_name(scenario.newest_dependency)}
            ]
            if newest
            else []
        )
        return pins([*declared, *added, *held], "--resolution=lowest-direct")

    def resolve(
        self,
        under_test: list[str],
        declared: Sequence[Requirement],
        requires: Sequence[str],
        test_extras: Sequence[str],
        project: Path,
    ) -> Resolution:
        wanted, extras = _test_requirements(requires, self._own, project), list(test_extras)
        extras += [
            extra for item in wanted if canonicalize_name(item.name) in self._own for extra in item.extras
        ]
        needed = applicable(wanted, self._own, (), self._markers) + (
            self.dependencies(extras) if extras else []
        )
        remedy = "Test requirements may not move a version under test: loosen them, or raise the floor."
        pins = self.compile(needed, constraints=under_test, what="the test requirements", remedy=remedy)
        direct = sorted({str(canonicalize_name(item.name)) for item in declared})
        return Resolution(under_test, [line for line in pins if line not in under_test], direct)


def _test_requirements(words: Sequence[str], own: set[str], project: Path) -> list[Requirement]:
    """cibuildwheel hands these to pip, so they may name a file, or the project itself as `.`."""
    found: list[Requirement] = []
    for word in re.sub(r"(?m)^(-r|--requirement)\n", r"\1 ", "\n".join(words)).splitlines():
        word = shell.fill(word, {"project": project, "package": project})
        if match := re.fullmatch(r"(?:-r|--requirement)[= ]?(.+)", word):
            found += map(Requirement, RequirementsFile(project / match[1].strip()).requirements)
            continue
        try:
            found.append(Requirement(re.sub(rf"^(\./?|{re.escape(str(project))})(?=\[|$)", min(own), word)))
        except InvalidRequirement:
            raise ConfigError(
                f'the test requirement "{word}" is not a requirement', "Set `verify.requires`."
            ) from None
    return found
