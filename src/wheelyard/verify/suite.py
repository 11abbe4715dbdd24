"""A project's test command and what it needs, from `verify` or else from cibuildwheel's settings.

The command is also wrapped here for each kind of shell.
"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.agent import shell as agent_shell
from wheelyard.base import child_env, process, shell, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.project.cells import Cell, Scenario
from wheelyard.project.config import VerifySettings
from wheelyard.project.pyproject import Project
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings, manages_system_packages
from wheelyard.toolchains.cibuildwheel import settings as cibuildwheel_settings
from wheelyard.verify import requirements
from wheelyard.verify.executors.executor import Shell

# The usual names of the extra or the dependency group that has the tests' requirements.
_TEST_NAMES = ("test", "tests", "testing")


@dataclass(frozen=True, kw_only=True)
class Suite:
    """The test command, requirements and hook for one cell in one scenario."""

    command: str = ""
    """The test command, which is empty if `test-skip` matches. The wheel must then only load."""
    from_cibuildwheel: bool = True
    """Whether the command follows cibuildwheel: `{project}` is the source's top, and `{package}` the project's folder.
    """
    requires: Sequence[str] = ()
    """pip's arguments for the test requirements."""
    extras_under_test: list[str]
    test_extras: Sequence[str] = ()
    before: str = ""
    assignments: str = ""
    """The variable assignments that the command gets from cibuildwheel's settings."""
    sources: Sequence[str] = ()
    """The paths to copy from the source into the command's working folder."""
    is_guessed: bool = False
    """Whether the project has told wheelyard neither a test command nor test requirements."""
    note: str = ""
    """A note for the test's record, if part of cibuildwheel's settings is left out."""


def default_command(root: Path) -> str:
    """Return a command that runs pytest on the project's folder of tests, or an empty string if it has none."""
    for name in ("tests", "test"):
        if (root / name).is_dir():
            return f"pytest {{package}}/{name}"
    return ""


def passed_variable_names(settings: VerifySettings) -> list[str]:
    """Return the names in `environment-pass`, except `PYTEST_*`, by which one user could change which tests run."""
    refused = [name for name in settings.environment_pass if name.startswith("PYTEST_")]
    for name in child_env.passed(refused):
        terminal.warn_once(f"the tests do not get your {name}. Set it for everyone, in `verify.environment`.")
    return [name for name in settings.environment_pass if name not in refused]


def is_skipped(
    project: Project, scenario: Scenario, cibuildwheel: CibuildwheelSettings, platform: Platform
) -> bool:
    """Return whether cibuildwheel's `test-skip` leaves a cell with no test command on one of its architectures."""
    has_own_command = scenario.settings.command or project.config.verify.command
    return cibuildwheel.skips_tests(platform) and not has_own_command


def needs_no_hardware(run: Run, cell: Cell, platform: Platform) -> bool:
    """Return whether `test-skip` lets a cell's wheel be released though nothing has run it on an architecture."""
    settings = cibuildwheel_settings(run, cell)
    scenarios = [scenario for scenario in run.plan.scenarios if scenario.applies_to(cell)]
    return all(is_skipped(run.project, scenario, settings, platform) for scenario in scenarios)


def requirement_arguments(project: Project, cibuildwheel: CibuildwheelSettings) -> Sequence[str]:
    settings = project.config.verify
    return settings.requires if settings.requires or settings.groups else cibuildwheel.test_requires


def of_cell(
    project: Project,
    platform: Platform,
    scenario: Scenario,
    cibuildwheel: CibuildwheelSettings,
    *,
    extras: Sequence[str] = (),
    may_change_system: bool = False,
) -> Suite:
    """Return how to test a cell on one of its architectures in a scenario, or raise if it has no tests.

    `extras` are the wheel's extras, of which one may have the tests' requirements.
    """
    settings = project.config.verify
    own_command = scenario.settings.command or settings.command
    if is_skipped(project, scenario, cibuildwheel, platform):
        note = "cibuildwheel's test-skip matches it, so it was loaded and not tested"
        return Suite(extras_under_test=list(settings.extras), note=note)
    requires = list(requirement_arguments(project, cibuildwheel))
    groups = list(settings.groups) if settings.requires or settings.groups else cibuildwheel.test_groups
    command = own_command or cibuildwheel.test_command
    test_extras = cibuildwheel.test_extras
    is_guessed = not (command or requires or groups or test_extras)
    if is_guessed:
        groups = [name for name in project.table("dependency-groups") if name in _TEST_NAMES]
        test_extras = [name for name in extras if name in _TEST_NAMES]
    if not command:
        command = default_command(project.root)
        requires.append("pytest")
    if not command:
        raise ConfigError(
            f"{project.where('verify.command')}: there are no tests",
            "Set it: a wheel that nothing tested cannot pass.",
        )
    for group in groups:
        requires += requirements.dependency_group(project, group)
    before, note = cibuildwheel.before_test, ""
    if manages_system_packages(before) and not may_change_system:
        note = f"verify does not run cibuildwheel's before-test on the host: {before}"
        terminal.warn_once(note)
        before = ""
    if "pip" in before:
        requires.append("pip")
    return Suite(
        command=command,
        from_cibuildwheel=not own_command,
        requires=requires,
        extras_under_test=list(settings.extras),
        test_extras=test_extras,
        before=before,
        assignments=" ".join(
            [*([] if own_command else _for_tests(cibuildwheel)), cibuildwheel.test_environment]
        ).strip(),
        sources=[] if own_command else cibuildwheel.test_sources,
        is_guessed=is_guessed,
        note=note,
    )


def _for_tests(cibuildwheel: CibuildwheelSettings) -> list[str]:
    """Return the assignments in `environment` that cibuildwheel's tests get too, and that mean the same after the build.

    A computed value is for the build's machine, and a search path could lead to a library that the wheel lacks.
    """
    return [
        f"{name}={shlex.quote(value)}"
        for name, value in cibuildwheel.environment_values.items()
        if not name.endswith("PATH") and not {"$", "`"} & set(value)
    ]


def command_with_arguments(kind: Shell, command: str, arguments: Sequence[str]) -> str:
    """Return a command with more arguments, each quoted so that it stays one word."""
    for argument in arguments:
        quoted = shell.expand("{argument}", {"argument": argument}, windows=kind == "cmd")
        command = f"{command.rstrip()} {quoted}"
    return command


def strict_command(kind: Shell, command: str, assignments: str) -> tuple[process.Argv | str, dict[str, str]]:
    """Return a command that stops at its first failure (in bash, in a pipe too), and variables to run it with."""
    if kind == "cmd":
        return " && ".join(filter(str.strip, command.splitlines())), _variables(assignments)
    command = _after_assignments(command, assignments)
    if kind == "bash":
        return ["bash", "-e", "-o", "pipefail", "-c", command], {}
    return ["sh", "-ec", command], {}


def interactive_command(kind: Shell, assignments: str) -> tuple[process.Argv, dict[str, str]]:
    """Return a command that opens an interactive shell, and variables to run it with."""
    if kind == "cmd":
        return ["cmd", "/d"], _variables(assignments)
    program = "bash --norc --noprofile" if kind == "bash" else "sh"
    # A shell that is not interactive drops the prompt from its environment, so that is set last.
    variables = shell.words(*(f"{name}={value}" for name, value in agent_shell.variables("verify").items()))
    return [kind, "-c", _after_assignments(f"exec env {variables} {program}", assignments)], {}


def _after_assignments(command: str, assignments: str) -> str:
    one_line = " ".join(assignments.splitlines())
    return f"set -a; {one_line}; set +a; {command}" if one_line else command


def _variables(assignments: str) -> dict[str, str]:
    pairs = (word.partition("=") for word in shlex.split(assignments))
    return {name: value for name, _, value in pairs}
