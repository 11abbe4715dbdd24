"""One wheel in one clean environment: install, import, test, and check what really happened."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.audit import contents
from wheelyard.base import child_env, files, host, process, shell
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.plan.cells import Scenario
from wheelyard.records.record import safe_name
from wheelyard.run.context import Context
from wheelyard.run.steps import Draft
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import suite as suites
from wheelyard.verify.executors import Environment, Executor
from wheelyard.verify.resolution import Resolution, Resolver
from wheelyard.verify.targets import Target

_MODULE = re.compile(r"([\w/]+)(\.(?:cpython-[\w-]+|cp3[\w-]+|abi3))?\.(so|pyd)")
_IMPORT = "import importlib, sys; [importlib.import_module(name) for name in sys.argv[1:]]"


def modules(wheel: Path) -> tuple[list[str], list[str]]:
    """A wheel's top-level packages and modules, and its native modules."""
    names = [contents.installed_path(name) for name in contents.read_metadata(wheel).names]
    native = [
        m[1].replace("/", ".") for name in names if (m := _MODULE.fullmatch(name)) and (m[2] or m[3] == "pyd")
    ]
    tops = {name.partition("/")[0].removesuffix(".py") for name in names if name.endswith(".py")}
    tops |= {name[:-3] for name in names if re.fullmatch(r"(?!lib)\w+\.so", name)}
    tops |= {name.partition(".")[0] for name in native}
    return sorted(filter(str.isidentifier, tops)), sorted(
        name for name in native if all(map(str.isidentifier, name.split(".")))
    )


def _strictly(command: str) -> process.Argv | str:
    """A failure on an earlier line, or before a pipe, must not be lost."""
    if host.WINDOWS:
        return " && ".join(filter(str.strip, command.splitlines()))
    return ["bash", "-e", "-o", "pipefail", "-c", command] if shutil.which("bash") else ["sh", "-ec", command]


@contextlib.contextmanager
def _preparing(draft: Draft) -> Iterator[None]:
    started = time.monotonic()
    yield
    draft.details["preparation"] = round(draft.details.get("preparation", 0) + time.monotonic() - started, 2)


class Trial:
    def __init__(
        self,
        context: Context,
        target: Target,
        scenario: Scenario,
        executor: Executor,
        wheel: Path | None = None,
    ) -> None:
        self._context, self._target, self._scenario, self._executor = context, target, scenario, executor
        self._wheel = wheel or context.workspace.wheelhouse / target.wheel.name
        self.suite = suites.of(context, target.cell, scenario)
        choosing = executor.choosing(context, target.python)
        self.resolver = Resolver(context, scenario, self._wheel, target.python, target.platform, choosing)
        self._as_installed: list[str] = []
        self.declared = self.resolver.dependencies(self.suite.extras)
        self._folder = (
            context.workspace.work
            / "tests"
            / safe_name(f"{target.cell.id}-{target.platform.arch}-{scenario.name}")
        )

    def resolve(self, under_test: list[str] | None = None) -> Resolution:
        pins = self.resolver.under_test(self.declared) if under_test is None else under_test
        return self.resolver.resolve(
            pins, self.declared, self.suite.requires, self.suite.test_extras, self._context.project.root
        )

    def run(self, resolution: Resolution, draft: Draft) -> None:
        # Outside the project, or pytest would look upwards and find the user's own settings and conftest.py.
        with process.scratch() as outside:
            self._run(resolution, draft, outside / "tests")

    def _run(self, resolution: Resolution, draft: Draft, folder: Path) -> None:
        context = self._context
        with _preparing(draft):
            made = self._executor.create(context, self._target.python, self._folder / "env")
            self._install(made, [*resolution.under_test, self._wheel.resolve().as_uri()])
        self._as_installed = self._own_files(made)
        files.copy(Path(__file__).with_name("probe.py"), made.site / "wheelyard_probe.py")
        files.write_text(made.site / "wheelyard_probe.pth", "import wheelyard_probe\n")
        packages, native = modules(self._wheel)
        if not packages and context.config.verify.imports is None:
            raise WheelyardError(
                "the wheel has nothing to import", "If it holds only programs, set `verify.imports = []`."
            )
        cwd, env = (
            suites.working_folder(context, self.suite, folder),
            self._variables(made, packages),
        )
        self._import(made, env, [name for name in packages if name not in ("test", "tests")] + native)
        with _preparing(draft):
            self._install(made, [*resolution.for_tests, *(["pip"] if "pip" in self.suite.before else [])])
        root = suites.staged(context)
        package = root / context.project.root.relative_to(context.project.source_root)
        own_command = self._scenario.settings.command or context.config.verify.command
        values = {"project": package if own_command else root, "package": package, "wheel": self._wheel}
        if self.suite.before:
            process.run(
                shell.expand(self.suite.before, values),
                what="before-test",
                cwd=root,
                env=env | uv.variables(),
            )
        self._check_installed(made, resolution, draft)
        reports = files.empty_folder(self._folder / "reports")
        try:
            process.run(
                _strictly(self._with_assignments(shell.expand(self.suite.command, values), env)),
                what="the tests",
                cwd=cwd,
                env=env | {"WHEELYARD_REPORT": str(reports)},
                timeout=context.config.verify.timeout,
            )
        finally:
            found = [files.read_state(path) for path in reports.iterdir()]
            kinds = sorted({kind for report in found for kind in report.get("counts", {})})
            draft.details["tests"] = {
                kind: sum(report.get("counts", {}).get(kind, 0) for report in found) for kind in kinds
            }
        self._check_installed(made, resolution, draft)
        if elsewhere := [path for report in found for path in report.get("elsewhere", [])]:
            raise WheelyardError(
                f"the tests imported {elsewhere[0]}, not the installed wheel",
                "Do not load the package by its path.",
            )
        if draft.details["tests"].get("passed") == 0:
            raise WheelyardError("no test passed: none ran, or all were skipped", "Check the test command.")
        if packages and not any(report.get("imported") for report in found):
            raise WheelyardError(
                f"the test command never imported {packages[0]}",
                "Run real tests, with the environment's `python`.",
            )
        files.remove(self._folder)

    def _with_assignments(self, command: str, env: dict[str, str]) -> str:
        assignments = " ".join(self.suite.assignments.splitlines())
        if assignments and host.WINDOWS:
            env.update(word.partition("=")[::2] for word in shlex.split(assignments))
        return f"set -a; {assignments}; set +a; {command}" if assignments and not host.WINDOWS else command

    def _install(self, made: Environment, lines: Sequence[str]) -> None:
        if lines:
            options = [*made.target, *self.resolver.sources, "--no-deps", "-r", "-"]
            uv.run("pip", "install", *options, what="installing", requirements=lines, env=self.resolver.env)
            made.adopt_programs()

    def _variables(self, made: Environment, packages: Iterable[str]) -> dict[str, str]:
        settings = self._context.config.verify
        env = child_env.wheel_tests()
        env |= {
            "VIRTUAL_ENV": str(made.folder),
            "PATH": f"{made.programs}{os.pathsep}{env.get('PATH', '')}",
            **made.variables,
        }
        env |= {"WHEELYARD_PACKAGES": " ".join(packages), "WHEELYARD_EXECUTOR": self._executor.kind}
        env |= {
            "WHEELYARD_SCENARIO": self._scenario.name,
            "PYTEST_PLUGINS": "wheelyard_probe",
            "PYTHONNOUSERSITE": "1",
        }
        env["PYTEST_ADDOPTS"] = "-p no:cacheprovider"
        values = {"project": suites.staged(self._context)}
        own = {
            name: shell.fill(str(value), values)
            for name, value in {**settings.environment, **self._scenario.settings.environment}.items()
        }
        return env | child_env.passed(settings.environment_pass) | own

    def _import(self, made: Environment, env: dict[str, str], names: list[str]) -> None:
        listed = self._context.config.verify.imports
        names = list(dict.fromkeys(names if listed is None else listed))
        remedy = "Declare what it needs as a dependency, or list what must import in `verify.imports`."
        try:
            timeout = self._context.config.verify.timeout
            process.run(
                [made.python, "-c", _IMPORT, *names],
                what="the import",
                cwd=made.folder,
                env=env,
                timeout=timeout,
            )
        except CommandError as error:
            raise CommandError(
                "the wheel does not import with only its dependencies", remedy, excerpt=error.excerpt
            ) from None

    def _own_files(self, made: Environment) -> list[str]:
        """The installer's notes on the wheel, which change if anything installs the project anew."""
        name = canonicalize_name(self._wheel.name.partition("-")[0])
        notes = sorted(
            path for note in ("RECORD", "direct_url.json") for path in made.site.glob(f"*.dist-info/{note}")
        )
        return [
            files.sha256(path)
            for path in notes
            if canonicalize_name(path.parent.name.partition("-")[0]) == name
        ]

    def _check_installed(self, made: Environment, resolution: Resolution, draft: Draft) -> None:
        if self._own_files(made) != self._as_installed:
            raise WheelyardError(
                "the wheel under test was replaced or removed",
                "Do not install the project in the test commands.",
            )
        found = (
            path.name.removesuffix(".dist-info").rsplit("-", 1) for path in made.site.glob("*.dist-info")
        )
        installed = {str(canonicalize_name(name)): version for name, version in found}
        draft.details["installed"] = dict(sorted(installed.items()))
        for name, version in uv.versions(resolution.under_test).items():
            if "/" not in version and canonicalize_version(installed.get(name, "")) != canonicalize_version(
                version
            ):
                raise WheelyardError(
                    f"{name} {version} is under test, but {installed.get(name, 'none')} is installed",
                    "Do not install packages in the test commands.",
                )
