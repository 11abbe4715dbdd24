"""Running the sdist's job: as one cell's wheel would be built or, where no cell can be, on the bare host."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

from wheelyard.agent.job import Job
from wheelyard.base import child_env, files, host, terminal
from wheelyard.base.errors import CommandError
from wheelyard.building import assembly
from wheelyard.building.builders import local
from wheelyard.building.recipe import Recipe, Recipes
from wheelyard.building.systems import cmake
from wheelyard.jobs import agent_process
from wheelyard.jobs.builder import Builder, JobRequest
from wheelyard.jobs.contribution import Contribution, Layer, merge
from wheelyard.jobs.worktree import BuildSource
from wheelyard.plan.cells import Cell, nearest_to_host_first
from wheelyard.plan.matrix import Plan
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned.toolbox import Toolbox

_ONLY_FOR_BDIST_WHEEL = ["--build-option"]


@dataclass(frozen=True)
class Model:
    """The cell whose build the sdist's job is like, and its builder."""

    cell: Cell
    builder: Builder


def run_like_a_wheel(request: JobRequest, model: Model, recipes: Recipes, source: BuildSource) -> None:
    """`before-all` may be slow, and must run again on the sdist's files, so it is run here only after a failure."""
    request = replace(request, python=model.cell.python)
    recipe = recipes.without_before_all(model.cell, model.builder, source)
    try:
        _run(request, recipe)
    except CommandError:
        if model.builder.route == "local" or not recipe.cibuildwheel.before_all:
            raise
        terminal.step("building again, after before-all")
        files.remove(request.tree.build)
        _run(request, recipes.prepare(model.cell, model.builder, source))


def _run(request: JobRequest, recipe: Recipe) -> None:
    placeholders = recipe.placeholders(request.tree)
    contributions = [
        *recipe.project_layers(request.tree, placeholders, for_wheel=False),
        *recipe.config_settings_layers(placeholders, without=_ONLY_FOR_BDIST_WHEEL),
        *request.contributions,
    ]
    if recipe.builder.build_platform.system != "windows":  # its assignments need a POSIX shell
        contributions.append(recipe.cibuildwheel_environment(request.tree))
    recipe.builder.run(replace(request, contributions=contributions, prefixes=list(recipe.prefixes.values())))


def cell_for_bare_host(plan: Plan) -> Cell:
    """With the Python that runs wheelyard, if the project admits that."""
    cell = nearest_to_host_first(map(plan.typical_cell, plan.backends))[0]
    own = Python(sys.version_info.minor)
    return replace(cell, python=own if plan.admits(own) else Python(cell.python.minor))


def run_on_bare_host(request: JobRequest, plan: Plan, toolbox: Toolbox) -> None:
    config, folder = plan.project.config, str(request.tree.folder)
    variables = {name: str(value) for name, value in config.environment.items()}
    variables |= child_env.passed(config.environment_pass)
    contributions = [
        assembly.for_every_job(folder),
        local.host_tools(toolbox),
        Contribution(layer=Layer.DEFAULTS, default_variables=cmake.POLICY_MINIMUM),
        Contribution(layer=Layer.BACKEND, variables=variables),
        *request.contributions,
    ]
    job = Job(folder, str(request.tree.project), merge(contributions), request.task)
    python = cell_for_bare_host(plan).python
    interpreter = sys.executable if python.minor == sys.version_info.minor else toolbox.interpreter(python)
    env = child_env.local_build() if host.glibc() else child_env.desktop_build()
    agent_process.run_here(job, interpreter, env)
