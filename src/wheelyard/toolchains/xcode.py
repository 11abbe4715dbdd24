"""A Mac's own compilers."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.base import process
from wheelyard.base.errors import Unavailable
from wheelyard.jobs.builder import JobRequest
from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains import prefix_maps
from wheelyard.toolchains.toolchain import Toolchain, ToolchainRequest


def select(request: ToolchainRequest) -> Xcode | None:
    if request.route != "cibuildwheel" or request.platform.system != "macos":
        return None
    clang = process.probe(["xcrun", "clang", "--version"])
    if not clang:
        raise Unavailable("Xcode's compilers are missing", "Run `xcode-select --install`.")
    sdk = process.probe(["xcrun", "--show-sdk-version"]) or ""
    return Xcode(request.platform, clang.splitlines()[0], sdk)


@dataclass(frozen=True)
class Xcode(Toolchain):
    platform: Platform
    clang_version: str
    sdk_version: str

    def versions(self) -> dict[str, str]:
        return {"clang": self.clang_version, "sdk": self.sdk_version}

    def contribution(self, job: JobRequest) -> Contribution:
        machines = [part.machine for part in self.platform.slices]
        oldest_macos = self.platform.dotted_version
        return Contribution(
            layer=Layer.TOOLCHAIN,
            default_variables={"ARCHFLAGS": " ".join(f"-arch {machine}" for machine in machines)},
            toolchain_lines=[prefix_maps.for_cmake(job.tree)],
            variables={"MACOSX_DEPLOYMENT_TARGET": oldest_macos},
            defines={
                "CMAKE_OSX_ARCHITECTURES": ";".join(machines),
                "CMAKE_OSX_DEPLOYMENT_TARGET": oldest_macos,
            },
        )
