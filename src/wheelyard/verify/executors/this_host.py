"""Running wheels on this host: directly, on its GPU, on an older glibc, or by macOS's and Windows' x86 emulation."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import cache, files, host, process, shell
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.records.record import ExecutorKind
from wheelyard.toolchains.pinned import glibc, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.verify.executors.executor import Executor, ExecutorRequest, Sandbox

# Python runs this line as it starts. The loader has read its path by then, and the host's programs must not inherit it.
_AT_START = (
    "import os, sys; sys.executable = sys._base_executable = {python!r}; "
    "os.environ['LD_LIBRARY_PATH'] = os.environ.get('LD_LIBRARY_PATH', '').replace({folders!r}, '').lstrip(':'); "
    "os.environ['LD_LIBRARY_PATH'] or os.environ.pop('LD_LIBRARY_PATH')\n"
)


def select_host(request: ExecutorRequest) -> Executor | None:
    platform = request.platform
    if platform.system != host.system():
        return None
    if platform.system == "linux" and not _can_load(request):
        return None
    if platform.is_host:
        gpu = gpu_name() if request.cell.backend.settings.cuda else ""
        return HostExecutor(request, "gpu" if gpu else "native", gpu)
    if platform.target.wider_arch == host.arch():
        return HostExecutor(request, "native", "")
    if host.arch() != "aarch64":
        return None
    if platform.system == "windows":
        return HostExecutor(request, "emulated", "Prism")
    if process.probe(["arch", "-x86_64", "true"]) is not None:
        return HostExecutor(request, "emulated", "Rosetta")
    return None


def _can_load(request: ExecutorRequest) -> bool:
    """Return whether this Linux host has the wheel's architecture, a new enough glibc, and a conda-forge Python."""
    platform, glibc = request.platform, host.glibc()
    if not glibc or not platform.is_host or glibc < platform.version:
        return False
    return request.toolbox.conda_has(request.python, platform)


def gpu_name() -> str:
    """Return the name of the first GPU that CUDA can see, or ""."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    match = re.search(r"(?m)^GPU \d+: (.*?)(?: \(UUID.*)?$", process.probe(["nvidia-smi", "-L"]) or "")
    return match[1] if match else ""


class HostExecutor(Executor):
    """The executor that runs tests directly on this host, with no container, qemu or Wine."""

    def __init__(self, request: ExecutorRequest, kind: ExecutorKind, name: str) -> None:
        self._request = request
        self.kind = kind
        self.name = name

    def oldest(self) -> Executor | None:
        platform, own = self._request.platform, host.glibc()
        oldest = glibc.nearest(platform.arch, platform.version) if own and platform.is_host else None
        if oldest and own and oldest.version < own:
            return _OnOldGlibc(self._request, self.kind, self.name, oldest)
        return None

    def resolver_target(self) -> uv.ResolverTarget:
        return uv.ResolverTarget(("--python", self._interpreter()))

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        uv.run("venv", "--no-project", "--python", self._interpreter(), folder, what="making an environment")
        yield Sandbox(folder, uv.site_of(folder), ["--python", uv.python_of(folder)])

    def _interpreter(self) -> Path:
        return self._request.toolbox.interpreter(self._request.python, self._request.platform)


class _OnOldGlibc(HostExecutor):
    """The executor that runs Python on an older glibc than the host's. Other programs still get the host's."""

    def __init__(self, request: ExecutorRequest, kind: ExecutorKind, name: str, oldest: Platform) -> None:
        super().__init__(request, kind, name)
        self._oldest = oldest

    def key(self) -> Key:
        return Key({"glibc": self._oldest.dotted_version})

    def oldest(self) -> Executor | None:
        return None

    def resolver_target(self) -> uv.ResolverTarget:
        return uv.ResolverTarget(("--python", self._interpreter(), uv.platform_option(self._oldest)))

    @contextlib.contextmanager
    def sandbox(self, folder: Path, sources: PackageSources) -> Iterator[Sandbox]:
        libraries = glibc.install(self._request.toolbox.conda, self._oldest) / "lib64"
        folders = f"{libraries}:{self._interpreter().parent.parent / 'lib'}"
        with super().sandbox(folder, sources) as sandbox:
            # Python finds its environment from the folder that it is started in, without following links.
            program = sandbox.programs / "python-on-old-glibc"
            program.symlink_to(self._with_loader(next(libraries.glob("ld-linux*"))))
            script = shell.script(
                f'export LD_LIBRARY_PATH={shell.words(folders)}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"',
                f"export GCONV_PATH={shell.words(libraries / 'gconv')}",
                f'exec {shell.words(program)} "$@"',
            )
            files.remove(sandbox.python)
            files.write_text(sandbox.python, script, executable=True)
            at_start = _AT_START.format(python=str(sandbox.python), folders=folders)
            files.write_text(sandbox.site_packages / "00-wheelyard-glibc.pth", at_start)
            yield sandbox

    def _with_loader(self, loader: Path) -> Path:
        """Return a copy of the interpreter that names `loader` as its own.

        Running the loader as a command would need no copy, but glibc 2.17's then leaves Python's `stdin` null.
        """
        interpreter = self._interpreter()

        def fill(folder: Path) -> None:
            shutil.copy(interpreter, folder / "python")
            patchelf = self._request.toolbox.install("auditwheel").bin / "patchelf"
            process.run([patchelf, "--set-interpreter", loader, folder / "python"], what="patchelf")

        return cache.entry("python-on-old-glibc", [interpreter, loader], fill) / "python"
