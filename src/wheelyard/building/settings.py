"""A project's settings as contributions to a build, and the keys that say which settings a build had."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from wheelyard.base import archives, child_env, host, installation, shell
from wheelyard.base.errors import ConfigError
from wheelyard.building import requirements
from wheelyard.project.cells import Backend, Cell, NativeBuild
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Options
from wheelyard.project.presets import Preset
from wheelyard.records import step_keys
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.jobs import Build, Contribution, Layer, cmake_values, define_name, last_defines

# The build backend, or wheelyard, chooses these.
_NOT_FROM_A_PRESET = re.compile(r"CMAKE_(INSTALL_PREFIX|MAKE_PROGRAM|CONFIGURATION_TYPES)")
# zig stands in for the compiler that a preset names, and builds one architecture at a time.
_NOT_FOR_ZIG = re.compile(r"CMAKE_(\w+_COMPILER|OSX_ARCHITECTURES)")
_ONLY_IN_A_WHEELS_JOB = ("{python}", "{core-build}", "{core-install}")
_DEFINE_OPTION = re.compile(r"-D([^=]+)=(.*)", re.DOTALL)
# What a preset's `$env{PATH}` gives, so that the folders around it can be picked out.
_INHERITED_PATH = "${PATH}"


def project_layers(build: Build, *, for_wheel: bool) -> list[Contribution]:
    """Return the contributions of the backend's table, its preset and the options."""
    layers = [backend_layer(build, for_wheel=for_wheel), options_layer(build.run.options)]
    if build.backend.settings.preset:
        layers.append(preset_layer(build, build.backend.settings.preset))
    return layers


def backend_layer(build: Build, *, for_wheel: bool) -> Contribution:
    """Return the backend's defines and variables. Without `for_wheel`, omit defines that need a wheel's Python or core."""
    settings, values = build.backend.settings, placeholders(build)
    variables = build.run.build_variables(build.source.version)
    variables |= child_env.passed(_passed_names(build.run, build.cell))
    for name, value in settings.environment.items():
        variables[name] = shell.fill(str(value), values)
    defines = {}
    if settings.cuda_architectures:
        defines["CMAKE_CUDA_ARCHITECTURES"] = variables["CUDAARCHS"] = ";".join(settings.cuda_architectures)
    for name, value in cmake_values(settings.defines).items():
        if for_wheel or not any(placeholder in value for placeholder in _ONLY_IN_A_WHEELS_JOB):
            defines[name] = shell.fill(value, values)
    return Contribution(layer=Layer.BACKEND, defines=defines, variables=variables)


def config_settings_layers(build: Build, without: Collection[str] = ()) -> list[Contribution]:
    """Return the PEP 517 config settings of cibuildwheel's table and of the backend's."""
    own = placeholders(build)
    values = {
        Layer.CIBUILDWHEEL: own | cibuildwheel_placeholders(build),
        Layer.BACKEND: own | {"package": own["project"]},
    }
    tables: dict[Layer, Mapping[str, str | Sequence[str]]] = {
        Layer.CIBUILDWHEEL: build.cibuildwheel.config_settings,
        Layer.BACKEND: build.backend.settings.config_settings,
    }

    def filled(value: str | Sequence[str], layer: Layer) -> str | list[str]:
        items = [shell.fill(item, values[layer]) for item in ([value] if isinstance(value, str) else value)]
        return items[0] if len(items) == 1 else items  # PEP 517 takes a single value as a string

    return [
        Contribution(
            layer=layer,
            config_settings={
                name: filled(value, layer) for name, value in table.items() if name not in without
            },
        )
        for layer, table in tables.items()
    ]


def options_layer(options: Options) -> Contribution:
    """Return the contribution of `-DNAME=VALUE`, `--cmake-arg` and `--build-type`."""
    defines, arguments = [], []
    words = iter(options.cmake_arg)
    for word in words:
        argument = word + next(words, "") if word == "-D" else word
        if match := _DEFINE_OPTION.fullmatch(argument):
            defines.append((match[1], match[2]))
        else:
            arguments.append(argument)
    if options.build_type:
        defines.append(("CMAKE_BUILD_TYPE", options.build_type))
    return Contribution(layer=Layer.OPTIONS, defines=last_defines(defines), cmake_arguments=arguments)


def preset_layer(build: Build, name: str) -> Contribution:
    """Return a preset's settings, for a job in which CMake does not read the preset itself."""
    preset = resolve_preset(build, name)
    system = build.backend.platform.system
    if not preset.enabled:
        where = build.run.project.where(build.backend.id)
        message = f'{where}: the condition of preset "{name}" is false on {host.CMAKE_SYSTEM[system]}'
        raise ConfigError(message, "Name another preset.")
    ignored = [_NOT_FROM_A_PRESET]
    if build.builder.route == "local" and system != "linux":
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


def cibuildwheel_layer(build: Build, before_build: str = "") -> Contribution:
    """Return cibuildwheel's `environment` for a job that it does not run, and the local route's sandbox for hooks."""
    assignments = build.cibuildwheel.environment
    confinement = []
    if build.builder.route == "local" and (before_build or re.search(r"\$\(|`", assignments)):
        hook = "before-build" if before_build else "environment"
        confinement = cibuildwheel.confinement(build.run.options, hook, [build.tree.folder])
    return Contribution(
        layer=Layer.CIBUILDWHEEL,
        assignments=assignments,
        assignments_folder=build.job_path(build.tree.source),
        confinement=confinement,
    )


def cibuildwheel_placeholders(build: Build) -> dict[str, str]:
    """Return what cibuildwheel calls the project, which is the top of the source, and the package within it."""
    return {"project": build.job_path(build.tree.source), "package": build.job_path(build.tree.project)}


def container_layers(build: Build) -> list[Contribution]:
    """Return cibuildwheel's `environment` if the job is in a container, so that it finds what `before-all` installed."""
    is_in_container = (build.builder.route, build.backend.platform.system) == ("cibuildwheel", "linux")
    return [cibuildwheel_layer(build)] if is_in_container else []


def install_prefix_layer(build: Build) -> Contribution:
    return Contribution(
        layer=Layer.REQUIRED, defines={"CMAKE_INSTALL_PREFIX": build.job_path(build.tree.install)}
    )


def placeholders(build: Build) -> dict[str, str]:
    """Return the path that each placeholder, such as `{project}`, stands for in a job."""
    is_windows = build.builder.build_platform.system == "windows"
    paths = {
        "project": build.tree.project,
        "python": build.tree.folder / ("env/Scripts/python.exe" if is_windows else "env/bin/python"),
    }
    paths |= {f"dependency-{name}": prefix for name, prefix in build.dependencies.items()}
    if build.core:
        paths |= {"core-build": build.core.build, "core-install": build.core.install}
    return {name: build.job_path(path) for name, path in paths.items()}


def resolve_preset(build: Build, name: str) -> Preset:
    """Return a preset as the build's job would see it."""
    plan, backend = build.run.plan, build.backend
    environment = child_env.passed(_named_in_presets(plan, backend)) | {"PATH": _INHERITED_PATH}
    return plan.presets.resolve(name, backend.platform.system, cmake_source(build), environment)


def cmake_source(build: Build) -> str:
    """Return the folder with the presets and the top CMakeLists.txt, as the job sees it."""
    from_project = os.path.relpath(build.run.project.presets_folder, build.run.project.root)
    return build.job_path(Path(os.path.normpath(build.tree.project / from_project)))


def cache_key(run: Run, cell: Cell, native: NativeBuild | None = None) -> Key:
    """Return a build record's cache key, by which `status` names what has changed. A match does not skip the build."""
    return step_keys.source_bytes(run) | _settings_key(run, cell, native)


def tree_key(build: Build, pins: Sequence[str] = (), native: NativeBuild | None = None) -> Key:
    """Return a key whose change empties the build tree, even with `--incremental`."""
    others = {
        "wheelyard": installation.code_digest(),
        "epoch": archives.epoch(),
        "python": build.builder.python_key(build.python) if build.python else "",
        "cibuildwheel": build.cibuildwheel.for_build,
        "dependencies": build.dependencies,
    }
    settings = _settings_key(build.run, build.cell, native)
    return settings | build.builder.key | requirements.key(pins) | Key.of(others)


def _settings_key(run: Run, cell: Cell, native: NativeBuild | None) -> Key:
    return (
        step_keys.build_settings(run, cell.backend, native)
        | step_keys.of_cibuildwheel_variables(for_tests=False)
        | step_keys.of_passed_variables(_passed_names(run, cell), run.config)
    )


def _passed_names(run: Run, cell: Cell) -> list[str]:
    """Return the names of the caller's variables that reach a cell's builds."""
    names = [
        *_named_in_presets(run.plan, cell.backend),
        *cell.backend.settings.environment_pass,
        *cibuildwheel.settings(run, cell).environment_pass,
    ]
    return list(dict.fromkeys(names))


def _named_in_presets(plan: Plan, backend: Backend) -> list[str]:
    """Return the variables that the presets read. A preset gets these without `environment-pass`."""
    if not backend.settings.preset and not plan.project.config.native:
        return []
    return sorted(plan.presets.variables_read() - {"PATH"})
