"""The agent's helpers for running commands, and for writing and hashing files."""

from __future__ import annotations

import contextlib
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Mapping, Sequence


def call(argv: Sequence[str], env: Mapping[str, str], cwd: str | None = None, stdout: str = "") -> None:
    """Print a command and run it. Its output passes straight on, unless `stdout` names a file."""
    print("+", shlex.join(argv), flush=True)
    program = shutil.which(argv[0], path=env.get("PATH")) or argv[0]
    with Path(stdout).open("wb") if stdout else contextlib.nullcontext() as output:
        subprocess.run([program, *argv[1:]], env=env, cwd=cwd, stdout=output, check=True)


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


def script_calling(module: str, *arguments: str) -> str:
    """Return a script that runs the `main` of an agent module, with `arguments` before the script's own."""
    code = f"import sys; sys.path.append({str(Path(__file__).parents[1])!a}); import {module} as m; m.main()"
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", "-c", code, *arguments])} "$@"\n'


def sha256(path: Path) -> bytes:
    """Hash a file a block at a time. `hashlib.file_digest` needs Python 3.11."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()
