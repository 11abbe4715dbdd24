"""A core preset: built and installed once for a backend, for every Python's bindings to use."""

from __future__ import annotations

from wheelyard.base import files, terminal
from wheelyard.jobs.worktree import WorkTree
from wheelyard.wheels.layers import Recipe


def build(recipe: Recipe, preset: str, settings: str) -> WorkTree:
    context, site = recipe.context, recipe.site
    tree = WorkTree(
        context.workspace.work / "cores" / f"{recipe.backend.id}-{site.platform.arch}", recipe.source.project
    )
    done, key = tree.folder / "done.json", files.digest(recipe.source.content, settings)

    def work() -> WorkTree:
        if not context.options.force and files.read_state(done) == {
            "key": key,
            "sizes": files.sizes(tree.install),
        }:
            return tree
        files.remove(done)
        with (
            terminal.activity(preset) as activity,
            tree.updated(recipe.source, settings, force=context.options.force),
        ):
            activity.step("building the core")
            job = recipe.job(tree)
            job.defines = {name: value for name, value in job.defines.items() if "{core-" not in value}
            recipe.apply_preset(job, tree, preset)
            recipe.run_before_all(job, tree)
            recipe.cmake_steps(job, tree)
            job.step("cmake", "--install", site.inside(tree.build, tree))
            site.run(job, tree)
        files.write_json(done, {"key": key, "sizes": files.sizes(tree.install)})
        return tree

    return context.once(("core", tree.folder), work)
