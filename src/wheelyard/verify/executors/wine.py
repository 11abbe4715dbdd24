"""win_amd64 wheels on Linux, under Wine."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelyard.base import cache, child_env, files, locks, process, shell
from wheelyard.records.kinds import ExecutorKind
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.executors import emulated
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, NoHardwareError, Sandbox

_START_SECONDS = 600
# PYTHONPATH alone would not read the `.pth` files.
_SITE_CUSTOMIZE = "import os, site\nsite.addsitedir(os.path.dirname(__file__))\n"


def select(request: ExecutorRequest) -> Executor | None:
    platform = request.platform
    if (platform.system, platform.arch) != ("windows", "x86_64") or not emulated.can_run(request):
        return None
    if not shutil.which("wine"):
        raise NoHardwareError(
            "this host is not Windows, and has no Wine", "Install Wine, or verify it on Windows."
        )
    return Wine(request)


def start() -> dict[str, str]:
    """See that Wine's services run, and give the variables that its programs need."""
    prefix = cache.subfolder("wine")
    # The Python brings Microsoft's own C runtime, which has functions that numpy needs and Wine's lacks.
    # Wine's WMI crashes `platform.system()`, which does well without it.
    variables = {
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;wbemprox,mscoree,mshtml,winedbg.exe=",
        "WINEPREFIX": str(prefix),
    }
    with locks.locked(cache.root() / "locks/wine.lock"):
        first_program = "cmd /c exit" if (prefix / "system.reg").exists() else "winecfg -v win10"
        # The services start here and linger, or they would hold a test's pipe open.
        command = f"(wineserver -p20; wine {first_program}) </dev/null >/dev/null 2>&1"
        process.run(command, what="starting Wine", env=child_env.tool() | variables, timeout=_START_SECONDS)
    return variables


class Wine(Executor):
    kind: ExecutorKind = "emulated"
    name = "Wine"

    def __init__(self, request: ExecutorRequest) -> None:
        self._request = request

    def resolver_target(self) -> uv.ResolverTarget:
        return emulated.resolver_target(self._request)

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        request = self._request
        interpreter = request.toolbox.interpreter(request.python, request.platform)
        site = emulated.site_packages(folder, request.python)
        files.write_text(site / "sitecustomize.py", _SITE_CUSTOMIZE)
        variables = {"PYTHONPATH": f"Z:{site}", "PYTHONUTF8": "1", **start()}
        sandbox = emulated.create_sandbox(request, folder, f"wine {shell.words(interpreter)}", variables)
        yield replace(sandbox, shares_services=True)
