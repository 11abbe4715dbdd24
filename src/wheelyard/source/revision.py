"""The commit that is being built, and the CI run that builds it."""

from __future__ import annotations

import datetime
import fnmatch
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from wheelyard.base import files, secrets
from wheelyard.config.releases import ManifestSettings
from wheelyard.source import git

_AZURE_EVENTS = {"PullRequest": "pull_request", "Schedule": "schedule", "Manual": "workflow_dispatch"}


@dataclass(frozen=True)
class Event:
    """What started the run, in GitHub's words on any service."""

    service: Literal["github", "azure", ""] = ""
    name: str = "local"
    run_number: int = 0
    ref: str = ""
    """The full name of the branch or tag. For a pull request, of the branch that it targets."""
    pull_request: str = ""
    head: str = ""
    labels: tuple[str, ...] = ()

    @property
    def pre_commit(self) -> bool:
        return bool(self.pull_request) or self.name == "merge_group"


def event() -> Event:
    env = os.environ
    if env.get("GITHUB_ACTIONS"):
        payload = files.read_state(Path(env.get("GITHUB_EVENT_PATH", "")))
        pull: dict[str, Any] = payload.get("pull_request") or {}
        target = env.get("GITHUB_BASE_REF") or (payload.get("merge_group") or {}).get("base_ref")
        return Event(
            "github",
            env.get("GITHUB_EVENT_NAME", "push"),
            _number(env.get("GITHUB_RUN_NUMBER", "")),
            _full_name(target) if target else env.get("GITHUB_REF", ""),
            str(pull.get("number", "")),
            pull.get("head", {}).get("sha", ""),
            tuple(label["name"] for label in pull.get("labels", ())),
        )
    if env.get("TF_BUILD"):
        return Event(
            "azure",
            _AZURE_EVENTS.get(env.get("BUILD_REASON", ""), "push"),
            _number(env.get("BUILD_BUILDID", "")),
            _full_name(env.get("SYSTEM_PULLREQUEST_TARGETBRANCH") or env.get("BUILD_SOURCEBRANCH", "")),
            env.get("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER")
            or env.get("SYSTEM_PULLREQUEST_PULLREQUESTID", ""),
            env.get("SYSTEM_PULLREQUEST_SOURCECOMMITID", ""),
        )
    return Event()


def _number(text: str) -> int:
    return int(text) if text.isdigit() else 0


def _full_name(ref: str) -> str:
    return ref if ref.startswith("refs/") or not ref else f"refs/heads/{ref}"


@dataclass(frozen=True)
class Revision:
    sha: str
    time: datetime.datetime
    branch: str
    """The branch, or else the tag, or else `detached`."""

    def dev_tag(self, settings: ManifestSettings) -> str:
        released = any(fnmatch.fnmatchcase(self.branch, pattern) for pattern in settings.release_branches)
        return "" if released else f"dev{self.time:%Y%m%d}"

    def build_number(self, version: str, run_number: int, settings: ManifestSettings) -> str:
        release = [*re.findall(r"\d+", re.split(r"[^\d.]", version.rpartition("!")[2])[0]), "0", "0", "0"][:3]
        branch = [] if self.branch in settings.main_branches else [self.branch]
        return "-".join([".".join(release), str(run_number), self.sha[:11], *branch])


def read(folder: Path, ref: str = "") -> Revision | None:
    """The checked-out commit. CI services check out no branch, so they name it in `ref`."""
    answer = git.ask(folder, "log", "-1", "--no-show-signature", "--format=%H %ct")
    if not answer:
        return None
    sha, seconds = answer.split()
    name = (
        ref
        or git.ask(folder, "symbolic-ref", "--quiet", "HEAD")
        or git.ask(folder, "describe", "--tags", "--exact-match")
    )
    time = datetime.datetime.fromtimestamp(int(seconds), datetime.UTC)
    return Revision(sha, time, re.sub("^refs/(heads|tags)/", "", name) or "detached")


def remote(folder: Path) -> str:
    """The address of `origin`, or of the first remote, without its credentials."""
    names = git.ask(folder, "remote").split()
    name = "origin" if "origin" in names else next(iter(names), "")
    address = git.ask(folder, "config", f"remote.{name}.url")
    return re.sub(r"^[^/@:]+:[^/@]*@", "", secrets.without_credentials(address))
