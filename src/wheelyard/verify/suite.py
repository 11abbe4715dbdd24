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
from wheelyard.base.errors import ConfigError, Unavailable
from wheelyard.project.cells import Cell, Scenario
from wheelyard.project.config import VerifySettings
from wheelyard.project.pyproject import Project
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings, manages_system_packages
from wheelyard.verify import requirements
from wheelyard.verify.executors.executor import Shell

# The usual names of the extra or the dependency group that has the tests' requirements.
_TEST_NAMES = ("test", "tests", "testing")


@dataclass(frozen=True, kw_only=True)
class Suite:
    """The test command, requirements and hook for one cell in one scenario."""

    command: str
    from_cibuildwheel: bool
    """Whether the command follows cibuildwheel: `{project}` is the source's top, and `{package}` the project's folder.
    """
    requires: list[str]
    extras_under_test: list[str]
    test_extras: list[str]
    before: str
    assignments: str
    """The variable assignments in cibuildwheel's `test-environment`."""
    sources: list[str]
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


def is_skipped(project: Project, scenario: Scenario, cibuildwheel: CibuildwheelSettings) -> bool:
    """Return whether cibuildwheel's `test-skip` leaves a cell with no test command."""
    return cibuildwheel.test_skipped and not (scenario.settings.command or project.config.verify.command)


def of_cell(
    project: Project,
    cell: Cell,
    scenario: Scenario,
    cibuildwheel: CibuildwheelSettings,
    *,
    extras: Sequence[str] = (),
    may_change_system: bool = False,
) -> Suite:
    """Return how to test a cell in a scenario, or raise if it has no tests or `test-skip` matches it.

    `extras` are the wheel's extras, of which one may have the tests' requirements.
    """
    settings = project.config.verify
    own_command = scenario.settings.command or settings.command
    if is_skipped(project, scenario, cibuildwheel):
        raise Unavailable(
            f"cibuildwheel's test-skip matches {cell.identifier}", "Set `verify.command`, which overrides it."
        )
    if settings.requires or settings.groups:
        requires, groups = list(settings.requires), list(settings.groups)
    else:
        requires, groups = list(cibuildwheel.test_requires), cibuildwheel.test_groups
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
    return Suite(
        command=command,
        from_cibuildwheel=not own_command,
        requires=requires,
        extras_under_test=list(settings.extras),
        test_extras=test_extras,
        before=before,
        assignments=cibuildwheel.test_environment,
        sources=[] if own_command else cibuildwheel.test_sources,
        is_guessed=is_guessed,
        note=note,
    )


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
