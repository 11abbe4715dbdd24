"""Packing the sdist that a release uploads."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from wheelyard.audit import findings, uploading
from wheelyard.base import archives, files, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.building import sdist
from wheelyard.records import step_keys, steps
from wheelyard.records.record import SDIST_SUBJECT, SdistRecord
from wheelyard.records.run import Run
from wheelyard.records.workspace import Workspace
from wheelyard.release import contents, gate


def pack(run: Run) -> SdistRecord:
    """Pack the files that wheels are built from, reproducibly, and put the archive in the wheelhouse."""
    if run.options.reuse and (kept := gate.check_sdist(run)[1]):
        return steps.keep(run, kept, kept.gate_key)
    work = functools.partial(_pack, run)
    return steps.record_step(
        run, SdistRecord(subject=SDIST_SUBJECT), work, lambda: step_keys.for_sdist(run), "sdist"
    )


def _pack(run: Run, blank: SdistRecord) -> SdistRecord:
    unpacked = sdist.obtain(run)
    source = unpacked.source
    terminal.step("packing")
    _remove_earlier_archive(run.workspace)
    archive = files.empty_folder(run.workspace.work / "packed") / f"{unpacked.stem}.tar.gz"
    archives.pack(source.folder, archive, unpacked.stem, list(source.files))
    if problem := uploading.twine_check([archive], run.config.pins, "--strict"):
        remedy = "Correct the metadata or the README."
        raise WheelyardError("`twine check --strict` refuses the sdist", remedy, excerpt=problem)
    _require_uploadable(run, source.folder, source.files)
    contents.require_no_secret(run, [archive], "the sdist is not kept")
    return replace(
        blank.with_cache_key(step_keys.source_bytes(run)),
        artifacts=[run.workspace.deliver(archive)],
        content=source.content,
        version=source.version,
    ).finish()


def _require_uploadable(run: Run, folder: Path, names: Collection[str]) -> None:
    found = uploading.check_sdist((folder / "PKG-INFO").read_bytes(), names, run.config.pins)
    if errors := findings.errors(found, run.config.audit.accept):
        raise findings.as_error("the check of the sdist", errors)


def _remove_earlier_archive(workspace: Workspace) -> None:
    earlier = workspace.records.read_if_intact(SdistRecord, SDIST_SUBJECT)
    for artifact in earlier.artifacts if earlier and workspace.owns(earlier) else ():
        files.remove(workspace.wheelhouse / artifact.name.rpartition("/")[2])
