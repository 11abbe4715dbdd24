"""The task and settings that build one wheel, through the project's build backend or through CMake and a packing step."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.agent.job import CMakeBuild, Task
from wheelyard.audit import own_build
from wheelyard.base import shell, terminal
from wheelyard.base.memo import Memo
from wheelyard.building import instrumentation, repair, settings
from wheelyard.building.requirements import Requirements
from wheelyard.project.cells import Cell
from wheelyard.project.config import CMakeWheel
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.jobs import Build, Builder, Contribution, Layer
from wheelyard.toolchains.worktree import WorkTree

# A packing step is written for an ordinary Python installation, and declares none of these.
_FOR_PACKING = ("pip", "setuptools", "wheel")
_cores: Memo[tuple[Run, Path], None] = Memo()


def describe(build: Build, requires: Requirements, *, asks_for_requires: bool) -> Build:
    """Return a build with the task and the contributions that make its wheel.

    With `asks_for_requires`, the job first checks that the build backend wants just these dynamic requirements.
    """
    task = replace(
        build.task,
        requirements=requires.to_install,
        strip=instrumentation.strip_level(build),
        keeps_symbols=instrumentation.keeps_symbols(build),
    )
    root = build.job_path(build.tree.source)
    if build.source.loan:
        task = replace(task, hidden=[f"{root}/{name}" for name in build.source.loan.files])
    layers = [
        *settings.project_layers(build, for_wheel=True),
        *instrumentation.layers(build),
        requires.installer_layer,
    ]
    if task.shell:
        layers.append(instrumentation.debugger_layer(build))

    if build.builder.route == "local":
        hook = local_before_build(build.cibuildwheel)
        command = shell.expand(hook, settings.cibuildwheel_placeholders(build), windows=False)
        task = replace(task, before=command, before_folder=root)
        markers = {"CIBUILDWHEEL": "1", "CIBUILDWHEEL_BUILD_IDENTIFIER": build.cell.identifier}
        layers.append(Contribution(layer=Layer.CIBUILDWHEEL, default_variables=markers))
        layers.append(settings.cibuildwheel_layer(build, hook))
    else:
        task = replace(task, system_packages=not build.cibuildwheel.isolated)
        names = list(build.cibuildwheel.environment_values)
        layers.append(Contribution(layer=Layer.CIBUILDWHEEL, set_by_cibuildwheel=names))

    if wheel := build.backend.settings.cmake_wheel:
        task = replace(task, cmake=_packing_build(build, wheel))
        python = settings.placeholders(build)["python"]
        # Older projects, and pybind11 by default, read the name in capitals.
        defines = cmake.find_python_hints({"EXECUTABLE": python}) | {"PYTHON_EXECUTABLE": python}
        layers += [*_cmake_layers(build), Contribution(layer=Layer.DEFAULTS, defines=defines)]
    else:
        task = replace(
            task,
            hook="wheel",
            build_system=build.run.project.build_system,
            static_requires=requires.static,
            dynamic_requires=requires.dynamic if asks_for_requires else None,
        )
        layers += settings.config_settings_layers(build)
    return replace(build, task=task, contributions=layers)


def static_requires(run: Run, cell: Cell, builder: Builder) -> list[str]:
    """Return the build requirements that a cell's settings declare."""
    backend_settings = cell.backend.settings
    wanted = list(_FOR_PACKING if backend_settings.cmake_wheel else run.project.build_system["requires"])
    wanted += backend_settings.build_requires
    if builder.route == "local" and local_before_build(cibuildwheel.settings(run, cell)):
        wanted.append("pip")  # such a hook expects it, as cibuildwheel's environments have it
    return wanted


def built_core(build: Build) -> WorkTree | None:
    """Build and install the backend's core preset, if any, once for all Pythons, and return its work tree."""
    wheel = build.backend.settings.cmake_wheel
    if not wheel or not wheel.core_preset:
        return None
    folder = build.run.workspace.work / "cores" / f"{build.backend.id}-{build.builder.platform.arch}"
    core = replace(build, tree=WorkTree.for_source(folder, build.source), python=None, processors=None)
    _cores.get((build.run, folder), lambda: _build_core(core, wheel.core_preset))
    return core.tree


def put_cores_away(run: Run) -> None:
    """Move the cores' trees aside, as a cell's is once it is built. A later build in this run builds them again."""
    for folder in (run.workspace.work / "cores").glob("*"):
        WorkTree(folder).put_away()
    _cores.forget()


def local_before_build(project_settings: CibuildwheelSettings) -> str:
    """Return the `before-build` for the local route, or "" if the command calls a system package manager."""
    command = project_settings.before_build
    return "" if cibuildwheel.manages_system_packages(command) else command


def hooks_left_out(project_settings: CibuildwheelSettings) -> dict[str, str]:
    """Return the commands that the local route does not run, by their keys in cibuildwheel's table."""
    commands = {"before-all": project_settings.before_all}
    if not local_before_build(project_settings):
        commands["before-build"] = project_settings.before_build
    if project_settings.repair_command and not repair.is_plain(project_settings.repair_command):
        commands["repair-wheel-command"] = project_settings.repair_command
    return {key: command for key, command in commands.items() if command}


def _build_core(build: Build, preset: str) -> None:
    # The key must not depend on which cell came first.
    key = settings.tree_key(replace(build, cell=build.run.plan.typical_cell(build.backend)))
    layers = [
        settings.preset_layer(build, preset),
        settings.backend_layer(build, for_wheel=False),
        settings.options_layer(build.run.options),
        *settings.container_layers(build),
        *instrumentation.layers(build),
        *_cmake_layers(build),
    ]
    with (
        terminal.activity(preset) as activity,
        build.tree.prepared(build.source, key, keep=build.run.options.keeps_trees),
    ):
        activity.step("building the core")
        build.execute(Task(cmake=_cmake_build(build)), layers)


def _cmake_build(build: Build) -> CMakeBuild:
    refused_flags = own_build.refused_flags(build.run.config.audit.accept)
    return CMakeBuild(settings.cmake_source(build), refused_flags)


def _packing_build(build: Build, wheel: CMakeWheel) -> CMakeBuild:
    is_windows = build.builder.build_platform.system == "windows"
    return replace(
        _cmake_build(build),
        packs_wheel=True,
        targets=wheel.targets,
        command=shell.expand(wheel.command, settings.placeholders(build), windows=is_windows),
        component=wheel.component,
        path=wheel.path,
    )


def _cmake_layers(build: Build) -> list[Contribution]:
    release_by_default = Contribution(layer=Layer.DEFAULTS, defines={"CMAKE_BUILD_TYPE": "Release"})
    return [release_by_default, settings.install_prefix_layer(build)]
