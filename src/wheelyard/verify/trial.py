"""One wheel in one clean environment: install, import, test, and check what really happened."""

from __future__ import annotations

import contextlib
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from wheelyard.base import child_env, files, host, process, shell
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.base.memo import Memo
from wheelyard.config.project import Project
from wheelyard.plan.cells import Scenario
from wheelyard.records.folder import safe_name
from wheelyard.records.kinds import VerifyRecord
from wheelyard.records.workspace import Workspace
from wheelyard.run.checkout import Checkout
from wheelyard.run.steps import Draft
from wheelyard.source import copies
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import evidence, resolution, suite
from wheelyard.verify.evidence import Importable, Observations
from wheelyard.verify.executors.executor import Executor, Sandbox
from wheelyard.verify.resolution import Resolution, Resolver
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.suite import Suite
from wheelyard.verify.wheel_requirements import WheelRequirements
from wheelyard.wheels.cibuildwheel_settings import CibuildwheelReader

_IMPORT_ARGUMENTS = "import importlib, sys; [importlib.import_module(name) for name in sys.argv[1:]]"


class Trials:
    """Sets trials up. In a run they share one copy of the source, and the resolver's answers."""

    def __init__(
        self, project: Project, workspace: Workspace, checkout: Checkout, cibuildwheel: CibuildwheelReader
    ) -> None:
        self._project = project
        self._workspace = workspace
        self._cibuildwheel = cibuildwheel
        self._source_copy = Memo(lambda: copies.stage(checkout.tree(), workspace.work / "tested"))
        self._ask_uv = Memo(resolution.ask_uv)

    def prepare(
        self, subject: WheelUnderTest, scenario: Scenario, executor: Executor, wheel: Path | None = None
    ) -> Trial:
        """`wheel` is the file to install, if it is not the one in the wheelhouse."""
        cell, project = subject.cell, self._project
        wheel = wheel or self._workspace.wheelhouse / subject.wheel.name
        tests = suite.of_cell(project, cell, scenario, self._cibuildwheel.settings(cell))
        requirements = WheelRequirements.read(wheel, project.name, cell.python, subject.platform)
        target_options = executor.resolver_options(cell.python)
        return Trial(
            project=project,
            wheel=wheel,
            python=cell.python,
            scenario=scenario,
            executor=executor,
            suite=tests,
            resolver=Resolver(project, scenario, requirements, cell.python, target_options, self._ask_uv),
            folder=self._workspace.work
            / "tests"
            / safe_name(f"{cell.id}-{subject.platform.arch}-{scenario.name}"),
            source_copy=self._source_copy,
        )


@dataclass(frozen=True, kw_only=True)
class Trial:
    """It may be run many times, with other versions. Its folder is left in place after a failure."""

    project: Project
    wheel: Path
    python: Python
    scenario: Scenario
    executor: Executor
    suite: Suite
    resolver: Resolver
    folder: Path
    source_copy: Callable[[], Path]
    """Gives a copy of the source for tests to read, and to litter."""

    def dependencies(self) -> list[Requirement]:
        """The wheel's own, whose versions are under test."""
        return self.resolver.dependencies(self.suite.extras_under_test)

    def resolve(self, under_test: list[str] | None = None) -> Resolution:
        """With the scenario's versions, unless others are given."""
        if under_test is None:
            under_test = self.resolver.under_test(self.dependencies())
        return self.resolver.with_test_requirements(under_test, self.suite.requires, self.suite.test_extras)

    def run(self, resolved: Resolution, draft: Draft[VerifyRecord] | None = None) -> None:
        """It raises unless the wheel passes. What it learns on the way goes into `draft`."""
        draft = draft or Draft(VerifyRecord(subject=self.wheel.name))
        importable = Importable.of(self.wheel)
        with _timing_preparation(draft):
            sandbox = self.executor.create_sandbox(self.python, files.empty_folder(self.folder / "env"))
            self._install(sandbox, [*resolved.under_test, self.wheel.resolve().as_uri()])
        fingerprint = evidence.installation_fingerprint(sandbox.site_packages, self.wheel)
        evidence.install_probe(sandbox.site_packages)
        env = self._environment(sandbox, importable)

        def check_installation() -> None:
            if evidence.installation_fingerprint(sandbox.site_packages, self.wheel) != fingerprint:
                remedy = "Do not install the project in `verify.command` or `before-test`."
                raise WheelyardError("the wheel under test was replaced or removed", remedy)
            draft.record = replace(draft.record, installed=evidence.installed_versions(sandbox.site_packages))
            evidence.require_versions(resolved.under_test, draft.record.installed)

        self._import(sandbox, env, importable)
        with _timing_preparation(draft):
            for_before_test = ["pip"] if "pip" in self.suite.before else []
            self._install(sandbox, [*resolved.for_tests, *for_before_test])
        if self.suite.before:
            command = self._filled(self.suite.before)
            sandbox.run(command, what="before-test", cwd=self.source_copy(), env=env | uv.variables())
        check_installation()
        observations = self._test(sandbox, env, draft)
        check_installation()
        observations.require_real_tests(importable.top_level)
        files.remove(self.folder)

    def _install(self, sandbox: Sandbox, pins: Sequence[str]) -> None:
        if pins:
            sandbox.install(
                pins, self.resolver.find_links_options, resolution.index_variables(self.resolver.indexes)
            )

    def _environment(self, sandbox: Sandbox, importable: Importable) -> dict[str, str]:
        settings = self.project.config.verify
        env = sandbox.activated(child_env.wheel_tests())
        env |= {
            "WHEELYARD_PACKAGES": " ".join(importable.top_level),
            "WHEELYARD_EXECUTOR": self.executor.kind,
            "WHEELYARD_SCENARIO": self.scenario.name,
            "PYTEST_PLUGINS": "wheelyard_probe",
            "PYTEST_ADDOPTS": "-p no:cacheprovider",
            "PYTHONNOUSERSITE": "1",
        }
        env |= child_env.passed(settings.environment_pass)
        for name, value in (settings.environment | self.scenario.settings.environment).items():
            env[name] = shell.fill(str(value), {"project": self.source_copy()})
        return env

    def _import(self, sandbox: Sandbox, env: dict[str, str], importable: Importable) -> None:
        """This comes before the test requirements, which could hide a dependency that is not declared."""
        settings = self.project.config.verify
        names = settings.imports
        if names is None:
            if not importable.top_level:
                remedy = "If it holds only programs, set `verify.imports = []`."
                raise WheelyardError("the wheel has nothing to import", remedy)
            packages = [name for name in importable.top_level if name not in ("test", "tests")]
            names = (*packages, *importable.extension_modules)
        command: list[str | Path] = [sandbox.python, "-c", _IMPORT_ARGUMENTS, *dict.fromkeys(names)]
        try:
            sandbox.run(command, what="the import", cwd=sandbox.folder, env=env, timeout=settings.timeout)
        except CommandError as error:
            raise CommandError(
                "the wheel does not import with only its dependencies",
                "Declare what it needs as a dependency, or list what must import in `verify.imports`.",
                excerpt=error.excerpt,
            ) from None

    def _test(self, sandbox: Sandbox, env: dict[str, str], draft: Draft[VerifyRecord]) -> Observations:
        reports = files.empty_folder(self.folder / "reports")
        command, variables = _strict_shell(self._filled(self.suite.command), self.suite.assignments)
        env = env | variables | {"WHEELYARD_REPORT": str(reports)}
        # Outside the project, or pytest would look upwards and find the user's own settings and conftest.py.
        with process.scratch() as outside:
            cwd = self._working_folder(outside / "tests")
            try:
                sandbox.run(
                    command, what="the tests", cwd=cwd, env=env, timeout=self.project.config.verify.timeout
                )
            finally:
                observations = Observations.read(reports)
                draft.record = replace(draft.record, tests=observations.counts)
        return observations

    def _working_folder(self, folder: Path) -> Path:
        """Empty, as in cibuildwheel, but for `test-sources`."""
        folder.mkdir()
        for name in self.suite.sources:
            source = self.source_copy() / name
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, folder / name)
            else:
                shutil.copy(source, folder / name)
        return folder

    def _filled(self, command: str) -> str:
        top = self.source_copy()
        package = top / self.project.root.relative_to(self.project.source_root)
        project = top if self.suite.from_cibuildwheel else package
        return shell.expand(command, {"project": project, "package": package, "wheel": self.wheel})


def _strict_shell(command: str, assignments: str) -> tuple[process.Argv | str, dict[str, str]]:
    """A command that fails if any line or pipe in it does, and the variables that its shell cannot set itself."""
    assignments = " ".join(assignments.splitlines())
    if host.WINDOWS:
        pairs = (word.partition("=") for word in shlex.split(assignments))
        return " && ".join(filter(str.strip, command.splitlines())), {name: value for name, _, value in pairs}
    if assignments:
        command = f"set -a; {assignments}; set +a; {command}"
    if shutil.which("bash"):
        return ["bash", "-e", "-o", "pipefail", "-c", command], {}
    return ["sh", "-ec", command], {}


@contextlib.contextmanager
def _timing_preparation(draft: Draft[VerifyRecord]) -> Iterator[None]:
    started = time.monotonic()
    yield
    seconds = draft.record.preparation_seconds + time.monotonic() - started
    draft.record = replace(draft.record, preparation_seconds=round(seconds, 2))
