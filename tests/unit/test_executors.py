"""Which executor runs a wheel on which host."""

import shutil

import pytest

from wheelyard.base import host, process
from wheelyard.verify.executors.executor import NoHardwareError
from wheelyard.verify.executors.registry import Executors

BACKENDS = """
linux = { cpu = {}, arm64 = {}, gpu = { cuda = "11.8", distribution = "tiny-gpu" } }
macos = { x86_64 = {}, arm64 = {} }
windows = { x64 = {}, arm64 = {} }
"""
ANSWERS = {"nvidia-smi": "GPU 0: Tesla T4 (UUID: GPU-0)", "arch": ""}


@pytest.fixture
def choose(plan_of, monkeypatch):
    """The executor for a backend, on a host that has only some programs."""
    plan = plan_of(BACKENDS)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def on(system, arch, programs, backend_id):
        monkeypatch.setattr(host, "system", lambda: system)
        monkeypatch.setattr(host, "arch", lambda: arch)
        monkeypatch.setattr(shutil, "which", lambda name: name in programs)
        monkeypatch.setattr(process, "probe", lambda argv: ANSWERS[argv[0]] if argv[0] in programs else None)
        (backend,) = plan.find_backends(backend_id, "")
        return Executors(toolbox=None).choose(backend, backend.platform)

    return on


@pytest.mark.parametrize(
    ("system", "arch", "programs", "backend", "kind", "name"),
    [
        ("linux", "x86_64", ["nvidia-smi"], "linux.cpu", "native", ""),
        ("linux", "x86_64", ["nvidia-smi"], "linux.gpu", "gpu", "Tesla T4"),
        ("linux", "x86_64", [], "linux.gpu", "native", ""),
        ("linux", "x86_64", [], "linux.arm64", "emulated", "qemu"),
        ("linux", "aarch64", [], "linux.arm64", "native", ""),
        ("linux", "x86_64", ["wine"], "windows.x64", "emulated", "Wine"),
        ("macos", "aarch64", [], "macos.arm64", "native", ""),
        ("macos", "aarch64", ["arch"], "macos.x86_64", "emulated", "Rosetta"),
        ("windows", "aarch64", [], "windows.x64", "emulated", "Prism"),
    ],
)
def test_the_best_executor_is_chosen(choose, system, arch, programs, backend, kind, name):
    executor = choose(system, arch, programs, backend)
    assert (executor.kind, executor.name) == (kind, name)


@pytest.mark.parametrize(
    ("system", "arch", "backend", "remedy"),
    [
        ("linux", "x86_64", "windows.x64", "Install Wine"),
        ("linux", "x86_64", "windows.arm64", "--waive windows.arm64"),
        ("linux", "x86_64", "macos.x86_64", "--waive macos.x86_64"),
        ("linux", "aarch64", "linux.cpu", "--waive linux.cpu"),
        ("macos", "aarch64", "macos.x86_64", "--waive macos.x86_64"),
        ("macos", "x86_64", "linux.cpu", "--waive linux.cpu"),
    ],
)
def test_a_wheel_that_nothing_can_run_has_a_remedy(choose, system, arch, backend, remedy):
    with pytest.raises(NoHardwareError) as caught:
        choose(system, arch, [], backend)
    assert remedy in caught.value.remedy
