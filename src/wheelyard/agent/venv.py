"""The build's Python environment. A temporary one would change include paths and defeat the cache."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path

from . import commands
from .job import Job

_CROSS = """\
import sysconfig

_target = {target!r}
sysconfig.get_config_vars().update(_target)
_get_paths = sysconfig.get_paths
_headers = dict.fromkeys(("include", "platinclude"), _target["INCLUDEPY"])
sysconfig.get_paths = lambda *args, **kwargs: {{**_get_paths(*args, **kwargs), **_headers}}
"""


def prepare(job: Job, env: dict[str, str]) -> Path:
    """Make the environment unless it is there already, and give its Python."""
    folder = Path(job.folder, "env")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    base = getattr(sys, "_base_executable", sys.executable)
    wanted = json.dumps([base, sys.version, job.requirements, job.system_packages, job.target_python])
    stamp = folder / "wheelyard.json"
    if python.exists() and stamp.is_file() and stamp.read_text("utf-8", "replace") == wanted:
        return python
    shutil.rmtree(folder, ignore_errors=True)
    env = {**env, **job.installer_settings}
    uv = job.uv or shutil.which("uv", path=env.get("PATH"))
    shared = ["--system-site-packages"] * job.system_packages
    if uv:
        commands.call(
            [uv, "venv", "--quiet", "--no-project", *shared, "--python", base, str(folder)], env, job.folder
        )
        install = [uv, "pip", "install", "--python", str(python)]
    else:
        commands.call([base, "-m", "venv", *shared, str(folder)], env)
        install = [str(python), "-m", "pip", "install"]
    if job.requirements:
        commands.call([*install, "--no-deps", *job.requirements], env, job.folder)
    if job.target_python:
        site = next(folder.glob("lib/python*/site-packages"))
        commands.write(site / "wheelyard_cross.py", _CROSS.format(target=job.target_python))
        commands.write(site / "wheelyard_cross.pth", "import wheelyard_cross\n")
    commands.write(stamp, wanted)
    return python
