"""Keep a folder equal to the source, touching only what changed, so that build tools see true times."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.source import git
from wheelyard.source.tree import Tree, holds


def sync(origin: Path, wanted: Mapping[str, str], target: Path, *, keep_builds: bool = False) -> None:
    """Whatever else is in `target` goes, but for CMake build trees with `keep_builds`."""
    memory = target.with_name(f"{target.name}.json")
    known = files.read_state(memory)
    folders = {name[:end] for name in wanted for end, letter in enumerate(name) if letter == "/"}
    target.mkdir(parents=True, exist_ok=True)
    intact: dict[str, str] = {}

    def prune(prefix: str) -> None:
        with os.scandir(target / prefix) as listing:
            entries = list(listing)
        for entry in entries:
            name = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                if name in folders:
                    prune(f"{name}/")
                elif name in wanted or not (keep_builds and _keep_build_trees(Path(entry.path))):
                    files.remove(Path(entry.path))
            elif name in wanted and known.get(name) == _signature(
                wanted[name], entry.stat(follow_symlinks=False)
            ):
                intact[name] = known[name]
            else:
                files.remove(Path(entry.path))

    prune("")
    for folder in sorted(folders):
        (target / folder).mkdir(exist_ok=True)
    for name, described in wanted.items():
        if name not in intact:
            _copy(origin, name, target / name, described)
            intact[name] = _signature(described, (target / name).lstat())
    if intact != known:
        files.write_json(memory, intact)


def _signature(described: str, status: os.stat_result) -> str:
    return f"{described} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _keep_build_trees(folder: Path) -> bool:
    """Empty a folder of all but the CMake build trees in it. Says whether there were any."""
    if (folder / "CMakeCache.txt").is_file():
        return True
    kept = False
    for child in list(folder.iterdir()):
        if child.is_dir() and not child.is_symlink() and _keep_build_trees(child):
            kept = True
        else:
            files.remove(child)
    return kept


def _copy(origin: Path, name: str, target: Path, described: str) -> None:
    source = origin / name
    if described[0] == "l" and ">" not in described:
        link = source.readlink()
        target.symlink_to(os.path.relpath(link, source.parent) if link.is_absolute() else link)
    elif source.is_dir():
        shutil.copytree(source, target, copy_function=shutil.copy, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copyfile(source, target)
        if described[0] != "l" and not holds(target, described):
            raise WheelyardError(
                f"{source} changed during the run", "Run again, with --force if this comes back."
            )
        target.chmod(0o755 if described[0] == "x" else 0o644)


def stage(tree: Tree, folder: Path, *, history: bool = False) -> Path:
    """Copy the source under `folder`, and give the copy's root. `history` adds git, if the version needs it."""
    if not (history and tree.describes and tree.checkout):
        sync(tree.root, tree.files, folder)
        return folder
    top = folder.with_name(f"{folder.name}-checkout")
    copy = top / tree.root.relative_to(tree.checkout)
    sync(tree.root, tree.files, copy)
    lend_history(tree, top)
    return copy


def lend_history(tree: Tree, top: Path) -> None:
    """Give a copy a repository of its own that borrows the real one's objects, which nothing can then harm."""
    assert tree.checkout
    real, private = tree.checkout, top / ".git"
    files.remove(private)
    object_format = git.ask(real, "rev-parse", "--show-object-format")
    git.run(top, "init", "--quiet", "--template=", f"--object-format={object_format}")
    paths = {name: real / git.ask(real, "rev-parse", "--git-path", name) for name in ("objects", "shallow")}
    files.write_text(private / "objects/info/alternates", f"{paths['objects'].resolve().as_posix()}\n")
    if paths["shallow"].exists():
        files.copy(paths["shallow"], private / "shallow")
    files.write_text(
        private / "packed-refs", git.run(real, "show-ref", "--tags", "--heads", check=False).stdout.decode()
    )
    branch = git.ask(real, "symbolic-ref", "--quiet", "HEAD")
    files.write_text(
        private / "HEAD", f"ref: {branch}\n" if branch else git.ask(real, "rev-parse", "HEAD") + "\n"
    )
    for setting in ("core.autocrlf", "core.filemode"):
        if value := git.ask(real, "config", setting):
            git.run(top, "config", setting, value)
    entries = git.listing(real, "ls-files", "-z", "--stage")
    git.run(
        top, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(f"{line}\0" for line in entries))
    )
    # What was left out of the copy was not deleted, and must not make the version dirty.
    prefix = "" if tree.root == real else f"{tree.root.relative_to(real).as_posix()}/"
    copied = {prefix + name for name in tree.tracked}
    left_out = "".join(f"{name}\0" for line in entries if (name := line.partition("\t")[2]) not in copied)
    git.run(top, "update-index", "-z", "--skip-worktree", "--stdin", stdin=os.fsencode(left_out))
    git.run(top, "update-index", "-q", "--refresh", check=False)
