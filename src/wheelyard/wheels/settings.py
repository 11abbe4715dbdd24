"""A backend's settings, as contributions to its jobs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.agent.job import CMAKE_ARGUMENTS, Command
from wheelyard.base import child_env, host, shell
from wheelyard.base.errors import ConfigError
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Options
from wheelyard.project.presets import Preset
from wheelyard.records.run import Checkout, Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelReader, CibuildwheelSettings
from wheelyard.toolchains.dependencies import Dependencies
from wheelyard.toolchains.jobs import Builder, Contribution, Layer, cmake_values, define_name, last_defines
from wheelyard.toolchains.worktree import BuildSource, WorkTree

# The build backend, or wheelyard, chooses these.
_NOT_FROM_A_PRESET = re.compile(r"CMAKE_(INSTALL_PREFIX|MAKE_PROGRAM|CONFIGURATION_TYPES)")
# zig stands in for the compiler that a preset names, and builds one architecture at a time.
_NOT_FOR_ZIG = re.compile(r"CMAKE_(\w+_COMPILER|OSX_ARCHITECTURES)")
_ONLY_IN_A_WHEELS_JOB = ("{python}", "{core-build}", "{core-install}")
_DEFINE_OPTION = re.compile(r"-D([^=]+)=(.*)", re.DOTALL)
# What a preset's `$env{PATH}` gives, so that the folders around it can be picked out.
_INHERITED_PATH = "${PATH}"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How one backend is built from one source on one builder. Its wheels, its core and its presets all use it."""

    plan: Plan
    options: Options
    backend: Backend
    builder: Builder
    source: BuildSource
    cibuildwheel: CibuildwheelSettings
    prefixes: Mapping[str, Path]
    """Each native dependency's, ready for use."""
    build_variables: Mapping[str, str]

    def placeholders(self, tree: WorkTree) -> dict[str, str]:
        """What `{project}` and the like stand for in a job."""
        python = (
            "env/Scripts/python.exe" if self.builder.build_platform.system == "windows" else "env/bin/python"
        )
        paths = {"project": tree.project, "python": tree.folder / python}
        paths |= {f"dependency-{name}": prefix for name, prefix in self.prefixes.items()}
        return {name: self.builder.job_path(path, tree) for name, path in paths.items()}

    def backend_layer(self, placeholders: Mapping[str, str], *, for_wheel: bool) -> Contribution:
        """The backend's `defines` and `environment`, with the top level's."""
        settings = self.backend.settings
        defines = {}
        passed = child_env.passed(passed_names(self.plan, self.backend, self.cibuildwheel))
        variables = {**self.build_variables, **passed}
        for name, value in settings.environment.items():
            variables[name] = shell.fill(str(value), placeholders)
        if settings.cuda_architectures:
            defines["CMAKE_CUDA_ARCHITECTURES"] = variables["CUDAARCHS"] = ";".join(
                settings.cuda_architectures
            )
        for name, value in cmake_values(settings.defines).items():
            if for_wheel or not any(placeholder in value for placeholder in _ONLY_IN_A_WHEELS_JOB):
                defines[name] = shell.fill(value, placeholders)
        return Contribution(layer=Layer.BACKEND, defines=defines, variables=variables)

    def project_layers(
        self, tree: WorkTree, placeholders: Mapping[str, str], *, for_wheel: bool
    ) -> list[Contribution]:
        """The backend's table, its preset and the options."""
        layers = [self.backend_layer(placeholders, for_wheel=for_wheel), self.options_layer()]
        if self.backend.settings.preset:
            layers.append(self.preset_layer(self.backend.settings.preset, tree))
        return layers

    def config_settings_layers(
        self, placeholders: Mapping[str, str], without: Collection[str] = ()
    ) -> list[Contribution]:
        """PEP 517 takes a setting with one value as a string, and one with several as a list."""
        placeholders = {**placeholders, "package": placeholders["project"]}
        given: dict[Layer, Mapping[str, str | Sequence[str]]] = {
            Layer.CIBUILDWHEEL: self.cibuildwheel.config_settings,
            Layer.BACKEND: self.backend.settings.config_settings,
        }

        def filled(value: str | Sequence[str]) -> str | list[str]:
            values = [
                shell.fill(item, placeholders) for item in ([value] if isinstance(value, str) else value)
            ]
            return values[0] if len(values) == 1 else values

        return [
            Contribution(
                layer=layer,
                config_settings={name: filled(value) for name, value in table.items() if name not in without},
            )
            for layer, table in given.items()
        ]

    def options_layer(self) -> Contribution:
        """`-DNAME=VALUE`, `--cmake-arg` and `--build-type`."""
        defines, arguments = [], []
        words = iter(self.options.cmake_arg)
        for word in words:
            argument = word + next(words, "") if word == "-D" else word
            if match := _DEFINE_OPTION.fullmatch(argument):
                defines.append((match[1], match[2]))
            else:
                arguments.append(argument)
        if self.options.build_type:
            defines.append(("CMAKE_BUILD_TYPE", self.options.build_type))
        return Contribution(layer=Layer.OPTIONS, defines=last_defines(defines), cmake_arguments=arguments)

    def resolve_preset(self, name: str, tree: WorkTree) -> Preset:
        """A preset as a job in this tree would see it."""
        environment = child_env.passed(_named_in_presets(self.plan, self.backend)) | {"PATH": _INHERITED_PATH}
        return self.plan.presets.resolve(
            name, self.backend.platform.system, self.cmake_source(tree), environment
        )

    def cmake_source(self, tree: WorkTree) -> str:
        """The folder with the presets, as a job in this tree sees it."""
        project = self.plan.project
        from_project = os.path.relpath(project.presets_folder, project.root)
        return self.builder.job_path(Path(os.path.normpath(tree.project / from_project)), tree)

    def preset_layer(self, name: str, tree: WorkTree) -> Contribution:
        """A preset's settings, for a job in which CMake is not the one to read the preset."""
        preset = self.resolve_preset(name, tree)
        system = self.backend.platform.system
        if not preset.enabled:
            where = self.plan.project.where(self.backend.id)
            message = f'{where}: the condition of preset "{name}" is false on {host.CMAKE_SYSTEM[system]}'
            raise ConfigError(message, "Name another preset.")
        ignored = [_NOT_FROM_A_PRESET]
        if self.builder.route == "local" and system != "linux":
            ignored.append(_NOT_FOR_ZIG)
        defines = {
            typed_name: value
            for typed_name, value in preset.variables.items()
            if not any(pattern.fullmatch(define_name(typed_name)) for pattern in ignored)
        }
        variables = dict(preset.environment)
        folders = variables.pop("PATH", "").split(";" if system == "windows" else ":")
        return Contribution(
            layer=Layer.PRESET,
            defines=defines,
            toolchain_file=preset.toolchain_file,
            variables=variables,
            path=[folder for folder in folders if folder not in ("", _INHERITED_PATH)],
        )

    def cibuildwheel_environment(self, tree: WorkTree, before_build: str = "") -> Contribution:
        """The project's `environment`, for a job that cibuildwheel does not run. On the local route, hooks are confined."""
        assignments = self.cibuildwheel.environment
        words = []
        if self.builder.route == "local" and (before_build or re.search(r"\$\(|`", assignments)):
            hook = "before-build" if before_build else "environment"
            words = cibuildwheel.confinement(self.options, hook, [tree.folder])
        return Contribution(layer=Layer.CIBUILDWHEEL, assignments=assignments, confinement=words)

    def container_layers(self, tree: WorkTree) -> list[Contribution]:
        """Other jobs in a wheel's image need its `environment` too, to find what `before-all` installed."""
        is_in_container = (self.builder.route, self.backend.platform.system) == ("cibuildwheel", "linux")
        return [self.cibuildwheel_environment(tree)] if is_in_container else []

    def hook_command(self, command: str, tree: WorkTree) -> str:
        """One of cibuildwheel's hooks, with its placeholders filled in as cibuildwheel would."""
        folders = {
            "project": self.builder.job_path(tree.source, tree),
            "package": self.builder.job_path(tree.project, tree),
        }
        return shell.expand(command, folders, windows=False)

    def plain_cmake(self, tree: WorkTree, target: str = "") -> tuple[list[Command], list[Contribution]]:
        """The commands that configure and build with CMake alone, and the defines that those rely on."""
        build = self.builder.job_path(tree.build, tree)
        targets = ["--target", target] if target else []
        commands = [
            Command(["cmake", "-S", self.cmake_source(tree), "-B", build, "-G", "Ninja", CMAKE_ARGUMENTS]),
            Command(["cmake", "--build", build, *targets]),
        ]
        release_by_default = Contribution(layer=Layer.DEFAULTS, defines={"CMAKE_BUILD_TYPE": "Release"})
        return commands, [release_by_default, self.install_prefix(tree)]

    def install_prefix(self, tree: WorkTree) -> Contribution:
        prefix = self.builder.job_path(tree.install, tree)
        return Contribution(layer=Layer.REQUIRED, defines={"CMAKE_INSTALL_PREFIX": prefix})


class Recipes:
    """Makes recipes, which includes preparing the native dependencies and running `before-all`."""

    def __init__(
        self,
        inputs: Run,
        checkout: Checkout,
        dependencies: Dependencies,
        cibuildwheel: CibuildwheelReader,
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._dependencies = dependencies
        self._cibuildwheel = cibuildwheel

    def prepare(self, cell: Cell, builder: Builder, source: BuildSource) -> Recipe:
        recipe = self.without_before_all(cell, builder, source)
        builder, source = builder.after_before_all(recipe.source)
        return replace(recipe, builder=builder, source=source)

    def prepare_dependencies(self, cell: Cell, builder: Builder) -> dict[str, Path]:
        return self._dependencies.prepare(cell.backend, builder)

    def without_before_all(self, cell: Cell, builder: Builder, source: BuildSource) -> Recipe:
        return Recipe(
            plan=self._inputs.plan,
            options=self._inputs.options,
            backend=cell.backend,
            builder=builder,
            source=builder.with_git_objects(source),
            cibuildwheel=self._cibuildwheel.settings(cell),
            prefixes=self.prepare_dependencies(cell, builder),
            build_variables=self._checkout.build_variables(source.version),
        )


def passed_names(plan: Plan, backend: Backend, cibuildwheel: CibuildwheelSettings) -> list[str]:
    """The caller's variables that reach a backend's builds."""
    names = [
        *_named_in_presets(plan, backend),
        *backend.settings.environment_pass,
        *cibuildwheel.environment_pass,
    ]
    return list(dict.fromkeys(names))


def _named_in_presets(plan: Plan, backend: Backend) -> list[str]:
    """To name a variable in a preset is to ask for it."""
    if not backend.settings.preset and not plan.project.config.native:
        return []
    return sorted(plan.presets.variables_read() - {"PATH"})
