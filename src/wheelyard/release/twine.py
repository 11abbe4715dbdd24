"""Uploading through twine, and signing through pypi-attestations."""

from __future__ import annotations

import configparser
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import certificates, child_env, process, secrets
from wheelyard.release.refusals import upload_error
from wheelyard.toolchains.pinned import pypi

_TOKEN_USER = "__token__"
_UPLOAD = ("--no-color", "upload", "--non-interactive", "--disable-progress-bar", "--verbose")
"""Only with `--verbose` does twine show the index's reply."""
_WIDE = {"COLUMNS": "1000"}  # so that it does not wrap that reply


@dataclass(frozen=True)
class Twine:
    """The way to one repository."""

    repository: str
    upload_url: str | None
    pins: Mapping[str, str]

    def has_only_an_identity(self) -> bool:
        """Whether it has no login, and a CI job's identity that it can offer in place of one."""
        env, pypirc = child_env.upload(), read_pypirc()
        sections = (self.repository, "server-login")
        has_password = "TWINE_PASSWORD" in env or any(
            pypirc.has_option(name, "password") for name in sections
        )
        is_token_user = env.get("TWINE_USERNAME", _TOKEN_USER) == _TOKEN_USER
        return bool(child_env.ci_identity()) and is_token_user and not has_password

    def attest(self, paths: Sequence[Path]) -> None:
        """Sign with the job's identity. Each attestation goes beside its file, where `upload` looks for it."""
        signer = pypi.install("attestations", self.pins).module("pypi_attestations")
        process.run(
            [*signer, "sign", *paths],
            what="nothing is uploaded: signing the attestations",
            remedy="Run it again once Sigstore can be reached, or pass --no-attestations.",
            env=child_env.attesting() | certificates.variables(),
        )

    def upload(self, path: Path) -> None:
        command = [*pypi.install("twine", self.pins).module("twine"), *_UPLOAD, path]
        attestation = path.with_name(f"{path.name}.publish.attestation")
        if attestation.is_file():
            command += [attestation, "--attestations"]
        result = process.run(command, env=self._environment(), check=False)
        if result.code:
            raise upload_error(self.repository, path.name, result.output)

    def _environment(self) -> dict[str, str]:
        """twine reads `.pypirc` only for a repository that it is given by name."""
        env = child_env.upload() | certificates.variables() | _WIDE
        in_pypirc = read_pypirc().get(self.repository, "repository", fallback="")
        if self.upload_url and in_pypirc.rstrip("/") != self.upload_url.rstrip("/"):
            return env | {"TWINE_REPOSITORY_URL": self.upload_url}
        return env | {"TWINE_REPOSITORY": self.repository}


def read_pypirc() -> configparser.RawConfigParser:
    """Its passwords are secrets from then on."""
    pypirc = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, UnicodeError):
        pypirc.read(Path.home() / ".pypirc", "utf-8")
    for section in pypirc.sections():
        secrets.declare(pypirc.get(section, "password", fallback=""))
    return pypirc
