"""Reach CMake through any build backend: by a toolchain file, which the environment can name."""

from __future__ import annotations

import configparser
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Iterable

from . import commands
from .job import Job


def quote(text: object) -> str:
    return '"' + re.sub(r'([\\"$])', r"\\\1", str(text)) + '"'


def _paths(paths: Iterable[str]) -> str:
    return " ".join(quote(Path(path).as_posix()) for path in paths)


def _named_folders(texts: Iterable[str]) -> list[str]:
    found = (path for text in texts for path in [text, *re.findall(r"(?:^|[=;:])(/[^\s;:]+)", text)])
    return sorted({path for path in found if path.startswith("/") and os.path.isdir(path)})  # noqa: PTH112


def _cross_python_libraries(env: dict[str, str]) -> dict[str, str]:
    """cibuildwheel tells setuptools where Windows arm64's import libraries are, and CMake nothing."""
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(env.get("DIST_EXTRA_CONFIG", ""))
    folder = parser.get("build_ext", "library_dirs", fallback="")
    if not folder:
        return {}
    suffix = "t" * ("t-win" in env.get("SETUPTOOLS_EXT_SUFFIX", ""))
    names = {"LIBRARY": f"python3{sys.version_info.minor}{suffix}.lib", "SABI_LIBRARY": "python3.lib"}
    return {
        f"{module}_{key}": Path(folder, name).as_posix()
        for module in ("Python", "Python3")
        for key, name in names.items()
    }


def configure(job: Job, env: dict[str, str], asked_for: Iterable[str]) -> list[str]:
    """Write the toolchain file, set the variables that name it, and give the equivalent command line.

    `asked_for` holds the values of the variables that the project itself set.
    """
    defines = {**_cross_python_libraries(env), **job.defines}
    given = shlex.split(env.get("CMAKE_ARGS", ""), posix=os.name != "nt")
    own_files = [word.partition("=")[2] for word in given if word.startswith("-DCMAKE_TOOLCHAIN_FILE")]
    lines = list(job.toolchain_lines)
    for chained in [job.toolchain_file, *own_files, env.get("CMAKE_TOOLCHAIN_FILE", "")]:
        if chained:
            lines.append(f"include({_paths([str(Path(job.source, chained))])})")
            break
    if job.prefixes:
        lines.append(f"list(APPEND CMAKE_PREFIX_PATH {_paths(job.prefixes)})")
    if job.find_roots:
        named = _named_folders([*defines.values(), *job.cmake_arguments, *asked_for])
        lines.append(f"list(APPEND CMAKE_FIND_ROOT_PATH {_paths([*job.find_roots, *named])})")
        lines += [f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")]
        lines.append("set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)")
    # Some setup.py files ignore CMAKE_ARGS, and others split it at every space.
    lines.append("get_property(_wheelyard_trying GLOBAL PROPERTY IN_TRY_COMPILE)")
    lines.append("if(NOT _wheelyard_trying AND NOT _WHEELYARD_DEFINED)")
    for key, value in defines.items():
        name, _, kind = key.partition(":")
        lines.append(f'  set({quote(name)} {quote(value)} CACHE {kind or "STRING"} "" FORCE)')
    lines += ["  set(_WHEELYARD_DEFINED TRUE)", "endif()", ""]
    file = Path(job.folder, "toolchain.cmake")
    commands.write(file, "\n".join(lines))
    env["CMAKE_TOOLCHAIN_FILE"] = file.as_posix()
    flags = [f"-D{key}={value}" for key, value in defines.items()]
    plain = [flag for flag in flags if not re.search(r"""[\s"'\\;]""", flag)]
    kept = re.sub(r"""-DCMAKE_TOOLCHAIN_FILE\S*?=("[^"]*"|'[^']*'|\S*)""", "", env.get("CMAKE_ARGS", ""))
    env["CMAKE_ARGS"] = " ".join([kept, *plain, *map(shlex.quote, job.cmake_arguments)]).strip()
    return [f"-DCMAKE_TOOLCHAIN_FILE={file.as_posix()}", *flags, *job.cmake_arguments]
