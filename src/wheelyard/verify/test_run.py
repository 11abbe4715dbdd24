"""Testing one wheel in one clean environment: install, import, test, and check what really happened."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from wheelyard.audit import findings, libraries, python_code
from wheelyard.audit.findings import Finding
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import cache, child_env, files, process, shell
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import once
from wheelyard.building import repair
from wheelyard.project.cells import Scenario
from wheelyard.project.ownership import Ownership
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import (
    crashes,
    debugging,
    deferred_imports,
    evidence,
    parts,
    resolution,
    sanitizers,
    suite,
)
from wheelyard.verify.evidence import Importable, Observations
from wheelyard.verify.executors.executor import Executor, Sandbox
from wheelyard.verify.imports import ImportChecks
from wheelyard.verify.isolation import TestDirectory, new_directory, path_without_installations
from wheelyard.verify.loading import Judge, Outcome, Trial
from wheelyard.verify.parts import Part
from wheelyard.verify.requirements import RequirementsFile, WheelRequirements, canonical_name
from wheelyard.verify.resolution import Question, Resolution, Resolver
from wheelyard.verify.subjects import WheelUnderTest

SCENARIO_VARIABLE = "WHEELYARD_SCENARIO"
_WITH_ANY_PYTHON = ("libc.*", "ld-*", "libpython*")


@once
def _ask_uv(run: Run, question: Question) -> uv.Answer:
    return resolution.ask_uv(question)


@dataclass
class Progress:
    """The results that a test run has collected so far. They go into its record even if the run fails."""

    notes: list[str] = field(default_factory=list)
    installed: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    libc: str = ""
    preparation_seconds: float = 0.0
    tests_have_passed: bool = False
    """Whether another scenario has run the test command in the same environment, so that the wheel must only load."""

    def judge(self, found: Iterable[Finding], accepted: Sequence[str]) -> None:
        """Keep some findings, and raise if any is an error that `audit.accept` does not accept."""
        marked = findings.mark_accepted(found, accepted)
        self.findings += marked
        if errors := findings.errors(marked, accepted):
            raise findings.as_error("`verify`", errors)

    @contextlib.contextmanager
    def timing_preparation(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.preparation_seconds += time.monotonic() - started


class TestRun:
    """Runs the tests of one wheel in one scenario, each time in a new temporary environment.

    `wheel` is the file to install, by default the subject's wheel in the wheelhouse.
    """

    def __init__(
        self,
        run: Run,
        subject: WheelUnderTest,
        scenario: Scenario,
        executor: Executor,
        wheel: Path | None = None,
    ) -> None:
        self.run = run
        self.subject = subject
        self.scenario = scenario
        self.executor = executor
        self.python = subject.cell.python
        self.wheel = wheel or run.workspace.wheelhouse / subject.wheel.name
        settings = cibuildwheel.settings(run, subject.cell)
        self.requirements = WheelRequirements.read(
            self.wheel, run.project.name, self.python, subject.platform
        )
        self.suite = suite.of_cell(
            run.project,
            subject.platform,
            scenario,
            settings,
            extras=self.requirements.extras,
            may_change_system=executor.is_disposable,
        )
        ask_uv = functools.partial(_ask_uv, run)
        target = executor.resolver_target()
        self.resolver = Resolver(run.project, scenario, self.requirements, self.python, target, ask_uv)
        self._test_requires = RequirementsFile.of_arguments(
            self.suite.requires, run.project, min(self.requirements.own_names)
        )
        self.sources = self.resolver.sources_with(self._test_requires)

    def dependencies(self) -> list[Requirement]:
        """Return the wheel's own dependencies, whose versions are under test."""
        return self.resolver.dependencies(self.suite.extras_under_test)

    def resolve(self, under_test: list[str] | None = None) -> Resolution:
        """Pin the whole environment. `under_test`, if given, replaces the scenario's versions of the dependencies."""
        if under_test is None:
            under_test = self.resolver.under_test(self.dependencies())
        return self.resolver.with_test_requirements(under_test, self._test_requires, self.suite.test_extras)

    def execute(self, resolved: Resolution, progress: Progress | None = None) -> None:
        """Run the tests, and raise unless the wheel passes."""
        with self._new_environment(resolved, progress or Progress()) as environment:
            environment.test()

    def on(self, executor: Executor) -> TestRun:
        """Return the same test run for another executor."""
        return TestRun(self.run, self.subject, self.scenario, executor, self.wheel)

    def load_alone(self, wanted: Sequence[Part]) -> list[Outcome]:
        """Install the wheel with none of its dependencies, and try to load some of its libraries."""
        with process.scratch(cache.subfolder("trials")) as folder:
            (folder / "env").mkdir()
            with self.executor.sandbox(folder / "env", self.resolver.sources) as sandbox:
                sandbox.install([sandbox.address(self.wheel)], self.resolver.sources)
                env = sandbox.activated(self.executor.inherited_variables())
                return Trial(sandbox, env, self.run.config.verify.timeout).outcomes(wanted)

    def system_libraries(self) -> list[str]:
        """Return patterns of the libraries that the wheel may expect a user's system to have."""
        cell, platform = self.subject.cell, self.subject.platform
        if platform.system != "linux":
            return ["*"]
        policy = libraries.linux_policy(PlatformTag.parse(str(platform)), self.run.config.pins)
        excluded = repair.all_exclusions(cell.backend, cibuildwheel.settings(self.run, cell))
        return [*policy.libraries, *_WITH_ANY_PYTHON, *excluded, *self.run.config.audit.allow_libraries]

    @functools.cached_property
    def importable(self) -> Importable:
        return Importable.of(self.wheel)

    @functools.cached_property
    def ownership(self) -> Ownership:
        return Ownership(
            [*self.requirements.own_names, *self.importable.top_level], self.run.config.verify.helpers
        )

    def open_shell(self, resolved: Resolution) -> None:
        """Prepare the tests' environment, and open a shell there instead of running the tests."""
        with self._new_environment(resolved, Progress()) as environment:
            environment.open_shell()

    @contextlib.contextmanager
    def _new_environment(self, resolved: Resolution, progress: Progress) -> Iterator[_Environment]:
        with contextlib.ExitStack() as cleanup:
            with progress.timing_preparation():
                directory = cleanup.enter_context(new_directory(self.run.source()))
                sandbox = cleanup.enter_context(self.executor.sandbox(directory.environment, self.sources))
            mark = {} if sandbox.shares_services else cleanup.enter_context(process.descendants())
            yield _Environment(self, resolved, progress, directory, sandbox, mark)


class _Environment:
    """One execution of a `TestRun`, in a new sandbox. `mark` is the environment variable that tags its processes."""

    def __init__(
        self,
        test_run: TestRun,
        resolved: Resolution,
        progress: Progress,
        directory: TestDirectory,
        sandbox: Sandbox,
        mark: Mapping[str, str],
    ) -> None:
        self._test_run = test_run
        self._resolved = resolved
        self._progress = progress
        self._directory = directory
        self._sandbox = sandbox
        self._settings = test_run.run.project.config.verify
        self._accepted = test_run.run.config.audit.accept
        self._importable = test_run.importable
        self._ownership = test_run.ownership
        self._env = {**self._variables(), **mark}
        self._crashes = crashes.Watcher(
            sandbox, self._importable.files, test_run.run.source().files, self._install_gdb
        )
        self._sanitizer_logs = directory.folder / "sanitizers"
        self._imports = ImportChecks(
            sandbox=sandbox,
            env=self._env,
            python=test_run.python,
            importable=self._importable,
            settings=self._settings,
        )

    def test(self) -> None:
        source_files = self._test_run.run.source().files
        try:
            self._test()
        except WheelyardError as error:
            sanitizers.require_no_report(self._sanitizer_logs, source_files, error)
            raise
        sanitizers.require_no_report(self._sanitizer_logs, source_files)

    def _test(self) -> None:
        test_run, site = self._test_run, self._sandbox.site_packages
        self._install_wheel()
        fingerprint = evidence.installation_fingerprint(site, test_run.wheel)
        with self._leaving_no_file(), self._watching() as at_first:
            note, self._progress.libc = self._crashes.run("the import", self._imports.before_tests)
        self._progress.notes.append(note)
        imported_at_first = set(at_first.installed)
        self._progress.judge(self._load_everything(), self._accepted)
        if not test_run.suite.command or self._progress.tests_have_passed:
            self._import_without_extras()
            return

        self._prepare_for_tests()
        self._check_installation(fingerprint)
        self._progress.judge(self._check_deferred_imports(), self._accepted)
        seen = self._crashes.run("the tests", self._run_tests)
        self._check_installation(fingerprint)

        seen.require_no_code_from_source(self._ownership, test_run.run.source(), test_run.run.project.root)
        seen.require_passing_tests(self._importable.top_level)
        if test_run.suite.is_guessed:
            self._progress.judge(seen.skipped_for_want_of_packages(), self._accepted)
        self._import_without_test_requirements(
            [path for path in dict.fromkeys(seen.installed) if path not in imported_at_first]
        )
        self._import_without_extras()

    def open_shell(self) -> None:
        tests, kind = self._test_run.suite, self._sandbox.shell
        self._install_wheel()
        self._prepare_for_tests()
        self._directory.fill_working_folder(tests.sources)
        greeting = (
            f"This shell has the environment of the scenario `{self._test_run.scenario.name}`. "
            "The project is a copy: an edit here does not reach your checkout.\n"
            f"Type `exit` to leave. The test command is:\n  {self._test_command()}"
        )
        if gdb := self._install_gdb():
            gdb.rename(self._sandbox.programs / gdb.name)
        command, variables = suite.interactive_command(kind, tests.assignments)
        with self._watching():
            self._sandbox.interact(
                command, greeting, cwd=self._directory.working_folder, env=self._env | variables
            )

    @contextlib.contextmanager
    def _leaving_no_file(self) -> Iterator[None]:
        """Remove the files that a block adds to the wheel's packages, so that a later import shows if it writes there."""
        folders = [self._sandbox.site_packages / package for package in self._importable.top_level]
        before = {folder: files.sizes(folder) for folder in folders}
        yield
        for folder in folders:
            for name in files.sizes(folder).keys() - before[folder].keys():
                if not name.endswith(".pyc"):
                    files.remove(folder / name)

    def _load_everything(self) -> Iterator[Finding]:
        test_run = self._test_run
        wanted = parts.of_wheel(test_run.wheel, self._ownership)
        if self._settings.imports is not None:  # the project has said which modules must import
            wanted = [part for part in wanted if part.entry_point or part.action == "library"]
        judge = Judge(
            wheel=test_run.wheel,
            importable=self._importable,
            declared=test_run.requirements.names_for_users(),
            installed=uv.versions(self._resolved.under_test),
            systems=[
                test_run.subject.platform.system,
                *(["cuda"] if test_run.subject.cell.backend.settings.cuda else []),
            ],
            accepts=lambda finding: not findings.errors([finding], self._accepted),
        )
        version = None if test_run.run.options.nightly else parse_wheel_filename(test_run.wheel.name)[1]
        trial = Trial(
            self._sandbox,
            self._env,
            self._settings.timeout,
            self._importable.top_level,
            test_run.system_libraries(),
        )
        return judge.findings(trial, wanted, version)

    def _check_deferred_imports(self) -> Iterator[Finding]:
        test_run, site = self._test_run, self._sandbox.site_packages
        if self._settings.imports is None:
            yield from deferred_imports.check(
                test_run.wheel, self._ownership, test_run.requirements, self._resolved, site
            )

    def _install_wheel(self) -> None:
        test_run, sandbox = self._test_run, self._sandbox
        self._install([*self._resolved.under_test, sandbox.address(test_run.wheel)])
        evidence.install_probe(sandbox.site_packages)
        self._crashes.install_probe()
        if test_run.run.options.sanitizers:
            self._env |= sanitizers.prepare(
                sandbox, test_run.python, self._importable.files, self._sanitizer_logs, self._env
            )

    def _install_gdb(self) -> Path | None:
        test_run = self._test_run
        if test_run.executor.kind == "emulated":  # qemu and Wine let no program trace another
            return None
        if sanitizers.have_reported(self._sanitizer_logs):  # a report has the frames already
            return None
        return debugging.install_gdb(test_run.run, test_run.subject, self._sandbox, self._directory)

    def _install(self, pins: Sequence[str]) -> None:
        if pins:
            with self._progress.timing_preparation():
                self._sandbox.install(pins, self._test_run.sources)

    def _variables(self) -> dict[str, str]:
        test_run = self._test_run
        inherited = test_run.executor.inherited_variables()
        if "PATH" in inherited:
            own_names = test_run.requirements.own_names
            inherited["PATH"] = path_without_installations(inherited["PATH"], own_names)
        env = self._sandbox.activated(inherited)
        env |= {
            "WHEELYARD_EXECUTOR": test_run.executor.kind,
            SCENARIO_VARIABLE: test_run.scenario.name,
            "PYTHONNOUSERSITE": "1",
            "GIT_CEILING_DIRECTORIES": self._sandbox.path(self._directory.folder),
        }
        env |= child_env.passed(suite.passed_variable_names(self._settings))
        for name, value in (self._settings.environment | test_run.scenario.settings.environment).items():
            env[name] = shell.fill(str(value), {"project": self._sandbox.path(self._directory.source)})
        plugins = [evidence.PYTEST_PLUGIN, crashes.PYTEST_PLUGIN, env.get("PYTEST_PLUGINS", "")]
        return env | {"PYTEST_PLUGINS": ",".join(filter(None, plugins))}

    def _watching(self) -> contextlib.AbstractContextManager[Observations]:
        copies = [
            self._sandbox.path(folder) for folder in (self._directory.source, self._directory.working_folder)
        ]
        sources = [*copies, str(self._test_run.run.source().root)]
        return evidence.watching(self._sandbox, self._importable.top_level, sources)

    def _prepare_for_tests(self) -> None:
        self._install(self._resolved.for_tests)
        if not self._test_run.suite.before:
            return
        hook = self._filled(self._test_run.suite.before)
        command: process.Argv | str = hook
        # The hook was written for a container, so on this machine it is confined.
        if self._test_run.subject.platform.system == "linux" and not self._test_run.executor.is_disposable:
            command = [
                *cibuildwheel.confinement(
                    self._test_run.run.options, "before-test", [self._directory.folder]
                ),
                "sh",
                "-c",
                hook,
            ]
        self._sandbox.run_before_test(command, self._directory.source, self._env, self._test_run.sources)

    def _check_installation(self, fingerprint: Sequence[str]) -> None:
        site = self._sandbox.site_packages
        if evidence.installation_fingerprint(site, self._test_run.wheel) != fingerprint:
            remedy = "Do not install the project in `verify.command` or `before-test`."
            raise WheelyardError("the wheel under test was replaced or removed", remedy)
        self._progress.installed = evidence.installed_versions(site)
        evidence.require_versions(self._resolved.under_test, self._progress.installed)

    def _run_tests(self) -> Observations:
        tests = self._test_run.suite
        self._directory.fill_working_folder(tests.sources)
        command, variables = suite.strict_command(
            self._sandbox.shell, self._test_command(), tests.assignments
        )
        seen = Observations()
        try:
            with self._watching() as seen:
                self._sandbox.run(
                    command,
                    what="the tests",
                    cwd=self._directory.working_folder,
                    env=self._env | variables,
                    timeout=self._settings.timeout,
                )
        finally:
            self._progress.counts = (
                self._progress.counts or seen.counts
            )  # a repetition under gdb may run fewer
        return seen

    def _import_without_test_requirements(self, used: Sequence[str]) -> None:
        """Uninstall the test requirements, and import the wheel's files in `used`, which only the tests had imported."""
        ours = [
            path for path in used if path in self._importable.files and not self._ownership.is_for_tests(path)
        ]
        if modules := list(filter(None, map(python_code.module_name, ours))):
            requirements = self._test_run.requirements
            self._keep_only([*requirements.for_users(), *self._test_run.dependencies()])
            self._progress.notes.append(
                self._imports.after_tests(modules, set(map(canonical_name, requirements.declared)))
            )

    def _import_without_extras(self) -> None:
        if self._test_run.suite.extras_under_test:
            self._keep_only(self._test_run.resolver.dependencies([]))
            self._imports.without_extras()

    def _keep_only(self, requirements: Sequence[Requirement]) -> None:
        wanted = [*requirements, *self._test_run.resolver.added_by_scenario()]
        if unneeded := evidence.unneeded_distributions(
            self._sandbox.site_packages, self._test_run.requirements, wanted
        ):
            self._sandbox.uninstall(unneeded)

    def _test_command(self) -> str:
        command = self._filled(self._test_run.suite.command)
        return suite.command_with_arguments(
            self._sandbox.shell, command, self._test_run.run.options.test_args
        )

    def _filled(self, command: str) -> str:
        project, top = self._test_run.run.project, self._directory.source
        package = top / project.root.relative_to(project.source_root)
        folder = top if self._test_run.suite.from_cibuildwheel else package
        paths = {"project": folder, "package": package, "wheel": self._test_run.wheel}
        placeholders = {name: self._sandbox.path(path) for name, path in paths.items()}
        return shell.expand(command, placeholders, windows=self._sandbox.shell == "cmd")
