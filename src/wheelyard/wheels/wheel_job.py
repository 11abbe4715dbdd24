"""TODO."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from wheelyard.agent import cmake
from wheelyard.agent.job import Command, Task
from wheelyard.base import terminal
from wheelyard.project.cells import Cell
from wheelyard.project.config import CMakeWheel
from wheelyard.records.keys import Key
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings, manages_system_packages
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.worktree import WorkTree
from wheelyard.wheels import repair
from wheelyard.wheels.settings import Recipe

# WAS The job that builds one wheel: through the project's build backend, or through a CMake target.


def local_before_build(settings: CibuildwheelSettings) -> str:
    """The project's `before-build`, if the local route may run it."""
    return "" if manages_system_packages(settings.before_build) else settings.before_build


def hooks_left_out(settings: CibuildwheelSettings) -> dict[str, str]:
    """The commands that the local route does not run, by their keys."""
    commands = {"before-all": settings.before_all}
    if not local_before_build(settings):
        commands["before-build"] = settings.before_build
    if settings.repair_command and not repair.is_plain(settings.repair_command):
        commands["repair-wheel-command"] = settings.repair_command
    return {key: command for key, command in commands.items() if command}


@dataclass(frozen=True, kw_only=True)
class WheelJob:
    """What goes into the request for one architecture of one cell's wheel."""

    cell: Cell
    recipe: Recipe
    tree: WorkTree
    core: WorkTree | None
    """The backend's core preset, built and installed."""
    pins: Sequence[str]
    static_requires: Sequence[str]
    dynamic_requires: Sequence[str] | None
    """None if the build backend need not be asked again."""

    def request(self, processors: int, more: Sequence[Contribution]) -> Build:
        recipe, settings = self.recipe, self.cell.backend.settings
        placeholders = self._placeholders()
        contributions = [*recipe.project_layers(self.tree, placeholders, for_wheel=True), *more]
        if self._is_local:
            contributions += self._in_place_of_cibuildwheel()
        else:
            names = list(recipe.cibuildwheel.environment_values)
            contributions.append(Contribution(layer=Layer.CIBUILDWHEEL, set_by_cibuildwheel=names))
        if settings.cmake_wheel:
            task, for_task = self._by_cmake_target(settings.cmake_wheel, placeholders)
        else:
            task, for_task = self._by_build_backend(placeholders)
        prefixes = list(recipe.prefixes.values())
        if self.core:
            prefixes.append(self.core.install)
        return Build(
            tree=self.tree,
            task=task,
            contributions=[*contributions, *for_task],
            python=self.cell.python,
            prefixes=prefixes,
            processors=processors,
        )

    @property
    def _is_local(self) -> bool:
        return self.recipe.builder.route == "local"

    def _placeholders(self) -> dict[str, str]:
        placeholders = self.recipe.placeholders(self.tree)
        if self.core:
            placeholders["core-build"] = self.recipe.builder.job_path(self.core.build, self.tree)
            placeholders["core-install"] = self.recipe.builder.job_path(self.core.install, self.tree)
        return placeholders

    def _in_place_of_cibuildwheel(self) -> list[Contribution]:
        markers = {"CIBUILDWHEEL": "1", "CIBUILDWHEEL_BUILD_IDENTIFIER": self.cell.identifier}
        return [
            Contribution(layer=Layer.CIBUILDWHEEL, default_variables=markers),
            self.recipe.cibuildwheel_environment(self.tree, local_before_build(self.recipe.cibuildwheel)),
        ]

    def _environment_only(self) -> Task:
        """The part of the task that both kinds of build have."""
        cibuildwheel = self.recipe.cibuildwheel
        task = Task(requirements=self.pins, strip=self._strip(), sets_aside=self._is_repaired_by_auditwheel())
        if self._is_local:
            return replace(task, before=self.recipe.hook_command(local_before_build(cibuildwheel), self.tree))
        return replace(task, system_packages=not cibuildwheel.isolated)

    def _is_repaired_by_auditwheel(self) -> bool:
        """And by nothing else: a project's own repair command may read any file of the wheel."""
        is_plain = self._is_local or repair.is_plain(self.recipe.cibuildwheel.repair_command)
        return is_plain and self.cell.backend.platform.system == "linux"

    def _strip(self) -> str:
        if level := self.cell.backend.settings.strip:
            return level
        if self.recipe.options.build_type in ("Debug", "RelWithDebInfo"):
            return "none"
        return "all" if repair.strips(self.recipe.cibuildwheel.repair_command or "") else "auto"

    def _by_build_backend(self, placeholders: Mapping[str, str]) -> tuple[Task, list[Contribution]]:
        task = replace(
            self._environment_only(),
            hook="wheel",
            build_system=self.recipe.plan.project.build_system,
            dynamic_requires=self.dynamic_requires,
            static_requires=self.static_requires,
        )
        return task, self.recipe.config_settings_layers(placeholders)

    def _by_cmake_target(
        self, wheel: CMakeWheel, placeholders: Mapping[str, str]
    ) -> tuple[Task, list[Contribution]]:
        commands, contributions = self.recipe.plain_cmake(self.tree, wheel.target)
        folder = self.tree.build
        if wheel.component:
            build = self.recipe.builder.job_path(self.tree.build, self.tree)
            commands.append(Command(["cmake", "--install", build, "--component", wheel.component]))
            folder = self.tree.install
        python = cmake.find_python_hints({"EXECUTABLE": placeholders["python"]})
        task = replace(self._environment_only(), commands=commands, collect=f"{folder.name}/{wheel.path}")
        return task, [*contributions, Contribution(layer=Layer.DEFAULTS, defines=python)]


# WAS A core preset: built and installed once for a backend, for every Python's bindings to use.


def build_core(recipe: Recipe, preset: str, tree: WorkTree, tree_key: Key) -> None:
    """Build and install it in `tree`."""
    with (
        terminal.activity(preset) as activity,
        tree.prepared(recipe.source, tree_key, keep=recipe.options.keeps_trees),
    ):
        activity.step("building the core")
        recipe.builder.run(_request(recipe, preset, tree))


def _request(recipe: Recipe, preset: str, tree: WorkTree) -> Build:
    commands, cmake_layers = recipe.plain_cmake(tree)
    install = Command(["cmake", "--install", recipe.builder.job_path(tree.build, tree)])
    return Build(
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
