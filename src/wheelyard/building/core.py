"""A core preset: built and installed once for a backend, for every Python's bindings to use."""

from __future__ import annotations

from wheelyard.agent.job import Command, Task
from wheelyard.base import terminal
from wheelyard.building.recipe import Recipe
from wheelyard.jobs.builder import JobRequest
from wheelyard.jobs.worktree import WorkTree
from wheelyard.records.keys import Key


def build(recipe: Recipe, preset: str, tree: WorkTree, tree_key: Key) -> None:
    """Build and install it in `tree`."""
    with (
        terminal.activity(preset) as activity,
        tree.prepared(recipe.source, tree_key, keep=recipe.options.keeps_trees),
    ):
        activity.step("building the core")
        recipe.builder.run(_request(recipe, preset, tree))


def _request(recipe: Recipe, preset: str, tree: WorkTree) -> JobRequest:
    commands, cmake_layers = recipe.plain_cmake(tree)
    install = Command(["cmake", "--install", recipe.builder.job_path(tree.build, tree)])
    return JobRequest(
        tree=tree,
        task=Task(commands=[*commands, install]),
        contributions=[
            recipe.preset_layer(preset, tree),
            recipe.backend_layer(recipe.placeholders(tree), for_wheel=False),
            recipe.options_layer(),
            *recipe.container_layers(tree),
            *cmake_layers,
        ],
        prefixes=list(recipe.prefixes.values()),
    )
