"""What can run a wheel on this host: its own Python, qemu, Rosetta or Wine."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from wheelyard.base import cache, child_env, files, host, process, shell
from wheelyard.base.errors import Unavailable
from wheelyard.plan.cells import Backend
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import emulation, pythons, uv

Kind = Literal["native", "emulated", "gpu"]
KINDS: tuple[Kind, ...] = ("native", "emulated", "gpu")


class NoHardware(Unavailable):
    """Nothing here can run the wheel. It is the one thing that a waiver excuses."""


def require_gpu() -> str:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    found = (
        []
        if hidden
        else re.findall(r"(?m)^GPU \d+: (.*?)(?: \(UUID.*)?$", process.probe(["nvidia-smi", "-L"]) or "")
    )
    if not found:
        raise Unavailable(
            "nvidia-smi shows no GPU", "Verify GPU wheels on a machine with one, or use --waive."
        )
    return str(found[0])


@dataclass(frozen=True)
class Environment:
    """A clean place to install into and to test in."""

    folder: Path
    site: Path
    target: list[str | Path]
    """uv's options for installing there."""
    foreign: bool
    variables: dict[str, str]

    @property
    def programs(self) -> Path:
        return self.folder / host.SCRIPTS

    @property
    def python(self) -> Path:
        return uv.python_of(self.folder)

    def adopt_programs(self) -> None:
        """uv writes scripts for the host's Python, which could not import what is installed."""
        for script in self.site.glob("bin/*") if self.foreign else ():
            with script.open("rb") as file:
                if file.read(2) == b"#!":
                    command = f'exec {shell.words(self.python, script)} "$@"'
                    files.write_text(self.programs / script.name, shell.script(command), executable=True)


@dataclass(frozen=True)
class Executor:
    kind: Kind
    platform: Platform
    by: str = ""
    """The emulator, or the GPU's name."""

    def install_python(self, context: Context, python: Python) -> Path:
        return pythons.install(context.conda, python, self.platform.target.conda_subdir)

    def choosing(self, context: Context, python: Python) -> list[str | Path]:
        """uv's options for resolving as this machine would."""
        if self.by in ("qemu", "Wine") and not python.free_threaded:
            return list(
                uv.target(python, replace(self.platform, version=max(self.platform.version, (2, 28))))
            )
        if self.by in ("qemu", "Wine"):  # only an interpreter can tell uv that it is free-threaded
            twin = pythons.executable(pythons.install(context.conda, python))
            return ["--python", twin, uv.platform_option(replace(self.platform, version=(2, 28)))]
        return ["--python", pythons.executable(self.install_python(context, python))]

    def create(self, context: Context, python: Python, folder: Path) -> Environment:
        prefix = self.install_python(context, python)
        real = pythons.executable(prefix)
        files.empty_folder(folder)
        if self.by not in ("qemu", "Wine"):
            uv.run("venv", "--no-project", "--python", real, folder, what="making an environment")
            return Environment(folder, uv.site_of(folder), ["--python", uv.python_of(folder)], False, {})
        site, wrapper = folder / f"lib/python{python}/site-packages", uv.python_of(folder)
        site.mkdir(parents=True)
        if self.by == "qemu":
            # Under the wrapper's name, the interpreter finds pyvenv.cfg as in any virtual environment.
            files.write_text(
                folder / "pyvenv.cfg", f"home = {real.parent}\ninclude-system-site-packages = false\n"
            )
            command = (
                f'exec {emulation.command(context.conda, self.platform)} -0 {shell.words(wrapper, real)} "$@"'
            )
            variables = {}
        else:
            files.write_text(
                site / "sitecustomize.py", "import os, site\nsite.addsitedir(os.path.dirname(__file__))\n"
            )
            command = f'exec wine {shell.words(real)} "$@"'
            variables = {"PYTHONPATH": f"Z:{site}", "PYTHONUTF8": "1", **context.once("wine", start_wine)}
        for name in ("python", "python3"):
            files.write_text(wrapper.with_name(name), shell.script(command), executable=True)
        return Environment(folder, site, [*self.choosing(context, python), "--target", site], True, variables)


def start_wine() -> dict[str, str]:
    # The Python brings Microsoft's own C runtime, which has functions that numpy needs and Wine's lacks.
    # Wine's WMI crashes `platform.system()`, which does well without it.
    variables = {
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;wbemprox,mscoree,mshtml,winedbg.exe=",
        "WINEPREFIX": str(cache.root() / "wine"),
    }
    new = not (cache.root() / "wine/system.reg").exists()
    (cache.root() / "wine").mkdir(parents=True, exist_ok=True)
    # Wine's services start here and linger, or they would hold a test's pipe open.
    command = (
        f"(wineserver -p20; wine {'winecfg -v win10' if new else 'cmd /c exit'}) </dev/null >/dev/null 2>&1"
    )
    process.run(command, what="starting Wine", env=child_env.tool() | variables, timeout=600)
    return variables


def gpu(context: Context) -> str:
    """The name of this host's GPU, if it has one."""
    try:
        return context.once("gpu", require_gpu)
    except Unavailable:
        return ""


def choose(context: Context, backend: Backend, platform: Platform) -> Executor:
    """`platform` is one slice of the backend's."""
    system, arch = host.system(), host.arch()
    if (platform.system, platform.arch) == (system, arch):
        name = gpu(context) if backend.settings.cuda else ""
        return Executor("gpu" if name else "native", platform, name)
    if (system, arch, platform.system) == ("linux", "x86_64", "linux"):
        return Executor("emulated", platform, "qemu")
    if (system, arch, platform.system, platform.arch) == ("linux", "x86_64", "windows", "x86_64"):
        if shutil.which("wine"):
            return Executor("emulated", platform, "Wine")
        raise NoHardware(
            "this host is not Windows, and has no Wine", "Install Wine, or verify it on Windows."
        )
    if (system, arch, platform.system) == ("windows", "aarch64", "windows"):
        return Executor("emulated", platform, "Prism")
    on_arm_mac = (system, arch, platform.system) == ("macos", "aarch64", "macos")
    if on_arm_mac and process.probe(["arch", "-x86_64", "true"]) is not None:
        return Executor("emulated", platform, "Rosetta")
    remedy = f"Verify it on such a host and merge the wheelhouses, or pass --waive {backend.id}."
    raise NoHardware(f"this host cannot run {platform.system} on {platform.machine}", remedy)
