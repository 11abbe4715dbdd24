"""One CMake preset as a step of the release, and its record."""

from __future__ import annotations

from dataclasses import dataclass, replace

from wheelyard.base import host
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.building.builders.routes import Routes
from wheelyard.building.cache_keys import CacheKeys
from wheelyard.building.diagnosis import Diagnosis
from wheelyard.building.recipe import Recipes
from wheelyard.building.sources import BuildSources
from wheelyard.dependencies.prefixes import Dependencies, require_unedited
from wheelyard.jobs.worktree import BuildSource, WorkTree
from wheelyard.native import other_languages
from wheelyard.native.preset_run import PresetRun
from wheelyard.plan import preset_targets
from wheelyard.plan.cells import NativeBuild
from wheelyard.plan.matrix import Plan
from wheelyard.records.file_names import safe_name
from wheelyard.records.kinds import NativeRecord
from wheelyard.records.workspace import Workspace
from wheelyard.run.gate_keys import GateKeys
from wheelyard.run.steps import Draft, Steps
from wheelyard.source import hashes


@dataclass(frozen=True, kw_only=True)
class PresetBuilder:
    """Builds presets with their backend's toolchain and dependencies, from the user's tree."""

    plan: Plan
    workspace: Workspace
    steps: Steps
    gate_keys: GateKeys
    cache_keys: CacheKeys
    routes: Routes
    sources: BuildSources
    dependencies: Dependencies
    recipes: Recipes
    diagnosis: Diagnosis

    def build(self, native: NativeBuild, kept: NativeRecord | None = None) -> NativeRecord:
        """`kept` is the record of a build that need not be repeated, as with `--reuse`."""
        return self.steps.run(NativeRecord, native.preset, lambda draft: self._work(native, draft, kept))

    def _work(
        self, native: NativeBuild, draft: Draft[NativeRecord], kept: NativeRecord | None
    ) -> NativeRecord | None:
        draft.record = replace(draft.record, gate_key=self.gate_keys.for_native(native))
        if kept:
            return kept
        self._require_suitable_host(native)
        cell = self.plan.typical_cell(native.backend)
        (builder,) = self.routes.builders(cell)
        for name, test in native.settings.tests.items():
            other_languages.require_place(name, test, builder)
        source = self._with_own_presets(self.sources.users_tree())
        draft.set_cache_key(self.cache_keys.for_record(cell, native))
        pinned = self.dependencies.describe(native.backend)
        draft.record = replace(draft.record, tools=builder.tools, route=builder.route, dependencies=pinned)
        recipe = self.recipes.prepare(cell, builder, source)
        draft.record = draft.record.with_build_variables(recipe.build_variables).noting(*builder.notes)
        draft.record = replace(draft.record, incremental=recipe.options.incremental)
        tree = WorkTree.for_source(self.workspace.work / "native" / safe_name(native.preset), source)
        run = PresetRun(native, recipe, tree)
        try:
            run.build_and_test(self.cache_keys.for_build_tree(cell, builder, native=native), draft)
        except CommandError as error:
            raise CommandError(
                error.message, self.diagnosis.for_build(error, cell), excerpt=error.excerpt
            ) from None
        require_unedited(recipe.prefixes)
        draft.record = replace(draft.record, artifacts=run.pack(self.workspace.wheelhouse))
        return None

    def _with_own_presets(self, source: BuildSource) -> BuildSource:
        """CMake reads the presets itself, so it needs the files of personal ones, which git may ignore."""
        paths = [path for path in self.plan.presets.files if path.is_relative_to(source.folder)]
        personal = {path.relative_to(source.folder).as_posix(): hashes.describe(path) for path in paths}
        return replace(source, files={**personal, **source.files})

    def _require_suitable_host(self, native: NativeBuild) -> None:
        platform = native.backend.platform
        if platform.system not in (host.system(), "linux"):
            message = f"its backend is {native.backend.id}, and this host runs {host.system()}"
            raise Unavailable(message, f"Run `nox -s native` on {platform.system}.")
        if not self.plan.presets.resolve(native.preset, platform.system).enabled:
            message = f"the preset's condition is false on {host.CMAKE_SYSTEM[platform.system]}"
            raise Unavailable(message, f"Name a backend that it admits in `native.{native.preset}.backend`.")
        is_guess = not native.settings.backend and native.preset not in native.backend.presets
        if is_guess and not preset_targets.fits(self.plan.presets, native.preset, platform):
            raise Unavailable(
                f"the preset is for another target than any backend, and {native.backend.id} would build {platform}",
                f"Declare a backend for it, or name one in `native.{native.preset}.backend`.",
            )
        cannot_run = platform.system != "linux" and platform.arch == "aarch64" and not platform.is_host
        if native.settings.ctest and cannot_run:
            raise Unavailable(
                "this host cannot run its arm64 tests", "Run it on arm64, or set `ctest = false`."
            )
