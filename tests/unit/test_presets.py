"""Where presets are found, and which backend builds each."""

import json

import pytest

from support import hosts
from support.projects import presets
from support.runs import load_plan, run_session
from wheelyard.base.errors import ConfigError

BACKENDS = "linux.cpu = {}\nmacos = { x86_64 = {}, universal2 = {} }\nwindows = { x64 = {}, arm64 = {} }"


def with_preset(tiny, preset, top=BACKENDS):
    return tiny(
        "", top=top, files={"CMakePresets.json": json.dumps({"version": 6, "configurePresets": [preset]})}
    )


@pytest.mark.parametrize(
    ("preset", "backend"),
    [
        ({"name": "release"}, "linux.cpu"),
        ({"name": "macos_universal2_release"}, "macos.universal2"),
        ({"name": "windows_arm64_release"}, "windows.arm64"),
        ({"name": "a", "generator": "Visual Studio 17 2022", "architecture": "ARM64"}, "windows.arm64"),
        ({"name": "a", "cacheVariables": {"CMAKE_OSX_ARCHITECTURES": "x86_64;arm64"}}, "macos.universal2"),
    ],
)
def test_a_preset_gets_the_backend_of_its_own_target(tiny, preset, backend):
    assert load_plan(with_preset(tiny, preset)).natives[0].backend.id == backend


def skip_of(made):
    (record,) = run_session(made, "native").data["presets"]
    assert record["outcome"] == "skipped"
    return record["message"]


def test_a_preset_for_no_backends_target_is_skipped(tiny, monkeypatch):
    hosts.pretend(monkeypatch, "linux", "x86_64")
    assert "for another target" in skip_of(with_preset(tiny, {"name": "linux_arm64"}, "linux.cpu = {}"))


def test_tests_that_cannot_load_the_libraries_are_skipped(tiny, monkeypatch):
    hosts.pretend(monkeypatch, "linux", "x86_64", ["dotnet"])
    made = with_preset(tiny, {"name": "a"}, 'linux.arm64 = {}\nnative.a.tests.csharp.dotnet = "tests"')
    assert "cannot load manylinux_2_28_aarch64 libraries" in skip_of(made)


def test_presets_are_found_in_a_subfolder(tiny):
    made = tiny("", files={"cpp/CMakePresets.json": presets()})
    assert load_plan(made).presets.names() == ["release"]


def test_one_of_several_subfolders_must_be_named(tiny):
    files = {"cpp/CMakePresets.json": presets(A="cpp"), "java/CMakePresets.json": presets(A="java")}
    with pytest.raises(ConfigError, match="no configure preset"):
        load_plan(tiny("", top='linux.cpu.preset = "release"', files=files))
    plan = load_plan(tiny("", top='linux.cpu.preset = "release"\nsource.presets = "java"', files=files))
    assert plan.presets.resolve("release", "linux").variables == {"A": "java"}
