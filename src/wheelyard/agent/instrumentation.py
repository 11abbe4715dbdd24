"""Add flags, such as `-g` or a sanitizer's, to every compiler call, and keep the build from stripping what they add.

Scripts stand in for the compilers, since no variable reaches every build: a CMake project may overwrite `CFLAGS`,
and setuptools drops Python's own flags when that is set.
"""

from __future__ import annotations

import os
import shlex
import shutil
from pathlib import Path
from typing import Mapping, Sequence

from . import commands
from .job import Job

_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran")
_VARIABLES = ("CC", "CXX", "FC", "CUDAHOSTCXX")
# A call with no output, such as `gcc -v`, would try to link if it got a linker's flag.
_COMPILER = """\
#!/bin/sh
has_output= only_compiles=
for word do
    shift
    case $word in
        -c|-E|-S) only_compiles=1 ;;
        -o*|@*) has_output=1 ;;
        -s) continue ;;
        -Wl,*)
            word=$(printf %s, "$word" | sed -E -e :a -e 's/,(-[sS]|--?strip-(all|debug)),/,/' -e ta -e 's/,$//')
            [ "$word" != -Wl ] || continue ;;
    esac
    set -- "$@" "$word"
done
[ -z "$has_output" ] || [ -n "$only_compiles" ] || set -- "$@" {link_flags}
exec {real} "$@" {compile_flags}
"""
_STRIP = """\
#!/bin/sh
case " $* " in *" -o "*) exec {real} "$@" ;; esac
"""


def apply(job: Job, env: dict[str, str]) -> None:
    """Edit `env` so that the build's compilers get the job's flags, and so that its `strip` edits no file."""
    settings = job.settings
    if not settings.compile_flags:
        return
    folder = Path(job.folder, "instrumented")
    link_flags = [*settings.link_flags, *_rpath_to_sanitizers(settings.compile_flags, env)]
    flags = {"compile_flags": shlex.join(settings.compile_flags), "link_flags": shlex.join(link_flags)}

    def stand_in(program: str, script: str) -> bool:
        real = shutil.which(program, path=env["PATH"])
        if real:
            commands.write_script(folder / Path(program).name, script.format(real=shlex.quote(real), **flags))
        return bool(real)

    for name in _COMPILERS:
        stand_in(name, _COMPILER)
    for variable in _VARIABLES:
        program, *options = shlex.split(env.get(variable, "")) or [""]
        if stand_in(program, _COMPILER) and "/" in program:
            env[variable] = shlex.join([str(folder / Path(program).name), *options])
    for name in ("strip", "llvm-strip"):
        stand_in(name, _STRIP)
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"


def _rpath_to_sanitizers(compile_flags: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Return the flag by which the build's programs, and then the repair, find the runtimes that come with GCC."""
    if not any(flag.startswith("-fsanitize=") for flag in compile_flags):
        return []
    runtime = Path(
        commands.output([*shlex.split(env.get("CC", "gcc")), "-print-file-name=libasan.so"], env).strip()
    )
    return [f"-Wl,-rpath,{runtime.resolve().parent}"] if runtime.is_absolute() else []
