"""The build's Python environment. A temporary one would change include paths and defeat the cache."""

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
from typing import Iterator, Mapping

from . import commands
from .job import Job, JobSettings

# Run at each start of the Python in a cross build, so that `sysconfig` describes the target.
_ANSWER_AS_TARGET = """\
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
    """Make the environment unless it is there already, and give its Python."""
    settings, task = job.settings, job.task
    folder = Path(job.folder, "env")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    base = getattr(sys, "_base_executable", sys.executable)
    described = json.dumps(
        [base, sys.version, task.requirements, task.system_packages, settings.target_python]
    )
    wanted = hashlib.sha256(described.encode()).hexdigest()  # a requirement's address may hold a password
    stamp = folder / "wheelyard.json"
    if python.exists() and stamp.is_file() and stamp.read_text("utf-8", "replace") == wanted:
        return python
    shutil.rmtree(folder, ignore_errors=True)
    uv = settings.uv or shutil.which("uv", path=env.get("PATH"))
    options = ["--system-site-packages"] if task.system_packages else []
    if uv:
        create = [uv, "venv", "--quiet", "--no-project", *options, "--python", base, str(folder)]
        install = [uv, "pip", "install", "--python", str(python)]
    else:
        create = [base, "-m", "venv", *options, str(folder)]
        install = [str(python), "-m", "pip", "install"]
    with installing(settings, env) as (installer_env, private):
        commands.call(create, installer_env, job.folder)
        if task.requirements:
            pins = private / "requirements.txt"
            pins.write_text("\n".join(task.requirements), "utf-8")
            commands.call([*install, "--no-deps", "-r", str(pins)], installer_env, job.folder)
    if settings.target_python:
        site = next(folder.glob("lib/python*/site-packages"))
        commands.write(site / "wheelyard_cross.py", _ANSWER_AS_TARGET.format(target=settings.target_python))
        commands.write(site / "wheelyard_cross.pth", "import wheelyard_cross\n")
    commands.write(stamp, wanted)
    return python


def share_own_packages(python: Path) -> None:
    """For a build without isolation. On a Mac and on Windows, `before-build` installs into a temporary environment."""
    folder = python.parent.parent
    site = next(folder.glob("Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"))
    own = sysconfig.get_path("purelib")
    commands.write(site / "wheelyard_outer.pth", f"import site; site.addsitedir({own!a})\n")
