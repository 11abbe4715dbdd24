"""The sdist as a released file, and its proof."""

from __future__ import annotations

from packaging.utils import canonicalize_name

from wheelyard.audit import metadata
from wheelyard.base import archives, files, host, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.dependencies import downloads
from wheelyard.plan.cells import Backend, Cell
from wheelyard.records.record import Record
from wheelyard.run import steps
from wheelyard.run.context import Context
from wheelyard.verify import scenarios
from wheelyard.wheels import batch as wheels
from wheelyard.wheels import sdist


def stands_for(context: Context, backend: Backend) -> bool:
    """A backend with a name of its own has no sdist, since pip would build the main one's wheel from it."""
    return sdist.is_used(context, backend) and canonicalize_name(backend.distribution) == canonicalize_name(
        context.project.name
    )


def likeliest(cells: list[Cell]) -> list[Cell]:
    """Cells, with those that this host can best build and run first."""

    def distance(cell: Cell) -> tuple[bool, ...]:
        platform = cell.backend.platform
        return (
            platform.system != host.system(),
            all(part.arch != host.arch() for part in platform.slices),
            bool(cell.backend.settings.cuda),
        )

    return sorted(cells, key=distance)


def make(context: Context) -> dict[str, Record]:
    for name in {name for backend in context.selection.backends for name in backend.dependencies}:
        downloads.pin(context, name)  # so that the jobs which start from this one take the same nightly
    cells = likeliest([cell for cell in context.selection.cells if sdist.is_used(context, cell.backend)])
    if not cells:
        terminal.say("The selected backends use no sdist.")
        return {}
    found = {"sdist": steps.attempt(context, "sdist", "source", lambda draft: _pack(context, draft), "sdist")}
    if context.options.check_later or not found["sdist"].passed:
        return found
    cell = cells[0]
    found[cell.id] = wheels.build(context, [cell])[cell]
    scenario = context.plan.default_scenario(cell)
    results = scenarios.verify(context, [cell], [scenario]) if scenario and found[cell.id].passed else []
    found |= {f"{result.label} {result.scenario.name}": result.record for result in results}
    if all(record.outcome != "failed" for record in found.values()) and not any(
        r.record.passed for r in results
    ):
        raise WheelyardError(
            f"this host cannot build and test {cell.id} to prove the sdist",
            "Choose another backend, or pass --check-later.",
        )
    return found


def _pack(context: Context, draft: steps.Draft) -> Record | None:
    draft.inputs, made = context.source_inputs(), sdist.obtain(context)
    draft.cache_key = files.digest(made.source.content, archives.epoch())
    earlier = context.records.usable("sdist", "source")
    if record := steps.still_holds(context, earlier, draft.cache_key):
        return record
    terminal.step("packing")
    for artifact in earlier.artifacts if earlier else ():
        files.remove(context.workspace.wheelhouse / artifact.name.rpartition("/")[2])
    packed = files.empty_folder(context.workspace.work / "packed") / made.file_name
    archives.pack(made.source.folder, packed, made.file_name.removesuffix(".tar.gz"), list(made.source.files))
    if problem := metadata.twine_check([packed], context.config.pins, "--strict"):
        raise WheelyardError(
            "`twine check --strict` refuses the sdist", "Correct the metadata or the README.", excerpt=problem
        )
    draft.details = {"content": made.source.content, "version": made.source.version}
    draft.artifacts = [context.workspace.deliver(packed)]
    return None
