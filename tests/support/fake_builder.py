"""A builder that compiles nothing. All else in a wheel's pipeline is real, but for the audit."""

import dataclasses
import tomllib

from support import wheels
from support.projects import LINUX, Project
from support.runs import services_of
from wheelyard.agent.job import JobReport
from wheelyard.records.keys import Key
from wheelyard.toolchains.jobs import Builder, JobResult
from wheelyard.wheels.compiler_cache import CompilerCache
from wheelyard.wheels.pipeline import WheelFinisher
from wheelyard.wheels.routes.running import JobAssembler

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

    def services(self, options=""):
        services = services_of(self.made, options)
        inputs = services.inputs
        assembler = JobAssembler(inputs, CompilerCache(inputs, None))
        services.pipeline = dataclasses.replace(
            services.pipeline,
            builders_for=lambda cell: [FakeBuilder(self, assembler, cell.backend.platform)],
            finisher=WheelFinisher(inputs, services.checkout, None, lambda *_: self.findings, signs=True),
        )
        return services

    def run(self, options=""):
        """Gives each selected cell's record."""
        services = self.services(options)
        self.jobs = {}
        with services.workspace.claimed():
            records = services.build_wheels(services.inputs.selection.cells)
        return {cell.id: record for cell, record in records.items()}


class FakeBuilder(Builder):
    route = "local"

    def __init__(self, builds, assembler, platform):
        self._builds = builds
        self._assembler = assembler
        self.platform = self.build_platform = platform
        self.tools = builds.tools
        self.key = Key.of_versions(builds.tools, "tool")

    def job_path(self, path, tree):
        return path.as_posix()

    def python_key(self, python):
        return str(python)

    def build_wheel(self, request, cell, libraries):
        self._builds.jobs[cell.id] = self._assembler.assemble(request, self, [])
        self._builds.while_building(cell, self._builds.jobs[cell.id])
        if cell.id in self._builds.errors:
            raise self._builds.errors[cell.id]
        abi3_from = self._builds.abi3_from
        tags = f"{cell.python.short_name.rstrip('t')}-{cell.python.short_name}"
        if abi3_from and cell.python.minor >= abi3_from and not cell.python.free_threaded:
            tags = f"cp3{abi3_from}-abi3"
        version = tomllib.loads((request.tree.project / "pyproject.toml").read_text())["project"]["version"]
        wheels.wheel(request.tree.built, tag=f"{tags}-{self.platform}", name="tiny", version=version)
        return JobResult(self._builds.output, JobReport())
