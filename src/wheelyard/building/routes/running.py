"""Running a build on any route: putting its `Job` together, handing that to the agent, and reading the report."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import wheelyard.agent
from wheelyard.agent import shell
from wheelyard.agent.job import Job, JobReport, JobSettings
from wheelyard.base import archives, cache, files, installation, process, secrets, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.base.memo import once
from wheelyard.building import compiler_cache, systems
from wheelyard.project.cells import Backend
from wheelyard.project.reader import Route
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.toolchains.jobs import Build, Contribution, JobResult, Layer, merge
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.registry import Toolchains
from wheelyard.toolchains.toolchain import ToolchainRequest

_MAIN = "import sys\nfrom wheelyard_agent.main import main\n\nmain(sys.argv[1])\n"
_POLL_SECONDS = 0.1


class DynamicRequiresChangedError(WheelyardError):
    """The build backend's dynamic requirements differ from those that the job was given."""

    def __init__(self, dynamic_requires: list[str]) -> None:
        super().__init__(
            f"the build backend keeps changing its requirements: {', '.join(dynamic_requires)}",
            "Add them to `build-requires` in [tool.wheelyard].",
        )
        self.dynamic_requires = dynamic_requires


class ShellClosed(Exception):
    """The user has left the shell. The job ends there, and makes nothing."""


def assemble(build: Build, from_builder: Sequence[Contribution]) -> Job:
    """Merge all contributions to a build, and return the job that the agent gets."""
    folder = build.job_path(build.tree.folder)
    contributions = [
        for_every_job(folder),
        *from_builder,
        *compiler_cache.contributions(build),
        _for_dependencies(build),
        *build.contributions,
    ]
    contributions += systems.contributions(build, merge(contributions))
    settings = _with_secret_defines_apart(merge(contributions))
    return Job(folder, build.job_path(build.tree.project), settings, build.task)


@once
def toolchains_for(run: Run, route: Route, platform: Platform, backend: Backend | None) -> Toolchains:
    """Return the toolchains of a backend or, with none, those for programs that run during a build."""
    return Toolchains(ToolchainRequest(route, platform, run.project, toolbox_of(run), backend))


def for_every_job(job_folder: str) -> Contribution:
    """Return every job's variables: fixed timestamps, no parent git repository, no direct ccache, unbuffered output."""
    variables = {
        "SOURCE_DATE_EPOCH": str(archives.epoch()),
        "GIT_CEILING_DIRECTORIES": job_folder,
        "PYTHONUNBUFFERED": "1",
        "CCACHE_DISABLE": "1",  # a ccache that the build finds for itself would use its unsound shortcuts
    }
    return Contribution(layer=Layer.DEFAULTS, default_variables=variables)


def _for_dependencies(build: Build) -> Contribution:
    is_cross = build.builder.platform.target != build.builder.build_platform.target
    # A conda prefix for another machine must not hide the host's programs.
    with_programs = [
        prefix for prefix in build.prefixes if not (is_cross and (prefix / "conda-meta").exists())
    ]
    return Contribution(
        layer=Layer.DEPENDENCIES,
        prefixes=[build.job_path(prefix) for prefix in build.prefixes],
        include_path=[build.job_path(prefix / "include") for prefix in build.prefixes],
        library_path=[
            build.job_path(prefix / name) for prefix in build.prefixes for name in ("lib", "lib64")
        ],
        path=[build.job_path(prefix / "bin") for prefix in with_programs],
    )


def _with_secret_defines_apart(settings: JobSettings) -> JobSettings:
    """Move defines that hold secrets to `secret_defines`, off command lines. A preset's `$env{}` can put one there."""
    hidden = [
        value
        for name, value in settings.variables.items()
        if secrets.is_secret(name) and secrets.is_worth_hiding(value)
    ]
    secret = {
        name: value
        for name, value in settings.defines.items()
        if secrets.has_login(value) or any(part in value for part in hidden)
    }
    others = {name: value for name, value in settings.defines.items() if name not in secret}
    return dataclasses.replace(settings, defines=others, secret_defines=secret)


def agent_folder() -> Path:
    """Return the folder of a copy of the agent that any Python can run as a program, and that containers can mount."""
    import pyproject_hooks

    packages = {"wheelyard_agent": wheelyard.agent.__file__, "pyproject_hooks": pyproject_hooks.__file__}

    def fill(folder: Path) -> None:
        for name, file in packages.items():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(file).parent, folder / name, ignore=ignore, copy_function=shutil.copyfile)
            (folder / name).chmod(0o755)
        files.write_text(folder / "__main__.py", _MAIN)

    return cache.entry("agent", [installation.code_digest("agent"), pyproject_hooks.__version__], fill)


def hand_over(job: Job, start_agent: Callable[[Path], str], parent: Path | None = None) -> JobResult:
    """Write a job to a file under `parent`, have `start_agent` run that file, and return the output and the report."""
    with process.scratch(parent) as private:  # the job may hold secrets
        job_file = private / "job.json"
        job.save(job_file)
        try:
            output = start_agent(job_file)
        except CommandError:
            dynamic_requires = _read_report(job_file).dynamic_requires
            if dynamic_requires is not None:
                raise DynamicRequiresChangedError(dynamic_requires) from None
            raise
        return JobResult(output, _read_report(job_file))


def _read_report(job_file: Path) -> JobReport:
    return JobReport(**files.read_state(JobReport.path_beside(job_file)))


def run_here(job: Job, python: Path | str, env: Mapping[str, str]) -> JobResult:
    """Run a job on this host, with no container."""

    def start_agent(job_file: Path) -> str:
        command = [python, *process.ISOLATED, agent_folder(), job_file]
        with shell_when_offered(job, job_file):
            result = process.run(command, what="the build", env=env, cwd=Path(job.folder), ends_children=True)
        return result.output

    return hand_over(job, start_agent)


@contextlib.contextmanager
def shell_when_offered(job: Job, job_file: Path, enter: Callable[[], Sequence[str]] = list) -> Iterator[None]:
    """While the block runs the agent, open the shell that it offers, if the job asks for one.

    `enter` returns the command prefix that runs a program in the agent's container.
    """
    if not job.task.shell:
        yield
        return
    offer = shell.offer_beside(job_file)
    log = terminal.current().log_path
    agent_ended, was_opened = threading.Event(), threading.Event()

    def open_shell() -> None:
        while not offer.exists():
            if agent_ended.wait(_POLL_SECONDS):
                return
        try:
            offered = files.read_state(offer)
            where = f" Its output is in {terminal.short(log)}." if log else ""
            greeting = (
                f"The build {offered['outcome']}.{where}\n"
                "This shell has the build's environment. The source is a copy: an edit here does not reach your checkout.\n"
                "$WHEELYARD_BUILD_DIR is CMake's or Meson's build tree. Type `exit` to leave."
            )
            process.interact([*enter(), *offered["command"]], greeting)
            was_opened.set()
        except CommandError as error:
            terminal.error(str(error))
        finally:
            offer.unlink(missing_ok=True)

    watcher = threading.Thread(target=open_shell, daemon=True)
    watcher.start()
    try:
        yield
    except CommandError:
        if was_opened.is_set():
            raise ShellClosed from None
        raise
    finally:
        agent_ended.set()
