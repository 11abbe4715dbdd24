"""Linux wheels for another architecture, under qemu."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files, shell
from wheelyard.records.kinds import ExecutorKind
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import emulation, uv
from wheelyard.verify.executors import emulated
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, Sandbox


def select(request: ExecutorRequest) -> Executor | None:
    if request.platform.target.emulator and emulated.host_can_emulate():
        return Qemu(request)
    return None


@dataclass(frozen=True)
class Qemu:
    request: ExecutorRequest
    kind: ExecutorKind = "emulated"
    name: str = "qemu"

    def resolver_options(self, python: Python) -> list[str | Path]:
        return emulated.resolver_options(self.request, python)

    def create_sandbox(self, python: Python, folder: Path) -> Sandbox:
        toolbox, platform = self.request.toolbox, self.request.platform
        interpreter = toolbox.interpreter(python, platform)
        # With the wrapper's name for its own (`-0`), the interpreter finds this file as in any virtual environment.
        files.write_text(
            folder / "pyvenv.cfg", f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        )
        command = f"{emulation.command(toolbox.conda, platform)} -0 {shell.words(uv.python_of(folder), interpreter)}"
        return emulated.create_sandbox(self.request, python, folder, command, {})
