"""The sdist as a file of the release."""

from __future__ import annotations

from dataclasses import dataclass, replace

from wheelyard.audit import metadata
from wheelyard.base import archives, files, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.records.record import SDIST_SUBJECT, SdistRecord
from wheelyard.records.run import Checkout, Run
from wheelyard.records.step_keys import GateKeys
from wheelyard.records.steps import Draft, Steps
from wheelyard.records.workspace import Workspace
from wheelyard.release import contents
from wheelyard.wheels.sdist import BuildSources


@dataclass(frozen=True, kw_only=True)
class SdistPacker:
    """Packs the files that wheels are built from, reproducibly, and puts the archive in the wheelhouse."""

    workspace: Workspace
    gate_keys: GateKeys
    steps: Steps
    sources: BuildSources
    inputs: Run
    checkout: Checkout
    kept: SdistRecord | None
    """The record of an sdist that need not be made again, as with `--reuse`."""

    def pack(self) -> SdistRecord:
        return self.steps.run(SdistRecord, SDIST_SUBJECT, self._work, "sdist")

    def _work(self, draft: Draft[SdistRecord]) -> SdistRecord | None:
        draft.record = replace(draft.record, gate_key=self.gate_keys.for_sdist())
        if self.kept:
            return self.kept
        sdist = self.sources.sdist()
        source = sdist.source
        draft.set_cache_key(self.checkout.content_key())
        terminal.step("packing")
        self._remove_earlier_archive()
        archive = files.empty_folder(self.workspace.work / "packed") / f"{sdist.stem}.tar.gz"
        archives.pack(source.folder, archive, sdist.stem, list(source.files))
        if problem := metadata.twine_check([archive], self.inputs.config.pins, "--strict"):
            remedy = "Correct the metadata or the README."
            raise WheelyardError("`twine check --strict` refuses the sdist", remedy, excerpt=problem)
        contents.require_no_secret(self.inputs, [archive], "the sdist is not kept")
        artifact = self.workspace.deliver(archive)
        draft.record = replace(
            draft.record, artifacts=[artifact], content=source.content, version=source.version
        )
        return None

    def _remove_earlier_archive(self) -> None:
        earlier = self.workspace.records.read_if_intact(SdistRecord, SDIST_SUBJECT)
        for artifact in earlier.artifacts if earlier and self.workspace.owns(earlier) else ():
            files.remove(self.workspace.wheelhouse / artifact.name.rpartition("/")[2])
