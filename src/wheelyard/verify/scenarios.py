"""`verify`: every selected wheel in every selected scenario, whatever fails on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from wheelyard.base import files, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain
from wheelyard.plan.cells import Cell, Scenario
from wheelyard.records.record import Artifact, Outcome, Record
from wheelyard.run import steps
from wheelyard.run.context import Context
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import executors, targets
from wheelyard.verify.trial import Trial


@dataclass(frozen=True)
class Result:
    label: str
    cell: Cell
    scenario: Scenario
    record: Record


def built_wheel(context: Context, cell: Cell) -> Artifact:
    session = f"wheels-{cell.backend.platform.system}"
    record = context.records.read("wheel", cell.id)
    if not record:
        skip = context.records.read_skip("wheel", cell.id)
        raise Unavailable(
            "it has no wheel" + (f" ({skip.message})" if skip else ""), f"Run `nox -s {session}` first."
        )
    if not record.passed:
        raise WheelyardError("its wheel did not build", f"Correct what `nox -s {session}` reports.")
    if problem := context.problem_with(record.artifacts[0]):
        raise WheelyardError(problem, f"Run `nox -s {session}` again.")
    if record.inputs != context.inputs(cell.backend):
        context.warn(
            f"some wheels are not from this source or these options, so `status` will want `{session}` run again"
        )
    return record.artifacts[0]


def verify(context: Context, cells: Sequence[Cell], scenarios: Sequence[Scenario]) -> list[Result]:
    results: list[Result] = []
    work: list[tuple[Cell, targets.Target, Scenario]] = []
    for cell in cells:
        try:
            found = targets.of(context, cell, built_wheel(context, cell))
            work += [(cell, t, s) for t in found for s in scenarios if s.applies_to(t.cell)]
        except EXPECTED as caught:
            error = explain(caught)
            outcome: Outcome = "skipped" if isinstance(caught, Unavailable) else "failed"
            unrun = Record(
                step="verify", subject=cell.id, outcome=outcome, message=error.message, remedy=error.remedy
            )
            results += [Result(cell.id, cell, s, unrun) for s in scenarios if s.applies_to(cell)]
    # Tests that share a GPU would compete for its memory.
    on_gpu = any(target.backend.settings.cuda for _, target, _ in work) and executors.gpu(context)
    workers = 1 if on_gpu else max(min(context.jobs, 2), context.jobs // 4)
    records = process.map_in_threads(lambda item: one(context, item[1], item[2]), work, workers)
    results += [Result(t.label, cell, s, record) for (cell, t, s), record in zip(work, records, strict=True)]
    order = {cell: number for number, cell in enumerate(cells)}
    return sorted(results, key=lambda result: order[result.cell])


def one(context: Context, target: targets.Target, scenario: Scenario) -> Record:
    try:
        executor, refusal = executors.choose(context, target.backend, target.platform), None
    except executors.NoHardware as error:
        executor, refusal = executors.Executor("native", target.platform), error
    subject = target.subject(scenario, executor.kind)

    def work(draft: steps.Draft) -> Record | None:
        draft.inputs, draft.artifacts = context.test_inputs(scenario), [target.wheel]
        draft.details = {
            "scenario": scenario.name,
            "python": str(target.python),
            "architecture": target.platform.arch,
        }
        if refusal:
            draft.details["no_hardware"] = True
            raise refusal
        draft.details |= {"executor": executor.kind, "by": executor.by}
        trial = Trial(context, target, scenario, executor)
        resolution = trial.resolve()
        versions = uv.versions(resolution.under_test)
        draft.details["versions"] = {name: versions[name] for name in resolution.direct if name in versions}
        draft.cache_key = files.digest(draft.inputs, context.tree.content, resolution, trial.suite)
        if record := steps.still_holds(context, context.records.usable("verify", subject), draft.cache_key):
            return record
        terminal.step("testing" + (f" ({executor.by})" if executor.by else ""))
        trial.run(resolution, draft)
        return None

    return steps.attempt(context, "verify", subject, work, f"{target.label} {scenario.name}")
