"""Real nvcc 11.8 and TensorRT's real library, on a machine that need have no GPU. TensorRT's headers are a stand-in."""

import json
import shutil
import subprocess
import uuid

import pytest

from support import servers
from support.projects import CMAKE, CPU, NO_SDIST, ROOT, Project, empty_compiler_cache
from wheelyard.base import cache, files
from wheelyard.project import pyproject
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.toolchains import cuda
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.toolbox import Toolbox

ONE_CELL = "--backend cuda118-trt86 --python 3.12"
GPU = '[tool.wheelyard.linux.gpu]\ncuda = "11.8"\n'


def copy_of_example(folder):
    made = Project(ROOT / "example").copy(folder / "example", "wheelhouse")
    return made.replace("pyproject.toml", 'latest-each = ["numpy", "protobuf"]', "")


def real_tensorrt(made):
    (folder,) = cuda.Nvidia(pyproject.load(made.root)).installed(cuda.TENSORRT_86)
    return folder / "lib"


def providers(wheel, python, folder, add_tensorrt):
    """What the wheel reports in an environment of its own, with nothing on the loader's path."""
    uv.run("venv", "--python", Toolbox(Config()).interpreter(python), folder, what="uv")
    uv.run("pip", "install", "--python", folder, wheel, what="uv")
    add_tensorrt(folder)
    command = [uv.python_of(folder), "-c", "import tinyinfer; print(*tinyinfer.providers())"]
    return subprocess.check_output(command, env={}, text=True).split()


@pytest.fixture(scope="module")
def verified(tmp_path_factory, with_nvidia):
    """The example with its TensorRT wheel built and verified, and that cell's record."""
    made = with_nvidia(copy_of_example(tmp_path_factory.mktemp("verified")), ONE_CELL)
    made.append("tests/test_model.py", "assert tinyinfer.providers() == ['cpu', 'cuda', 'tensorrt-8.6']")
    made.replace(
        "pyproject.toml",
        "[tool.wheelyard.verify]",
        '[tool.wheelyard.verify]\nenvironment-pass = ["LD_LIBRARY_PATH"]',
    )
    run = made.nox("wheels-linux verify", ONE_CELL, env={"LD_LIBRARY_PATH": real_tensorrt(made)})
    return made, run.cells["cp312-linux-cuda118-trt86"]


@pytest.mark.parametrize("package", ["tensorrt", "tensorrt_libs"])
def test_the_wheel_finds_tensorrt_in_either_of_nvidias_packages(verified, tmp_path, package):
    made, _ = verified

    def add_tensorrt(environment):
        (uv.site_of(environment) / package).symlink_to(real_tensorrt(made))

    assert providers(made.wheels[0], Python(12), tmp_path, add_tensorrt) == ["cpu", "cuda", "tensorrt-8.6"]


def test_the_wheel_lists_nvidias_code_and_names_no_folder_of_the_builders(verified):
    made, record = verified
    members = made.members()
    listed = json.loads(members["tinyinfer_gpu-0.1.0.dist-info/sboms/wheelyard.cdx.json"])["components"]
    assert {"cuda", "tensorrt"} <= {component["name"] for component in listed}
    assert "tinyinfer_gpu-0.1.0.dist-info/licenses/third-party/cuda/LICENSE" in members
    assert record["details"].get("findings", []) == []


@pytest.mark.outside_ci
def test_all_of_the_examples_linux_cells_build_and_nvidias_own_package_serves_them(tmp_path, with_nvidia):
    made = with_nvidia(copy_of_example(tmp_path), "--backend cuda118-trt86")
    assert [cell["outcome"] for cell in made.build().cells.values()] == ["passed"] * 20

    def add_tensorrt(environment):  # its metadata asks for CUDA 12's packages
        uv.run(
            "pip", "install", "--python", environment, "--no-deps", "--no-cache", "tensorrt==8.6.0", what="uv"
        )

    (wheel,) = made.wheelhouse.glob("tinyinfer_gpu-*-cp310-*.whl")
    assert providers(wheel, Python(10), tmp_path / "env", add_tensorrt) == ["cpu", "cuda", "tensorrt-8.6"]


@pytest.fixture
def unseen(quick, nvidia_mirror, tmp_path):
    """A GPU project with a mirror of its own, whose manifest no earlier run has installed."""
    mirror = tmp_path / "mirror"
    shutil.copytree(cache.root() / "nvidia-stand-in", mirror, ignore=shutil.ignore_patterns("TensorRT*"))
    manifest = Project(mirror).replace(cuda.CUDA_118.file, "{", f'{{"label": "{uuid.uuid4()}", ')
    made = quick(
        f'{GPU}[tool.wheelyard.nvidia.sha256]\n"{cuda.CUDA_118.file}" = "{files.sha256(mirror / cuda.CUDA_118.file)}"'
    )
    asked = []

    def answer(request):
        asked.append(request.path)
        path = manifest.root / request.path[1:]
        return (200, path.read_bytes()) if path.exists() else (404, b"")

    with servers.serving(answer) as address:
        made.env |= {"WHEELYARD_NVIDIA_MIRROR": address}
        yield made, mirror, asked
    for folder in cuda.Nvidia(pyproject.load(made.root)).installed(cuda.CUDA_118):
        cache.evict(folder)


def test_only_the_toolchains_session_fetches_cuda_and_it_names_the_licence(unseen):
    made, _, asked = unseen
    cell = made.build(fails=True).cells["cp312-linux-gpu"]
    assert (cell["outcome"], "`nox -s toolchains`" in cell["remedy"], asked) == ("skipped", True, [])
    run = made.nox("toolchains wheels-linux")
    assert "CUDA Toolkit End User License Agreement" in run.stderr
    assert (run.report["cells"][0]["tools"]["cuda"], len(asked)) == ("11.8.89", 4)


@pytest.mark.parametrize("pattern", ["*.json", "cuda_cudart/*/*"], ids=["manifest", "archive"])
def test_a_file_with_another_hash_is_refused(unseen, pattern):
    made, mirror, _ = unseen
    (path,) = mirror.glob(pattern)
    path.write_bytes(path.read_bytes() + b" ")
    assert f"{path.name} from http" in made.nox("toolchains", fails=True).report["cells"][0]["message"]
    assert made.build(fails=True).cells["cp312-linux-gpu"]["outcome"] == "skipped"


def test_where_tensorrt_cannot_be_fetched_it_says_which_file_to_download(unseen):
    made, _, _ = unseen
    made.replace("pyproject.toml", GPU, f'{GPU}tensorrt = "8.6"\n')
    (cell,) = made.nox("toolchains", fails=True).report["cells"]
    assert "/TensorRT-8.6.1.6.Linux.x86_64-gnu.cuda-11.8.tar.gz yourself" in cell["remedy"]


def test_the_record_has_the_sdks_real_versions(verified):
    _, record = verified
    assert {"cuda": "11.8.89", "tensorrt": "8.6.0", "gcc": "11.4.0"}.items() <= record["tools"].items()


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


def with_a_kernel(made):
    made.write({"kernel.cu": "__global__ void kernel(int *x) { *x = 1; }"})
    made.replace("CMakeLists.txt", "project(tiny C)", "project(tiny C CUDA)")
    return made.replace("CMakeLists.txt", "module.c", "module.c kernel.cu")


def test_a_wheel_that_lacks_a_declared_gpu_architecture_is_refused(tiny, with_nvidia):
    made = with_nvidia(with_a_kernel(tiny(GPU + 'cuda-architectures = ["70-real", "80-real"]', top=NO_SDIST)))
    made.append("CMakeLists.txt", "set_target_properties(_tiny PROPERTIES CUDA_ARCHITECTURES 70-real)")
    assert "no 80-real code; it has 70-real" in made.build(fails=True).stderr


def test_an_sdk_of_another_version_is_refused(quick, with_nvidia, sdk):
    made = with_nvidia(quick(GPU))
    made.replace("pyproject.toml", GPU, f'{GPU}tensorrt = "8.6"\ntensorrt-root = "{sdk(10, 3, 100301)}"\n')
    cell = made.build(fails=True).cell
    assert cell["outcome"] == "failed" and "has 10.3.1" in cell["message"]


@pytest.fixture(scope="session")
def sdk(tmp_path_factory, compile_c):
    """A stand-in for another version of TensorRT."""

    def make(major, minor, number):
        parts = {"MAJOR": major, "MINOR": minor, "PATCH": 1}
        library = compile_c(
            f"int getInferLibVersion(void) {{ return {number}; }}", f"-Wl,-soname,libnvinfer.so.{major}"
        )
        contents = {
            "include/NvInferVersion.h": "".join(
                f"#define NV_TENSORRT_{name} {value}\n" for name, value in parts.items()
            ),
            "include/NvInferRuntime.h": '#include <cuda_runtime_api.h>\n#include <cstdint>\nextern "C" int32_t getInferLibVersion() noexcept;\n',
            "lib/libnvinfer.so": library,
            f"lib/libnvinfer.so.{major}": library,
        }
        return Project(tmp_path_factory.mktemp("sdk")).write(contents).root

    return make


@pytest.fixture
def without_its_sdk(quick, with_nvidia):
    return with_nvidia(quick(f'{CPU}{GPU}tensorrt = "7.1"\n'))


def test_a_missing_sdk_is_a_skip_that_says_how_to_supply_it(without_its_sdk):
    cell = without_its_sdk.build().cells["cp312-linux-gpu"]
    assert (cell["outcome"], cell["message"]) == ("skipped", "TensorRT 7.1 was not found")
    assert cell["remedy"].startswith("Download TensorRT-7.1.*.Linux.x86_64-gnu.cuda-11.*.tar.gz from")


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
    made = with_a_kernel(tiny(GPU.replace("11.8", "12.9") + 'cuda-architectures = ["90"]', top=NO_SDIST))
    assert made.build().cell["tools"]["cuda"].startswith("12.9")
    assert made.evaluate() == "42"


def test_cuda_code_compiles_once_and_a_header_of_any_pass_is_keyed(tiny, with_nvidia):
    cmake = CMAKE.replace("tiny C", "tiny C CXX CUDA").replace("core/*.c", "core/*.cu")
    kernel = """
#if __CUDA_ARCH__ == 800
#include "for_80.h"
__global__ void fill(int *x) { *x = FOR_80; }
#elif defined(__CUDA_ARCH__)
__global__ void fill(int *x) {}
#else
#include "value.h"
__global__ void fill(int *x) {}
#endif
extern "C" int answer() { return 1; }
"""
    files = {"CMakeLists.txt": cmake, "core/core.cu": kernel, "core/for_80.h": "#define FOR_80 1\n"}
    made = with_nvidia(
        tiny(GPU + 'cuda-architectures = ["70-real", "80-real"]\n', ("3.12", "3.13"), NO_SDIST, files=files)
    )
    env = empty_compiler_cache()

    assert made.build(env=env).hits == [0, 1]
    made.write({"core/for_80.h": "#define FOR_80 2\n"})
    assert made.build(env=env).hits == [1, 2]
