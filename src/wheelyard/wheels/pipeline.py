"""One cell, from source to an audited wheel. These steps exist once, for every platform and route."""

from __future__ import annotations

import dataclasses
import functools
import uuid
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.audit import findings
from wheelyard.audit.rules import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base import child_env, files, process, shell, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.dependencies import prefixes as dependencies
from wheelyard.jobs.builder import Report, Site, sole_wheel
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.run.context import Context
from wheelyard.run.steps import Draft
from wheelyard.toolchains.pinned import pypi, uv
from wheelyard.wheels import compiler_cache, core, project_settings, repair, requirements, sdist, wheelfile
from wheelyard.wheels import layers as jobs
from wheelyard.wheels.builders import routes


class CellBuild:
    def __init__(self, context: Context, cell: Cell) -> None:
        self.context, self.cell, self.backend = context, cell, cell.backend
        self.sites = routes.choose(context, cell)
        self.own = project_settings.read(context, cell)
        self.jobs = context.jobs
        self._local = self.sites[0].route == "local"
        self._before = (
            self.own.before_build
            if self._local and not project_settings.needs_root(self.own.before_build)
            else ""
        )

    def name_what_is_not_honoured(self) -> None:
        own = self.own
        ignored = {"before-all": own.before_all, "before-build": "" if self._before else own.before_build}
        ignored["repair-wheel-command"] = (
            "" if repair.is_plain(own.repair_command or "") else own.repair_command or ""
        )
        for key, command in ignored.items():
            if command and self._local:
                self.context.warn(f"the local route does not run cibuildwheel's {key}: {command}")

    def pins(self, asked: Sequence[str]) -> list[str]:
        system = [] if self.backend.settings.cmake_wheel else self.context.project.build_system["requires"]
        wanted = [*system, *self.backend.settings.build_requires, *asked, *(["pip"] if self._before else [])]
        return requirements.resolve(self.context, wanted, self.cell.python, self.sites[0].builder)

    @functools.cached_property
    def _settings_key(self) -> str:
        """What the backend's every Python has in common, but for the source."""
        context, backend = self.context, self.backend
        declared = {
            name: value
            for name, value in context.inputs(backend).items()
            if name in ("settings", "build-type")
        }
        shared = [jobs.key(context, backend, self.own), dependencies.describe(context, backend)]
        return files.digest(declared, shared, [site.key for site in self.sites], context.options.build_type)

    def cache_key(self, asked: Sequence[str]) -> str:
        context, config = self.context, self.context.config
        pins, source = self.pins(asked), sdist.source_for(context, self.backend)
        number = context.build_variables(source.version) if config.manifest.rebuild_on_number else None
        checks = [dataclasses.asdict(config.audit), pypi.versions("auditwheel", config.pins)]
        stamp = [context.name(self.backend.distribution), context.nightly_tag]
        return files.digest(
            self._settings_key, source.content, pins, self._python_key(), stamp, number, checks
        )

    def _python_key(self) -> str:
        return self.sites[0].python_key(self.cell.python)

    def build(self, asked: list[str], draft: Draft) -> None:
        context, backend = self.context, self.backend
        pins = self.pins(asked)
        draft.tools = self.sites[0].tools | uv.versions(pins)
        draft.details = {"route": self.sites[0].route, "asked": asked, "built_by": self.cell.id}
        draft.details |= {
            "dependencies": dependencies.describe(context, backend),
            "cache_hits": 0,
            "compilations": 0,
        }
        found: list[findings.Finding] = []
        wheels = [self._slice(site, pins, asked, draft, found) for site in self.sites]
        wheel = (
            wheels[0]
            if len(wheels) == 1
            else repair.merge(context, backend.platform, wheels, wheels[0].parent.with_name("merged"))
        )
        renamed = backend.settings.distribution or context.options.nightly
        name = context.name(backend.settings.distribution or self._own_name(wheel)) if renamed else ""
        wheel = wheelfile.conform(
            wheel, backend.platform, name, context.nightly_tag, backend.settings.requires
        )
        if backend.settings.cuda:
            repair.find_nvidia_packages(context, backend, wheel)
        if context.signs and (command := backend.settings.after_repair):
            terminal.step("running after-repair")
            values = {"wheel": wheel, "project": context.project.root}
            process.run(
                shell.expand(command, values),
                what="`after-repair`",
                env=child_env.signing_hook(),
                cwd=context.project.root,
            )
        self._audit(sole_wheel(wheel.parent), found, draft)

    def _own_name(self, wheel: Path) -> str:
        """A CMake target names its wheel as it likes."""
        return (
            wheel.name.partition("-")[0].replace("_", "-")
            if self.backend.settings.cmake_wheel
            else self.context.project.name
        )

    def _slice(
        self, site: Site, pins: list[str], asked: list[str], draft: Draft, found: list[findings.Finding]
    ) -> Path:
        context, backend = self.context, self.backend
        source = sdist.source_for(context, backend)
        recipe = jobs.Recipe(
            context, backend, site, source, self.own, dependencies.prepare(context, backend, site)
        )
        name = self.cell.id + (f"-{site.platform.arch}" if len(self.sites) > 1 else "")
        tree = WorkTree(context.workspace.work / "cells" / name, source.project, interchangeable=True)
        libraries, values = dependencies.libraries(list(recipe.prefixes.values())), {}
        if (wheel := backend.settings.cmake_wheel) and wheel.core_preset:
            built = core.build(recipe, wheel.core_preset, self._settings_key)
            values = {
                "core-build": site.inside(built.build, tree),
                "core-install": site.inside(built.install, tree),
            }
            libraries += dependencies.libraries([built.install])
        terminal.step(f"building ({site.route})")
        # A CMake target seldom knows every file that it packs, so its tree is never reused.
        settings = [self._settings_key, pins, self._python_key(), uuid.uuid4() if wheel else None]
        try:
            with tree.updated(source, settings, force=context.options.force) as fresh:
                job = recipe.job(tree, **values)
                jobs.set_parallelism(job, site, self.jobs)
                job.requirements, job.asked = pins, asked if fresh else None
                job.first_fill = compiler_cache.is_first_fill(context, site)
                self._instruct(job, recipe, tree, values)
                report = site.wheel(job, tree, self.cell, libraries)
        except CommandError as error:
            missing = (
                sdist.left_out(context, source, error.excerpt) if sdist.is_used(context, backend) else []
            )
            remedy = f"The source has {', '.join(missing[:3])}, but the sdist, which wheels are built from, lacks it. Include it there."
            raise CommandError(
                error.message, remedy if missing else error.remedy, excerpt=error.excerpt
            ) from None
        self._take_note(report, tree, draft)
        draft.details |= {
            "sdist": source.content if sdist.is_used(context, backend) else "",
            **context.build_variables(source.version),
        }
        if flag := tree.native_flag(report.output):
            found.append(findings.Finding("march-native", "the build", f"it compiles with {flag}"))
        made = sole_wheel(tree.built)
        return wheelfile.conform(made, site.platform) if len(self.sites) > 1 else made

    def _instruct(self, job: Job, recipe: jobs.Recipe, tree: WorkTree, values: dict[str, str]) -> None:
        settings, own = self.backend.settings, self.own
        values = recipe.placeholders(tree) | values
        job.system_packages = not own.isolated and not self._local
        if self._local:
            job.defaults |= {"CIBUILDWHEEL": "1", "CIBUILDWHEEL_BUILD_IDENTIFIER": self.cell.identifier}
            job.assignments, job.before = own.environment, recipe.hook(self._before, tree)
        if settings.preset:
            recipe.apply_preset(job, tree, settings.preset)
        if wheel := settings.cmake_wheel:
            job.defines = {
                f"{name}_EXECUTABLE": values["python"] for name in ("Python", "Python3")
            } | job.defines
            job.prefixes += [values["core-install"]] if wheel.core_preset else []
            recipe.cmake_steps(job, tree, wheel.target)
            if wheel.component:
                job.step(
                    "cmake", "--install", recipe.site.inside(tree.build, tree), "--component", wheel.component
                )
            job.collect = f"{'install' if wheel.component else 'build'}/{wheel.path}"
            return
        job.hook, job.build_system = "wheel", self.context.project.build_system
        job.variables["SKBUILD_BUILD_DIR"] = recipe.site.inside(tree.build, tree)
        for name, value in job.defines.items():
            if name.partition(":")[0] == "CMAKE_BUILD_TYPE":
                job.variables["SKBUILD_CMAKE_BUILD_TYPE"] = value
        values |= {"package": values["project"]}
        for name, given in {**own.config_settings, **settings.config_settings}.items():
            filled = [shell.fill(item, values) for item in ([given] if isinstance(given, str) else given)]
            job.config_settings[name] = filled[0] if len(filled) == 1 else filled

    def _take_note(self, report: Report, tree: WorkTree, draft: Draft) -> None:
        for warning in report.warnings:
            self.context.warn(warning)
        hits, compilations = compiler_cache.statistics(tree)
        draft.tools |= report.tools
        draft.details["cache_hits"] += hits
        draft.details["compilations"] += compilations
        draft.details |= {
            "shared_cache_hits": min(report.shared_hits, compilations - hits),
            "build_type": tree.build_type() or self.context.options.build_type,
        }

    def _audit(self, wheel: Path, from_build: list[findings.Finding], draft: Draft) -> None:
        context, config = self.context, self.context.config
        terminal.step("auditing")
        rules = Rules(
            config.audit,
            config.pins,
            repair.exclusions(context, self.cell),
            True,
            self.backend.settings.cuda_architectures,
        )
        found = audit(wheel, rules, from_build)
        draft.details["findings"] = [finding.as_json() for finding in found]
        for finding in found:
            if finding.severity == "warning":
                context.warn(f"[{finding.id}] {finding.message}. {finding.remedy}")
        if errors := [finding for finding in found if finding.severity == "error"]:
            kept = context.workspace.deliver(wheel, f"rejected/{wheel.name}")
            raise WheelyardError(
                f"the audit found {', '.join(dict.fromkeys(error.id for error in errors))}",
                f"The wheel is in {kept.name}. To accept a finding, add its id to `audit.accept`.",
                excerpt="\n".join(findings.lines(errors)[:30]),
            )
        files.remove(context.workspace.wheelhouse / "rejected" / wheel.name)
        draft.artifacts = [context.workspace.deliver(wheel)]
