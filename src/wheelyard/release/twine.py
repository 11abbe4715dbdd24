"""Uploading through twine, signing through pypi-attestations, and explaining why an upload failed."""

from __future__ import annotations

import configparser
import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from bs4 import BeautifulSoup

from wheelyard.base import certificates, child_env, errors, process, secrets
from wheelyard.base.errors import WheelyardError
from wheelyard.toolchains.pinned import pypi

_TOKEN_USER = "__token__"
_UPLOAD = ("--no-color", "upload", "--non-interactive", "--disable-progress-bar", "--verbose")
"""twine's arguments for an upload. Without `--verbose`, twine does not show the index's reply."""
_WIDE = {"COLUMNS": "1000"}  # so that twine does not wrap the index's reply
_AGAIN = "run the same command again: it uploads only what is missing."
_NEW_VERSION = "Release a new version, such as a .post1."
_LOGIN = "Set TWINE_USERNAME and TWINE_PASSWORD, or use keyring, .pypirc or trusted publishing."
# Remedies by the pattern of PyPI's reason for a refusal, which other indexes may share. The first match decides.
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
# twine does not show the status of the token service's reply. An error page is not JSON, as a refusal is.
_TOKEN_SERVICE_IS_DOWN = re.compile(
    r"token-minting request returned invalid JSON|OIDC token request failed \(code=5"
)
_MOST_LINES = 6


class TransientError(WheelyardError):
    """An upload failed in a way that may be temporary. The file may even have arrived."""


def has_only_an_identity(repository: str) -> bool:
    """Return whether twine has no password for a repository, but can offer the CI job's identity instead."""
    env, pypirc = child_env.upload(), read_pypirc()
    sections = (repository, "server-login")
    has_password = "TWINE_PASSWORD" in env or any(pypirc.has_option(name, "password") for name in sections)
    is_token_user = env.get("TWINE_USERNAME", _TOKEN_USER) == _TOKEN_USER
    return bool(child_env.ci_identity()) and is_token_user and not has_password


def attest(paths: Sequence[Path], pins: Mapping[str, str]) -> None:
    """Sign files with the CI job's identity. Each attestation goes beside its file, where `upload` finds it."""
    signer = pypi.install("attestations", pins).module("pypi_attestations")
    process.run(
        [*signer, "sign", *paths],
        what="nothing is uploaded: signing the attestations",
        remedy="Run it again once Sigstore can be reached, or pass --no-attestations.",
        env=child_env.attesting() | certificates.variables(),
    )


def upload(path: Path, repository: str, upload_url: str | None, pins: Mapping[str, str]) -> None:
    """Upload one file, with its attestation if it has one. Without `upload_url`, twine looks the repository up."""
    command = [*pypi.install("twine", pins).module("twine"), *_UPLOAD, path]
    attestation = path.with_name(f"{path.name}.publish.attestation")
    if attestation.is_file():
        command += [attestation, "--attestations"]
    result = process.run(command, env=_environment(repository, upload_url), check=False)
    if result.code:
        raise upload_error(repository, path.name, result.output)


def _environment(repository: str, upload_url: str | None) -> dict[str, str]:
    """Return twine's environment. twine reads `.pypirc` only for a repository given by name, so a name is preferred."""
    env = child_env.upload() | certificates.variables() | _WIDE
    in_pypirc = read_pypirc().get(repository, "repository", fallback="")
    if upload_url and in_pypirc.rstrip("/") != upload_url.rstrip("/"):
        return env | {"TWINE_REPOSITORY_URL": upload_url}
    return env | {"TWINE_REPOSITORY": repository}


def read_pypirc() -> configparser.RawConfigParser:
    """Return the user's `.pypirc`, and register its passwords as secrets to redact."""
    pypirc = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, UnicodeError):
        pypirc.read(Path.home() / ".pypirc", "utf-8")
    for section in pypirc.sections():
        secrets.declare(pypirc.get(section, "password", fallback=""))
    return pypirc


def upload_error(repository: str, file_name: str, twine_output: str) -> WheelyardError:
    """Return the error for a failed upload, with the index's own reason and a remedy that fits it."""
    output = _COLOUR.sub("", twine_output)
    reply = _REPLY.search(output)
    status = int(reply[2]) if reply else None
    reason = _readable(reply[1]) if reply else _last_error(output)
    message = f"{repository} did not take {file_name}"
    if (status and (status in (408, 429) or status >= 500)) or _TOKEN_SERVICE_IS_DOWN.search(reason):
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
    """Return an HTTP reply's status line and body as plain text, without the lines that error pages repeat."""
    page = BeautifulSoup(re.sub(r"(?m)^INFO ", "", reply), "html.parser")
    lines: list[str] = []
    for line in map(str.strip, page.get_text("\n").splitlines()):
        if not any(line in earlier for earlier in ["", *lines]):
            lines.append(line)
    return errors.last_lines(lines[:_MOST_LINES])


def _last_error(output: str) -> str:
    """Return twine's own error message, or else the end of its traceback."""
    _, found, error = output.rpartition("\nERROR ")
    lines = [line.strip() for line in (error if found else output).splitlines()]
    return errors.last_lines(lines, _MOST_LINES)
