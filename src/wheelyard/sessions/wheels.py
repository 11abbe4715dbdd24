"""The sessions that build wheels."""

from __future__ import annotations

from collections.abc import Mapping

from wheelyard.audit import library_names
from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError
from wheelyard.plan import overview
from wheelyard.plan.cells import Cell, nearest_to_host_first
from wheelyard.records.kinds import WheelRecord
from wheelyard.run.steps import Steps
from wheelyard.sessions import results, shells
from wheelyard.sessions.closing import Closing
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.sessions.services import Services

_EXAMPLE_BACKENDS = {
    "linux": ("cpu", "manylinux_2_28_x86_64"),
    "macos": ("universal2", "macosx_10_15_universal2"),
    "windows": ("cpu", "win_amd64"),
}


def wheels(call: Call) -> SessionResult:
    services, inputs = call.services, call.services.inputs
    system = call.session.removeprefix("wheels-")
    if not call.parts:
        name, platform = _EXAMPLE_BACKENDS[system]
        remedy = f'Add [tool.wheelyard.{system}.{name}] with platform = "{platform}".'
        raise ConfigError(f"{inputs.project.where(system)}: no backend is declared", remedy)

    def is_called_for(cell: object) -> bool:
        return isinstance(cell, Cell) and cell.session == call.session and cell.label in call.parts

    cells = list(filter(is_called_for, inputs.selection.cells))
    if not cells:
        if any(map(is_called_for, inputs.selection.unaffected)):
            return SessionResult({"cells": []}, Verdict("skipped", "not affected"))
        raise ConfigError(
            f"the options select none of these {system} cells",
            "`nox -s plan` lists the cells.",
            excerpt="\n".join(inputs.selection.why_elsewhere),
        )
    if shells.is_for_the_build(call):
        return shells.in_the_build(call, cells)

    records = services.build_wheels(cells)
    records |= _failure_without_git(services, records)
    _show_table(call, {cell: record for cell, record in records.items() if record.outcome != "skipped"})
    results.explain(services, [(cell.id, record) for cell, record in records.items()])
    demanded = call.named_parts | {
        cell.label for cell in cells if cell.backend in inputs.selection.named_backends
    }
    return SessionResult(
        {"cells": results.as_json(services.steps, records.values())},
        part_verdicts=results.part_verdicts(
            {cell.label: record for cell, record in records.items()}, demanded
        ),
        closing=_closing(call, records),
    )


def _failure_without_git(services: Services, records: Mapping[Cell, WheelRecord]) -> dict[Cell, WheelRecord]:
    """In CI, the job that packs the sdist builds nothing. So one cell must also build from the archive alone."""
    plan, packed = services.inputs.plan, services.sources.handed_on
    if not packed:
        return {}
    cell = nearest_to_host_first(cell for cell in plan.cells if plan.builds_from_sdist(cell.backend))[0]
    if cell not in records or not records[cell].passed:
        return {}
    error = services.error_without_git(packed, cell)
    return {cell: services.steps.save(records[cell].finish("failed", error))} if error else {}


def _show_table(call: Call, records: Mapping[Cell, WheelRecord]) -> None:
    steps = call.services.steps
    if len(records) > overview.MOST_ROWS and not call.services.inputs.options.verbose:
        states = [(cell, (_result(steps, record), _bundled(record))) for cell, record in records.items()]
        terminal.table(("backend", "result", "bundled", "Pythons"), overview.rows(states))
    elif records:
        head = ("cell", "result", "wheel", "size", "bundled", "time", "cache hits")
        rows = [_row(steps, record) for record in records.values()]
        terminal.table(head, rows, optional=("wheel", "cache hits"))


def _result(steps: Steps, record: WheelRecord) -> str:
    return "shared" if record.passed and record.is_shared else results.result_text(steps, record)


def _bundled(record: WheelRecord) -> str:
    return terminal.some(list(dict.fromkeys(map(library_names.stem, record.bundled))))


def _row(steps: Steps, record: WheelRecord) -> list[str]:
    row = [record.subject, _result(steps, record)]
    if not record.passed:
        return [*row, "", "", "", "", ""]
    row += [record.wheel.name, terminal.size(record.wheel.size), _bundled(record)]
    if record.is_shared or not steps.is_new(record):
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
    is_whole_matrix = not problems and len(records) == len(call.services.inputs.selection.cells)
    sessions = ["verify"] if call.services.inputs.options.incremental else ["verify", "status"]
    if not is_whole_matrix:
        sessions.insert(0, call.session)  # `--here` then leaves out the other systems' cells
    next_command = call.suggestions.to_go_on(*sessions, is_whole_matrix=is_whole_matrix)
    return Closing(done=done, problems=problems, next_command=next_command)


def _what_was_built(call: Call, records: list[WheelRecord]) -> str:
    names = {record.wheel.name for record in records}
    new = {
        record.wheel.name for record in records if call.services.steps.is_new(record) and not record.is_shared
    }
    folder = terminal.short(call.services.workspace.wheelhouse)
    if not names:
        return ""
    if not new:
        return f"Kept {terminal.count(len(names), 'wheel')} in {folder}."
    others = f", beside {len(names - new)} kept" if names - new else ""
    return f"Built {terminal.count(len(new), 'wheel')} in {folder}{others}."
