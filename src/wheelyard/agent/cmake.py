"""Pass settings to CMake through any build backend, by a toolchain file that the environment names."""

from __future__ import annotations

import configparser
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from . import commands, notices, venv
from .job import Job

_TOOLCHAIN_ARGUMENT = re.compile(r"""-DCMAKE_TOOLCHAIN_FILE\S*?=("[^"]*"|'[^']*'|\S*)""")
_NEEDS_QUOTES = re.compile(r"""[\s"'\\;]""")


def quote(text: object) -> str:
    """Return a text as a quoted argument in CMake's language."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", str(text)) + '"'


def prepare(
    job: Job, sdk_defines: Mapping[str, str], env: dict[str, str], project_values: Iterable[str]
) -> list[str]:
    """Pass the job's defines to CMake in three ways, since no one way reaches every project.

    This writes them to a toolchain file, and edits `env` to name that file and to have them in `CMAKE_ARGS`. The
    result is the third way: the arguments for a `cmake` command that the job runs itself. `project_values` has
    the values of the project's variables, whose folders CMake may search even when `find_roots` is set.
    """
    settings = job.settings
    defines = {**_cross_python_libraries(env), **sdk_defines, **settings.defines}
    quoted_values = {name: quote(value) for name, value in defines.items()}
    for number, (name, value) in enumerate(settings.secret_defines.items()):
        env[f"WHEELYARD_DEFINE_{number}"] = value
        quoted_values[name] = f'"$ENV{{WHEELYARD_DEFINE_{number}}}"'
    lines = [
        *settings.toolchain_lines,
        *_include_projects_toolchain(job, env),
        *_search_paths(job, [*defines.values(), *settings.cmake_arguments, *project_values]),
        *_watch_fetch_content(job),
        *_set_defines(quoted_values),
    ]
    file = Path(job.folder, "toolchain.cmake")
    commands.write(file, "".join(f"{line}\n" for line in lines))
    env["CMAKE_TOOLCHAIN_FILE"] = file.as_posix()

    flags = [f"-D{name}={value}" for name, value in defines.items()]
    # Some setup.py files ignore CMAKE_ARGS, and others split it at every space.
    simple_flags = [flag for flag in flags if not _NEEDS_QUOTES.search(flag)]
    if settings.toolchain_file:  # the build backend may name that file too, and the last flag wins
        simple_flags.append(shlex.quote(f"-DCMAKE_TOOLCHAIN_FILE={file.as_posix()}"))
    projects_own = _TOOLCHAIN_ARGUMENT.sub("", env.get("CMAKE_ARGS", ""))
    env["CMAKE_ARGS"] = " ".join(
        [projects_own, *simple_flags, *map(shlex.quote, settings.cmake_arguments)]
    ).strip()
    return [f"-DCMAKE_TOOLCHAIN_FILE={file.as_posix()}", *flags, *settings.cmake_arguments]


def find_python_hints(hints: Mapping[str, str]) -> dict[str, str]:
    """Return defines such as `Python_LIBRARY`, for both FindPython and FindPython3."""
    return {f"{module}_{name}": value for module in ("Python", "Python3") for name, value in hints.items()}


def _set_defines(quoted_values: Mapping[str, str]) -> Iterator[str]:
    """Yield CMake code that sets the defines once.

    CMake reads a toolchain file many times, and again for each `try_compile`.
    """
    yield "get_property(_wheelyard_trying GLOBAL PROPERTY IN_TRY_COMPILE)"
    yield "if(NOT _wheelyard_trying AND NOT _WHEELYARD_DEFINED)"
    for typed_name, value in quoted_values.items():
        name, _, kind = typed_name.partition(":")
        yield f'  set({quote(name)} {value} CACHE {kind or "STRING"} "" FORCE)'
    yield "  set(_WHEELYARD_DEFINED TRUE)"
    yield "endif()"


def _watch_fetch_content(job: Job) -> Iterator[str]:
    if not job.settings.downloads:
        return
    keep_notices = [sys.executable, "-I", "-S", notices.__file__, str(Path(job.folder, notices.FETCHED))]
    yield f"set(WHEELYARD_DOWNLOADS {_quoted_paths([job.settings.downloads])})"
    yield f"set(WHEELYARD_KEEP_NOTICES {_quoted_paths(keep_notices)})"
    yield f"include({quote(Path(__file__).with_name('fetch_content.cmake').as_posix())})"


def _include_projects_toolchain(job: Job, env: Mapping[str, str]) -> Iterator[str]:
    arguments = shlex.split(env.get("CMAKE_ARGS", ""), posix=os.name != "nt")
    in_arguments = [word.partition("=")[2] for word in arguments if word.startswith("-DCMAKE_TOOLCHAIN_FILE")]
    candidates = [job.settings.toolchain_file, *in_arguments, env.get("CMAKE_TOOLCHAIN_FILE", "")]
    if chosen := next(filter(None, candidates), None):
        yield f"include({quote(Path(job.source, chosen).as_posix())})"


def _search_paths(job: Job, user_values: Iterable[str]) -> Iterator[str]:
    settings = job.settings
    prefixes = list(settings.prefixes)
    if job.task.cmake and job.task.requirements:  # a build backend sees to this itself
        prefixes += map(str, venv.prefixes(job))
    if prefixes:
        yield f"list(APPEND CMAKE_PREFIX_PATH {_quoted_paths(prefixes)})"
    if settings.find_roots:
        roots = [*settings.find_roots, *_folders_named_in(user_values)]
        yield f"list(APPEND CMAKE_FIND_ROOT_PATH {_quoted_paths(roots)})"
        for kind in ("INCLUDE", "LIBRARY", "PACKAGE"):
            yield f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)"
        yield "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)"


def _quoted_paths(paths: Iterable[str]) -> str:
    return " ".join(quote(Path(path).as_posix()) for path in paths)


def _folders_named_in(texts: Iterable[str]) -> list[str]:
    """Return the absolute folders that are a whole text, or follow `=`, `;` or `:` in a text."""
    paths = set()
    for text in texts:
        paths.add(text)
        paths.update(re.findall(r"(?:^|[=;:])(/[^\s;:]+)", text))
    # Unlike pathlib, os.path takes a value that is too long to be a path.
    return sorted(path for path in paths if path.startswith("/") and os.path.isdir(path))  # noqa: PTH112


def _cross_python_libraries(env: Mapping[str, str]) -> dict[str, str]:
    """Return defines for Windows arm64's import libraries, which cibuildwheel tells only setuptools about."""
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(env.get("DIST_EXTRA_CONFIG", ""))
    folder = parser.get("build_ext", "library_dirs", fallback="")
    if not folder:
        return {}
    suffix = "t" if "t-win" in env.get("SETUPTOOLS_EXT_SUFFIX", "") else ""
    names = {"LIBRARY": f"python3{sys.version_info.minor}{suffix}.lib", "SABI_LIBRARY": "python3.lib"}
    return find_python_hints({key: Path(folder, name).as_posix() for key, name in names.items()})
