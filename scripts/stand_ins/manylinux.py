"""manylinux on its tag's own glibc, with conda-forge's compilers, Pythons and small programs."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

from wheelyard.base import child_env, files, host, process, shell
from wheelyard.project.config import Config
from wheelyard.project.pythons import DEFAULT_PYTHONS, Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains import components, gcc
from wheelyard.toolchains.pinned import conda, glibc, interpreters, pypi, uv

from . import layout

_SMALL_PROGRAMS = ("bash", "coreutils", "findutils", "git", "grep", "make", "sed", "tar", "which")
_TOOLSET = "/opt/rh/devtoolset/root"
_INTERPRETERS = shell.script(
    '[ "$1" != ensure ] || [ -e "/opt/python/$2" ] && exit 0',
    '[ -e "/opt/_internal/$2" ] && ln -s "/opt/_internal/$2" /opt/python/',
)


def _add_prefix(root: Path, packages: conda.Packages, place: str) -> Path:
    client = conda.Conda(Config())
    client.unpack(client.contents(packages), packages.subdir, root / place[1:], place)
    return root / place[1:]


def _add_system(root: Path, platform: Platform) -> None:
    """glibc from the tag's sysroot, and the programs that PyPA's images have from their distribution."""
    shutil.copytree(glibc.install(conda.Conda(Config()), platform) / "lib64", root / "usr/lib64")
    for folder in ("etc", "root", "tmp", "usr/bin", "usr/local/bin"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "tmp").chmod(0o1777)
    for name in ("bin", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    layout.add_root_user(root)
    prefix = _add_prefix(root, conda.programs(*_SMALL_PROGRAMS), "/opt/_internal/system")
    for name, package in components.conda_packages(prefix).items():
        for path in package.paths if name in _SMALL_PROGRAMS else ():
            if path.startswith("bin/"):
                (root / "usr" / path).symlink_to(f"/opt/_internal/system/{path}")
    if not (root / "usr/bin/sh").is_symlink():
        (root / "usr/bin/sh").symlink_to("bash")


def _add_locale(root: Path, platform: Platform) -> None:
    """glibc 2.17 has no C.UTF-8, so PyPA's images have en_US.UTF-8."""
    sysroot = root / "opt/_internal/gcc" / platform.target.gcc_triple / "sysroot"
    (loader,) = root.glob("usr/lib64/ld-linux*")
    command: process.Argv = [
        loader,
        "--library-path",
        loader.parent,
        sysroot / "usr/bin/localedef",
        "--no-archive",
    ]
    target = files.empty_folder(root / "usr/lib/locale/en_US.utf8")
    env = child_env.local_build() | {"I18NPATH": str(sysroot / "usr/share/i18n"), "LC_ALL": "C"}
    process.run([*command, "-i", "en_US", "-f", "UTF-8", target], what="localedef", env=env)


def _add_compilers(root: Path, platform: Platform) -> None:
    gcc.as_manylinux(_add_prefix(root, conda.compilers(platform), "/opt/_internal/gcc"), platform)
    for name in (*gcc.COMPILERS, *gcc.PROGRAMS):
        real = f"/opt/_internal/gcc/bin/{platform.target.gcc_triple}-{name}"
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


def _fill(platform: Platform, pythons: Sequence[str], root: Path) -> None:
    _add_system(root, platform)
    _add_compilers(root, platform)
    _add_locale(root, platform)
    for name in pythons:
        _add_cpython(root, Python.parse(name))
    _add_pypy(root)
    cmake, _ = pypi.cmake_folders({})
    shutil.copytree(cmake.parent, root / "usr/local", dirs_exist_ok=True)
    shutil.copy(uv.executable(), root / "usr/local/bin")


def _stand_in(name: str, glibc_minor: int, pythons: Sequence[str]) -> layout.StandIn:
    platform = Platform.of("linux", host.arch(), (2, glibc_minor))
    fill = functools.partial(_fill, platform, pythons)
    return layout.StandIn(name=name, platform=platform, fill=fill, toolset=_TOOLSET, locale="en_US.UTF-8")


MANYLINUX_2014 = _stand_in("localhost/wheelyard-test", 17, ("3.8", "3.9", *DEFAULT_PYTHONS))
MANYLINUX_2_28 = _stand_in("localhost/wheelyard-test-manylinux_2_28", 28, ("3.9", "3.12", "3.14"))
