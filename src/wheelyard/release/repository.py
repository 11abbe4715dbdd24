"""A package index that releases go to."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT, DistributionPackage

from wheelyard.base import certificates, child_env, excerpt, files, index, process, secrets
from wheelyard.base.errors import ConfigError, WheelyardError, require_known
from wheelyard.config.project import Project
from wheelyard.config.releases import BUILT_IN_REPOSITORIES, RepositorySettings
from wheelyard.toolchains.pinned import pypi

_BUILT_IN_INDEXES = {"pypi": PYPI_SIMPLE_ENDPOINT, "testpypi": PYPI_SIMPLE_ENDPOINT.replace("//", "//test.")}


class TransientError(WheelyardError):
    """An upload failed in a way that may not last, and may even have arrived."""


@dataclass(frozen=True)
class Repository:
    """It is read through its simple index, and written through twine."""

    name: str
    settings: RepositorySettings
    index_url: str
    pins: dict[str, str]

    @classmethod
    def named(cls, name: str, project: Project) -> Repository:
        declared = project.config.repositories
        require_known([name], [*declared, *BUILT_IN_REPOSITORIES], "--repository: unknown repository")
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
        """Whether it is PyPI or TestPyPI, whose rules are known."""
        return self.name in BUILT_IN_REPOSITORIES and not self.settings.upload_url

    def listing(self, distributions: set[str]) -> dict[str, DistributionPackage]:
        """Every file of some distributions, by its name."""
        return {
            package.filename: package
            for distribution in distributions
            for package in index.packages(self.index_url, distribution, self._login())
        }

    def download(self, package: DistributionPackage, folder: Path) -> Path:
        index.download(self.index_url, package, folder / package.filename, self._login())
        return folder / package.filename

    def sha256(self, package: DistributionPackage) -> str:
        """As the index states it, or else of the file itself."""
        if stated := package.digests.get("sha256"):
            return stated
        with process.scratch() as scratch:
            return files.sha256(self.download(package, scratch))

    def upload(self, path: Path) -> None:
        twine = pypi.install("twine", self.pins).module("twine")
        command = [*twine, "--no-color", "upload", "--non-interactive", "--disable-progress-bar", path]
        result = process.run(command, env=self._twine_environment(), check=False)
        if result.code:
            raise upload_error(self.name, path.name, result.output)

    def _login(self) -> index.Login | None:
        password = os.environ.get(self.settings.index_password_variable or "")
        if not password:
            return None
        secrets.declare(password)
        return self.settings.index_username, password

    def _twine_environment(self) -> dict[str, str]:
        """twine reads `.pypirc` only for a repository that it is given by name."""
        pypirc = configparser.RawConfigParser()
        with contextlib.suppress(configparser.Error, UnicodeError):
            pypirc.read(Path.home() / ".pypirc", "utf-8")
        for section in pypirc.sections():
            secrets.declare(pypirc.get(section, "password", fallback=""))
        env = child_env.upload() | certificates.variables() | {"COLUMNS": "300"}
        url = self.settings.upload_url
        if url and pypirc.get(self.name, "repository", fallback="").rstrip("/") != url.rstrip("/"):
            return env | {"TWINE_REPOSITORY_URL": url}
        return env | {"TWINE_REPOSITORY": self.name}


def upload_error(repository: str, file_name: str, twine_output: str) -> WheelyardError:
    """What a failed run of twine means."""
    shown = excerpt.tail(twine_output.splitlines(), 4)
    match = re.search(r"HTTPError: (\d{3})", twine_output)
    status = int(match[1]) if match else None
    if status in (401, 403) or re.search("NonInteractive|TrustedPublishing", twine_output):
        remedy = "Set TWINE_USERNAME and TWINE_PASSWORD, or use keyring, .pypirc or trusted publishing."
        return WheelyardError(
            f"{repository} refused the credentials, or none were given", remedy, excerpt=shown
        )
    if "InvalidConfiguration" in twine_output:
        remedy = f"Set `repositories.{repository}.upload-url`, or add it to .pypirc."
        return WheelyardError(f"twine does not know {repository}", remedy, excerpt=shown)
    is_transient = status is None or status in (408, 429) or status >= 500
    kind = TransientError if is_transient else WheelyardError
    remedy = "Run the same command again: it uploads only what is missing."
    return kind(f"{repository} did not take {file_name}", remedy, excerpt=shown)
