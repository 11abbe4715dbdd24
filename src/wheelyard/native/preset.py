"""TODO."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from wheelyard.agent.job import CMAKE_ARGUMENTS, Command, Task
from wheelyard.base import archives, files, host, shell, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError
from wheelyard.native import other_languages
from wheelyard.project import presets, source_files
from wheelyard.project.cells import NativeBuild
from wheelyard.project.matrix import Plan
from wheelyard.records.folder import safe_name
from wheelyard.records.keys import Key
from wheelyard.records.record import Artifact, NativeRecord
from wheelyard.records.step_keys import GateKeys
from wheelyard.records.steps import Draft, Steps
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.dependencies import Dependencies, library_folders, require_unedited
from wheelyard.toolchains.jobs import Build, Contribution, Layer, cmake_values, define_value, merge
from wheelyard.toolchains.worktree import BuildSource, WorkTree
from wheelyard.wheels.diagnosis import Diagnosis
from wheelyard.wheels.pipeline import CacheKeys
from wheelyard.wheels.routes import Routes
from wheelyard.wheels.sdist import BuildSources
from wheelyard.wheels.settings import Recipe, Recipes

# WAS One CMake preset as a step of the release, and its record.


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
        personal = {path.relative_to(source.folder).as_posix(): source_files.describe(path) for path in paths}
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
        if is_guess and not presets.preset_fits(self.plan.presets, native.preset, platform):
            raise Unavailable(
                f"the preset is for another target than any backend, and {native.backend.id} would build {platform}",
                f"Declare a backend for it, or name one in `native.{native.preset}.backend`.",
            )
        cannot_run = platform.system != "linux" and platform.arch == "aarch64" and not platform.is_host
        if native.settings.ctest and cannot_run:
            raise Unavailable(
                "this host cannot run its arm64 tests", "Run it on arm64, or set `ctest = false`."
            )


# WAS Configure, build, test, install and pack a preset, by real `cmake --preset`.


_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|dll)$")


class PresetRun:
    """One preset in its work tree."""

    def __init__(self, native: NativeBuild, recipe: Recipe, tree: WorkTree) -> None:
        self._native = native
        self._recipe = recipe
        self._tree = tree
        self._system = native.backend.platform.system
        self._preset = recipe.resolve_preset(native.preset, tree)
        self._libraries = library_folders(recipe.prefixes.values())
        # Build and test presets know only their own build tree, so it stays where they expect it if it can.
        binary_dir = PurePosixPath(self._preset.binary_dir)
        source = PurePosixPath(self._job_path(tree.source))
        self._keeps_binary_dir = source in binary_dir.parents
        self._build = tree.source / binary_dir.relative_to(source) if self._keeps_binary_dir else tree.build

    def build_and_test(self, tree_key: Key, draft: Draft[NativeRecord]) -> None:
        recipe = self._recipe
        terminal.step(f"building and testing ({recipe.builder.route})")
        try:
            with self._tree.prepared(recipe.source, tree_key, keep=recipe.options.keeps_trees):
                result = recipe.builder.run(self.request())
            tools = draft.record.tools | result.report.tools
            draft.record = replace(draft.record, tools=tools, build_type=self._tree.build_type())
            draft.record = draft.record.noting(*result.report.warnings)
            if self._native.settings.ctest:
                _add_counts(draft, "ctest", self._count_ctest())
            for name in self._native.settings.tests:
                _add_counts(draft, name, self._run_other_tests(name))
        except EXPECTED:
            self._log_files()
            raise

    def pack(self, wheelhouse: Path) -> list[Artifact]:
        """Pack what was installed and, with `keep-tests`, the test programs."""
        terminal.step("packing")
        artifacts = [self._pack(wheelhouse, self._tree.install, "")]
        if self._native.settings.keep_tests:
            artifacts.append(self._pack(wheelhouse, self._build, "-tests", self._test_files()))
        return artifacts

    def request(self) -> Build:
        recipe = self._recipe
        contributions = [*self._settings_layers(), *recipe.container_layers(self._tree)]
        if self._system == "windows" and self._native.settings.ctest:  # the tests find DLLs on PATH
            folders = [self._job_path(folder) for folder in self._libraries]
            contributions.append(Contribution(layer=Layer.DEPENDENCIES, path=folders))
        build_type = define_value(merge(contributions).defines, "CMAKE_BUILD_TYPE") or ""
        return Build(
            tree=self._tree,
            task=Task(commands=self._commands(build_type)),
            contributions=contributions,
            prefixes=list(recipe.prefixes.values()),
        )

    def _settings_layers(self) -> list[Contribution]:
        """CMake reads the preset itself, and every define of the job overrides it. So defaults must yield here."""
        recipe, preset = self._recipe, self._preset
        placeholders = recipe.placeholders(self._tree)
        build_type = define_value(preset.variables, "CMAKE_BUILD_TYPE")
        defines = {}
        if define_value(preset.variables, "CMAKE_INSTALL_LIBDIR") is None:
            defines["CMAKE_INSTALL_LIBDIR"] = "lib"
        for name, value in cmake_values(self._native.settings.defines).items():
            defines[name] = shell.fill(value, placeholders)
        return [
            Contribution(
                layer=Layer.PRESET,
                defines={"CMAKE_BUILD_TYPE": "Release" if build_type is None else build_type},
                toolchain_file=preset.toolchain_file,
            ),
            recipe.backend_layer(placeholders, for_wheel=False),
            Contribution(layer=Layer.OWN_TABLE, defines=defines),
            recipe.options_layer(),
            recipe.install_prefix(self._tree),
        ]

    def _commands(self, build_type: str) -> list[Command]:
        settings = self._native.settings
        build = self._job_path(self._build)
        generator = [] if self._preset.generator else ["-G", "Ninja"]
        commands = [
            Command(["cmake", "--preset", self._preset.name, "-B", build, *generator, CMAKE_ARGUMENTS]),
            Command(["cmake", "--build", *(self._companion("build") or [build]), "--config", build_type]),
        ]
        ctest = ["ctest", *(self._companion("test") or ["--test-dir", build]), "-C", build_type]
        if settings.ctest:
            report = self._job_path(self._tree.built / "ctest.xml")
            options = ["--output-on-failure", "--no-tests=error", "--output-junit", report]
            commands.append(Command([*ctest, *options], self._library_path()))
        if settings.keep_tests:
            listing = self._job_path(self._tree.built / "tests.json")
            commands.append(Command([*ctest, "--show-only=json-v1"], stdout=listing))
        commands.append(Command(["cmake", "--install", build, "--config", build_type]))
        return [replace(command, folder=self._recipe.cmake_source(self._tree)) for command in commands]

    def _companion(self, kind: str) -> list[str]:
        """The options that name the project's build or test preset, if it has one that can be used."""
        if not self._keeps_binary_dir:
            return []
        name = self._recipe.plan.presets.companion(kind, self._preset.name, self._system)
        return ["--preset", name] if name else []

    def _library_path(self) -> dict[str, str]:
        if self._system == "windows" or not self._libraries:
            return {}
        return {host.LIBRARY_PATH[self._system]: ":".join(map(self._job_path, self._libraries))}

    def _job_path(self, path: Path) -> str:
        return self._recipe.builder.job_path(path, self._tree)

    def _count_ctest(self) -> other_languages.Counts:
        counts = other_languages.count_tests([self._tree.built / "ctest.xml"])
        if not counts.passed:
            remedy = f"Add tests, or set `ctest = false` in [tool.wheelyard.native.{self._native.preset}]."
            raise WheelyardError("CTest passed no test", remedy)
        return counts

    def _run_other_tests(self, name: str) -> other_languages.Counts:
        terminal.step(f"testing ({name})")
        tree = self._tree
        folders = {"project": tree.project, "build": self._build, "install": tree.install}
        folders |= {f"dependency-{key}": prefix for key, prefix in self._recipe.prefixes.items()}
        libraries = [*library_folders([tree.install]), self._build, *self._libraries]
        verify, settings = self._recipe.plan.project.config.verify, self._native.settings.tests[name]
        tests = other_languages.Tests(
            name, settings, folders, libraries, verify.timeout, verify.environment_pass
        )
        return tests.run(self._recipe.builder, tree)

    def _log_files(self) -> None:
        sizes = sorted(files.sizes(self._build).items())
        lines = [f"{size:>12} {name}" for name, size in sizes if "CMakeFiles/" not in name]
        terminal.current().log("\n".join(["--- the build's files", *lines]))

    def _test_files(self) -> list[str]:
        """The programs that CTest runs, and the build's shared libraries."""
        text = (self._tree.built / "tests.json").read_text("utf-8")
        listing = json.loads(text[text.index("{") :])
        words = {word for test in listing["tests"] for word in test.get("command", [])}
        build = self._job_path(self._build)
        return [
            name
            for name in files.sizes(self._build)
            if f"{build}/{name}" in words or _SHARED_LIBRARY.search(name)
        ]

    def _pack(self, wheelhouse: Path, folder: Path, suffix: str, names: list[str] | None = None) -> Artifact:
        stem = safe_name(f"{self._recipe.plan.project.name}-{self._preset.name}{suffix}")
        name = f"native/{stem}.zip" if self._system == "windows" else f"native/{stem}.tar.gz"
        archives.pack(folder, wheelhouse / name, stem, names)
        return Artifact.of(wheelhouse / name, name)


def _add_counts(draft: Draft[NativeRecord], runner: str, counts: other_languages.Counts) -> None:
    draft.record = replace(draft.record, tests=draft.record.tests | {runner: counts.passed})
    if counts.failed:
        raise WheelyardError(
            f"{counts.failed} of the {runner} tests failed, though their command exited with 0",
            "See the log, and have the command pass its exit code on.",
        )
    if counts.skipped:
        draft.record = draft.record.noting(f"{counts.skipped} of the {runner} tests were skipped")
