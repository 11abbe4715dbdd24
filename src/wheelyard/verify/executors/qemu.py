"""Linux wheels for another architecture, under qemu."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import files, shell
from wheelyard.records.kinds import ExecutorKind
from wheelyard.targets.table import LOCAL_GLIBCS
from wheelyard.toolchains.pinned import emulation, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.executors import emulated
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, Sandbox


def select(request: ExecutorRequest) -> Executor | None:
    has_sysroot = request.platform.version in LOCAL_GLIBCS
    if request.platform.target.emulator and has_sysroot and emulated.can_run(request):
        return Qemu(request)
    return None


class Qemu(Executor):
    kind: ExecutorKind = "emulated"
    name = "qemu"

    def __init__(self, request: ExecutorRequest) -> None:
        self._request = request

    def resolver_target(self) -> uv.ResolverTarget:
        return emulated.resolver_target(self._request)

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        toolbox, platform = self._request.toolbox, self._request.platform
        interpreter = toolbox.interpreter(self._request.python, platform)
        # With the wrapper's name for its own (`-0`), the interpreter finds this file as in any virtual environment.
        files.write_text(
            folder / "pyvenv.cfg", f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        )
        command = f"{emulation.command(toolbox.conda, platform)} -0 {shell.words(uv.python_of(folder), interpreter)}"
        yield emulated.create_sandbox(self._request, folder, command, {})
