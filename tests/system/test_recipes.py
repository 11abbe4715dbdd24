"""The recipes of the manual that need a container, NVIDIA's files or make."""

import re

from support import shapes
from support.projects import Project, program


def test_a_monorepo_with_a_store(image, tmp_path):
    made = shapes.recipe(
        tmp_path / "tiny",
        "A monorepo with a shared cache and store",
        (r"pythons = .*", 'pythons = ["3.9"]'),
    )
    made.write({"../store/.keep": ""}).commit()
    run = made.nox(
        "native wheels-linux verify status manifest store",
        f"--route cibuildwheel --image {image} --store {tmp_path}/store",
    )
    assert run.report["latest"] and len(run.reports[-2]["manifest"]["artifacts"]) == 2


def test_gpu_wheels_on_azure(tmp_path, with_nvidia):
    made = with_nvidia(shapes.recipe(tmp_path / "tiny", "GPU wheels on Azure Pipelines"), "--python 3.12")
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
    assert made.wheels[0].name.startswith("tiny_nightly_gpu-1.0.dev2026030500042-")
    assert (made.wheelhouse / "native/tiny-gpu-tests.tar.gz").exists()


def test_documentation_from_several_repositories(tmp_path):
    program("make")
    pages = {
        "docs/source/_toctree.yml": "- title: T\n  sections:\n  - local: index\n    title: I\n",
        "docs/source/index.mdx": "# I\n",
    }
    makefile = "doc:\n\tdoc-builder build tiny.cloud docs/source --not_python_module --build_dir $(BUILD_DIR) --version $(VERSION)\n"
    for name in ("cloud", "edge"):
        Project(tmp_path / f"tiny-{name}").write(pages | {"Makefile": makefile}).commit()
    made = shapes.recipe(
        tmp_path / "tiny",
        "Documentation from several repositories",
        ("https://git.example.com", ".."),
        ('library = "tiny"\ninstall = true', ""),
    ).write(pages)
    made.nox("docs", "--docs-version pr_1")
    assert re.findall(r"local: (\S+)", made.read("wheelhouse/docs/pr_1/en/_toctree.yml")) == [
        "index",
        "cloud/index",
        "edge/index",
        "gpu/landing",
    ]
