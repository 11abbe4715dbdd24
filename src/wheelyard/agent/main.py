"""Carry out a job. A report goes beside the job's file, whatever the outcome."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import pyproject_hooks

from . import cmake, cmake_build, commands, compiler_cache, gpu, instrumentation, shell, stripping, venv
from .job import CMAKE_ARGUMENTS, Command, Job, JobError, JobReport


def main(job_file: str, output: str = "") -> str:
    """Carry out a job, and return the name of the wheel or sdist that it left in `output`, or ""."""
    job = Job.take(Path(job_file))
    report = JobReport()
    os.umask(0o022)
    try:
        return _carry_out(job, output or str(Path(job.folder, "built")), report, Path(job_file))
    except subprocess.CalledProcessError as error:
        sys.exit(max(error.returncode, 1))
    except (JobError, OSError) as error:
        sys.exit(f"wheelyard: {error}")
    except pyproject_hooks.BackendUnavailable as error:
        sys.exit(f"{error.traceback}\nwheelyard: cannot import the build backend {error.backend_name}")
    finally:
        JobReport.path_beside(Path(job_file)).write_text(json.dumps(dataclasses.asdict(report)))


def _carry_out(job: Job, output: str, report: JobReport, job_file: Path) -> str:
    settings, task = job.settings, job.task
    env = _inherited()
    for name, text in settings.files.items():
        commands.write(Path(job.folder, name), text)
    for name, text in settings.scripts.items():
        commands.write_script(Path(job.folder, name), text)
    python = venv.prepare(job, env) if task.requirements is not None else None
    if python and task.system_packages:
        venv.share_own_packages(python)
    _apply_defaults(job, python, env)
    project_values = _apply_project_variables(job, env)
    _apply_search_paths(job, env)
    sdk_defines: dict[str, str] = {}
    if settings.cuda:
        sdk_defines, report.tools = gpu.apply(settings, env)
    cmake_arguments = cmake.prepare(job, sdk_defines, env, project_values)
    compiler_cache.watch_lookups(job, env)
    with_real_tools = dict(env)
    instrumentation.apply(job, env)
    with compiler_cache.launchers(job, env, report), contextlib.ExitStack() as afterwards:
        if task.shell:
            offer = shell.offer_beside(job_file)
            build_tree = str(Path(job.folder, "build"))
            failures = (subprocess.CalledProcessError, cmake_build.StepError)
            afterwards.enter_context(shell.offered_afterwards(offer, env, job.source, build_tree, failures))
        if task.before:
            _run_before(job, env)
        afterwards.enter_context(_hiding(task.hidden, Path(job.folder, "hidden")))
        for command in task.commands:
            argv = _argv(command, cmake_arguments)
            commands.call(argv, {**env, **command.variables}, command.folder or job.source, command.stdout)
        made = ""
        if task.cmake:
            made = cmake_build.run(job, task.cmake, cmake_arguments, env, output)
        elif task.hook and python:
            made = _call_build_backend(job, python, env, output, report)
    if made.endswith(".whl"):
        stripping.apply(job, Path(output, made), with_real_tools, report)
    return made


def _run_before(job: Job, env: dict[str, str]) -> None:
    folder = job.task.before_folder or job.source
    with venv.installing(job.settings, env) as (installer_env, _):
        if os.name == "nt":
            commands.call_shell(job.task.before, installer_env, folder)
        else:
            commands.call([*job.settings.confinement, "sh", "-c", job.task.before], installer_env, folder)


@contextlib.contextmanager
def _hiding(names: Sequence[str], store: Path) -> Iterator[None]:
    """Move files into `store` for the block, and remove the folders that this leaves empty."""
    moved = {Path(name): store / str(number) for number, name in enumerate(names) if os.path.lexists(name)}
    for path, stored in moved.items():
        store.mkdir(exist_ok=True)
        shutil.move(str(path), str(stored))
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)
    try:
        yield
    finally:
        for path, stored in moved.items():
            with contextlib.suppress(OSError):  # the build may have put a file where a folder was
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(str(stored), str(path))
        shutil.rmtree(store, ignore_errors=True)


def _inherited() -> dict[str, str]:
    """Return this process's environment without pyproject-hooks' variables, which must not reach the build backend."""
    return {name: value for name, value in os.environ.items() if not name.startswith("_PYPROJECT_HOOKS")}


def _apply_defaults(job: Job, python: Path | None, env: dict[str, str]) -> None:
    for name, value in job.settings.default_variables.items():
        if name not in job.settings.set_by_cibuildwheel:
            env[name] = value
    folders = [*job.settings.path, env.get("PATH", "")]
    if python:
        folders.insert(0, str(python.parent))
        env["VIRTUAL_ENV"] = str(python.parent.parent)
    env["PATH"] = os.pathsep.join(folders)


def _apply_project_variables(job: Job, env: dict[str, str]) -> list[str]:
    """Set the project's variables and return their values, since CMake may search the folders in them."""
    before = dict(env)
    if job.settings.assignments:
        sh = [*job.settings.confinement, "sh"]
        env.update(commands.assign(job.settings.assignments, env, job.settings.assignments_folder, sh))
    env.update(job.settings.variables)
    return [value for name, value in env.items() if before.get(name) != value and "PWD" not in name]


def _apply_search_paths(job: Job, env: dict[str, str]) -> None:
    """Add the job's search paths after the project's own, in the variables that compilers and the loader read."""
    settings = job.settings
    if os.name == "nt":
        paths = {"INCLUDE": settings.include_path, "LIB": settings.library_path}
    else:
        paths = dict.fromkeys(("C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"), settings.include_path)
        paths.update(LIBRARY_PATH=settings.library_path, LD_LIBRARY_PATH=settings.loader_path)
    for name, folders in paths.items():
        if folders:
            env[name] = os.pathsep.join(filter(None, [env.get(name), *folders]))


def _argv(command: Command, cmake_arguments: Sequence[str]) -> list[str]:
    words: list[str] = []
    for word in command.argv:
        words += cmake_arguments if word == CMAKE_ARGUMENTS else [word]
    return words


def _call_build_backend(job: Job, python: Path, env: dict[str, str], output: str, report: JobReport) -> str:
    def runner(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        commands.call(cmd, {**env, **(extra_environ or {})}, cwd)

    task, config_settings = job.task, job.settings.config_settings
    hooks = pyproject_hooks.BuildBackendHookCaller(
        job.source,
        task.build_system["build-backend"],
        task.build_system.get("backend-path"),
        runner,
        str(python),
    )
    if task.hook == "wheel":
        get_requires, build = hooks.get_requires_for_build_wheel, hooks.build_wheel
    else:
        get_requires, build = hooks.get_requires_for_build_sdist, hooks.build_sdist  # type: ignore[assignment]
    if task.dynamic_requires is not None:
        dynamic_requires = sorted(get_requires(config_settings))
        if dynamic_requires != task.dynamic_requires:
            report.dynamic_requires = dynamic_requires
            raise JobError(
                f"the build backend asks for other requirements: {', '.join(dynamic_requires) or 'none'}"
            )
        if dynamic_requires:
            venv.complete(job, _inherited())
    return build(output, config_settings)
