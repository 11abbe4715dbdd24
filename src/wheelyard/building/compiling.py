"""Compiling and repairing one architecture of a wheel, in its work tree."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.agent import set_aside
from wheelyard.agent.job import JobReport
from wheelyard.base import terminal
from wheelyard.base.memo import Results
from wheelyard.building import compiler_cache, core, requirements, wheelfile
from wheelyard.building.compiler_cache import Statistics
from wheelyard.building.recipe import Recipe
from wheelyard.building.systems import setuptools
from wheelyard.building.wheel_job import WheelJob
from wheelyard.containers.image import Image
from wheelyard.dependencies import prefixes
from wheelyard.jobs.component import Component
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.records.keys import Key
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.pinned import uv


@dataclass(frozen=True, kw_only=True)
class CellInputs:
    """What a cell's build is given, beside its recipe."""

    cell: Cell
    pins: uv.Answer
    static_requires: Sequence[str]
    dynamic_requires: Sequence[str]
    tree_key: Key
    core_key: Key
    """The same as `tree_key` without this cell's Python, for the backend's core preset."""
    opens_shell: bool = False


@dataclass(frozen=True, kw_only=True)
class CompiledWheel:
    """A repaired wheel, and what only its build could tell."""

    path: Path
    set_aside: wheelfile.SetAside | None
    """The files that it still lacks."""
    report: JobReport
    warnings: Sequence[str]
    statistics: Statistics
    build_type: str
    """What CMake was really configured with, or else what was asked for."""
    compile_flags: Sequence[Sequence[str]]
    image: Image | None
    """The one that it was built in."""
    components: Sequence[Component]
    """Those of the toolchains that it may hold."""

    @property
    def is_for_debugging(self) -> bool:
        return self.build_type.lower() in ("debug", "relwithdebinfo")


class WheelCompiler:
    """Runs wheels' jobs, each after its backend's core preset if there is one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cores: Results[Path, None] = Results()

    def compile(self, inputs: CellInputs, recipe: Recipe, processors: int) -> CompiledWheel:
        """If it opens a shell, it raises `ShellClosed` in the end, and uses a tree that no other build does."""
        cell, builder, tree = inputs.cell, recipe.builder, self._tree(inputs, recipe)
        core_tree = self._core(recipe, inputs.core_key)
        tree_key = inputs.tree_key
        if cell.backend.settings.cmake_wheel:
            # A CMake target seldom knows every file that it packs, so its tree is never reused.
            tree_key |= Key({"run": uuid.uuid4().hex})
        terminal.step(f"building ({builder.route})")
        with tree.prepared(recipe.source, tree_key, keep=recipe.options.keeps_trees) as from_nothing:
            job = WheelJob(
                cell=cell,
                recipe=recipe,
                tree=tree,
                core=core_tree,
                pins=inputs.pins.lines,
                static_requires=inputs.static_requires,
                dynamic_requires=inputs.dynamic_requires if from_nothing else None,
            )
            request = job.request(processors, [requirements.installer_layer(inputs.pins)])
            request = replace(request, task=replace(request.task, shell=inputs.opens_shell))
            result = builder.build_wheel(request, cell, prefixes.library_folders(request.prefixes))
        whole_wheel, names = tree.folder / set_aside.WHOLE_WHEEL, result.report.set_aside
        return CompiledWheel(
            path=wheelfile.sole_wheel(tree.built),
            set_aside=wheelfile.SetAside(whole_wheel, names) if names else None,
            report=result.report,
            warnings=[*result.report.warnings, *setuptools.notes_in(result.output)],
            statistics=compiler_cache.statistics(tree),
            build_type=tree.build_type() or recipe.options.build_type,
            compile_flags=tree.compile_flags(result.output),
            image=builder.image(),
            components=builder.components(tree),
        )

    def _tree(self, inputs: CellInputs, recipe: Recipe) -> WorkTree:
        cell, arch = inputs.cell, recipe.builder.platform.arch
        name = cell.id if arch == cell.backend.platform.arch else f"{cell.id}-{arch}"
        if inputs.opens_shell:
            name += "-shell"
        return WorkTree.for_source(self._workspace.work / "cells" / name, recipe.source, interchangeable=True)

    def _core(self, recipe: Recipe, tree_key: Key) -> WorkTree | None:
        """The first cell that needs it builds it. The others get the same tree, or the same error."""
        cmake_wheel = recipe.backend.settings.cmake_wheel
        if not cmake_wheel or not cmake_wheel.core_preset:
            return None
        folder = self._workspace.work / "cores" / f"{recipe.backend.id}-{recipe.builder.platform.arch}"
        tree = WorkTree.for_source(folder, recipe.source)
        self._cores.get(folder, lambda: core.build(recipe, cmake_wheel.core_preset, tree, tree_key))
        return tree
