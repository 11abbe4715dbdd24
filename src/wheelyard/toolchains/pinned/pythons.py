"""conda-forge's Pythons, set up to compile extensions as a manylinux image's do."""

from __future__ import annotations

from pathlib import Path

from wheelyard.base import files
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import conda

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


def build_settings_file(prefix: Path) -> Path:
    """The `_sysconfigdata` module of a Python for Linux or macOS."""
    return min(
        prefix.glob("lib/python3*/_sysconfigdata_*.py"),
        key=lambda path: ("conda" in path.name, "apple" in path.name),
    )


def use_plain_flags(prefix: Path) -> None:
    """Edit an installed Python, so that its extensions name no folder of conda's."""
    path = build_settings_file(prefix)
    files.write_text(path, f"{path.read_text('utf-8')}\nbuild_time_vars.update({_PLAIN_BUILD!r})\n")
    for compiled in path.parent.glob("__pycache__/_sysconfigdata*"):
        compiled.unlink()
    # Python 3.8's Python.h would include crypt.h, which it does not need and the sysroot lacks.
    for header in prefix.glob("include/python3.8/pyconfig.h"):
        files.write_text(header, header.read_text("utf-8").replace("#define HAVE_CRYPT_H 1\n", ""))


def install(client: conda.Conda, python: Python, subdir: str = "") -> Path:
    """The prefix of a Python for this host, or for the conda platform `subdir`."""
    packages = conda.python(python, subdir)
    if packages.subdir.startswith("win"):
        return client.install(packages)
    return client.install(packages, use_plain_flags, _PLAIN_BUILD)


def executable(prefix: Path) -> Path:
    windows = prefix / "python.exe"
    return windows if windows.exists() else prefix / "bin" / "python"


def headers(prefix: Path) -> Path:
    """The folder with Python.h."""
    candidates = [*prefix.glob("include/Python.h"), *prefix.glob("include/python3*/Python.h")]
    return candidates[0].parent
