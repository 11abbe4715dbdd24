"""The recipes of the manual that need a container, NVIDIA's files or make."""

import re

from support import shapes
from support.projects import Project, program


def test_openvino(image, tmp_path):
    made = shapes.recipe(
        tmp_path / "tiny",
        "OpenVINO",
        ("OpenVINODeveloperPackage_DIR", "CORE_BUILD"),
        ("ie_wheel", "wheel"),
        (r"pythons = .*", 'pythons = ["3.9"]'),
    )
    made.write({"../store/.keep": ""}).commit()
    run = made.nox(
        "native wheels-linux verify status manifest store",
        f"--route cibuildwheel --image {image} --store {tmp_path}/store",
    )
    assert run.report["latest"] and len(run.reports[-2]["manifest"]["artifacts"]) == 2


def test_onnx_runtime(tmp_path, with_nvidia):
    made = with_nvidia(shapes.recipe(tmp_path / "tiny", "ONNX Runtime"), "--python 3.12")
    made.write({"core/kernel.cu": "__global__ void kernel(int *x) { *x = 1; }"})
    made.append(
        "CMakeLists.txt",
        "if(SKBUILD)\nenable_language(CUDA)\ntarget_sources(_tiny PRIVATE core/kernel.cu)\nendif()",
    ).commit()
    made.env |= {
        "TF_BUILD": "True",
        "BUILD_BUILDID": "42",
    }
    made.replace(
        "CMakeLists.txt",
        "enable_language(CUDA)",
        "enable_language(CUDA)\nset_property(TARGET _tiny PROPERTY CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES})",
    )
    made.nox("native wheels-linux", "--nightly --python 3.12")
    assert made.wheels[0].name.startswith("ort_nightly_gpu-1.0.dev2026030500042-")
    assert (made.wheelhouse / "native/tiny-gpu-tests.tar.gz").exists()


def test_optimum(tmp_path):
    program("make")
    pages = {
        "docs/source/_toctree.yml": "- title: T\n  sections:\n  - local: index\n    title: I\n",
        "docs/source/index.mdx": "# I\n",
    }
    makefile = "doc:\n\tdoc-builder build optimum.habana docs/source --not_python_module --build_dir $(BUILD_DIR) --version $(VERSION)\n"
    for name in ("habana", "amd"):
        Project(tmp_path / f"optimum-{name}").write(pages | {"Makefile": makefile}).commit()
    made = shapes.recipe(
        tmp_path / "tiny",
        "Optimum",
        ("https://git.example.com", ".."),
        ('library = "optimum"\ninstall = true', ""),
    ).write(pages)
    made.nox("docs", "--docs-version pr_1")
    assert re.findall(r"local: (\S+)", made.read("wheelhouse/docs/pr_1/en/_toctree.yml")) == [
        "index",
        "habana/index",
        "amd/index",
        "nvidia/landing",
    ]
