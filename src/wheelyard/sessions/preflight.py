"""Refusing, before anything is built, each setting of cibuildwheel's that wheelyard cannot honour."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from wheelyard.base.errors import ConfigError
from wheelyard.project import matrix
from wheelyard.project.cells import Cell
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.verify import suite
from wheelyard.verify.requirements import RequirementsFile


def require_honoured(run: Run, cells: Iterable[Cell]) -> None:
    test_requires = set()
    for cell in cells:
        settings = cibuildwheel.settings(run, cell)
        if words := settings.unknown_frontend_arguments:
            raise ConfigError(
                f"cibuildwheel's build-frontend has `{shlex.join(words)}`, and wheelyard runs no front end to give it to",
                "Remove it. A setting for the build backend goes in `config-settings`.",
            )
        matrix.platform_to_build(run.project, cell.backend, settings.deployment_target)
        if not settings.test_skipped:
            test_requires.add(tuple(suite.requirement_arguments(run.project, settings)))
    for arguments in sorted(test_requires):
        RequirementsFile.of_arguments(arguments, run.project, "project")
