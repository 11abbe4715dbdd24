"""The user's source and its commit, each read once in a run."""

from __future__ import annotations

import contextlib
import re

from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import Memo
from wheelyard.config.project import read_toml
from wheelyard.records.keys import SOURCE, Key
from wheelyard.records.record import Record
from wheelyard.records.workspace import Workspace
from wheelyard.run.inputs import RunInputs
from wheelyard.source import revision, tree
from wheelyard.source.revision import Revision
from wheelyard.source.tree import SourceTree


class Checkout:
    """The source as this run sees it, and the version numbers that follow from its commit."""

    def __init__(self, inputs: RunInputs, workspace: Workspace) -> None:
        self._inputs = inputs
        self.tree = Memo(lambda: self._scan(workspace))
        self.revision = Memo(self._read_revision)

    def _scan(self, workspace: Workspace) -> SourceTree:
        """The settings were read when Nox started. A record must not tie them to a source that has others."""
        project = self._inputs.project
        scanned = tree.scan(project, workspace)
        path = project.root / "pyproject.toml"
        if path.is_file() and repr(read_toml(path)) != repr(project.pyproject):
            raise WheelyardError(f"{terminal.short(path)} has changed since Nox started", "Run again.")
        return scanned

    def _read_revision(self) -> Revision | None:
        top = self.tree().checkout
        return revision.read(top, self._inputs.event.ref) if top else None

    def content_key(self) -> Key:
        """The source's exact bytes, for a record's cache key."""
        return Key.of_source(self.tree().content, self.tree().files)

    def has_content_of(self, record: Record) -> bool:
        """Whether the source's bytes, line endings included, are those that a step in this checkout was given."""
        return record.cache_key.inputs.get(SOURCE, self.tree().content) == self.tree().content

    def nightly_tag(self) -> str:
        """The end of a nightly's version, such as `dev20260305`. Other builds have none."""
        if not self._inputs.options.nightly:
            return ""
        commit = self.revision()
        if not commit:
            raise WheelyardError("--nightly: a nightly is dated by its commit", "Commit the project to git.")
        tag = f"dev{commit.time:%Y%m%d}"
        if self._inputs.config.nightly.run_number:
            tag += f"{self._inputs.event.run_number % 100_000:05}"
        return tag

    def build_variables(self, version: str) -> dict[str, str]:
        """The `CI_BUILD_*` variables. Without a commit there are none."""
        commit = self.revision()
        if not commit:
            return {}
        settings = self._inputs.config.manifest
        return {
            "CI_BUILD_NUMBER": commit.build_number(version, self._inputs.event.run_number, settings),
            "CI_BUILD_DEV_TAG": commit.dev_tag(settings),
        }

    def declared_version(self) -> str:
        """The version, as far as it can be known without building: from pyproject.toml, or else from CMake's."""
        project = self._inputs.project
        if project.static_version:
            return project.static_version
        with contextlib.suppress(OSError):
            text = (project.root / "CMakeLists.txt").read_text("utf-8", "replace")
            if match := re.search(r"(?is)\bproject\s*\([^)]*?VERSION\s+([\d.]+)", text):
                return match[1]
        return ""
