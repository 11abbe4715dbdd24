"""The commit that is being built."""

from __future__ import annotations

import datetime
import fnmatch
import re
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import secrets
from wheelyard.config.releases import ManifestSettings
from wheelyard.source import git


@dataclass(frozen=True)
class Revision:
    """A commit."""

    sha: str
    time: datetime.datetime
    branch: str
    """The branch, or else the tag, or else `detached`."""

    def dev_tag(self, settings: ManifestSettings) -> str:
        """`dev` and the commit's date, except on a release branch."""
        released = any(fnmatch.fnmatchcase(self.branch, pattern) for pattern in settings.release_branches)
        return "" if released else f"dev{self.time:%Y%m%d}"

    def build_number(self, version: str, run_number: int, settings: ManifestSettings) -> str:
        """As in `1.2.0-77-0123456789a`, with the branch at the end unless it is a main one."""
        without_epoch = version.rpartition("!")[2]
        release = re.split(r"[^\d.]", without_epoch)[0]
        major_minor_patch = [*re.findall(r"\d+", release), "0", "0", "0"][:3]
        parts = [".".join(major_minor_patch), str(run_number), self.sha[:11]]
        if self.branch not in settings.main_branches:
            parts.append(self.branch)
        return "-".join(parts)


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
