"""The compiler launcher, which makes ccache look objects up by wheelyard's own key.

`compilation.py` makes the key. ccache gets that key as a preprocessed source, so it judges no dependencies. It
still sees the other options, and so knows which other files a compilation writes. On a miss it calls this program
again, which runs the build's own command unchanged.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Mapping, Sequence

from . import commands, compilation
from .compilation import Compilation, UncacheableError

_CALL = "WHEELYARD_COMPILATION"
# ccache keeps nothing from a compiler that fails. This exit code means that the compiler passed, but its
# object must not be kept.
_DO_NOT_KEEP = 75
_PRECOMPILED_HEADER = (b"gpch", b"CPCH")


def install(job_folder: Path, ccache: str, sccache: str) -> Path:
    """Write the launcher's scripts, and return the script that goes in front of a compiler.

    Either cache may be "".
    """
    launcher = job_folder / "cache/launcher"
    commands.write(launcher, commands.script_calling(__name__, "launch", str(job_folder), ccache, sccache))
    commands.write(job_folder / "cache/on-miss", commands.script_calling(__name__, "on-miss"))
    return launcher


def is_self_contained(job_folder: Path, sha256: str) -> bool:
    """Return whether the launcher keyed the LTO object with this hash, which shows that its assembly reads no file."""
    return (job_folder / "keyed-objects" / sha256).exists()


def main() -> None:
    if sys.argv[1] == "on-miss":
        sys.exit(_compile(os.environ))
    _, _, job_folder, ccache, sccache, *command = sys.argv
    sys.exit(_launch(Path(job_folder), ccache, sccache, command))


def _launch(job_folder: Path, ccache: str, sccache: str, command: Sequence[str]) -> int:
    compiler, *arguments = command
    if any("cmTC_" in word for word in arguments):
        return _call(command)  # CMake's trial compilations have random paths, and would never be found again
    started = time.time_ns()
    try:
        described = compilation.describe(compiler, arguments, str(job_folder))
    except (UncacheableError, OSError, ValueError):
        return _call(command)
    with tempfile.TemporaryDirectory() as scratch:
        call = {
            "command": [sccache, *command] if sccache else command,
            "output": described.output,
            "files": described.files,
            "key": described.key,
            "started": started,
            "job_folder": str(job_folder),
        }
        Path(scratch, "call.json").write_text(json.dumps(call), "utf-8")
        env = {**os.environ, _CALL: str(Path(scratch, "call.json"))}
        env.update(SCCACHE_C_CUSTOM_CACHE_BUSTER=described.key, SCCACHE_DIRECT="false")
        code = _through_ccache(job_folder, ccache, described, Path(scratch), env) if ccache else _compile(env)
    if not code and any(word.startswith("-flto") for word in described.options):
        note = job_folder / "keyed-objects" / commands.sha256(Path(described.output)).hex()
        note.parent.mkdir(exist_ok=True)
        note.touch()
    return 0 if code == _DO_NOT_KEEP else code


def _through_ccache(
    job_folder: Path, ccache: str, described: Compilation, scratch: Path, env: Mapping[str, str]
) -> int:
    key_file = scratch / "key.i"
    key_file.write_text(described.key)
    stand_in = job_folder / "cache/on-miss"
    command = [ccache, str(stand_in), *described.options, "-c", str(key_file), "-o", described.output]
    settings = {"CCACHE_NODIRECT": "1", "CCACHE_COMPILERCHECK": "none", "CCACHE_COMPILERTYPE": "gcc"}
    return _call(
        command, {name: value for name, value in {**env, **settings}.items() if name != "CCACHE_DISABLE"}
    )


def _compile(env: Mapping[str, str]) -> int:
    """Run the real compiler and return its exit code, or `_DO_NOT_KEEP` for a precompiled header or a changed input."""
    call = json.loads(Path(env[_CALL]).read_text("utf-8"))
    code = _call(call["command"], env)
    if code:
        return 1 if code == _DO_NOT_KEEP else code
    if max(map(_changed_at, call["files"])) > call["started"]:
        return _DO_NOT_KEEP
    with Path(call["output"]).open("rb") as output:
        if output.read(4) not in _PRECOMPILED_HEADER:
            return 0
    commands.write(compilation.note_of_precompiled(call["output"], call["job_folder"]), call["key"])
    return _DO_NOT_KEEP


def _changed_at(name: str) -> int:
    try:
        return Path(name).stat().st_ctime_ns
    except FileNotFoundError:
        return time.time_ns()


def _call(command: Sequence[str], env: Mapping[str, str] | None = None) -> int:
    """Run a command with open files passed on, for Make's job server. Report a signal as a shell would."""
    code = subprocess.call(command, env=env, close_fds=False)
    return code if code >= 0 else 128 - code
