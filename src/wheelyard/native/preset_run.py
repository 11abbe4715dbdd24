"""Configure, build, test, install and pack a preset, by real `cmake --preset`."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from wheelyard.agent.job import CMAKE_ARGUMENTS, Command, Task
from wheelyard.base import archives, files, host, junit, shell, terminal
from wheelyard.base.errors import EXPECTED, WheelyardError
from wheelyard.building.recipe import Recipe
from wheelyard.dependencies.prefixes import library_folders
from wheelyard.jobs.builder import JobRequest
from wheelyard.jobs.contribution import Contribution, Layer, cmake_values, define_value, merge
from wheelyard.jobs.worktree import WorkTree
from wheelyard.native import other_languages
from wheelyard.plan.cells import NativeBuild
from wheelyard.records.file_names import safe_name
from wheelyard.records.keys import Key
from wheelyard.records.kinds import NativeRecord
from wheelyard.records.record import Artifact
from wheelyard.run.steps import Draft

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

    def request(self) -> JobRequest:
        recipe = self._recipe
        contributions = [*self._settings_layers(), *recipe.container_layers(self._tree)]
        if self._system == "windows" and self._native.settings.ctest:  # the tests find DLLs on PATH
            folders = [self._job_path(folder) for folder in self._libraries]
            contributions.append(Contribution(layer=Layer.DEPENDENCIES, path=folders))
        build_type = define_value(merge(contributions).defines, "CMAKE_BUILD_TYPE") or ""
        return JobRequest(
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

    def _count_ctest(self) -> junit.Counts:
        counts = junit.count([self._tree.built / "ctest.xml"])
        if not counts.passed:
            remedy = f"Add tests, or set `ctest = false` in [tool.wheelyard.native.{self._native.preset}]."
            raise WheelyardError("CTest passed no test", remedy)
        return counts

    def _run_other_tests(self, name: str) -> junit.Counts:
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


def _add_counts(draft: Draft[NativeRecord], runner: str, counts: junit.Counts) -> None:
    draft.record = replace(draft.record, tests=draft.record.tests | {runner: counts.passed})
    if counts.failed:
        raise WheelyardError(
            f"{counts.failed} of the {runner} tests failed, though their command exited with 0",
            "See the log, and have the command pass its exit code on.",
        )
    if counts.skipped:
        draft.record = draft.record.noting(f"{counts.skipped} of the {runner} tests were skipped")
