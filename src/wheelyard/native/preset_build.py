"""One CMake preset: configure, build, test, install and pack, by real `cmake --preset`."""

from __future__ import annotations

import json
import re
from pathlib import Path, PurePosixPath

from wheelyard.agent.job import CMAKE_ARGUMENTS, Job
from wheelyard.base import archives, files, host, junit, shell, terminal
from wheelyard.base.errors import EXPECTED, Unavailable, WheelyardError
from wheelyard.config.presets import Presets
from wheelyard.dependencies import prefixes as dependencies
from wheelyard.jobs.worktree import WorkTree
from wheelyard.native import other_languages
from wheelyard.plan.cells import NativeBuild
from wheelyard.records.record import Artifact, Record, safe_name
from wheelyard.run import steps
from wheelyard.run.context import Context
from wheelyard.wheels import layers as jobs
from wheelyard.wheels import project_settings, sdist
from wheelyard.wheels.builders import routes

_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|dll)$")


def build(context: Context, native: NativeBuild) -> Record:
    return steps.attempt(context, "native", native.preset, lambda draft: _work(context, native, draft))


def _work(context: Context, native: NativeBuild, draft: steps.Draft) -> Record | None:
    backend, platform = native.backend, native.backend.platform
    if platform.system != host.system() and platform.system != "linux":
        raise Unavailable(
            f"its backend is {backend.id}, and this host runs {host.system()}", "Run it on such a host."
        )
    if not context.plan.presets.resolve(native.preset, platform.system).enabled:
        raise Unavailable(
            f"its condition is false on {host.CMAKE_SYSTEM[platform.system]}",
            "Run it on a host that it admits.",
        )
    cell = max((cell for cell in context.plan.cells if cell.backend is backend), key=lambda cell: cell.python)
    (site,) = routes.choose(context, cell)
    if native.settings.ctest and platform.system != "linux" and platform.arch == "aarch64" != host.arch():
        raise Unavailable("this host cannot run its arm64 tests", "Run it on arm64, or set `ctest = false`.")
    source, own = sdist.plain_source(context), project_settings.read(context, cell)
    draft.inputs = context.inputs(backend, native)
    described = dependencies.describe(context, backend)
    settings = [
        draft.inputs["settings"],
        context.options.build_type,
        site.key,
        jobs.key(context, backend, own),
        described,
    ]
    number = context.build_variables(source.version) if context.config.manifest.rebuild_on_number else None
    draft.cache_key = files.digest(source.content, settings, number)
    if record := steps.still_holds(context, context.records.usable("native", native.preset), draft.cache_key):
        return record
    draft.tools, draft.details = site.tools, {"route": site.route, "dependencies": described, "tests": {}}
    draft.details |= context.build_variables(source.version)
    recipe = jobs.Recipe(context, backend, site, source, own, dependencies.prepare(context, backend, site))
    tree = WorkTree(context.workspace.work / "native" / safe_name(native.preset), source.project)
    _Run(recipe, native, tree, draft).run(settings)
    return None


class _Run:
    def __init__(self, recipe: jobs.Recipe, native: NativeBuild, tree: WorkTree, draft: steps.Draft) -> None:
        self._recipe, self._native, self._tree, self._draft = recipe, native, tree, draft
        self._preset = jobs.resolve_preset(recipe.context, native.backend, native.preset, recipe.site, tree)
        # Build and test presets know only their own build tree, so it stays where they expect it if it can.
        own, inside = PurePosixPath(self._preset.binary_dir), PurePosixPath(self._inside(tree.source))
        self._follows = own.is_relative_to(inside) and own != inside
        self._build = tree.source / own.relative_to(inside) if self._follows else tree.build
        self._libraries = dependencies.libraries(list(recipe.prefixes.values()))

    def _inside(self, path: Path) -> str:
        return self._recipe.site.inside(path, self._tree)

    def run(self, settings: object) -> None:
        recipe, tree, native, draft = self._recipe, self._tree, self._native, self._draft
        terminal.step(f"building and testing ({recipe.site.route})")
        try:
            with tree.updated(recipe.source, settings, force=recipe.context.options.force):
                draft.tools = draft.tools | recipe.site.run(self._job(), tree).tools
            draft.details["build_type"] = tree.build_type()
            if native.settings.ctest:
                draft.details["tests"]["ctest"] = passed = junit.count_passed(tree.built / "ctest.xml")
                if not passed:
                    raise WheelyardError(
                        "CTest passed no test", "Add tests, or set `ctest = false` for this preset."
                    )
            places = {"project": tree.project, "build": self._build, "install": tree.install}
            places |= {f"dependency-{name}": prefix for name, prefix in recipe.prefixes.items()}
            libraries = [*dependencies.libraries([tree.install]), self._build, *self._libraries]
            for name, test in native.settings.tests.items():
                terminal.step(f"testing ({name})")
                draft.details["tests"][name] = other_languages.run(
                    recipe.context, name, test, places, libraries
                )
        except EXPECTED:
            listing = [
                f"{size:>12} {name}"
                for name, size in sorted(files.sizes(self._build).items())
                if "CMakeFiles/" not in name
            ]
            terminal.current().log("\n".join(["--- the build's files", *listing]))
            raise
        terminal.step("packing")
        draft.artifacts = [self._pack(tree.install, "")]
        if native.settings.keep_tests:
            draft.artifacts.append(self._pack(self._build, "-tests", self._test_files()))

    def _follower(self, kind: str) -> list[str]:
        presets: Presets = self._recipe.context.plan.presets
        name = self._follows and presets.companion(
            kind, self._preset.name, self._native.backend.platform.system
        )
        return ["--preset", name] if name else []

    def _job(self) -> Job:
        recipe, tree, preset, settings = self._recipe, self._tree, self._preset, self._native.settings
        job, build, values = recipe.job(tree), self._inside(self._build), recipe.placeholders(tree)
        job.defines = {
            name: value
            for name, value in job.defines.items()
            if "{core-" not in value and "/env/" not in value
        }
        job.defines = jobs.override(
            job.defines, {n: shell.fill(v, values) for n, v in jobs.cmake_values(settings.defines).items()}
        )
        job.defines |= {"CMAKE_INSTALL_PREFIX": self._inside(tree.install), "CMAKE_INSTALL_LIBDIR": "lib"}
        recipe.apply_options(job)
        recipe.run_before_all(job, tree)
        declared = {
            name.partition(":")[0]: value for name, value in {**preset.variables, **job.defines}.items()
        }
        build_type = job.defines["CMAKE_BUILD_TYPE"] = declared.get("CMAKE_BUILD_TYPE", "Release")
        if "CMAKE_INSTALL_LIBDIR" in {name.partition(":")[0] for name in preset.variables}:
            del job.defines["CMAKE_INSTALL_LIBDIR"]
        job.toolchain_file = preset.toolchain_file
        job.step(
            "cmake",
            "--preset",
            preset.name,
            "-B",
            build,
            *([] if preset.generator else ["-G", "Ninja"]),
            CMAKE_ARGUMENTS,
        )
        job.step("cmake", "--build", *(self._follower("build") or [build]), "--config", build_type)
        ctest = ["ctest", *(self._follower("test") or ["--test-dir", build]), "-C", build_type]
        if settings.ctest:
            variable = host.LIBRARY_PATH[recipe.site.platform.system]
            folders = [self._inside(folder) for folder in self._libraries]
            job.path += folders if variable == "PATH" else []
            options = [
                "--output-on-failure",
                "--no-tests=error",
                "--output-junit",
                self._inside(tree.built / "ctest.xml"),
            ]
            job.step(
                *ctest, *options, env={variable: ":".join(folders)} if variable != "PATH" and folders else {}
            )
        if settings.keep_tests:
            job.step(*ctest, "--show-only=json-v1", stdout=self._inside(tree.built / "tests.json"))
        job.step("cmake", "--install", build, "--config", build_type)
        return job

    def _test_files(self) -> list[str]:
        text = (self._tree.built / "tests.json").read_text("utf-8")
        words = {
            word for test in json.loads(text[text.index("{") :])["tests"] for word in test.get("command", [])
        }
        build = self._inside(self._build)
        return [
            name
            for name in files.sizes(self._build)
            if f"{build}/{name}" in words or _SHARED_LIBRARY.search(name)
        ]

    def _pack(self, folder: Path, suffix: str, names: list[str] | None = None) -> Artifact:
        context = self._recipe.context
        stem = safe_name(f"{context.project.name}-{self._preset.name}{suffix}")
        name = f"native/{stem}{'.zip' if self._native.backend.platform.system == 'windows' else '.tar.gz'}"
        archives.pack(folder, context.workspace.wheelhouse / name, stem, names)
        return Artifact.of(context.workspace.wheelhouse / name, name)
