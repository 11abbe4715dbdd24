"""Which executor runs a wheel on which host."""

import pytest

from support import hosts
from support.runs import run_of
from wheelyard.base.errors import Unavailable
from wheelyard.verify import executors
from wheelyard.verify.executors.executor import NoHardwareError

BACKENDS = """
macos = { x86_64 = {}, arm64 = {} }
windows = { x64 = {}, arm64 = {}, win32 = {} }
[tool.wheelyard.linux]
cpu = {}
arm64 = {}
i686 = {}
s390x = {}
musl.platform = "musllinux_1_2_x86_64"
recent.platform = "manylinux_2_34_x86_64"
old.platform = "manylinux2014_x86_64"
kept = { platform = "manylinux_2_12_x86_64", image = "manylinux_2_28" }
early = { platform = "manylinux_2_28_x86_64", image = "manylinux2014", distribution = "tiny-early" }
pypy.pythons = ["pypy3.11"]
gpu = { cuda = "11.8", distribution = "tiny-gpu" }
trt = { cuda = "11.8", distribution = "tiny-trt", image = "example.invalid/tensorrt" }
"""


@pytest.fixture
def choose(tiny, monkeypatch):
    def on(system, arch, programs, backend_id, options=""):
        run = run_of(tiny("", top=BACKENDS), f"--backend {backend_id} {options}")
        hosts.pretend(monkeypatch, system, arch, programs.split())
        (cell,) = run.selection.cells
        return executors.choose(run, cell, cell.backend.platform)

    return on


@pytest.mark.parametrize(
    ("system", "arch", "programs", "backend", "kind", "name"),
    [
        ("linux", "x86_64", "nvidia-smi docker", "linux.cpu", "native", ""),
        ("linux", "x86_64", "nvidia-smi docker", "linux.gpu", "gpu", "Tesla T4"),
        ("linux", "x86_64", "", "linux.gpu", "native", ""),
        ("linux", "x86_64", "docker", "linux.arm64", "emulated", "qemu"),
        ("linux", "aarch64", "", "linux.arm64", "native", ""),
        ("linux", "x86_64", "wine", "windows.x64", "emulated", "Wine"),
        ("macos", "aarch64", "", "macos.arm64", "native", ""),
        ("macos", "aarch64", "arch", "macos.x86_64", "emulated", "Rosetta"),
        ("windows", "aarch64", "", "windows.x64", "emulated", "Prism"),
        ("windows", "x86_64", "", "windows.win32", "native", ""),
        ("linux", "x86_64", "docker", "linux.musl", "native", "container"),
        ("linux", "x86_64", "docker", "linux.i686", "native", "container"),
        ("linux", "x86_64", "docker", "linux.recent", "native", "container"),
        ("linux", "x86_64", "docker", "linux.pypy", "native", "container"),
        ("linux", "x86_64", "docker", "linux.s390x", "emulated", "emulated container"),
        ("linux", "x86_64", "docker nvidia-smi", "linux.trt", "gpu", "Tesla T4, container"),
        ("linux", "x86_64", "docker", "linux.trt", "native", "container"),
        ("linux", "x86_64", "nvidia-smi", "linux.trt", "gpu", "Tesla T4"),
        ("macos", "aarch64", "docker", "linux.arm64", "native", "container"),
        ("macos", "aarch64", "docker", "linux.cpu", "emulated", "emulated container"),
        ("windows", "x86_64", "docker", "linux.cpu", "native", "container"),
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
        ("macos", "x86_64", "linux.cpu", "Start Docker or Podman"),
    ],
)
def test_a_wheel_that_nothing_can_run_has_a_remedy(choose, system, arch, backend, remedy):
    with pytest.raises(NoHardwareError) as caught:
        choose(system, arch, "", backend)
    assert remedy in caught.value.remedy


@pytest.mark.parametrize(
    ("backend", "place", "name"),
    [
        ("linux.cpu", "container", "container"),
        ("linux.trt", "host", ""),
        ("windows.x64", "container", "Wine"),
    ],
)
def test_the_user_can_choose_where_a_linux_wheel_runs(choose, backend, place, name):
    assert choose("linux", "x86_64", "docker wine", backend, f"--test-in {place}").name == name


def test_a_wheel_of_the_local_route_does_not_prefer_its_image(choose):
    assert choose("linux", "x86_64", "docker", "linux.trt", "--route local").name == ""


@pytest.mark.parametrize(
    ("programs", "backend", "place"), [("docker", "linux.musl", "host"), ("", "linux.cpu", "container")]
)
def test_a_chosen_place_never_falls_back(choose, programs, backend, place):
    with pytest.raises(Unavailable):
        choose("linux", "x86_64", programs, backend, f"--test-in {place}")


@pytest.mark.parametrize(
    ("backend", "options", "usual", "oldest"),
    [
        ("linux.old", "", "manylinux_2_28_x86_64", "manylinux2014_x86_64"),
        ("linux.old", "--image example.invalid/own", "own", None),
        ("linux.kept", "", "manylinux_2_28_x86_64", "manylinux2014_x86_64"),
        ("linux.early", "", "manylinux_2_28_x86_64", None),
        ("linux.cpu", "", "manylinux_2_28_x86_64", None),
    ],
)
def test_a_container_has_todays_glibc_and_min_can_go_back_to_the_tags(
    choose, backend, options, usual, oldest
):
    def image_of(executor):
        return executor and executor._image.name.removeprefix("example.invalid/")

    chosen = choose("macos", "x86_64", "docker", backend, options)
    assert (image_of(chosen), image_of(chosen.oldest())) == (usual, oldest)
