"""Running foreign wheels on Linux: other architectures under qemu, and win_amd64 under Wine.

uv cannot start an emulated Python, so its environment is laid out by hand.
"""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.base import cache, child_env, files, host, locks, process, shell
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.records.record import ExecutorKind
from wheelyard.toolchains.pinned import conda, glibc, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, NoHardwareError, Sandbox

# The glibc of qemu's sysroot. Current wheels of numpy and the like need it, even if the project's wheel does not.
_OLDEST_GLIBC = (2, 28)
_WINE_START_SECONDS = 600
# PYTHONPATH alone would not read the `.pth` files.
_SITE_CUSTOMIZE = "import os, site\nsite.addsitedir(os.path.dirname(__file__))\n"


def _can_run(request: ExecutorRequest) -> bool:
    """Return whether the host is x86_64 Linux with glibc, as the emulators need, and conda-forge has the Python."""
    if not host.glibc() or (host.system(), host.arch()) != ("linux", "x86_64"):
        return False
    return request.toolbox.conda_has(request.python, request.platform)


def _for_todays_wheels(platform: Platform) -> Platform:
    return replace(platform, version=max(platform.version, _OLDEST_GLIBC))


def uv_target(request: ExecutorRequest, platform: Platform | None = None) -> uv.ResolverTarget:
    platform = platform or _for_todays_wheels(request.platform)
    if request.python.free_threaded:  # uv detects free threading only from a real interpreter
        interpreter = request.toolbox.interpreter(request.python)
        return uv.ResolverTarget(("--python", interpreter, uv.platform_option(platform)))
    return uv.target(request.python, platform)


def _site_packages(folder: Path, python: Python) -> Path:
    return folder / f"lib/python{python}/site-packages"


def create_sandbox(
    request: ExecutorRequest,
    folder: Path,
    start_python: str,
    variables: Mapping[str, str],
    platform: Platform | None = None,
) -> Sandbox:
    """Lay out a sandbox whose `python` is a script that runs the shell command `start_python`."""
    site = _site_packages(folder, request.python)
    site.mkdir(parents=True, exist_ok=True)
    sandbox = _EmulatedSandbox(
        folder, site, [*uv_target(request, platform).options, "--target", site], variables
    )
    for name in ("python", "python3"):
        files.write_text(sandbox.programs / name, shell.script(f'exec {start_python} "$@"'), executable=True)
    return sandbox


class _EmulatedSandbox(Sandbox):
    def install(self, pins: Sequence[str], sources: PackageSources) -> None:
        super().install(pins, sources)
        # uv writes scripts for the host's Python, which could not import what is installed.
        for script in self.site_packages.glob("bin/*"):
            with script.open("rb") as file:
                is_script = file.read(2) == b"#!"
            if is_script:
                wrapper = shell.script(f'exec {shell.words(self.python, script)} "$@"')
                files.write_text(self.programs / script.name, wrapper, executable=True)


def select_qemu(request: ExecutorRequest) -> Executor | None:
    platform = request.platform
    oldest = glibc.nearest(platform.arch, platform.version) if platform.target.emulator else None
    if oldest and _can_run(request):
        return Qemu(replace(request, platform=oldest))
    return None


class Qemu(Executor):
    kind: ExecutorKind = "emulated"
    name = "qemu"

    def __init__(self, request: ExecutorRequest, system: Platform | None = None) -> None:
        self._request = request
        self._system = system or _for_todays_wheels(request.platform)

    def key(self) -> Key:
        return Key({"glibc": self._system.dotted_version})

    def oldest(self) -> Executor | None:
        platform = self._request.platform
        return Qemu(self._request, platform) if platform != self._system else None

    def resolver_target(self) -> uv.ResolverTarget:
        return uv_target(self._request, self._system)

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        toolbox, platform = self._request.toolbox, self._request.platform
        interpreter = toolbox.interpreter(self._request.python, platform)
        # `-0` makes argv[0] the wrapper's path, so the interpreter finds this file as in any virtual environment.
        files.write_text(
            folder / "pyvenv.cfg", f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        )
        is_old = self._system.version < _OLDEST_GLIBC
        qemu = conda.emulator_command(
            toolbox.conda, platform, glibc.install(toolbox.conda, platform) if is_old else None
        )
        command = f"{qemu} -0 {shell.words(uv.python_of(folder), interpreter)}"
        yield create_sandbox(self._request, folder, command, {}, self._system)


def select_wine(request: ExecutorRequest) -> Executor | None:
    platform = request.platform
    if (platform.system, platform.arch) != ("windows", "x86_64") or not _can_run(request):
        return None
    if not shutil.which("wine"):
        raise NoHardwareError(
            "this host is not Windows, and has no Wine", "Install Wine, or verify it on Windows."
        )
    return Wine(request)


def start_wine() -> dict[str, str]:
    """Start Wine's services, and return the variables that its programs need."""
    prefix = cache.subfolder("wine")
    # The Python brings Microsoft's own C runtime, which has functions that numpy needs and Wine's lacks.
    # Wine's WMI (wbemprox) is disabled because it crashes `platform.system()`, which works without it.
    variables = {
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;wbemprox,mscoree,mshtml,winedbg.exe=",
        "WINEPREFIX": str(prefix),
    }
    with locks.locked(cache.root() / "locks/wine.lock"):
        first_program = "cmd /c exit" if (prefix / "system.reg").exists() else "winecfg -v win10"
        # Start the services now and keep them running. If a test started them, they would hold its pipe open.
        command = f"(wineserver -p20; wine {first_program}) </dev/null >/dev/null 2>&1"
        process.run(
            command, what="starting Wine", env=child_env.tool() | variables, timeout=_WINE_START_SECONDS
        )
    return variables


class Wine(Executor):
    kind: ExecutorKind = "emulated"
    name = "Wine"

    def __init__(self, request: ExecutorRequest) -> None:
        self._request = request

    def resolver_target(self) -> uv.ResolverTarget:
        return uv_target(self._request)

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        request = self._request
        interpreter = request.toolbox.interpreter(request.python, request.platform)
        site = _site_packages(folder, request.python)
        files.write_text(site / "sitecustomize.py", _SITE_CUSTOMIZE)
        variables = {"PYTHONPATH": f"Z:{site}", "PYTHONUTF8": "1", **start_wine()}
        sandbox = create_sandbox(request, folder, f"wine {shell.words(interpreter)}", variables)
        yield replace(sandbox, shares_services=True)
