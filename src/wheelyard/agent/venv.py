"""Create the build's virtual environment, at a fixed path.

A temporary environment would change include paths and defeat the compiler cache.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from . import commands
from .job import Job, JobSettings

# Run at each start of the Python in a cross build, so that `sysconfig` describes the target.
_CROSS_SYSCONFIG = """\
import sysconfig

_target = {target!r}
sysconfig.get_config_vars().update(_target)
_get_paths = sysconfig.get_paths
_headers = dict.fromkeys(("include", "platinclude"), _target["INCLUDEPY"])
sysconfig.get_paths = lambda *args, **kwargs: {{**_get_paths(*args, **kwargs), **_headers}}
"""


@contextlib.contextmanager
def installing(settings: JobSettings, env: Mapping[str, str]) -> Iterator[tuple[dict[str, str], Path]]:
    """Yield the variables under which pip and uv use the user's indexes, and a private folder."""
    with tempfile.TemporaryDirectory() as private:
        installer_env = {**env, **settings.installer_variables}
        for name, text in settings.installer_files.items():
            installer_env[name] = str(Path(private, name))
            Path(private, name).write_text(text, "utf-8")
        yield installer_env, Path(private)


def prepare(job: Job, env: dict[str, str]) -> Path:
    """Create the job's virtual environment, or reuse one that is up to date, and return its Python.

    With `dynamic_requires`, it is always made afresh with only the static requirements, since some build backends ask
    only for what they lack. `complete` then installs the rest.
    """
    settings, task = job.settings, job.task
    python = _python(job)
    folder, stamp = python.parent.parent, _stamp(job)
    is_current = python.exists() and stamp.is_file() and stamp.read_text("utf-8", "replace") == _digest(job)
    if is_current and not task.dynamic_requires:
        return python
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--system-site-packages"] if task.system_packages else []
    if uv := _uv(job, env):
        create = [uv, "venv", "--quiet", "--no-project", *options, "--python", _base_python(), str(folder)]
    else:
        create = [_base_python(), "-m", "venv", *options, str(folder)]
    with installing(settings, env) as (installer_env, _):
        commands.call(create, installer_env, job.folder)
    if settings.target_python:
        site = next(folder.glob("lib/python*/site-packages"))
        commands.write(site / "wheelyard_cross.py", _CROSS_SYSCONFIG.format(target=settings.target_python))
    if task.dynamic_requires:
        _install(job, env, task.static_requires, constraints=task.requirements or ())
    else:
        complete(job, env)
    return python


def complete(job: Job, env: Mapping[str, str]) -> None:
    """Install all the job's pins, and mark the environment as up to date."""
    _install(job, env, job.task.requirements or ())
    commands.write(_stamp(job), _digest(job))


def share_own_packages(python: Path) -> None:
    """Let a virtual environment import the packages of the Python that runs the agent, for a build without isolation.

    On macOS and Windows, `before-build` installs into that Python's temporary environment.
    """
    own = sysconfig.get_path("purelib")
    commands.write(_site_packages(python) / "wheelyard_outer.pth", f"import site; site.addsitedir({own!a})\n")


def prefixes(job: Job) -> list[Path]:
    """Return the folders in which the job's requirements can have CMake packages."""
    python = _python(job)
    return [_site_packages(python), python.parent.parent]


def _site_packages(python: Path) -> Path:
    return next(python.parent.parent.glob("Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"))


def _install(
    job: Job, env: Mapping[str, str], wanted: Sequence[str], constraints: Sequence[str] = ()
) -> None:
    """Install requirements in the environment. With no constraints, `wanted` must be a whole set of pins."""
    python, uv = str(_python(job)), _uv(job, env)
    install = [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]
    # The pins have met the project's constraints, whose paths may not hold here.
    env = {name: value for name, value in env.items() if not name.endswith("_CONSTRAINT")}
    with installing(job.settings, env) as (installer_env, private), _without_cross_sysconfig(job):
        commands.write(private / "requirements.txt", "\n".join(wanted))
        commands.write(private / "constraints.txt", "\n".join(constraints))
        options = ["-c", str(private / "constraints.txt")] if constraints else ["--no-deps"]
        # uv would keep a wheel that it built from a folder, for as long as that folder's pyproject.toml is unchanged.
        by_address = [line.partition("@")[0].partition("[")[0].strip() for line in wanted if "@" in line]
        options += [f"--reinstall-package={name}" for name in by_address if uv]
        if wanted:
            commands.call(
                [*install, *options, "-r", str(private / "requirements.txt")], installer_env, job.folder
            )


@contextlib.contextmanager
def _without_cross_sysconfig(job: Job) -> Iterator[None]:
    """Let Python describe this machine during the block, since a cross build's requirements run here."""
    hooks = [path.with_suffix(".pth") for path in Path(job.folder).glob("env/lib/*/*/wheelyard_cross.py")]
    for hook in hooks:
        hook.unlink(missing_ok=True)
    yield
    for hook in hooks:
        commands.write(hook, "import wheelyard_cross\n")


def _python(job: Job) -> Path:
    return Path(job.folder, "env", "Scripts/python.exe" if os.name == "nt" else "bin/python")


def _base_python() -> str:
    return str(getattr(sys, "_base_executable", sys.executable))


def _uv(job: Job, env: Mapping[str, str]) -> str | None:
    return job.settings.uv or shutil.which("uv", path=env.get("PATH"))


def _stamp(job: Job) -> Path:
    return Path(job.folder, "env/wheelyard.json")


def _digest(job: Job) -> str:
    """Return a hash of what the environment is made from.

    A requirement's address may hold a password, so the stamp cannot hold the requirements themselves.
    """
    task = job.task
    described = [
        _base_python(),
        sys.version,
        task.requirements,
        task.system_packages,
        job.settings.target_python,
    ]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()
