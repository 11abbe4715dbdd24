"""What emulators have in common: uv cannot start their Python, so its environment is laid out by hand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.base import files, host, shell
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.executors.executor import ExecutorRequest, Sandbox

# That of qemu's sysroot. Today's wheels of numpy and the like need it, whatever the project's own does.
_OLDEST_GLIBC = (2, 28)


def can_run(request: ExecutorRequest) -> bool:
    """Whether this host can have the emulators, and conda-forge has the wheel's Python."""
    if not host.glibc() or (host.system(), host.arch()) != ("linux", "x86_64"):
        return False
    return request.toolbox.conda_has(request.python, request.platform)


def resolver_target(request: ExecutorRequest) -> uv.ResolverTarget:
    platform = replace(request.platform, version=max(request.platform.version, _OLDEST_GLIBC))
    if request.python.free_threaded:  # only an interpreter can tell uv that
        interpreter = request.toolbox.interpreter(request.python)
        return uv.ResolverTarget(("--python", interpreter, uv.platform_option(platform)))
    return uv.target(request.python, platform)


def site_packages(folder: Path, python: Python) -> Path:
    return folder / f"lib/python{python}/site-packages"


def create_sandbox(
    request: ExecutorRequest, folder: Path, start_python: str, variables: Mapping[str, str]
) -> Sandbox:
    """`start_python` is the shell command that the sandbox's `python` stands for."""
    site = site_packages(folder, request.python)
    site.mkdir(parents=True, exist_ok=True)
    sandbox = _EmulatedSandbox(folder, site, [*resolver_target(request).options, "--target", site], variables)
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
