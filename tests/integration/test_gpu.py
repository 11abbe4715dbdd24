"""Real nvcc 11.8, on a machine that need have no GPU. TensorRT is a stand-in with one function."""

import pytest

from support.projects import CPU, ROOT, Project, need
from wheelyard.agent import gpu
from wheelyard.base import cache

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
ONE_CELL = "--backend cuda118-trt86 --python 3.12"


def copy_of_example(folder):
    need(gpu.nvcc_version(cache.root() / "cuda-11.8"), "CUDA 11.8")
    made = Project(ROOT / "example").copy(folder / "example", "wheelhouse")
    made.env |= NO_GPU
    return made.replace("pyproject.toml", 'latest-each = ["numpy", "protobuf"]', "")


@pytest.fixture
def example(tmp_path):
    return copy_of_example(tmp_path)


@pytest.fixture(scope="module")
def verified(tmp_path_factory, sdk):
    """The example with its TensorRT wheel built and verified, and that cell's record."""
    made, root = copy_of_example(tmp_path_factory.mktemp("verified")), sdk(8, 6, 8601)
    made.append("tests/test_model.py", "assert tinyinfer.providers() == ['cpu', 'cuda', 'tensorrt-8.6']")
    run = made.nox(
        "wheels-linux verify", ONE_CELL, env={"TENSORRT_ROOT": root, "LD_LIBRARY_PATH": root / "lib"}
    )
    return made, run.cells["cp312-linux-cuda118-trt86"]


def test_the_record_has_the_sdks_real_versions(verified):
    _, record = verified
    assert {"cuda": "11.8.89", "tensorrt": "8.6.1", "gcc": "11.4.0"}.items() <= record["tools"].items()


def test_the_wheel_has_its_own_name_and_none_of_nvidias_libraries(verified):
    made, _ = verified
    assert made.wheels[0].name == "tinyinfer_gpu-0.1.0-cp312-cp312-manylinux_2_28_x86_64.whl"
    assert [name for name in made.members() if "cudart" in name or "nvinfer" in name] == []


def test_tests_without_a_gpu_do_not_open_the_gate(verified):
    made, _ = verified
    assert "no GPU ran the tests" in made.nox("status", ONE_CELL, fails=True).stderr


def test_a_waiver_opens_it_and_is_in_the_report(verified):
    made, _ = verified
    made.nox("status", f"{ONE_CELL} --waive linux.cuda118-trt86")
    assert "with waivers for linux.cuda118-trt86" in made.read("wheelhouse/report.html")


def test_a_wheel_that_lacks_a_declared_gpu_architecture_is_refused(example, sdk):
    example.replace("core/CMakeLists.txt", "CUDA_STANDARD 17", "CUDA_STANDARD 17 CUDA_ARCHITECTURES 70-real")
    run = example.build(ONE_CELL, env={"TENSORRT_ROOT": sdk(8, 6, 8601)}, fails=True)
    assert "no 80-real code; it has 70-real" in run.stderr


def test_an_sdk_of_another_version_is_refused(example, sdk):
    example.replace(
        "pyproject.toml", 'tensorrt = "8.6"', f'tensorrt = "8.6"\ntensorrt-root = "{sdk(10, 3, 100301)}"'
    )
    cell = example.build(ONE_CELL, fails=True).cells["cp312-linux-cuda118-trt86"]
    assert cell["outcome"] == "failed" and "has 10.3.1" in cell["message"]


@pytest.fixture
def without_its_sdk(tiny):
    need(gpu.nvcc_version(cache.root() / "cuda-11.8"), "CUDA 11.8")
    return tiny(CPU + '[tool.wheelyard.linux.gpu]\ncuda = "11.8"\ntensorrt = "7.1"\n')


def test_a_missing_sdk_is_a_skip_that_says_how_to_supply_it(without_its_sdk):
    cell = without_its_sdk.build().cells["cp312-linux-gpu"]
    assert (cell["outcome"], cell["message"]) == ("skipped", "TensorRT 7.1 was not found")
    assert cell["remedy"] == "Unpack NVIDIA's SDK, then set TENSORRT_ROOT or `tensorrt-root`."


@pytest.mark.parametrize(
    ("sessions", "options"),
    [
        ("wheels-linux", "--backend gpu --backend cpu"),
        ("wheels-linux(cp312-cpu) wheels-linux(cp312-gpu)", ""),
    ],
    ids=["by option", "by session"],
)
def test_a_missing_sdk_fails_a_run_that_names_its_cell(without_its_sdk, sessions, options):
    cells = without_its_sdk.nox(sessions, options, fails=True).cells
    assert [cell["outcome"] for cell in cells.values()] == ["passed", "skipped"]


def test_cuda_12_comes_from_conda_forge(tiny):
    made = tiny('[tool.wheelyard.linux.gpu]\ncuda = "12.9"\ncuda-architectures = ["90"]\n')
    made.write({"kernel.cu": "__global__ void kernel(int *x) { *x = 1; }"})
    made.replace("CMakeLists.txt", "project(tiny C)", "project(tiny C CUDA)").replace(
        "CMakeLists.txt", "module.c", "module.c kernel.cu"
    )
    assert (
        made.build().cells["cp312-linux-gpu"]["tools"]["cuda"].startswith("12.9") and made.evaluate() == "42"
    )
