"""A builder that compiles nothing. All else in a wheel's pipeline is real, but for the audit."""

import contextlib
import tomllib
from unittest import mock

from support import wheels
from support.projects import LINUX, Project
from support.runs import run_of
from wheelyard.agent.job import JobReport
from wheelyard.base import host
from wheelyard.building import batch, pipeline, routes
from wheelyard.building.routes import running
from wheelyard.records.keys import Key
from wheelyard.release import gate
from wheelyard.toolchains.jobs import Builder, JobResult

# With no sdist, build requirements or compiler cache, nothing is installed.
NEEDS_NO_TOOLS = 'source.sdist = false\ncompiler-cache = "none"\n'


def project(root, top="", pythons=("3.12",), files=None):
    made = Project.tiny(root, "", pythons, NEEDS_NO_TOOLS + LINUX + top, files)
    return made.replace("pyproject.toml", '["scikit-build-core"]', "[]")


class FakeBuilds:
    """Runs of `wheels-*` on one project. A test steers them by these fields, and reads `jobs` afterwards."""

    def __init__(self, made):
        self.made = made
        self.tools = {"gcc": "14"}
        self.abi3_from = None
        """The minor version from which a build gives an abi3 wheel."""
        self.errors = {}
        """What a cell's build raises."""
        self.findings = []
        self.output = ""
        self.while_building = lambda cell, job: None
        self.jobs = {}
        """The job of each cell that the last run built."""

    @contextlib.contextmanager
    def faking(self):
        """Within the block, every cell gets a fake builder."""

        def builders(run, cell, **_):
            return [FakeBuilder(self, cell.backend.platform)]

        with (
            mock.patch.object(routes, "for_wheel", builders),
            mock.patch.object(routes, "smallest_machine", lambda run, cells: host.size()),
            mock.patch.object(pipeline, "audit", lambda wheel, rules, seen: [*self.findings, *seen]),
        ):
            yield

    def run(self, options=""):
        """Gives each selected cell's record."""
        run = run_of(self.made, options)
        self.jobs = {}
        with run.workspace.claimed(), self.faking():
            kept = gate.current_wheels(run, run.selection.cells) if run.options.reuse else {}
            records = batch.build_wheels(run, run.selection.cells, kept)
        return {cell.id: record for cell, record in records.items()}


class FakeBuilder(Builder):
    route = "local"

    def __init__(self, builds, platform):
        self._builds = builds
        self.platform = self.build_platform = platform
        self.tools = builds.tools
        self.key = Key.of_versions(builds.tools, "tool")

    def job_path(self, path, tree):
        return path.as_posix()

    def python_key(self, python):
        return str(python)

    def build_wheel(self, build):
        cell = build.cell
        self._builds.jobs[cell.id] = running.assemble(build, [])
        self._builds.while_building(cell, self._builds.jobs[cell.id])
        if cell.id in self._builds.errors:
            raise self._builds.errors[cell.id]
        abi3_from = self._builds.abi3_from
        tags = f"{cell.python.short_name.rstrip('t')}-{cell.python.short_name}"
        if abi3_from and cell.python.minor >= abi3_from and not cell.python.free_threaded:
            tags = f"cp3{abi3_from}-abi3"
        version = tomllib.loads((build.tree.project / "pyproject.toml").read_text())["project"]["version"]
        wheels.wheel(build.tree.built, tag=f"{tags}-{self.platform}", name="tiny", version=version)
        return JobResult(self._builds.output, JobReport())
