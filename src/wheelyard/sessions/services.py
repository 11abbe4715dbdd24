"""The one place where a run's services are made and joined. Each gets only the others that it uses."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from wheelyard.audit.wheel import audit
from wheelyard.base import files, process
from wheelyard.base.errors import EXPECTED, WheelyardError, explain
from wheelyard.native.preset import PresetBuilder
from wheelyard.project.cells import Cell
from wheelyard.records.record import SdistRecord, WheelRecord
from wheelyard.records.run import Checkout, Run
from wheelyard.records.step_keys import GateKeys
from wheelyard.records.steps import Steps
from wheelyard.records.workspace import Workspace
from wheelyard.release.gate import Gate
from wheelyard.toolchains.cibuildwheel import CibuildwheelReader
from wheelyard.toolchains.dependencies import Dependencies
from wheelyard.toolchains.dependencies.downloads import Downloads
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.verify.executors import Executors
from wheelyard.verify.executors.container import TestImages
from wheelyard.verify.scenarios import Verifier
from wheelyard.verify.test_run import Trials
from wheelyard.wheels.batch import WheelBatch
from wheelyard.wheels.compiler_cache import CompilerCache
from wheelyard.wheels.diagnosis import Diagnosis
from wheelyard.wheels.pipeline import CacheKeys, WheelCompiler, WheelFinisher, WheelPipeline
from wheelyard.wheels.requirements import BuildRequirements
from wheelyard.wheels.routes import Routes
from wheelyard.wheels.routes.before_all import BeforeAll
from wheelyard.wheels.routes.images import Images
from wheelyard.wheels.routes.running import BuilderParts, JobAssembler
from wheelyard.wheels.sdist import BuildSources, SdistBuilder
from wheelyard.wheels.settings import Recipes


class Services:
    """Making them reads and installs nothing. Only sessions see this class.

    With `released_sdist`, wheels are built from that archive and are not signed, as a user's own build would be.
    """

    def __init__(self, inputs: Run, released_sdist: Path | None = None) -> None:
        plan, options = inputs.plan, inputs.options
        self.inputs = inputs
        wheelhouse = Path(options.wheelhouse).resolve() if options.wheelhouse else None
        self.workspace = workspace = Workspace(
            plan.project.root, wheelhouse, place=inputs.place, project=plan.project.declared_name
        )
        self.checkout = checkout = Checkout(inputs, workspace)
        self.gate_keys = gate_keys = GateKeys(inputs, checkout)
        self.steps = steps = Steps(workspace, force=options.force)
        self.toolbox = toolbox = Toolbox(inputs.config)
        self.gate = Gate(inputs, workspace, checkout, gate_keys)

        # Where jobs run.
        self.cibuildwheel = cibuildwheel = CibuildwheelReader(plan, workspace, toolbox)
        compiler_cache = CompilerCache(inputs, toolbox.conda)
        self.before_all = before_all = BeforeAll(inputs, workspace, toolbox)
        parts = BuilderParts(
            plan.project, toolbox, JobAssembler(inputs, compiler_cache), cibuildwheel, before_all
        )
        self.images = images = Images(inputs, checkout, toolbox, cibuildwheel)
        route = options.route or inputs.config.route
        self.routes = routes = Routes(route, parts, workspace, images)

        # What goes into them.
        requirements = BuildRequirements(plan.project, workspace, cibuildwheel)
        self.downloads = Downloads(inputs, workspace, gate_keys)
        self.dependencies = dependencies = Dependencies(
            self.downloads, toolbox.conda, workspace, options.build_type
        )
        cache_keys = CacheKeys(inputs, checkout, dependencies, cibuildwheel)
        recipes = Recipes(inputs, checkout, dependencies, cibuildwheel)
        diagnosis = Diagnosis(
            inputs=inputs,
            checkout=checkout,
            conda=toolbox.conda,
            cibuildwheel=cibuildwheel,
            route_of=lambda cell: routes.builders(cell)[0].route,
        )
        sdist_builder = SdistBuilder(
            inputs=inputs,
            checkout=checkout,
            toolbox=toolbox,
            requirements=requirements,
            builder_for=lambda cell: routes.builders(cell)[0],
            recipes=recipes,
            diagnosis=diagnosis,
        )
        self.sources = sources = BuildSources(
            inputs, workspace, checkout, gate_keys, sdist_builder, released_sdist
        )

        self.pipeline = WheelPipeline(
            inputs=inputs,
            workspace=workspace,
            builders_for=routes.for_wheel,
            cibuildwheel=cibuildwheel,
            sources=sources,
            requirements=requirements,
            dependencies=dependencies,
            keys=cache_keys,
            recipes=recipes,
            compiler=WheelCompiler(workspace),
            finisher=WheelFinisher(inputs, checkout, toolbox, audit, signs=not released_sdist),
            diagnosis=diagnosis,
        )
        self.presets = PresetBuilder(
            plan=plan,
            workspace=workspace,
            steps=steps,
            gate_keys=gate_keys,
            cache_keys=cache_keys,
            routes=routes,
            sources=sources,
            dependencies=dependencies,
            recipes=recipes,
            diagnosis=diagnosis,
        )
        self.verifier = Verifier(
            inputs=inputs,
            workspace=workspace,
            checkout=checkout,
            gate_keys=gate_keys,
            steps=steps,
            executors=Executors(
                toolbox, TestImages(images, before_all, cibuildwheel, sources, route), options.test_in
            ),
            trials=Trials(plan.project, workspace, checkout, cibuildwheel, options),
        )

    def build_wheels(self, cells: Sequence[Cell], *, reuse: bool = False) -> dict[Cell, WheelRecord]:
        """With `reuse`, or with `--reuse`, a wheel that the gate would accept is kept."""

        def kept(cell: Cell) -> WheelRecord | None:
            if not reuse and not self.inputs.options.reuse:
                return None
            return self.gate.check_wheel(cell).passed_record(WheelRecord)

        return WheelBatch(
            cells, self.inputs, self.workspace, self.gate_keys, self.steps, self.pipeline, kept
        ).build()

    def build_wheel(self, cell: Cell) -> Path:
        """Give a cell's current wheel, and build it if there is none. It raises if that fails."""
        record = self.build_wheels([cell], reuse=not self.inputs.options.force)[cell]
        if not record.passed:
            raise record.error
        return self.workspace.wheelhouse / record.wheel.name

    def build_from_released_sdist(self, cell: Cell, archive: Path) -> Path:
        """The usual build, into a wheelhouse of its own beside the archive."""
        options = dataclasses.replace(
            self.inputs.options,
            wheelhouse=str(archive.with_name("wheelhouse")),
            force=False,
            reuse=False,
            incremental=False,
        )
        return Services(dataclasses.replace(self.inputs, options=options), archive).build_wheel(cell)

    def error_without_git(self, packed: SdistRecord, cell: Cell) -> WheelyardError | None:
        """Build from the sdist's archive alone, as a user would, and give the error if that fails."""
        (artifact,) = packed.artifacts
        with process.scratch() as scratch:
            files.copy(self.workspace.wheelhouse / artifact.name, scratch / artifact.name)
            try:
                self.build_from_released_sdist(cell, scratch / artifact.name)
            except EXPECTED as caught:
                cause = explain(caught)
                remedy = "It builds in your checkout. Let it build where there is no git repository too."
                return WheelyardError(f"from the sdist alone, {cause.message}", remedy, excerpt=cause.excerpt)
        return None
