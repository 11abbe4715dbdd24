"""A project's own `audit-command`, which cibuildwheel runs on the host for each repaired wheel."""

from __future__ import annotations

import os
from pathlib import Path

from packaging.utils import parse_wheel_filename

from wheelyard.base import child_env, host, process, shell, terminal
from wheelyard.toolchains.jobs import Build
from wheelyard.toolchains.pinned import uv


def run(build: Build, wheel: Path) -> None:
    """Run the commands in the copy of the source, in a new environment with `audit-requires`."""
    settings = build.cibuildwheel
    is_abi3 = any(tag.abi == "abi3" for tag in parse_wheel_filename(wheel.name)[3])
    commands = [command for command in settings.audit_commands if is_abi3 or "{abi3_wheel}" not in command]
    if not commands:
        return
    terminal.step("running audit-command")
    paths = {"wheel": wheel, "abi3_wheel": wheel, "project": build.tree.source, "package": build.tree.project}
    with process.scratch() as scratch:
        folder = scratch / "env"
        uv.run("venv", "--no-project", f"--python={uv.base_python()}", folder, what="making an environment")
        if settings.audit_requires:
            install = ["pip", "install", f"--python={uv.python_of(folder)}", *settings.audit_requires]
            uv.run(*install, what="installing audit-requires")
        env = child_env.tests()
        env["PATH"] = os.pathsep.join([str(folder / host.SCRIPTS), env.get("PATH", "")])
        for command in commands:
            process.run(shell.expand(command, paths), what="audit-command", cwd=build.tree.source, env=env)
