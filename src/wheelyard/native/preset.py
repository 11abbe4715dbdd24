"""Configuring, building, testing, installing and packing a CMake preset, with `cmake --preset`."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from wheelyard.agent.job import CMAKE_ARGUMENTS, Command, Task
from wheelyard.base import archives, files, host, shell, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError
from wheelyard.building import diagnosis, routes, sdist, settings
from wheelyard.native import other_languages
from wheelyard.project import presets, source_files
from wheelyard.project.cells import NativeBuild
from wheelyard.project.matrix import Plan
from wheelyard.records import step_keys, steps
from wheelyard.records.folder import safe_name
from wheelyard.records.record import Artifact, NativeRecord
from wheelyard.records.run import Run
from wheelyard.toolchains import dependencies
from wheelyard.toolchains.jobs import Build, Contribution, Layer, cmake_values, define_value, merge
from wheelyard.toolchains.worktree import BuildSource, WorkTree

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|dll)$")


def build_preset(run: Run, native: NativeBuild, kept: NativeRecord | None = None) -> NativeRecord:
    """Build, test and pack a preset with its backend's toolchain, and return the record, or else reuse `kept`."""
    if kept:
        return steps.keep(run, kept, kept.gate_key)
    work = functools.partial(_build, run, native)
    return steps.record_step(
        run, NativeRecord(subject=native.preset), work, lambda: step_keys.for_native(run, native)
    )


def _build(run: Run, native: NativeBuild, blank: NativeRecord) -> NativeRecord:
    _require_suitable_host(run.plan, native)
    cell = run.plan.typical_cell(native.backend)
    (builder,) = routes.builders(run, cell)
    for name, test in native.settings.tests.items():
        other_languages.require_runnable(name, test, builder)

    source = _with_personal_presets(run.plan, sdist.users_tree(run))
    pinned = dependencies.describe(run, native.backend)
    tree = WorkTree.for_source(run.workspace.work / "native" / safe_name(native.preset), source)
    build = routes.after_before_all(routes.new_build(run, cell, builder, source, tree))

    preset = PresetRun(native, build)
    artifacts, error = [], None
    try:
        preset.build_and_test()
        dependencies.require_unedited(build)
        artifacts = preset.pack()
    except EXPECTED as caught:
        error = caught
    if isinstance(error, CommandError):
        error = CommandError(error.message, diagnosis.for_build(build, error), excerpt=error.excerpt)

    record = blank.with_cache_key(settings.cache_key(run, cell, native)).noting(*builder.notes, *preset.notes)
    return replace(
        record.with_build_variables(run.build_variables(source.version)),
        route=builder.route,
        tools=builder.tools | preset.tools,
        dependencies=pinned,
        incremental=run.options.incremental,
        build_type=tree.build_type(),
        tests=preset.passed_tests,
        artifacts=artifacts,
    ).finish(error)


def _with_personal_presets(plan: Plan, source: BuildSource) -> BuildSource:
    """Add preset files that git ignores, since CMake reads the presets itself."""
    paths = [path for path in plan.presets.files if path.is_relative_to(source.folder)]
    personal = {path.relative_to(source.folder).as_posix(): source_files.describe(path) for path in paths}
    return replace(source, files={**personal, **source.files})


def _require_suitable_host(plan: Plan, native: NativeBuild) -> None:
    platform = native.backend.platform
    if platform.system not in (host.system(), "linux"):
        message = f"its backend is {native.backend.id}, and this host runs {host.system()}"
        raise Unavailable(message, f"Run `nox -s native` on {platform.system}.")
    if not plan.presets.resolve(native.preset, platform.system).enabled:
        message = f"the preset's condition is false on {host.CMAKE_SYSTEM[platform.system]}"
        raise Unavailable(message, f"Name a backend that it admits in `native.{native.preset}.backend`.")
    is_guess = not native.settings.backend and native.preset not in native.backend.presets
    if is_guess and not presets.preset_fits(plan.presets, native.preset, platform):
        raise Unavailable(
            f"the preset is for another target than any backend, and {native.backend.id} would build {platform}",
            f"Declare a backend for it, or name one in `native.{native.preset}.backend`.",
        )
    cannot_run = platform.system != "linux" and platform.arch == "aarch64" and not platform.is_host
    if native.settings.ctest and cannot_run:
        raise Unavailable("this host cannot run its arm64 tests", "Run it on arm64, or set `ctest = false`.")


class PresetRun:
    """Builds, tests and packs one preset in its work tree. The public fields collect what goes in the record."""

    def __init__(self, native: NativeBuild, build: Build) -> None:
        self.tools: dict[str, str] = {}
        self.notes: list[str] = []
        self.passed_tests: dict[str, int] = {}
        self._native = native
        self._build = build
        self._tree = tree = build.tree
        self._job_path = build.job_path
        self._system = native.backend.platform.system
        self._preset = settings.resolve_preset(build, native.preset)
        self._libraries = dependencies.library_folders(build.prefixes)
        # Build and test presets need the preset's own `binaryDir`, so that is used if it is within the source.
        binary_dir = PurePosixPath(self._preset.binary_dir)
        source = PurePosixPath(build.job_path(tree.source))
        self._keeps_binary_dir = source in binary_dir.parents
        self._build_tree = (
            tree.source / binary_dir.relative_to(source) if self._keeps_binary_dir else tree.build
        )

    def build_and_test(self) -> None:
        build = self._build
        terminal.step(f"building and testing ({build.builder.route})")
        key = settings.tree_key(build, native=self._native)
        try:
            with self._tree.prepared(build.source, key, keep=build.run.options.keeps_trees):
                result = build.execute(*self.job())
            self.tools |= result.report.tools
            self.notes += result.report.warnings
            if self._native.settings.ctest:
                self._add_counts("ctest", self._count_ctest())
            for name in self._native.settings.tests:
                self._add_counts(name, self._run_other_tests(name))
        except EXPECTED:
            self._log_files()
            raise

    def pack(self) -> list[Artifact]:
        """Pack what was installed and, with `keep-tests`, the test programs."""
        terminal.step("packing")
        artifacts = [self._pack(self._tree.install, "")]
        if self._native.settings.keep_tests:
            artifacts.append(self._pack(self._build_tree, "-tests", self._test_files()))
        return artifacts

    def job(self) -> tuple[Task, list[Contribution]]:
        layers = [*self._settings_layers(), *settings.container_layers(self._build)]
        if self._system == "windows" and self._native.settings.ctest:  # the tests find DLLs on PATH
            layers.append(
                Contribution(layer=Layer.DEPENDENCIES, path=list(map(self._job_path, self._libraries)))
            )
        build_type = define_value(merge(layers).defines, "CMAKE_BUILD_TYPE") or ""
        return Task(commands=self._commands(build_type)), layers

    def _add_counts(self, runner: str, counts: other_languages.Counts) -> None:
        self.passed_tests[runner] = counts.passed
        if counts.failed:
            raise WheelyardError(
                f"{counts.failed} of the {runner} tests failed, though their command exited with 0",
                "See the log, and have the command pass its exit code on.",
            )
        if counts.skipped:
            self.notes.append(f"{counts.skipped} of the {runner} tests were skipped")

    def _settings_layers(self) -> list[Contribution]:
        """Return the job's settings. Any define overrides the preset, so a default is given only if the preset lacks it."""
        build, preset = self._build, self._preset
        placeholders = settings.placeholders(build)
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
            settings.backend_layer(build, for_wheel=False),
            Contribution(layer=Layer.OWN_TABLE, defines=defines),
            settings.options_layer(build.run.options),
            settings.install_prefix_layer(build),
        ]

    def _commands(self, build_type: str) -> list[Command]:
        table = self._native.settings
        build = self._job_path(self._build_tree)
        generator = [] if self._preset.generator else ["-G", "Ninja"]
        commands = [
            Command(["cmake", "--preset", self._preset.name, "-B", build, *generator, CMAKE_ARGUMENTS]),
            Command(["cmake", "--build", *(self._companion("build") or [build]), "--config", build_type]),
        ]
        ctest = ["ctest", *(self._companion("test") or ["--test-dir", build]), "-C", build_type]
        if table.ctest:
            report = self._job_path(self._tree.built / "ctest.xml")
            options = ["--output-on-failure", "--no-tests=error", "--output-junit", report]
            commands.append(Command([*ctest, *options], self._library_path()))
        if table.keep_tests:
            listing = self._job_path(self._tree.built / "tests.json")
            commands.append(Command([*ctest, "--show-only=json-v1"], stdout=listing))
        commands.append(Command(["cmake", "--install", build, "--config", build_type]))
        return [replace(command, folder=settings.cmake_source(self._build)) for command in commands]

    def _companion(self, kind: str) -> list[str]:
        """Return the options that name the project's build or test preset, if it has one that can be used."""
        if not self._keeps_binary_dir:
            return []
        name = self._build.run.plan.presets.companion(kind, self._preset.name, self._system)
        return ["--preset", name] if name else []

    def _library_path(self) -> dict[str, str]:
        if self._system == "windows" or not self._libraries:
            return {}
        return {host.LIBRARY_PATH[self._system]: ":".join(map(self._job_path, self._libraries))}

    def _count_ctest(self) -> other_languages.Counts:
        counts = other_languages.count_tests([self._tree.built / "ctest.xml"])
        if not counts.passed:
            remedy = f"Add tests, or set `ctest = false` in [tool.wheelyard.native.{self._native.preset}]."
            raise WheelyardError("CTest passed no test", remedy)
        return counts

    def _run_other_tests(self, name: str) -> other_languages.Counts:
        terminal.step(f"testing ({name})")
        libraries = [*dependencies.library_folders([self._tree.install]), self._build_tree, *self._libraries]
        test = self._native.settings.tests[name]
        return other_languages.Tests(name, test, self._build, self._build_tree, libraries).run()

    def _log_files(self) -> None:
        sizes = sorted(files.sizes(self._build_tree).items())
        lines = [f"{size:>12} {name}" for name, size in sizes if "CMakeFiles/" not in name]
        terminal.current().log("\n".join(["--- the build's files", *lines]))

    def _test_files(self) -> list[str]:
        """List the programs that CTest runs, and the build's shared libraries."""
        text = (self._tree.built / "tests.json").read_text("utf-8")
        listing = json.loads(text[text.index("{") :])
        words = {word for test in listing["tests"] for word in test.get("command", [])}
        build = self._job_path(self._build_tree)
        return [
            name
            for name in files.sizes(self._build_tree)
            if f"{build}/{name}" in words or _SHARED_LIBRARY.search(name)
        ]

    def _pack(self, folder: Path, suffix: str, names: list[str] | None = None) -> Artifact:
        wheelhouse = self._build.run.workspace.wheelhouse
        project = self._build.run.project.name or self._tree.cached("CMAKE_PROJECT_NAME")
        stem = safe_name(f"{project}-{self._preset.name}{suffix}")
        name = f"native/{stem}.zip" if self._system == "windows" else f"native/{stem}.tar.gz"
        archives.pack(folder, wheelhouse / name, stem, names)
        return Artifact.of(wheelhouse / name, name)
