"""Suggest a remedy for a failed build, if the build's output shows the cause."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import terminal
from wheelyard.base.errors import CommandError
from wheelyard.records.run import Run
from wheelyard.toolchains.dependencies import proposals
from wheelyard.toolchains.jobs import Build
from wheelyard.toolchains.pinned.toolbox import toolbox_of

_FROM_PYPI = ("cython", "nanobind", "numpy", "pybind11", "pythran", "swig")
# Each pattern captures the name of a missing library from the error's excerpt.
_MISSING = [
    re.compile(pattern)
    for pattern in (
        r"Could NOT find ([\w+-]+)",
        r'package configuration file provided by\s+"([\w+-]+)"',
        r"required packages were not found:\s+- ([\w.+-]+)",
        r"""ERROR: Dependency (?:lookup for |['"])([\w.+-]+)""",
        r"ERROR: \S+ (?:shared or static|static|shared) library '([\w.+-]+)' not found",
        r"Package '?([\w.+-]+)'? was not found in the pkg-config search path",
        r"cannot find -l([\w.+-]+)",
        r"\b(lib[\w+-]+) (?:was )?not found",
        rf"(?i)\b({'|'.join(_FROM_PYPI)}) (?:was )?not found",
        r"FETCHCONTENT_FULLY_DISCONNECTED\s+is\s+set.*?dependency\s+([\w+-]+)",
    )
]
# A library that a build looked for, and may have done without.
_LOOKED_FOR = re.compile(
    r"(?m)^(?:Run-time dependency|Library) ([\w.+-]+) found: NO|^-- Could NOT find ([\w+-]+)"
)
_MISSING_HEADER = re.compile(
    r"fatal error: '?([\w+-]+)(?:/[\w./+-]+|\.h(?:pp)?)'?(?:: No such file| file not found)"
)
_MISSING_TARGET = re.compile(r'(?:No target "|links to:\s+)([\w+-]+)::')
# These come with the toolchain or the host, so they are never proposed as dependencies.
_FROM_THE_TOOLCHAIN = re.compile(
    r"python.*|openmp.*|threads|cuda.*|tensorrt|git|doxygen|pkgconfig|libpython.*"
)
_REMEDIES = {
    r"cannot find \S*(a|t|ub)san\b|lib(a|t)san_preinit": (
        "The image's GCC lacks the sanitizer's runtime. Install it in `before-all`, or use --route local."
    ),
    r'required library "[^"]+" could not be located|Could not find all dependencies|Unable to find library': (
        "If the wheel has that library, set an RPATH that reaches it, from $ORIGIN or @loader_path: "
        "INSTALL_RPATH, or BUILD_RPATH if the wheel is packed from the build tree. "
        "Otherwise declare it under `dependencies`, or list it in `exclude-libraries`."
    ),
    r"Each download failed|Failed to clone repository|Failed to checkout tag": (
        "CMake could not fetch that. Check its address, its hash or tag, and the network."
    ),
    r"too-recent versioned symbols": (
        "A binary, perhaps a dependency's, is for a newer system. Build that from source, or declare a newer `platform`."
    ),
    r"cannot find -lpython|Could NOT find Python\d? \(missing:[^)]*(Development\.Embed|LIBRARIES)": (
        "A module must not link to libpython. With CMake, find `Development.Module` and link `Python::Module`."
    ),
}
_OWN_COMPILERS = {"CC": "gcc", "CXX": "g++", "FC": "gfortran"}
_CANNOT_MAKE_SDISTS = re.compile(r"no attribute 'build_sdist'|UnsupportedOperation")


def for_build(build: Build, error: CommandError) -> str:
    """Return the remedy for the failed build of a wheel or a preset, or "" if none is known."""
    if error.remedy:
        return error.remedy
    for evidence, remedy in _REMEDIES.items():
        if re.search(evidence, error.excerpt):
            return remedy
    missing = [name for name in _missing_libraries(error) if not _FROM_THE_TOOLCHAIN.fullmatch(name.lower())]
    if from_pypi := [name.lower() for name in missing if name.lower() in _FROM_PYPI]:
        table = "" if build.backend.settings.cmake_wheel else "`build-system.requires`, or to "
        return f'Add "{from_pypi[0]}" to {table}`build-requires` in [tool.wheelyard].'
    for_settings = _for_folders_of_before_all(build, error, lacks_a_library=bool(missing))
    for_libraries = _for_libraries(build, error, missing, lacks_before_all=bool(for_settings))
    return " ".join(filter(None, [for_libraries, for_settings]))


def for_sdist(run: Run, build: Build | None, error: CommandError) -> str:
    """Return the remedy for a failed sdist build, or "". `build` is None if the job ran with no toolchain."""
    if ignored := _ignored_files_in(run, error.excerpt):
        names = terminal.join_truncated(ignored)
        return f"{names} is no part of the source, as git ignores it. Add it to `source.include`."
    if _CANNOT_MAKE_SDISTS.search(error.excerpt):
        return "If the project has no sdist, set `source.sdist = false`."
    return for_build(build, error) if build else error.remedy


def _for_libraries(build: Build, error: CommandError, missing: list[str], *, lacks_before_all: bool) -> str:
    """Propose dependencies for the missing libraries, and for any that `before-all` installs, which would fail next."""
    conda, platform, declared = (
        toolbox_of(build.run).conda,
        build.backend.platform,
        build.backend.dependencies,
    )
    packages = proposals.for_libraries(conda, [*missing, *_suspected_libraries(error)], platform)
    if not (missing or packages or lacks_before_all):
        return ""  # a header or a target that no package is named for may be the project's own
    if packages and proposals.are_declared(packages, declared):
        return ""
    more = proposals.for_command(
        conda, build.cibuildwheel.before_all, build.run.project.source_root, platform
    )
    if missing and not packages and not more:
        return f"Declare {missing[0]} in [tool.wheelyard.dependencies], from `source` or as an `archive`."
    to_add = [
        name for name in dict.fromkeys([*packages, *more]) if not proposals.are_declared([name], declared)
    ]
    lines = " and ".join(f"`{line}`" for line in proposals.table_lines(to_add))
    return f"Add {lines} to [tool.wheelyard.dependencies]." if lines else ""


def _for_folders_of_before_all(build: Build, error: CommandError, *, lacks_a_library: bool) -> str:
    """Return a remedy if a cibuildwheel setting led a local build to a folder that only `before-all` fills."""
    cibuildwheel, own = build.cibuildwheel, build.backend.settings
    if not cibuildwheel.before_all or build.builder.route != "local":
        return ""
    variables = {
        name: value for name, value in cibuildwheel.environment_values.items() if name not in own.environment
    }
    if remedy := _for_compilers_of_before_all(error, variables):
        return remedy
    values = {f"environment.{name}": value for name, value in variables.items()}
    for name, items in cibuildwheel.config_settings.items():
        if name not in own.config_settings:
            values[f"config-settings.{name}"] = " ".join(items)
    for key, value in values.items():
        for folder in re.findall(r"(?<![\w/])/(?:opt|usr/local|tmp)[\w./-]*", value):
            if folder in error.excerpt or (lacks_a_library and folder in cibuildwheel.before_all):
                return (
                    f"cibuildwheel's settings name {folder}, which only `before-all` fills. Replace that with "
                    f"`{key}` in [tool.wheelyard], where `{{dependency-NAME}}` is a dependency's folder."
                )
    return ""


def _ignored_files_in(run: Run, text: str) -> list[str]:
    """Return the files that a text names, and that are in the project's folder but excluded from the source tree."""
    tree = run.source()
    found = []
    for word in re.findall(r"[\w.+/-]*\w", text):
        name = re.sub(r".*/sdist[\w-]*/src(-checkout)?/", "", word)
        path = run.project.root / name
        is_here = len(name) < 200 and not name.startswith("/") and ".." not in name and path.is_file()
        if is_here and path.relative_to(tree.root).as_posix() not in tree.files:
            found.append(name)
    return list(dict.fromkeys(found))


def _for_compilers_of_before_all(error: CommandError, variables: dict[str, str]) -> str:
    """Return a remedy if `CC`, `CXX` or `FC` names a compiler that only `before-all` installs. It also omits `-fuse-ld`."""
    compilers = {name: variables[name] for name in _OWN_COMPILERS if variables.get(name, "").startswith("/")}
    absent = [path for path in compilers.values() if path in error.excerpt and not Path(path).exists()]
    if not absent:
        return ""
    replacements = {name: _OWN_COMPILERS[name] for name in compilers}
    for name, value in variables.items():
        if "-fuse-ld=" in value:
            replacements[name] = re.sub(r"-fuse-ld=\S+", "", value).strip()
    listed = ", ".join(f"{name} = {json.dumps(value)}" for name, value in replacements.items())
    return (
        f"Only `before-all` installs {absent[0]}. Use `--route cibuildwheel`, or build with wheelyard's "
        f"compilers: add `environment = {{ {listed} }}` to the backend's table."
    )


def _suspected_libraries(error: CommandError) -> list[str]:
    """Return the libraries that a missing header or CMake target is named for."""
    names = [*_MISSING_HEADER.findall(error.excerpt), *_MISSING_TARGET.findall(error.excerpt)]
    return [name for name in dict.fromkeys(names) if not _FROM_THE_TOOLCHAIN.fullmatch(name.lower())]


def _missing_libraries(error: CommandError) -> Iterator[str]:
    for pattern in _MISSING:
        yield from pattern.findall(error.excerpt)
    # A project's custom error message usually names a library that the output shows was not found.
    words = set(re.findall(r"[\w+-]+", error.excerpt.lower()))
    if re.search(r"Problem encountered|\(message\)", error.excerpt):
        looked_for = (first or second for first, second in _LOOKED_FOR.findall(error.output))
        yield from [name for name in looked_for if name.lower() in words][:1]
