"""manylinux for another architecture: Debian's own compiler, and its Python 3.11."""

from __future__ import annotations

import functools
from pathlib import Path

from wheelyard.base import files
from wheelyard.project.targets import Platform

from . import layout

_BASE = "base-files,bash,coreutils,dash,debianutils,findutils,grep,libc-bin,libgcc-s1,libstdc++6,sed,tar,util-linux"
_PREFIX = "/opt/_internal/cpython-3.11"


def add_base(root: Path, arch: str, packages: str) -> None:
    """A shell and the usual small programs, with what their packages' scripts would have set up."""
    layout.extract_debian(root, "bookworm", arch, f"{_BASE},{packages}")
    files.remove(root / "var/cache/apt")
    (root / "usr/bin/which").symlink_to("which.debianutils")
    (root / "usr/local/bin").mkdir(parents=True, exist_ok=True)
    layout.add_root_user(root)


def _fill(arch: str, root: Path) -> None:
    add_base(root, arch, "gcc,libc6-dev,python3,python3-dev,python3-venv")
    (root / "usr/bin/cc").symlink_to("gcc")
    # A virtual environment, as Debian's Python has no prefix of its own.
    files.write_text(root / _PREFIX[1:] / "pyvenv.cfg", "home = /usr/bin\n")
    layout.add_python(root, "cp311-cp311", _PREFIX)
    (root / _PREFIX[1:] / "bin/python").symlink_to("/usr/bin/python3.11")
    (root / "opt/python/cp39-cp39").symlink_to(_PREFIX)  # cibuildwheel runs its own small scripts there
    site = root / _PREFIX[1:] / "lib/python3.11/site-packages"
    layout.add_packages(site, "3.11", "pip", "build")
    layout.add_repair_tools(root, site, f"{_PREFIX}/bin/python")


def stand_in(arch: str, debian_arch: str) -> layout.StandIn:
    return layout.StandIn(
        name=f"localhost/wheelyard-test-{arch}",
        platform=Platform.of("linux", arch, (2, 36)),
        fill=functools.partial(_fill, debian_arch),
    )
