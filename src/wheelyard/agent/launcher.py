"""The compiler launcher, which makes ccache look objects up by wheelyard's own key.

`compilation.py` makes the key, unless `lookups.py` remembers it. ccache gets that key as a preprocessed source, so it
judges no dependencies. It still sees the other options, and so knows which other files a compilation writes. On a miss
it calls this program again, which runs the build's own command unchanged.

Starting Python is most of what a warm compilation costs. `re`, `json`, `pathlib`, `subprocess` and `typing` would
treble that, so they are imported only for a key that must be made.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import sys
import time

from . import lookups, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Mapping, Sequence

_CALL = "WHEELYARD_COMPILATION"
# ccache keeps nothing from a compiler that fails. This exit code means that the compiler passed, but its
# object must not be kept.
_DO_NOT_KEEP = 75
_PRECOMPILED_HEADER = (b"gpch", b"CPCH")
ON_MISS = "cache/on-miss"
"""The script, in the job's folder, that ccache takes for the compiler."""


def is_self_contained(job_folder: str, sha256: str) -> bool:
    """Return whether the launcher keyed the LTO object with this hash, which shows that its assembly reads no file."""
    return os.path.exists(f"{job_folder}/keyed-objects/{sha256}")


def main() -> None:
    if sys.argv[1] == "on-miss":
        code = _compile(os.environ)
    else:
        _, _, job_folder, ccache, sccache, *command = sys.argv
        code = _launch(job_folder, ccache, sccache, command)
    os._exit(code)  # nothing is buffered, and Python's own shutdown is slow


def _launch(job_folder: str, ccache: str, sccache: str, command: Sequence[str]) -> int:
    # CMake's trial compilations have random paths, and would never be found again.
    if any("cmTC_" in word for word in command):
        return processes.call(command)
    started = time.time_ns()
    described = _describe(command, job_folder)
    if not described:
        return processes.call(command)
    output, key, options = described.output, described.key, described.options
    call = {
        "command": [sccache, *command] if sccache else command,
        "output": output,
        "files": described.files,
        "key": key,
        "started": started,
        "job_folder": job_folder,
    }
    scratch = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"wheelyard-{os.urandom(8).hex()}")
    call_file, key_file = f"{scratch}/call", f"{scratch}/key.i"
    os.mkdir(scratch, 0o700)
    _write(call_file, marshal.dumps(call))
    _write(key_file, key.encode())
    env = {**os.environ, _CALL: call_file, "SCCACHE_C_CUSTOM_CACHE_BUSTER": key, "SCCACHE_DIRECT": "false"}
    try:
        if ccache:
            code = _call_ccache(
                [ccache, f"{job_folder}/{ON_MISS}", *options, "-c", key_file, "-o", output], env
            )
        else:
            code = _compile(env)
    finally:
        os.unlink(call_file)
        os.unlink(key_file)
        os.rmdir(scratch)
    if not code and any(word.startswith("-flto") for word in options):
        _note_self_contained(job_folder, output)
    return 0 if code == _DO_NOT_KEEP else code


def _describe(command: Sequence[str], job_folder: str) -> lookups.Description | None:
    """Write a command's dependency file, and return its description, or None if it cannot be cached."""
    try:
        memory = lookups.Memory.of(command, job_folder)
        if memory and (recalled := memory.recall()):
            return recalled

        from . import compilation

        return compilation.describe(command, job_folder, memory)
    except (OSError, ValueError):
        return None


def _call_ccache(command: Sequence[str], env: Mapping[str, str]) -> int:
    settings = {"CCACHE_NODIRECT": "1", "CCACHE_COMPILERCHECK": "none", "CCACHE_COMPILERTYPE": "gcc"}
    return processes.call(
        command, {name: value for name, value in {**env, **settings}.items() if name != "CCACHE_DISABLE"}
    )


def _compile(env: Mapping[str, str]) -> int:
    """Run the real compiler and return its exit code, or `_DO_NOT_KEEP` for a precompiled header or a changed input."""
    with open(env[_CALL], "rb") as file:
        call = marshal.load(file)
    code = processes.call(call["command"], env)
    if code:
        return 1 if code == _DO_NOT_KEEP else code
    if max(map(_changed_at, call["files"])) > call["started"]:
        return _DO_NOT_KEEP
    with open(call["output"], "rb") as output:
        if output.read(4) not in _PRECOMPILED_HEADER:
            return 0

    from . import commands, compilation

    commands.write(compilation.note_of_precompiled(call["output"], call["job_folder"]), call["key"])
    return _DO_NOT_KEEP


def _note_self_contained(job_folder: str, output: str) -> None:
    os.makedirs(f"{job_folder}/keyed-objects", exist_ok=True)
    with open(output, "rb") as file:
        _write(f"{job_folder}/keyed-objects/{hashlib.sha256(file.read()).hexdigest()}", b"")


def _changed_at(name: str) -> int:
    try:
        return os.stat(name).st_ctime_ns
    except FileNotFoundError:
        return time.time_ns()


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
