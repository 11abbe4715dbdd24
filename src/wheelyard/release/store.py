"""Copying a build to the store, a shared folder. Readers never see a partly copied build."""

from __future__ import annotations

import itertools
import os
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelyard.base import files, locks, process
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.project.git import Revision
from wheelyard.records.folder import safe_name
from wheelyard.records.run import Run
from wheelyard.records.workspace import Workspace
from wheelyard.release import manifest as manifests

MARKER = "complete.json"
_REPORTS = (manifests.FILE, "report.html", "junit.xml")


@dataclass(frozen=True)
class StoredBuild:
    """A build's folder in the store, and whether its branch's `latest_*.json` now points to it."""

    path: Path
    is_latest: bool


def root_of(run: Run) -> Path:
    """Return the store that the options or the config name, which must exist."""
    if run.options.store:
        root = Path(run.options.store).resolve()
    elif run.config.store.root:
        root = run.project.root / os.path.expandvars(run.config.store.root)
    else:
        raise ConfigError(
            f"{run.project.where('store.root')}: there is no store", "Set it, or pass --store DIR."
        )
    if not root.is_dir():
        raise WheelyardError(f"the store {root} is not there", "Mount it, or make the folder.")
    return root


def add(root: Path, workspace: Workspace, manifest: Mapping[str, Any], commit: Revision) -> StoredBuild:
    """Store what a manifest lists. An earlier build of the same commit is kept under a numbered name."""
    branch = root.joinpath(*(safe_name(part) or "_" for part in commit.branch.split("/")))
    target = branch / manifest["build_event"] / commit.sha / manifest["product_type"]
    pointer = branch / f"latest_{manifest['product_type']}.json"
    incoming = target.with_name(f".incoming-{uuid.uuid4().hex}")
    with process.afterwards(folder=str(incoming)):
        _copy(workspace, incoming, manifest)
        with locks.locked(branch / ".lock"):
            if target.exists():
                _set_aside(target, pointer, root)
            incoming.rename(target)
            is_newest = files.read_state(pointer).get("commit_time", "") <= commit.time.isoformat()
            is_latest = is_newest and _is_whole_release_build(manifest)
            if is_latest:
                latest = {
                    "format": manifests.FORMAT,
                    "path": target.relative_to(root).as_posix(),
                    "revision": commit.sha,
                    "commit_time": commit.time.isoformat(),
                }
                files.write_json(pointer, latest)
    return StoredBuild(target, is_latest)


def _is_whole_release_build(manifest: Mapping[str, Any]) -> bool:
    is_whole = manifest["passed"] and manifest["complete"]
    return bool(is_whole and manifest["build_type"] != "Debug" and manifest["build_event"] == "commit")


def _set_aside(build: Path, pointer: Path, root: Path) -> None:
    numbered = (build.with_name(f"{build.name}_{number}") for number in itertools.count(1))
    kept = build.rename(next(path for path in numbered if not path.exists()))
    # If the pointer named the renamed build, it keeps naming it, since the new build may not qualify as latest.
    latest = files.read_state(pointer)
    if latest.get("path") == build.relative_to(root).as_posix():
        files.write_json(pointer, latest | {"path": kept.relative_to(root).as_posix()})


def _copy(workspace: Workspace, folder: Path, manifest: Mapping[str, Any]) -> None:
    wheelhouse = workspace.wheelhouse
    expected = {artifact["name"]: artifact["sha256"] for artifact in manifest["artifacts"]}
    reports = [name for name in _REPORTS if (wheelhouse / name).is_file()]
    # Another source's records may quote files that were never committed.
    reports += workspace.records.files_of_source(manifest["source_identity"])
    expected |= {name: files.sha256(wheelhouse / name) for name in reports}
    for name, sha256 in expected.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(wheelhouse / name, folder / name)
        if files.sha256(folder / name) != sha256:
            raise WheelyardError(
                f"the stored copy of {name} has another SHA-256", "Check the drive, and run again."
            )
    marker = {"format": manifests.FORMAT, "passed": manifest["passed"], "files": expected}
    files.write_json(folder / MARKER, marker, indent=1)
