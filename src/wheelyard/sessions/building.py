"""The sessions that make things."""

from __future__ import annotations

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError
from wheelyard.config.presets import Presets
from wheelyard.native import preset_build as native_builder
from wheelyard.records.record import Record
from wheelyard.run import service
from wheelyard.run.context import Context
from wheelyard.sessions.outcome import Outcome, Request, as_json, explain_all, judge, state
from wheelyard.wheels import batch as wheel_builder
from wheelyard.wheels.builders import images as image_builder

_EXAMPLES = {
    "linux": ("cpu", "manylinux_2_28_x86_64"),
    "macos": ("universal2", "macosx_10_15_universal2"),
    "windows": ("cpu", "win_amd64"),
}


def _wheel_row(context: Context, record: Record) -> list[str]:
    details, new = record.details, context.is_new(record)
    if not record.passed:
        return [record.subject, record.outcome, record.message, "", "", ""]
    (wheel,) = record.artifacts
    if details["built_by"] != record.subject:
        return [record.subject, "shared", wheel.name, terminal.size(wheel.size), "", ""]
    hits = f"{details['cache_hits'] + details['shared_cache_hits']}/{details['compilations']}" if new else ""
    took = terminal.duration(record.duration) if new else ""
    return [
        record.subject,
        state(context, record, "built"),
        wheel.name,
        terminal.size(wheel.size),
        took,
        hits,
    ]


def wheels(request: Request, system: str) -> Outcome:
    context, selected = request.context, set(request.context.selection.cells)
    if not request.items:
        name, platform = _EXAMPLES[system]
        remedy = f'Add [tool.wheelyard.{system}.{name}] with platform = "{platform}".'
        raise ConfigError(f"{context.project.where(system)}: no backend is declared", remedy)
    cells = [cell for cell in request.items.values() if cell in selected]
    if not cells:
        if set(context.unaffected) & set(request.items.values()):
            return Outcome({"cells": []}, {"": ("skipped", "not affected")})
        raise ConfigError(
            f"the options select none of these {system} cells", "`nox -s plan` lists the cells."
        )
    records = {cell.label: record for cell, record in wheel_builder.build(context, cells).items()}
    demanded = request.named | {
        cell.label for cell in cells if cell.backend in context.selection.named_backends
    }

    def close() -> None:
        rows = [_wheel_row(context, record) for record in records.values()]
        terminal.table(("cell", "result", "wheel", "size", "time", "cache hits"), rows)
        explain_all(context, [(record.subject, record) for record in records.values()])

    return Outcome({"cells": as_json(context, records)}, judge(records, demanded), close)


def native(request: Request) -> Outcome:
    context = request.context
    if not request.items:
        Presets.load(context.project.root)  # it raises if that is why there is none
        raise ConfigError("the project has no configure preset", "Add one to CMakePresets.json.")
    named = request.named | set(context.options.preset)
    any_declared = any(item.declared for item in context.plan.natives)
    wanted = [
        item
        for name, item in request.items.items()
        if (name in named if named else item.declared or not any_declared)
        and (not context.selection.named_backends or item.backend in context.selection.named_backends)
    ]
    chosen = [item for item in wanted if item not in context.unaffected]
    if not chosen:
        return Outcome(
            {"presets": []}, {"": ("skipped", "not affected" if wanted else "no preset is selected")}
        )
    records = {item.preset: native_builder.build(context, item) for item in chosen}

    def close() -> None:
        rows = [
            [
                name,
                state(context, record, "built"),
                ", ".join(f"{count} {kind}" for kind, count in record.details.get("tests", {}).items()),
                ", ".join(artifact.name for artifact in record.artifacts) or record.message,
                terminal.duration(record.duration) if record.passed and context.is_new(record) else "",
            ]
            for name, record in records.items()
        ]
        terminal.table(("preset", "result", "tests passed", "packages", "time"), rows)
        explain_all(context, list(records.items()))

    return Outcome({"presets": as_json(context, records)}, judge(records, named), close)


def images(request: Request) -> Outcome:
    context = request.context
    backends = [backend for backend in context.selection.backends if backend.settings.dockerfile]
    if not backends:
        return Outcome({"images": []}, {"": ("skipped", "no selected backend has a `dockerfile`")})
    records = {backend.id: image_builder.build(context, backend) for backend in backends}
    rows = [
        [
            name,
            ("built" if r.details["built"] else "up to date") if r.passed else r.outcome,
            r.details.get("image", ""),
        ]
        for name, r in records.items()
    ]
    terminal.table(("backend", "result", "image"), rows)
    explain_all(context, list(records.items()))
    service.set_output("images", " ".join(row[2] for row in rows))
    failed = [record.message for record in records.values() if not record.passed]
    return Outcome({"images": as_json(context, records)}, {"": ("failed", failed[0])} if failed else {})


def sdist(request: Request) -> Outcome:
    from wheelyard.release import source_distribution

    context = request.context
    records = source_distribution.make(context)
    rows = [
        [
            name,
            state(context, r, "passed" if r.step == "verify" else "built"),
            ", ".join(a.name for a in r.artifacts) or r.message,
        ]
        for name, r in records.items()
    ]
    terminal.table(("step", "result", "file"), rows)
    explain_all(context, list(records.items()))
    failed = [record.message for record in records.values() if record.outcome == "failed"]
    return Outcome({"steps": as_json(context, records)}, {"": ("failed", failed[0])} if failed else {})
