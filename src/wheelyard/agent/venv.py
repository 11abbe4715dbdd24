"""The build's Python environment. A temporary one would change include paths and defeat the cache."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path

from . import commands
from .job import Job

# Run at each start of the Python in a cross build, so that `sysconfig` describes the target.
_ANSWER_AS_TARGET = """\
import sysconfig

_target = {target!r}
sysconfig.get_config_vars().update(_target)
_get_paths = sysconfig.get_paths
_headers = dict.fromkeys(("include", "platinclude"), _target["INCLUDEPY"])
sysconfig.get_paths = lambda *args, **kwargs: {{**_get_paths(*args, **kwargs), **_headers}}
"""


def prepare(job: Job, env: dict[str, str]) -> Path:
    """Make the environment unless it is there already, and give its Python."""
    settings, task = job.settings, job.task
    folder = Path(job.folder, "env")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    base = getattr(sys, "_base_executable", sys.executable)
    wanted = json.dumps([base, sys.version, task.requirements, task.system_packages, settings.target_python])
    stamp = folder / "wheelyard.json"
    if python.exists() and stamp.is_file() and stamp.read_text("utf-8", "replace") == wanted:
        return python
    shutil.rmtree(folder, ignore_errors=True)
    env = {**env, **settings.installer_variables}
    uv = settings.uv or shutil.which("uv", path=env.get("PATH"))
    options = ["--system-site-packages"] if task.system_packages else []
    if uv:
        create = [uv, "venv", "--quiet", "--no-project", *options, "--python", base, str(folder)]
        install = [uv, "pip", "install", "--python", str(python)]
    else:
        create = [base, "-m", "venv", *options, str(folder)]
        install = [str(python), "-m", "pip", "install"]
    commands.call(create, env, job.folder)
    if task.requirements:
        commands.call([*install, "--no-deps", *task.requirements], env, job.folder)
    if settings.target_python:
        site = next(folder.glob("lib/python*/site-packages"))
        commands.write(site / "wheelyard_cross.py", _ANSWER_AS_TARGET.format(target=settings.target_python))
        commands.write(site / "wheelyard_cross.pth", "import wheelyard_cross\n")
    commands.write(stamp, wanted)
    return python
