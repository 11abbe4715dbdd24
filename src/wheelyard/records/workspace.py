"""A project's wheelhouse and work folder, and merging other CI jobs' wheelhouses into the wheelhouse."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import archives, cache, files, locks, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.records.folder import FileName, Records, safe_name
from wheelyard.records.keys import Listings
from wheelyard.records.record import Artifact, Place, Record

SANITIZED = "sanitized"
"""The wheelhouse's folder for the wheelhouses of `--sanitize`, one for each choice of sanitizers."""
_IGNORE_ALL = "# This is a wheelhouse of wheelyard's.\n*\n"
_AWKWARD = re.compile(r'[$:;#"\\*?|<>\[\]]')


class Workspace:
    """A project's wheelhouse, with its records and logs, and its folder of work trees."""

    def __init__(
        self, root: Path, wheelhouse: Path | None = None, *, place: Place | None = None, project: str = ""
    ) -> None:
        self.root = root
        self.wheelhouse = wheelhouse or root / "wheelhouse"
        self.records = Records(self.wheelhouse / "records", place or Place.of_checkout(root), project)
        self.listings = Listings(self.wheelhouse / "listings")
        self._project = project
        self._is_in_its_usual_place = (
            self.wheelhouse.is_relative_to(root / "wheelhouse" / SANITIZED)
            or self.wheelhouse == root / "wheelhouse"
        )

    @functools.cached_property
    def work(self) -> Path:
        """The folder of work trees. It is in the user cache if the project is read-only or its path breaks tools."""
        inside = self.root / ".wheelyard"
        is_writable = os.access(inside if inside.exists() else self.root, os.W_OK)
        if is_writable and not _awkward_character(self.root):
            files.write_text(inside / ".gitignore", "*\n")
            return inside
        return cache.subfolder("work") / f"{safe_name(self.root.name)}-{files.digest(self.root)[:8]}"

    def log(self, name: str) -> Path:
        return self.wheelhouse / "logs" / f"{safe_name(name)}.log"

    def relative(self, path: Path) -> str:
        """Return a file's path within the wheelhouse, or "" if it was never written."""
        return path.relative_to(self.wheelhouse).as_posix() if path.exists() else ""

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the project, merge what other jobs handed on, and clean up after a killed run."""
        if character := _awkward_character(cache.root()):
            raise ConfigError(
                f"the cache's path, {cache.root()}, has {character}, which build tools cannot take",
                "Set WHEELYARD_CACHE to another folder.",
            )
        with locks.locked(self.work / "lock", "another wheelyard run in this project"):
            self._refuse_anothers_files()
            merge_incoming(self.wheelhouse)
            self._refuse_anothers_wheelhouse()
            if not (self.wheelhouse / ".gitignore").exists():
                files.write_text(self.wheelhouse / ".gitignore", _IGNORE_ALL)
            files.remove_partials(self.wheelhouse)
            yield

    def _refuse_anothers_files(self) -> None:
        """Raise unless the folder that `--wheelhouse` names is new, empty or a wheelhouse already."""
        if self._is_in_its_usual_place or not self.wheelhouse.exists():
            return
        names = sorted(
            path.name for path in self.wheelhouse.iterdir() if path.name not in (INCOMING, SANITIZED)
        )
        ignore_file = self.wheelhouse / ".gitignore"
        is_marked = ignore_file.is_file() and ignore_file.read_bytes() == _IGNORE_ALL.encode()
        if names and not is_marked and not _has_records(self.wheelhouse):
            raise ConfigError(
                f"--wheelhouse: {self.wheelhouse} has files that wheelyard did not write: {terminal.join_truncated(names)}",
                "Name a new or empty folder, such as one within it.",
            )

    def _refuse_anothers_wheelhouse(self) -> None:
        if self._is_in_its_usual_place:
            return
        owner = self.records.last_project()
        if owner not in ("", self._project):
            raise ConfigError(
                f"--wheelhouse: {self.wheelhouse} has the results of {owner}",
                "Give each project a folder of its own.",
            )

    def owns(self, record: Record) -> bool:
        """Return whether a record is surely this project's, so that its files may be deleted."""
        return record.project == self._project if record.project else self._is_in_its_usual_place

    def deliver(self, path: Path, name: str = "") -> Artifact:
        """Copy a finished file to the wheelhouse atomically, and return its artifact."""
        artifact = Artifact.of(path, name)
        files.copy(path, self.wheelhouse / artifact.name)
        return artifact

    def problem_with(self, artifact: Artifact) -> str:
        """Return why the wheelhouse lacks an artifact's exact bytes, or "" if it has them."""
        path = self.wheelhouse / artifact.name
        if archives.escapes(artifact.name) or not path.is_file():
            return f"{artifact.name} is not in {self.wheelhouse.name}/"
        if files.sha256(path) != artifact.sha256:
            return f"{artifact.name} changed after it was built (its SHA-256 differs from the record's)"
        return ""


def _awkward_character(path: Path) -> str:
    """Return the first character of a path that CMake, Ninja, ccache or a search path would misread."""
    match = _AWKWARD.search(path.as_posix().removeprefix(path.drive.replace("\\", "/")))
    return match[0] if match else ""


INCOMING = "incoming"
"""The wheelhouse's folder for other jobs' wheelhouses, or parts of them."""
_WITHOUT_RECORDS = re.compile(rf"logs/.+\.log|manifest\.yml|\.gitignore|{INCOMING}/.+")


def merge_incoming(wheelhouse: Path) -> None:
    """Move other jobs' files into the wheelhouse, with the same result in whatever order they came.

    Records have unique names. Of other files with one name, such as a wheel built twice, the newer stays.
    """
    incoming = wheelhouse / INCOMING
    if not incoming.is_dir():
        return
    parts = _parts(incoming)
    for part in parts:
        if not _is_wheelhouse(part):
            raise ConfigError(
                f"{terminal.short(part)} is no job's wheelhouse, and wheelyard would move it",
                f"Keep it outside {terminal.short(incoming)}.",
            )
    for part in sorted(parts, key=_age):
        # A job that failed before its first session still has its own `incoming`, unmerged.
        files.remove(part / INCOMING)
        for name in files.sizes(part):
            (wheelhouse / name).parent.mkdir(parents=True, exist_ok=True)
            (part / name).replace(wheelhouse / name)
    files.remove(incoming)


def _parts(incoming: Path) -> list[Path]:
    """List the incoming wheelhouses. If there is only one, GitHub unpacks it straight into `incoming`."""
    if any((incoming / name).exists() for name in ("records", "logs", INCOMING)):
        return [incoming]
    return list(incoming.iterdir())


def _is_wheelhouse(folder: Path) -> bool:
    """Return whether a folder has wheelyard's records, or else only logs and the other files of a job that made none."""
    if _has_records(folder):
        return True
    return folder.is_dir() and all(map(_WITHOUT_RECORDS.fullmatch, files.sizes(folder)))


def _has_records(folder: Path) -> bool:
    return any("gate_key" in files.read_state(path) for path in folder.glob("records/*.json"))


def _age(part: Path) -> tuple[str, int, str]:
    """Return a wheelhouse's sort key: its newest record's time, then its name, which ends with the CI attempt's number."""
    names = filter(None, (FileName.parse(path.name) for path in part.glob("records/*.json")))
    return max((name.time for name in names), default=""), len(part.name), part.name
