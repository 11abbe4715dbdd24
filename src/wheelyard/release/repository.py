"""A package index that releases go to."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wheelyard.base import child_env, excerpt, files, index, process, secrets
from wheelyard.base.errors import ConfigError, WheelyardError, suggest
from wheelyard.config import releases
from wheelyard.run.context import Context
from wheelyard.toolchains.pinned import pypi

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_CREDENTIALS = "Set TWINE_USERNAME and TWINE_PASSWORD, or use keyring, .pypirc or trusted publishing."


class PassingFault(WheelyardError):
    """An upload failed in a way that may not last, and may even have arrived."""


@dataclass(frozen=True)
class Repository:
    name: str
    settings: releases.RepositorySettings
    index_url: str

    @classmethod
    def chosen(cls, context: Context) -> Repository:
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        name, declared = context.options.repository, context.config.repositories
        if name not in declared and name not in releases.BUILT_IN_REPOSITORIES:
            raise ConfigError(
                f'--repository: unknown repository "{name}"',
                suggest(name, [*declared, *releases.BUILT_IN_REPOSITORIES]),
            )
        settings = declared.get(name, releases.RepositorySettings())
        built_in = {"pypi": PYPI_SIMPLE_ENDPOINT, "testpypi": PYPI_SIMPLE_ENDPOINT.replace("//", "//test.")}
        url = settings.index_url or (None if settings.upload_url else built_in.get(name))
        if not url:
            raise ConfigError(
                f"{context.project.where(f'repositories.{name}')}: `index-url` is missing",
                "Add its simple index.",
            )
        return cls(name, settings, url)

    @property
    def public(self) -> bool:
        return self.name in releases.BUILT_IN_REPOSITORIES and not self.settings.upload_url

    @property
    def _auth(self) -> tuple[str, str] | None:
        password = os.environ.get(self.settings.index_password_variable or "")
        if password:
            secrets.declare(password)
        return (self.settings.index_username, password) if password else None

    def listing(self, distributions: set[str]) -> dict[str, DistributionPackage]:
        return {
            item.filename: item
            for name in distributions
            for item in index.packages(self.index_url, name, self._auth)
        }

    def download(self, package: DistributionPackage, folder: Path) -> Path:
        index.download(self.index_url, package, folder / package.filename, self._auth)
        return folder / package.filename

    def sha256(self, package: DistributionPackage) -> str:
        if stated := package.digests.get("sha256"):
            return stated
        with process.scratch() as scratch:
            return files.sha256(self.download(package, scratch))

    def _twine_environment(self) -> dict[str, str]:
        """twine reads `.pypirc` only for a repository that it is given by name."""
        parser = configparser.RawConfigParser()
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(Path.home() / ".pypirc", "utf-8")
        for section in parser.sections():
            secrets.declare(parser.get(section, "password", fallback=""))
        url = self.settings.upload_url
        by_name = not url or parser.get(self.name, "repository", fallback="").rstrip("/") == url.rstrip("/")
        env = child_env.upload()
        return (
            env
            | {"COLUMNS": "300"}
            | ({"TWINE_REPOSITORY": self.name} if by_name else {"TWINE_REPOSITORY_URL": url or ""})
        )

    def upload(self, path: Path, pins: dict[str, str]) -> None:
        command = [
            *pypi.install("twine", pins).module("twine"),
            "--no-color",
            "upload",
            "--non-interactive",
            "--disable-progress-bar",
        ]
        result = process.run([*command, path], env=self._twine_environment(), check=False)
        if not result.code:
            return
        shown, status = (
            excerpt.tail(result.output.splitlines(), 4),
            re.search(r"HTTPError: (\d{3})", result.output),
        )
        if (status and status[1] in ("401", "403")) or re.search(
            "NonInteractive|TrustedPublishing", result.output
        ):
            raise WheelyardError(
                f"{self.name} refused the credentials, or none were given", _CREDENTIALS, excerpt=shown
            )
        if "InvalidConfiguration" in result.output:
            raise WheelyardError(
                f"twine does not know {self.name}", "Set `upload-url`, or add it to .pypirc.", excerpt=shown
            )
        passing = not status or status[1] in ("408", "429") or status[1] >= "500"
        remedy = "Run the same command again: it uploads only what is missing."
        raise (PassingFault if passing else WheelyardError)(
            f"{self.name} did not take {path.name}", remedy, excerpt=shown
        )
