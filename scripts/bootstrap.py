"""Make `.venv` for `scripts/nox`, with wheelyard editable and the pinned development tools."""

from __future__ import annotations

import compileall
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def _has_wanted_python(folder: Path) -> bool:
    """Any Python will do, unless PYTHON names one."""
    if not os.environ.get("PYTHON"):
        return True
    return f"version = {platform.python_version()}\n" in (folder / "pyvenv.cfg").read_text("utf-8")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this is the check that says so)
        sys.exit("wheelyard needs Python 3.11 or later. Set PYTHON to one.")
    folder = ROOT / ".venv"
    requirements = ROOT / "requirements-dev.txt"
    scripts = folder / ("Scripts" if sys.platform == "win32" else "bin")
    stamp = folder / requirements.name
    has_requirements = stamp.exists() and stamp.read_bytes() == requirements.read_bytes()
    if shutil.which("nox", path=scripts) and has_requirements and _has_wanted_python(folder):
        return
    print("Setting up .venv", flush=True)
    uv = next(line for line in requirements.read_text().splitlines() if line.startswith("uv=="))
    python = str(scripts / "python")
    try:
        venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", uv], check=True
        )
        install = ["pip", "install", "--quiet", "--compile-bytecode", "--python", python]
        subprocess.run(
            [python, "-m", "uv", *install, "-r", requirements.name, "-e", "."], check=True, cwd=ROOT
        )
    except subprocess.CalledProcessError:
        sys.exit("Could not set up .venv. It needs Python's venv module and a package index.")
    compileall.compile_dir(ROOT / "src", quiet=2)
    shutil.copyfile(requirements, stamp)


if __name__ == "__main__":
    main()
