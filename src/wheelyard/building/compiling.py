"""Compiling and repairing one architecture of a wheel, in its work tree."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard.agent import set_aside
from wheelyard.agent.job import JobReport
from wheelyard.base import files, terminal
from wheelyard.base.memo import Results
from wheelyard.building import compiler_cache, core, requirements, wheelfile
from wheelyard.building.compiler_cache import Statistics
from wheelyard.building.generated_headers import GeneratedHeaders
from wheelyard.building.recipe import Recipe
from wheelyard.building.systems import setuptools
from wheelyard.building.wheel_job import WheelJob
from wheelyard.containers.image import Image
from wheelyard.dependencies import prefixes
from wheelyard.jobs.component import Component
from wheelyard.jobs.worktree import BuildSource, WorkTree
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
    settings_key: Key
    tree_key: Key
    pins_of_backend: Key = field(default_factory=Key)
    """Those of each cell that this run selects in its backend."""
    opens_shell: bool = False

    def shared_digest(self, source: BuildSource) -> str:
        """Of the inputs that a backend's cells usually have in common.

        A project may name an older image for an older Python. That counts only if it is used, as one of the tools.
        """
        settings = {
            name: value for name, value in self.settings_key.inputs.items() if name != "cibuildwheel:image"
        }
        return (source.key | Key(settings) | self.pins_of_backend).digest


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
        self._headers = GeneratedHeaders(workspace.work)
        self._cores: Results[Path, None] = Results()

    def compile(self, inputs: CellInputs, recipe: Recipe, processors: int) -> CompiledWheel:
        """If it opens a shell, it raises `ShellClosed` in the end, and uses a tree that no other build does."""
        cell, tree = inputs.cell, self._tree(inputs, recipe)
        digest = inputs.shared_digest(recipe.source)
        build = functools.partial(self._compile, inputs, recipe, tree, processors)
        if not inputs.opens_shell and not self._headers.differ_by_python(cell.backend):
            if compiled := self._headers.checked(lambda: build(digest), cell, digest, tree, recipe.source):
                return compiled
            terminal.say_once(
                "The build generates some headers for only some Pythons, so those cells start again and check every file."
            )
        return build(files.digest(digest, cell.python, inputs.pins.lines))

    def _tree(self, inputs: CellInputs, recipe: Recipe) -> WorkTree:
        cell, arch = inputs.cell, recipe.builder.platform.arch
        name = cell.id if arch == cell.backend.platform.arch else f"{cell.id}-{arch}"
        if inputs.opens_shell:
            name += "-shell"
        folder = self._workspace.work / "cells" / name
        return WorkTree(folder, recipe.source.project_folder, interchangeable=True)

    def _compile(
        self, inputs: CellInputs, recipe: Recipe, tree: WorkTree, processors: int, inputs_digest: str
    ) -> CompiledWheel:
        """Builds with the same `inputs_digest` trust each other's lists of included files."""
        cell, builder = inputs.cell, recipe.builder
        core_tree = self._core(recipe, inputs.settings_key)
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
            request = job.request(processors, inputs_digest, [requirements.installer_layer(inputs.pins)])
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

    def _core(self, recipe: Recipe, settings_key: Key) -> WorkTree | None:
        """The first cell that needs it builds it. The others get the same tree, or the same error."""
        cmake_wheel = recipe.backend.settings.cmake_wheel
        if not cmake_wheel or not cmake_wheel.core_preset:
            return None
        folder = self._workspace.work / "cores" / f"{recipe.backend.id}-{recipe.builder.platform.arch}"
        tree = WorkTree(folder, recipe.source.project_folder)
        self._cores.get(folder, lambda: core.build(recipe, cmake_wheel.core_preset, tree, settings_key))
        return tree
