"""A preset's tests in other languages, run on the host against what it built."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.base import child_env, host, junit, process, shell
from wheelyard.base.errors import Unavailable, WheelyardError
from wheelyard.config.builds import NativeTest

_QUIET_DOTNET = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "MSBUILDDISABLENODEREUSE": "1"}
_DOTNET_PROPERTIES = {
    "NativeBuildDir": "{build}",
    "NativeInstallDir": "{install}",
    "UseSharedCompilation": "false",
}


def run(
    name: str, test: NativeTest, folders: Mapping[str, Path], libraries: Sequence[Path], timeout: int
) -> junit.Counts:
    """It raises if no test passed. `folders` are the placeholders."""
    with process.scratch() as reports, process.family() as mark:
        command: process.Argv | str
        if test.dotnet:
            command = _dotnet_command(test, folders, reports)
        else:
            command = shell.expand(test.command, {**folders, "junit": reports / "junit.xml"})
        env = _environment(test, folders, libraries) | mark
        result = process.run(
            command,
            what=f"the {name} tests",
            cwd=folders["project"],
            env=env,
            timeout=timeout,
            ends_children=True,
        )
        counts = junit.count([*reports.glob("*.xml"), *reports.glob("*.trx")])
    if test.passed_pattern:
        numbers = (match[1] for match in re.finditer(test.passed_pattern, result.output))
        counts = replace(counts, passed=counts.passed + sum(int(text) for text in numbers if text.isdigit()))
    if not counts.passed and not counts.failed:
        key = "dotnet" if test.dotnet else "command"
        raise WheelyardError(
            f"the {name} tests succeeded, but none ran", f"Check that `tests.{name}.{key}` runs tests."
        )
    return counts


def _environment(test: NativeTest, folders: Mapping[str, Path], libraries: Sequence[Path]) -> dict[str, str]:
    env = child_env.native_tests() | _QUIET_DOTNET
    variable = host.LIBRARY_PATH[host.system()]
    env[variable] = os.pathsep.join(filter(None, [*map(str, libraries), env.get(variable)]))
    return env | {name: shell.fill(str(value), folders) for name, value in test.environment.items()}


def _dotnet_command(test: NativeTest, folders: Mapping[str, Path], reports: Path) -> list[str | Path]:
    if not shutil.which("dotnet"):
        raise Unavailable("dotnet is not on PATH", "Install the .NET SDK; conda-forge has it as dotnet-sdk.")
    properties = [
        f"-p:{name}={_escape_for_msbuild(shell.fill(value, folders))}"
        for name, value in (_DOTNET_PROPERTIES | test.properties).items()
    ]
    return ["dotnet", "test", test.dotnet, "--logger", "trx", "--results-directory", reports, *properties]


def _escape_for_msbuild(value: str) -> str:
    """MSBuild splits a property at commas and semicolons."""
    return re.sub(r"[%,;]", lambda match: f"%{ord(match[0]):X}", value)
