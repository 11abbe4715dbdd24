"""A project's tests: the command and what it needs, from `verify` or else from cibuildwheel's keys."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import ConfigError, Unavailable
from wheelyard.plan.cells import Cell, Scenario
from wheelyard.run.context import Context
from wheelyard.source import copies
from wheelyard.verify import requirement_files
from wheelyard.wheels import project_settings


@dataclass(frozen=True)
class Suite:
    command: str
    requires: list[str]
    extras: list[str]
    """Extras whose dependencies are under test."""
    test_extras: list[str]
    before: str = ""
    assignments: str = ""
    sources: tuple[str, ...] = ()


def default_command(root: Path) -> str:
    return next((f"pytest {{package}}/{name}" for name in ("tests", "test") if (root / name).is_dir()), "")


def of(context: Context, cell: Cell, scenario: Scenario) -> Suite:
    settings, own = context.config.verify, project_settings.read(context, cell)
    command = scenario.settings.command or settings.command
    if own.test_skipped and not command:
        raise Unavailable(
            f"cibuildwheel's test-skip matches {cell.identifier}", "Set `verify.command`, which overrides it."
        )
    usual = "" if command or own.test_command else default_command(context.project.root)
    if not (command or own.test_command or usual):
        raise ConfigError(
            f"{context.project.where('verify.command')}: there are no tests",
            "Set it: a wheel that nothing tested cannot pass.",
        )
    declared = settings.requires or settings.groups
    groups = settings.groups if declared else own.test_groups
    requires = [*(settings.requires if declared else own.test_requires), *(["pytest"] if usual else [])]
    requires += [line for name in groups for line in requirement_files.group(context.project, name)]
    before = own.before_test
    if project_settings.needs_root(before):
        context.warn(f"verify does not run cibuildwheel's before-test: {before}")
        before = ""
    sources = () if command else tuple(own.test_sources)
    command = command or own.test_command or usual
    return Suite(
        command, requires, list(settings.extras), own.test_extras, before, own.test_environment, sources
    )


def staged(context: Context) -> Path:
    """A copy of the source for tests to read, and to litter."""
    return context.once("tested", lambda: copies.stage(context.tree, context.workspace.work / "tested"))


def working_folder(context: Context, suite: Suite, folder: Path) -> Path:
    """Empty, as in cibuildwheel, but for `test-sources`."""
    files.empty_folder(folder)
    for name in suite.sources:
        source = staged(context) / name
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    return folder
