"""The target table. Each row has a line in ROWS."""

import os
import re
import subprocess

import pytest

from wheelyard.base.errors import ConfigError
from wheelyard.targets import architectures, table
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import uv

# The default tag, cibuildwheel's name for it, uv's, and conda's.
ROWS = [
    ("manylinux_2_28_x86_64", "manylinux_x86_64", "x86_64-manylinux_2_28", "linux-64"),
    ("manylinux_2_28_aarch64", "manylinux_aarch64", "aarch64-manylinux_2_28", "linux-aarch64"),
    ("macosx_10_15_x86_64", "macosx_x86_64", "x86_64-apple-darwin", "osx-64"),
    ("macosx_11_0_arm64", "macosx_arm64", "aarch64-apple-darwin", "osx-arm64"),
    ("macosx_10_15_universal2", "macosx_universal2", "", ""),
    ("win_amd64", "win_amd64", "x86_64-pc-windows-msvc", "win-64"),
    ("win_arm64", "win_arm64", "aarch64-pc-windows-msvc", "win-arm64"),
]


def test_every_row_is_tested():
    assert [str(Platform(target, target.default_version)) for target in table.TARGETS] == [
        row[0] for row in ROWS
    ]


@pytest.mark.parametrize(("tag", "identifier", "triple", "subdir"), ROWS)
def test_a_backend_named_for_a_row_gets_each_tools_name_for_it(plan_of, tag, identifier, triple, subdir):
    platform = Platform.parse(tag)
    (cell,) = plan_of(f'pythons = ["3.12"]\n{platform.system}.{platform.arch} = {{}}').cells
    assert cell.backend.platform == platform
    assert cell.identifier == f"cp312-{identifier}"
    assert uv.platform_option(platform) == f"--python-platform={triple}"
    assert platform.target.conda_subdir == subdir
    assert architectures.named(platform.arch).name == platform.arch


@pytest.mark.parametrize("triple", [triple for _, _, triple, _ in ROWS if triple])
def test_uv_knows_a_rows_triple(triple):
    usage = subprocess.run(
        [uv.executable(), "pip", "compile", "--python-platform=?"], capture_output=True
    ).stderr
    if os.name == "nt" and not usage:
        pytest.skip("uv does not start under Wine 8")
    assert triple in re.findall(r"[\w-]+", usage.decode())


@pytest.mark.parametrize(
    ("given", "tags"),
    [
        ("manylinux2014_x86_64", ("manylinux2014_x86_64", "manylinux_2_17_x86_64")),
        ("manylinux_2_17_aarch64", ("manylinux2014_aarch64", "manylinux_2_17_aarch64")),
        ("manylinux_2_34_x86_64", ("manylinux_2_34_x86_64",)),
        ("macosx_10_9_x86_64", ("macosx_10_9_x86_64",)),
        ("macosx_10_15_arm64", ("macosx_11_0_arm64",)),
    ],
)
def test_a_tag_gives_the_wheels_tags(given, tags):
    assert Platform.parse(given).tags == tags


def test_universal2_has_a_slice_for_each_half():
    slices = Platform.parse("macosx_10_15_universal2").slices
    assert list(map(str, slices)) == ["macosx_10_15_x86_64", "macosx_11_0_arm64"]


@pytest.mark.parametrize(
    "tag",
    [
        "manylinux_2_28_sparc64",
        "manylinux_2_20_x86_64",
        "manylinux_x86_64",
        "macosx_9_0_x86_64",
        "win_1_0_amd64",
    ],
)
def test_an_unknown_tag_is_refused(tag):
    with pytest.raises(ConfigError, match="unknown platform"):
        Platform.parse(tag)


def test_a_macos_minor_version_that_installers_ignore_is_refused():
    with pytest.raises(ConfigError, match="macosx_13_0_arm64"):
        Platform.parse("macosx_13_3_arm64")


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        ("windows.ppc64le", "no windows target for ppc64le"),
        ("linux.universal2", "no linux target for universal2"),
        ("windows.win32", "no windows target for i686"),
        ("linux.cuda-arm64", "its name says arm64"),
        ("linux.musllinux", "its name says musllinux"),
    ],
)
def test_a_backend_named_for_another_target_does_not_build_x86_64(plan_of, backend, message):
    with pytest.raises(ConfigError, match=rf"tool\.wheelyard\.{backend}: .*{message}"):
        plan_of(f"{backend} = {{}}")


@pytest.mark.parametrize("name", ["cpu", "x86", "x64", "cuda-x86_64"])
def test_any_other_name_means_x86_64(plan_of, name):
    assert plan_of(f"linux.{name} = {{}}").backends[0].platform.arch == "x86_64"


@pytest.mark.parametrize(("glibc", "minor"), [((2, 17), 17), ((2, 30), 28), ((2, 36), 36), ((2, 42), 40)])
def test_uv_gets_the_newest_glibc_that_it_knows_and_the_host_has(glibc, minor):
    assert uv.platform_option(Platform.of("linux", "x86_64", glibc)).endswith(f"manylinux_2_{minor}")


@pytest.mark.parametrize(
    ("tag", "served"),
    [
        ("cp312-cp312", ["3.12"]),
        ("cp312-abi3", ["3.12", "3.14"]),
        ("cp314-cp314t", ["3.14t"]),
        ("py3-none", ["3.11", "3.12", "3.14", "3.14t"]),
        ("py312-none", ["3.12", "3.14", "3.14t"]),
        ("pp311-pypy311_pp73", []),
    ],
)
def test_which_pythons_can_install_a_wheel(tag, served):
    names = ["3.11", "3.12", "3.14", "3.14t"]
    assert [name for name in names if Python.parse(name).can_install(f"a-1-{tag}-win_amd64.whl")] == served
