"""After an upload: fetch the release from the index, as a user would, and test that."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from wheelyard.base import files, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain
from wheelyard.plan.cells import Cell
from wheelyard.records.record import Artifact
from wheelyard.release import publish, source_distribution
from wheelyard.release.repository import Repository
from wheelyard.run.context import Context
from wheelyard.run.steps import Draft
from wheelyard.verify import executors
from wheelyard.verify.targets import Target
from wheelyard.verify.trial import Trial
from wheelyard.wheels import batch as wheels
from wheelyard.wheels import sdist


def check(context: Context, release: publish.Release, repository: Repository) -> list[str]:
    """Gives the names of the files that were installed and tested."""
    found = publish.wait_until_listed(release, repository)
    if publish.is_earlier_nightly(context, found):
        return []
    for artifact in (artifact for artifact, state in found.items() if state != "same"):
        raise WheelyardError(
            f"{repository.name} has other bytes as {artifact.name}", "Yank the release, and find out why."
        )
    listed = repository.listing(release.distributions)
    runnable = [
        cell for cell in source_distribution.likeliest(list(release.status.wheels)) if _runs(context, cell)
    ]
    if not runnable:
        raise WheelyardError(
            "the hashes on the index are right, but this host can run none of the wheels",
            "Run `publish -- --check` on one that can.",
        )
    with (
        process.scratch() as scratch,
        terminal.activity(repository.name, context.workspace.log("publish-check")),
    ):

        def fetch(artifact: Artifact) -> Path:
            terminal.step(f"installing and testing {artifact.name}")
            path = repository.download(listed[artifact.name], scratch)
            if files.sha256(path) != artifact.sha256:
                raise WheelyardError(
                    f"{artifact.name} came from the index with another SHA-256",
                    "Yank the release, and find out why.",
                )
            return path

        cell = runnable[0]
        tested = [release.status.wheels[cell].artifacts[0]]
        try:
            _test(context, cell, fetch(tested[0]))
            builders = [cell for cell in runnable if source_distribution.stands_for(context, cell.backend)]
            if builders:
                tested.append(release.files[-1])
                _test(context, builders[0], _build_from(context, builders[0], fetch(tested[-1]), scratch))
        except EXPECTED as caught:
            error = explain(caught)
            raise WheelyardError(
                f"the released {tested[-1].name}: {error.message}", error.remedy, excerpt=error.excerpt
            ) from None
    return [artifact.name for artifact in tested]


def _runs(context: Context, cell: Cell) -> bool:
    try:
        return bool(executors.choose(context, cell.backend, cell.backend.platform.slices[0]))
    except Unavailable:
        return False


def _test(context: Context, cell: Cell, wheel: Path) -> None:
    scenario = context.plan.default_scenario(cell)
    assert scenario, "the gate passes no cell without one"
    target = Target(Artifact.of(wheel), cell.backend, cell.python, cell.backend.platform.slices[0])
    trial = Trial(context, target, scenario, executors.choose(context, cell.backend, target.platform), wheel)
    trial.run(trial.resolve(), Draft())


def _build_from(context: Context, cell: Cell, archive: Path, scratch: Path) -> Path:
    """The usual build, from the fetched sdist, into a wheelhouse of its own and with no signing."""
    own = Context(
        context.plan,
        dataclasses.replace(context.options, wheelhouse=str(scratch / "wheelhouse"), force=False),
    )
    own.signs = False
    own.once("sdist", lambda: sdist.unpack(archive, scratch / "sdist", ""))
    record = wheels.build(own, [cell])[cell]
    if not record.passed:
        raise record.error
    return own.workspace.wheelhouse / record.artifacts[0].name
