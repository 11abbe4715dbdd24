"""A package index that releases go to."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT, DistributionPackage

from wheelyard.base import files, index, process, secrets
from wheelyard.base.errors import ConfigError, require_known
from wheelyard.project.config import BUILT_IN_REPOSITORIES, RepositorySettings
from wheelyard.project.pyproject import Project
from wheelyard.release import twine

_BUILT_IN_INDEXES = {"pypi": PYPI_SIMPLE_ENDPOINT, "testpypi": PYPI_SIMPLE_ENDPOINT.replace("//", "//test.")}


@dataclass(frozen=True)
class Repository:
    """A package index, which is read through its simple API and written through twine."""

    name: str
    settings: RepositorySettings
    index_url: str
    pins: Mapping[str, str]
    """The project's `pins`, which may choose the version of twine."""

    @classmethod
    def named(cls, name: str, project: Project) -> Repository:
        """Return the repository that `--repository` names or, with no name, the project's default."""
        declared = project.config.repositories
        given_by = "--repository" if name else project.where("default-repository")
        name = name or project.default_repository
        require_known([name], [*declared, *BUILT_IN_REPOSITORIES], f"{given_by}: unknown repository")
        settings = declared.get(name, RepositorySettings())
        index_url = settings.index_url
        if not index_url and not settings.upload_url:
            index_url = _BUILT_IN_INDEXES.get(name)
        if not index_url:
            where = project.where(f"repositories.{name}")
            raise ConfigError(f"{where}: `index-url` is missing", "Add its simple index.")
        return cls(name, settings, index_url, project.config.pins)

    @property
    def is_public(self) -> bool:
        """Whether the repository is PyPI or TestPyPI, whose rules are known."""
        return self.name in BUILT_IN_REPOSITORIES and not self.settings.upload_url

    @property
    def uses_trusted_publishing(self) -> bool:
        """Whether twine will upload by trusted publishing, which it tries only with PyPI and TestPyPI."""
        return self.is_public and twine.has_only_an_identity(self.name)

    def knows(self, distribution: str) -> bool:
        return index.knows(self.index_url, distribution, self._login())

    def listing(self, distributions: set[str]) -> dict[str, DistributionPackage]:
        """Return every file that the index has for the given distributions, by file name."""
        return {
            package.filename: package
            for distribution in distributions
            for package in index.packages(self.index_url, distribution, self._login())
        }

    def download(self, package: DistributionPackage, folder: Path) -> Path:
        index.download(self.index_url, package, folder / package.filename, self._login())
        return folder / package.filename

    def opened_wheel(self, package: DistributionPackage) -> AbstractContextManager[zipfile.ZipFile]:
        return index.opened_wheel(self.index_url, package, self._login())

    def sha256(self, package: DistributionPackage) -> str:
        """Return a file's hash as the index states it, or else download the file and hash it."""
        if stated := package.digests.get("sha256"):
            return stated
        with process.scratch() as scratch:
            return files.sha256(self.download(package, scratch))

    def attest(self, paths: Sequence[Path]) -> None:
        twine.attest(paths, self.pins)

    def upload(self, path: Path) -> None:
        twine.upload(path, self.name, self.settings.upload_url, self.pins)

    def _login(self) -> index.Login | None:
        password = os.environ.get(self.settings.index_password_variable or "")
        if not password:
            return None
        secrets.declare(password)
        return self.settings.index_username, password
