"""Install the Pythons that builds and tests run on.

Most are conda-forge's, edited to compile extensions as python.org's and a manylinux image's do. On a Mac and on
Windows, cibuildwheel can also fetch them from python.org, NuGet, PyPy and GraalPy.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import cache, certificates, child_env, files, process
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import once
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import conda, pypi
from wheelyard.toolchains.pinned.catalogue import ADAPTER, Entry

# setuptools compiles with the flags that Python was built with. conda's add its own prefix to the
# header path, the library path and the RPATH.
_FLAGS = "-fno-strict-overflow -Wsign-compare -DNDEBUG -O3 -Wall"
_PLAIN_BUILD = {
    "CC": "gcc -pthread",
    "CXX": "g++ -pthread",
    "LDSHARED": "gcc -pthread -shared",
    "BLDSHARED": "gcc -pthread -shared",
    "LDCXXSHARED": "g++ -pthread -shared",
    "AR": "ar",
    "CFLAGS": _FLAGS,
    "OPT": _FLAGS,
    "CPPFLAGS": "",
    "LDFLAGS": "",
}
_MACOS_LINK = "-bundle -undefined dynamic_lookup"
_PLAIN_MACOS_BUILD = _PLAIN_BUILD | {
    "CC": "clang",
    "CXX": "clang++",
    "LDSHARED": f"clang {_MACOS_LINK}",
    "BLDSHARED": f"clang {_MACOS_LINK}",
    "LDCXXSHARED": f"clang++ {_MACOS_LINK}",
}
# The variables by which cibuildwheel knows that it is in CI, where it may install for the whole machine.
_CI_VARIABLES = (
    "CI",
    "GITHUB_ACTIONS",
    "AZURE_HTTP_USER_AGENT",
    "GITLAB_CI",
    "CIRCLECI",
    "TRAVIS",
    "APPVEYOR",
)


def use_plain_flags(prefix: Path, flags: Mapping[str, str] = _PLAIN_BUILD) -> None:
    """Edit an installed Python, so that its extensions name no folder of conda's."""
    path = _build_settings_file(prefix)
    files.write_text(path, f"{path.read_text('utf-8')}\nbuild_time_vars.update({flags!r})\n")
    for compiled in path.parent.glob("__pycache__/_sysconfigdata*"):
        compiled.unlink()
    # Python 3.8's Python.h would include crypt.h, which it does not need and the sysroot lacks.
    for header in prefix.glob("include/python3.8/pyconfig.h"):
        files.write_text(header, header.read_text("utf-8").replace("#define HAVE_CRYPT_H 1\n", ""))


def is_offered(client: conda.Conda, python: Python, subdir: str = "") -> bool:
    """Return whether conda-forge has a Python, for this host or for the conda platform `subdir`."""
    return python.is_cpython and client.has(conda.python(python, subdir))


def install(client: conda.Conda, python: Python, subdir: str = "") -> Path:
    """Install a Python from conda-forge, and return its prefix."""
    packages = conda.python(python, subdir)
    if packages.subdir.startswith("win"):
        return client.install(packages)
    flags = _PLAIN_MACOS_BUILD if packages.subdir.startswith("osx") else _PLAIN_BUILD
    return client.install(packages, functools.partial(use_plain_flags, flags=flags), flags)


def install_to_compile_for(client: conda.Conda, python: Python, subdir: str) -> Path:
    """Install the headers and the library of another platform's Python, without what it needs to run."""
    unused = ("bin", "lib/python3*")
    return client.install(
        conda.python(python, subdir), lambda prefix: conda.remove(prefix, unused), unused, only="(lib)?python"
    )


def executable(prefix: Path) -> Path:
    windows = prefix / "python.exe"
    return windows if windows.exists() else prefix / "bin" / "python"


def headers(prefix: Path) -> Path:
    """Return the folder that has a Python's Python.h."""
    candidates = [*prefix.glob("include/Python.h"), *prefix.glob("include/python3*/Python.h")]
    return candidates[0].parent


def cibuildwheel_cache_variable() -> dict[str, str]:
    """Return the variable that tells cibuildwheel where to keep its downloads."""
    return {"CIBW_CACHE_PATH": os.environ.get("CIBW_CACHE_PATH") or str(cache.subfolder("cibuildwheel"))}


def install_by_cibuildwheel(entry: Entry, platform: Platform, pins: Mapping[str, str]) -> Path:
    """Have cibuildwheel install a Python on a Mac or on Windows, and return the executable."""
    return _run_cibuildwheel_installer(
        pypi.install(entry.tool, pins).python, entry.identifier, platform.system
    )


def require_python_org(python: Python) -> None:
    """Raise if this Mac lacks python.org's CPython. cibuildwheel builds with no other, and installs it only in CI."""
    in_ci = any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)
    if in_ci or not python.is_cpython:
        return
    package = f"org.python.Python.Python{'T' if python.free_threaded else ''}Framework-{python.version}"
    if package not in _installed_packages():
        option = ", with its free-threaded option" if python.free_threaded else ""
        raise Unavailable(
            f"this Mac lacks python.org's Python {python}, which cibuildwheel builds with",
            f"Run python.org's installer for {python.version}{option}.",
        )


def _build_settings_file(prefix: Path) -> Path:
    """Return the `_sysconfigdata` module of a Python for Linux or macOS."""
    return min(
        prefix.glob("lib/python3*/_sysconfigdata_*.py"),
        key=lambda path: ("conda" in path.name, "apple" in path.name),
    )


@once
def _run_cibuildwheel_installer(tool_python: Path, identifier: str, system: str) -> Path:
    result = process.run(
        [tool_python, *process.ISOLATED, ADAPTER, "python", system, identifier],
        what=f"installing the Python for {identifier}",
        remedy="Check the network.",
        env=child_env.desktop_build() | certificates.variables() | cibuildwheel_cache_variable(),
        capture=True,
    )
    return Path(result.text.splitlines()[-1])


@once
def _installed_packages() -> list[str]:
    return (process.probe(["pkgutil", "--pkgs"]) or "").split()
