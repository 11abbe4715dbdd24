"""Building one wheel, from source to audit. `build_wheel` has the steps, which are the same on every route."""

from __future__ import annotations

import contextlib
import functools
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelyard.agent.job import Task
from wheelyard.audit import findings, own_build, packing
from wheelyard.audit.findings import Finding, Rules, Source
from wheelyard.audit.wheel import audit
from wheelyard.base import cache, child_env, process, shell, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.building import (
    audit_hook,
    diagnosis,
    instrumentation,
    repair,
    requirements,
    routes,
    sbom,
    sdist,
    settings,
    symbols,
    wheel_job,
    wheelfile,
)
from wheelyard.building.requirements import Requirements
from wheelyard.building.routes.running import DynamicRequiresChangedError, ShellClosed
from wheelyard.project.cells import Backend, Cell
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import dependencies
from wheelyard.toolchains.dependencies import notices
from wheelyard.toolchains.jobs import Build, Builder, JobResult
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.worktree import BuildSource, WorkTree


@dataclass(frozen=True)
class Compiled:
    """One architecture's build, which has left a repaired wheel in its work tree."""

    build: Build
    requires: Requirements
    result: JobResult

    @functools.cached_property
    def build_type(self) -> str:
        """The build type that CMake was really configured with, or else the one that was asked for."""
        return self.build.tree.build_type() or self.build.run.options.build_type


@dataclass(frozen=True)
class BuiltWheel:
    """A finished wheel, which is still in its work tree, and what the audit found in it."""

    path: Path
    compiled: list[Compiled]
    findings: list[Finding]
    symbols: Mapping[str, Path]
    """The files of separate debug information, by their paths in the wheelhouse."""


def build_wheel(run: Run, cell: Cell, processors: int) -> BuiltWheel:
    """Build, repair and audit a cell's wheel. The caller delivers it, and writes its record."""
    # There is one builder, except for a cross-built universal2 wheel, which has one for each half.
    builders = routes.for_wheel(run, cell)
    dependencies.prepare(run, cell, builders[0])
    source = sdist.source_for(run, cell)
    requires = requirements_for(run, cell, builders[0])

    suffix = "-sanitized" if run.options.sanitizers else ""
    builds = [_new_build(run, cell, builder, source, processors, suffix) for builder in builders]
    compiled = []
    for build in builds:
        compiled.append(_compile_and_repair(build, requires))
        requires = compiled[-1].requires

    wheel = _merge_halves(builds) if len(builds) > 1 else wheelfile.sole_wheel(builds[0].tree.built)
    wheel = _write_metadata(wheel, compiled)
    _require_nightly_version(run, source, wheel)
    if run.options.sanitizers:
        # Such a wheel is never released, so it is neither signed nor judged as a release.
        instrumentation.require_runtimes(wheel, run.options.sanitizers)
        return BuiltWheel(
            wheel, compiled, findings.mark_accepted(packing.check_secrets(wheel), run.config.audit.accept), {}
        )
    if cell.backend.settings.after_repair and not run.released_sdist:
        wheel = _run_after_repair(run, cell.backend, wheel)
    audit_hook.run(builds[0], wheel)
    trees = [tree for build in builds for tree in build.trees]
    kept = symbols.of_wheel(wheel, trees) if instrumentation.keeps_symbols(builds[0]) else {}
    return BuiltWheel(wheel, compiled, _audit(wheel, compiled, kept), kept)


def open_shell(run: Run, cell: Cell) -> None:
    """Build a cell in a separate work tree, and then open a shell in the build's environment, even after a failure."""
    with terminal.activity(cell.id, run.workspace.log(f"shell-{cell.id}")), contextlib.suppress(ShellClosed):
        builder = routes.for_wheel(run, cell)[0]
        source = sdist.source_for(run, cell)
        build = _new_build(run, cell, builder, source, run.processors, suffix="-shell")
        _compile_and_repair(replace(build, task=Task(shell=True)), requirements_for(run, cell, builder))


def requirements_for(run: Run, cell: Cell, builder: Builder) -> Requirements:
    """Pin a cell's build requirements, with the dynamic ones that its build backend asked for last time."""
    static = wheel_job.static_requires(run, cell, builder)
    return requirements.resolve(run, cell, builder, static, requirements.last_dynamic(run, cell.backend.id))


def _new_build(
    run: Run, cell: Cell, builder: Builder, source: BuildSource, processors: int, suffix: str = ""
) -> Build:
    arch = builder.platform.arch
    name = cell.id if arch == cell.backend.platform.arch else f"{cell.id}-{arch}"
    tree = WorkTree.for_source(run.workspace.work / "cells" / f"{name}{suffix}", source, interchangeable=True)
    build = routes.after_before_all(routes.new_build(run, cell, builder, source, tree))
    return replace(build, python=cell.python, processors=processors)


def _compile_and_repair(build: Build, requires: Requirements) -> Compiled:
    """Run the wheel's job. Run it again if the build backend's dynamic requirements have changed since the last build."""
    try:
        compiled = _run_job(build, requires)
    except DynamicRequiresChangedError as changed:
        requirements.remember_dynamic(build.run, build.backend.id, changed.dynamic_requires)
        requires = requirements.resolve(
            build.run, build.cell, build.builder, requires.static, changed.dynamic_requires
        )
        compiled = _run_job(build, requires)
    dependencies.require_unedited(build)
    for warning in compiled.result.report.warnings:
        terminal.warn_once(warning)
    return compiled


def _run_job(build: Build, requires: Requirements) -> Compiled:
    key = settings.tree_key(build, requires.pins.lines)
    if build.backend.settings.cmake_wheel:
        # A CMake target seldom knows every file that it packs, so its tree is never reused.
        key |= Key({"run": uuid.uuid4().hex})
    try:
        build = replace(build, core=wheel_job.built_core(build))
        terminal.step(f"building ({build.builder.route})")
        with build.tree.prepared(build.source, key, keep=build.run.options.keeps_trees) as from_nothing:
            build = wheel_job.describe(build, requires, asks_for_requires=from_nothing)
            return Compiled(build, requires, build.builder.build_wheel(build))
    except CommandError as error:
        remedy = sdist.remedy_for_missing_files(build, error) or diagnosis.for_build(build, error)
        raise CommandError(error.message, remedy, excerpt=error.excerpt) from None


def _merge_halves(builds: Sequence[Build]) -> Path:
    first = builds[0]
    halves = [
        wheelfile.conform(wheelfile.sole_wheel(half.tree.built), half.builder.platform) for half in builds
    ]
    return repair.merge(toolbox_of(first.run), first.backend.platform, halves, first.tree.folder / "merged")


def _write_metadata(wheel: Path, compiled: Sequence[Compiled]) -> Path:
    """Give a wheel its declared name, version, tags and requirements, and its SBOM."""
    builds = [part.build for part in compiled]
    run, backend = builds[0].run, builds[0].backend
    # Dependencies come first, as in the repair's search, so they are credited with a library that a toolchain has too.
    components = [item for build in builds for item in dependencies.components(build)]
    components += [item for build in builds for tree in build.trees for item in notices.fetched(tree.folder)]
    components += [item for build in builds for item in build.builder.components(build.tree)]
    more_metadata = [f"Requires-Dist: {requirement}" for requirement in backend.settings.requires]
    if run.options.sanitizers:  # PyPI refuses a wheel that has this, whoever uploads it
        more_metadata.append("Classifier: Private :: Do Not Upload")
    with wheelfile.conformed(
        wheel,
        backend.platform,
        name=_new_name(run, backend, wheel),
        nightly_tag=run.nightly_tag(),
        more_metadata=more_metadata,
    ) as folder:
        repair.correct_search_paths(builds[0], folder)
        sbom.add(folder, components)
    return wheelfile.sole_wheel(wheel.parent)


def _new_name(run: Run, backend: Backend, wheel: Path) -> str:
    """Return the distribution name to give a wheel, or "" to keep the name that it was built with."""
    if backend.settings.distribution:
        return run.release_name(backend.settings.distribution)
    if not run.options.nightly:
        return ""
    if run.plan.builds_from_sdist(backend):
        return sdist.obtain(run).name
    return run.release_name(wheel.name.partition("-")[0].replace("_", "-"))


def _require_nightly_version(run: Run, source: BuildSource, wheel: Path) -> None:
    """Raise if a nightly's version was written into the source, and the wheel has another."""
    version = Version(wheel.name.split("-")[1])
    is_stamped = run.options.nightly and source.version.endswith(run.nightly_tag())
    if is_stamped and version != Version(source.version):
        raise WheelyardError(
            f"the nightly came out as {version}, but its version files say {source.version}",
            "List the file that the build takes its version from in `nightly.version-files`.",
        )


def _run_after_repair(run: Run, backend: Backend, wheel: Path) -> Path:
    terminal.step("running after-repair")
    command = shell.expand(backend.settings.after_repair, {"wheel": wheel, "project": run.project.root})
    env = child_env.signing_hook(backend.settings.environment_pass)
    process.run(command, what="`after-repair`", cwd=run.project.root, env=env)
    return wheelfile.sole_wheel(wheel.parent)


def _audit(wheel: Path, compiled: Sequence[Compiled], kept: Mapping[str, Path]) -> list[Finding]:
    terminal.step("auditing")
    build = compiled[0].build
    run, backend = build.run, build.backend
    is_for_debugging = compiled[0].build_type.lower() in ("debug", "relwithdebinfo")
    rules = Rules(
        config=run.config,
        excluded=repair.all_exclusions(backend, build.cibuildwheel),
        own_build=True,
        gpu_architectures=backend.settings.cuda_architectures,
        builder_folders=(run.workspace.work.as_posix(), cache.root().as_posix()),
        keeps_debug_information=backend.settings.strip == "none" or is_for_debugging,
        source=Source(run.source().root, run.source().files),
    )
    from_build = [finding for path in kept.values() for finding in packing.check_secrets(path)]
    for part in compiled:
        flags = [words for tree in part.build.trees for words in tree.compile_flags(part.result.output)]
        from_build += own_build.check_flags(flags, part.build_type)
        from_build += own_build.check_output(part.result.output)
    return audit(wheel, rules, from_build)
