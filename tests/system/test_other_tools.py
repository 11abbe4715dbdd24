"""Large programs that few projects need: the .NET SDK, and the host's own C++ compiler."""

import os

from support import feeds, servers
from support.plain import cmake
from support.projects import ROOT, Project


def test_the_root_presets_work_with_plain_cmake(tmp_path):
    cmake("--preset", "linux_x64_cpu_release", "-B", tmp_path, cwd=ROOT)
    cmake("--build", tmp_path, cwd=ROOT)
    assert "100% tests passed" in cmake("--build", tmp_path, "--target", "test", cwd=ROOT)


def test_a_nightly_package_then_ctest_then_dotnet_then_the_wheel(tmp_path, compile_c):
    def package(number):
        library = compile_c(f"int dep(void) {{ return {number}; }}", "-Wl,-soname,libdep.so")
        return {
            "build/native/include/dep.h": "int dep(void);",
            "runtimes/linux-x64/native/libdep.so": library,
        }

    feed, tokens = (
        feeds.nuget_feed("Dep.Core", {"1.0.0-dev.9": package(9), "1.0.0-dev.10": package(10)}),
        set(),
    )
    made = Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse")
    made.append(
        "core/CMakeLists.txt",
        "find_library(DEP dep REQUIRED)\nfind_path(H dep.h REQUIRED)\ntarget_link_libraries(tinyinfer PRIVATE ${DEP})",
    )
    made.append("core/src/api.cpp", 'extern "C" int dep();\nstatic int checked = dep() == 10 ? 0 : throw 1;')
    dotnet = servers.from_conda("dotnet-sdk") / "lib/dotnet"
    made.env |= {
        "PATH": f"{dotnet}{os.pathsep}{os.environ['PATH']}",
        "FEED_KEY": "a-feed-token",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    }
    with servers.serving(
        lambda request: tokens.add(request.headers["Authorization"]) or feed(request)
    ) as url:
        table = f'nuget = "Dep.Core"\nversion = "nightly"\nfeed = "{url}/v3/index.json"\ntoken-variable = "FEED_KEY"'
        made.append("pyproject.toml", f"[tool.wheelyard.dependencies.dep]\n{table}")
        options = "--backend linux.cpu --python 3.12"
        native, built, _ = made.nox("native wheels-linux verify(latest)", options).reports
    assert (
        native["presets"][0]["details"]["tests"] == {"ctest": 2, "csharp": 2}
        and len(tokens) == 1
        and None not in tokens
    )
    assert built["cells"][0]["details"]["dependencies"]["dep"]["version"] == "1.0.0-dev.10"
    made.replace("pyproject.toml", "csharp/TinyInfer.Tests", "csharp/TinyInfer").replace(
        "pyproject.toml", table, 'conda = ["zlib"]'
    )
    made.write(
        {name: (ROOT / "example" / name).read_text() for name in ("core/CMakeLists.txt", "core/src/api.cpp")}
    )
    assert "succeeded, but none ran" in made.nox("native", options, fails=True).stderr
