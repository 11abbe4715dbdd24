"""One session's view of the project, and the gate's inputs, which any host can compute."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import files, host, locks, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.plan.cells import Backend, Cell, NativeBuild, Scenario
from wheelyard.plan.matrix import Plan
from wheelyard.plan.options import Options
from wheelyard.plan.selection import select
from wheelyard.records.record import Artifact, Record
from wheelyard.records.workspace import Workspace
from wheelyard.source import revision, tree
from wheelyard.toolchains.pinned import conda


class Context:
    def __init__(self, plan: Plan, options: Options) -> None:
        self.plan, self.options = plan, options
        self.project, self.config = plan.project, plan.project.config
        self.selection = select(plan, options)
        self.unaffected: list[Cell | NativeBuild] = []
        self.untested: set[Backend] = set()
        """Backends that a change calls for building, but not for testing."""
        self.workspace = Workspace(
            self.project.root, Path(options.wheelhouse).resolve() if options.wheelhouse else None
        )
        self.records = self.workspace.records
        self.conda = conda.Conda(self.config)
        self.event = revision.event()
        self.jobs = options.jobs or host.cpus()
        self.once = locks.Once()
        self.signs = True
        """Whether `after-repair` runs. It may need credentials that a mere check does not have."""
        self.pulls = True
        """Whether a missing image is pulled. A look at the plan should not cost a gigabyte."""
        self._finished: set[str] = set()

    @property
    def tree(self) -> tree.SourceTree:
        return self.once("tree", lambda: tree.scan(self.project, self.workspace))

    @property
    def revision(self) -> revision.Revision | None:
        checkout = self.tree.checkout
        return self.once("revision", lambda: revision.read(checkout, self.event.ref) if checkout else None)

    def warn(self, text: str) -> None:
        self.once(("warning", text), lambda: terminal.warn(text))

    def made(self, record: Record) -> Record:
        """Store the outcome of work that this run did."""
        self._finished.add(record.finished)
        return self.records.write(record)

    def is_new(self, record: Record) -> bool:
        return record.finished in self._finished

    def problem_with(self, artifact: Artifact) -> str:
        """As `Workspace.problem_with`, for steps that only read, and so need hash a file only once."""
        return self.once(artifact, lambda: self.workspace.problem_with(artifact))

    @property
    def nightly_tag(self) -> str:
        if not self.options.nightly:
            return ""
        if not self.revision:
            raise WheelyardError(
                "a nightly is dated by its commit, and there is none", "Commit the project to git."
            )
        number = f"{self.event.run_number % 100_000:05}" if self.config.nightly.run_number else ""
        return f"dev{self.revision.time:%Y%m%d}{number}"

    def name(self, distribution: str) -> str:
        """The name that a distribution is released under."""
        if not self.options.nightly:
            return distribution
        names = {canonicalize_name(old): new for old, new in self.config.nightly.names.items()}
        return names.get(canonicalize_name(distribution), f"{distribution}-{self.config.nightly.suffix}")

    def build_variables(self, version: str) -> dict[str, str]:
        if not self.revision:
            return {}
        settings = self.config.manifest
        number = self.revision.build_number(version, self.event.run_number, settings)
        return {"CI_BUILD_NUMBER": number, "CI_BUILD_DEV_TAG": self.revision.dev_tag(settings)}

    def source_inputs(self) -> dict[str, str]:
        return {"source": self.tree.identity, "nightly": self.nightly_tag}

    def inputs(self, backend: Backend, native: NativeBuild | None = None) -> dict[str, str]:
        def settings() -> str:
            wheel = backend.settings.cmake_wheel
            names = (
                [native.preset] if native else [backend.settings.preset, wheel.core_preset if wheel else ""]
            )
            presets = [
                self.plan.presets.resolve(name, backend.platform.system, "/", {}) for name in names if name
            ]
            # These keys say where and whether a wheel is wanted, not what is in it.
            table = dataclasses.replace(backend.settings, pythons=(), components=(), release_routes=())
            declared = [table, native.settings if native else None, *backend.dependencies.values(), *presets]
            values = [dataclasses.asdict(item) for item in declared if item]
            return files.digest(_given(values), str(backend.platform), self.options.cmake_arg)

        found = {
            "settings": self.once(("settings", backend, native), settings),
            "build-type": self.options.build_type or "Release",
        }
        if native:
            return {"source": self.tree.identity, **found}
        return {**self.source_inputs(), **found, "name": self.name(backend.distribution)}

    def test_inputs(self, scenario: Scenario) -> dict[str, str]:
        shared = dataclasses.replace(self.config.verify, scenarios={}, latest_each=())
        own = dataclasses.replace(scenario.settings, advisory=False)
        settings = self.once(
            scenario, lambda: files.digest(_given([dataclasses.asdict(shared), dataclasses.asdict(own)]))
        )
        return {"source": self.tree.identity, "settings": settings}


def _given(value: object) -> object:
    """Without the empty keys, so that a later release's new key does not make old records stale."""
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items() if item not in (None, "", (), {})}
    return [_given(item) for item in value] if isinstance(value, list) else value
