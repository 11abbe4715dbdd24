"""The Pythons that cibuildwheel takes on a Mac and on Windows: from python.org, NuGet, PyPy and GraalPy."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import cache, certificates, child_env, process
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import Memo
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import pypi
from wheelyard.toolchains.pinned.catalogue import Entry

_HELPER = Path(__file__).with_name("desktop_pythons_helper.py")
# By these cibuildwheel knows that it may install for the whole machine.
_OF_A_CI_SERVICE = (
    "CI",
    "GITHUB_ACTIONS",
    "AZURE_HTTP_USER_AGENT",
    "GITLAB_CI",
    "CIRCLECI",
    "TRAVIS",
    "APPVEYOR",
)


def cache_variable() -> dict[str, str]:
    """Tells cibuildwheel where to keep what it downloads."""
    return {"CIBW_CACHE_PATH": os.environ.get("CIBW_CACHE_PATH") or str(cache.subfolder("cibuildwheel"))}


def install(entry: Entry, platform: Platform, pins: Mapping[str, str]) -> Path:
    """Gives the interpreter."""
    return _install(pypi.install(entry.tool, pins).python, entry.identifier, platform.system)


@Memo
def _install(tool_python: Path, identifier: str, system: str) -> Path:
    result = process.run(
        [tool_python, "-I", _HELPER, system, identifier],
        what=f"installing the Python for {identifier}",
        remedy="Check the network.",
        env=child_env.desktop_build() | certificates.variables() | cache_variable(),
        capture=True,
    )
    return Path(result.text.splitlines()[-1])


def require_python_org(python: Python) -> None:
    """On a Mac, cibuildwheel builds only with python.org's CPython, and installs that only in CI."""
    in_ci = any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _OF_A_CI_SERVICE)
    if in_ci or not python.is_cpython:
        return
    package = f"org.python.Python.Python{'T' if python.free_threaded else ''}Framework-{python.version}"
    if package not in _installed_packages():
        option = ", with its free-threaded option" if python.free_threaded else ""
        raise Unavailable(
            f"this Mac lacks python.org's Python {python}, which cibuildwheel builds with",
            f"Run python.org's installer for {python.version}{option}.",
        )


@Memo
def _installed_packages() -> list[str]:
    return (process.probe(["pkgutil", "--pkgs"]) or "").split()
