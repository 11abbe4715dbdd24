"""One piece of work for the agent, as plain data. Every path in a job is as the agent sees it."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

# A word of a command that stands for the toolchain file, the defines and the user's CMake arguments.
CMAKE_ARGUMENTS = "{cmake-arguments}"
# These settings are not for the build itself. They travel in a file that is deleted before the build starts.
_CREDENTIALS = ("sccache_variables", "installer_files")


class JobError(Exception):
    """The job cannot go on. The message is for the user."""


@dataclass(frozen=True)
class JobSettings:
    """The settings that a job builds with. `toolchains/jobs.py` merges these settings from contributions."""

    # The environment. The agent applies these fields in this order, whichever layers filled them.
    default_variables: Mapping[str, str] = field(default_factory=dict)
    """The variables that wheelyard chooses, which the project's cibuildwheel `environment` may change."""
    set_by_cibuildwheel: Sequence[str] = ()
    """The names in cibuildwheel's `environment`, if cibuildwheel sets them before the agent starts."""
    path: Sequence[str] = ()
    assignments: str = ""
    """cibuildwheel's `environment` as shell assignments, if the agent must apply it."""
    assignments_folder: str = ""
    confinement: Sequence[str] = ()
    """A command prefix that limits where `assignments` and `before-build` can write, if there is no container."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The variables of a preset and of `[tool.wheelyard]`, and the variables that wheelyard relies on."""

    # What any build system gets.
    include_path: Sequence[str] = ()
    library_path: Sequence[str] = ()
    loader_path: Sequence[str] = ()
    compile_flags: Sequence[str] = ()
    """Flags for every call of a compiler, after the build's own. With any, the build itself strips nothing."""
    link_flags: Sequence[str] = ()
    emulator: str = ""
    """In a cross build, the program that runs the target's programs."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Texts for the agent to write, by their paths in the job's folder."""
    scripts: Mapping[str, str] = field(default_factory=dict)
    """The same, for files that must be executable."""

    # What every CMake run gets.
    defines: Mapping[str, str] = field(default_factory=dict)
    """CMake cache variables, named as `NAME` or `NAME:TYPE`."""
    secret_defines: Mapping[str, str] = field(default_factory=dict)
    """The defines whose values hold a secret. They are on no command line, and in no toolchain file."""
    cmake_arguments: Sequence[str] = ()
    toolchain_lines: Sequence[str] = ()
    toolchain_file: str = ""
    """The project's toolchain file, which wheelyard's toolchain file includes."""
    prefixes: Sequence[str] = ()
    find_roots: Sequence[str] = ()
    """If not empty, CMake finds headers, libraries and packages only here and in folders that the settings name."""
    downloads: str = ""
    """The folder that keeps what FetchContent downloads."""

    # NVIDIA's SDKs: the versions to look for, and where, if that is known.
    cuda: str = ""
    cuda_root: str = ""
    tensorrt: str = ""
    tensorrt_root: str = ""

    # The compiler caches.
    ccache: str = ""
    wrap_compilers: bool = False
    """Whether ccache must stand in for the compilers on PATH, for a build system that takes no launcher."""
    caches_lto: bool = False
    """Whether ccache also keeps the results of GCC's link-time optimisation."""
    lookups: str = ""
    """The folder for `lookups.py`, if the job's GCC can compile for the machine that it runs on."""
    sccache: str = ""
    sccache_variables: Mapping[str, str] = field(default_factory=dict)

    # The Python environment and the build backend.
    uv: str = ""
    installer_variables: Mapping[str, str] = field(default_factory=dict)
    installer_files: Mapping[str, str] = field(default_factory=dict)
    """The text of pip's and uv's config files, each by the environment variable that must name the file."""
    target_python: Mapping[str, str] = field(default_factory=dict)
    """In a cross build, the `sysconfig` values of the Python that the wheel is for."""
    config_settings: Mapping[str, str | Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Command:
    """A program that the agent runs."""

    argv: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    stdout: str = ""
    """A file for the program's standard output."""
    folder: str = ""
    """The program's working directory, by default the source folder."""


@dataclass(frozen=True)
class CMakeBuild:
    """A build that the agent drives CMake through. It packs a wheel as `cmake-wheel` says, or else installs everything."""

    source: str
    refused_flags: str = ""
    """A pattern of the compiler flags that the audit would refuse."""
    packs_wheel: bool = False
    targets: Sequence[str] = ("all",)
    command: str = ""
    component: str = ""
    path: str = ""


@dataclass(frozen=True)
class Task:
    """The work of a job: a shell command, then commands, then a PEP 517 hook or a CMake build."""

    requirements: Sequence[str] | None = None
    """The pinned requirements of the job's virtual environment. With None, no such environment is made."""
    system_packages: bool = False
    before: str = ""
    before_folder: str = ""
    """The working directory of `before`, by default the source folder."""
    hidden: Sequence[str] = ()
    """The files that only hooks may see. They are moved away between `before` and the end of the job."""
    commands: Sequence[Command] = ()
    hook: str = ""
    """The PEP 517 build hook to call: `wheel` or `sdist`."""
    build_system: Mapping[str, Any] = field(default_factory=dict)
    """The `[build-system]` table of pyproject.toml."""
    dynamic_requires: Sequence[str] | None = None
    """The requirements that the build backend is expected to ask for.

    If it asks for others, the job stops and reports them.
    """
    static_requires: Sequence[str] = ()
    """The requirements that are installed before the build backend is asked for more, as PEP 517 says."""
    strip: str = "none"
    """How much to strip from the wheel. `auto` means `debug`, unless the build turns out to be for debugging."""
    keeps_symbols: bool = False
    """Whether the debug information that is stripped is kept in separate files."""
    cmake: CMakeBuild | None = None
    shell: bool = False
    """Whether the job ends by offering the user a shell in its environment, for `--shell`."""


@dataclass(frozen=True)
class Job:
    """The agent's instructions: where to work, with which settings, and what to do."""

    folder: str
    """The folder that holds the build tree, the virtual environment and the output, at the same paths on every run."""
    source: str
    settings: JobSettings
    task: Task

    def save(self, path: Path) -> None:
        """Write the job to a file, and its credentials to a second file beside it."""
        data = dataclasses.asdict(self)
        credentials = {name: data["settings"].pop(name) for name in _CREDENTIALS}
        path.write_text(json.dumps(data), "utf-8")
        path.with_name("credentials.json").write_text(json.dumps(credentials), "utf-8")

    @classmethod
    def take(cls, path: Path) -> Job:
        """Read a job that `save` wrote, and delete the file of credentials."""
        data = json.loads(path.read_text("utf-8"))
        credentials = path.with_name("credentials.json")
        data["settings"].update(json.loads(credentials.read_text("utf-8")))
        credentials.unlink()
        data["task"]["commands"] = [Command(**command) for command in data["task"]["commands"]]
        if data["task"]["cmake"]:
            data["task"]["cmake"] = CMakeBuild(**data["task"]["cmake"])
        return cls(data["folder"], data["source"], JobSettings(**data["settings"]), Task(**data["task"]))


@dataclass
class JobReport:
    """The agent's report on a job, whether or not the job succeeded."""

    warnings: list[str] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    shared_cache_hits: int = 0
    dynamic_requires: list[str] | None = None
    """The requirements that the build backend asked for, if the task expected others."""

    @staticmethod
    def path_beside(job_file: Path) -> Path:
        return job_file.with_name("report.json")
