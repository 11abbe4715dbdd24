from types import SimpleNamespace

import pytest

from support.projects import Project
from wheelyard.agent import gpu
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.desktop import Msvc, Xcode
from wheelyard.toolchains.pinned import interpreters
from wheelyard.toolchains.worktree import WorkTree


@pytest.mark.parametrize(
    ("platform", "architectures", "oldest", "flags"),
    [
        ("macosx_10_15_universal2", "x86_64;arm64", "10.15", "-arch x86_64 -arch arm64"),
        ("macosx_10_15_x86_64", "x86_64", "10.15", "-arch x86_64"),
        ("macosx_10_15_arm64", "arm64", "11.0", "-arch arm64"),
    ],
)
def test_xcode_is_told_the_target(tmp_path, platform, architectures, oldest, flags):
    job = SimpleNamespace(tree=WorkTree(tmp_path))
    contribution = Xcode(Platform.parse(platform), "clang", "sdk").contribution(job)
    assert contribution.defines == {
        "CMAKE_OSX_ARCHITECTURES": architectures,
        "CMAKE_OSX_DEPLOYMENT_TARGET": oldest,
    }
    assert contribution.default_variables == {"ARCHFLAGS": flags}
    assert contribution.variables == {"MACOSX_DEPLOYMENT_TARGET": oldest}


def test_xcode_keeps_the_work_trees_path_out_of_what_it_compiles(tmp_path):
    xcode = Xcode(Platform.parse("macosx_11_0_arm64"), "clang", "sdk")
    (line,) = xcode.contribution(SimpleNamespace(tree=WorkTree(tmp_path))).toolchain_lines
    assert f"-ffile-prefix-map={tmp_path.as_posix()}=." in line


@pytest.mark.parametrize(
    ("platform", "lines"),
    [
        ("win_amd64", []),
        ("win32", []),
        ("win_arm64", ["set(CMAKE_SYSTEM_NAME Windows)", "set(CMAKE_SYSTEM_PROCESSOR ARM64)"]),
    ],
)
def test_msvc_is_told_the_target_only_when_it_cross_compiles(tmp_path, platform, lines):
    build = SimpleNamespace(tree=SimpleNamespace(folder=tmp_path))
    contribution = Msvc(Platform.parse(platform), Platform.parse("win_amd64"), {}).contribution(build)
    assert [line for line in contribution.toolchain_lines if "CMAKE_SYSTEM_" in line] == lines


@pytest.mark.parametrize(
    ("major", "expected"), [("8 //!< Major.", "8.6.1"), ("TRT_MAJOR_ENTERPRISE", "10.6.1")]
)
def test_tensorrt_versions_are_read_through_macros(tmp_path, major, expected):
    defines = [
        "TRT_MAJOR_ENTERPRISE 10",
        f"NV_TENSORRT_MAJOR {major}",
        "NV_TENSORRT_MINOR 6",
        "NV_TENSORRT_PATCH 1",
    ]
    header = "".join(f"#define {line}\n" for line in defines)
    Project(tmp_path).write({"include/x86_64-linux-gnu/NvInferVersion.h": header})
    assert gpu.tensorrt_version(tmp_path) == expected


@pytest.mark.parametrize(
    ("platform", "folder"), [("win_amd64", "x64"), ("win_arm64", "arm64"), ("win32", "x86")]
)
def test_the_repair_gets_the_targets_own_redistributables(tmp_path, platform, folder):
    Project(tmp_path).write(
        {f"{name}/Microsoft.VC143.CRT/msvcp140.dll": "" for name in ("x64", "arm64", "x86")}
    )
    msvc = Msvc(Platform.parse(platform), Platform.parse("win_amd64"), {"VCTOOLSREDISTDIR": str(tmp_path)})
    assert msvc.library_folders() == [tmp_path / folder / "Microsoft.VC143.CRT"]


def test_a_python_for_a_mac_links_as_a_mac_does(tmp_path):
    settings = Project(tmp_path).write({"lib/python3.12/_sysconfigdata__darwin.py": "build_time_vars = {}"})

    class Channel:
        def install(self, packages, adjust, revision):
            adjust(tmp_path)

    interpreters.install(Channel(), Python(12), "osx-arm64")
    assert "clang -bundle -undefined dynamic_lookup" in settings.read(
        "lib/python3.12/_sysconfigdata__darwin.py"
    )
