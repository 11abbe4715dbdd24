"""The tables that say what a wheel must pass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.config.values import (
    Distribution,
    Name,
    PythonName,
    RequirementText,
    Size,
    Variable,
    Variables,
    key,
)


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """The read-only checks on every wheel."""

    accept: tuple[str, ...] = key("Findings to accept: an id, or `id:pattern` for some files only.", ())
    allow_libraries: tuple[str, ...] = key("Patterns of libraries that users' systems are known to have.", ())
    max_size: Size = key("The largest wheel.", "100 MB")
    max_unpacked_size: Size = key("The most that a wheel may unpack to before it is refused unread.", "16 GB")


@dataclass(frozen=True, kw_only=True)
class ScenarioSettings:
    """One set of dependencies. A table named `min`, `latest` or `latest-NAME` adjusts that scenario."""

    base: Literal["latest", "min"] | None = key(
        "The versions of the dependencies that it does not pin. By default, `latest`.", None
    )
    requires: tuple[RequirementText, ...] = key("More requirements, or pins for the wheel's own.", ())
    requirements_file: str = key("A requirements file with more of those. The path may use `{python}`.", "")
    without: tuple[Distribution, ...] = key("Declared dependencies to leave out, for a substitute.", ())
    indexes: tuple[str, ...] = key("More package indexes. `$NAME` is read from the environment.", ())
    find_links: tuple[str, ...] = key("Folders or pages of wheels.", ())
    prereleases: bool = key("Admit pre-releases.", False)
    environment: Variables = key("Variables for the tests.", table=dict)
    command: str = key("The test command, in place of `verify.command`.", "")
    pythons: tuple[PythonName, ...] = key("The Pythons that it applies to. By default, all.", ())
    backends: tuple[str, ...] = key("The backends that it applies to. By default, all.", ())
    advisory: bool = key("Report its result, but do not block the release on it.", False)


@dataclass(frozen=True, kw_only=True)
class VerifySettings:
    """How installed wheels are tested. What is not given here comes from cibuildwheel's test keys."""

    command: str = key(
        "The test command, with `{project}` and `{wheel}`. By default, pytest on `tests` or `test`.", ""
    )
    requires: tuple[RequirementText, ...] = key(
        "What the tests need. It never moves a version under test.", ()
    )
    groups: tuple[str, ...] = key("Dependency groups that the tests need.", ())
    extras: tuple[str, ...] = key("Extras of the wheel whose dependencies are under test too.", ())
    latest_each: tuple[Distribution, ...] = key("Dependencies that each get a `latest-NAME` scenario.", ())
    imports: tuple[str, ...] | None = key(
        "Modules to import before test requirements are installed. By default, every top-level package and "
        "native module.",
        None,
    )
    helpers: tuple[str, ...] = key(
        "Patterns of more files that are only for the tests, beside those whose names say so. The tests may import "
        "them from the source, and in the wheel they may import test requirements.",
        (),
    )
    allow_sdists: bool | None = key(
        "Where a dependency has no wheel for a cell, as often on 32-bit systems and PyPy, build it from its sdist.",
        None,
    )
    accept_gil: bool | None = key("Accept a free-threaded wheel that turns the GIL back on.", None)
    environment: Variables = key("Variables for the tests.", table=dict)
    environment_pass: tuple[Variable, ...] = key(
        "Variables that the tests take from the caller. Their values are hidden in the logs.", ()
    )
    find_links: tuple[str, ...] = key("Folders or pages of wheels, for every scenario.", ())
    timeout: int = key("The time limit for one test command, in seconds.", 1800)
    scenarios: dict[Name, ScenarioSettings] = key("More scenarios.", table=dict)
