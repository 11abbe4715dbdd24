"""What a backend is built from: the sdist, or else the user's tree."""

from __future__ import annotations

import re
from pathlib import Path

from wheelyard.base import terminal
from wheelyard.base.memo import Memo
from wheelyard.building import sdist
from wheelyard.building.sdist import Sdist
from wheelyard.building.sdist_builder import Nightly, SdistBuilder
from wheelyard.jobs.worktree import BuildSource
from wheelyard.plan.cells import Backend
from wheelyard.records.kinds import SDIST_SUBJECT, SdistRecord
from wheelyard.records.workspace import Workspace
from wheelyard.run.checkout import Checkout
from wheelyard.run.gate_keys import GateKeys
from wheelyard.run.inputs import RunInputs
from wheelyard.source import stamp


class BuildSources:
    """Gets the sdist once in a run. With `given_sdist`, that archive is built from as a user would, with no git."""

    def __init__(
        self,
        inputs: RunInputs,
        workspace: Workspace,
        checkout: Checkout,
        gate_keys: GateKeys,
        builder: SdistBuilder,
        given_sdist: Path | None = None,
    ) -> None:
        self._inputs = inputs
        self._workspace = workspace
        self._checkout = checkout
        self._gate_keys = gate_keys
        self._builder = builder
        self._given_sdist = given_sdist
        self.sdist = Memo(self._obtain_sdist)
        self.handed_on: SdistRecord | None = None
        """The sdist's record, once the sdist has been taken from another job or machine."""

    def for_backend(self, backend: Backend) -> BuildSource:
        return self.sdist().source if self._inputs.plan.builds_from_sdist(backend) else self.users_tree()

    def users_tree(self) -> BuildSource:
        tree = self._checkout.tree()
        tree.require_whole()
        return BuildSource(
            folder=tree.root,
            files=tree.files,
            content=tree.content,
            project_folder=self._inputs.project.root.relative_to(tree.root).as_posix(),
            version=self._checkout.declared_version(),
            checkout=tree,
            path_in_checkout=tree.path_in_checkout(tree.root),
        )

    def missing_from_sdist(self, error_text: str) -> list[str]:
        """The files that the source has and the sdist lacks, if an error names them or their folder."""
        in_sdist = self.sdist().source.files
        tree = self.users_tree()
        prefix = "" if tree.project_folder == "." else f"{tree.project_folder}/"
        named_files = {word.strip("./").rpartition("/")[2] for word in re.findall(r"[\w./+-]+", error_text)}
        folders_in_sdist = {folder for name in in_sdist for folder in name.split("/")[:-1]}
        named_folders = set(re.findall(r"""["'/]([\w.+-]+)["']""", error_text)) - folders_in_sdist
        missing = []
        for path in tree.files:
            name = path.removeprefix(prefix)
            *folders, file_name = name.split("/")
            is_named = file_name in named_files or not named_folders.isdisjoint(folders)
            if is_named and path.startswith(prefix) and name not in in_sdist:
                missing.append(name)
        return missing

    def _obtain_sdist(self) -> Sdist:
        if self._given_sdist:
            return sdist.unpack(self._given_sdist, self._given_sdist.with_name("sdist"))
        self._checkout.tree().require_whole()
        with terminal.activity("sdist", self._workspace.log("sdist")):
            made = self._from_wheelhouse() or self._build_sdist()
        tree = self._checkout.tree()
        return (
            made
            if made.source.folder == tree.root
            else sdist.as_in_checkout(made, self._inputs.project, tree)
        )

    def _build_sdist(self) -> Sdist:
        project, work, source = self._inputs.project, self._workspace.work, self.users_tree()
        if not self._inputs.options.nightly:
            return self._builder.build(source, work / "sdist")
        old_version = project.static_version or self._builder.build(source, work / "sdist").source.version
        version = stamp.nightly_version(old_version, self._checkout.nightly_tag())
        nightly = Nightly(self._inputs.release_name(project.name), version, old_version)
        return self._builder.build(source, work / "sdist-nightly", nightly)

    def _from_wheelhouse(self) -> Sdist | None:
        """Unpack the sdist that an earlier job of this CI run made, so that every job builds from the same files.

        With `--reuse`, any that the gate would accept is taken.
        """
        record = self._workspace.records.read_if_intact(SdistRecord, SDIST_SUBJECT)
        if not record or not record.passed or record.gate_key != self._gate_keys.for_sdist():
            return None
        here = self._workspace.records.place
        if record.place == here:
            is_taken = self._inputs.options.reuse and self._checkout.has_content_of(record)
        else:
            is_taken = self._inputs.options.reuse or bool(self._inputs.event.service)
        (artifact,) = record.artifacts
        if not is_taken or self._inputs.options.force or self._workspace.problem_with(artifact):
            return None
        self.handed_on = record if record.place != here else None
        return sdist.unpack(self._workspace.wheelhouse / artifact.name, self._workspace.work / "handed-on")
