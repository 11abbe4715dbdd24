"""Suggest conda-forge packages in place of a system's packages, or for a library that a build did not find."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from wheelyard.base.errors import WheelyardError
from wheelyard.project.config import Dependency
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned.conda import Conda, spec_name

_INSTALL = re.compile(
    r"\b(?:yum|dnf|microdnf|apt|apt-get|apk|zypper)\s+(?:-\S+\s+)*(?:install|add)\s([^;&|\n)#]*)"
)
_DOWNLOAD = re.compile(r"\b(?:wget|curl|git\s+clone)\s[^;&|\n]*?://([^\s;&|\"']+)")
_SCRIPT = re.compile(r"[\w./{}-]+\.(?:sh|bash)\b")
_ARCHIVE = re.compile(r"([a-z][a-z0-9+]*?)[-_]v?[\d$].*\.(?:tar|tgz|zip).*")
# Packages that every route already has, or that no build needs.
_TOOLS = re.compile(
    r"(gcc|g\+\+|gfortran|clang|devtoolset|python|rust|cargo|ninja|epel|openmp|(lib)?g?omp|pkg-?conf|glibc|libc6|musl"
    r"|libstdc\+\+|libatomic|ca-cert|build-|linux-headers|kernel-|cuda).*"
    r"|c?make|ccache|sccache|curl|wget|git|tar|gzip|unzip|zip|patchelf|bash|sudo|which|binutils|file"
)
# The libraries that conda-forge knows by another name.
_CONDA_NAMES = {
    "blas": "openblas",
    "boost": "libboost-devel",
    "bz2": "bzip2",
    "bzlib": "bzip2",
    "cblas": "openblas",
    "crypto": "openssl",
    "curl": "libcurl",
    "eigen3": "eigen",
    "fftw3": "fftw",
    "jpeg": "libjpeg-turbo",
    "jpeglib": "libjpeg-turbo",
    "lapack": "openblas",
    "lz4": "lz4-c",
    "lzma": "xz",
    "netcdf": "libnetcdf",
    "protobuf": "libprotobuf",
    "sqlite3": "sqlite",
    "ssl": "openssl",
    "tbb": "tbb-devel",
    "z": "zlib",
    "zlib1g": "zlib",
    "zmq": "zeromq",
    "zmq3": "zeromq",
}


def for_libraries(client: Conda, names: Iterable[str], platform: Platform) -> list[str]:
    """Return conda-forge's packages for some libraries on a platform, or an empty list if the channel cannot be read."""
    candidates = [list(_spellings(name)) for name in names]
    if not candidates or not platform.slices[0].target.conda_subdir:
        return []
    try:
        offered = client.names(platform.slices[0].target.conda_subdir)
    except WheelyardError:
        return []
    found = (next((name for name in spellings if name in offered), "") for spellings in candidates)
    return list(dict.fromkeys(filter(None, found)))


def for_command(client: Conda, command: str, root: Path, platform: Platform) -> list[str]:
    """Return conda-forge's packages for the libraries that a shell command installs."""
    return for_libraries(client, _libraries_installed_by(command, root), platform)


def are_declared(packages: Iterable[str], dependencies: Mapping[str, Dependency]) -> bool:
    """Return whether the project's dependencies cover all of some packages, by name or as conda specs."""
    declared = {spelling for name in dependencies for spelling in _spellings(name)}
    declared |= {spec_name(spec) for item in dependencies.values() for spec in item.conda}
    return declared.issuperset(packages)


def table_lines(packages: Sequence[str]) -> list[str]:
    """Return the lines of `[tool.wheelyard.dependencies]` that declare some conda packages."""
    return [f'{re.sub(r"[^A-Za-z0-9_-]", "-", name)}.conda = ["{name}"]' for name in packages]


def _libraries_installed_by(command: str, root: Path) -> list[str]:
    """Return the libraries that a shell command, or a project's script that it names, installs or downloads."""
    paths = [root / re.sub(r"^(\{\w+\}|/project)/", "", name) for name in _SCRIPT.findall(command)]
    scripts = [
        path.read_text("utf-8", "replace") for path in paths if path.is_relative_to(root) and path.is_file()
    ]
    text = re.sub(r"(?m)^\s*#.*", "", "\n".join([command, *scripts]).replace("\\\n", " "))
    words = [word.strip("\"'") for listed in _INSTALL.findall(text) for word in listed.split()]
    words += filter(None, map(_downloaded_project, _DOWNLOAD.findall(text)))
    names = [word.partition("=")[0] for word in words if re.fullmatch(r"[A-Za-z][\w.+-]*(=.*)?", word)]
    return [name for name in dict.fromkeys(names) if not _TOOLS.fullmatch(name.lower())]


def _downloaded_project(address: str) -> str:
    """Return the project that a URL downloads, from the name of its archive or else of its repository."""
    _, *parts = address.lower().split("/")
    if parts and (match := _ARCHIVE.fullmatch(parts[-1])) and match[1] != "v":
        return match[1]
    is_repository = len(parts) == 2 and not parts[1].endswith(".sh")
    if is_repository or parts[2:3] in (["archive"], ["releases"]):
        return parts[1].removesuffix(".git")
    return ""


def _spellings(name: str) -> Iterator[str]:
    """Yield conda-forge's possible names for a library, likeliest first. A bare `png` may be a Python package there."""
    plain = re.sub(r"-(dev|devel|static|libs)$|-\d+\.\d+$", "", name.lower())
    stem = plain.removeprefix("lib")
    if stem in _CONDA_NAMES:
        yield _CONDA_NAMES[stem]
    has_runtime_apart = stem in ("openblas", "sqlite", "zlib", "expat")
    yield from [stem, f"lib{stem}"] if has_runtime_apart else [f"lib{stem}-devel", f"lib{stem}", stem]
    yield plain
