"""Read the state of one git repository, and ask git how it would store or check out files."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import child_env, process
from wheelyard.project import git, source_files


@dataclass(frozen=True, kw_only=True)
class Repository:
    """A checkout's or a submodule's repository as it was when the run began. Paths are relative to `folder`."""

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
        for line in git.listing(folder, "ls-files", "-z", "-t", "--stage"):
            head, _, name = line.partition("\t")
            status, mode, object_id, _ = head.split()
            index[name] = (mode, object_id)
            if status == "S":
                skipped.add(name)
        commit = git.ask(folder, "rev-parse", "--verify", "--quiet", "HEAD")
        committed = {}
        for line in git.listing(folder, "ls-tree", "-z", "-r", commit) if commit else ():
            head, _, name = line.partition("\t")
            mode, _, object_id = head.split()
            committed[name] = source_files.describe_git_entry(mode, object_id)
        late = {f"refs/tags/{name}" for name in late_tags}
        references = git.ask(folder, "for-each-ref", "--format=%(objectname) %(refname)").splitlines()
        shallow = folder / git.ask(folder, "rev-parse", "--git-path", "shallow")
        return cls(
            folder=folder,
            commit=commit,
            branch=git.ask(folder, "symbolic-ref", "--quiet", "HEAD"),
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
        """List the files at or under a path that git neither tracks nor ignores, without other repositories' clones."""
        pathspec = f":(literal){within}" if within else "."
        listed = git.listing(self.folder, "ls-files", "-z", "--others", "--exclude-standard", "--", pathspec)
        return [name for name in listed if not name.endswith("/")]

    def index_entries(self, names: Collection[str]) -> bytes:
        """Return the index entries of some paths, as input for `git update-index -z --index-info`."""
        return git.null_separated(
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
            env = git.with_settings(child_env.git(), dict.fromkeys(off, "false"))
            env["GIT_INDEX_FILE"] = str(scratch / "index")

            def run_git(*arguments: str, stdin: bytes = b"") -> bytes:
                return git.run(self.folder, *arguments, stdin=stdin, env=env).stdout

            run_git("update-index", "-z", "--index-info", stdin=self.index_entries(names))
            run_git("update-index", "-z", "--add", "--info-only", "--stdin", stdin=git.null_separated(names))
            lines = os.fsdecode(run_git("ls-files", "-z", "--stage")).split("\0")[:-1]
        entries = (line.partition("\t") for line in lines)
        return {name: source_files.describe_git_entry(*head.split()[:2]) for head, _, name in entries}

    def unlike_a_checkout(self, names: Collection[str]) -> list[str]:
        """List the tracked files whose bytes differ from what git would check out."""
        if not names:
            return []
        with process.scratch() as scratch:
            arguments = ["checkout-index", "-z", "--stdin", f"--prefix={scratch.as_posix()}/"]
            git.run(self.folder, *arguments, stdin=git.null_separated(names))
            return [
                name
                for name in names
                if source_files.blob(scratch / name) != source_files.blob(self.folder / name)
            ]
