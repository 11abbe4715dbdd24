"""Attaching a release's files to a GitHub release, through GitHub's REST API.

A new release stays a draft until it has every file, since a repository can make published releases immutable.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import requests

from wheelyard.base import archives, files, process, secrets, terminal, web
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.records.record import Artifact, WheelRecord
from wheelyard.records.run import Run
from wheelyard.release import contents, gate
from wheelyard.release.contents import RefusalError, Release

CHECKSUMS = "SHA256SUMS"
_VARIABLES = ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN")
_UPLOAD_SECONDS = 1800
_MARK = "wheelyard is attaching the files."
"""The text of a draft that wheelyard made, and so may publish. A maintainer's own draft stays a draft."""


def tag_of(run: Run, release: Release) -> str:
    tags = contents.release_tags(run, run.source(), gate.release_name(run, release.status))
    if len(tags) != 1 or run.options.nightly:
        raise RefusalError(
            "a GitHub release needs exactly one release tag", "Tag the commit, and drop any --nightly."
        )
    return next(iter(tags))


def pack_symbols(run: Run, records: Iterable[WheelRecord]) -> list[Artifact]:
    """Pack each wheel's symbols as one archive in the wheelhouse, since a release has no folders."""
    wheelhouse = run.workspace.wheelhouse
    packed = []
    for wheel, symbols in {record.wheel: record.symbols for record in records if record.symbols}.items():
        name = f"packed-symbols/{wheel.name.removesuffix('.whl')}.symbols.tar.gz"
        archives.pack(wheelhouse, wheelhouse / name, "", [item.name for item in symbols])
        packed.append(Artifact.of(wheelhouse / name, name))
    return packed


def attach(run: Run, tag: str, artifacts: Sequence[Artifact]) -> list[str]:
    """Make the tag's release have the files and their checksums, and return the names of those that it lacked."""
    with process.scratch() as private, terminal.activity("GitHub"), web.session() as session:
        paths = _copy(run.workspace.wheelhouse, artifacts, private)
        api = _Api(session)
        release = next((item for item in api.pages("releases") if item["tag_name"] == tag), None)
        if not release:
            version = contents.name_and_version(artifacts[0].name)[1]
            draft = {"tag_name": tag, "draft": True, "prerelease": version.is_prerelease, "body": _MARK}
            release = api.call("POST", "releases", json=draft).json()
        missing = _missing(api, release, paths)
        for path in missing:
            terminal.step(f"attaching {path.name}")
            api.upload(release, path)
        if release["draft"] and release["body"] == _MARK:
            api.call("PATCH", f"releases/{release['id']}", json={"draft": False, "body": ""})
        return [path.name for path in missing]


def _copy(wheelhouse: Path, artifacts: Sequence[Artifact], folder: Path) -> list[Path]:
    """Copy the files, so that what is hashed is what is sent, and write their checksums beside them."""
    hashes = {posixpath.basename(artifact.name): artifact.sha256 for artifact in artifacts}
    for artifact in artifacts:
        path = folder / posixpath.basename(artifact.name)
        files.copy(wheelhouse / artifact.name, path)
        if files.sha256(path) != artifact.sha256:
            raise RefusalError(f"{artifact.name} changed just now", "Build it again.")
    files.write_text(
        folder / CHECKSUMS, "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items()))
    )
    return [folder / name for name in (*hashes, CHECKSUMS)]


def _missing(api: _Api, release: dict[str, Any], paths: Sequence[Path]) -> list[Path]:
    """Return the files that a release lacks. Raise if it has other bytes under one of their names."""
    # GitHub changes some characters of a name, such as a local version's `+`, but keeps the label.
    assets = {item["label"] or item["name"]: item for item in api.pages(f"releases/{release['id']}/assets")}
    whole = {name: item for name, item in assets.items() if item["state"] == "uploaded"}
    clashes = [
        path.name
        for path in paths
        if path.name in whole and whole[path.name]["digest"] != f"sha256:{files.sha256(path)}"
    ]
    if clashes:
        raise RefusalError(
            "the GitHub release has other bytes under these names", "Delete them there.", clashes
        )
    missing = [path for path in paths if path.name not in whole]
    for path in missing:
        if path.name in assets:  # an upload that broke off
            api.call("DELETE", f"releases/assets/{assets[path.name]['id']}")
    return missing


class _Api:
    """The API of the repository that the workflow's variables name."""

    def __init__(self, session: requests.Session) -> None:
        if unset := [name for name in _VARIABLES if not os.environ.get(name)]:
            raise ConfigError(
                f"{', '.join(unset)} must be set", "Set `ci.github-release`, and let the workflow run this."
            )
        address, repository, token = (os.environ[name] for name in _VARIABLES)
        secrets.declare(token)
        self._base = f"{address}/repos/{repository}"
        self._session = session
        session.auth = _Bearer(token)
        session.headers["Accept"] = "application/vnd.github+json"

    def call(self, method: str, path: str, **keywords: Any) -> requests.Response:
        address = path if "://" in path else f"{self._base}/{path}"
        try:
            reply = self._session.request(method, address, **{"timeout": web.TIMEOUT_SECONDS, **keywords})
        except requests.RequestException as error:
            raise WheelyardError(f"cannot reach GitHub: {error}", "Run the job again.") from None
        if not reply.ok:
            raise WheelyardError(
                f"GitHub answered {reply.status_code} {reply.reason} to {method} {address}",
                "The job needs `contents: write`, and an immutable release takes no more files. Otherwise run it again.",
                excerpt=reply.text[:300],
            )
        return reply

    def pages(self, path: str) -> Iterator[dict[str, Any]]:
        address = f"{path}?per_page=100"
        while address:
            reply = self.call("GET", address)
            yield from reply.json()
            address = reply.links.get("next", {}).get("url", "")

    def upload(self, release: dict[str, Any], path: Path) -> None:
        with path.open("rb") as file:
            self.call(
                "POST",
                release["upload_url"].partition("{")[0],
                params={"name": path.name, "label": path.name},
                data=file,
                headers={"Content-Type": "application/octet-stream"},
                timeout=_UPLOAD_SECONDS,
            )


class _Bearer(requests.auth.AuthBase):
    """A token as a session's `auth`, which unlike a header is not replaced by a login from .netrc."""

    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request
