"""Keep a folder equal to the source, touching only what changed, so that build tools see true times."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.source import hashes, history
from wheelyard.source.tree import SourceTree


def stage(tree: SourceTree, folder: Path) -> Path:
    """Copy the source to `folder`, and give that."""
    sync(tree.root, tree.files, folder)
    return folder


def stage_with_history(tree: SourceTree, folder: Path) -> Path:
    """The same, within a git checkout of its own if the version needs one. Gives the copy's root."""
    if not tree.git_description or not tree.checkout:
        return stage(tree, folder)
    top = folder.with_name(f"{folder.name}-checkout")
    copy = stage(tree, top / tree.root.relative_to(tree.checkout))
    history.lend(tree, top)
    return copy


def sync(origin: Path, wanted: Mapping[str, str], target: Path, *, keep_builds: bool = False) -> None:
    """Make `target` hold the `wanted` files of `origin`, and nothing else but, if asked, CMake build trees."""
    memory = target.with_name(f"{target.name}.json")
    known = files.read_state(memory)
    folders = {name[:end] for name in wanted for end, letter in enumerate(name) if letter == "/"}
    target.mkdir(parents=True, exist_ok=True)
    signatures: dict[str, str] = {}

    def remove_what_differs(prefix: str) -> None:
        with os.scandir(target / prefix) as listing:
            entries = list(listing)
        for entry in entries:
            name = prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                signature = _signature(wanted.get(name, ""), entry.stat(follow_symlinks=False))
                if name in wanted and known.get(name) == signature:
                    signatures[name] = signature
                else:
                    files.remove(Path(entry.path))
            elif name in folders:
                remove_what_differs(f"{name}/")
            elif keep_builds and name not in wanted:
                _remove_all_but_build_trees(Path(entry.path))
            else:
                files.remove(Path(entry.path))

    remove_what_differs("")
    for folder in sorted(folders):
        (target / folder).mkdir(exist_ok=True)
    for name, description in wanted.items():
        if name not in signatures:
            _copy(origin / name, target / name, description)
            signatures[name] = _signature(description, (target / name).lstat())
    if signatures != known:
        files.write_json(memory, signatures)


def _signature(description: str, status: os.stat_result) -> str:
    """Changes if the source's file does, or if anything touches the copy."""
    return f"{description} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _remove_all_but_build_trees(folder: Path) -> None:
    if (folder / "CMakeCache.txt").is_file():
        return
    for child in list(folder.iterdir()):
        if child.is_dir() and not child.is_symlink():
            _remove_all_but_build_trees(child)
        else:
            files.remove(child)
    if not any(folder.iterdir()):
        files.remove(folder)


def _copy(source: Path, target: Path, description: str) -> None:
    if hashes.is_inner_link(description):
        link = source.readlink()
        target.symlink_to(os.path.relpath(link, source.parent) if link.is_absolute() else link)
    elif source.is_dir():
        shutil.copytree(source, target, copy_function=shutil.copy, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copyfile(source, target)
        if not description.startswith(hashes.LINK) and not hashes.matches(target, description):
            raise WheelyardError(
                f"{source} changed during the run", "Run again, with --force if this comes back."
            )
        target.chmod(0o755 if description.startswith(hashes.EXECUTABLE) else 0o644)
