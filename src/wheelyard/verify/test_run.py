"""TODO."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelyard.base import cache, child_env, files, process, shell, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.base.memo import once
from wheelyard.project import source_files
from wheelyard.project.cells import Scenario
from wheelyard.project.options import Options
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.source import SourceTree
from wheelyard.records.record import VerifyRecord
from wheelyard.records.run import Checkout
from wheelyard.records.steps import Draft
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelReader
from wheelyard.verify import evidence, observations, resolution, suite
from wheelyard.verify.evidence import Importable
from wheelyard.verify.executors.executor import Executor, Sandbox
from wheelyard.verify.imports import ImportChecks
from wheelyard.verify.observations import Observations, Ownership
from wheelyard.verify.requirements import WheelRequirements, name_of
from wheelyard.verify.resolution import Resolution, Resolver
from wheelyard.verify.subjects import WheelUnderTest
from wheelyard.verify.suite import Suite

# WAS One wheel in one clean environment: install, import, test, and check what really happened.


class Trials:
    """Sets trials up. In a run they share the resolver's answers."""

    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        checkout: Checkout,
        cibuildwheel: CibuildwheelReader,
        options: Options,
    ) -> None:
        self._options = options
        self._project = project
        self._workspace = workspace
        self._checkout = checkout
        self._cibuildwheel = cibuildwheel
        self._ask_uv = once(resolution.ask_uv)

    def prepare(
        self, subject: WheelUnderTest, scenario: Scenario, executor: Executor, wheel: Path | None = None
    ) -> TestRun:
        """`wheel` is the file to install, if it is not the one in the wheelhouse."""
        cell, project = subject.cell, self._project
        wheel = wheel or self._workspace.wheelhouse / subject.wheel.name
        tests = suite.of_cell(
            project,
            cell,
            scenario,
            self._cibuildwheel.settings(cell),
            may_change_system=executor.is_disposable,
        )
        requirements = WheelRequirements.read(wheel, project.name, cell.python, subject.platform)
        return TestRun(
            project=project,
            tree=self._checkout.tree(),
            wheel=wheel,
            requirements=requirements,
            python=cell.python,
            scenario=scenario,
            executor=executor,
            suite=tests,
            options=self._options,
            has_container_hook=subject.platform.system == "linux" and not executor.is_disposable,
            resolver=Resolver(
                project, scenario, requirements, cell.python, executor.resolver_target(), self._ask_uv
            ),
        )


@dataclass(frozen=True, kw_only=True)
class TestRun:
    """It may be run many times, with other versions. No run leaves a file or a process behind."""

    project: Project
    tree: SourceTree
    wheel: Path
    requirements: WheelRequirements
    python: Python
    scenario: Scenario
    executor: Executor
    suite: Suite
    options: Options
    has_container_hook: bool
    """Whether `before-test` was written for a container, and runs on this machine."""
    resolver: Resolver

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
        with self._new_run(resolved, draft) as run:
            run.carry_out()

    def open_shell(self, resolved: Resolution) -> None:
        """Prepare as for the tests, and give the user a shell in their place."""
        with self._new_run(resolved, None) as run:
            run.open_shell()

    @contextlib.contextmanager
    def _new_run(self, resolved: Resolution, draft: Draft[VerifyRecord] | None) -> Iterator[_Run]:
        draft = draft or Draft(VerifyRecord(subject=self.wheel.name))
        with contextlib.ExitStack() as cleanup:
            with _timing_preparation(draft):
                place = cleanup.enter_context(_test_directory(self.tree))
                sandbox = cleanup.enter_context(
                    self.executor.sandbox(place.environment, self.resolver.sources)
                )
            mark = {} if sandbox.shares_services else cleanup.enter_context(process.descendants())
            yield _Run(self, resolved, draft, place, sandbox, mark)


class _Run:
    """One run of a trial, in a sandbox that is still empty. `mark` is the variable of its family of processes."""

    def __init__(
        self,
        trial: TestRun,
        resolved: Resolution,
        draft: Draft[VerifyRecord],
        place: TestDirectory,
        sandbox: Sandbox,
        mark: Mapping[str, str],
    ) -> None:
        self._trial = trial
        self._resolved = resolved
        self._draft = draft
        self._place = place
        self._sandbox = sandbox
        self._settings = trial.project.config.verify
        self._importable = Importable.of(trial.wheel)
        self._ownership = Ownership(
            [*trial.requirements.own_names, *self._importable.top_level], self._settings.helpers
        )
        self._env = {**self._environment(), **mark}
        self._imports = ImportChecks(
            sandbox=sandbox,
            env=self._env,
            python=trial.python,
            importable=self._importable,
            settings=self._settings,
        )

    def carry_out(self) -> None:
        trial, site = self._trial, self._sandbox.site_packages
        self._install_wheel()
        fingerprint = evidence.installation_fingerprint(site, trial.wheel)
        observations.install_probe(site)
        with self._watching() as at_first:
            self._note(self._imports.before_tests())
        imported_at_first = set(at_first.installed)

        self._prepare_for_tests()
        self._check_installation(fingerprint)
        seen = self._run_tests()
        self._check_installation(fingerprint)

        seen.require_no_code_from_source(self._ownership, trial.tree, trial.project.root)
        seen.require_passing_tests(self._importable.top_level)
        self._import_without_test_requirements(
            [path for path in dict.fromkeys(seen.installed) if path not in imported_at_first]
        )
        self._import_without_extras()
        self._note_modules_left_out()

    def open_shell(self) -> None:
        tests, kind = self._trial.suite, self._sandbox.shell
        self._install_wheel()
        observations.install_probe(self._sandbox.site_packages)
        self._prepare_for_tests()
        self._place.fill_working_folder(tests.sources)
        greeting = (
            f"This shell has the environment of the scenario `{self._trial.scenario.name}`. "
            "The project is a copy: an edit here does not reach your checkout.\n"
            f"Type `exit` to leave. The test command is:\n  {self._test_command()}"
        )
        command, variables = suite.interactive_command(kind, tests.assignments)
        with self._watching():
            self._sandbox.interact(
                command, greeting, cwd=self._place.working_folder, env=self._env | variables
            )

    def _install_wheel(self) -> None:
        self._install([*self._resolved.under_test, self._sandbox.address(self._trial.wheel)])

    def _note(self, note: str) -> None:
        self._draft.record = self._draft.record.noting(note)

    def _install(self, pins: Sequence[str]) -> None:
        if pins:
            with _timing_preparation(self._draft):
                self._sandbox.install(pins, self._trial.resolver.sources)

    def _environment(self) -> dict[str, str]:
        trial = self._trial
        inherited = trial.executor.inherited_variables()
        if "PATH" in inherited:
            own_names = trial.requirements.own_names
            inherited["PATH"] = path_without_installations(inherited["PATH"], own_names)
        env = self._sandbox.activated(inherited)
        env |= {
            "WHEELYARD_EXECUTOR": trial.executor.kind,
            "WHEELYARD_SCENARIO": trial.scenario.name,
            "PYTHONNOUSERSITE": "1",
            "GIT_CEILING_DIRECTORIES": self._sandbox.path(self._place.folder),
        }
        env |= child_env.passed(suite.passed_names(self._settings))
        for name, value in (self._settings.environment | trial.scenario.settings.environment).items():
            env[name] = shell.fill(str(value), {"project": self._sandbox.path(self._place.source)})
        plugins = [observations.PYTEST_PLUGIN, env.get("PYTEST_PLUGINS", "")]
        return env | {"PYTEST_PLUGINS": ",".join(filter(None, plugins))}

    def _watching(self) -> contextlib.AbstractContextManager[Observations]:
        copies = [self._sandbox.path(folder) for folder in (self._place.source, self._place.working_folder)]
        sources = [*copies, str(self._trial.tree.root)]
        return observations.watching(self._sandbox, self._importable.top_level, sources)

    def _prepare_for_tests(self) -> None:
        self._install([*self._resolved.for_tests, *(["pip"] if "pip" in self._trial.suite.before else [])])
        if not self._trial.suite.before:
            return
        hook = self._filled(self._trial.suite.before)
        command: process.Argv | str = hook
        if self._trial.has_container_hook:
            command = [
                *cibuildwheel.confinement(self._trial.options, "before-test", [self._place.folder]),
                "sh",
                "-c",
                hook,
            ]
        self._sandbox.run_before_test(command, self._place.source, self._env, self._trial.resolver.sources)

    def _check_installation(self, fingerprint: Sequence[str]) -> None:
        site = self._sandbox.site_packages
        if evidence.installation_fingerprint(site, self._trial.wheel) != fingerprint:
            remedy = "Do not install the project in `verify.command` or `before-test`."
            raise WheelyardError("the wheel under test was replaced or removed", remedy)
        self._draft.record = replace(self._draft.record, installed=evidence.installed_versions(site))
        evidence.require_versions(self._resolved.under_test, self._draft.record.installed)

    def _run_tests(self) -> Observations:
        tests = self._trial.suite
        self._place.fill_working_folder(tests.sources)
        command, variables = suite.strict_command(
            self._sandbox.shell, self._test_command(), tests.assignments
        )
        seen = Observations()
        try:
            with self._watching() as seen:
                self._sandbox.run(
                    command,
                    what="the tests",
                    cwd=self._place.working_folder,
                    env=self._env | variables,
                    timeout=self._settings.timeout,
                )
        finally:
            self._draft.record = replace(self._draft.record, tests=seen.counts)
        return seen

    def _import_without_test_requirements(self, used: Sequence[str]) -> None:
        """`used` are the files of the modules that only the tests have imported so far."""
        ours = [
            path for path in used if path in self._importable.files and not self._ownership.is_for_tests(path)
        ]
        if modules := list(filter(None, map(evidence.module_name, ours))):
            requirements = self._trial.requirements
            self._keep_only([*requirements.for_users(), *self._trial.dependencies()])
            self._note(self._imports.after_tests(modules, set(map(name_of, requirements.declared))))

    def _import_without_extras(self) -> None:
        if self._trial.suite.extras_under_test:
            self._keep_only(self._trial.resolver.dependencies([]))
            self._imports.without_extras()

    def _keep_only(self, requirements: Sequence[Requirement]) -> None:
        wanted = [*requirements, *self._trial.resolver.added_by_scenario()]
        if unneeded := evidence.unneeded(self._sandbox.site_packages, self._trial.requirements, wanted):
            self._sandbox.uninstall(unneeded)

    def _note_modules_left_out(self) -> None:
        absent = evidence.modules_left_out(self._importable, self._trial.tree.files)
        if paths := [path for path in absent if not self._ownership.is_for_tests(path)]:
            self._note(f"the source's package has {terminal.join_truncated(paths)}, which the wheel lacks")

    def _test_command(self) -> str:
        command = self._filled(self._trial.suite.command)
        return suite.command_with_arguments(self._sandbox.shell, command, self._trial.options.test_args)

    def _filled(self, command: str) -> str:
        project, top = self._trial.project, self._place.source
        package = top / project.root.relative_to(project.source_root)
        folder = top if self._trial.suite.from_cibuildwheel else package
        paths = {"project": folder, "package": package, "wheel": self._trial.wheel}
        placeholders = {name: self._sandbox.path(path) for name, path in paths.items()}
        return shell.expand(command, placeholders, windows=self._sandbox.shell == "cmd")


@contextlib.contextmanager
def _timing_preparation(draft: Draft[VerifyRecord]) -> Iterator[None]:
    started = time.monotonic()
    yield
    seconds = draft.record.preparation_seconds + time.monotonic() - started
    draft.record = replace(draft.record, preparation_seconds=round(seconds, 2))


# WAS The folder that one trial has to itself, away from the checkout.


_STEER_PYTEST = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
)
_SITE_PACKAGES = ("lib/python*/site-packages", "Lib/site-packages")


@dataclass(frozen=True)
class TestDirectory:
    folder: Path

    @property
    def environment(self) -> Path:
        return self.folder / "env"

    @property
    def source(self) -> Path:
        """A copy for the tests to read, and to litter."""
        return self.folder / "source"

    @property
    def working_folder(self) -> Path:
        return self.folder / "tests"

    def fill_working_folder(self, names: Sequence[str]) -> None:
        """It is empty, as in cibuildwheel, but for `test-sources`."""
        for name in names:
            source, target = self.source / name, self.working_folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, dirs_exist_ok=True)
            else:
                shutil.copy(source, target)


@contextlib.contextmanager
def _test_directory(tree: SourceTree) -> Iterator[TestDirectory]:
    """They are in the user cache, since a temporary folder may be small, or may not let programs run."""
    is_cache_in_checkout = cache.root().is_relative_to(tree.checkout or tree.root)
    with process.scratch(None if is_cache_in_checkout else cache.subfolder("trials")) as folder:
        surroundings = TestDirectory(folder)
        surroundings.environment.mkdir()
        surroundings.working_folder.mkdir()
        source_files.copy(tree.root, tree.files, surroundings.source)
        # pytest looks upwards until it finds settings. Empty ones keep it from finding any that are not the project's.
        if any((parent / name).exists() for parent in folder.parents for name in _STEER_PYTEST):
            files.write_text(folder / "pytest.ini", "[pytest]\n")
        yield surroundings


def path_without_installations(search_path: str, distributions: Collection[str]) -> str:
    """PATH without any environment of the user's that has the project, whose programs would stand in for the wheel's."""
    folders = search_path.split(os.pathsep)
    system = os.defpath.split(os.pathsep)
    return os.pathsep.join(
        name for name in folders if name in system or not _has_any(Path(name).parent, distributions)
    )


def _has_any(prefix: Path, distributions: Collection[str]) -> bool:
    notes = [path for site in _SITE_PACKAGES for path in prefix.glob(f"{site}/*-info")]
    return any(canonicalize_name(path.stem.partition("-")[0]) in distributions for path in notes)
