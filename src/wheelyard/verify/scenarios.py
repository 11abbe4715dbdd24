"""`verify`: every selected wheel in every selected scenario, whatever fails on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelyard.base import installation, process, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError, explain
from wheelyard.project.cells import LATEST_HOLDS_FOR, Cell, Scenario
from wheelyard.records import step_keys
from wheelyard.records.keys import Key
from wheelyard.records.record import Artifact, VerifyRecord, WheelRecord
from wheelyard.records.run import Checkout, Run
from wheelyard.records.step_keys import GateKeys, differences
from wheelyard.records.steps import Draft, Steps
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import subjects, suite
from wheelyard.verify.executors import Executors
from wheelyard.verify.executors.executor import Executor, NoHardwareError
from wheelyard.verify.requirements import name_of
from wheelyard.verify.resolution import Resolution
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.test_run import TestRun, Trials
from wheelyard.wheels import requirements


@dataclass(frozen=True)
class ScenarioResult:
    """How one scenario went. `cell` is the plan's, and `subject` is None if that has no wheel to test."""

    subject: WheelUnderTest | None
    cell: Cell
    scenario: Scenario
    record: VerifyRecord

    @property
    def tested_cell(self) -> Cell:
        return self.subject.cell if self.subject else self.cell

    @property
    def label(self) -> str:
        """It names the Python and architecture that ran."""
        return self.subject.label if self.subject else self.cell.id

    @property
    def name(self) -> str:
        return f"{self.label} {self.scenario.name}"


@dataclass(frozen=True, kw_only=True)
class Verifier:
    """Tests the wheels that the records name."""

    inputs: Run
    workspace: Workspace
    checkout: Checkout
    gate_keys: GateKeys
    steps: Steps
    executors: Executors
    trials: Trials

    def verify(self, cells: Sequence[Cell], scenarios: Sequence[Scenario]) -> list[ScenarioResult]:
        """The results are in the order of the cells."""
        results: list[ScenarioResult] = []
        work: list[tuple[Cell, WheelUnderTest, Scenario]] = []
        for cell in cells:
            try:
                wheel = self.built_wheel(cell)
            except EXPECTED as error:
                results += [
                    _untested(cell, scenario, explain(error))
                    for scenario in scenarios
                    if scenario.applies_to(cell)
                ]
                continue
            for subject in subjects.of_cell(self.inputs, cell, wheel):
                work += [
                    (cell, subject, scenario) for scenario in scenarios if scenario.applies_to(subject.cell)
                ]

        def run(item: tuple[Cell, WheelUnderTest, Scenario]) -> ScenarioResult:
            cell, subject, scenario = item
            return ScenarioResult(subject, cell, scenario, self._run_scenario(subject, scenario))

        results += process.map_in_threads(run, work, self._workers([subject for _, subject, _ in work]))
        position = {cell: number for number, cell in enumerate(cells)}
        return sorted(results, key=lambda result: position[result.cell])

    def open_shell(self, cell: Cell, scenario: Scenario) -> None:
        """It leaves no record. Of a wheel's architectures it takes the host's own, if there is one."""
        candidates = subjects.of_cell(self.inputs, cell, self.built_wheel(cell))
        subject = min(candidates, key=lambda item: (item.cell != cell, not item.platform.is_host))
        label = f"{subject.label} {scenario.name}"
        with terminal.activity(label, self.workspace.log(f"shell-{cell.id}-{scenario.name}")):
            terminal.step("preparing the shell")
            trial = self.trials.prepare(subject, scenario, self.executors.choose(cell, subject.platform))
            trial.open_shell(trial.resolve())

    def built_wheel(self, cell: Cell) -> Artifact:
        """A cell's wheel, if it was built and is untouched. One from another source gives only a warning."""
        records, command = self.workspace.records, f"`nox -s {cell.session}`"
        record = records.read(WheelRecord, cell.id)
        if not record:
            skips = records.skips(WheelRecord, cell.id)
            raise Unavailable(
                f"it has no wheel ({skips[0].message})" if skips else "it has no wheel",
                f"Run {command} first.",
            )
        if not record.passed:
            raise WheelyardError("its wheel did not build", f"Correct what {command} reports.")
        if problem := self.workspace.problem_with(record.wheel):
            raise WheelyardError(problem, f"Run {command} again.")
        if differences(record.gate_key, self.gate_keys.for_wheel(cell.backend)):
            terminal.warn_once(
                f"some wheels are not from this source or these options, so `status` will want {command} run again"
            )
        return record.wheel

    def _workers(self, to_test: Sequence[WheelUnderTest]) -> int:
        for subject in to_test:
            if not subject.cell.backend.settings.cuda:
                continue
            executor = self._executor(subject)
            if not isinstance(executor, WheelyardError) and executor.kind == "gpu":
                return 1  # tests that share a GPU would compete for its memory
        return self.inputs.test_runs

    def _executor(self, subject: WheelUnderTest) -> Executor | WheelyardError:
        try:
            return self.executors.choose(subject.cell, subject.platform)
        except EXPECTED as error:
            return explain(error)

    def _run_scenario(self, subject: WheelUnderTest, scenario: Scenario) -> VerifyRecord:
        executor = self._executor(subject)
        name = subject.record_subject(
            scenario, "native" if isinstance(executor, WheelyardError) else executor.kind
        )

        def work(draft: Draft[VerifyRecord]) -> VerifyRecord | None:
            draft.record = replace(
                draft.record,
                gate_key=self.gate_keys.for_test(scenario),
                artifacts=[subject.wheel],
                scenario=scenario.name,
                python=str(subject.cell.python),
                architecture=subject.platform.arch,
                no_hardware=isinstance(executor, NoHardwareError),
            )
            if isinstance(executor, WheelyardError):
                raise executor
            draft.record = replace(draft.record, executor_kind=executor.kind, executor_name=executor.name)
            return self._test(self.trials.prepare(subject, scenario, executor), draft)

        label = f"{subject.label} {scenario.name}"
        if self.inputs.options.test_args:
            return self.steps.try_out(VerifyRecord, name, work, label)
        return self.steps.run(VerifyRecord, name, work, label)

    def _test(self, trial: TestRun, draft: Draft[VerifyRecord]) -> VerifyRecord | None:
        resolved = trial.resolve()
        pinned = uv.versions(resolved.under_test)
        direct = sorted(set(map(name_of, trial.dependencies())))
        draft.record = replace(
            draft.record, versions={name: pinned[name] for name in direct if name in pinned}
        )
        cache_key = self._cache_key(trial, resolved)
        max_age = LATEST_HOLDS_FOR if trial.scenario.takes_newest else None
        if not trial.options.test_args and (
            record := self.steps.reusable(VerifyRecord, draft.record.subject, cache_key, max_age)
        ):
            return record
        draft.set_cache_key(cache_key)
        draft.record = draft.record.noting(*trial.resolver.notes, trial.suite.note)
        terminal.step(f"testing ({trial.executor.name})" if trial.executor.name else "testing")
        trial.run(resolved, draft)
        return None

    def _cache_key(self, trial: TestRun, resolved: Resolution) -> Key:
        """The wheel's hash is not in it, since that is in the record's name."""
        config, sources = self.inputs.config, trial.resolver.sources
        passed = suite.passed_names(config.verify)
        return (
            self.checkout.content_key()
            | self.gate_keys.named_test_settings(trial.scenario)
            | Key.of({"suite": vars(trial.suite), "executor": trial.executor.name})
            | Key({"wheelyard": installation.code_digest()})
            | requirements.key(resolved.under_test, "dependency", sources)
            | requirements.key(resolved.for_tests, "test-requirement", sources)
            | step_keys.of_cibuildwheel_variables(for_tests=True)
            | step_keys.of_passed_variables(passed, config)
            | trial.executor.key()
        )


def _untested(cell: Cell, scenario: Scenario, error: WheelyardError) -> ScenarioResult:
    """The result for a cell with no wheel to test. It is shown, and not stored."""
    record = VerifyRecord(subject=cell.id, scenario=scenario.name, python=str(cell.python))
    return ScenarioResult(
        None,
        cell,
        scenario,
        record.finish("skipped" if isinstance(error, Unavailable) else "failed", error),
    )
