"""Have cibuildwheel install the Python for an identifier, and print its path. It runs in cibuildwheel's environment."""

from __future__ import annotations

import importlib
import inspect
import sys
import tempfile
from pathlib import Path

_INSTALLERS = {"cp": "install_cpython", "pp": "install_pypy", "gp": "install_graalpy"}


def main(system: str, identifier: str) -> None:
    platform = importlib.import_module(f"cibuildwheel.platforms.{system}")
    (configuration,) = (
        item for item in platform.all_python_configurations() if item.identifier == identifier
    )
    install = getattr(platform, _INSTALLERS[identifier[:2]])
    with tempfile.TemporaryDirectory() as scratch:
        # Each installer takes some of these, and which ones differs from release to release.
        special = {"tmp": Path(scratch), "configuration": configuration}
        names = inspect.signature(install).parameters
        arguments = {name: special.get(name) or getattr(configuration, name) for name in names}
        print(install(**arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
