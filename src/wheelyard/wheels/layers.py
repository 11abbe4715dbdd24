"""A backend's settings, as a job for the agent. It is the same on every route."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.agent import cmake
from wheelyard.agent.job import CMAKE_ARGUMENTS, Job
from wheelyard.base import archives, child_env, files, host, shell
from wheelyard.base.errors import ConfigError
from wheelyard.config.preset_macros import Preset
from wheelyard.jobs.builder import Site
from wheelyard.jobs.worktree import Source, WorkTree
from wheelyard.plan.cells import Backend
from wheelyard.run.context import Context
from wheelyard.wheels import compiler_cache, project_settings

# The build backend chooses these.
_NOT_FROM_A_PRESET = re.compile(r"CMAKE_(INSTALL_PREFIX|MAKE_PROGRAM|CONFIGURATION_TYPES)\b")
_DETERMINISTIC_ARCHIVES = [
    f'set(CMAKE_{language}_ARCHIVE_{step} "{command}")'
    for language in ("C", "CXX", "CUDA")
    for step, command in (
        ("CREATE", "<CMAKE_AR> qcD <TARGET> <LINK_FLAGS> <OBJECTS>"),
        ("APPEND", "<CMAKE_AR> qD <TARGET> <LINK_FLAGS> <OBJECTS>"),
        ("FINISH", "<CMAKE_RANLIB> -D <TARGET>"),
    )
]
_FROM_THE_CALLER = re.compile(r"\$p?env\{(\w+)\}")


def cmake_values(defines: Mapping[str, object]) -> dict[str, str]:
    return {
        name: ("ON" if value else "OFF") if isinstance(value, bool) else str(value)
        for name, value in defines.items()
    }


def override(defines: dict[str, str], more: Mapping[str, str]) -> dict[str, str]:
    """Merge variables whose names may carry a type."""
    names = {name.partition(":")[0] for name in more}
    return {name: value for name, value in defines.items() if name.partition(":")[0] not in names} | dict(
        more
    )


def bare(context: Context, site: Site, tree: WorkTree, prefixes: Sequence[Path]) -> Job:
    job = Job(site.inside(tree.folder, tree), site.inside(tree.project, tree))
    job.prefixes = [site.inside(prefix, tree) for prefix in prefixes]
    job.path = [
        f"{prefix}/bin"
        for prefix, outer in zip(job.prefixes, prefixes, strict=True)
        if _runs_here(site, outer)
    ]
    job.toolchain_lines = ["set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)"]
    if site.platform.system == "linux":
        job.toolchain_lines += _DETERMINISTIC_ARCHIVES
        # A linker with a sysroot ignores a library's own RUNPATH when it looks for what that library needs.
        options = [cmake.quote(f"LINKER:-rpath-link,{prefix}/lib") for prefix in job.prefixes]
        job.toolchain_lines += [f"add_link_options({option})" for option in options]
    job.defaults = {
        "SOURCE_DATE_EPOCH": str(archives.epoch()),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        "GIT_CEILING_DIRECTORIES": job.folder,
        "PYTHONUNBUFFERED": "1",
    }
    set_parallelism(job, site, context.jobs)
    return job


def set_parallelism(job: Job, site: Site, count: int) -> None:
    job.defaults["CMAKE_BUILD_PARALLEL_LEVEL"] = str(count)
    if site.builder.system != "windows":
        job.defaults["MAKEFLAGS"] = f"-j{count}"


def _runs_here(site: Site, prefix: Path) -> bool:
    """A conda prefix for another machine must not hide the host's programs."""
    native = (site.platform.system, site.platform.arch) == (site.builder.system, site.builder.arch)
    return native or not (prefix / "conda-meta").exists()


def preset_inputs(context: Context, backend: Backend) -> dict[str, str]:
    """The caller's variables that the presets read. Naming one there is asking for it."""
    if not backend.settings.preset and not context.config.native:
        return {}
    names = context.plan.presets.variables_read()
    return child_env.passed(sorted(names - {"PATH"}))


def resolve_preset(context: Context, backend: Backend, name: str, site: Site, tree: WorkTree) -> Preset:
    parent = preset_inputs(context, backend) | {"PATH": "${PATH}"}
    return context.plan.presets.resolve(
        name, backend.platform.system, site.inside(tree.project, tree), parent
    )


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What a backend's jobs have in common."""

    context: Context
    backend: Backend
    site: Site
    source: Source
    own: project_settings.Settings
    prefixes: Mapping[str, Path]

    def job(self, tree: WorkTree, **placeholders: str) -> Job:
        context, site, settings = self.context, self.site, self.backend.settings
        job = bare(context, site, tree, list(self.prefixes.values()))
        compiler_cache.equip(context, site, job, tree, self.source.files)
        values = self.placeholders(tree) | placeholders
        job.variables = context.build_variables(self.source.version) | passed(context, self.backend, self.own)
        job.variables |= {
            name: shell.fill(str(value), values) for name, value in settings.environment.items()
        }
        if settings.cuda:
            job.gpu = {"cuda": settings.cuda, "tensorrt": settings.tensorrt or ""}
            job.gpu |= {"cuda_root": settings.cuda_root, "tensorrt_root": settings.tensorrt_root}
        if settings.cuda_architectures:
            job.defines["CMAKE_CUDA_ARCHITECTURES"] = job.variables["CUDAARCHS"] = ";".join(
                settings.cuda_architectures
            )
        job.defines |= {
            name: shell.fill(value, values) for name, value in cmake_values(settings.defines).items()
        }
        self.apply_options(job)
        return job

    def placeholders(self, tree: WorkTree) -> dict[str, str]:
        values = {
            f"dependency-{name}": self.site.inside(prefix, tree) for name, prefix in self.prefixes.items()
        }
        python = "env/Scripts/python.exe" if self.site.builder.system == "windows" else "env/bin/python"
        return values | {
            "project": self.site.inside(tree.project, tree),
            "python": self.site.inside(tree.folder / python, tree),
        }

    def apply_options(self, job: Job) -> None:
        options = self.context.options
        given = dict(word[2:].split("=", 1) for word in options.cmake_arg if re.match(r"-D[^=]+=", word))
        job.defines = override(
            job.defines, given | ({"CMAKE_BUILD_TYPE": options.build_type} if options.build_type else {})
        )
        job.cmake_arguments = [word for word in options.cmake_arg if not re.match(r"-D[^=]+=", word)]

    def apply_preset(self, job: Job, tree: WorkTree, name: str) -> None:
        """Give a job a preset's settings, where CMake is not the one to read the preset."""
        preset = resolve_preset(self.context, self.backend, name, self.site, tree)
        if not preset.enabled:
            system = host.CMAKE_SYSTEM[self.backend.platform.system]
            where = self.context.project.where(self.backend.id)
            raise ConfigError(
                f'{where}: the condition of preset "{name}" is false on {system}', "Name another preset."
            )
        variables = {
            key: value for key, value in preset.variables.items() if not _NOT_FROM_A_PRESET.match(key)
        }
        if (
            self.site.route == "local" and self.site.platform.system != "linux"
        ):  # zig stands in for the compiler that it names
            variables = {
                key: value
                for key, value in variables.items()
                if not re.match(r"CMAKE_(\w+_COMPILER|OSX_ARCHITECTURES)\b", key)
            }
        job.defines, job.toolchain_file = override(variables, job.defines), preset.toolchain_file
        settings = dict(preset.environment)
        separator = ";" if self.backend.platform.system == "windows" else ":"
        job.path[:0] = [
            part for part in settings.pop("PATH", "").split(separator) if part not in ("", "${PATH}")
        ]
        job.variables = settings | job.variables

    def cmake_steps(self, job: Job, tree: WorkTree, target: str = "") -> None:
        build = self.site.inside(tree.build, tree)
        job.defines = override({"CMAKE_BUILD_TYPE": "Release"}, job.defines)
        job.defines = override(job.defines, {"CMAKE_INSTALL_PREFIX": self.site.inside(tree.install, tree)})
        job.step("cmake", "-S", ".", "-B", build, "-G", "Ninja", CMAKE_ARGUMENTS)
        job.step("cmake", "--build", build, *(["--target", target] if target else []))

    def run_before_all(self, job: Job, tree: WorkTree) -> None:
        """cibuildwheel runs this itself for a wheel. Other jobs in its container need the same packages."""
        if self.site.route == "cibuildwheel" and self.site.platform.system == "linux":
            job.assignments, job.before = self.own.environment, self.hook(self.own.before_all, tree)

    def hook(self, command: str, tree: WorkTree) -> str:
        folders = {
            "project": self.site.inside(tree.source, tree),
            "package": self.site.inside(tree.project, tree),
        }
        return shell.expand(command, folders, windows=False)


def passed(context: Context, backend: Backend, own: project_settings.Settings) -> dict[str, str]:
    return preset_inputs(context, backend) | child_env.passed(
        [*backend.settings.environment_pass, *own.environment_pass]
    )


def key(context: Context, backend: Backend, own: project_settings.Settings) -> str:
    """Everything but the source and the toolchain that a backend's results depend on."""
    settings = [context.config.compiler_cache != "none", archives.epoch(), own.for_build]
    return files.digest(settings, child_env.without_secrets(passed(context, backend, own)))
