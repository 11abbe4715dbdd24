"""One cell, from source to an audited wheel. These steps exist once, for every platform and route."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import contents, findings, leaks, library_names
from wheelyard.audit.findings import Finding
from wheelyard.base import files, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.building import wheel_job
from wheelyard.building.cache_keys import CacheKeys
from wheelyard.building.cibuildwheel_settings import CibuildwheelReader
from wheelyard.building.compiling import CellInputs, CompiledWheel, WheelCompiler
from wheelyard.building.diagnosis import Diagnosis
from wheelyard.building.finishing import WheelFinisher
from wheelyard.building.recipe import Recipes
from wheelyard.building.requirements import BuildRequirements
from wheelyard.building.sources import BuildSources
from wheelyard.dependencies.prefixes import Dependencies, require_unedited
from wheelyard.jobs.build_shell import ShellClosed
from wheelyard.jobs.builder import Builder
from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import WheelRecord
from wheelyard.records.workspace import Workspace
from wheelyard.run.inputs import RunInputs
from wheelyard.run.steps import Draft
from wheelyard.toolchains.pinned import uv

_MOST_FINDING_LINES = 30


@dataclass(frozen=True, kw_only=True)
class WheelPipeline:
    """Joins the stages of a wheel's build, and writes what each of them learns into the record."""

    inputs: RunInputs
    workspace: Workspace
    builders_for: Callable[[Cell], Sequence[Builder]]
    cibuildwheel: CibuildwheelReader
    sources: BuildSources
    requirements: BuildRequirements
    dependencies: Dependencies
    keys: CacheKeys
    recipes: Recipes
    compiler: WheelCompiler
    finisher: WheelFinisher
    diagnosis: Diagnosis

    def build(self, cell: Cell, draft: Draft[WheelRecord], processors: int) -> Path:
        """Gives the audited wheel, which is still in its work tree."""
        draft.record = self._with_what_is_left_out(draft.record, cell)
        compiled = self.requirements.with_dynamic_requires(
            cell.backend.id, lambda dynamic_requires: self._compile(cell, dynamic_requires, draft, processors)
        )
        builders = self.builders_for(cell)
        components = [
            item for builder in builders for item in self.dependencies.components(cell.backend, builder)
        ]
        wheel = self.finisher.finish(cell.backend, compiled, components)
        found = self.finisher.audit(
            cell, wheel, compiled, self.cibuildwheel.settings(cell), self.workspace.work
        )
        packed = contents.read_metadata(wheel)
        draft.record = replace(
            draft.record,
            findings=[finding.as_json() for finding in found],
            bundled=sorted(map(library_names.original, library_names.bundled(packed.members))),
            metadata_sha256=hashlib.sha256(packed.info_files["METADATA"]).hexdigest(),
            first_files=packed.first_files(),
        )
        self._reject_if_faulty(wheel, found)
        return wheel

    def open_shell(self, cell: Cell) -> None:
        """Build, and whether or not that works, let the user into the build's environment. It leaves no record."""

        def build(dynamic_requires: list[str]) -> None:
            cell_inputs = replace(self._cell_inputs(cell, dynamic_requires), opens_shell=True)
            source = self.sources.for_backend(cell.backend)
            recipe = self.recipes.prepare(cell, self.builders_for(cell)[0], source)
            self.compiler.compile(cell_inputs, recipe, self.inputs.processors)

        log = self.workspace.log(f"shell-{cell.id}")
        with terminal.activity(cell.id, log), contextlib.suppress(ShellClosed):
            self.requirements.with_dynamic_requires(cell.backend.id, build)

    def _with_what_is_left_out(self, record: WheelRecord, cell: Cell) -> WheelRecord:
        builder = self.builders_for(cell)[0]
        hooks = wheel_job.hooks_left_out(self.cibuildwheel.settings(cell)) if builder.route == "local" else {}
        notes = [f"the local route does not run cibuildwheel's {key}: {hook}" for key, hook in hooks.items()]
        for note in notes:
            terminal.warn_once(note)
        return replace(record, hooks_left_out=list(hooks)).noting(*builder.notes, *notes)

    def _static_requires(self, cell: Cell) -> list[str]:
        settings, route = cell.backend.settings, self.builders_for(cell)[0].route
        wanted = [] if settings.cmake_wheel else list(self.inputs.project.build_system["requires"])
        wanted += settings.build_requires
        if route == "local" and wheel_job.local_before_build(self.cibuildwheel.settings(cell)):
            wanted.append("pip")  # such a hook expects it, as cibuildwheel's environments have it
        return wanted

    def _pins(self, cell: Cell, dynamic_requires: Sequence[str]) -> uv.Answer:
        wanted = [*self._static_requires(cell), *dynamic_requires]
        return self.requirements.resolve(wanted, cell, self.builders_for(cell)[0])

    def _cell_inputs(self, cell: Cell, dynamic_requires: Sequence[str]) -> CellInputs:
        builder, pins = self.builders_for(cell)[0], self._pins(cell, dynamic_requires)
        typical_cell = self.inputs.plan.typical_cell(cell.backend)
        return CellInputs(
            cell=cell,
            pins=pins,
            static_requires=self._static_requires(cell),
            dynamic_requires=dynamic_requires,
            tree_key=self.keys.for_build_tree(cell, builder, pins.lines),
            core_key=self.keys.for_build_tree(typical_cell, builder),
        )

    def _compile(
        self, cell: Cell, dynamic_requires: list[str], draft: Draft[WheelRecord], processors: int
    ) -> list[CompiledWheel]:
        builders = self.builders_for(cell)
        cell_inputs = self._cell_inputs(cell, dynamic_requires)
        source = self.sources.for_backend(cell.backend)
        from_sdist = self.inputs.plan.builds_from_sdist(cell.backend)
        draft.set_cache_key(self.keys.for_record(cell))
        draft.record = replace(
            draft.record.noting(cell_inputs.pins.note("the build requirements")),
            incremental=self.inputs.options.incremental,
            tools=builders[0].tools | uv.versions(cell_inputs.pins.lines),
            route=builders[0].route,
            built_by=cell.id,
            dynamic_requires=dynamic_requires,
            dependencies=self.dependencies.describe(cell.backend),
            sdist_content=source.content if from_sdist else "",
        )
        compiled = []
        for builder in builders:
            recipe = self.recipes.prepare(cell, builder, source)
            draft.record = draft.record.with_build_variables(recipe.build_variables)
            try:
                compiled.append(self.compiler.compile(cell_inputs, recipe, processors))
            except CommandError as error:
                remedy = (from_sdist and self._blaming_the_sdist(error)) or self.diagnosis.for_build(
                    error, cell
                )
                raise CommandError(error.message, remedy, excerpt=error.excerpt) from None
            require_unedited(recipe.prefixes)
            draft.record = self._with_results(draft.record, compiled[-1])
        return compiled

    def _with_results(self, record: WheelRecord, compiled: CompiledWheel) -> WheelRecord:
        for warning in compiled.warnings:
            terminal.warn_once(warning)
        statistics = compiled.statistics
        shared_hits = min(compiled.report.shared_cache_hits, statistics.compilations - statistics.hits)
        return replace(
            record.noting(*compiled.warnings),
            tools=record.tools | compiled.report.tools,
            build_type=compiled.build_type,
            compilations=record.compilations + statistics.compilations,
            cache_hits=record.cache_hits + statistics.hits,
            shared_cache_hits=record.shared_cache_hits + shared_hits,
        )

    def _blaming_the_sdist(self, error: CommandError) -> str:
        """A remedy, if the error names a file that the sdist lacks."""
        missing = self.sources.missing_from_sdist(error.excerpt)
        if not missing:
            return ""
        return (
            f"The source has {', '.join(missing[:3])}, but the sdist, which wheels are built from, lacks it. "
            "Include it there."
        )

    def _reject_if_faulty(self, wheel: Path, found: Sequence[Finding]) -> None:
        for group in findings.grouped(finding for finding in found if finding.severity == "warning"):
            first = group[0]
            # Each Python's module has another name, and the same fault.
            terminal.warn_once(f"{findings.summary(group)}. {first.remedy}", f"{first.id} {first.message}")
        rejected = f"rejected/{wheel.name}"
        errors = [finding for finding in found if finding.severity == "error"]
        if not errors:
            files.remove(self.workspace.wheelhouse / rejected)
            return
        where = f"The wheel is in {rejected}. "
        if any(error.id == leaks.ID for error in errors):  # CI keeps the whole wheelhouse
            where = ""
        else:
            self.workspace.deliver(wheel, rejected)
        raise WheelyardError(
            f"the audit found {', '.join(dict.fromkeys(error.id for error in errors))}",
            f"{where}To accept a finding, add its id to `audit.accept`.",
            excerpt="\n".join(findings.lines(errors)[:_MOST_FINDING_LINES]),
        )
