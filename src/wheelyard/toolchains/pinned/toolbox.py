"""The pinned programs, at the versions that one project asks for."""

from __future__ import annotations

from pathlib import Path

from wheelyard.base import host
from wheelyard.base.memo import once
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.records.run import Run
from wheelyard.toolchains.pinned import interpreters, pypi
from wheelyard.toolchains.pinned.catalogue import Catalogue
from wheelyard.toolchains.pinned.conda import Conda


class Toolbox:
    """An installer of tools on first use, which follows a project's `pins` and conda mirror."""

    def __init__(self, config: Config) -> None:
        self.pins = config.pins
        self.conda = Conda(config)
        self.catalogue = Catalogue(config.pins)

    def install(self, name: str) -> pypi.Tool:
        """Install one of `pypi.TOOLS`."""
        return pypi.install(name, self.pins)

    def versions(self, *names: str) -> dict[str, str]:
        """Return the versions of the programs in some of `pypi.TOOLS`, without installing them."""
        return {tool: version for name in names for tool, version in pypi.versions(name, self.pins).items()}

    def cmake_folders(self, platform: Platform | None = None) -> list[Path]:
        return pypi.cmake_folders(self.pins, platform)

    def conda_has(self, python: Python, platform: Platform) -> bool:
        subdir = platform.target.conda_subdir
        return bool(subdir) and interpreters.is_offered(self.conda, python, subdir)

    def interpreter(self, python: Python, platform: Platform | None = None) -> Path:
        """Install a Python and return its executable. On a Mac or Windows, cibuildwheel's is the fallback."""
        is_desktop = platform and platform.system == host.system() != "linux"
        if platform and is_desktop and not self.conda_has(python, platform):
            return interpreters.install_by_cibuildwheel(
                self.catalogue.require(python, platform), platform, self.pins
            )
        subdir = platform.target.conda_subdir if platform else ""
        return interpreters.executable(interpreters.install(self.conda, python, subdir))


@once
def toolbox_of(run: Run) -> Toolbox:
    return Toolbox(run.config)
