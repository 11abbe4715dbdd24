"""The work of `verify`: testing each selected wheel in each selected scenario."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from wheelyard.audit import findings
from wheelyard.base import files, installation, process, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError, explain
from wheelyard.building import requirements
from wheelyard.project.cells import LATEST_HOLDS_FOR, Cell, Scenario
from wheelyard.records import staleness, step_keys, steps
from wheelyard.records.keys import Key
from wheelyard.records.record import Artifact, VerifyRecord, WheelRecord
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import executors, loading, parts, subjects, suite, systems, twins
from wheelyard.verify.crashes import CrashError
from wheelyard.verify.executors.executor import Executor, NoHardwareError
from wheelyard.verify.requirements import canonical_name
from wheelyard.verify.resolution import Resolution
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.test_run import Progress, TestRun

_RESOLVING_AT_ONCE = 8  # they mostly wait for the index
_PORT_TAKEN = (b"ddress already in use", b"Only one usage of each socket address")


@dataclass(frozen=True)
class ScenarioResult:
    """The result of one scenario. `cell` is a cell of the plan, and `subject` is None if it has no wheel to test."""

    subject: WheelUnderTest | None
    cell: Cell
    scenario: Scenario
    record: VerifyRecord

    @property
    def tested_cell(self) -> Cell:
        return self.subject.cell if self.subject else self.cell

    @property
    def label(self) -> str:
        """The tested cell's id, with the architecture that ran if the wheel has several."""
        return self.subject.label if self.subject else self.cell.id

    @property
    def name(self) -> str:
        return f"{self.label} {self.scenario.name}"


@dataclass(frozen=True, eq=False)
class _Work:
    cell: Cell
    subject: WheelUnderTest
    scenario: Scenario

    @property
    def label(self) -> str:
        return f"{self.subject.label} {self.scenario.name}"


def verify(run: Run, cells: Sequence[Cell], scenarios: Sequence[Scenario]) -> list[ScenarioResult]:
    """Test the cells' wheels side by side, and return the results in the order of the cells."""
    findings.require_known_ids(run.config.audit.accept, run.project.where("audit.accept"))
    results: list[ScenarioResult] = []
    work: list[_Work] = []
    for cell in cells:
        try:
            wheel = built_wheel(run, cell)
        except EXPECTED as error:
            results += [_untested(cell, item, error) for item in scenarios if item.applies_to(cell)]
            continue
        for subject in subjects.of_cell(run, cell, wheel):
            work += [_Work(cell, subject, item) for item in scenarios if item.applies_to(subject.cell)]

    records = _run_all(run, work)
    results += [ScenarioResult(item.subject, item.cell, item.scenario, records[item]) for item in work]
    position = {cell: number for number, cell in enumerate(cells)}
    return sorted(results, key=lambda result: position[result.cell])


def _environment(run: Run, item: _Work) -> str:
    """Return a hash of all that a scenario gives its tests, or "" if that is unknown. Its step then reports why."""
    try:
        executor = executors.choose(run, item.subject.cell, item.subject.platform)
        with terminal.activity(item.label):
            return twins.environment(*systems.choose(TestRun(run, item.subject, item.scenario, executor)))
    except EXPECTED:
        return ""


def _run_all(run: Run, work: Sequence[_Work]) -> dict[_Work, VerifyRecord]:
    """Start each test run as soon as its versions are resolved. Those that have an earlier twin come last."""
    # Tests that share a GPU would compete for its memory.
    workers = 1 if any(_is_on_gpu(run, item.subject) for item in work) else run.test_runs
    records: dict[_Work, VerifyRecord] = {}
    twin_of: dict[_Work, _Work] = {}

    def without_twins(environments: Iterable[str]) -> Iterator[_Work]:
        first_with: dict[str, _Work] = {}
        for item, environment in zip(work, environments, strict=True):
            if environment and environment in first_with:
                twin_of[item] = first_with[environment]
            else:
                first_with[environment] = item
                yield item

    def test(item: _Work) -> None:
        first = twin_of.get(item)
        twin = twins.Twin(first.scenario, records[first]) if first else None
        records[item] = _run_scenario(run, item, twin)

    with process.in_threads(functools.partial(_environment, run), work, _RESOLVING_AT_ONCE) as resolving:
        process.map_in_threads(test, without_twins(future.result() for future in resolving), workers)
    process.map_in_threads(test, twin_of, workers)

    may_run_again = min(workers, len(work)) > 1 and not run.options.fail_fast
    for item in work:
        if may_run_again and _found_a_port_taken(run, records[item]):
            terminal.say(f"{item.label} runs again alone, since another test run may have had its port")
            test(item)
    return records


def open_shell(run: Run, cell: Cell, scenario: Scenario) -> None:
    """Open a shell in a scenario's environment, on the host's own architecture if the wheel has it."""
    candidates = subjects.of_cell(run, cell, built_wheel(run, cell))
    subject = min(candidates, key=lambda item: (item.cell != cell, not item.platform.is_host))
    log = run.workspace.log(f"shell-{cell.id}-{scenario.name}")
    with terminal.activity(f"{subject.label} {scenario.name}", log):
        terminal.step("preparing the shell")
        usual = TestRun(run, subject, scenario, executors.choose(run, cell, subject.platform))
        test_run, resolved = systems.choose(usual)
        test_run.open_shell(resolved)


def built_wheel(run: Run, cell: Cell) -> Artifact:
    """Return a cell's wheel, or raise unless it was built and is untouched. A stale wheel only gets a warning."""
    records, command = run.workspace.records, f"`nox -s {cell.session}`"
    record = records.read(WheelRecord, cell.id)
    if not record:
        skips = records.skips(WheelRecord, cell.id)
        message = f"it has no wheel ({skips[0].message})" if skips else "it has no wheel"
        raise Unavailable(message, f"Run {command} first.")
    if not record.passed:
        raise WheelyardError("its wheel did not build", f"Correct what {command} reports.")
    if problem := run.workspace.problem_with(record.wheel):
        raise WheelyardError(problem, f"Run {command} again.")
    if not staleness.is_current(record, step_keys.for_wheel(run, cell.backend)):
        terminal.warn_once(
            f"some wheels are not from this source or these options, so `status` will want {command} run again"
        )
    return record.wheel


def cache_key(test_run: TestRun, resolved: Resolution) -> Key:
    """Return the key that decides whether a test runs again. The wheel's hash is in the record's name."""
    run, sources = test_run.run, test_run.sources
    return (
        step_keys.source_bytes(run)
        | step_keys.test_settings(run, test_run.scenario)
        | Key.of({"suite": vars(test_run.suite), "executor": test_run.executor.name})
        | Key({"wheelyard": installation.code_digest()})
        | requirements.key(resolved.under_test, "dependency", sources)
        | requirements.key(resolved.for_tests, "test-requirement", sources)
        | step_keys.of_cibuildwheel_variables(for_tests=True)
        | step_keys.of_passed_variables(suite.passed_variable_names(run.config.verify), run.config)
        | test_run.executor.key()
    )


def _found_a_port_taken(run: Run, record: VerifyRecord) -> bool:
    path = run.workspace.wheelhouse / record.log
    if record.outcome != "failed" or not path.is_file():
        return False
    with path.open("rb") as log:
        return bool(files.found_in_stream(log, _PORT_TAKEN))


def _is_on_gpu(run: Run, subject: WheelUnderTest) -> bool:
    if not subject.cell.backend.settings.cuda:
        return False
    executor = _executor(run, subject)
    return not isinstance(executor, WheelyardError) and executor.kind == "gpu"


def _executor(run: Run, subject: WheelUnderTest) -> Executor | WheelyardError:
    try:
        return executors.choose(run, subject.cell, subject.platform)
    except EXPECTED as error:
        return explain(error)


def _run_scenario(run: Run, item: _Work, twin: twins.Twin | None) -> VerifyRecord:
    subject, scenario = item.subject, item.scenario
    executor = _executor(run, subject)
    found = None if isinstance(executor, WheelyardError) else executor
    blank = VerifyRecord(
        subject=subject.record_subject(scenario, found.kind if found else "native"),
        artifacts=[subject.wheel],
        scenario=scenario.name,
        python=str(subject.cell.python),
        architecture=subject.platform.arch,
        executor_kind=found.kind if found else None,
        executor_name=found.name if found else "",
        no_hardware=isinstance(executor, NoHardwareError),
    )

    def work(record: VerifyRecord) -> VerifyRecord:
        settings = cibuildwheel.settings(run, subject.cell)
        record = replace(
            record, test_skipped=suite.is_skipped(run.project, scenario, settings, subject.platform)
        )
        if isinstance(executor, WheelyardError):
            return record.finish(executor)
        return _test(TestRun(run, subject, scenario, executor), record, twin)

    step = steps.try_step if run.options.test_args else steps.record_step
    return step(
        run,
        blank,
        work,
        lambda: step_keys.for_test(run, scenario),
        item.label,
        may_fail=scenario.settings.advisory,
    )


def _test(usual: TestRun, blank: VerifyRecord, twin: twins.Twin | None) -> VerifyRecord:
    """Run the tests and return their record, or keep an earlier pass that had the same inputs."""
    run = usual.run
    try:
        test_run, resolved = systems.choose(usual)
    except CommandError:
        if not blank.test_skipped or run.options.sanitizers:
            raise
        return _load_without_dependencies(usual, blank)
    record = blank.with_cache_key(cache_key(test_run, resolved))
    why = ""
    if not run.options.test_args:
        max_age = LATEST_HOLDS_FOR if test_run.scenario.takes_newest else None
        earlier, why = steps.find_reusable(run, record, max_age)
        if earlier:
            return steps.keep(run, earlier, record.gate_key)

    terminal.step(f"testing ({test_run.executor.name})" if test_run.executor.name else "testing")
    progress, error = Progress(), None
    if twin and twin.has_just_passed:
        record = replace(record, same_as=twin.scenario.name)
        progress.counts, progress.installed = twin.record.tests, twin.record.installed
        progress.tests_have_passed = True
    try:
        systems.execute(usual, test_run, resolved, progress)
    except EXPECTED as caught:
        error = caught

    notes = [*usual.resolver.notes, *test_run.resolver.notes, test_run.suite.note, *progress.notes]
    pinned = uv.versions(resolved.under_test)
    direct = sorted(set(map(canonical_name, test_run.dependencies())))
    return replace(
        record.noting(*notes, *findings.warn(progress.findings)),
        findings=[finding.as_json() for finding in progress.findings],
        libc=progress.libc,
        lacks_symbols=isinstance(error, CrashError) and error.lacks_symbols,
        why=why,
        versions={name: pinned[name] for name in direct if name in pinned},
        installed=progress.installed,
        tests=progress.counts,
        preparation_seconds=round(progress.preparation_seconds, 2),
    ).finish(error)


def _load_without_dependencies(test_run: TestRun, record: VerifyRecord) -> VerifyRecord:
    """Judge a wheel whose tests are skipped and whose dependencies have no wheels, which is often why they are."""
    libraries = parts.libraries(test_run.wheel, test_run.ownership)
    outcomes = test_run.load_alone(libraries)
    Progress().judge(loading.broken_libraries(libraries, outcomes), test_run.run.config.audit.accept)
    note = "cibuildwheel's test-skip matches it, and its dependencies have no wheels, so only its binaries were loaded"
    return record.noting(note).finish()


def _untested(cell: Cell, scenario: Scenario, error: WheelyardError | OSError) -> ScenarioResult:
    """Return the result for a cell that has no wheel to test. The result is shown, but not stored."""
    record = VerifyRecord(subject=cell.id, scenario=scenario.name, python=str(cell.python))
    return ScenarioResult(None, cell, scenario, record.finish(error))
