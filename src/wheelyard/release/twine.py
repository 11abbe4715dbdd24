"""TODO."""

from __future__ import annotations

import configparser
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bs4 import BeautifulSoup

from wheelyard.base import child_env, excerpt, process, secrets, web
from wheelyard.base.errors import WheelyardError
from wheelyard.toolchains.pinned import pypi

# WAS Uploading through twine, and signing through pypi-attestations.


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
            env=child_env.attesting() | web.certificate_variables(),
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
        env = child_env.upload() | web.certificate_variables() | _WIDE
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


# WAS What a failed upload means: the index's own reason, and a remedy that fits it.


_AGAIN = "run the same command again: it uploads only what is missing."
_NEW_VERSION = "Release a new version, such as a .post1."
_LOGIN = "Set TWINE_USERNAME and TWINE_PASSWORD, or use keyring, .pypirc or trusted publishing."
# The reasons are PyPI's, and those that other indexes share with it. The first to match decides.
_REMEDIES = {
    "invalid-publisher": (
        "Add a trusted publisher on the index, with this repository, this workflow's file name "
        "and the environment `{repository}`. For a new project, add a pending one."
    ),
    "invalid-pending-publisher": "The project exists by now, so add the trusted publisher in its own settings.",
    "OIDC token permissions": "Give the job `id-token: write`, or set TWINE_PASSWORD.",
    "Non-user identities cannot create": (
        f"Add a pending trusted publisher with exactly this project's name, and {_AGAIN}"
    ),
    "isn't allowed to upload to project|not valid for project": (
        f"Use a token or a trusted publisher that covers this project, and {_AGAIN}"
    ),
    "File too large|Too Large": f"Ask the index for a higher file size limit, and {_AGAIN}",
    "Project size too large": f"Delete old releases or ask the index for more room, and {_AGAIN}",
    "releases older than": _NEW_VERSION,
    "already exists?|previously (been )?used|Only one sdist": f"A file's name cannot be used twice. {_NEW_VERSION}",
    "[Aa]ttestation": "To release without attestations, pass --no-attestations.",
    "unsupported platform tag": "Give the backend a `platform` that the index takes, or release it elsewhere.",
    "name .* (isn't allowed|is too similar)": "Choose another name for the distribution.",
    "verified primary email|two.factor": f"Complete the account's settings on the index, and {_AGAIN}",
}
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_REPLY = re.compile(r"(?ms)^INFO +Response from \S+ *$(.*)^ERROR +HTTPError: (\d{3})")
_MOST_LINES = 6


class TransientError(WheelyardError):
    """An upload failed in a way that may not last, and may even have arrived."""


def upload_error(repository: str, file_name: str, twine_output: str) -> WheelyardError:
    output = _COLOUR.sub("", twine_output)
    reply = _REPLY.search(output)
    status = int(reply[2]) if reply else None
    reason = _readable(reply[1]) if reply else _last_error(output)
    message = f"{repository} did not take {file_name}"
    if status and (status in (408, 429) or status >= 500):
        return TransientError(message, _AGAIN.capitalize(), excerpt=reason)
    for pattern, remedy in _REMEDIES.items():
        if re.search(pattern, reason) and (reply or "TrustedPublishing" in reason):
            return WheelyardError(message, remedy.format(repository=repository), excerpt=reason)
    if status in (401, 403) or re.search("NonInteractive|TrustedPublishing", reason):
        return WheelyardError(
            f"{repository} refused the credentials, or none were given", _LOGIN, excerpt=reason
        )
    if "InvalidConfiguration" in reason:
        remedy = f"Set `repositories.{repository}.upload-url`, or add it to .pypirc."
        return WheelyardError(f"twine does not know {repository}", remedy, excerpt=reason)
    if status or "InvalidDistribution" in reason:
        return WheelyardError(message, f"Correct what it names, and {_AGAIN}", excerpt=reason)
    return TransientError(message, _AGAIN.capitalize(), excerpt=reason)


def _readable(reply: str) -> str:
    """The status line and the body, which is often a page that says its reason three times."""
    page = BeautifulSoup(re.sub(r"(?m)^INFO ", "", reply), "html.parser")
    lines: list[str] = []
    for line in map(str.strip, page.get_text("\n").splitlines()):
        if not any(line in earlier for earlier in ["", *lines]):
            lines.append(line)
    return excerpt.tail(lines[:_MOST_LINES])


def _last_error(output: str) -> str:
    """twine's own error, or else the end of its traceback."""
    _, found, error = output.rpartition("\nERROR ")
    lines = [line.strip() for line in (error if found else output).splitlines()]
    return excerpt.tail(lines, _MOST_LINES)
