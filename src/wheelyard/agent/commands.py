"""The agent's helpers for running commands, and for writing and hashing files."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Mapping, Sequence


def call(argv: Sequence[str], env: Mapping[str, str], cwd: str | None = None, stdout: str = "") -> None:
    """Print a command and run it. Its output passes straight on, unless `stdout` names a file."""
    print("+", shlex.join(argv), flush=True)
    with Path(stdout).open("wb") if stdout else contextlib.nullcontext() as file:
        subprocess.run(located(argv, env), env=env, cwd=cwd, stdout=file, check=True)


def call_shell(command: str, env: Mapping[str, str], cwd: str) -> None:
    """Print a line for the system's shell, and run it."""
    print("+", command, flush=True)
    subprocess.run(command, shell=True, env=env, cwd=cwd, check=True)


def output(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """Run a command unannounced, and return its standard output."""
    return os.fsdecode(subprocess.check_output(located(argv, env), env=env))


def succeeds(argv: Sequence[str], env: Mapping[str, str]) -> bool:
    """Run a command silently, and return whether it succeeded."""
    return not subprocess.run(located(argv, env), env=env, capture_output=True, check=False).returncode


def located(argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Find a command's program on the PATH of `env`. Windows would search this process's own."""
    return [shutil.which(argv[0], path=env.get("PATH")) or argv[0], *argv[1:]]


def assign(assignments: str, env: Mapping[str, str], cwd: str, shell: Sequence[str]) -> dict[str, str]:
    """Return the environment that results when `shell` runs variable assignments, such as `A=$(pwd) B=1`."""
    dump = [sys.executable, "-I", "-S", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    script = f"set -ae\n{' '.join(assignments.splitlines())}\nexec {shlex.join(dump)}"
    done = subprocess.run(shell, input=script.encode(), env=env, cwd=cwd, stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def write(path: Path, text: str) -> None:
    """Write a file unless it has this text already, since a new modification time makes CMake start over."""
    if not path.is_file() or path.read_text("utf-8", "replace") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def write_script(path: Path, text: str) -> None:
    write(path, text)
    path.chmod(0o755)


def script_calling(job_folder: Path, module: str, *arguments: str) -> str:
    """Return a script that runs the `main` of an agent module, with `arguments` before the script's own."""
    code = (
        f"import sys; sys.path.append({str(_writable_agent(job_folder))!a}); import {module} as m; m.main()"
    )
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", "-c", code, *arguments])} "$@"\n'


@functools.lru_cache(maxsize=None)
def _writable_agent(job_folder: Path) -> Path:
    """Copy the agent to where Python can keep its bytecode, as it cannot in a container's read-only mount.

    The copy keeps the name of its parent folder, which has the agent's hash.
    """
    package = Path(__file__).parent
    parent = job_folder / "cache" / package.parent.name
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(package, parent / package.name, ignore=ignore, dirs_exist_ok=True)
    return parent


def sha256(path: Path) -> bytes:
    """Hash a file a block at a time. `hashlib.file_digest` needs Python 3.11."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()
