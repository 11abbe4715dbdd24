"""A preset's tests in other languages, run on the host against what it built."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.base import child_env, host, junit, process, shell
from wheelyard.base.errors import Unavailable, WheelyardError
from wheelyard.config.builds import NativeTest
from wheelyard.run.context import Context

_QUIET_DOTNET = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "MSBUILDDISABLENODEREUSE": "1"}


def run(
    context: Context, name: str, test: NativeTest, places: Mapping[str, Path], libraries: Sequence[Path]
) -> int:
    """Gives the number of tests that passed, which is never zero."""
    env, variable = child_env.native_tests() | _QUIET_DOTNET, host.LIBRARY_PATH[host.system()]
    env[variable] = os.pathsep.join(filter(None, [*map(str, libraries), env.get(variable)]))
    env |= {key: shell.fill(str(value), places) for key, value in test.environment.items()}
    with process.scratch() as reports:
        command = (
            _dotnet(test, places, reports)
            if test.dotnet
            else shell.expand(test.command, {**places, "junit": reports / "junit.xml"})
        )
        result = process.run(
            command,
            what=f"the {name} tests",
            cwd=places["project"],
            env=env,
            timeout=context.config.verify.timeout,
        )
        passed = sum(map(junit.count_passed, [*reports.glob("*.xml"), *reports.glob("*.trx")]))
    if test.passed_pattern:
        passed += sum(
            int(match[1]) for match in re.finditer(test.passed_pattern, result.output) if match[1].isdigit()
        )
    if not passed:
        raise WheelyardError(
            f"the {name} tests ended well, but none ran",
            "Check that the project or command names real tests.",
        )
    return passed


def _dotnet(test: NativeTest, places: Mapping[str, Path], reports: Path) -> list[str | Path]:
    if not shutil.which("dotnet"):
        raise Unavailable("dotnet is not on PATH", "Install the .NET SDK; conda-forge has it as dotnet-sdk.")
    properties = {
        "NativeBuildDir": "{build}",
        "NativeInstallDir": "{install}",
        "UseSharedCompilation": "false",
        **test.properties,
    }
    # MSBuild splits a property at these characters.
    values = {
        key: re.sub(r"[%,;]", lambda m: f"%{ord(m[0]):X}", shell.fill(text, places))
        for key, text in properties.items()
    }
    return [
        "dotnet",
        "test",
        test.dotnet,
        "--logger",
        "trx",
        "--results-directory",
        reports,
        *(f"-p:{k}={v}" for k, v in values.items()),
    ]
