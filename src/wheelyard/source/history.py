"""git history for a copy of the source, so that tools which take the version from git work there."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from wheelyard.base import files
from wheelyard.source import git
from wheelyard.source.tree import SourceTree


def lend(tree: SourceTree, top: Path) -> None:
    """Make `top` a repository that borrows the real one's objects, which nothing can then harm."""
    real = tree.checkout
    assert real
    files.remove(top / ".git")
    object_format = git.ask(real, "rev-parse", "--show-object-format")
    git.run(top, "init", "--quiet", "--template=", f"--object-format={object_format}")
    _borrow_objects(real, top / ".git")
    _copy_references(real, top / ".git")
    for setting in ("core.autocrlf", "core.filemode"):
        if value := git.ask(real, "config", setting):
            git.run(top, "config", setting, value)

    entries = git.listing(real, "ls-files", "-z", "--stage")
    git.run(top, "update-index", "-z", "--index-info", stdin=_null_separated(entries))
    # What was left out of the copy was not deleted, and must not make the version dirty.
    prefix = "" if tree.root == real else f"{tree.root.relative_to(real).as_posix()}/"
    copied = {prefix + name for name in tree.tracked}
    left_out = {entry.partition("\t")[2] for entry in entries} - copied
    git.run(top, "update-index", "-z", "--skip-worktree", "--stdin", stdin=_null_separated(sorted(left_out)))
    git.run(top, "update-index", "-q", "--refresh", check=False)


def _borrow_objects(real: Path, git_folder: Path) -> None:
    objects = real / git.ask(real, "rev-parse", "--git-path", "objects")
    files.write_text(git_folder / "objects/info/alternates", f"{objects.resolve().as_posix()}\n")
    shallow = real / git.ask(real, "rev-parse", "--git-path", "shallow")
    if shallow.exists():
        files.copy(shallow, git_folder / "shallow")


def _copy_references(real: Path, git_folder: Path) -> None:
    references = git.run(real, "show-ref", "--tags", "--heads", check=False).stdout.decode()
    files.write_text(git_folder / "packed-refs", references)
    branch = git.ask(real, "symbolic-ref", "--quiet", "HEAD")
    head = f"ref: {branch}" if branch else git.ask(real, "rev-parse", "HEAD")
    files.write_text(git_folder / "HEAD", f"{head}\n")


def _null_separated(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\0" for line in lines))
