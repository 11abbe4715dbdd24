import subprocess

import pytest

from support.wheels import wheel
from wheelyard.audit.findings import Rules
from wheelyard.audit.wheel import audit
from wheelyard.toolchains.pinned import pypi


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


@pytest.fixture(scope="session", params=["local", pytest.param("cibuildwheel", marks=pytest.mark.system)])
def route(request):
    """The options for each route. `tests` takes the local one, and `system-tests` the other."""
    if request.param == "local":
        return "--route local"
    return f"--route cibuildwheel --image {request.getfixturevalue('image')}"
