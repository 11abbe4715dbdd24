"""manylinux2014: the local route's compilers and Pythons on a minimal Debian, whose own glibc is newer."""

from __future__ import annotations

import shutil
from pathlib import Path

from wheelyard.base import files, host, process, shell
from wheelyard.project.config import Config
from wheelyard.project.pythons import DEFAULT_PYTHONS, Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains import gcc
from wheelyard.toolchains.pinned import conda, interpreters, pypi, uv

from . import debian, layout

_PLATFORM = Platform.of("linux", host.arch(), (2, 17))
_TOOLSET = "/opt/rh/devtoolset/root"
_INTERPRETERS = shell.script(
    '[ "$1" != ensure ] || [ -e "/opt/python/$2" ] && exit 0',
    '[ -e "/opt/_internal/$2" ] && ln -s "/opt/_internal/$2" /opt/python/',
)


def _add_prefix(root: Path, packages: conda.Packages, place: str) -> Path:
    client = conda.Conda(Config())
    client.unpack(client.contents(packages), packages.subdir, root / place[1:], place)
    return root / place[1:]


def _add_compilers(root: Path) -> None:
    gcc.as_manylinux(_add_prefix(root, conda.compilers(_PLATFORM), "/opt/_internal/gcc"), _PLATFORM)
    for name in (*gcc.COMPILERS, *gcc.PROGRAMS):
        real = f"/opt/_internal/gcc/bin/{_PLATFORM.target.gcc_triple}-{name}"
        layout.add_program(root / _TOOLSET[1:] / "usr/bin" / name, real)


def _add_cpython(root: Path, python: Python) -> None:
    place = f"/opt/_internal/cpython-{python}"
    prefix = _add_prefix(root, conda.python(python), place)
    interpreters.use_plain_flags(prefix)
    layout.add_python(root, f"{python.short_name}-{python.short_name}", place)
    site = prefix / f"lib/python{python}/site-packages"
    layout.add_packages(site, python.version, "pip", "build")
    if python == Python(12):
        layout.add_repair_tools(root, site, f"{place}/bin/python")
    process.run([prefix / "bin/python", "-m", "compileall", "-q", site], check=False)


def _add_pypy(root: Path) -> None:
    """As in PyPA's images, it is in /opt/python only once it is asked for."""
    place = "/opt/_internal/pp39-pypy39_pp73"
    packages = conda.Packages("pypy", conda.host_subdir(), ("python 3.9.* *_pypy",))
    prefix = _add_prefix(root, packages, place)
    layout.add_program(prefix / "bin/pip", f"{place}/bin/python", "-m", "pip")
    files.write_text(root / "usr/local/bin/manylinux-interpreters", _INTERPRETERS, executable=True)
    layout.add_packages(prefix / "lib/pypy3.9/site-packages", "3.9", "pip", "build")


def _fill(root: Path) -> None:
    debian.add_base(root, "amd64" if host.arch() == "x86_64" else "arm64", "git,make")
    _add_compilers(root)
    for name in ("3.8", "3.9", *DEFAULT_PYTHONS):
        _add_cpython(root, Python.parse(name))
    _add_pypy(root)
    cmake, _ = pypi.cmake_folders({})
    shutil.copytree(cmake.parent, root / "usr/local", dirs_exist_ok=True)
    shutil.copy(uv.executable(), root / "usr/local/bin")


STAND_IN = layout.StandIn(name="localhost/wheelyard-test", platform=_PLATFORM, fill=_fill, toolset=_TOOLSET)
