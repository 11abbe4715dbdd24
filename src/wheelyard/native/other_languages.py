"""Run a preset's .NET or command-line tests, on the host if possible or else in the image, and count their results."""

from __future__ import annotations

import collections
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from wheelyard.agent.job import Command, Task
from wheelyard.base import child_env, files, host, process, shell
from wheelyard.base.errors import CommandError, Unavailable, WheelyardError
from wheelyard.project.config import NativeTest
from wheelyard.project.targets import Platform
from wheelyard.toolchains.jobs import Build, Builder

_QUIET_DOTNET = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "MSBUILDDISABLENODEREUSE": "1"}
_DOTNET_PROPERTIES = {
    "NativeBuildDir": "{build}",
    "NativeInstallDir": "{install}",
    "UseSharedCompilation": "false",
}
_GET_DOTNET = "Install the .NET SDK; conda-forge has it as dotnet-sdk."


def _host_can_load(platform: Platform) -> bool:
    if platform.system == "linux":
        return platform.is_host and (host.glibc() or platform.version) >= platform.version
    return any(host.arch() in (part.arch, part.target.wider_arch) for part in platform.slices)


def _runs_on_host(test: NativeTest, builder: Builder) -> bool:
    return _host_can_load(builder.platform) and (not test.dotnet or bool(shutil.which("dotnet")))


def require_runnable(name: str, test: NativeTest, builder: Builder) -> None:
    """Raise `Unavailable` if neither this host nor the builder's image can run a test suite. It needs no build."""
    if _runs_on_host(test, builder):
        return
    image = builder.image()
    if image and (
        not test.dotnet or image.run(["sh", "-c", "command -v dotnet || true"], what="a container").text
    ):
        return
    if _host_can_load(builder.platform):
        raise Unavailable("dotnet is not on PATH", _GET_DOTNET)
    message = f"this host cannot load {builder.platform} libraries for the {name} tests"
    if image:
        remedy = "Give the backend an `image` that has the .NET SDK, or run it on such a host."
        raise Unavailable(f"{message}, and {image.name} has no dotnet", remedy)
    in_container = ", or with --route cibuildwheel" if builder.platform.system == "linux" else ""
    raise Unavailable(message, f"Run it on such a host{in_container}.")


@dataclass(frozen=True)
class Tests:
    """The runner of one .NET or command-line test suite of a built preset."""

    name: str
    settings: NativeTest
    build: Build
    build_tree: Path
    libraries: Sequence[Path]
    """The folders in which the tests find shared libraries."""

    @property
    def folders(self) -> dict[str, Path]:
        """The folder that each placeholder stands for."""
        own = {
            "project": self.build.tree.project,
            "build": self.build_tree,
            "install": self.build.tree.install,
        }
        return own | {f"dependency-{name}": prefix for name, prefix in self.build.dependencies.items()}

    def run(self) -> Counts:
        """Run the tests and count them. Raise if their command fails, or if no test ran."""
        reports = files.empty_folder(self.build.tree.built / "reports")
        if _runs_on_host(self.settings, self.build.builder):
            output = self._run_on_host(reports)
        else:
            output = self._run_in_image(reports)
        counts = count_tests([*reports.glob("*.xml"), *reports.glob("*.trx")])
        if self.settings.passed_pattern:
            numbers = (match[1] for match in re.finditer(self.settings.passed_pattern, output))
            counts = replace(
                counts, passed=counts.passed + sum(int(text) for text in numbers if text.isdigit())
            )
        if not counts.passed and not counts.failed:
            key = "dotnet" if self.settings.dotnet else "command"
            raise WheelyardError(
                f"the {self.name} tests succeeded, but none ran",
                f"Check that `tests.{self.name}.{key}` runs tests.",
            )
        return counts

    def _run_on_host(self, reports: Path) -> str:
        folders = {name: str(folder) for name, folder in self.folders.items()}
        env = child_env.tests()
        variable = host.LIBRARY_PATH[host.system()]
        env[variable] = os.pathsep.join(filter(None, [*map(str, self.libraries), env.get(variable)]))
        with process.descendants() as mark:
            return process.run(
                self._command(folders, str(reports), windows=host.WINDOWS),
                what=f"the {self.name} tests",
                cwd=self.folders["project"],
                env=env | self._variables(folders) | mark,
                timeout=self.build.run.config.verify.timeout,
                ends_children=True,
            ).output

    def _run_in_image(self, reports: Path) -> str:
        """Run the tests as a job in the build's image, so that every path is what it was in the build."""
        build = self.build
        folders = {name: build.job_path(folder) for name, folder in self.folders.items()}
        command = self._command(folders, build.job_path(reports), windows=False)
        libraries = shell.words(":".join(map(build.job_path, self.libraries)))
        script = shell.script(
            f'export LD_LIBRARY_PATH={libraries}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"',
            command if isinstance(command, str) else shell.words(*command),
        )
        file = build.tree.built / "tests.sh"
        files.write_text(file, script)
        argv = ["timeout", str(build.run.config.verify.timeout), "sh", build.job_path(file)]
        try:
            return build.execute(Task(commands=[Command(argv, self._variables(folders))])).output
        except CommandError as error:
            raise CommandError(f"the {self.name} tests failed", error.remedy, excerpt=error.excerpt) from None

    def _variables(self, folders: Mapping[str, str]) -> dict[str, str]:
        own = {name: shell.fill(str(value), folders) for name, value in self.settings.environment.items()}
        return _QUIET_DOTNET | child_env.passed(self.build.run.config.verify.environment_pass) | own

    def _command(self, folders: Mapping[str, str], reports: str, *, windows: bool) -> list[str] | str:
        if not self.settings.dotnet:
            return shell.expand(
                self.settings.command, {**folders, "junit": f"{reports}/junit.xml"}, windows=windows
            )
        properties = [
            f"-p:{name}={_escape_for_msbuild(shell.fill(value, folders))}"
            for name, value in (_DOTNET_PROPERTIES | self.settings.properties).items()
        ]
        return [
            "dotnet",
            "test",
            self.settings.dotnet,
            "--logger",
            "trx",
            "--results-directory",
            reports,
            *properties,
        ]


def _escape_for_msbuild(value: str) -> str:
    """Escape a property's value, which MSBuild would split at commas and semicolons."""
    return re.sub(r"[%,;]", lambda match: f"%{ord(match[0]):X}", value)


_TRX_FAILURES = ("failed", "error", "timeout", "aborted")


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0


def count_tests(reports: Iterable[Path]) -> Counts:
    """Count the tests in JUnit XML and TRX files by outcome. A missing or broken file is ignored."""
    outcomes: collections.Counter[str] = collections.Counter()
    for report in reports:
        try:
            root = ElementTree.parse(report).getroot()
        except (OSError, ElementTree.ParseError):
            continue
        outcomes.update(map(_outcome, root.iter("testcase")))
        for counters in root.iterfind("{*}ResultSummary/{*}Counters"):
            passed = int(counters.get("passed", 0))
            failed = sum(int(counters.get(name, 0)) for name in _TRX_FAILURES)
            outcomes.update(
                passed=passed, failed=failed, skipped=max(int(counters.get("total", 0)) - passed - failed, 0)
            )
    return Counts(**outcomes)


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") in ("disabled", "notrun") else "passed"
