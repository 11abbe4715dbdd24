"""The target table. Each row has a line in ROWS."""

import os
import re
import subprocess

import pytest

from wheelyard.base.errors import ConfigError
from wheelyard.project import matrix, targets
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import uv

# The default tag, cibuildwheel's name for it, uv's, and conda's.
ROWS = [
    ("manylinux_2_28_x86_64", "manylinux_x86_64", "x86_64-manylinux_2_28", "linux-64"),
    ("manylinux_2_28_aarch64", "manylinux_aarch64", "aarch64-manylinux_2_28", "linux-aarch64"),
    ("manylinux_2_28_i686", "manylinux_i686", "", ""),
    ("manylinux_2_31_armv7l", "manylinux_armv7l", "", ""),
    ("manylinux_2_28_ppc64le", "manylinux_ppc64le", "", ""),
    ("manylinux_2_28_s390x", "manylinux_s390x", "", ""),
    ("manylinux_2_39_riscv64", "manylinux_riscv64", "", ""),
    ("musllinux_1_2_x86_64", "musllinux_x86_64", "x86_64-unknown-linux-musl", ""),
    ("musllinux_1_2_aarch64", "musllinux_aarch64", "aarch64-unknown-linux-musl", ""),
    ("musllinux_1_2_i686", "musllinux_i686", "", ""),
    ("musllinux_1_2_armv7l", "musllinux_armv7l", "", ""),
    ("musllinux_1_2_ppc64le", "musllinux_ppc64le", "", ""),
    ("musllinux_1_2_s390x", "musllinux_s390x", "", ""),
    ("musllinux_1_2_riscv64", "musllinux_riscv64", "", ""),
    ("macosx_10_15_x86_64", "macosx_x86_64", "x86_64-apple-darwin", "osx-64"),
    ("macosx_11_0_arm64", "macosx_arm64", "aarch64-apple-darwin", "osx-arm64"),
    ("macosx_10_15_universal2", "macosx_universal2", "", ""),
    ("win_amd64", "win_amd64", "x86_64-pc-windows-msvc", "win-64"),
    ("win_arm64", "win_arm64", "aarch64-pc-windows-msvc", "win-arm64"),
    ("win32", "win32", "i686-pc-windows-msvc", ""),
]


def test_every_row_is_tested():
    assert [str(Platform(target, target.default_version)) for target in targets.TARGETS] == [
        row[0] for row in ROWS
    ]


@pytest.mark.parametrize(("tag", "identifier", "triple", "subdir"), ROWS)
def test_a_backend_for_a_row_gets_each_tools_name_for_it(plan_of, tag, identifier, triple, subdir):
    platform = Platform.parse(tag)
    (cell,) = plan_of(f'pythons = ["3.12"]\n{platform.system}.one.platform = "{tag}"').cells
    assert cell.backend.platform == platform
    assert cell.identifier == f"cp312-{identifier}"
    assert uv.platform_option(platform) == f"--python-platform={triple}"
    assert platform.target.conda_subdir == subdir
    assert targets.architecture_named(platform.arch).name == platform.arch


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
        "manylinux_2_12_aarch64",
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
        ("linux.cuda-arm64", "its name says arm64"),
        ("linux.musllinux", "its name says musllinux"),
    ],
)
def test_a_backend_named_for_another_target_does_not_build_x86_64(plan_of, backend, message):
    with pytest.raises(ConfigError, match=rf"tool\.wheelyard\.{backend}: .*{message}"):
        plan_of(f"{backend} = {{}}")


@pytest.mark.parametrize(
    ("backend", "tag"),
    [
        ("linux.arm64", "manylinux_2_28_aarch64"),
        ("linux.s390x", "manylinux_2_28_s390x"),
        ("windows.win32", "win32"),
    ],
)
def test_a_backend_named_for_an_architecture_builds_for_it(plan_of, backend, tag):
    assert str(plan_of(f"{backend} = {{}}").backends[0].platform) == tag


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
        ("py3-none", ["3.11", "3.12", "3.14", "3.14t", "pypy3.11", "graalpy3.12"]),
        ("py312-none", ["3.12", "3.14", "3.14t", "graalpy3.12"]),
        ("pp311-pypy311_pp73", ["pypy3.11"]),
        ("graalpy312-graalpy250_312_native", ["graalpy3.12"]),
    ],
)
def test_which_pythons_can_install_a_wheel(tag, served):
    names = ["3.11", "3.12", "3.14", "3.14t", "pypy3.11", "graalpy3.12"]
    assert [name for name in names if Python.parse(name).can_install(f"a-1-{tag}-win_amd64.whl")] == served


@pytest.mark.parametrize(
    ("table", "tag", "built_for"),
    [
        (
            'macos.x86_64 = {}\n[tool.cibuildwheel.macos]\nenvironment = "MACOSX_DEPLOYMENT_TARGET=10.13"',
            "10_13",
            "10.13",
        ),
        ('macos.x86_64.environment.MACOSX_DEPLOYMENT_TARGET = "13.3"', "13_0", "13.3"),
        ("macos.x86_64 = {}", "10_15", "10.15"),
    ],
)
def test_the_projects_deployment_target_decides_the_platform(plan_of, table, tag, built_for):
    plan = plan_of(table)
    (backend,) = plan.backends
    assert str(backend.platform) == f"macosx_{tag}_x86_64"
    assert matrix.platform_to_build(plan.project, backend, "").dotted_version == built_for


def test_a_deployment_target_below_the_platform_is_raised_to_it(plan_of):
    plan = plan_of('macos.one.platform = "macosx_10_13_x86_64"')
    assert matrix.platform_to_build(plan.project, plan.backends[0], "10.9").dotted_version == "10.13"


@pytest.mark.parametrize(("floor", "sysroot"), [(5, 17), (17, 17), (27, 17), (31, 28), (39, 34)])
def test_the_sysroot_is_old_enough_for_the_floor_if_any_is(floor, sysroot):
    assert Platform.parse(f"manylinux_2_{floor}_x86_64").sysroot.version == (2, sysroot)


def test_a_deployment_target_that_the_platform_denies_is_refused(plan_of):
    plan = plan_of('macos.one.platform = "macosx_10_15_x86_64"')
    with pytest.raises(ConfigError, match=r'(?s)sets MACOSX_DEPLOYMENT_TARGET to 12.*"macosx_12_0_x86_64"'):
        matrix.platform_to_build(plan.project, plan.backends[0], "12.0")
