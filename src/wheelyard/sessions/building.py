"""The sessions that make presets, images and the sdist."""

from __future__ import annotations

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.building.builders import dockerfile
from wheelyard.ci.providers import registry as ci_service
from wheelyard.config.presets import Presets
from wheelyard.plan.cells import Cell, NativeBuild, nearest_to_host_first
from wheelyard.records.kinds import ImageRecord, NativeRecord, SdistRecord, VerifyRecord, WheelRecord
from wheelyard.records.record import Record
from wheelyard.release.source_distribution import SdistPacker
from wheelyard.run.steps import Steps
from wheelyard.sessions import results
from wheelyard.sessions.closing import Closing
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.sessions.services import Services


def native(call: Call) -> SessionResult:
    services, inputs = call.services, call.services.inputs
    if not call.parts:
        Presets.load(inputs.project.presets_folder)  # it raises if that is why there is none
        raise ConfigError(
            "the project has no configure preset", "Add one to CMakePresets.json, or set `source.presets`."
        )
    named = call.named_parts | set(inputs.options.preset)
    wanted = _wanted_presets(call, named)
    if not wanted:
        return SessionResult({"presets": []}, Verdict("skipped", "no preset is selected"))
    affected = [item for item in wanted if item not in inputs.selection.unaffected]
    if not affected:
        return SessionResult({"presets": []}, Verdict("skipped", "not affected"))
    records = {}
    for item in affected:
        kept = services.gate.check_native(item).passed_record(NativeRecord) if inputs.options.reuse else None
        records[item.preset] = services.presets.build(item, kept)
    rows = [_native_row(services.steps, record) for record in records.values()]
    terminal.table(("preset", "result", "tests passed", "packages", "time"), rows)
    results.explain(services, records.items())
    failed = [preset for preset, record in records.items() if record.outcome == "failed"]
    to_reproduce = call.suggestions.to_repeat(f"native({failed[0]})") if failed else ""
    return SessionResult(
        {"presets": results.as_json(services.steps, records.values())},
        part_verdicts=results.part_verdicts(records, named),
        closing=Closing(problems=results.problems(records.items()), to_reproduce=to_reproduce),
    )


def _wanted_presets(call: Call, named: frozenset[str]) -> list[NativeBuild]:
    """Those that the user named, or else those that have a table, or else all."""
    inputs = call.services.inputs
    natives = inputs.plan.natives
    if named:
        natives = [item for item in natives if item.preset in named]
    elif any(item.declared for item in natives):
        natives = [item for item in natives if item.declared]
    if inputs.selection.named_backends:
        natives = [item for item in natives if item.backend in inputs.selection.named_backends]
    return [item for item in natives if item.preset in call.parts]


def _native_row(steps: Steps, record: NativeRecord) -> list[str]:
    took = terminal.duration(record.duration) if record.passed and steps.is_new(record) else ""
    return [
        record.subject,
        results.result_text(steps, record),
        results.counts_text(record.tests),
        _files(record),
        took,
    ]


def _files(record: Record) -> str:
    return ", ".join(artifact.name for artifact in record.artifacts)


def images(call: Call) -> SessionResult:
    services = call.services
    backends = [backend for backend in services.inputs.selection.backends if backend.settings.dockerfile]
    if not backends:
        return SessionResult({"images": []}, Verdict("skipped", "no selected backend has a `dockerfile`"))
    records = [
        dockerfile.build(services.inputs, services.checkout, services.toolbox, services.steps, backend)
        for backend in backends
    ]
    terminal.table(("backend", "result", "image"), [_image_row(record) for record in records])
    labelled = [(record.subject, record) for record in records]
    results.explain(services, labelled)
    ci_service.set_output("images", " ".join(record.image for record in records))
    data = {"images": results.as_json(services.steps, records)}
    return results.of_steps(call, data, labelled, has_failed=not all(record.passed for record in records))


def _image_row(record: ImageRecord) -> list[str]:
    result: str = record.outcome
    if record.passed:
        result = "built" if record.built else "up to date"
    return [record.subject, result, record.image]


def sdist(call: Call) -> SessionResult:
    services, inputs = call.services, call.services.inputs
    for backend in inputs.selection.backends:
        for name in backend.dependencies:
            services.downloads.pin(name)  # so that the jobs which start from this one take the same nightly
    cells = [cell for cell in inputs.selection.cells if inputs.plan.builds_from_sdist(cell.backend)]
    if not cells:
        terminal.say("The selected backends use no sdist.")
        return SessionResult({"steps": []})
    packer = SdistPacker(
        workspace=services.workspace,
        gate_keys=services.gate_keys,
        steps=services.steps,
        sources=services.sources,
        inputs=inputs,
        checkout=services.checkout,
        kept=services.gate.check_sdist()[1] if inputs.options.reuse else None,
    )
    packed = packer.pack()
    records: dict[str, Record] = {"sdist": packed}
    if packed.passed and not inputs.options.check_later:
        records |= _build_and_test(services, packed, nearest_to_host_first(cells)[0])
    rows = []
    for name, record in records.items():
        if_new = "passed" if isinstance(record, VerifyRecord) else "built"
        rows.append([name, results.result_text(services.steps, record, if_new), _files(record)])
    terminal.table(("step", "result", "file"), rows)
    results.explain(services, records.items())
    data = {"steps": results.as_json(services.steps, records.values())}
    has_failed = any(record.outcome == "failed" for record in records.values())
    return results.of_steps(call, data, records.items(), has_failed=has_failed)


def _build_and_test(services: Services, packed: SdistRecord, cell: Cell) -> dict[str, Record]:
    """Show that the sdist works, by one wheel in one scenario. A tested wheel that came from these files is kept."""
    current = services.gate.check_wheel(cell).passed_record(WheelRecord)
    wheel = services.build_wheels([cell], reuse=bool(current and current.sdist_content == packed.content))[
        cell
    ]
    is_built_without_git = services.steps.is_new(wheel) and not services.checkout.tree().checkout
    needs_proof = wheel.passed and services.steps.is_new(packed) and not is_built_without_git
    if needs_proof and (error := services.error_without_git(packed, cell)):
        return {"sdist": services.steps.save(packed.finish("failed", error))}
    scenario = services.inputs.plan.default_scenario(cell)
    tests = services.verifier.verify([cell], [scenario]) if wheel.passed and scenario else []
    if wheel.outcome != "failed" and all(test.record.outcome == "skipped" for test in tests):
        raise WheelyardError(
            f"this host cannot build and test {cell.id} from the sdist",
            "Choose another with --backend, or pass --check-later.",
        )
    return {cell.id: wheel, **{f"{test.label} {test.scenario.name}": test.record for test in tests}}
