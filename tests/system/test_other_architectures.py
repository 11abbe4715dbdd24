"""A 32-bit container and an emulated one. `nox -s architectures` builds their images and runs these."""

import pytest

from support import engines
from support.projects import program, stand_in

pytestmark = pytest.mark.outside_ci


@pytest.fixture(scope="module")
def user():
    """With rootless Podman, in whose namespace qemu can be registered without any change to the host."""
    with engines.account("podman") as account:
        yield account


def project(user, arch):
    image = stand_in(f"localhost/wheelyard-test-{arch}")
    user.load(image)
    made = user.project(arch, f'platform = "manylinux_2_36_{arch}"\nimage = "{image}"')
    return made.append("tests/test_tiny.py", f"import platform\nassert platform.machine() == '{arch}'")


def executors(run):
    return {result["details"]["executor"] for result in run.reports[1]["results"]}


def test_i686_is_built_and_tested_natively(user):
    made = project(user, "i686")
    run = made.nox("wheels-linux verify status")
    assert made.wheels[0].name == "tiny-1.0-cp311-cp311-manylinux_2_36_i686.whl"
    assert executors(run) == {"native"}


def test_ppc64le_is_skipped_until_qemu_is_registered_and_then_emulated(user):
    made = project(user, "ppc64le")
    assert "cannot emulate ppc64le" in made.build(fails=True).stderr

    program("qemu-ppc64le-static")
    binfmt = "/proc/sys/fs/binfmt_misc"
    register = (
        f"mount -t binfmt_misc none {binfmt} && cat /usr/lib/binfmt.d/qemu-ppc64le.conf > {binfmt}/register"
    )
    user.run("unshare", "sh", "-c", register)
    run = made.nox("wheels-linux verify status")
    assert made.wheels[0].name == "tiny-1.0-cp311-cp311-manylinux_2_36_ppc64le.whl"
    assert executors(run) == {"emulated"}
