"""The sessions that build wheels, presets, images and the sdist."""

from __future__ import annotations

from collections.abc import Mapping

from wheelyard.audit import contents
from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.building import batch, pipeline, symbols
from wheelyard.building.routes.images import build_dockerfile
from wheelyard.building.sdist import obtain as obtain_sdist
from wheelyard.ci import service
from wheelyard.native import preset
from wheelyard.project import cells
from wheelyard.project.cells import Cell, NativeBuild, nearest_to_host_first
from wheelyard.project.presets import Presets
from wheelyard.records import steps
from wheelyard.records.record import ImageRecord, NativeRecord, Record, SdistRecord, VerifyRecord, WheelRecord
from wheelyard.records.run import Run
from wheelyard.release import gate, source_distribution
from wheelyard.sessions import preflight, results
from wheelyard.sessions.closing import Closing
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.toolchains.dependencies import downloads
from wheelyard.verify import scenarios

_EXAMPLE_BACKENDS = {
    "linux": ("cpu", "manylinux_2_28_x86_64"),
    "macos": ("universal2", "macosx_10_15_universal2"),
    "windows": ("cpu", "win_amd64"),
}


def wheels(call: Call) -> SessionResult:
    run = call.run
    system = call.session.removeprefix("wheels-")
    if not call.parts:
        name, platform = _EXAMPLE_BACKENDS[system]
        remedy = f'Add [tool.wheelyard.{system}.{name}] with platform = "{platform}".'
        raise ConfigError(f"{run.project.where(system)}: no backend is declared", remedy)

    def is_called_for(cell: object) -> bool:
        return isinstance(cell, Cell) and cell.session == call.session and cell.label in call.parts

    cells = list(filter(is_called_for, run.selection.cells))
    if not cells:
        if any(map(is_called_for, run.selection.unaffected)):
            return SessionResult({"cells": []}, Verdict("skipped", "not affected"))
        raise ConfigError(
            f"the options select none of these {system} cells",
            "`nox -s plan` lists the cells.",
            excerpt="\n".join(run.selection.why_elsewhere),
        )
    preflight.require_honoured(run, cells)
    # In a command that also runs `verify`, the wheel is built as usual, and the shell is that of its tests.
    if run.options.shell and not call.also_runs("verify"):
        pipeline.open_shell(run, results.cell_for_shell(cells))
        return results.SHELL_RESULT

    records = batch.build_wheels(run, cells, gate.current_wheels(run, cells) if run.options.reuse else {})
    records |= _failure_without_git(run, records)
    _show_table(call, {cell: record for cell, record in records.items() if record.outcome != "skipped"})
    results.explain(run, [(cell.id, record) for cell, record in records.items()])
    demanded = call.named_parts | {
        cell.label for cell in cells if cell.backend in run.selection.named_backends
    }
    return SessionResult(
        {"cells": results.as_json(records.values())},
        part_verdicts=results.part_verdicts(
            {cell.label: record for cell, record in records.items()}, demanded
        ),
        closing=_closing(call, records),
    )


def _failure_without_git(run: Run, records: Mapping[Cell, WheelRecord]) -> dict[Cell, WheelRecord]:
    """If another job or machine packed the sdist, build one cell from it without git. Return its record on failure."""
    has_built = any(
        record.is_new and not record.is_shared and record.sdist_content for record in records.values()
    )
    packed = obtain_sdist(run).handed_on if has_built else None
    if not packed:
        return {}
    cell = nearest_to_host_first(cell for cell in run.plan.cells if run.plan.builds_from_sdist(cell.backend))[
        0
    ]
    if cell not in records or not records[cell].passed:
        return {}
    error = batch.error_without_git(run, cell, packed)
    return {cell: steps.save(run, records[cell].finish(error))} if error else {}


def _show_table(call: Call, records: Mapping[Cell, WheelRecord]) -> None:
    if len(records) > cells.MOST_ROWS and not call.run.options.verbose:
        states = [(cell, (_result(record), _bundled(record))) for cell, record in records.items()]
        terminal.table(("backend", "result", "bundled", "Pythons"), cells.rows_by_backend(states))
    elif records:
        head = ("cell", "result", "wheel", "size", "bundled", "time", "cache hits")
        rows = [_row(record) for record in records.values()]
        terminal.table(head, rows, optional=("wheel", "cache hits"))


def _result(record: WheelRecord) -> str:
    return "shared" if record.passed and record.is_shared else results.result_text(record)


def _bundled(record: WheelRecord) -> str:
    return terminal.join_truncated(list(dict.fromkeys(map(contents.library_stem, record.bundled))))


def _row(record: WheelRecord) -> list[str]:
    row = [record.subject, _result(record)]
    if not record.passed:
        return [*row, "", "", "", "", ""]
    row += [record.wheel.name, terminal.size(record.wheel.size), _bundled(record)]
    if record.is_shared or not record.is_new:
        return [*row, "", ""]
    hits = record.cache_hits + record.shared_cache_hits
    return [*row, terminal.duration(record.duration), f"{hits}/{record.compilations}"]


def _closing(call: Call, records: Mapping[Cell, WheelRecord]) -> Closing:
    problems = results.problems((cell.id, record) for cell, record in records.items())
    done = _what_was_built(call, [record for record in records.values() if record.passed])
    for cell, record in records.items():
        if record.outcome == "failed":
            command = call.suggestions.to_build(cell)
            return Closing(done=done, problems=problems, to_reproduce=command, can_open_shell=True)
    if not done:
        return Closing(problems=problems)
    is_whole_matrix = not problems and len(records) == len(call.run.selection.cells)
    sessions = ["verify"] if call.run.options.incremental else ["verify", "status"]
    if not is_whole_matrix:
        sessions.insert(0, call.session)  # `--here` then leaves out the other systems' cells
    next_command = call.suggestions.to_go_on(*sessions, is_whole_matrix=is_whole_matrix)
    return Closing(done=done, problems=problems, next_command=next_command)


def _what_was_built(call: Call, records: list[WheelRecord]) -> str:
    names = {record.wheel.name for record in records}
    new = {record.wheel.name for record in records if record.is_new and not record.is_shared}
    folder = terminal.short(call.run.workspace.wheelhouse)
    if not names:
        return ""
    if not new:
        return f"Kept {terminal.count(len(names), 'wheel')} in {folder}."
    others = f", beside {len(names - new)} kept" if names - new else ""
    return f"Built {terminal.count(len(new), 'wheel')} in {folder}{others}."


def native(call: Call) -> SessionResult:
    run = call.run
    if not call.parts:
        Presets.load(run.project.presets_folder)  # this raises if a faulty presets file is the cause
        raise ConfigError(
            "the project has no configure preset", "Add one to CMakePresets.json, or set `source.presets`."
        )
    named = call.named_parts | set(run.options.preset)
    wanted = _wanted_presets(call, named)
    if not wanted:
        return SessionResult({"presets": []}, Verdict("skipped", "no preset is selected"))
    affected = [item for item in wanted if item not in run.selection.unaffected]
    if not affected:
        return SessionResult({"presets": []}, Verdict("skipped", "not affected"))
    records = {}
    for item in affected:
        kept = gate.check_native(run, item).passed_record(NativeRecord) if run.options.reuse else None
        records[item.preset] = preset.build_preset(run, item, kept)
    rows = [_native_row(record) for record in records.values()]
    terminal.table(("preset", "result", "tests passed", "packages", "time"), rows)
    results.explain(run, records.items())
    failed = [name for name, record in records.items() if record.outcome == "failed"]
    to_reproduce = call.suggestions.to_repeat(f"native({failed[0]})") if failed else ""
    return SessionResult(
        {"presets": results.as_json(records.values())},
        part_verdicts=results.part_verdicts(records, named),
        closing=Closing(problems=results.problems(records.items()), to_reproduce=to_reproduce),
    )


def _wanted_presets(call: Call, named: frozenset[str]) -> list[NativeBuild]:
    """Return the presets that the user named, or else those that have a table, or else all."""
    run = call.run
    natives = run.plan.natives
    if named:
        natives = [item for item in natives if item.preset in named]
    elif any(item.declared for item in natives):
        natives = [item for item in natives if item.declared]
    if run.selection.named_backends:
        natives = [item for item in natives if item.backend in run.selection.named_backends]
    return [item for item in natives if item.preset in call.parts]


def _native_row(record: NativeRecord) -> list[str]:
    took = terminal.duration(record.duration) if record.passed and record.is_new else ""
    return [
        record.subject,
        results.result_text(record),
        results.counts_text(record.tests),
        _files(record),
        took,
    ]


def _files(record: Record) -> str:
    return ", ".join(artifact.name for artifact in record.artifacts if not symbols.is_one(artifact.name))


def images(call: Call) -> SessionResult:
    run = call.run
    backends = [backend for backend in run.selection.backends if backend.settings.dockerfile]
    if not backends:
        return SessionResult({"images": []}, Verdict("skipped", "no selected backend has a `dockerfile`"))
    records = [build_dockerfile(run, backend) for backend in backends]
    terminal.table(("backend", "result", "image"), [_image_row(record) for record in records])
    labelled = [(record.subject, record) for record in records]
    results.explain(run, labelled)
    service.set_output("images", " ".join(record.image for record in records))
    data = {"images": results.as_json(records)}
    return results.of_steps(call, data, labelled, has_failed=not all(record.passed for record in records))


def _image_row(record: ImageRecord) -> list[str]:
    result: str = record.outcome
    if record.passed:
        result = "built" if record.built else "up to date"
    return [record.subject, result, record.image]


def sdist(call: Call) -> SessionResult:
    run = call.run
    for backend in run.selection.backends:
        for name in backend.dependencies:
            downloads.pin(run, name)  # so that the jobs which start from this one take the same nightly
    cells = [cell for cell in run.selection.cells if run.plan.builds_from_sdist(cell.backend)]
    if not cells:
        terminal.say("The selected backends use no sdist.")
        return SessionResult({"steps": []})
    packed = source_distribution.pack(run)
    records: dict[str, Record] = {"sdist": packed}
    if packed.passed and not run.options.check_later:
        records |= _build_and_test(run, packed, nearest_to_host_first(cells)[0])
    rows = []
    for name, record in records.items():
        if_new = "passed" if isinstance(record, VerifyRecord) else "built"
        rows.append([name, results.result_text(record, if_new), _files(record)])
    terminal.table(("step", "result", "file"), rows)
    results.explain(run, records.items())
    data = {"steps": results.as_json(records.values())}
    has_failed = any(record.outcome == "failed" for record in records.values())
    return results.of_steps(call, data, records.items(), has_failed=has_failed)


def _build_and_test(run: Run, packed: SdistRecord, cell: Cell) -> dict[str, Record]:
    """Check the sdist by building one cell and testing it in one scenario, and return the records by label.

    A current wheel that was built from the same files is reused.
    """
    kept = gate.current_wheels(run, [cell])
    if not run.options.reuse and (cell not in kept or kept[cell].sdist_content != packed.content):
        kept = {}
    wheel = batch.build_wheels(run, [cell], kept)[cell]
    is_built_without_git = wheel.is_new and not run.source().checkout
    needs_proof = wheel.passed and packed.is_new and not is_built_without_git
    if needs_proof and (error := batch.error_without_git(run, cell, packed)):
        return {"sdist": steps.save(run, packed.finish(error))}
    scenario = run.plan.default_scenario(cell)
    tests = scenarios.verify(run, [cell], [scenario]) if wheel.passed and scenario else []
    if wheel.outcome != "failed" and all(test.record.outcome == "skipped" for test in tests):
        raise WheelyardError(
            f"this host cannot build and test {cell.id} from the sdist",
            "Choose another with --backend, or pass --check-later.",
        )
    return {cell.id: wheel, **{f"{test.label} {test.scenario.name}": test.record for test in tests}}
