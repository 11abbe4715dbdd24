from types import SimpleNamespace

import pytest

from wheelyard.project.targets import Platform
from wheelyard.toolchains.dependencies import proposals

OFFERED = {
    "zlib",
    "libzlib",
    "openblas",
    "libopenblas",
    "libffi",
    "hdf5",
    "openssl",
    "zeromq",
    "wget",
    "qhull",
    "gmp",
}
CHANNEL = SimpleNamespace(names=lambda subdir: OFFERED)
LINUX = Platform.parse("manylinux_2_28_x86_64")


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        (
            "yum install -y libffi-devel || apk add --upgrade libffi-dev || apt-get install libffi-dev",
            ["libffi"],
        ),
        ("for i in 1 2; do dnf install -y --disablerepo=extras openblas-devel && break; done", ["openblas"]),
        ("apt-get -y install \\\n  zlib1g-dev libssl-dev=3.0 libhdf5-dev # gmp", ["zlib", "openssl", "hdf5"]),
        (
            "yum install -y wget && wget https://example.invalid/qhull/qhull/archive/refs/tags/v8.0.2.tar.gz",
            ["qhull"],
        ),
        ('curl -L -O "https://example.invalid/download/v$V/zeromq-${V}.tar.gz"', ["zeromq"]),
        ("git clone --depth 1 https://example.invalid/madler/zlib.git", ["zlib"]),
        ("dnf install gcc-gfortran unknown-devel; pip install gmp", []),
    ],
)
def test_what_a_hook_installs(tmp_path, command, packages):
    assert proposals.for_command(CHANNEL, command, tmp_path, LINUX) == packages


def test_nothing_is_proposed_where_the_channel_has_no_platform():
    assert proposals.for_libraries(CHANNEL, ["ZLIB"], Platform.parse("musllinux_1_2_x86_64")) == []
