"""TODO."""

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

# WAS Questions for git.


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
    """git's answer, or nothing if it has none."""
    if not shutil.which("git"):
        return ""
    result = run(folder, *arguments, check=False)
    return "" if result.code else result.text


def listing(folder: Path, *arguments: str) -> list[str]:
    """The entries that a command prints with `-z`."""
    return os.fsdecode(run(folder, *arguments).stdout).split("\0")[:-1]


def null_separated(lines: Iterable[str]) -> bytes:
    """Encode the input of a command that reads it with `-z`."""
    return os.fsencode("".join(f"{line}\0" for line in lines))


def with_settings(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Add settings to an environment, as `git -c` would."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **added}


def top(folder: Path) -> Path | None:
    """The top of the checkout that holds a folder."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


# WAS The commit that is being built.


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


def read_revision(folder: Path, ref: str = "") -> Revision | None:
    """The checked-out commit. CI services check out no branch, so they name it in `ref`."""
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
    """The address of `origin`, or of the first remote, without its credentials."""
    names = ask(folder, "remote").split()
    name = "origin" if "origin" in names else next(iter(names), "")
    address = ask(folder, "config", f"remote.{name}.url")
    return re.sub(r"^[^/@:]+:[^/@]*@", "", secrets.without_credentials(address))


# WAS Tags that were pushed during a CI run. Its later jobs fetch them, and would then build another version.


TAGS_VARIABLE = "WHEELYARD_CI_TAGS"
"""What `describe` gave in the run's first job."""


def describe_tags(checkout: Path) -> str:
    """The checkout's tags, briefly enough for a variable however many they are."""
    return " ".join(map(_mark, _all(checkout))) or "none"


def late_tags(checkout: Path) -> list[str]:
    """Those that the first job did not see, and that this one must pass over."""
    seen = set(os.environ.get(TAGS_VARIABLE, "").split())
    return [name for name in _all(checkout) if _mark(name) not in seen] if seen else []


def _all(checkout: Path) -> list[str]:
    return ask(checkout, "tag", "--list").splitlines()


def _mark(name: str) -> str:
    return files.digest(name)[:6]
