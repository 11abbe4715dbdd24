"""TODO."""

from __future__ import annotations

import contextlib
import hashlib
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.agent import set_aside
from wheelyard.agent.job import JobReport
from wheelyard.audit import contents, findings, own_build, packing
from wheelyard.audit.findings import Finding, Rules
from wheelyard.base import archives, cache, child_env, files, installation, process, shell, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.base.memo import Results
from wheelyard.project.cells import Backend, Cell, NativeBuild
from wheelyard.records import step_keys
from wheelyard.records.keys import Key
from wheelyard.records.record import WheelRecord
from wheelyard.records.run import Checkout, Run
from wheelyard.records.steps import Draft
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains import dependencies
from wheelyard.toolchains.cibuildwheel import CibuildwheelReader, CibuildwheelSettings
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.dependencies import Dependencies, require_unedited
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.jobs import Builder
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.worktree import WorkTree
from wheelyard.wheels import (
    compiler_cache,
    repair,
    requirements,
    sbom,
    settings,
    systems,
    wheel_job,
    wheelfile,
)
from wheelyard.wheels.compiler_cache import Statistics
from wheelyard.wheels.diagnosis import Diagnosis
from wheelyard.wheels.requirements import BuildRequirements
from wheelyard.wheels.routes.running import ShellClosed
from wheelyard.wheels.sdist import BuildSources
from wheelyard.wheels.settings import Recipe, Recipes
from wheelyard.wheels.wheel_job import WheelJob

# WAS One cell, from source to an audited wheel. These steps exist once, for every platform and route.


_MOST_FINDING_LINES = 30


@dataclass(frozen=True, kw_only=True)
class WheelPipeline:
    """Joins the stages of a wheel's build, and writes what each of them learns into the record."""

    inputs: Run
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
            bundled=sorted(map(contents.name_before_repair, contents.bundled_libraries(packed.members))),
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
        if any(error.id == packing.SECRET_FINDING for error in errors):  # CI keeps the whole wheelhouse
            where = ""
        else:
            self.workspace.deliver(wheel, rejected)
        raise WheelyardError(
            f"the audit found {', '.join(dict.fromkeys(error.id for error in errors))}",
            f"{where}To accept a finding, add its id to `audit.accept`.",
            excerpt="\n".join(findings.lines(errors)[:_MOST_FINDING_LINES]),
        )


# WAS Compiling and repairing one architecture of a wheel, in its work tree.


@dataclass(frozen=True, kw_only=True)
class CellInputs:
    """What a cell's build is given, beside its recipe."""

    cell: Cell
    pins: uv.Answer
    static_requires: Sequence[str]
    dynamic_requires: Sequence[str]
    tree_key: Key
    core_key: Key
    """The same as `tree_key` without this cell's Python, for the backend's core preset."""
    opens_shell: bool = False


@dataclass(frozen=True, kw_only=True)
class CompiledWheel:
    """A repaired wheel, and what only its build could tell."""

    path: Path
    set_aside: wheelfile.SetAside | None
    """The files that it still lacks."""
    report: JobReport
    warnings: Sequence[str]
    statistics: Statistics
    build_type: str
    """What CMake was really configured with, or else what was asked for."""
    compile_flags: Sequence[Sequence[str]]
    image: Image | None
    """The one that it was built in."""
    components: Sequence[Component]
    """Those of the toolchains that it may hold."""

    @property
    def is_for_debugging(self) -> bool:
        return self.build_type.lower() in ("debug", "relwithdebinfo")


class WheelCompiler:
    """Runs wheels' jobs, each after its backend's core preset if there is one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cores: Results[Path, None] = Results()

    def compile(self, inputs: CellInputs, recipe: Recipe, processors: int) -> CompiledWheel:
        """If it opens a shell, it raises `ShellClosed` in the end, and uses a tree that no other build does."""
        cell, builder, tree = inputs.cell, recipe.builder, self._tree(inputs, recipe)
        core_tree = self._core(recipe, inputs.core_key)
        tree_key = inputs.tree_key
        if cell.backend.settings.cmake_wheel:
            # A CMake target seldom knows every file that it packs, so its tree is never reused.
            tree_key |= Key({"run": uuid.uuid4().hex})
        terminal.step(f"building ({builder.route})")
        with tree.prepared(recipe.source, tree_key, keep=recipe.options.keeps_trees) as from_nothing:
            job = WheelJob(
                cell=cell,
                recipe=recipe,
                tree=tree,
                core=core_tree,
                pins=inputs.pins.lines,
                static_requires=inputs.static_requires,
                dynamic_requires=inputs.dynamic_requires if from_nothing else None,
            )
            request = job.request(processors, [requirements.installer_layer(inputs.pins)])
            request = replace(request, task=replace(request.task, shell=inputs.opens_shell))
            result = builder.build_wheel(request, cell, dependencies.library_folders(request.prefixes))
        whole_wheel, names = tree.folder / set_aside.WHOLE_WHEEL, result.report.set_aside
        return CompiledWheel(
            path=wheelfile.sole_wheel(tree.built),
            set_aside=wheelfile.SetAside(whole_wheel, names) if names else None,
            report=result.report,
            warnings=[*result.report.warnings, *systems.optional_extensions_left_out(result.output)],
            statistics=compiler_cache.statistics(tree),
            build_type=tree.build_type() or recipe.options.build_type,
            compile_flags=tree.compile_flags(result.output),
            image=builder.image(),
            components=builder.components(tree),
        )

    def _tree(self, inputs: CellInputs, recipe: Recipe) -> WorkTree:
        cell, arch = inputs.cell, recipe.builder.platform.arch
        name = cell.id if arch == cell.backend.platform.arch else f"{cell.id}-{arch}"
        if inputs.opens_shell:
            name += "-shell"
        return WorkTree.for_source(self._workspace.work / "cells" / name, recipe.source, interchangeable=True)

    def _core(self, recipe: Recipe, tree_key: Key) -> WorkTree | None:
        """The first cell that needs it builds it. The others get the same tree, or the same error."""
        cmake_wheel = recipe.backend.settings.cmake_wheel
        if not cmake_wheel or not cmake_wheel.core_preset:
            return None
        folder = self._workspace.work / "cores" / f"{recipe.backend.id}-{recipe.builder.platform.arch}"
        tree = WorkTree.for_source(folder, recipe.source)
        self._cores.get(folder, lambda: wheel_job.build_core(recipe, cmake_wheel.core_preset, tree, tree_key))
        return tree


# WAS From repaired wheels to the one that is released: merged, named, described, signed and audited.


Auditor = Callable[[Path, Rules, Iterable[Finding]], list[Finding]]
_TYPING_FILES = (".pyi", "/py.typed")


class WheelFinisher:
    """Without `signs`, `after-repair` does not run: it may need credentials that a mere check does not have."""

    def __init__(
        self, inputs: Run, checkout: Checkout, toolbox: Toolbox, auditor: Auditor, *, signs: bool
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._toolbox = toolbox
        self._auditor = auditor
        self._signs = signs

    def finish(
        self, backend: Backend, compiled: Sequence[CompiledWheel], from_dependencies: Sequence[Component]
    ) -> Path:
        """`compiled` has a wheel for each of the builders, which is one but for a cross-built universal2."""
        wheel = compiled[0].path
        if len(compiled) > 1:
            halves = [
                wheelfile.conform(half.path, platform)
                for half, platform in zip(compiled, backend.platform.slices, strict=True)
            ]
            wheel = repair.merge(self._toolbox, backend.platform, halves, wheel.parent.with_name("merged"))
        with wheelfile.conformed(
            wheel,
            backend.platform,
            name=self._new_name(backend, wheel),
            nightly_tag=self._checkout.nightly_tag(),
            requires=backend.settings.requires,
            set_aside=compiled[0].set_aside,
        ) as folder:
            if backend.settings.cuda:
                repair.search_nvidia_packages(self._toolbox, backend.settings.cuda, folder, compiled[0].image)
            # The repair looks in the dependencies first, so a library that both have is theirs.
            sbom.add(folder, [*from_dependencies, *(item for part in compiled for item in part.components)])
        wheel = wheelfile.sole_wheel(wheel.parent)
        if self._signs and backend.settings.after_repair:
            self._sign(backend, wheel)
        return wheelfile.sole_wheel(wheel.parent)

    def audit(
        self,
        cell: Cell,
        wheel: Path,
        compiled: Sequence[CompiledWheel],
        cibuildwheel: CibuildwheelSettings,
        work: Path,
    ) -> list[Finding]:
        terminal.step("auditing")
        rules = Rules(
            settings=self._inputs.config.audit,
            pins=self._inputs.config.pins,
            excluded=repair.all_exclusions(cell.backend, cibuildwheel),
            own_build=True,
            gpu_architectures=cell.backend.settings.cuda_architectures,
            builder_folders=(work.as_posix(), cache.root().as_posix()),
            keeps_debug_information=cell.backend.settings.strip == "none" or compiled[0].is_for_debugging,
            typing_files=tuple(name for name in self._checkout.tree().files if name.endswith(_TYPING_FILES)),
        )
        from_build = [
            finding
            for part in compiled
            for finding in own_build.check_flags(part.compile_flags, part.build_type)
        ]
        return self._auditor(wheel, rules, from_build)

    def _new_name(self, backend: Backend, wheel: Path) -> str:
        """Nothing, if the wheel keeps the name that it was built with."""
        if backend.settings.distribution:
            return self._inputs.release_name(backend.settings.distribution)
        if not self._inputs.options.nightly:
            return ""
        if backend.settings.cmake_wheel:  # a CMake target names its wheel as it likes
            return self._inputs.release_name(wheel.name.partition("-")[0].replace("_", "-"))
        return self._inputs.release_name(self._inputs.project.name)

    def _sign(self, backend: Backend, wheel: Path) -> None:
        terminal.step("running after-repair")
        root = self._inputs.project.root
        filled = shell.expand(backend.settings.after_repair, {"wheel": wheel, "project": root})
        process.run(
            filled,
            what="`after-repair`",
            cwd=root,
            env=child_env.signing_hook(backend.settings.environment_pass),
        )


# WAS What a build's record says of its inputs, and the key that an incremental build's tree is kept by.


class CacheKeys:
    """No ordinary build is skipped by these keys, so they need not hold all that a build reads."""

    def __init__(
        self,
        inputs: Run,
        checkout: Checkout,
        dependencies: Dependencies,
        cibuildwheel: CibuildwheelReader,
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._dependencies = dependencies
        self._cibuildwheel = cibuildwheel

    def for_record(self, cell: Cell, native: NativeBuild | None = None) -> Key:
        """The source's exact bytes, the settings and the caller's variables. `status` names a change by them."""
        return self._checkout.content_key() | self._for_settings(cell, native)

    def for_build_tree(
        self, cell: Cell, builder: Builder, pins: Sequence[str] = (), native: NativeBuild | None = None
    ) -> Key:
        """If this changes, even an incremental build starts with no build tree."""
        others = {
            "wheelyard": installation.code_digest(),
            "epoch": archives.epoch(),
            "python": builder.python_key(cell.python),
            "cibuildwheel": self._cibuildwheel.settings(cell).for_build,
            "dependencies": self._dependencies.prepare(cell.backend, builder),
        }
        return self._for_settings(cell, native) | builder.key | requirements.key(pins) | Key.of(others)

    def _for_settings(self, cell: Cell, native: NativeBuild | None) -> Key:
        passed = settings.passed_names(self._inputs.plan, cell.backend, self._cibuildwheel.settings(cell))
        return (
            step_keys.named_build_settings(self._inputs, cell.backend, native)
            | step_keys.of_cibuildwheel_variables(for_tests=False)
            | step_keys.of_passed_variables(passed, self._inputs.config)
        )
