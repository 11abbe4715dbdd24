"""Carry out a job. A report goes beside the job's file, whatever the outcome."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping, Sequence

import pyproject_hooks

from . import cmake, commands, compiler_cache, gpu, venv
from .job import CMAKE_ARGUMENTS, Failure, Job

REPORT = "report.json"


def main(job_file: str, output: str = "") -> str:
    """Gives the name of the wheel or sdist that it left in `output`, if the job makes one."""
    job = Job.load(Path(job_file))
    report: dict[str, Any] = {"warnings": [], "tools": {}}
    os.umask(0o022)
    try:
        return _work(job, output or str(Path(job.folder, "built")), report)
    except subprocess.CalledProcessError as error:
        sys.exit(max(error.returncode, 1))
    except (Failure, OSError) as error:
        sys.exit(f"wheelyard: {error}")
    except pyproject_hooks.BackendUnavailable as error:
        sys.exit(f"{error.traceback}\nwheelyard: cannot import the build backend {error.backend_name}")
    finally:
        Path(job_file).with_name(REPORT).write_text(json.dumps(report))


def _work(job: Job, output: str, report: dict[str, Any]) -> str:
    # A front end's own bookkeeping must not reach the real backend.
    env = {name: value for name, value in os.environ.items() if not name.startswith("_PYPROJECT_HOOKS")}
    python = venv.prepare(job, env) if job.requirements is not None else None
    env.update(job.defaults)
    env["PATH"] = os.pathsep.join([*([str(python.parent)] if python else []), *job.path, env.get("PATH", "")])
    if python:
        env["VIRTUAL_ENV"] = str(python.parent.parent)
    before = dict(env)
    if job.assignments:
        env = commands.assign(job.assignments, env, job.source)
    env.update(job.variables)
    asked_for = [value for name, value in env.items() if before.get(name) != value and "PWD" not in name]
    if job.gpu:
        defines, report["tools"] = gpu.apply(job.gpu, env)
        job.defines = {**defines, **job.defines}
    arguments = cmake.configure(job, env, asked_for)
    with compiler_cache.launchers(job, env, report):
        if job.before:
            commands.call(["sh", "-c", job.before], {**env, **job.installer_settings}, job.source)
        for step in job.steps:
            argv = [
                word for item in step["argv"] for word in (arguments if item == CMAKE_ARGUMENTS else [item])
            ]
            commands.call(argv, {**env, **step.get("env", {})}, job.source, step.get("stdout", ""))
        if job.hook and python:
            return _call_backend(job, python, env, output, report)
    return _collect(job, output) if job.collect else ""


def _call_backend(job: Job, python: Path, env: dict[str, str], output: str, report: dict[str, Any]) -> str:
    def runner(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        commands.call(cmd, {**env, **(extra_environ or {})}, cwd)

    system = job.build_system
    hooks = pyproject_hooks.BuildBackendHookCaller(
        job.source, system["build-backend"], system.get("backend-path"), runner, str(python)
    )
    if job.asked is not None:
        asked = sorted(getattr(hooks, f"get_requires_for_build_{job.hook}")(job.config_settings))
        if asked != job.asked:
            report["asked"] = asked
            raise Failure(f"the build backend asks for other requirements: {', '.join(asked) or 'none'}")
    return str(getattr(hooks, f"build_{job.hook}")(output, job.config_settings))


def _collect(job: Job, output: str) -> str:
    found = sorted(Path(job.folder).glob(job.collect))
    if len(found) != 1:
        raise Failure(f"`cmake-wheel.path` must match one wheel, but {job.collect} matches {len(found)}")
    shutil.move(str(found[0]), Path(output, found[0].name))
    return found[0].name
