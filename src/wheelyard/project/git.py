"""Running git, and reading a repository's commit, remote, tags and files."""

from __future__ import annotations

import datetime
import fnmatch
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import child_env, files, process, secrets
from wheelyard.project import source_files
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
    """Return the checked-out commit, if any. `ref` names its branch or tag in CI, where HEAD is detached."""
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


@dataclass(frozen=True, kw_only=True)
class Repository:
    """A snapshot of the HEAD, references and index of a checkout or submodule. Paths are relative to `folder`."""

    folder: Path
    commit: str
    """HEAD's hash, which is empty before the first commit."""
    branch: str
    """The reference that HEAD names, which is empty if HEAD is detached."""
    references: list[str]
    """The branches, tags and other references, each as `HASH NAME`."""
    shallow: str
    """The commits at which a shallow clone's history ends."""
    index: dict[str, tuple[str, str]]
    """The mode and hash of each tracked path."""
    outside_sparse_checkout: set[str]
    committed: dict[str, str]
    """The description (see `source_files`) of each path in HEAD."""

    @classmethod
    def read(cls, folder: Path, late_tags: Collection[str] = ()) -> Repository:
        """Read the repository in a folder, leaving out `late_tags` as if they had not been pushed yet."""
        index, skipped = {}, set()
        for line in listing(folder, "ls-files", "-z", "-t", "--stage"):
            head, _, name = line.partition("\t")
            status, mode, object_id, _ = head.split()
            index[name] = (mode, object_id)
            if status == "S":
                skipped.add(name)
        commit = ask(folder, "rev-parse", "--verify", "--quiet", "HEAD")
        committed = {}
        for line in listing(folder, "ls-tree", "-z", "-r", commit) if commit else ():
            head, _, name = line.partition("\t")
            mode, _, object_id = head.split()
            committed[name] = source_files.describe_git_entry(mode, object_id)
        late = {f"refs/tags/{name}" for name in late_tags}
        references = ask(folder, "for-each-ref", "--format=%(objectname) %(refname)").splitlines()
        shallow = folder / ask(folder, "rev-parse", "--git-path", "shallow")
        return cls(
            folder=folder,
            commit=commit,
            branch=ask(folder, "symbolic-ref", "--quiet", "HEAD"),
            references=[line for line in references if line.partition(" ")[2] not in late],
            shallow=shallow.read_text("ascii") if shallow.is_file() else "",
            index=index,
            outside_sparse_checkout=skipped,
            committed=committed,
        )

    @property
    def tags(self) -> list[str]:
        return [line for line in self.references if " refs/tags/" in line]

    def tracked(self, name: str) -> str:
        """Return the description of a path in the index, or an empty string if the path is untracked."""
        return source_files.describe_git_entry(*self.index[name]) if name in self.index else ""

    def untracked(self, within: str) -> list[str]:
        """List the files at or under a path that git neither tracks nor ignores, except in nested repositories."""
        pathspec = f":(literal){within}" if within else "."
        listed = listing(self.folder, "ls-files", "-z", "--others", "--exclude-standard", "--", pathspec)
        return [name for name in listed if not name.endswith("/")]

    def index_entries(self, names: Collection[str]) -> bytes:
        """Return the index entries of some paths, as input for `git update-index -z --index-info`."""
        return null_separated(
            "{} {}\t{}".format(*self.index[name], name) for name in names if name in self.index
        )

    def as_git_would_store(self, names: Collection[str]) -> dict[str, str]:
        """Describe files as `git add` would store them, after its line-ending rules and filters.

        git is given an index of its own, with no file times in it, so it reads every file and changes nothing.
        """
        if not names:
            return {}
        with process.scratch() as scratch:
            off = ("core.safecrlf", "core.splitIndex", "core.fsmonitor", "core.ignoreStat")
            env = with_settings(child_env.git(), dict.fromkeys(off, "false"))
            env["GIT_INDEX_FILE"] = str(scratch / "index")

            def run_git(*arguments: str, stdin: bytes = b"") -> bytes:
                return run(self.folder, *arguments, stdin=stdin, env=env).stdout

            run_git("update-index", "-z", "--index-info", stdin=self.index_entries(names))
            run_git("update-index", "-z", "--add", "--info-only", "--stdin", stdin=null_separated(names))
            lines = os.fsdecode(run_git("ls-files", "-z", "--stage")).split("\0")[:-1]
        entries = (line.partition("\t") for line in lines)
        return {name: source_files.describe_git_entry(*head.split()[:2]) for head, _, name in entries}

    def unlike_a_checkout(self, names: Collection[str]) -> list[str]:
        """List the tracked files whose bytes differ from what git would check out."""
        if not names:
            return []
        with process.scratch() as scratch:
            arguments = ["checkout-index", "-z", "--stdin", f"--prefix={scratch.as_posix()}/"]
            run(self.folder, *arguments, stdin=null_separated(names))
            return [
                name
                for name in names
                if source_files.blob(scratch / name) != source_files.blob(self.folder / name)
            ]
