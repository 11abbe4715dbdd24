import subprocess

import pytest

from support import servers
from support.projects import Project, need, stand_in
from support.wheels import wheel
from wheelyard.audit.findings import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base import cache
from wheelyard.project.config import Config
from wheelyard.project.targets import Platform
from wheelyard.toolchains.gcc import Gcc
from wheelyard.toolchains.pinned import conda, pypi


@pytest.fixture(scope="session")
def image():
    return stand_in("localhost/wheelyard-test")


@pytest.fixture(scope="session")
def musl_image():
    return stand_in("localhost/wheelyard-test-musl")


@pytest.fixture(scope="session", params=["local", "cibuildwheel"])
def route(request):
    """The options for each route."""
    return (
        "--route local"
        if request.param == "local"
        else f"--route cibuildwheel --image {request.getfixturevalue('image')}"
    )


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    """Compile a shared library or a program with the local route's compiler, and give its bytes."""
    folder = tmp_path_factory.mktemp("compiled")

    def run(
        text="int f(void) { return 1; }",
        *flags,
        platform="manylinux2014_x86_64",
        name="a.so",
        language="c",
        program=False,
    ):
        target = Platform.parse(platform)
        compiler = (
            Gcc(conda.Conda(Config()), target, conda.GCC).install() / f"bin/{target.arch}-conda-linux-gnu-gcc"
        )
        kind = [] if program else ["-shared", "-fPIC"]
        command = [compiler, *kind, f"-x{language}", "-", "-o", name, "-L.", *flags]
        subprocess.run(command, input=text.encode(), cwd=folder, check=True)
        return (folder / name).read_bytes()

    return run


@pytest.fixture(scope="session")
def nvidia_mirror():
    """The address of NVIDIA's downloads on loopback, and the table that a project needs to take them."""
    folder = cache.root() / "nvidia-stand-in"
    need((folder / "settings.toml").exists(), "the mirror of NVIDIA's files")
    with servers.serving(lambda request: (200, (folder / request.path[1:]).read_bytes())) as address:
        yield address, (folder / "settings.toml").read_text()


@pytest.fixture(scope="session")
def with_nvidia(nvidia_mirror):
    """Has `toolchains` install NVIDIA's SDKs for a project."""
    address, table = nvidia_mirror

    def install(made, options=""):
        made.append("pyproject.toml", table).env |= {"CUDA_VISIBLE_DEVICES": ""}
        made.nox("toolchains", options, env={"WHEELYARD_NVIDIA_MIRROR": address})
        return made

    return install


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
def ids(tmp_path):
    """Audits a wheel of some files. A finding that is no error has its severity after its id."""

    def run(files, tag="cp312-cp312-manylinux2014_x86_64", rules=None, **more):
        return {
            (f.id if f.severity == "error" else f"{f.id} {f.severity}")
            for f in audit(wheel(tmp_path, files, tag, **more), rules or Rules())
        }

    return run


@pytest.fixture
def zig(tmp_path):
    def run(target, *flags, text="int f(void) { return 1; }", name="a.dylib"):
        (tmp_path / "a.c").write_text(text)
        program = pypi.install("zig", {}).site / "ziglang/zig"
        subprocess.run(
            [
                program,
                "build-lib",
                "-dynamic",
                "-fno-compiler-rt",
                "-OReleaseSmall",
                "-fentry=f" if "windows" in target else "-fstrip",
                "-target",
                target,
                "a.c",
                f"-femit-bin={name}",
                *flags,
            ],
            cwd=tmp_path,
            check=True,
        )
        return (tmp_path / name).read_bytes()

    return run
