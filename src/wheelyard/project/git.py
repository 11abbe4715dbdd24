"""Run git, and read a checkout's commit, remote and tags."""

from __future__ import annotations

import datetime
import fnmatch
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import child_env, files, process, secrets
from wheelyard.project.config import ManifestSettings

TAGS_VARIABLE = "WHEELYARD_CI_TAGS"
"""The variable in which a CI run's first job hands the result of `describe_tags` to the later jobs."""


@dataclass(frozen=True)
class Revision:
    """The commit that is being built."""

    sha: str
    time: datetime.datetime
    branch: str
    """The name of the commit's branch, or else of its tag, or else `detached`."""

    def dev_tag(self, settings: ManifestSettings) -> str:
        """Return `dev` and the commit's date, or an empty string on a release branch."""
        released = any(fnmatch.fnmatchcase(self.branch, pattern) for pattern in settings.release_branches)
        return "" if released else f"dev{self.time:%Y%m%d}"

    def build_number(self, version: str, run_number: int, settings: ManifestSettings) -> str:
        """Return a number such as `1.2.0-77-0123456789a`, followed by the branch unless it is a main branch."""
        without_epoch = version.rpartition("!")[2]
        release = re.split(r"[^\d.]", without_epoch)[0]
        major_minor_patch = [*re.findall(r"\d+", release), "0", "0", "0"][:3]
        parts = [".".join(major_minor_patch), str(run_number), self.sha[:11]]
        if self.branch not in settings.main_branches:
            parts.append(self.branch)
        return "-".join(parts)


def run(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    check: bool = True,
    env: Mapping[str, str] | None = None,
) -> process.Result:
    return process.run(
        ["git", *arguments],
        what=f"`git {arguments[0]}`",
        cwd=folder,
        env=env or child_env.git(),
        stdin=stdin,
        capture=True,
        check=check,
    )


def ask(folder: Path, *arguments: str) -> str:
    """Return the output of a git command, or an empty string if git fails or is not installed."""
    if not shutil.which("git"):
        return ""
    result = run(folder, *arguments, check=False)
    return "" if result.code else result.text


def listing(folder: Path, *arguments: str) -> list[str]:
    """Return the entries that a git command prints with `-z`."""
    return os.fsdecode(run(folder, *arguments).stdout).split("\0")[:-1]


def null_separated(lines: Iterable[str]) -> bytes:
    """Encode lines as the input of a git command that has `-z`."""
    return os.fsencode("".join(f"{line}\0" for line in lines))


def with_settings(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Add settings to an environment, as `git -c` would."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **added}


def top(folder: Path) -> Path | None:
    """Return the top folder of the checkout that holds a folder."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def read_revision(folder: Path, ref: str = "") -> Revision | None:
    """Return the checked-out commit. CI services check out no branch, so `ref` names it there."""
    answer = ask(folder, "log", "-1", "--no-show-signature", "--format=%H %ct")
    if not answer:
        return None
    sha, seconds = answer.split()
    name = (
        ref
        or ask(folder, "symbolic-ref", "--quiet", "HEAD")
        or ask(folder, "describe", "--tags", "--exact-match")
    )
    time = datetime.datetime.fromtimestamp(int(seconds), datetime.UTC)
    return Revision(sha, time, re.sub("^refs/(heads|tags)/", "", name) or "detached")


def remote_url(folder: Path) -> str:
    """Return the URL of `origin`, or of the first remote, without its credentials."""
    names = ask(folder, "remote").split()
    name = "origin" if "origin" in names else next(iter(names), "")
    address = ask(folder, "config", f"remote.{name}.url")
    return re.sub(r"^[^/@:]+:[^/@]*@", "", secrets.without_credentials(address))


def describe_tags(checkout: Path) -> str:
    """Return a short hash of each of the checkout's tags, so that very many fit in one variable."""
    return " ".join(map(_short_hash, _tags(checkout))) or "none"


def late_tags(checkout: Path) -> list[str]:
    """Return the tags that were pushed after the CI run's first job.

    Later jobs fetch these tags, and would build another version if they did not ignore them.
    """
    seen = set(os.environ.get(TAGS_VARIABLE, "").split())
    return [name for name in _tags(checkout) if _short_hash(name) not in seen] if seen else []


def _tags(checkout: Path) -> list[str]:
    return ask(checkout, "tag", "--list").splitlines()


def _short_hash(name: str) -> str:
    return files.digest(name)[:6]
