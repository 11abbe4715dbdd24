"""Copying a build to a shared folder, where readers never see half of one."""

from __future__ import annotations

import itertools
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from wheelyard.base import files, locks, process
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.records.record import safe_name
from wheelyard.release import manifest
from wheelyard.run.context import Context

MARKER = "complete.json"
_REPORTS = (manifest.FILE, "report.html", "junit.xml", "records", "logs")


def store(context: Context) -> dict[str, Any]:
    given = context.options.store or context.config.store.root
    if not given:
        raise ConfigError(
            f"{context.project.where('store.root')}: there is no store", "Set it, or pass --store DIR."
        )
    root = (
        Path(given).resolve() if context.options.store else context.project.root / os.path.expandvars(given)
    )
    if not root.is_dir():
        raise WheelyardError(f"the store {root} is not there", "Mount it, or make the folder.")
    if not (commit := context.revision):
        raise WheelyardError(
            "builds are stored by their commit, and there is none", "Commit the project to git."
        )
    described = manifest.write(context)
    branch = root.joinpath(*(safe_name(part) or "_" for part in commit.branch.split("/")))
    target = branch / described["build_event"] / commit.sha / described["product_type"]
    incoming = target.with_name(f".incoming-{uuid.uuid4().hex}")
    with process.afterwards(folder=str(incoming)):
        _copy(context.workspace.wheelhouse, incoming, described)
        pointer = branch / f"latest_{described['product_type']}.json"
        with locks.locked(branch / ".lock"):
            if target.exists():
                names = (target.with_name(f"{target.name}_{number}") for number in itertools.count(1))
                kept = target.rename(next(name for name in names if not name.exists()))
                # The pointer follows the build that it vouched for, until a better one is in place.
                if (latest := files.read_state(pointer)).get("path") == target.relative_to(root).as_posix():
                    files.write_json(pointer, latest | {"path": kept.relative_to(root).as_posix()})
            incoming.rename(target)
            newest = files.read_state(pointer).get("commit_time", "") <= commit.time.isoformat()
            follows = described["passed"] and newest and not context.event.pre_commit
            if follows:
                place = {
                    "path": target.relative_to(root).as_posix(),
                    "revision": commit.sha,
                    "commit_time": commit.time.isoformat(),
                }
                files.write_json(pointer, {"format": manifest.FORMAT, **place})
    return {"path": str(target), "latest": follows}


def _copy(wheelhouse: Path, folder: Path, described: dict[str, Any]) -> None:
    expected = {artifact["name"]: artifact["sha256"] for artifact in described["artifacts"]}
    names = [name for name in files.sizes(wheelhouse) if name.partition("/")[0] in _REPORTS]
    expected |= {name: files.sha256(wheelhouse / name) for name in names}
    for name, sha256 in expected.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(wheelhouse / name, folder / name)
        if files.sha256(folder / name) != sha256:
            raise WheelyardError(
                f"the stored copy of {name} has another SHA-256", "Check the drive, and run again."
            )
    files.write_json(
        folder / MARKER,
        {"format": manifest.FORMAT, "passed": described["passed"], "files": expected},
        indent=1,
    )
